"""Lines written by hand, and mem0's memories as `get_all` returns them. Both are drafted as `add_memory` would."""

from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import Annotated, Any

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from pydantic import AliasChoices, ConfigDict, Field

from ..ingest.drafts import Draft, draft_entries
from ..ingest.metadata import read_metadata
from ..model.errors import InvalidInputError
from ..model.times import to_iso
from .fields import ROLES, Fields, Name, Text, Time, checked_by, read_time

# mem0 keeps a memory through the whole of its last day, in UTC.
_LastDay = Annotated[float, checked_by(lambda field, value: read_time(field, value, day_end=True))]


class ByHand(Fields):
    model_config = ConfigDict(extra="forbid")
    unknown_advice = (
        "use app_name, user_id, shared, id, text, timestamp, author, custom_metadata,"
        " and put anything else in custom_metadata"
    )

    id: Name | None = None
    text: Text
    timestamp: Time | None = None
    author: Name | None = None
    custom_metadata: dict[str, Any] = Field(default_factory=dict)

    def draft(self, zone: tzinfo, now: float, **fields: Any) -> Draft:
        """`fields` are those of a `Memory` that an entry cannot set."""
        entry = MemoryEntry.model_construct(
            id=self.id,
            content=types.Content(parts=[types.Part(text=self.text)]),
            author=self.author,
            timestamp=None if self.timestamp is None else to_iso(self.timestamp),
            custom_metadata=self.custom_metadata,
        )
        try:
            [draft] = draft_entries([entry], None, now=now, zone=zone)
        except InvalidInputError as error:
            raise InvalidInputError(str(error).removeprefix("memories[0]: ")) from None
        return draft._replace(memory=replace(draft.memory, **fields)) if fields else draft


class Mem0(Fields):
    id: Name | None = None
    memory: Text
    created_at: Time | None = None
    updated_at: Time | None = None
    expiration_date: _LastDay | None = None
    replaced_by: Any = None
    agent_id: Name | None = None
    app_id: Name | None = None
    run_id: Name | None = Field(None, validation_alias=AliasChoices("run_id", "session_id"))
    actor_id: Name | None = None
    role: Name | None = None
    categories: list[Name] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)

    def draft(self, zone: tzinfo, now: float) -> Draft:
        said = self.updated_at or self.created_at
        own = {
            "categories": self.categories,
            "session_id": self.run_id,
            "agent": self.agent_id,
            "app_id": self.app_id,
            "created_at": self.created_at and self.created_at != said and to_iso(self.created_at),
            "expire_time": self.expiration_date and to_iso(self.expiration_date),
        }
        own = {name: value for name, value in own.items() if value}
        data = {
            name if name not in own and _is_plain_data(name, value) else f"mem0_{name}": value
            for name, value in self.metadata.items()
        }
        fields = {"status": "superseded"} if self.replaced_by else {}
        if role := ROLES.get(self.role or ""):  # A message that mem0 stored whole is a turn, and not a fact.
            fields = {"identity": "event", "kind": "episodic", "source": "conversation", "role": role}
        line = ByHand.model_construct(
            id=self.id,
            text=self.memory,
            timestamp=said,
            author=self.actor_id or self.role,
            custom_metadata=data | own,
        )
        return line.draft(zone, now, **fields)


def _is_plain_data(name: str, value: object) -> bool:
    """Some keys, such as `key` and `ttl`, mean nothing to mem0, and here would supersede or expire a memory."""
    with suppress(InvalidInputError):
        return read_metadata({name: value}, now=0).fields == {"metadata": {name: value}}
    return False

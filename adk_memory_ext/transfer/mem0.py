"""mem0's memories, as `get_all` returns them from the library or from the platform, in Python or TypeScript."""

from contextlib import suppress
from datetime import tzinfo
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from ..ingest.metadata import read_metadata
from ..model.errors import InvalidInputError
from ..model.times import to_iso
from .fields import ROLES, Fields, Name, Text, Time, checked_by, read_time
from .schema import ByHand

# mem0 keeps a memory through the whole of its last day, in UTC.
_LastDay = Annotated[float, checked_by(lambda field, value: read_time(field, value, day_end=True))]


class _Memory(Fields):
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
    categories: list[Name] | None = None
    metadata: dict[str, Any] | None = None


def as_line(values: dict[str, Any], zone: tzinfo) -> tuple[ByHand, dict[str, Any]]:
    """The memory as a line written by hand, and the fields of a `Memory` that such a line cannot set."""
    memory = _Memory.read(values, zone)
    said = memory.updated_at or memory.created_at
    own = {
        "categories": memory.categories or None,
        "session_id": memory.run_id,
        "agent": memory.agent_id,
        "app_id": memory.app_id,
        "created_at": to_iso(memory.created_at) if memory.created_at and memory.created_at != said else None,
        "expire_time": memory.expiration_date and to_iso(memory.expiration_date),
    }
    own = {name: value for name, value in own.items() if value is not None}
    data = {
        name if name not in own and _is_plain_data(name, value) else f"mem0_{name}": value
        for name, value in (memory.metadata or {}).items()
    }
    line = {
        "id": memory.id,
        "text": memory.memory,
        "timestamp": said and to_iso(said),
        "author": memory.actor_id or memory.role,
        "custom_metadata": data | own,
    }
    fields = {"status": "superseded"} if memory.replaced_by else {}
    if role := ROLES.get(memory.role or ""):  # A message that mem0 stored whole is a turn, and not a fact.
        fields = {"identity": "event", "kind": "episodic", "source": "conversation", "role": role}
    return ByHand.read(line), fields


def _is_plain_data(name: str, value: object) -> bool:
    """Some keys, such as `key` and `ttl`, mean nothing to mem0, and here would supersede or expire a memory."""
    with suppress(InvalidInputError):
        return read_metadata({name: value}, now=0).fields == {"metadata": {name: value}}
    return False

"""Whose records a call is about: a run's user or, outside a run, a named user of a service."""

import logging
from dataclasses import dataclass
from datetime import UTC, tzinfo

from google.adk.agents.context import Context
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session

from ...ingest.metadata import SAID_NOW
from ...model.digests import digest_bytes
from ...model.errors import ConfigurationError, InvalidInputError
from ...model.filter import MemoryFilter, parse_namespace
from ...model.limits import BATCH_ENTRIES
from ...model.scope import check_name
from ...records.fields import Json
from ...records.query import RecordQuery
from ...records.reading import run_query
from ...records.results import RecordResult
from ...service.base import is_extended
from ..by_id import delete_memory, find_memory
from ..conversation import Conversation, as_memory, context_for, origin_of
from ..recall.preload import drop_recalled
from ..saving import outbox

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Owner:
    """Outside a run there is no `context`, and the conversation is a blank one in which no record can wait."""

    conversation: Conversation
    context: Context | None = None

    @classmethod
    def of(
        cls,
        source: Context | BaseMemoryService,
        app_name: str | None = None,
        user_id: str | None = None,
        namespace: str | None = None,
    ) -> "Owner":
        if isinstance(source, BaseMemoryService):
            path = None if namespace is None else check_name("namespace", parse_namespace(namespace))
            app_name, user_id = check_name("app_name", app_name), check_name("user_id", user_id)
            session = Session(id="", app_name=app_name, user_id=user_id, state={"memory_namespace": path})
            return cls(Conversation.of(context_for("records", source, session)))
        if not hasattr(source, "session") or (app_name, user_id, namespace) != (None, None, None):
            raise InvalidInputError(
                "pass either a run's context alone, or a service with app_name and user_id"
            )
        return cls(Conversation.of(source), source)

    @property
    def zone(self) -> tzinfo:
        return self.conversation.now().tzinfo or UTC

    def memory_id(self, type: str, *event: str) -> str:
        namespace = self.conversation.controls.namespace
        place = ("", namespace) if namespace else ()  # No event's name is empty.
        # Memory Bank's ids start with a letter, and are shared by all its users.
        return "r" + digest_bytes(*self.conversation.key[:2], type, *place, *event, size=16).hex()

    def origin(self) -> dict[str, str]:
        return origin_of(self.context) if self.context else self.conversation.controls.metadata

    async def read(self, type: str, memory_id: str) -> MemoryEntry | None:
        """The live record with an id, whether it waits or is stored."""
        conversation = self.conversation
        waiting = (entry for entry in await outbox.undelivered(conversation, type) if entry.id == memory_id)
        return next(waiting, None) or await find_memory(
            conversation.service, conversation.scope, memory_id, type
        )

    async def write(self, entry: MemoryEntry, *, is_correction: bool) -> bool:
        """Returns whether the service now holds this value. In a run, a record whose write fails is left waiting."""
        if self.context is None:
            self._check_keeps_values()
            return await self._send(entry, is_correction)
        entry = outbox.with_given_time(self.context, entry)
        try:
            is_written = await self._send(entry, is_correction)
        except BaseException as error:  # A cancelled write may be lost too.
            if not isinstance(error, InvalidInputError):
                outbox.hold(self.context, entry)
            raise
        self._release(entry.id or "")
        return is_written

    async def delete(self, type: str, memory_id: str) -> bool:
        service, scope = self.conversation.service, self.conversation.scope
        stored = await find_memory(service, scope, memory_id, type)
        await delete_memory(service, scope, memory_id)
        return self._release(memory_id) or bool(stored) or not is_extended(service)

    async def query(self, query: RecordQuery) -> RecordResult[Json]:
        conversation = self.conversation
        if not is_extended(service := conversation.service):
            raise ConfigurationError(
                f"{type(service).__name__} cannot list every record, so a count or a total might be short;"
                " use one of this package's services"
            )
        unsent = await outbox.undelivered(conversation, query.type)
        return await run_query(service, *conversation.key[:2], query, unsent, conversation.controls.namespace)

    async def newest(self, type: str, limit: int | None) -> list[MemoryEntry]:
        """One that waits may be stored too, if it is a correction or only the reply to its write was lost."""
        conversation = self.conversation
        filter = conversation.narrowed(MemoryFilter(type=type))
        unsent = await outbox.undelivered(conversation, type)
        if is_extended(service := conversation.service):
            entries = await service.list_memories(**conversation.scope, filter=filter, limit=limit)
        else:
            self._check_keeps_values()
            hits = await conversation.search(type, limit=BATCH_ENTRIES, filter=filter)
            entries = [hit.memory for hit in hits]
        for entry in unsent:
            if twin := next((each for each in entries if _is_twin(each, entry)), None):
                entries.remove(twin)
            entries.insert(0, entry.model_copy(update={"timestamp": (twin or entry).timestamp}))
        return sorted(entries, key=lambda entry: -as_memory(entry).time)

    async def _send(self, entry: MemoryEntry, is_correction: bool) -> bool:
        if is_extended(service := self.conversation.service):
            entry = entry.model_copy(update={"custom_metadata": {**entry.custom_metadata, SAID_NOW: True}})
            results = await service.add_memory(**self.conversation.scope, memories=[entry])
            is_kept = all(each.id for each in results or ())
            cause = "the write policy rejected it, or the same one was deleted or has expired"
        else:
            is_kept = await outbox.write(self.conversation.add_entry, entry) or not is_correction
            cause = "the service has a record with that id already, and keeps it"
        if not is_kept:
            logger.warning("A %s record was not stored: %s", entry.custom_metadata["type"], cause)
        return is_kept

    def _release(self, memory_id: str) -> bool:
        """Drops what the run holds of a record's earlier value. Returns whether one was waiting."""
        if self.context:
            drop_recalled(self.context)
        return self.context is not None and outbox.release(self.context, memory_id)

    def _check_keeps_values(self) -> None:
        if (kind := type(self.conversation.service)).add_memory is BaseMemoryService.add_memory:
            raise ConfigurationError(
                f"{kind.__name__} keeps only a record's text; use a service that has add_memory"
            )


def _is_twin(stored: MemoryEntry, waiting: MemoryEntry) -> bool:
    """Memory Bank returns no ids, so there a record is known by its value and its origin."""
    alike = (
        stored.custom_metadata.get(key) == waiting.custom_metadata.get(key) for key in ("value", "session_id")
    )
    return stored.id == waiting.id if stored.id else all(alike)

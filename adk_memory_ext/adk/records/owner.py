"""Whose records a call is about: a run's user or, outside a run, a named user of a service."""

import logging
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, cast

from google.adk.agents.context import Context
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry

from ...ingest.controls import Controls
from ...ingest.metadata import SAID_NOW
from ...model.digests import digest_bytes
from ...model.errors import ConfigurationError, InvalidInputError
from ...model.filter import parse_namespace
from ...model.scope import check_name
from ...records.fields import Json
from ...records.query import RecordQuery
from ...records.reading import run_query
from ...records.results import RecordResult
from ...service.base import is_extended
from ..by_id import delete_memory, find_memory
from ..conversation import Conversation, origin_of
from ..recall.preload import drop_recalled
from ..saving import outbox

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Owner:
    """Only within a run, where there is a `context`, can a record wait for a service that is down."""

    _service: BaseMemoryService | None
    app_name: str
    user_id: str
    context: Context | None = None
    namespace: str | None = None

    @classmethod
    def of(
        cls,
        source: Context | BaseMemoryService,
        app_name: str | None = None,
        user_id: str | None = None,
        namespace: str | None = None,
    ) -> "Owner":
        if isinstance(source, BaseMemoryService):
            path = None if namespace is None else parse_namespace(namespace)
            return cls(source, check_name("app_name", app_name), check_name("user_id", user_id), None, path)
        if not hasattr(source, "session") or (app_name, user_id, namespace) != (None, None, None):
            raise InvalidInputError(
                "pass either a run's context alone, or a service with app_name and user_id"
            )
        conversation = Conversation.of(source)
        service = conversation.invocation.memory_service
        return cls(service, *conversation.key[:2], source, conversation.controls.namespace)

    @property
    def service(self) -> BaseMemoryService:
        """A run that has none raises here, where its callers expect a service's failures."""
        return (
            Conversation.of(self.context).service if self.context else cast(BaseMemoryService, self._service)
        )

    @property
    def is_extended(self) -> bool:
        """Whether the service is one of this package's. A run may have none."""
        return is_extended(self._service)

    @property
    def _scope(self) -> dict[str, Any]:
        return {"app_name": self.app_name, "user_id": self.user_id}

    @property
    def zone(self) -> tzinfo:
        return (is_extended(service := self.service) and service.now().tzinfo) or UTC

    def memory_id(self, type: str, *event: str) -> str:
        # Memory Bank's ids start with a letter, and are shared by all its users.
        place = ("", self.namespace) if self.namespace else ()  # No event's name is empty.
        return "r" + digest_bytes(self.app_name, self.user_id, type, *place, *event, size=16).hex()

    def origin(self) -> dict[str, str]:
        return origin_of(self.context) if self.context else Controls(namespace=self.namespace).metadata

    async def read(self, type: str, memory_id: str) -> MemoryEntry | None:
        """The live record with an id, whether it waits or is stored."""
        waiting = (entry for entry in await self._unsent(type) if entry.id == memory_id)
        return next(waiting, None) or await find_memory(self.service, self._scope, memory_id, type)

    async def write(self, entry: MemoryEntry, *, is_correction: bool) -> bool:
        """Returns whether the service now holds this value. In a run, a record whose write fails is left waiting."""
        if self.context is None:
            return await self._send(entry, is_correction)
        entry = outbox.with_given_time(self.context, entry)
        try:
            is_written = await self._send(entry, is_correction)
        except BaseException as error:  # A cancelled write may be lost too.
            if not isinstance(error, InvalidInputError):
                outbox.hold(self.context, entry)
            raise
        outbox.release(self.context, entry.id or "")
        drop_recalled(self.context)
        return is_written

    async def delete(self, type: str, memory_id: str) -> bool:
        service = self.service
        stored = await find_memory(self.service, self._scope, memory_id, type)
        await delete_memory(service, self._scope, memory_id)
        was_waiting = False
        if self.context:
            was_waiting = outbox.release(self.context, memory_id)
            drop_recalled(self.context)
        return bool(stored) or was_waiting or not is_extended(service)

    async def query(self, query: RecordQuery) -> RecordResult[Json]:
        service = self.service
        if not is_extended(service):
            raise ConfigurationError(
                f"{type(service).__name__} cannot list every record, so a count or a total might be short;"
                " use one of this package's services"
            )
        unsent = await self._unsent(query.type)
        return await run_query(service, self.app_name, self.user_id, query, unsent, self.namespace)

    async def _unsent(self, type: str) -> list[MemoryEntry]:
        return await outbox.undelivered(Conversation.of(self.context), type) if self.context else []

    async def _send(self, entry: MemoryEntry, is_correction: bool) -> bool:
        if is_extended(service := self.service):
            entry = entry.model_copy(update={"custom_metadata": {**entry.custom_metadata, SAID_NOW: True}})
            results = await service.add_memory(**self._scope, memories=[entry])
            is_kept = all(each.id for each in results or ())
            cause = "the write policy rejected it, or the same one was deleted or has expired"
        else:
            add = Conversation.of(self.context).add_entry if self.context else self._add
            is_kept = await outbox.write(add, entry) or not is_correction
            cause = "the service has a record with that id already, and keeps it"
        if not is_kept:
            logger.warning("A %s record was not stored: %s", entry.custom_metadata["type"], cause)
        return is_kept

    async def _add(self, entry: MemoryEntry) -> None:
        try:
            await self.service.add_memory(**self._scope, memories=[entry])
        except NotImplementedError:
            raise ConfigurationError(
                f"{type(self.service).__name__} has no add_memory; record within a run, or use another service"
            ) from None

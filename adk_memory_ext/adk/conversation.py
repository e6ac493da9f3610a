"""The memory of one conversation, on whichever service its runner has."""

import logging
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.run_config import RunConfig
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.in_memory_session_service import InMemorySessionService
from google.adk.sessions.session import Session
from google.genai import types

from ..ingest.controls import Controls, controls_in
from ..ingest.drafts import draft_entries
from ..ingest.secrets import masked_query
from ..ingest.text import spoken_text
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.filter import MemoryFilter, is_seen_from, matches
from ..model.memory import Memory, speaker_in
from ..model.query import Hits
from ..model.results import SearchHit
from ..model.times import system_clock
from ..options import Config
from ..search.budget import checked_query
from ..service.base import is_extended
from .compat import caller_of, invocation_of, is_memory_bank, node_path_of
from .failures import warn_once

logger = logging.getLogger(__name__)

_ALL = MemoryFilter()
_INGEST_KEYS = frozenset({"force_flush", "generation_trigger_config", "stream_id"})


def outermost(context: Context) -> Context:
    """The context in the user's own session. Inside an `AgentTool`, the session at hand is a throwaway."""
    while caller := caller_of(invocation_of(context)):
        context = caller
    return context


def context_for(
    agent: str, service: BaseMemoryService, session: Session, message: types.Content | None = None
) -> Context:
    """A context in which a tool can be run with no runner. Nothing stores the session."""
    invocation = InvocationContext(
        invocation_id=uuid.uuid4().hex,
        agent=BaseAgent(name=agent),
        session=session,
        session_service=InMemorySessionService(),
        memory_service=service,
        user_content=message,
        run_config=RunConfig(),
    )
    return Context(invocation, function_call_id=invocation.invocation_id)


def origin_of(context: Context) -> dict[str, str]:
    """The metadata that ties a written memory to its session, so that erasing the session reaches it."""
    conversation = Conversation.of(context)
    origin = {"source": "tool", "session_id": conversation.session.id, **conversation.controls.metadata}
    agent = invocation_of(context).agent
    return {**origin, "agent": agent.name} if agent else origin


@dataclass(frozen=True)
class Conversation:
    """Uses ADK's five methods, fewer where a service lacks some, and more where it is one of ours."""

    invocation: InvocationContext

    @classmethod
    def of(cls, context: Context) -> "Conversation":
        return cls(invocation_of(outermost(context)))

    @property
    def session(self) -> Session:
        return self.invocation.session

    @property
    def key(self) -> tuple[str, str, str]:
        return self.session.app_name, self.session.user_id, self.session.id

    @property
    def scope(self) -> dict[str, Any]:
        """The arguments by which a service knows this user."""
        return {"app_name": self.session.app_name, "user_id": self.session.user_id}

    @property
    def controls(self) -> Controls:
        """The mode, the namespace and the speaker that hold now."""
        return controls_in(self.session.state)

    def narrowed(self, filter: MemoryFilter | None, without: Collection[str] = ()) -> MemoryFilter:
        """A filter for what this conversation sees, as its speaker asks, `without` the memories of those ids."""
        filter, (_, namespace, speaker) = filter or _ALL, self.controls
        if namespace or speaker:
            filter = replace(filter, seen_from=namespace or filter.seen_from, asked_by=speaker)
        return replace(filter, exclude_ids={*filter.exclude_ids, *without}) if without else filter

    def sees(self, entry: MemoryEntry) -> bool:
        return is_seen_from(self.controls.namespace, entry.custom_metadata.get("namespace"))

    @property
    def service(self) -> BaseMemoryService:
        if self.invocation.memory_service is None:
            raise ConfigurationError("the Runner has no memory service; pass it one as memory_service=")
        return self.invocation.memory_service

    @property
    def language(self) -> str:
        service = self.service
        return service.language if is_extended(service) else "english"

    def now(self) -> datetime:
        """The service's time, in its zone."""
        service = self.service
        return service.now() if is_extended(service) else datetime.now(UTC)

    async def search(self, query: str, *, limit: int | None, filter: MemoryFilter) -> list[SearchHit]:
        """Other services have no scores, which are then 0, and are filtered after their own limit.

        They are sent no credential. Ours mask for themselves what they send on.
        """
        service, filter = self.service, self.narrowed(filter)
        if is_extended(service):
            return await service.search(**self.scope, query=query, limit=limit, filter=filter)
        if not query.strip():
            return []
        found = await service.search_memory(**self.scope, query=str(masked_query(checked_query(query))))
        kept = [entry for entry in found.memories if spoken_text(entry.content).strip()]
        kept = [entry for entry in kept if matches(filter, as_memory(entry))]
        hits = [SearchHit(memory=entry, score=0) for entry in kept[: limit or Config.max_results]]
        return Hits(hits, matched=len(kept))

    async def add_events(
        self, events: Sequence[Event], session_id: str, metadata: Mapping[str, object] | None = None
    ) -> bool:
        """Returns whether the service takes events. One that does not takes only whole sessions."""
        if is_memory_bank(self.service) and _INGEST_KEYS.isdisjoint(metadata or ()):
            # This selects the route that ADK awaits. On the other, a failure is lost in a background task.
            metadata = {"wait_for_completion": False, **(metadata or {})}
        try:
            await self.service.add_events_to_memory(
                **self.scope, events=events, session_id=session_id, custom_metadata=metadata or None
            )
        except NotImplementedError:
            return False
        return True

    async def add_entry(self, entry: MemoryEntry) -> None:
        """A service that refuses `add_memory` is given the text as the one turn of a session of its own."""
        try:
            await self.service.add_memory(**self.scope, memories=[entry])
        except NotImplementedError:
            if "ttl" in entry.custom_metadata:
                logger.warning("%s keeps no TTL, so a record will not expire", type(self.service).__name__)
            author = entry.custom_metadata.get("agent", "model")
            text = self.signed(spoken_text(entry.content), entry.custom_metadata)
            content = types.Content(role=entry.content.role, parts=[types.Part(text=text)])
            event = Event(id=entry.id or "", author=author, content=content)
            if not await self.add_events([event], event.id):
                session = Session(id=event.id, **self.scope, events=[event])
                await self.service.add_session_to_memory(session)

    def signed(self, text: str, metadata: Mapping[str, Any]) -> str:
        """Another package's service keeps only a turn's text, so its speaker is written there."""
        if "namespace" in metadata:
            warn_once(
                f"{type(self.service).__name__} keeps no namespace with a turn, so every project recalls it"
            )
        return f"{speaker}: {text}" if (speaker := speaker_in(metadata)) else text

    async def change_state(self, changes: dict[str, Any], context: Context | None) -> None:
        """Changes the session's state at the end of a run. `context` is the callback's, if there is one."""
        invocation = self.invocation
        if context and (invocation.branch or "/" in node_path_of(context)):
            # Other agents may be running, and only the runner can put their events and this one in order.
            context.state.update(changes)
            return
        # A plugin's last hooks have no context, and a callback's would yield one more, empty, final response.
        actions = EventActions(state_delta=changes)
        event = Event(invocation_id=invocation.invocation_id, author="user", actions=actions)
        await invocation.session_service.append_event(self.session, event)


def as_memory(entry: MemoryEntry) -> Memory:
    """Reads another service's entry as ours would be read. Metadata that does not fit counts as absent."""
    now = system_clock().timestamp()
    for candidate in (entry, entry.model_copy(update={"custom_metadata": {}})):
        with suppress(InvalidInputError):
            return draft_entries([candidate], None, now=now)[0].memory
    return Memory(id=entry.id or "", text=spoken_text(entry.content), time=now)

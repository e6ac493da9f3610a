"""The after-agent callback, and the saving that it shares with the plugin."""

import asyncio
import logging
import threading
import weakref
from collections.abc import Mapping, Sequence
from datetime import timedelta

from cachetools import LRUCache
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.adk.memory.base_memory_service import BaseMemoryService

from ...distill.extractor import Extractor, TimeLimited
from ...ingest.events import forgetting_ids, read_event
from ...ingest.metadata import read_metadata
from ...model.errors import ConfigurationError
from ...model.times import parse_duration
from ...runtime.process import PerProcess
from ...service.capabilities import is_extended, supports
from ..compat import caller_of, events_of, invocation_of
from ..conversation import Conversation
from ..failures import reported
from ..history import rewound_ids
from ..records import outbox
from .outgoing import EventFilter, Redact, as_conversation, is_wanted, stand_in

logger = logging.getLogger(__name__)

_RECENT = 1_024  # A session that has dropped out is only sent whole once more.


class SaveToMemory:
    """An `after_agent_callback` that saves the session's new turns, and any records that wait.

    What a failed save missed goes with the next one. The throwaway session of an `AgentTool` is not saved.

    Args:
        ttl: How long saved turns live. By default, for good.
        event_filter: Returns whether to save an event. Rewinds reach the service whatever it says.
        redact: Returns the text to save in place of a turn's own. This and `event_filter` may be
            async. If either raises, that event is held back until the next save.
        custom_metadata: Sent with the turns, such as a `namespace`, or Memory Bank's `force_flush`.
        extractor: Distils the new turns into facts after each run. It needs a `MemoryService`.
        raise_errors: Raise when saving fails, instead of logging it.
    """

    def __init__(
        self,
        *,
        ttl: timedelta | str | None = None,
        event_filter: EventFilter | None = None,
        redact: Redact | None = None,
        custom_metadata: Mapping[str, object] | None = None,
        extractor: Extractor | None = None,
        raise_errors: bool = False,
    ) -> None:
        for name, function in (("event_filter", event_filter), ("redact", redact)):
            if function is not None and not callable(function):
                raise ConfigurationError(f"{name} is not a function; pass one")
        if extractor is not None and not isinstance(extractor, Extractor):
            raise ConfigurationError("extractor is not an Extractor; pass one, such as LlmExtractor(model)")
        read_metadata(custom_metadata, now=0)  # Bad metadata fails here, not at every save.
        self._metadata = dict(custom_metadata or {})
        if ttl is not None:
            self._metadata["ttl"] = outbox.ttl_text(parse_duration("ttl", ttl))
        self._event_filter = event_filter
        self._redact = redact
        self._extractor = None if extractor is None else TimeLimited(extractor)
        self._raise_errors = raise_errors
        self._has_warned = False
        # These are not kept in session state, because a callback that changes state makes the runner yield
        # one more "final response", with no content. A session that is not known here is sent whole.
        self._sent = PerProcess(_RecentSets)
        self._undistilled = PerProcess(_RecentSets)

    async def __call__(self, callback_context: Context) -> None:
        invocation = invocation_of(callback_context)
        await self._save(invocation, distill=not is_cancelled(), context=callback_context)

    async def _save(
        self,
        invocation: InvocationContext,
        *,
        distill: bool,
        context: Context | None = None,
        coming: Sequence[Event] = (),
    ) -> None:
        """`coming` are events that the runner is about to add to the session."""
        if caller_of(invocation):
            return
        conversation = Conversation(invocation)
        try:
            with reported("deliver the records that wait", raise_errors=self._raise_errors):
                await outbox.deliver(conversation, context)
        finally:
            with reported("save the conversation", raise_errors=self._raise_errors):
                await self._send(conversation, [*events_of(invocation), *coming])
        if self._extractor:
            with reported("distil the conversation", raise_errors=self._raise_errors):
                await self._distill(conversation, self._extractor, now=distill)

    async def _distill(self, conversation: Conversation, extractor: Extractor, *, now: bool) -> None:
        """Reads this session, and then those of the user's others that failed or were cut short."""
        service, session = conversation.service, conversation.session
        if not supports(service, "distillation"):
            raise ConfigurationError(
                f"{type(service).__name__} cannot distil; drop extractor=, or use a MemoryService"
            )
        due = self._undistilled.get().of(service, session.app_name, session.user_id)
        due.add(session.id)
        for session_id in [session.id, *due - {session.id}] if now else []:
            await service.distill(
                app_name=session.app_name, user_id=session.user_id, session_id=session_id, extractor=extractor
            )
            due.discard(session_id)

    async def _send(self, conversation: Conversation, events: list[Event]) -> None:
        service, session = conversation.service, conversation.session
        ours = is_extended(service)
        sent = self._sent.get().of(service, session.app_name, session.user_id, session.id)
        events = [event for event in events if not event.partial]
        new = [event for event in events if not event.id or event.id not in sent]
        # They count as sent from now, so that agents which end together do not both send them.
        sent.update(event.id for event in new)
        try:
            # A rewind goes with the turns that it takes back, so that the service can see where they begin.
            rewinds = any(event.actions.rewind_before_invocation_id for event in new)
            batch = await self._prepare(events if rewinds else new, events, sent, service)
            if not rewinds and not any(event.content for event in batch):
                # They wait for a batch that has something to store.
                sent.difference_update(event.id for event in new)
                return
            if "ttl" in self._metadata and not ours and not self._has_warned:
                self._has_warned = True
                logger.warning(
                    "%s may keep turns past their ttl, as ADK's services do", type(service).__name__
                )
            is_taken = await conversation.add_events(batch, session.id, self._metadata)
            # ADK's own services apply a rewind only when they are given a session.
            if not is_taken or (rewinds and not ours):
                whole = (
                    batch if len(batch) == len(events) else await self._prepare(events, events, sent, service)
                )
                await service.add_session_to_memory(session.model_copy(update={"events": whole, "state": {}}))
        except BaseException:
            sent.difference_update(event.id for event in new)
            raise

    async def _prepare(
        self, events: list[Event], session: list[Event], sent: set[str], service: BaseMemoryService
    ) -> list[Event]:
        """What is sent for each of `events`, which are among the `session`'s. One that is held back leaves `sent`."""
        ours, read_pdfs = is_extended(service), getattr(service, "_store_pdf_text", False)
        rewound = rewound_ids(events)
        # Ours mark a rewound turn so that it stays gone. Others might store it.
        unsaved = forgetting_ids(_exchanges_of(events, session)) | (frozenset() if ours else rewound)
        batch = []
        for event in events:
            prepared = None
            with reported("filter or redact an event", raise_errors=self._raise_errors):
                wanted = event.id not in unsaved and await is_wanted(event, self._event_filter)
                prepared = (
                    await as_conversation(event, self._redact, with_tool_results=ours, read_pdfs=read_pdfs)
                    if wanted
                    else stand_in(event)
                )
            if prepared is None and event.id not in rewound:
                sent.discard(event.id)
            batch.append(prepared or stand_in(event))
        return batch


def _exchanges_of(events: list[Event], session: list[Event]) -> list[Event]:
    """The end of a session, from the user's turn that led to the first of `events`."""
    has_reached = False
    for at in reversed(range(len(session) if events else 0)):
        has_reached = has_reached or session[at] is events[0]
        if has_reached and (turn := read_event(session[at])) and turn.author == "user":
            return session[at:]
    return session if events else []


def is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


class _RecentSets:
    """A set of ids for each service and names that were lately asked for. Older ones start empty again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sets: LRUCache[object, tuple[weakref.ref[BaseMemoryService], set[str]]] = LRUCache(_RECENT)

    def of(self, service: BaseMemoryService, *names: str) -> set[str]:
        key = (id(service), *names)
        with self._lock:
            owner, ids = self._sets.get(key, (None, set()))
            if (
                owner is None or owner() is not service
            ):  # Another service may have been given a dead one's id.
                ids = set()
                self._sets[key] = (weakref.ref(service), ids)
        return ids


save_to_memory = SaveToMemory()

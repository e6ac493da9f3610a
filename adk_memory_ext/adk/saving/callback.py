"""Saves a session's new turns. The after-agent callback and the plugin differ only in when they do it."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.genai import errors

from ...distill.extractor import Extractor
from ...ingest.calls import with_their_calls
from ...ingest.controls import may_save, newly_seen, stamped
from ...ingest.events import without_requests
from ...ingest.metadata import read_metadata
from ...ingest.off_record import covered_events, log_kept_out
from ...ingest.secrets import Masker
from ...model.errors import ConfigurationError, InvalidInputError
from ...model.scope import scope_of
from ...model.times import parse_duration
from ...options import expect
from ...runtime import backlog
from ...runtime.process import Recent, awaited
from ...runtime.workers import in_thread
from ...service.base import is_extended
from ...service.core import MemoryService
from ..compat import caller_of, events_of, invocation_of, is_blocking_run, is_cancelled, is_memory_bank
from ..conversation import Conversation
from ..failures import reported, warn_once
from ..history import rewound_ids
from . import outbox
from .companion import Companion, Saver, mark_answers
from .outgoing import Redact, as_conversation, for_other_service, stand_in

_READ_ON_THE_LOOP = 16  # So few events are read in less time than a thread takes to start on them.
_SESSIONS = 1_024  # A session that has dropped out is only sent whole once more.


class _Known(NamedTuple):
    """The ids of a session's events that this process has sent to a service, and whether each is off the record.

    They are not kept in session state, as a callback that changes it makes the runner yield an empty response.
    """

    service: weakref.ref[object]
    sent: set[str]
    is_covered: dict[str, bool]


@dataclass(kw_only=True, eq=False)
class SaveToMemory(Saver):
    """An `after_agent_callback` that saves the session's new turns, and any records that wait.

    It covers the agents to which its agent transfers. What a failed save missed goes with this process's next
    save of any session, or on closing. The throwaway session of an `AgentTool` is not saved.

    Args:
        ttl: How long saved turns live. By default, for good.
        event_filter: Returns whether to save an event. Rewinds reach the service whatever it says.
        redact: Returns the text to save in place of a turn's own. This and `event_filter` may be
            async. If either raises, that event is held back until the next save.
        custom_metadata: Sent with the turns, such as a `namespace`, or Memory Bank's `force_flush`.
        extractor: Distils the new turns into facts behind each run. It needs a `MemoryService`.
        raise_errors: Raise when saving fails, instead of logging it.
        mask_credentials: Whether what another package's service is sent is masked. Ours have the option themselves.
    """

    ttl: timedelta | str | None = None
    event_filter: Callable[[Event], bool | Awaitable[bool]] | None = None
    redact: Redact | None = None
    custom_metadata: Mapping[str, object] | None = None
    extractor: Extractor | None = None
    raise_errors: bool = False
    mask_credentials: bool = True

    def __post_init__(self) -> None:
        expect(self.event_filter is None or callable(self.event_filter), "event_filter", "a function")
        expect(self.redact is None or callable(self.redact), "redact", "a function")
        expect(
            isinstance(self.extractor, Extractor | None), "extractor", "an Extractor, such as LlmExtractor"
        )
        read_metadata(self.custom_metadata, now=0)  # Bad metadata fails here, not at every save.
        self._metadata = dict(self.custom_metadata or {})
        if self.ttl is not None:
            self._metadata["ttl"] = outbox.ttl_text(parse_duration("ttl", self.ttl))
        self._masker = Masker() if self.mask_credentials else None
        self._known: Recent[_Known] = Recent(_SESSIONS)

    async def __call__(self, callback_context: Context) -> None:
        await self.save(invocation_of(callback_context), distill=True, context=callback_context)

    async def save(
        self,
        invocation: InvocationContext,
        *,
        distill: bool,
        context: Context | None = None,
        coming: Sequence[Event] = (),
    ) -> None:
        """For ADK's hooks. `coming` are events that the runner is about to add to the session."""
        if caller_of(invocation):
            return
        conversation = Conversation(invocation)
        Companion.join(invocation)
        if not is_cancelled():
            await backlog.deliver(invocation.memory_service, but_for=conversation.key)
        try:
            with reported("deliver the records that wait", raise_errors=self.raise_errors):
                await outbox.deliver(conversation, context)
        finally:
            with reported("save the conversation", raise_errors=self.raise_errors):
                await self._send_run(conversation, [*events_of(invocation), *coming], context)
        if self.extractor and distill and conversation.controls.saves and not is_cancelled():
            with reported("distil the conversation", raise_errors=self.raise_errors):
                _start_distilling(conversation, self.extractor)

    async def _send_run(
        self, conversation: Conversation, events: list[Event], context: Context | None
    ) -> None:
        """Sends a session at the end of a run, each event under the `memory_mode` that held for it."""
        run, state = conversation.invocation.invocation_id, conversation.session.state
        events, sent = [event for event in events if not event.partial], self._known_of(conversation).sent
        unsent = [event for event in events if event.content and event.id not in sent]
        mark_answers(unsent, conversation.invocation)
        seen = newly_seen(events, state, run, unsent[0].invocation_id if unsent else run)
        events = stamped(events, state | seen)
        try:
            if seen:
                await conversation.change_state(seen, context)
        finally:
            await self._send(conversation, events)

    async def _send(self, conversation: Conversation, events: list[Event]) -> None:
        """Sends what is new among a session's events, and what an earlier try left. A failure leaves them waiting."""
        service, key = conversation.service, (conversation.key, self)
        # A window of the session may lack those events, and cannot tell as well what held for them.
        if waiting := backlog.take(service, key):
            _, earlier = waiting.args
            known = {event.id for event in earlier}
            events = [*earlier, *(each for each in events if not each.id or each.id not in known)]
        talk, sent = without_requests(events), self._known_of(conversation).sent
        new = [event for event in talk if not event.id or event.id not in sent]
        # They count as sent from now, so that agents which end together do not both send them.
        sent.update(ids := [event.id for event in new])
        try:
            if not await self._write(conversation, new, talk):
                sent.difference_update(ids)
        except BaseException as error:
            sent.difference_update(ids)
            is_refused = isinstance(error, errors.ClientError) and error.code == 400
            if not is_refused and not isinstance(error, InvalidInputError):
                backlog.put(service, key, partial(self._send_again, conversation, events))
            raise

    async def _send_again(self, conversation: Conversation, events: list[Event]) -> bool:
        """A job of the backlog. It stays there until `_send` takes it, so that a cancellation does not lose it."""
        job, rewinds = partial(self._send_again, conversation, events), []
        backlog.put(conversation.service, (conversation.key, self), job)
        with reported("look for a rewind", raise_errors=False):  # No hook hears of one.
            sessions = conversation.invocation.session_service
            if now := await sessions.get_session(**conversation.scope, session_id=conversation.session.id):
                known = {event.id for event in events}
                later = (event for event in now.events if event.id not in known)
                rewinds = [event for event in later if event.actions.rewind_before_invocation_id]
        with reported("save a conversation that waits", raise_errors=False):
            await self._send(conversation, [*events, *rewinds])
            return True
        return False

    async def _write(self, conversation: Conversation, new: list[Event], session: list[Event]) -> bool:
        """Returns False if `new` has nothing to store. It then goes with the next batch, to tell what came between."""
        service = conversation.service
        ours = is_extended(service)
        # A rewind goes with the turns that it takes back, so that the service can see where they begin. Memory
        # Bank takes nothing back, and would only read them all again.
        rewinds = any(e.actions.rewind_before_invocation_id for e in new) and not is_memory_bank(service)
        due = session if rewinds else with_their_calls(new, session) if ours else new
        batch = await self._prepare(conversation, due, session)
        if not rewinds and not any(event.content for event in batch):
            return False
        if "ttl" in self._metadata and not ours:
            warn_once(f"{type(service).__name__} may keep turns past their ttl, as ADK's services do")
        is_taken = await conversation.add_events(batch, conversation.session.id, self._metadata)
        # ADK's own services apply a rewind only when they are given a session.
        if not is_taken or (rewinds and not ours):
            if len(batch) < len(session):
                batch = await self._prepare(conversation, session, session)
            whole = conversation.session.model_copy(update={"events": batch, "state": {}})
            await service.add_session_to_memory(whole)
        return True

    async def _prepare(
        self, conversation: Conversation, events: list[Event], session: list[Event]
    ) -> list[Event]:
        """What is sent for each of `events`, which are among the `session`'s. One that is held back stays unsent."""
        service, known, rewound = conversation.service, self._known_of(conversation), rewound_ids(events)
        ids = {event.id for event in events}
        # A request to keep something off the record covers itself, so if nothing else was covered there is none.
        has_request = any(known.is_covered.get(event.id, True) for event in session if event.id not in ids)
        find = partial(covered_events, session if has_request else events, ids)
        covered = await in_thread(find) if len(events) > _READ_ON_THE_LOOP else find()
        log_kept_out(sum(not known.is_covered.get(name) for name in covered))
        known.is_covered.update({name: name in covered for name in ids})
        # Ours mark a rewound turn so that it stays gone. Others might store it.
        unsaved, batch = covered if is_extended(service) else covered | rewound, []
        for event in events:
            prepared = None
            with reported("filter or redact an event", raise_errors=self.raise_errors):
                is_wanted = may_save(event) and event.id not in unsaved
                if is_wanted and (not self.event_filter or await awaited(self.event_filter(event))):
                    prepared = await as_conversation(event, self.redact, service)
                else:
                    prepared = stand_in(event)
            if prepared is None and event.id not in rewound:
                known.sent.discard(event.id)
            batch.append(prepared or stand_in(event))
        if is_extended(service):
            return batch
        return await in_thread(for_other_service, conversation, batch, session, self._masker)

    def _known_of(self, conversation: Conversation) -> _Known:
        service = conversation.service
        known = self._known.get(key := (id(service), conversation.key))
        if known is None or known.service() is not service:  # A new service may be given a dead one's id.
            known = self._known.put(key, _Known(weakref.ref(service), set(), {}))
        return known


def _start_distilling(conversation: Conversation, extractor: Extractor) -> None:
    """The store knows which turns are unread, so nothing is lost if the job never ends."""
    service, scope = conversation.service, conversation.scope
    if not isinstance(service, MemoryService):
        raise ConfigurationError(
            f"{type(service).__name__} cannot distil; drop extractor=, or use a MemoryService"
        )

    async def distill() -> None:
        with reported("distil the conversation", raise_errors=False):
            await service.distill(**scope, extractor=extractor, recent=True)

    # A model's client may be bound to the app's loop, so the job runs there if it can.
    loop = None if is_blocking_run() else asyncio.get_running_loop()
    backlog.start(service, scope_of(**scope).key, distill, loop)


save_to_memory = SaveToMemory()

"""Sends a session's new turns to its service, and keeps those that did not arrive for another try."""

import weakref
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.genai import errors

from ...ingest.calls import with_their_calls
from ...ingest.controls import controls_of, may_save, newly_seen, stamped
from ...ingest.events import without_requests
from ...ingest.off_record import covered_events, log_kept_out
from ...ingest.secrets import Masker
from ...model.errors import InvalidInputError
from ...runtime import backlog
from ...runtime.process import Recent, awaited
from ...runtime.workers import in_thread
from ...service.base import is_extended
from ..compat import is_memory_bank
from ..conversation import Conversation
from ..failures import reported, warn_once
from ..history import rewound_ids
from .companion import Companion, mark_answers
from .outgoing import Redact, as_conversation, stand_in, with_credentials_masked

EventFilter = Callable[[Event], bool | Awaitable[bool]]

_READ_ON_THE_LOOP = 16  # So few events are read in less time than a thread takes to start on them.
_RECENT = 1_024  # A session that has dropped out is only sent whole once more.


class _Known(NamedTuple):
    """The ids of a session's events that this process has sent to a service, and has logged as off the record."""

    service: weakref.ref[object]
    sent: set[str]
    kept_out: set[str]


@dataclass(eq=False)
class Sender:
    """The options are those of `SaveToMemory`."""

    event_filter: EventFilter | None
    redact: Redact | None
    metadata: Mapping[str, object]
    raise_errors: bool
    masker: Masker | None
    # This is not kept in session state, because a callback that changes state makes the runner yield
    # one more "final response", with no content. A session that is not known here is sent whole.
    _known: Recent[_Known] = field(default_factory=lambda: Recent(_RECENT))

    async def send_run(
        self, conversation: Conversation, events: list[Event], context: Context | None
    ) -> None:
        """Sends a session at the end of a run, each event under the `memory_mode` that held for it."""
        run, state = conversation.invocation.invocation_id, conversation.session.state
        sent = self._known_of(conversation).sent
        events = [event for event in events if not event.partial]
        for event in events:
            if event.id not in sent:
                mark_answers(event, conversation.invocation)
        unsaved_since = next(
            (each.invocation_id for each in events if each.content and each.id not in sent), run
        )
        seen = newly_seen(events, state, run, unsaved_since)
        events = stamped(events, state | seen)
        try:
            if seen:
                await conversation.change_state(seen, context)
        finally:
            await self.send(conversation, events)

    async def send(self, conversation: Conversation, events: list[Event]) -> None:
        """Sends what is new among a session's events, and what an earlier try left. A failure leaves them waiting."""
        service, key = conversation.service, (conversation.key, self)
        # A window of the session may lack those events, and cannot tell as well what held for them.
        if unsent := backlog.take(service, key):
            earlier = {event.id for event in unsent.events}
            events = [*unsent.events, *(each for each in events if not each.id or each.id not in earlier)]
        sent = self._known_of(conversation).sent
        talk = without_requests(events)
        new = [event for event in talk if not event.id or event.id not in sent]
        # They count as sent from now, so that agents which end together do not both send them.
        sent.update(event.id for event in new)
        try:
            await self._send(conversation, new, talk)
        except BaseException as error:
            sent.difference_update(event.id for event in new)
            is_refused = isinstance(error, errors.ClientError) and error.code == 400
            if not is_refused and not isinstance(error, InvalidInputError):
                backlog.put(service, key, _Unsent(self, conversation, events))
                Companion.join(conversation.invocation)
            raise

    async def _send(self, conversation: Conversation, new: list[Event], events: list[Event]) -> None:
        service, session = conversation.service, conversation.session
        ours = is_extended(service)
        # A rewind goes with the turns that it takes back, so that the service can see where they begin. Memory
        # Bank takes nothing back, and would only read them all again.
        rewinds = not is_memory_bank(service) and any(e.actions.rewind_before_invocation_id for e in new)
        due = events if rewinds else with_their_calls(new, events) if ours else new
        covered = await _off_the_record(due, events)
        known = self._known_of(conversation)
        log_kept_out(len(covered - known.kept_out))
        known.kept_out.update(covered)
        batch = await self._prepare(conversation, due, events, covered)
        if not rewinds and not any(event.content for event in batch):
            # They wait for a batch that has something to store, and tell it what came between.
            known.sent.difference_update(event.id for event in new)
            return
        if "ttl" in self.metadata and not ours:
            warn_once(f"{type(service).__name__} may keep turns past their ttl, as ADK's services do")
        is_taken = await conversation.add_events(batch, session.id, self.metadata)
        # ADK's own services apply a rewind only when they are given a session.
        if not is_taken or (rewinds and not ours):
            if len(batch) < len(events):
                covered = await _off_the_record(events, events)
                batch = await self._prepare(conversation, events, events, covered)
            await service.add_session_to_memory(session.model_copy(update={"events": batch, "state": {}}))

    async def _prepare(
        self, conversation: Conversation, events: list[Event], session: list[Event], covered: set[str]
    ) -> list[Event]:
        """What is sent for each of `events`, which are among the `session`'s. One that is held back stays unsent."""
        service, rewound, batch = conversation.service, rewound_ids(events), []
        # Ours mark a rewound turn so that it stays gone. Others might store it.
        unsaved = covered if is_extended(service) else covered | rewound
        for event in events:
            prepared = None
            with reported("filter or redact an event", raise_errors=self.raise_errors):
                is_wanted = may_save(event) and event.id not in unsaved and await self._passes_filter(event)
                prepared = (
                    await as_conversation(event, self.redact, service) if is_wanted else stand_in(event)
                )
            if prepared is None and event.id not in rewound:
                self._known_of(conversation).sent.discard(event.id)
            batch.append(prepared or stand_in(event))
        if is_extended(service):
            return batch
        if self.masker:
            batch = await in_thread(with_credentials_masked, self.masker, conversation.key, batch, session)
        return [
            conversation.for_other_service(event, held.metadata if event.author == "user" else {})
            for event, held in zip(batch, controls_of(batch), strict=True)
        ]

    async def _passes_filter(self, event: Event) -> bool:
        return self.event_filter is None or await awaited(self.event_filter(event))

    def _known_of(self, conversation: Conversation) -> _Known:
        service = conversation.service
        known = self._known.get(key := (id(service), conversation.key))
        if known is None or known.service() is not service:  # A new service may be given a dead one's id.
            known = self._known.put(key, _Known(weakref.ref(service), set(), set()))
        return known


async def _off_the_record(events: list[Event], session: list[Event]) -> set[str]:
    find = partial(covered_events, session, {event.id for event in events})
    return await in_thread(find) if len(events) > _READ_ON_THE_LOOP else find()


@dataclass(frozen=True)
class _Unsent:
    """A session whose save failed, as a job of the backlog."""

    sender: Sender
    conversation: Conversation
    events: list[Event]

    async def __call__(self) -> bool:
        # It stays in the backlog until `send` takes it, so that a cancellation does not lose it.
        backlog.put(self.conversation.service, (self.conversation.key, self.sender), self)
        rewinds = await self._later_rewinds()
        with reported("save a conversation that waits", raise_errors=False):
            await self.sender.send(self.conversation, [*self.events, *rewinds])
            return True
        return False

    async def _later_rewinds(self) -> list[Event]:
        """No hook hears of a rewind, so the session is asked."""
        conversation, known = self.conversation, {each.id for each in self.events}
        with reported("look for a rewind", raise_errors=False):
            sessions = conversation.invocation.session_service
            if session := await sessions.get_session(
                **conversation.scope, session_id=conversation.session.id
            ):
                later = (each for each in session.events if each.id not in known)
                return [each for each in later if each.actions.rewind_before_invocation_id]
        return []

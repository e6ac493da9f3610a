"""Sends a session's new turns to its service, and keeps those that did not arrive for another try."""

import logging
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache
from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.adk.memory.base_memory_service import BaseMemoryService
from google.genai import errors

from ...ingest.calls import with_their_calls
from ...ingest.controls import controls_of, may_save, newly_seen, stamped
from ...ingest.events import without_requests
from ...ingest.off_record import covered_events, log_kept_out
from ...ingest.secrets import Masker
from ...model.errors import InvalidInputError
from ...runtime import backlog
from ...runtime.process import PerProcess
from ...runtime.workers import in_thread
from ...service.base import is_extended
from ..compat import is_memory_bank
from ..conversation import Conversation
from ..failures import reported
from ..history import rewound_ids
from .agent_tools import mark_answers
from .companion import Companion
from .outgoing import EventFilter, Redact, as_conversation, is_wanted, stand_in, with_credentials_masked

logger = logging.getLogger(__name__)

_READ_ON_THE_LOOP = 16  # So few events are read in less time than a thread takes to start on them.
_RECENT = 1_024  # A session that has dropped out is only sent whole once more.


class Sender:
    """The options are those of `SaveToMemory`."""

    def __init__(
        self,
        event_filter: EventFilter | None,
        redact: Redact | None,
        metadata: Mapping[str, object],
        raise_errors: bool,
        mask_credentials: bool,
    ) -> None:
        self._event_filter = event_filter
        self._redact = redact
        self._metadata = metadata
        self._raise_errors = raise_errors
        self._masker = Masker() if mask_credentials else None
        self._has_warned = False
        # This is not kept in session state, because a callback that changes state makes the runner yield
        # one more "final response", with no content. A session that is not known here is sent whole.
        self._sent = PerProcess(RecentSets)
        self._kept_out = PerProcess(RecentSets)

    async def send_run(
        self, conversation: Conversation, events: list[Event], context: Context | None
    ) -> None:
        """Sends a session at the end of a run, each event under the `memory_mode` that held for it."""
        run, state = conversation.invocation.invocation_id, conversation.session.state
        sent = self._sent.get().of(conversation.service, *conversation.key)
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
        sent = self._sent.get().of(service, *conversation.key)
        talk = without_requests(events)
        new = [event for event in talk if not event.id or event.id not in sent]
        # They count as sent from now, so that agents which end together do not both send them.
        sent.update(event.id for event in new)
        try:
            await self._send(conversation, new, talk, sent)
        except BaseException as error:
            sent.difference_update(event.id for event in new)
            is_refused = isinstance(error, errors.ClientError) and error.code == 400
            if not is_refused and not isinstance(error, InvalidInputError):
                backlog.put(service, key, _Unsent(self, conversation, events))
                Companion.join(conversation.invocation)
            raise

    async def _send(
        self, conversation: Conversation, new: list[Event], events: list[Event], sent: set[str]
    ) -> None:
        service, session = conversation.service, conversation.session
        ours = is_extended(service)
        # A rewind goes with the turns that it takes back, so that the service can see where they begin. Memory
        # Bank takes nothing back, and would only read them all again.
        rewinds = any(each.actions.rewind_before_invocation_id for each in new) and not is_memory_bank(
            service
        )
        due = events if rewinds else with_their_calls(new, events) if ours else new
        batch = await self._prepare(conversation, due, events, sent)
        if not rewinds and not any(event.content for event in batch):
            # They wait for a batch that has something to store.
            sent.difference_update(event.id for event in new)
            return
        if "ttl" in self._metadata and not ours and not self._has_warned:
            self._has_warned = True
            logger.warning("%s may keep turns past their ttl, as ADK's services do", type(service).__name__)
        is_taken = await conversation.add_events(batch, session.id, self._metadata)
        # ADK's own services apply a rewind only when they are given a session.
        if not is_taken or (rewinds and not ours):
            whole = (
                batch
                if len(batch) == len(events)
                else await self._prepare(conversation, events, events, sent)
            )
            await service.add_session_to_memory(session.model_copy(update={"events": whole, "state": {}}))

    async def _prepare(
        self, conversation: Conversation, events: list[Event], session: list[Event], sent: set[str]
    ) -> list[Event]:
        """What is sent for each of `events`, which are among the `session`'s. One that is held back leaves `sent`."""
        service = conversation.service
        ours = is_extended(service)
        read_pdfs = is_extended(service) and service.config.store_pdf_text
        rewound = rewound_ids(events)
        # Ours mark a rewound turn so that it stays gone. Others might store it.
        unsaved = frozenset() if ours else rewound
        logged = self._kept_out.get().of(service, *conversation.key)
        find = partial(covered_events, session, {event.id for event in events})
        covered = await in_thread(find) if len(events) > _READ_ON_THE_LOOP else find()
        log_kept_out(sum(event.id in covered and event.id not in logged for event in events))
        logged |= covered
        unsaved |= covered
        batch = []
        for event in events:
            prepared = None
            with reported("filter or redact an event", raise_errors=self._raise_errors):
                wanted = (
                    may_save(event) and event.id not in unsaved and await is_wanted(event, self._event_filter)
                )
                prepared = (
                    await as_conversation(event, self._redact, with_tool_results=ours, read_pdfs=read_pdfs)
                    if wanted
                    else stand_in(event)
                )
            if prepared is None and event.id not in rewound:
                sent.discard(event.id)
            batch.append(prepared or stand_in(event))
        if ours:
            return batch
        if self._masker:
            batch = await in_thread(with_credentials_masked, self._masker, conversation.key, batch, session)
        return [
            conversation.for_other_service(event, held.metadata if event.author == "user" else {})
            for event, held in zip(batch, controls_of(batch), strict=True)
        ]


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
        app_name, user_id, session_id = self.conversation.key
        sessions, known = self.conversation.invocation.session_service, {each.id for each in self.events}
        with reported("look for a rewind", raise_errors=False):
            if session := await sessions.get_session(
                app_name=app_name, user_id=user_id, session_id=session_id
            ):
                later = (each for each in session.events if each.id not in known)
                return [each for each in later if each.actions.rewind_before_invocation_id]
        return []


class RecentSets:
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

"""Makes a batch of what a caller sends, in the same way for every service. Nothing is stored here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from google.adk.events.event import Event

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import Draft, draft_turns, turn_fields
from ..ingest.events import Transcript, Turn, read_events
from ..ingest.off_record import Cover, covers, log_kept_out
from ..ingest.secrets import Masker
from ..ledger import destroying, writing
from ..ledger.codec import decode
from ..ledger.decisions import Trace
from ..ledger.ledger import Ledger, trace_in
from ..ledger.resends import place_to_read_from, unseen
from ..model.checks import check_batch
from ..model.digests import key_of
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import to_seconds
from ..options import Config

_COVERS = {key_of(cover.name): cover for cover in Cover}


class Stored(Protocol):
    """What is already held, as a `Store` tells it."""

    def digests(self, scope: str, session: int) -> dict[int, int]: ...

    def select(self, scope: str, selection: Selection) -> list[Row]: ...


class Batch(NamedTuple):
    """What one call writes, with the turns that it rewinds and the `private` ones that it keeps out for good."""

    drafts: Sequence[Draft] = ()
    receipt: writing.Receipt | None = None
    session_id: str | None = None
    transcript: Transcript = Transcript([], [], [], [])
    rewound: Sequence[Memory] = ()
    private: Sequence[Memory] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.drafts or self.transcript.rewinds or self.private)

    def apply(self, ledger: Ledger, scope: Scope) -> list[str]:
        """Returns the ids of what was new."""
        written = writing.write(ledger, scope, self.drafts, self.receipt)
        writing.bar(ledger, self.private)
        if self.transcript.rewinds:
            destroying.rewind(ledger, self.session_id, self.transcript, self.rewound)
        return written


Prepare = Callable[[Callable[[], Stored]], Batch]
"""Makes a batch, and blocks. It asks what is stored only if it must."""


class Intake:
    """Makes batches of events. It remembers the credentials that it has masked."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._masker = Masker() if config.mask_credentials else None

    def of_events(
        self,
        scope: str,
        events: Sequence[Event],
        session_id: str | None,
        metadata: Mapping[str, object] | None,
    ) -> Prepare:
        check_batch("events", events, "ADK events", Sequence)
        if not all(issubclass(each, Event) for each in set(map(type, events))):
            raise InvalidInputError("events holds something other than an Event; pass ADK events")
        now = self._config.now()
        fields = turn_fields(session_id, metadata, now=now, zone=self._config.zone)
        # A copy, as the session may grow while another thread reads it.
        return partial(self._batch, scope, list(events), fields, now)

    def _batch(
        self,
        scope: str,
        events: list[Event],
        fields: dict[str, Any],
        now: float,
        read_stored: Callable[[], Stored],
    ) -> Batch:
        """A session is sent again at every turn, so only its new turns are drafted, masked and screened."""
        tools, session_id = self._config.store_tool_results, fields.get("session_id")
        if place_to_read_from(events, {}, tools) is None:
            return Batch()
        stored, session = read_stored(), key_of(session_id or "")
        digests = stored.digests(scope, session) if session_id else {}
        if (start := place_to_read_from(events, digests, tools)) is None:
            return Batch()
        whole = read_events(events, with_tool_results=tools, start=start)
        turns, rewound, _, private = unseen(whole, digests)
        # Where a session's cover changes, a marker says so, for the replies that come in a later batch. These are
        # filed apart, so that they are quick to find, and no rewind or erasure takes them for turns.
        log = f"{session_id or ''}:off-record"
        # A session in which nothing was kept out or destroyed has no request that is still in force.
        may_have_changes = turns and (not session_id or 0 in digests.values())
        rows = stored.select(scope, Selection(session=key_of(log))) if may_have_changes else ()
        changes = [trace_in(row) for row in rows if row.state == State.GONE]
        covered, marks = _off_the_record(events[start], whole.turns, turns, log, changes)
        wanted = [turn for turn in turns if turn.id not in covered]
        private = [
            *private,
            *(turn._replace(text="", attachments=()) for turn in turns if turn.id in covered),
        ]
        drafts = draft_turns(wanted, fields, now=now, read_pdfs=self._config.store_pdf_text)

        def earlier() -> list[Memory]:
            rows = stored.select(scope, Selection(session=session, state=State.CURRENT, bodies_only=True))
            return [each for row in rows if (each := decode(row.body)).identity == "event"]

        def memories(turns: Sequence[Turn], **own: str) -> list[Memory]:
            return [each.memory for each in draft_turns(turns, fields | own, now=now)] if turns else []

        if self._masker:
            drafts = self._masker.mask_drafts(scope, drafts, whole.turns, earlier if digests else tuple)
        barred = memories(private) + memories(marks, session_id=log)
        return Batch(drafts, None, session_id, whole, memories(rewound), barred)


def _off_the_record(
    first: Event, turns: Sequence[Turn], new: Sequence[Turn], log: str, changes: Iterable[Trace]
) -> tuple[set[str], list[Turn]]:
    """The ids of the `new` ones among a batch's `turns` that must not be stored, and the changes of cover to mark."""
    changes = sorted(changes, key=attrgetter("position"), reverse=True)

    def cover_at(time: float, but_for: int = 0) -> Cover:
        known = (
            _COVERS.get(each.invocation) for each in changes if each.time <= time and each.key != but_for
        )
        return next(known, None) or Cover.NOTHING

    before = cover_at(to_seconds(first.timestamp), but_for=key_of(f"{log}:{first.id}"))
    found, marks = covers(turns, {turn.id for turn in new}, before), []
    cover = cover_at(new[0].time) if new else None
    for turn in new:
        if turn.role == "user" and (found[turn.id] or cover):
            cover = found[turn.id]
            marks.append(Turn(f"{log}:{turn.id}", "", "user", "user", turn.time, cover.name, False))
    covered = {name for name, each in found.items() if each}
    log_kept_out(len(covered))
    return covered, marks

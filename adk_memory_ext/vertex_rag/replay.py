"""What is live, found by replaying a tenant's batches into a ledger, in the order of their stamps.

A corpus has no transactions, so processes that know nothing of each other may store a turn twice, or after
it was destroyed. The ledger therefore judges a write before its upload, and again when it is read.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter

from more_itertools import flatten

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import Draft
from ..ledger import decisions, destroying, writing
from ..ledger.decisions import Fence, Span, digest_of, optional_key
from ..ledger.ledger import Ledger, deletion_note, marker_for, may_be_turn, session_note, trace_in
from ..model.digests import key_of
from ..model.errors import MemoryNotFoundError
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import EARLIEST
from ..service import intake
from . import adk_transcripts
from .batches import NO_SESSION, Batch, FileKind, Gone, Marker, Name, Rewound, Sent, micros
from .rows import Origin, Rows


class Replay:
    """One tenant's rows, after its batches and whatever has been applied since.

    Attributes:
        stamp: A stamp that is later than every batch's, and so that of any change.
    """

    def __init__(self, batches: Sequence[Batch], now: float) -> None:
        self.batches = batches
        self.stamp = max([micros(now), *(batch.name.stamp + 1 for batch in batches)])
        self.rows = Rows()
        self._now = now
        self._erased: dict[int, float] = {}
        self._rewinds: set[int] = set()
        self._spans: dict[int, list[Span]] = {}
        self._dead_turns: dict[int, Row] = {}
        self._new_rewinds: list[Rewound] = []
        for _, origin, apply in sorted(flatten(map(self._steps, batches)), key=itemgetter(0)):
            self.rows.origin = origin
            apply()
        self.rows.origin, self.rows.has_ended = Origin(self.stamp), False

    def live(self, now: float) -> list[Memory]:
        """Markers that cannot be read yet may cover any turn that is old enough and was stored after them."""
        unread = [name for name, _, read in self.batches if name.kind == FileKind.MARKERS and not read.whole]

        def is_in_doubt(key: int, turn: Memory) -> bool:
            stamp = self.rows.origins[key].stamp or math.inf
            return any(name.stamp < stamp and turn.time * 1e6 < name.moment for name in unread)

        return [
            memory
            for key, memory in self.rows.memories.items()
            if not memory.is_expired(now) and not (memory.identity == "event" and is_in_doubt(key, memory))
        ]

    def position(self, memory_id: str) -> tuple[float, float]:
        """A memory's time and order. Its marker keeps them, so paging goes on past one that was deleted."""
        row = self.rows.by_key.get(key_of(memory_id))
        if row and (trace := trace_in(row)).time > EARLIEST:
            return trace.position
        raise MemoryNotFoundError(
            "after is not the id of one of this user's memories; pass the last id of a page"
        )

    def digests(self, scope: str, session: int) -> dict[int, int]:
        return {row.key: row.digest for row in self._rows_in(session)}

    def select(self, scope: str, selection: Selection) -> list[Row]:
        return self.rows.select(selection)

    # What the files lack, and what they should not have.

    @property
    def has_ended(self) -> bool:
        """Whether a change has replaced or marked anything."""
        return self.rows.has_ended or bool(self._new_rewinds)

    def new_memories(self) -> list[Sent]:
        new = [key for key in self.rows.memories if self.rows.origins[key].stamp == self.stamp]
        return [Sent(self.rows.memories[key], self.rows.by_key[key]) for key in new]

    def take_markers(self) -> list[Marker]:
        """Those that must be stored before what has ended is destroyed, so that a resend brings none of it back."""
        gone = [Gone.of(self.rows.origins[key].stamp, row) for key, row in self.rows.unsaved.items()]
        markers: list[Marker] = [*gone, *self._new_rewinds]
        self.rows.unsaved, self._new_rewinds = {}, []
        return markers

    def survivors(self) -> Iterator[tuple[Batch, list[Sent]]]:
        """Each batch in which something has ended, with the memories that have not."""
        current = {self.rows.origins[key] for key in self.rows.memories}
        for batch in self.batches:
            held = batch.contents.memories.values()
            if len(rest := [each for each in held if _origin(batch.name, each) in current]) < len(held):
                yield batch, rest

    # Changes

    def write(self, scope: Scope, batch: intake.Batch) -> list[str]:
        """Applies a batch as a store's write does, and returns the ids of what was new."""
        drafts = [draft for draft in batch.drafts if not self._is_settled(draft.memory)]
        memories = [*(draft.memory for draft in drafts), *batch.private, *batch.rewound]
        with self._ledger(self._now) as ledger:
            # Files know sessions and ids by their keys alone, so the ledger's notes are made as they are needed.
            for session_id in {batch.session_id, *(each.session_id for each in memories)}:
                erased_at, rewound = self._fence(session_id)
                note = {"erased_at": erased_at, "rewound": [*rewound], "rewinds": [*self._rewinds]}
                ledger.set_note(session_note(session_id), note)
            for memory in memories:
                self._displace(memory.id)
                if (row := ledger.row(key_of(memory.id))) and row.state == State.GONE:
                    deleted_at = self.rows.origins[row.key].stamp / 1e6
                    ledger.set_note(deletion_note(memory.id), {"erased_at": deleted_at})
            written = batch._replace(drafts=drafts).apply(ledger, scope)
        for each in batch.transcript.rewinds:
            if key_of(each.id) not in self._rewinds:
                keys = key_of(each.id), optional_key(batch.session_id), key_of(each.invocation_id)
                self._new_rewinds.append(Rewound(self.stamp, *keys, each.since, each.until))
        return written

    def delete(self, memory_ids: Sequence[str]) -> int:
        """Returns how many were live. An unknown id is marked too, as its file may not be listed or indexed."""
        count = len({memory.id for memory in self.live(self._now)}.intersection(memory_ids))
        for key in map(key_of, memory_ids):
            row = self.rows.by_key.get(key)
            if row is None or row.state == State.CURRENT:
                self.rows.put([marker_for(row) if row else Gone(self.stamp, key).row])
                self.rows.origins[key] = self.rows.origin  # So that it covers copies that are not seen yet.
        return count

    def erase(self, session: int) -> tuple[int, list[Marker]]:
        """The moment and the markers of an erasure that is made now, and takes the place of those that it covers."""
        earlier = max((at for each, at in self._erased.items() if session in (NO_SESSION, each)), default=0)
        erased = [trace_in(row) for row in self._rows_in(session)]
        moment = micros(decisions.erasure_time(self._now, earlier, erased))
        self._erase(session, moment)
        stored = [marker for batch in self.batches for marker in batch.contents.markers]
        own = [each for each in (*stored, *self.take_markers()) if session in (NO_SESSION, each.session)]
        return moment, [each._replace(sent=0) if isinstance(each, Gone) else each for each in own]

    def expire(self) -> int:
        with self._ledger(self._now) as ledger:
            return len(destroying.sweep(ledger, len(self.rows.memories)))

    # The steps of a replay

    def _steps(self, batch: Batch) -> Iterator[tuple[tuple[float, ...], Origin, Callable[[], None]]]:
        """Each with its place in the replay. Of one stamp, rewinds come first, and erasure last."""
        name, _, (memories, markers, _) = batch
        # ADK's files have no stamp. Coming last, they meet every marker.
        stamp = math.inf if name.kind == FileKind.ADK else name.stamp
        for each in memories.values():
            yield (stamp, 1, each.memory.order), _origin(name, each), partial(self._restore, each)
        for marker in markers:
            place = marker.stamp, 2 if isinstance(marker, Gone) else 0
            yield place, Origin(marker.stamp), partial(self._apply, marker)
        if name.kind == FileKind.ERASURE:
            yield (stamp, 3), Origin(name.stamp), partial(self._erase, name.session, name.moment)

    def _restore(self, sent: Sent) -> None:
        """Puts back what a write stored, unless that write did not know of something that keeps it out."""
        memory, is_turn = sent.memory, sent.memory.identity == "event"
        draft = Draft(memory, dated=is_turn and sent.is_as_sent)
        if self._fence(memory.session_id).stops(draft) or (is_turn and self._is_rewound(memory)):
            return
        if holder := self.rows.by_key.get(sent.row.key):
            self._displace(memory.id)
            with self._ledger(EARLIEST) as ledger:  # Expiry is left to each read.
                if is_turn:
                    turn, row = writing.locate_turn(ledger, memory)
                    if row and not self._is_later(turn, row):
                        return
                    sent = Sent.of(turn, sent.row.digest)
                else:
                    writing.displace(ledger, holder, memory.id)
        if memory.key is not None and sent.row.family is not None:
            self.rows.put([*map(marker_for, self.rows.select(Selection(families=[sent.row.family])))])
        self.rows.keep(*sent)

    def _is_later(self, turn: Memory, row: Row) -> bool:
        """Whether a turn is corrected, edited or given its session. ADK's never are, though a chunk may cut one."""
        if row.state == State.GONE or not self.rows.origin.stamp:
            return False
        gains_session = turn.session_id and not row.session and turn.text == self.rows.memories[row.key].text
        return bool(turn.version > 1 or digest_of(turn) != row.digest or gains_session)

    def _apply(self, marker: Marker) -> None:
        if isinstance(marker, Gone):
            self.rows.put([row := marker.row])
            del self.rows.unsaved[row.key]
            self.rows.origins[row.key] = self.rows.origin
            if may_be_turn(row):
                self._dead_turns.setdefault(row.key, row)
        elif marker.key not in self._rewinds:
            self._rewinds.add(marker.key)
            turns = [trace_in(row) for row in self._rows_in(marker.session)]
            span = decisions.rewind_span(turns, marker.invocation, marker.session, marker.since, marker.until)
            self._spans.setdefault(span.session, []).append(span)
            taken = [each.key for each in turns if each.key in self.rows.memories and span.covers(each)]
            self.rows.put([marker_for(self.rows.by_key[key]) for key in taken])

    def _erase(self, session: int, moment: int) -> None:
        self._erased[session] = max(moment / 1e6, self._erased.get(session, 0))
        for row in self._rows_in(session):
            if row.state == State.CURRENT:
                self.rows.put([marker_for(row, erased=True)])
            else:
                self.rows.by_key[row.key] = row._replace(digest=0)

    # What the ledger cannot know

    def _displace(self, memory_id: str) -> None:
        """Version 1 kept a turn's marker under its key even when an entry took the id, so this waits for the id."""
        if (marker := self._dead_turns.get(key_of(memory_id))) and marker != self.rows.by_key[marker.key]:
            self.rows.by_key.setdefault(key := writing.displaced(memory_id), marker._replace(key=key))

    def _is_settled(self, memory: Memory) -> bool:
        """Whether it is a turn that ADK's class has stored, under no id, or one that a rewind took back."""
        if memory.identity != "event":
            return False
        by_adk = adk_transcripts.turn_id(memory.session_id, memory.author, memory.time)
        return key_of(by_adk) in self.rows.by_key or self._is_rewound(memory)

    def _is_rewound(self, turn: Memory) -> bool:
        """ADK's files name no invocations and are replayed last, so past rewinds reach their turns by time."""
        spans = self._spans.get(optional_key(turn.session_id), ())
        return turn.invocation_id is None and any(each.start[0] <= turn.time < each.end[0] for each in spans)

    def _fence(self, session_id: str | None) -> Fence:
        session = optional_key(session_id)
        erased_at = max(self._erased.get(each, EARLIEST) for each in (NO_SESSION, session))
        return Fence(erased_at, {span.invocation for span in self._spans.get(session, ())})

    def _rows_in(self, session: int) -> list[Row]:
        rows = self.rows.select(Selection(session=session or None))
        return [row for row in rows if row.state != State.NOTE]

    @contextmanager
    def _ledger(self, now: float) -> Iterator[Ledger]:
        yield (ledger := Ledger(self.rows, now, lambda _: b""))
        ledger.flush()


def _origin(name: Name, sent: Sent) -> Origin:
    return Origin(name.stamp, sent.memory.id, sent.memory.order)

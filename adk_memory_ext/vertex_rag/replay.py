"""What is live, found by replaying a tenant's batches in the order of their stamps.

A corpus has no transactions, so processes that know nothing of each other may store a turn twice, or after
it was destroyed. `decisions` is therefore asked about a write before its upload, and again on every read.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import attrgetter, itemgetter

from ..ingest.drafts import Draft
from ..ingest.events import Transcript
from ..ledger import decisions
from ..ledger.decisions import Fence, Span, Trace, optional_key
from ..ledger.receipt import Receipt
from ..model.digests import key_of
from ..model.errors import MemoryNotFoundError
from ..model.memory import Memory
from . import adk_transcripts
from .batches import NO_SESSION, Amended, Batch, FileKind, Gone, Marker, Name, Rewound, micros

Place = tuple[Name, int]
"""A batch, and a memory's number in it."""


@dataclass
class _Held:
    """A memory, with every place that has a copy. It is `in_doubt` while an unread marker may cover it."""

    memory: Memory
    stamp: int
    places: list[Place] = field(default_factory=list)
    in_doubt: bool = False


class Replay:
    """One tenant's memories, after its batches and whatever has been applied since.

    Attributes:
        ended: For each batch, the numbers of its memories that should be destroyed.
        new_markers: What must be stored before they are, so that a resend brings none back.
        stamp: A stamp that is later than every batch's.
    """

    def __init__(self, batches: Iterable[Batch], now: float) -> None:
        self.ended: dict[Name, set[int]] = {}
        self.new_markers: list[Marker] = []
        self.stamp = micros(now)
        self._now = now
        self._held: dict[int, _Held] = {}
        self._heads: dict[int, _Held] = {}
        self._gone: dict[int, set[Gone]] = {}
        self._rewinds: dict[int, Rewound] = {}
        self._rewound: dict[int, set[int]] = {}
        self._spans: list[Span] = []
        self._erased: dict[int, int] = {}
        self._doubt = 0
        steps: list[tuple[tuple[object, ...], Callable[[], None]]] = []
        for name, _, contents in batches:
            self.stamp = max(self.stamp, name.stamp + 1)
            # ADK's files have no stamp. Coming last, they meet every marker.
            stamp = math.inf if name.kind == FileKind.ADK else name.stamp
            for number, memory in contents.memories.items():
                step = partial(self._replay, memory, name, number)
                steps.append(((stamp, 0, memory.order, -name.revision, name), step))
            steps += [((marker.stamp, 1), partial(self._apply, marker)) for marker in contents.markers]
            if name.kind == FileKind.ERASURE:
                steps.append(((stamp, 2), partial(self.erase, name.session, name.moment)))
            elif name.kind == FileKind.MARKERS and not contents.whole:
                steps.append(((stamp, 2), partial(self._doubt_before, name.moment)))
        for _, apply in sorted(steps, key=itemgetter(0)):
            apply()

    def live(self) -> list[Memory]:
        held = self._held.values()
        return [each.memory for each in held if not each.in_doubt and not each.memory.is_expired(self._now)]

    def markers(self, session: int) -> list[Marker]:
        """Those of a session or, with `NO_SESSION`, all."""
        gone = [each for markers in self._gone.values() for each in markers]
        return [
            *(each for each in gone if session in (NO_SESSION, each.trace.session)),
            *(each for each in self._rewinds.values() if session in (NO_SESSION, each.session)),
        ]

    def digests_in(self, session: int) -> dict[int, int]:
        return {each.key: each.sent for each in self._traces() if each.session == session}

    def markers_in(self, session: int) -> list[Trace]:
        return [each for each in self._traces() if each.session == session and not each.status]

    def memories_in(self, session: int) -> list[Memory]:
        return [each for each in self.live() if optional_key(each.session_id) == session]

    def pending(self) -> int:
        """How much is waiting to be destroyed or marked. It grows when a change ends a memory."""
        return sum(map(len, self.ended.values())) + len(self.new_markers)

    def position(self, memory_id: str) -> tuple[float, float]:
        """A memory's time and order. Its marker keeps them, so paging goes on past one that was deleted."""
        if (trace := self._latest(memory_id)) and math.isfinite(trace.time):
            return trace.position
        raise MemoryNotFoundError(
            "after is not the id of one of this user's memories; pass the last id of a page"
        )

    def admit(self, drafts: Sequence[Draft], receipt: Receipt | None) -> list[Memory]:
        """Applies a write, and returns the memories to store."""
        admitted, receipt = [], receipt or Receipt()
        receipt.arrive(drafts)
        for draft in decisions.admissible(drafts, self._fence, self._now):
            if draft.memory.identity == "event":
                memory = self._admit_turn(draft)
            else:
                draft = decisions.named_by_content(draft, lambda each: self._latest(each.memory.id))
                memory = self._admit_entry(draft)
                receipt.note(draft, memory, self._holder(draft), self._now)
            if memory:
                held = self._put(memory, self.stamp)
                if decisions.is_anonymous(draft):
                    self._anonymous[decisions.id_from_content(memory, dated=False)] = held
                admitted.append(memory)
        return admitted

    def rewind(self, session_id: str | None, transcript: Transcript, rewound: Sequence[Memory]) -> None:
        """Applies a batch's rewinds. `rewound` are those of its own turns that they take back."""
        for turn in map(self._locate, rewound):
            if not self._has_turn_marker(turn):
                self._mark(Gone(self.stamp, _trace(turn, ended=True)))
        runs = set()
        for each in transcript.rewinds:
            if key_of(each.id) not in self._rewinds:
                keys = key_of(each.id), optional_key(session_id), key_of(each.invocation_id)
                self._mark(Rewound(self.stamp, *keys, each.since, each.until))
                runs |= {*map(key_of, (each.invocation_id, *each.runs))}
        runs |= {each.trace.invocation for each in self.new_markers if isinstance(each, Gone)}
        for held in list(self._held.values()):
            if decisions.was_remembered_in(held.memory, runs):
                self._mark(_marker_for(held))

    def bar(self, turns: Sequence[Memory]) -> None:
        """Marks those of `turns` that are not stored, so that they never are."""
        for turn in map(self._locate, turns):
            if not self._latest(turn.id):
                self._mark(Gone(self.stamp, _trace(turn, ended=True)))

    def delete(self, memory_id: str) -> bool:
        """Returns whether it was live. An unknown id is marked too, as its file may not be listed or indexed."""
        key = key_of(memory_id)
        if held := self._held.get(key):
            self._mark(Gone(self.stamp, _trace(held.memory, ended=True)))
        elif key not in self._gone:
            self._mark(Gone(self.stamp, Trace(key, is_turn=True)))
        return bool(held and not held.in_doubt and not held.memory.is_expired(self._now))

    def erasure_moment(self, session: int) -> int:
        """The `moment` of an erasure that is made now, and takes the place of the earlier ones that it covers."""
        earlier = max((at for each, at in self._erased.items() if session in (NO_SESSION, each)), default=0)
        erased = (each for each in self._traces() if session in (NO_SESSION, each.session))
        return micros(decisions.erasure_time(self._now, earlier / 1e6, erased))

    def erase(self, session: int, moment: int) -> None:
        """Ends a session or, with `NO_SESSION`, everything, and keeps out what is dated before `moment`."""

        def without_digest(marker: Gone) -> Gone:
            is_erased = session in (NO_SESSION, marker.trace.session)
            return marker._replace(trace=marker.trace._replace(sent=0)) if is_erased else marker

        self._erased[session] = max(moment, self._erased.get(session, 0))
        for held in list(self._held.values()):
            if session in (NO_SESSION, optional_key(held.memory.session_id)):
                self._mark(without_digest(_marker_for(held)))
        self._gone = {key: set(map(without_digest, markers)) for key, markers in self._gone.items()}

    def expire(self) -> int:
        expired = [held for held in self._held.values() if held.memory.is_expired(self._now)]
        for held in expired:
            self._mark(_marker_for(held))
        return len(expired)

    # Writing

    def _admit_turn(self, draft: Draft) -> Memory | None:
        turn = self._locate(draft.memory)
        stored_by_adk = self._latest(adk_transcripts.turn_id(turn.session_id, turn.author, turn.time))
        if stored_by_adk or self._is_destroyed(turn):
            return None
        if not (held := self._held.get(key_of(turn.id))):
            return turn
        action = decisions.turn_action(turn, self._trace_of(held))
        if action == "edit":
            return decisions.edited(held.memory, turn)
        return replace(held.memory, session_id=turn.session_id) if action == "attach" else None

    def _holder(self, draft: Draft) -> Memory | None:
        """The live memory that has an entry's key or, failing that, its id."""
        family = decisions.key_family(draft.memory)
        head = None if family is None else self._live(self._heads.get(family))
        twin = self._anonymous.get(draft.memory.id) if decisions.is_anonymous(draft) else None
        return head or self._live(twin or self._held.get(key_of(draft.memory.id)))

    def _admit_entry(self, draft: Draft) -> Memory | None:
        family, old = decisions.key_family(draft.memory), self._held.get(key_of(draft.memory.id))
        head = None if family is None else self._live(self._heads.get(family))
        if decisions.is_anonymous(draft):
            twin = self._live(self._anonymous.get(draft.memory.id)) if family is None else head
            if not (memory := decisions.said_anew(draft.memory, twin, _sent(twin) if twin else 0)):
                return None
            draft, old = draft._replace(memory=memory), None
        elif prior := self._latest(draft.memory.id):
            action = decisions.entry_action(draft, prior)
            deleted_at = max((each.stamp / 1e6 for each in self._gone.get(prior.key, ())), default=-math.inf)
            if action == "skip" or decisions.is_overtaken(draft, self._live(old), deleted_at):
                return None
            if action == "correct" and old:
                memory = decisions.corrected(old.memory, draft.memory)
                return memory and Amended.of(memory, prior.sent)
        memory, sent = decisions.completed(draft, self._live(old), head), decisions.entry_digest(draft.memory)
        return memory if decisions.entry_digest(memory) == sent else Amended.of(memory, sent)

    @cached_property
    def _anonymous(self) -> dict[str, _Held]:
        """The entries that were given a random id, by the id that a resend of them comes with."""
        entries = [each for each in self._held.values() if each.memory.identity == "content"]
        return {
            decisions.id_from_content(each.memory, dated=False): each
            for each in entries
            if each.memory.id != decisions.id_from_content(each.memory, dated=True)
        }

    def _locate(self, turn: Memory) -> Memory:
        holders = [marker.trace for marker in self._gone.get(key_of(turn.id), ())]
        if held := self._held.get(key_of(turn.id)):
            holders.append(self._trace_of(held))
        return replace(turn, id=decisions.turn_id(turn, holders)) if holders else turn

    # Reading

    def _replay(self, memory: Memory, name: Name, number: int) -> None:
        is_turn, held = memory.identity == "event", self._held.get(key_of(memory.id))
        is_as_said = is_turn and not isinstance(memory, Amended)
        if (
            self._fence(memory).stops(Draft(memory, dated=is_as_said))
            or (is_turn and self._is_destroyed(memory))
            or (is_as_said and held and self._corrects(held, memory, name))
        ):
            self._end([(name, number)])
        elif held and self._is_copy(memory, held):
            held.places.append((name, number))
            held.stamp = name.stamp
        else:
            held = self._put(memory, name.stamp)
            held.places.append((name, number))
            held.in_doubt = is_turn and memory.time * 1e6 < self._doubt

    def _corrects(self, held: _Held, turn: Memory, name: Name) -> bool:
        """Whether `held` is a correction of this turn. ADK's own are never edited, but a chunk may cut one."""
        is_edit = name.kind != FileKind.ADK and decisions.turn_action(turn, self._trace_of(held)) == "edit"
        return isinstance(held.memory, Amended) and not is_edit

    def _is_copy(self, memory: Memory, held: _Held) -> bool:
        if memory.identity != "event":
            if decisions.is_record(memory) and memory.time != held.memory.time:
                return False  # Its date was moved.
            return held.memory.identity != "event" and _sent(held.memory) == _sent(memory)
        if isinstance(memory, Amended):
            return memory == held.memory
        return decisions.turn_action(memory, self._trace_of(held)) == "skip"

    def _doubt_before(self, moment: int) -> None:
        """Markers that cannot be read yet may cover any turn this old that was stored after them."""
        self._doubt = max(self._doubt, moment)

    # State

    def _fence(self, memory: Memory) -> Fence:
        session = optional_key(memory.session_id)
        erased = max(self._erased.get(NO_SESSION, -math.inf), self._erased.get(session, -math.inf))
        return Fence(erased / 1e6, self._rewound.get(session, ()))

    def _has_turn_marker(self, turn: Memory) -> bool:
        return any(marker.trace.is_turn for marker in self._gone.get(key_of(turn.id), ()))

    def _is_destroyed(self, turn: Memory) -> bool:
        """ADK's files name no invocations and are replayed last, so past rewinds reach their turns by time."""
        if turn.invocation_id is None:
            session = optional_key(turn.session_id)
            for each, _, (since, _), (until, _) in self._spans:
                if each == session and since <= turn.time < until:
                    return True
        return self._has_turn_marker(turn)

    def _live(self, held: _Held | None) -> Memory | None:
        is_held = held and self._held.get(key_of(held.memory.id)) is held
        return held.memory if held and is_held and not held.memory.is_expired(self._now) else None

    def _trace_of(self, held: _Held) -> Trace:
        return _trace(held.memory, ended=held.memory.is_expired(self._now))

    def _traces(self) -> list[Trace]:
        gone = (marker.trace for markers in self._gone.values() for marker in markers)
        return [*map(self._trace_of, self._held.values()), *gone]

    def _latest(self, memory_id: str) -> Trace | None:
        """What has an id, or last had it."""
        if held := self._held.get(key_of(memory_id)):
            return self._trace_of(held)
        markers = self._gone.get(key_of(memory_id))
        return max(markers, key=attrgetter("stamp")).trace if markers else None

    def _put(self, memory: Memory, stamp: int) -> _Held:
        held, key = _Held(memory, stamp), key_of(memory.id)
        if old := self._held.get(key):
            if old.memory.identity == "event" and memory.identity != "event":
                self._mark(_marker_for(old))  # Or the session's next save would store the turn again.
            self._end(old.places)
        self._held[key] = held
        if (family := decisions.key_family(memory)) is not None:
            head = self._heads.get(family)
            if head and self._held.get(key_of(head.memory.id)) is head:
                self._mark(_marker_for(head))
            self._heads[family] = held
        return held

    def _mark(self, marker: Marker) -> None:
        self.new_markers.append(marker)
        self._apply(marker)

    def _apply(self, marker: Marker) -> None:
        if isinstance(marker, Gone):
            self._gone.setdefault(marker.trace.key, set()).add(marker)
            if held := self._held.pop(marker.trace.key, None):
                self._end(held.places)
        elif self._rewinds.setdefault(marker.key, marker) is marker:
            traces = self._traces()
            span = decisions.rewind_span(
                traces, marker.invocation, marker.session, marker.since, marker.until
            )
            self._rewound.setdefault(span.session, set()).add(marker.invocation)
            self._spans.append(span)
            for held in [each for each in self._held.values() if span.covers(self._trace_of(each))]:
                self._mark(_marker_for(held))

    def _end(self, places: Iterable[Place]) -> None:
        for name, number in places:
            self.ended.setdefault(name, set()).add(number)


def _sent(memory: Memory) -> int:
    return memory.sent if isinstance(memory, Amended) else decisions.digest_of(memory)


def _trace(memory: Memory, *, ended: bool) -> Trace:
    return Trace(
        key_of(memory.id),
        memory.identity == "event",
        optional_key(memory.session_id),
        memory.time,
        memory.order,
        optional_key(memory.invocation_id),
        _sent(memory) if not ended or decisions.leaves_digest(memory.identity) else 0,
        None if ended else "current",
    )


def _marker_for(held: _Held) -> Gone:
    return Gone(held.stamp, _trace(held.memory, ended=True))

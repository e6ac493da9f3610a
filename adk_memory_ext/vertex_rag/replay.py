"""What is live, found by replaying a tenant's batches in the order of their stamps.

A corpus has no transactions, so processes that know nothing of each other may store a turn twice, or after
it was destroyed. The same rules therefore judge a write before its upload, and again on every read.
"""

import math
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..ingest.drafts import Draft
from ..ingest.events import Transcript
from ..ledger.versions import inherit, key_family
from ..ledger.writing import entry_digest
from ..model.errors import MemoryNotFoundError
from ..model.memory import Memory
from .adk_transcripts import turn_id
from .batches import Batch, Gone, Mark, Rewound
from .names import NO_SESSION, Holds, Name, key

Place = tuple[Name, int]
"""A batch, and a memory's number in it."""

_LAST = 2**64


@dataclass
class _Held:
    memory: Memory
    stamp: int
    places: list[Place] = field(default_factory=list)
    in_doubt: bool = False


class Replay:
    """One tenant's memories, after its batches and whatever has been applied since.

    Attributes:
        dead: For each batch, the numbers of its memories that should be destroyed.
        unmarked: The marks that must be stored before they are, so that a resend brings none back.
        stamp: A stamp that is later than every batch's.
    """

    def __init__(self, batches: Iterable[Batch], now: float) -> None:
        self.dead: dict[Name, set[int]] = {}
        self.unmarked: list[Mark] = []
        self.stamp = max(round(now * 1e6), 1)
        self._now = now
        self._held: dict[int, _Held] = {}
        self._heads: dict[int, _Held] = {}
        self._gone: dict[int, set[Gone]] = {}
        self._rewinds: dict[int, Rewound] = {}
        self._rewound: set[tuple[int, int]] = set()
        self._spans: list[tuple[int, float, float]] = []
        self._erased: dict[int, int] = {}
        self._doubt = 0
        steps: list[tuple[tuple[object, ...], Callable[[], None]]] = []
        for name, _, contents in batches:
            self.stamp = max(self.stamp, name.stamp + 1)
            # ADK's files have no stamp. Coming last, they meet every mark.
            stamp = _LAST if name.holds == Holds.ADK else name.stamp
            for number, memory in contents.memories.items():
                step = partial(self._replay, memory, (name, number))
                steps.append(((stamp, 0, memory.order, -name.revision, name), step))
            steps += [((mark.stamp, 1), partial(self._mark, mark)) for mark in contents.marks]
            if name.holds == Holds.ERASURE:
                steps.append(((stamp, 2), partial(self.erase, name.session, name.moment)))
            elif name.holds == Holds.MARKS and not contents.whole:
                steps.append(((stamp, 2), partial(self._distrust, name.moment)))
        for _, apply in sorted(steps, key=lambda step: step[0]):
            apply()

    def live(self) -> list[Memory]:
        held = self._held.values()
        return [each.memory for each in held if not each.in_doubt and not each.memory.is_expired(self._now)]

    def marks(self) -> list[Mark]:
        return [*(mark for marks in self._gone.values() for mark in marks), *self._rewinds.values()]

    def unsettled(self) -> int:
        """How much is waiting to be destroyed or marked. It grows when a change ends a memory."""
        return sum(map(len, self.dead.values())) + len(self.unmarked)

    def position(self, memory_id: str) -> tuple[float, int]:
        """A memory's time and order. Its mark keeps them, so paging goes on past one that was deleted."""
        if held := self._held.get(key(memory_id)):
            return held.memory.time, held.memory.order
        for mark in self._gone.get(key(memory_id), ()):
            if mark.time is not None:
                return mark.time, mark.order
        raise MemoryNotFoundError(
            "after is not the id of one of this user's memories; pass the last id of a page"
        )

    def admit(self, drafts: Sequence[Draft]) -> list[tuple[Draft, Memory]]:
        """Applies a write. Returns the drafts that changed something, each with the memory to store."""
        last = {draft.memory.id: draft for draft in drafts}
        said = {
            _saying(each.memory): each for each in self._held.values() if each.memory.identity == "content"
        }
        admitted = []
        for draft in drafts:
            memory = draft.memory
            unnamed = memory.identity == "content" and not draft.dated
            if unnamed:
                # This is being said now, so it is a resend only while it still stands.
                if self._stands(said.get(_saying(memory))):
                    continue
                memory = replace(memory, id=uuid.uuid4().hex)
            elif last[memory.id] is not draft:
                continue
            elif memory.identity == "event":
                memory = self._locate(memory)
                twin = key(turn_id(memory.session_id, memory.author, memory.time))
                if twin in self._held or twin in self._gone:
                    continue  # ADK's own class stored this turn.
            if self._is_barred(memory, dated=draft.dated) or self._is_copy(memory):
                continue
            if self._repeats_destroyed(memory, dated=draft.dated):
                continue
            held = self._put(self._completed(memory), self.stamp)
            if unnamed:
                said[_saying(memory)] = held
            admitted.append((draft, held.memory))
        return admitted

    def rewind(self, session_id: str | None, transcript: Transcript, rewound: Sequence[Memory]) -> None:
        """Applies a batch's rewinds. `rewound` are those of its own turns that they take back."""
        for memory in map(self._locate, rewound):
            if not any(mark.is_turn for mark in self._gone.get(key(memory.id), ())):
                self._add(_gone(memory, self.stamp))
        for each in transcript.rewinds:
            if key(each.id) not in self._rewinds:
                ids = key(each.id), key(session_id), key(each.invocation_id)
                self._add(Rewound(self.stamp, *ids, each.since, each.until))

    def delete(self, memory_id: str) -> None:
        """An unknown id is marked too, as it may be in a file that is not yet listed or indexed."""
        if held := self._held.get(key(memory_id)):
            self._add(_gone(held.memory, self.stamp))
        elif key(memory_id) not in self._gone:
            self._add(Gone(self.stamp, key(memory_id), is_turn=True))

    def erase(self, session: int, moment: int) -> None:
        """Ends a session or, with `NO_SESSION`, everything, and bars what is dated before `moment`."""
        self._erased[session] = max(moment, self._erased.get(session, 0))
        for held in list(self._held.values()):
            if session in (NO_SESSION, key(held.memory.session_id)):
                self._add(_gone(held.memory, held.stamp)._replace(sent=0))
        for name, marks in self._gone.items():
            self._gone[name] = {
                m._replace(sent=0) if session in (NO_SESSION, m.session) else m for m in marks
            }

    def expire(self) -> int:
        expired = [held for held in self._held.values() if held.memory.is_expired(self._now)]
        for held in expired:
            self._add(_gone(held.memory, held.stamp))
        return len(expired)

    def _replay(self, memory: Memory, place: Place) -> None:
        is_turn = memory.identity == "event"
        if self._is_barred(memory, dated=is_turn):
            self._bury([place])
        elif self._is_copy(memory):
            held = self._held[key(memory.id)]
            held.places.append(place)
            held.stamp = place[0].stamp
        else:
            held = self._put(memory, place[0].stamp)
            held.places.append(place)
            held.in_doubt = is_turn and memory.time * 1e6 < self._doubt

    def _distrust(self, moment: int) -> None:
        """Marks that cannot be read yet may cover any turn this old that was stored after them."""
        self._doubt = max(self._doubt, moment)

    def _is_barred(self, memory: Memory, *, dated: bool) -> bool:
        session, is_turn = key(memory.session_id), memory.identity == "event"
        erased = max(self._erased.get(NO_SESSION, -math.inf), self._erased.get(session, -math.inf))
        if dated and (is_turn or session) and round(memory.time * 1e6) < erased:
            return True
        if (session, key(memory.invocation_id)) in self._rewound:
            return True
        marks = self._gone.get(key(memory.id), ())
        return is_turn and (any(mark.is_turn for mark in marks) or self._is_taken_back(memory))

    def _repeats_destroyed(self, entry: Memory, *, dated: bool) -> bool:
        """Only a write can tell, since a later replay lacks the versions that came between."""
        marks = self._gone.get(key(entry.id))
        if entry.identity == "event" or key(entry.id) in self._held or not marks:
            return False
        mark = max(marks, key=lambda mark: mark.stamp)
        return mark.sent == entry_digest(entry) if mark.sent else dated and mark.time == entry.time

    def _is_taken_back(self, turn: Memory) -> bool:
        """ADK's files name no invocations, so a rewind reaches their turns by time alone."""
        return turn.invocation_id is None and any(
            session == key(turn.session_id) and since <= turn.time < until
            for session, since, until in self._spans
        )

    def _is_copy(self, memory: Memory) -> bool:
        if not (held := self._held.get(key(memory.id))):
            return False
        old = held.memory
        if memory.identity != "event":
            return old.identity != "event" and entry_digest(old) == entry_digest(memory)
        # Once a turn's session is known it is stored again, so that erasing the session reaches it.
        learned = old.session_id is None and memory.session_id is not None
        return old.is_expired(self._now) or (old.text == memory.text and not learned)

    def _locate(self, turn: Memory) -> Memory:
        """An event id is unique only in its session. If it is taken, the session's id goes before it."""
        marks = set(self._gone.get(key(turn.id), ()))
        if held := self._held.get(key(turn.id)):
            marks.add(_gone(held.memory, held.stamp))
        session = key(turn.session_id)
        same_text = held is None or held.memory.text == turn.text
        for mark in marks:
            same_session = NO_SESSION in (mark.session, session) or mark.session == session
            if mark.is_turn and (same_session or (same_text and mark.time == turn.time)):
                return turn
        return replace(turn, id=f"{turn.session_id or ''}:{turn.id}") if marks else turn

    def _completed(self, memory: Memory) -> Memory:
        """A new version, with what it keeps of the old."""
        if memory.identity == "event" and (held := self._held.get(key(memory.id))):
            old = held.memory
            base = old if old.text == memory.text else memory
            return replace(base, order=old.order, session_id=memory.session_id or old.session_id)
        head = self._heads.get(key_family(memory) or 0)
        return inherit(memory, head.memory) if head and self._stands(head) else memory

    def _put(self, memory: Memory, stamp: int) -> _Held:
        held = _Held(memory, stamp)
        if old := self._held.get(key(memory.id)):
            if old.memory.identity == "event" and memory.identity != "event":
                self._add(
                    _gone(old.memory, old.stamp)
                )  # Or the session's next save would undo the correction.
            self._bury(old.places)
        self._held[key(memory.id)] = held
        if (family := key_family(memory)) is not None:
            head = self._heads.get(family)
            if head and self._held.get(key(head.memory.id)) is head:
                self._add(_gone(head.memory, head.stamp))
            self._heads[family] = held
        return held

    def _stands(self, held: _Held | None) -> bool:
        return bool(
            held and self._held.get(key(held.memory.id)) is held and not held.memory.is_expired(self._now)
        )

    def _add(self, mark: Mark) -> None:
        self.unmarked.append(mark)
        self._mark(mark)

    def _mark(self, mark: Mark) -> None:
        if isinstance(mark, Rewound):
            self._take_back(mark)
            return
        self._gone.setdefault(mark.id, set()).add(mark)
        if held := self._held.pop(mark.id, None):
            self._bury(held.places)

    def _take_back(self, rewind: Rewound) -> None:
        if self._rewinds.setdefault(rewind.id, rewind) is not rewind:
            return
        turns = [held for held in self._held.values() if held.memory.identity == "event"]
        # Where the invocation began, as (time, order, session). A destroyed turn can still show that.
        starts: list[tuple[float, float, int]] = [
            (mark.time, mark.order, mark.session)
            for mark in (*(_gone(held.memory, 0) for held in turns), *self.marks())
            if isinstance(mark, Gone) and mark.time is not None and mark.invocation == rewind.invocation
            if rewind.session in (NO_SESSION, mark.session)
        ]
        if rewind.since is not None and (rewind.session or not starts):
            starts.append((rewind.since, math.inf, rewind.session))
        since, order, session = min(starts, default=(math.inf, 0, rewind.session))
        self._rewound.add((session, rewind.invocation))
        self._spans.append((session, since, rewind.until))
        for held in turns:
            turn = held.memory
            inside = (since, order) <= (turn.time, turn.order) and turn.time <= rewind.until
            if key(turn.session_id) == session and (inside or key(turn.invocation_id) == rewind.invocation):
                self._add(_gone(turn, held.stamp))

    def _bury(self, places: Iterable[Place]) -> None:
        for name, number in places:
            self.dead.setdefault(name, set()).add(number)


def _gone(memory: Memory, stamp: int) -> Gone:
    return Gone(
        stamp,
        key(memory.id),
        memory.identity == "event",
        key(memory.session_id),
        memory.time,
        memory.order,
        key(memory.invocation_id),
        entry_digest(memory) if memory.identity == "id" else 0,
    )


def _saying(memory: Memory) -> tuple[str | None, ...]:
    return memory.text, memory.author, memory.namespace, memory.key

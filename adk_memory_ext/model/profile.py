"""The profile as a value, and the rule by which its lines share their room."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from google.adk.memory.memory_entry import MemoryEntry


class Tier(IntEnum):
    PINNED, SAFETY, STANDING, OTHER = range(4)


# How much of the room that pins leave may be full when a tier makes way for the next. The rest goes round again.
_FILLED = {Tier.PINNED: 1.0, Tier.SAFETY: 0.55, Tier.STANDING: 0.8, Tier.OTHER: 1.0}


class Line:
    """A quotation of `chars` characters, which `place` puts in order. Most find no room, and so need no entry."""

    def __init__(self, place: tuple[float, ...], chars: int, make: Callable[[], MemoryEntry]) -> None:
        self.place, self.chars, self._make = place, chars, make
        self._entry: MemoryEntry | None = None

    @property
    def entry(self) -> MemoryEntry:
        self._entry = self._entry or self._make()
        return self._entry


class Group(NamedTuple):
    """A statement, after the later ones on its subject, newest first. The lines of one part go together."""

    tier: Tier
    parts: Sequence[Sequence[Line]]


def _text_size(entry: MemoryEntry) -> int:
    return sum(len(part.text or "") for part in entry.content.parts or ())


class Profile(list[MemoryEntry]):
    """Entries in order of time, which can be chosen again for another room. It is pickled as a plain list.

    Args:
        groups: What they were chosen from, the most wanted first. Without any, entries are wanted in their order.
        unread: How many lesser statements were not looked at, as they could not have found room.
    """

    def __init__(
        self,
        entries: Iterable[MemoryEntry] = (),
        groups: Sequence[Group] = (),
        unread: int = 0,
        is_unwanted: Callable[[MemoryEntry], bool] = lambda _: False,
    ) -> None:
        super().__init__(entries)
        self._groups = groups or [_alone(at, entry) for at, entry in enumerate(self)]
        self._unread, self._is_unwanted = unread, is_unwanted

    def __reduce__(self) -> tuple[object, ...]:
        return list, ([*self],)

    @property
    def left_out(self) -> int:
        """How many statements there was no room for."""
        return self._unread + len(self.unchosen())

    def unchosen(self) -> list[MemoryEntry]:
        """Those that were looked at and found no room, the most wanted first."""
        taken, own = set(map(id, self)), (parts[-1][0].entry for _, parts in self._groups)
        return [entry for entry in own if id(entry) not in taken and not self._is_unwanted(entry)]

    def without(self, is_unwanted: Callable[[MemoryEntry], bool]) -> "Profile":
        """The same choice of lines, of which `fitted` then leaves these out."""
        return Profile((), self._groups, self._unread, is_unwanted)

    def fitted(self, room: int, size: Callable[[MemoryEntry], int] = _text_size) -> "Profile":
        """Takes a statement only after its later ones. No line's `size` may be less than its text's length."""
        taken: set[Line] = set()
        used = pinned = 0
        shortest = [min([line.chars for part in parts for line in part]) for _, parts in self._groups]
        for is_first_round in (True, False):
            for at, (tier, parts) in enumerate(self._groups):
                # Or in a small room, lesser lines would take its place.
                leads = not at or self._groups[at - 1].tier != tier
                most = pinned + (room - pinned) * (_FILLED[tier] if is_first_round and not leads else 1)
                for part in parts if used + shortest[at] <= most else ():
                    new = {line for line in part if line not in taken and not self._is_unwanted(line.entry)}
                    if (cost := sum([size(line.entry) for line in new])) > max(most - used, 0):
                        break
                    used, pinned = used + cost, pinned + cost * (tier == Tier.PINNED)
                    taken |= new
        entries = [line.entry for line in sorted(taken, key=lambda line: line.place)]
        return Profile(entries, self._groups, self._unread, self._is_unwanted)


def _alone(place: int, entry: MemoryEntry) -> Group:
    return Group(Tier.OTHER, [[Line((place,), _text_size(entry), lambda: entry)]])

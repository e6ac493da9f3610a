"""The profile as a value, and the rule by which its lines share their room."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from google.adk.memory.memory_entry import MemoryEntry

from .memory import speaker_in

Line = tuple[tuple[float, ...], MemoryEntry]
"""An entry, after what puts it in order."""


class Tier(IntEnum):
    PINNED, SAFETY, STANDING, OTHER = range(4)


class Group(NamedTuple):
    """A statement, after the later ones on its subject, newest first. The lines of one part go together."""

    tier: Tier
    parts: Sequence[Sequence[Line]]


class Profile(list[MemoryEntry]):
    """Entries in order of time.

    Attributes:
        groups: What they were chosen from, the most wanted first.
        unread: How many lesser statements were not looked at, as they could not have found room.
    """

    def __init__(
        self, entries: Iterable[MemoryEntry] = (), groups: Sequence[Group] = (), unread: int = 0
    ) -> None:
        super().__init__(entries)
        # Entries that come with no groups, as a subclass's own may, are wanted in the order given.
        self.groups = groups or [Group(Tier.OTHER, [[((0, at, 0), entry)]]) for at, entry in enumerate(self)]
        self.unread = unread

    @property
    def left_out(self) -> int:
        """How many statements there was no room for."""
        return self.unread + len(self.unchosen())

    def unchosen(self) -> list[MemoryEntry]:
        """Those that were looked at and found no room, the most wanted first."""
        taken = set(map(_name, self))
        return [entry for _, parts in self.groups for _, entry in parts[-1][:1] if _name(entry) not in taken]

    def without(self, is_unwanted: Callable[[MemoryEntry], bool]) -> "Profile":
        groups = [
            Group(tier, [[line for line in part if not is_unwanted(line[1])] for part in parts])
            for tier, parts in self.groups
        ]
        return Profile([entry for entry in self if not is_unwanted(entry)], groups, self.unread)


# How much of the room that pins leave may be full when a tier makes way for the next. The rest goes round again.
_FILLED = {Tier.PINNED: 1.0, Tier.SAFETY: 0.55, Tier.STANDING: 0.8, Tier.OTHER: 1.0}


def text_size(entry: MemoryEntry) -> int:
    return sum(len(part.text or "") for part in entry.content.parts or ())


def choose(
    groups: Sequence[Group], room: int, size: Callable[[MemoryEntry], int] = text_size, unread: int = 0
) -> Profile:
    """Takes a statement only after its later ones. Of identical texts the newest is kept."""
    taken: dict[object, Line] = {}
    used = pinned = 0
    for is_first_round in (True, False):
        for at, (tier, parts) in enumerate(groups):
            # Or in a small room, lesser lines would take its place.
            leads = not at or groups[at - 1].tier != tier
            share = _FILLED[tier] if is_first_round and not leads else 1
            for part in parts:
                new = {_name(line[1]): line for line in part}
                unseen = [entry for name, (_, entry) in new.items() if name not in taken]
                left = max(pinned + (room - pinned) * share - used, 0)
                # No line is shorter than its text, and most are passed over for that alone.
                if sum(map(text_size, unseen)) > left or (cost := sum(map(size, unseen))) > left:
                    break
                used, pinned = used + cost, pinned + cost * (tier == Tier.PINNED)
                for name, line in new.items():
                    taken[name] = max(line, taken.get(name, line), key=lambda each: each[0])
    return Profile([entry for _, entry in sorted(taken.values(), key=lambda line: line[0])], groups, unread)


def _name(entry: MemoryEntry) -> object:
    part = next(iter(entry.content.parts or ()), None)
    metadata = entry.custom_metadata
    return part and part.text, entry.author, speaker_in(metadata), metadata.get("in_answer_to")

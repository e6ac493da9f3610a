"""Why a memory was not shown. The code that leaves one out says so here, if anyone is asking."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Literal

from google.adk.memory.memory_entry import MemoryEntry

Reason = Literal[
    "beyond_limit",
    "turns_share",
    "no_room",
    "too_weak",
    "repeat",
    "without_later",
    "standing",
    "expired",
    "replaced",
    "filtered",
    "other_namespace",
    "no_match",
    "no_search",
]

REASONS: Mapping[Reason, str] = {
    "beyond_limit": "Better matches took all the places.",
    "turns_share": "The turns before it had used up their share of the block's room.",
    "no_room": "It did not fit in the room that was left.",
    "too_weak": "It scored far below the best match, or below min_score.",
    "repeat": "It repeats another memory, or the message itself, word for word or but for its numbers.",
    "without_later": "A later statement on its subject was left out, and it is never shown without that.",
    "standing": "It is a preference that was not among the best matches, and so comes with the profile alone.",
    "expired": "Its time is up.",
    "replaced": "It has been superseded or hidden.",
    "filtered": "The filter keeps it out.",
    "other_namespace": "It is in another namespace.",
    "no_match": "It has no word, topic or date in common with the message, and nothing found it by meaning.",
    "no_search": "The message is small talk, for which no search is made.",
}


@dataclass(frozen=True, kw_only=True)
class Placing:
    """What became of one memory.

    Attributes:
        memory: All of it, or None if it has expired.
        rank: Its place by score, from 1. A match too far down to be scored follows those, by how much it matches.
        reason: Why it was left out, if it was.
        given: What of its text was returned, or given to the model. "…" stands for a gap.
        in_profile: Whether it was given as a line of the profile.
    """

    id: str
    memory: MemoryEntry | None
    rank: int | None = None
    score: float | None = None
    signals: Mapping[str, float] = field(default_factory=dict)
    reason: Reason | None = None
    given: str | None = None
    in_profile: bool = False
    outdated: bool = False


Name = tuple[str | None, str | None]
"""The name of a memory's shared scope, if it is from one, and its id."""


def name_of(entry: MemoryEntry) -> Name:
    return entry.custom_metadata.get("shared_scope"), entry.id


@dataclass
class Trace:
    """What one search, and the block that is made of it, did with each memory.

    Attributes:
        wanted: The id of a memory that is accounted for however low it ranks.
        far_down: Its place among the matches that were not scored, if it is one of them.
    """

    wanted: str | None
    placings: dict[Name, Placing] = field(default_factory=dict)
    far_down: int | None = None
    has_searched: bool = False

    def ranked(self) -> list[Placing]:
        """The best first, and then those with no score."""
        ordered = sorted(self.placings.values(), key=lambda each: -(each.score or 0))
        far = {self.wanted: self.far_down and self.far_down + sum(bool(each.score) for each in ordered)}
        return [
            replace(each, rank=at if each.score else far.get(each.id)) for at, each in enumerate(ordered, 1)
        ]


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current_trace() -> Trace | None:
    return _current.get()


@contextmanager
def following(trace: Trace | None) -> Iterator[None]:
    """A context variable reaches the search through a tool and a subclass's own `search`, which know nothing of it."""
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)


def left_out(name: Name, reason: Reason) -> None:
    if (trace := _current.get()) and name in trace.placings:
        trace.placings[name] = replace(trace.placings[name], reason=reason, given=None)

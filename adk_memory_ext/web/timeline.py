"""A scope's memories by session and over time."""

from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ingest.entries import to_entry
from ..language import fold
from ..model.digests import key_of
from ..model.filter import MemoryFilter
from ..model.times import to_iso
from ..search.browsing import Browser
from .replies import plain

Json = dict[str, Any]

SESSIONS_PER_PAGE = 12
_FIRST_TURNS = 4  # Two exchanges tell what a session was about.
_NEIGHBOURS = 3
_EXCERPT_CHARS = 600  # A memory's own screen has the rest.
_AROUND_MATCH = 150
_MOST_BARS = 130  # Four months of days. More would be too thin to point at.
_DAY_SECONDS = 86_400
_LAST_DAY = np.datetime64("9999-12-31")  # A bar that reaches it has no end.
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


class Timeline:
    """The live memories of a scope that pass a filter and hold all of `words`. It blocks."""

    def __init__(self, browser: Browser, now: datetime, filter: MemoryFilter | None, words: str) -> None:
        self._browser, self._words, self._zone = browser, fold(words).split(), now.tzinfo or UTC
        rows = self._rows = browser.outline(filter, words)
        days = (rows.times + (now.utcoffset() or timedelta()).total_seconds()) // _DAY_SECONDS
        # A memory with no session is grouped by its day.
        self._groups = np.where(rows.sessions, rows.sessions, days.astype(np.int64))

    def page(self, offset: int) -> Json:
        """The sessions that were last active, each with its first turns, and the activity of them all."""
        rows, sessions = self._rows, []
        groups, from_end = np.unique(self._groups[::-1], return_index=True)
        for group in groups[from_end.argsort()[offset : offset + SESSIONS_PER_PAGE]]:
            members = (self._groups == group).nonzero()[0]
            if first := self._excerpts(rows.keys[members[:_FIRST_TURNS]]):
                sessions.append(
                    {
                        "group": str(group),  # JavaScript's numbers cannot hold 64 bits.
                        "session_id": first[0]["session_id"],
                        "count": len(members),
                        "first": to_iso(rows.times[members[0]]),
                        "last": to_iso(rows.times[members[-1]]),
                        "memories": first,
                    }
                )
        return {
            "memories": len(rows.keys),
            "total": len(groups),
            "per_page": SESSIONS_PER_PAGE,
            "sessions": sessions,
            "activity": activity(rows.times, rows.is_turn, self._zone) if len(groups) else None,
        }

    def more(self, group: int, offset: int, limit: int) -> Json:
        """The next memories of one of a page's sessions."""
        return {"memories": self._excerpts(self._rows.keys[self._groups == group][offset : offset + limit])}

    def around(self, memory_id: str, time: float) -> Json:
        """The memories before and after one, which need not be live itself, and how many are before it."""
        rows = self._rows
        own = (rows.keys == key_of(memory_id)).nonzero()[0]
        at = int(own[0] if len(own) else rows.times.searchsorted(time))
        return {
            "position": at,
            "before": self._excerpts(rows.keys[:at][-_NEIGHBOURS:]),
            "after": self._excerpts(rows.keys[at + len(own) :][:_NEIGHBOURS]),
        }

    def _excerpts(self, keys: NDArray[np.int64]) -> list[Json]:
        read, found = self._browser.read(keys.tolist()), []
        for memory in filter(None, map(read.get, keys.tolist())):
            pieces = pieces_of(memory.text, self._words)
            excerpt = plain(to_entry(memory, text="".join(pieces)))
            found.append(excerpt | {"session_id": memory.session_id, "pieces": pieces})
        return found


def pieces_of(text: str, words: list[str]) -> list[str]:
    """An excerpt with the first match of each folded word. Every second piece is a match."""
    folded, places = fold(text), range(len(text) + 1)

    def folded_size(end: int) -> int:  # Folding changes a text's length.
        return len(fold(text[:end]))

    pieces: list[str] = []
    done = 0
    for at, size in sorted((folded.find(word), len(word)) for word in words if word in folded):
        start = max(bisect_right(places, at, key=folded_size) - 1, done)
        end = max(bisect_left(places, at + size, key=folded_size), done)
        before = text[done:start]
        if len(text) > _EXCERPT_CHARS and len(before) > 2 * _AROUND_MATCH:
            before = f"{before[: _AROUND_MATCH * bool(done)]}…{before[-_AROUND_MATCH:]}"
        pieces, done = [*pieces, before, text[start:end]], end
    room = max(_EXCERPT_CHARS - sum(map(len, pieces)), _AROUND_MATCH)
    return [*pieces, text[done : done + room] + "…" * (len(text) > done + room)]


def activity(times: NDArray[np.float64], is_turn: NDArray[np.bool_], zone: tzinfo) -> Json:
    """Counts sorted times by the shortest calendar unit that gives few enough bars."""
    first, last = (datetime.fromtimestamp(each, zone).date() for each in (times[0], times[-1]))
    days = (last - first).days
    unit = next((name for name, size in _UNIT_DAYS.items() if days < size * _MOST_BARS), "year")
    step = days // (_UNIT_DAYS[unit] * _MOST_BARS) + 1
    # NumPy's weeks begin on a Thursday.
    kind, shift = f"datetime64[{unit[0].upper()}]", np.timedelta64(3 * (unit == "week"), "D")
    start, end = (np.array([first, last], "datetime64[D]") + shift).astype(kind)
    edges = np.arange(start, end + step + 1, step) - shift
    seconds = [datetime.combine(day, datetime.min.time(), zone).timestamp() for day in edges[1:-1].tolist()]
    places = np.searchsorted(seconds, times, side="right")
    turns, others = (np.bincount(places[mask], minlength=len(edges) - 1) for mask in (is_turn, ~is_turn))
    bars = [
        {
            "since": str(since),
            "until": str(until) if until < _LAST_DAY else None,
            "turns": one,
            "others": other,
        }
        for since, until, one, other in zip(
            edges, edges[1:] - 1, turns.tolist(), others.tolist(), strict=False
        )
    ]
    return {"unit": unit, "bars": bars}

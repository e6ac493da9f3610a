"""A scope's memories by session and over time. The index picks them, so only those on the page are read."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

from ..index.scope_index import ScopeIndex
from ..ingest.entries import to_entry
from ..language import terms_of
from ..model.digests import key_of
from ..model.filter import MemoryFilter
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import to_iso
from .schemas import StoredMemory

if TYPE_CHECKING:
    from ..service.core import MemoryService

Json = dict[str, Any]

SESSIONS_PER_PAGE = 12
_FIRST_TURNS = 4  # Two exchanges tell what a session was about.
_MORE_TURNS = 100
_NEIGHBOURS = 3
_EXCERPT_CHARS = 600  # A memory's own screen has the rest.
_MOST_BARS = 130  # Four months of days. More would be too thin to point at.
_DAY_SECONDS = 86_400
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


class _Rows(NamedTuple):
    """Columns with a row for each memory, oldest first.

    Attributes:
        groups: The key of its session or, if it is in none, the number of its day.
        is_turn: Whether its kind is episodic.
    """

    keys: NDArray[np.int64]
    times: NDArray[np.float64]
    groups: NDArray[np.int64]
    is_turn: NDArray[np.bool_]


class Timeline:
    """The live memories of a scope that pass a filter and hold all of `words`. Its methods block."""

    def __init__(
        self, service: "MemoryService", scope: Scope, filter: MemoryFilter | None, words: str = ""
    ) -> None:
        self._service, self._database = service, service._database
        self._scope, self._filter, self._words = scope, filter, words

    def page(self, offset: int) -> Json:
        """The sessions that were last active, each with its first turns, and the activity of them all."""
        rows = self._rows()
        groups, from_end, counts = np.unique(rows.groups[::-1], return_index=True, return_counts=True)
        chosen = from_end.argsort()[offset : offset + SESSIONS_PER_PAGE]
        members = [(rows.groups == groups[at]).nonzero()[0] for at in chosen]
        read = self._read([key for each in members for key in rows.keys[each[:_FIRST_TURNS]].tolist()])
        sessions = [
            {
                "group": str(groups[at]),  # JavaScript's numbers cannot hold 64 bits.
                "session_id": first[0].session_id,
                "count": int(counts[at]),
                "first": to_iso(rows.times[each[0]]),
                "last": to_iso(rows.times[each[-1]]),
                "memories": list(map(excerpt, first)),
            }
            for at, each in zip(chosen, members, strict=True)
            if (first := [read[key] for key in rows.keys[each[:_FIRST_TURNS]].tolist() if key in read])
        ]
        return {
            "memories": len(rows.keys),
            "total": len(groups),
            "per_page": SESSIONS_PER_PAGE,
            "sessions": sessions,
            "activity": activity(rows.times, rows.is_turn, self._service._zone) if len(groups) else None,
        }

    def more(self, group: int, offset: int) -> Json:
        """The next memories of one of a page's sessions."""
        rows = self._rows()
        return {"memories": self._excerpts(rows.keys[rows.groups == group][offset : offset + _MORE_TURNS])}

    def around(self, memory_id: str, time: float) -> Json:
        """The memories before and after one, which need not be live itself."""
        rows = self._rows()
        own = (rows.keys == key_of(memory_id)).nonzero()[0]
        at = int(own[0] if len(own) else rows.times.searchsorted(time))
        return {
            "before": self._excerpts(rows.keys[:at][-_NEIGHBOURS:]),
            "after": self._excerpts(rows.keys[at + len(own) :][:_NEIGHBOURS]),
        }

    def _rows(self) -> _Rows:
        with self._service._searcher.cache.get().lend(self._scope.key) as (index, _revision):
            index.refresh(self._database.now())
            headers = index.headers[: index.size]
            rows = (index.allowed(self._filter) & self._with_words(index) & (headers["span"] == 0)).nonzero()[
                0
            ]
            rows = rows[np.lexsort([headers["order"][rows], headers["time"][rows]])]
            keys, times, sessions = index.keys[rows], headers["time"][rows], headers["session"][rows]
            is_turn = index.allowed(MemoryFilter(kind="episodic"))[rows]
        shift = (
            self._service._clock().astimezone(self._service._zone).utcoffset() or timedelta()
        ).total_seconds()
        days = ((times + shift) // _DAY_SECONDS).astype(np.int64)
        return _Rows(keys, times, np.where(sessions, sessions, days), is_turn)

    def _with_words(self, index: ScopeIndex) -> NDArray[np.bool_]:
        """Which rows begin a memory that has every word, in any of its passages."""
        passing = np.ones(index.size, bool)
        if self._words.strip():
            terms = terms_of(self._words, self._database.language, always=True)
            passing[:] = bool(terms)
            for term in set(terms):
                rows = index.postings.find([term], width=2).rows  # As stated, and as asked.
                found = np.zeros(index.size, bool)
                found[rows - index.headers["span"][rows]] = True
                passing &= found
        return passing

    def _excerpts(self, keys: NDArray[np.int64]) -> list[Json]:
        read = self._read(keys.tolist())
        return [excerpt(read[key]) for key in keys.tolist() if key in read]

    def _read(self, keys: Sequence[int]) -> dict[int, Memory]:
        return self._service._searcher._read(self._scope, keys, self._filter, self._database.now())


def excerpt(memory: Memory) -> Json:
    text = memory.text if len(memory.text) <= _EXCERPT_CHARS else f"{memory.text[:_EXCERPT_CHARS]}…"
    return dict(StoredMemory.of(to_entry(memory, text=text)))


def activity(times: NDArray[np.float64], is_turn: NDArray[np.bool_], zone: tzinfo) -> Json:
    """Counts sorted times by the shortest calendar unit that gives few enough bars."""
    first, last = (datetime.fromtimestamp(each, zone) for each in (times[0], times[-1]))
    days = (last - first).days
    unit = next((name for name, size in _UNIT_DAYS.items() if days < size * _MOST_BARS), "year")
    size = days // (_UNIT_DAYS[unit] * _MOST_BARS) + 1
    start = first.replace(hour=0, minute=0, second=0, microsecond=0)
    start = {
        "day": start,
        "week": start - timedelta(days=start.weekday()),
        "month": start.replace(day=1),
        "year": start.replace(month=1, day=1),
    }[unit]
    step = relativedelta(**{f"{unit}s": size})  # type: ignore[arg-type]
    edges = [start]
    with suppress(OverflowError, ValueError):  # The last bar of the year 9999 has no end.
        for number in count(1):
            edges.append(start + step * number)
            if edges[-1] > last:
                break
    starts = [edge for edge in edges if edge <= last]
    bars = np.searchsorted([each.timestamp() for each in starts[1:]], times, side="right")
    turns, others = (np.bincount(bars[mask], minlength=len(starts)).tolist() for mask in (is_turn, ~is_turn))
    return {
        "unit": unit,
        "bars": [
            {
                "since": since.date().isoformat(),
                "until": until and _day_before(until),
                "turns": one,
                "others": other,
            }
            for since, until, one, other in zip(starts, [*edges[1:], None], turns, others, strict=False)
        ],
    }


def _day_before(edge: datetime) -> str:
    return (edge.date() - timedelta(days=1)).isoformat()

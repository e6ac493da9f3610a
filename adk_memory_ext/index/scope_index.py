"""One scope's searchable memories, as NumPy columns with a row for each passage."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from ..backends.stores.base import Change
from ..model.digests import key_of
from ..model.filter import IN_NAMESPACE, MemoryFilter
from ..model.memory import Memory
from . import layout
from .arrays import Floats, Mask, Rows, grown, nth_highest, ranges
from .layout import HEADER, IS_FACT, IS_PREFERENCE, flagged, label_of, parse
from .matrix import VectorMatrix
from .postings import Postings
from .windows import AFTER, BEFORE, around, windows_of

_LONG_SESSION = 100
# What the user said is the memory. Counted in full, a model's long answers would make the user's words look common.
_AGENT_WEIGHT = 1 / 8
_KEY, _FEATURES, _VECTOR = map(itemgetter, (1, 2, 3))  # Of a `Change`.
_FIXED_BYTES = 6_500
_DICT_ENTRY_BYTES, _QUOTE_BYTES = 120, 1_200
# A session's ids are excluded again at each of its turns.
_key_of = lru_cache(16_384)(key_of)


class ScopeIndex:
    """Takes changes without a rebuild, and answers exactly as an index built afresh would. Not thread-safe.

    Row 0 is never live, and stands for "no such row". What depends on which rows are live is brought up to
    date by `refresh`.

    Attributes:
        window: For a memory's first row, those of the `BEFORE` live turns before it, its own, and the `AFTER` after.
        flags: The headers' `flags` side by side, which is quicker to read in bulk. `spans` and `times` likewise.
        weights: How much each row counts in the statistics of words. It is 0 if the row is not live.
        shapes: Equal for passages that have the same words apart from their numbers.
        speakers: The label of a row's speaker in a group, or 0.
        copied: The digests of the texts that have been stored more than once.
        lasting: The live rows that belong in the profile, or whose answers do, or that are marked.
            `preferences`, `frames` and `revisable` likewise have those with a flag.
        successors: What has replaced some turns' facts, or None if that must be found anew.
        quotes: The rows that the profile has quoted. It is emptied when any row goes.
    """

    def __init__(self) -> None:
        self.size = 1
        self.headers = np.zeros(1, HEADER)
        self.flags = np.zeros(1, np.uint32)
        self.spans = np.zeros(1, np.uint16)
        self.times = np.zeros(1)
        self.keys = np.zeros(1, np.int64)
        self.live = np.zeros(1, bool)
        self.window = np.zeros((1, BEFORE + 1 + AFTER), np.int32)
        self.weights = np.zeros(1, np.float32)
        self.shapes = np.zeros(1, np.uint32)
        self.speakers = np.zeros(1, np.uint32)
        self.sessions = np.zeros(1, np.int32)  # A small number for each session, and 0 for facts.
        self._expiry = np.full(1, -math.inf)
        self._starts = np.zeros(1, np.int64)

        self.postings = Postings()
        self.vectors = VectorMatrix()
        self._entries = np.zeros(0, np.uint32)
        self._entry_count = 0
        self._first_rows: dict[int, int] = {}
        self._session_numbers: dict[int, int] = {}
        self._removed = 0
        self.copied: set[int] = set()

        self.count = 0
        self.weight = 0.0
        self.authors: dict[int, int] = {}
        self.types: dict[int, int] = {}
        self.preferences: Rows = np.zeros(0, np.intp)
        self.lasting: Rows = np.zeros(0, np.intp)
        self.frames: Rows = np.zeros(0, np.intp)
        self.revisable: Rows = np.zeros(0, np.intp)
        self.successors: dict[str, Memory] | None = None
        self.quotes: dict[int, Memory | None] = {}
        self._fresh_between = (math.inf, math.inf)

    @property
    def nbytes(self) -> int:
        entries = sum(
            map(len, (self._first_rows, self._session_numbers, self.authors, self.types, self.copied))
        )
        held = self._entries.nbytes + self.preferences.nbytes + self.lasting.nbytes
        held += len(self.keys) * _ROW_BYTES + self.postings.nbytes + self.vectors.nbytes
        return _FIXED_BYTES + held + entries * _DICT_ENTRY_BYTES + len(self.quotes) * _QUOTE_BYTES

    def apply(self, changes: Sequence[Change]) -> None:
        """Adds, replaces or, where there are no features, removes each key. The last change to a key wins."""
        if not changes:
            return
        self._fresh_between = (math.inf, math.inf)
        latest = dict(zip(map(_KEY, changes), changes, strict=True))
        for key in self._first_rows.keys() & latest.keys():
            first = self._first_rows.pop(key)
            passages = int(self.headers["passages"][first])
            self._expiry[first : first + passages] = -math.inf
            self._removed += passages
        self._add(latest.values())
        if self._removed > 16 + self.size // 4:
            self._compact()

    def refresh(self, now: float) -> None:
        """Makes `live` and the statistics true at `now`. Only the sessions that changed are linked again."""
        if self._fresh_between[0] <= now < self._fresh_between[1]:
            return
        expiry = self._expiry[: self.size]
        live = expiry > now
        changed = (live != self.live[: self.size]).nonzero()[0]
        self.live[: self.size] = live
        self._fresh_between = (now, float(expiry[live & (expiry < math.inf)].min(initial=math.inf)))
        if len(changed):
            is_live = live[changed]
            self._count_in(changed[is_live], 1)
            self._count_in(changed[~is_live], -1)
            self._link(changed)

    def allowed(self, filter: MemoryFilter | None) -> Mask:
        """Which rows are live and pass the filter. The caller must not change the result."""
        allowed = self.live[: self.size]
        if filter is None:
            return allowed
        allowed, headers = allowed.copy(), self.headers[: self.size]
        for group in filter.label_groups:
            allowed &= self._labelled(group)
        if filter.seen_from:
            allowed &= self._labelled([f"namespace={filter.seen_from}"]) | ~self._labelled([IN_NAMESPACE])
        if filter.since is not None or filter.until is not None:
            since, until = filter.period
            allowed &= (since <= self.times[: self.size]) & (self.times[: self.size] < until)
        if filter.min_importance > 1:
            allowed &= headers["importance"] >= filter.min_importance
        if filter.exclude_ids:
            allowed[self.rows_of_ids(filter.exclude_ids)] = False
        return allowed

    def is_anothers(self, rows: Rows, filter: MemoryFilter | None) -> Mask:
        """Which rows are of other people in a group than the one who asks, if the filter names one."""
        if not filter or not (speaker := filter.asked_by):
            return np.zeros(len(rows), bool)
        return np.asarray((self.speakers[rows] != 0) & (self.speakers[rows] != layout.speaker_label(speaker)))

    def newest(
        self, filter: MemoryFilter | None, now: float, *, before: tuple[float, int] | None, limit: int | None
    ) -> list[int]:
        """The keys of live memories by (time, order), descending and strictly below `before`."""
        self.refresh(now)
        headers = self.headers[: self.size]
        wanted = self.allowed(filter) & (headers["span"] == 0)
        if before is not None:
            time, order = before
            wanted &= (headers["time"] < time) | ((headers["time"] == time) & (headers["order"] < order))
        rows = wanted.nonzero()[0]
        return list(self.keys[self.best(rows, headers["time"][rows], limit, by_importance=False)].tolist())

    def best(self, rows: Rows, scores: Floats, limit: int | None, *, by_importance: bool = True) -> Rows:
        """The `limit` rows with the highest scores, in order."""
        return rows[self.places(rows, scores, limit, by_importance=by_importance)]

    def places(self, rows: Rows, scores: Floats, limit: int | None, *, by_importance: bool = True) -> Rows:
        """Where in `rows` the best are. Ties go to importance, time, order and the first passage."""
        if limit and len(rows) > 2 * limit:
            places = (scores >= nth_highest(scores, limit)).nonzero()[0]
            rows, scores = rows[places], scores[places]
        else:
            places = np.arange(len(rows))
        headers = self.headers.take(rows)
        ties = [~headers["span"], self.keys[rows], headers["order"], headers["time"]]
        if by_importance:
            ties.append(headers["importance"])
        return places[np.lexsort([*ties, scores])[::-1][:limit]]

    def place_in_time(self, row: int) -> tuple[float, int, int]:
        return self.times.item(row), self.headers["order"].item(row), self.spans.item(row)

    def first_row(self, key: int) -> int:
        return self._first_rows.get(key, 0)

    def rows_of_ids(self, ids: Collection[str]) -> Rows:
        return self.rows_of([*map(self._first_rows.get, map(_key_of, ids), repeat(0))])

    def rows_of(self, firsts: Sequence[int] | Rows) -> Rows:
        """Every passage of the memories that begin at these rows."""
        starts = np.asarray(firsts, np.intp)
        return ranges(starts, self.headers["passages"][starts].astype(np.intp))

    def entries_of(self, row: int) -> tuple[list[int], list[int]]:
        """A passage's terms, and its labels."""
        start, count = self._starts.item(row), self.headers["terms"].item(row)
        entries = self._entries[start : start + count + self.headers["labels"].item(row)].tolist()
        return entries[:count], entries[count:]

    def _labelled(self, labels: Collection[str]) -> Mask:
        labelled = np.zeros(self.size, bool)
        labelled[self.postings.find([label_of(label) for label in labels]).rows] = True
        return np.asarray(labelled[np.arange(self.size) - self.spans[: self.size]])

    def _add(self, changes: Collection[Change]) -> None:
        # No object is made for each row, or Python's garbage collector would stall the whole process.
        if findable := [change for change in changes if _FEATURES(change) is not None]:
            firsts = self._append([*map(_KEY, findable)], *parse([*map(_FEATURES, findable)]))
            if any(map(_VECTOR, findable)):
                self.vectors.put(firsts, [vector or b"" for _, _, _, vector in findable])

    def _append(self, keys: Sequence[int], headers: NDArray[np.void], entries: NDArray[np.uint32]) -> Rows:
        """Returns the first row of each memory."""
        start, end = self.size, self.size + len(headers)
        if end > len(self.keys):
            for name in _COLUMNS:
                setattr(self, name, grown(getattr(self, name), end + 4 + end // 8))
        self.size = end
        is_first = headers["span"] == 0
        firsts, counts = start + is_first.nonzero()[0], headers["passages"][is_first]
        self._first_rows.update(zip(keys, firsts.tolist(), strict=True))
        self.headers[start:end] = headers
        self.flags[start:end] = headers["flags"]
        self.spans[start:end] = headers["span"]
        self.times[start:end] = headers["time"]
        self.keys[start:end] = np.array(keys, np.int64).repeat(counts)
        self.window[start:end, BEFORE] = np.arange(start, end)
        self._expiry[start:end] = headers["expires"]
        self._number_sessions(start, headers)
        self._store_entries(start, headers, entries)
        self._note_copies(headers["digest"][is_first])
        return np.asarray(firsts)

    def _note_copies(self, digests: NDArray[np.int64]) -> None:
        labels = digests.astype(np.uint32) | layout.LABEL
        order = labels.argsort()
        self.copied.update(digests[order[self.postings.counts(labels[order]) > 1]].tolist())

    def _number_sessions(self, start: int, headers: NDArray[np.void]) -> None:
        (keys, places), known = np.unique(headers["session"], return_inverse=True), self._session_numbers
        numbers = np.array([known.setdefault(key, len(known) + 1) for key in keys.tolist()])[places]
        self.sessions[start : start + len(headers)] = numbers * (headers["flags"] & IS_FACT == 0)

    def _store_entries(self, start: int, headers: NDArray[np.void], entries: NDArray[np.uint32]) -> None:
        sizes = headers["terms"].astype(np.intp) + headers["labels"]
        first, end = self._entry_count, self._entry_count + len(entries)
        if end > len(self._entries):
            self._entries = grown(self._entries, end + end // 8)
        self._entries[first:end], self._entry_count = entries, end
        self._starts[start : start + len(headers)] = first + sizes.cumsum() - sizes
        # Features of format 1 have no shape, and there a text is only like itself.
        self.shapes[start : start + len(headers)] = headers["digest"]
        rows = start + (headers["flags"] >> layout.FORMAT_SHIFT).nonzero()[0]
        self.shapes[rows] = self._entries[self._starts[rows] + self.headers["terms"][rows]]
        rows = start + (headers["flags"] & layout.HAS_SPEAKER).nonzero()[0]
        self.speakers[rows] = self._entries[self._starts[rows] + self.headers["terms"][rows] + 1]
        self.postings.add(entries, np.arange(start, start + len(headers), dtype=np.uint32).repeat(sizes))

    def _count_in(self, rows: Rows, sign: int) -> None:
        if not len(rows):
            return
        self.count += sign * len(rows)
        flags = self.flags[rows]
        weights = np.where(flags & (layout.FROM_AGENT | IS_FACT) == layout.FROM_AGENT, _AGENT_WEIGHT, 1)
        self.weights[rows] = weights * (sign > 0)
        self.weight += sign * float(weights.sum())
        for tally, field in ((self.authors, "author"), (self.types, "type")):
            terms, counts = np.unique(self.headers[field][rows], return_counts=True)
            for term, count in zip(terms.tolist(), counts.tolist(), strict=True):
                tally[term] = tally.get(term, 0) + sign * count
        present = int(np.bitwise_or.reduce(flags))
        if sign < 0:
            self.quotes.clear()
        if present & layout.REVISABLE:
            self.successors = None
        for name, flag in _LISTED.items():
            if present & flag:
                changed = rows[flagged(flags, flag)]
                setattr(self, name, np.setxor1d(getattr(self, name), changed, assume_unique=True))

    def _link(self, changed: Rows) -> None:
        touched = np.zeros(len(self._session_numbers) + 1, bool)
        touched[self.sessions[changed]] = True
        touched[0] = False
        sessions, numbers = self.sessions[: self.size], touched.nonzero()[0].tolist()
        if not numbers:
            return
        rows = (sessions == numbers[0] if len(numbers) == 1 else touched.take(sessions)).nonzero()[0]
        rows = rows[self.live[rows] & (self.spans[rows] == 0)]
        times, stale = self.times, None
        if len(rows) > _LONG_SESSION and len(numbers) == 1:  # Only the stretch that changed is sorted.
            stale = rows[around(times[rows], times[changed], BEFORE)]
            rows = rows[around(times[rows], times[stale], BEFORE)]
        rows = rows[
            np.lexsort([self.keys[rows], self.headers["order"][rows], times[rows], self.sessions[rows]])
        ]
        whole = slice(None) if stale is None else np.isin(rows, stale)
        self.window[rows[whole]] = windows_of(rows, self.sessions[rows])[whole]

    def _compact(self) -> None:
        """Drops removed rows. It runs when a quarter of the rows are, so that it costs little for each."""
        rows = (self._expiry[: self.size] > -math.inf).nonzero()[0]
        firsts = rows[self.headers["span"][rows] == 0]
        headers, keys, vectors = self.headers[rows], self.keys[firsts], self.vectors
        entries = self._entries[
            ranges(self._starts[rows], headers["terms"].astype(np.intp) + headers["labels"])
        ]
        vectors.keep(rows)
        vars(self).update(vars(ScopeIndex()), vectors=vectors)
        if len(rows):
            self._append(keys.tolist(), headers, entries)


_LISTED = {
    "preferences": IS_PREFERENCE,
    "lasting": layout.LASTING | layout.INQUIRES | layout.PINNED | layout.EXCLUDED,
    "frames": layout.FRAMES,
    "revisable": layout.REVISABLE,
}
_COLUMNS = (
    *("headers", "flags", "spans", "times", "keys", "live", "window"),
    *("sessions", "weights", "shapes", "speakers", "_expiry", "_starts"),
)
_ROW_BYTES: int = sum(getattr(ScopeIndex(), name).nbytes for name in _COLUMNS)

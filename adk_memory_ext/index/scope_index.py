"""One scope's searchable memories, as NumPy columns with a row for each passage."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..backends.stores.base import Change
from ..model.digests import key_of
from ..model.filter import IN_NAMESPACE, MemoryFilter
from ..model.memory import Memory
from . import layout
from .arrays import Floats, Mask, Rows, extended, held_bytes, nth_highest, ranges
from .layout import HEADER, IS_FACT, flagged, label_of, parse
from .matrix import VectorMatrix
from .postings import STATEMENT, Postings

BEFORE, AFTER = 5, 2
"""How many turns before and after one are its neighbours."""

# What the user said is the memory. Counted in full, a model's long answers would make the user's words look common.
_AGENT_WEIGHT = 1 / 8
_KEY, _FEATURES, _VECTOR = map(itemgetter, (1, 2, 3))  # Of a `Change`.
_FIXED_BYTES, _DICT_ENTRY_BYTES, _QUOTE_BYTES = 9_000, 120, 1_200
_MAY_TELL = layout.STATES | layout.MAY_ANSWER
# A session's ids are excluded again at each of its turns.
_key_of = lru_cache(16_384)(key_of)


class ScopeIndex:
    """Takes changes without a rebuild, and answers exactly as an index built afresh would. Not thread-safe.

    Row 0 is never live, and stands for "no such row". What depends on which rows are live is brought up to
    date by `refresh`.

    Attributes:
        flags: The headers' `flags` side by side, which is quicker to read in bulk. `spans` and `times` likewise.
        sequence: Each row's place in order of time. Of a memory's passages, the first has the highest.
        sessions: A key for each turn's session, and 0 for facts.
        window: For a memory's first row, those of the `BEFORE` live turns before it, its own, and the `AFTER` after.
        weights: How much each row counts in the statistics of words. It is 0 if the row is not live.
        shapes: Equal for passages that have the same words apart from their numbers.
        speakers: The label of a row's speaker in a group, or 0.
        flags_seen: Every flag that any row has had, so that rare cases cost other scopes nothing.
        authors: How many live rows have each author's term. `types` likewise.
        successors: What has replaced some turns' facts, or None if that must be found anew.
        quotes: The rows that the profile has quoted. It is emptied when any row goes.
    """

    def __init__(self) -> None:
        self.size = 1
        self.headers = np.zeros(1, HEADER)
        self.flags = np.zeros(1, np.uint32)
        self.spans = np.zeros(1, np.uint16)
        self.times = np.full(1, -math.inf)
        self.keys = np.zeros(1, np.int64)
        self.live = np.zeros(1, bool)
        self.sequence = np.zeros(1, np.intp)
        self.sessions = np.zeros(1, np.int64)
        self.window = np.zeros((1, BEFORE + 1 + AFTER), np.int32)
        self.weights = np.zeros(1, np.float32)
        self.shapes = np.zeros(1, np.uint32)
        self.speakers = np.zeros(1, np.uint32)
        self._expiry = np.full(1, -math.inf)
        self._bounds = np.zeros(2, np.intp)  # Where each row's entries begin, and where the last one's end.
        self._entries = np.zeros(0, np.uint32)

        self.postings = Postings()
        self._dead: Postings | None = None  # The entries of the statements that are not live, once needed.
        self.vectors = VectorMatrix()
        self._by_key = Postings()
        self._removed = self._array_bytes = 0
        self._refreshed = 1  # The size at the last `refresh`.

        self.count = self.flags_seen = 0
        self.weight = 0.0
        self.authors: Counter[int] = Counter()
        self.types: Counter[int] = Counter()
        self.successors: dict[str, Memory] | None = None
        self.quotes: dict[int, Memory | None] = {}
        self._fresh_between = (math.inf, math.inf)

    @property
    def nbytes(self) -> int:
        entries = len(self.authors) + len(self.types)
        objects = _FIXED_BYTES + entries * _DICT_ENTRY_BYTES + len(self.quotes) * _QUOTE_BYTES
        return objects + self._array_bytes + self.vectors.nbytes + (self._dead.nbytes if self._dead else 0)

    def apply(self, changes: Sequence[Change]) -> None:
        """Adds, replaces or, where there are no features, removes each key. The last change to a key wins."""
        latest = dict(zip(map(_KEY, changes), changes, strict=True))
        if len(rows := self.rows_of(self.first_rows([*latest]))):
            self._expiry[rows], self._fresh_between = -math.inf, (math.inf, math.inf)
            self._removed += len(rows)
        # No object is made for each row, or Python's garbage collector would stall the whole process.
        if findable := [change for change in latest.values() if _FEATURES(change) is not None]:
            firsts = self.append(np.array([*map(_KEY, findable)]), *parse([*map(_FEATURES, findable)]))
            if any(map(_VECTOR, findable)):
                self.vectors.put(firsts, [vector or b"" for _, _, _, vector in findable])
        if self._removed > 16 + self.size // 8:
            self._compact()

    def append(self, keys: NDArray[np.int64], headers: NDArray[np.void], entries: NDArray[np.uint32]) -> Rows:
        """Adds memories whose keys are not in the index, and returns the first row of each."""
        rows, flags = np.arange(self.size, self.size + len(headers)), headers["flags"].copy()
        is_first, sizes = headers["span"] == 0, headers["terms"].astype(np.intp) + headers["labels"]
        ends = sizes.cumsum()
        shapes, speakers = entries.take([ends - headers["labels"], ends - headers["labels"] + 1], mode="clip")
        columns = {
            "headers": headers,
            "flags": flags,
            "spans": headers["span"],
            "times": headers["time"],
            "keys": keys.repeat(headers["passages"][is_first]),
            "live": np.zeros(len(rows), bool),
            "sequence": rows,
            "sessions": (headers["session"] | 1) * (flags & IS_FACT == 0),
            "window": np.zeros((len(rows), BEFORE + 1 + AFTER), np.int32),
            "weights": np.zeros(len(rows)),
            # Features of format 1 have no shape, and there a text is only like itself.
            "shapes": np.where(flags >> layout.FORMAT_SHIFT, shapes, headers["digest"]),
            "speakers": speakers * flagged(flags, layout.HAS_SPEAKER),
            "_expiry": headers["expires"],
            "_bounds": ends + len(self._entries),
            "_entries": entries,
        }
        for name, values in columns.items():
            setattr(self, name, extended(getattr(self, name), values))
        self.window[rows, BEFORE] = rows
        marked = rows + STATEMENT * flagged(flags, _MAY_TELL)
        self.postings.add(entries, marked.astype(np.int32).repeat(sizes))
        self._by_key.add(keys.astype(np.uint32), rows[is_first].astype(np.int32))
        self._array_bytes = sum(held_bytes(getattr(self, name)) for name in columns)
        self._array_bytes += self.postings.nbytes + self._by_key.nbytes
        self.size = len(self.keys)
        self.flags_seen |= int(np.bitwise_or.reduce(flags))
        # New rows are mostly the latest, so few others change their place. Sixteen bits of a key sort far sooner.
        tail = (self.times >= headers["time"].min()).nonzero()[0][::-1]
        order = np.lexsort([self.keys[tail].astype(np.uint16), self.headers["order"][tail], self.times[tail]])
        self.sequence[tail[order]] = np.arange(self.size - len(tail), self.size)
        return np.asarray(rows[is_first])

    def refresh(self, now: float) -> None:
        """Makes `live` and the statistics true at `now`. Only the sessions that changed are linked again."""
        since, until = self._fresh_between
        start = self._refreshed if since <= now < until else 0
        if start == self.size:
            return
        if not start:
            since, until = -math.inf, math.inf
        live = (expiry := self._expiry[start:]) > now
        changed = (live != self.live[start:]).nonzero()[0] + start
        self.live[start:] = live
        self._fresh_between = (expiry[~live].max(initial=since), expiry[live].min(initial=until))
        if not np.array_equal(changed, np.arange(self._refreshed, self.size)):
            self._dead = None
        self._refreshed = self.size
        if len(changed):
            self._count(changed)
            self._link(changed)

    def allowed(self, filter: MemoryFilter | None) -> Mask:
        """Which rows are live and pass the filter. The caller must not change the result."""
        if filter is None:
            return self.live
        allowed = self.live.copy()
        for group in filter.label_groups:
            allowed &= self._labelled(group)
        if filter.seen_from:
            allowed &= self._labelled([f"namespace={filter.seen_from}"]) | ~self._labelled([IN_NAMESPACE])
        if filter.since is not None or filter.until is not None:
            since, until = filter.period
            allowed &= (since <= self.times) & (self.times < until)
        if filter.min_importance > 1:
            allowed &= self.headers["importance"] >= filter.min_importance
        if filter.exclude_ids:
            allowed[self.rows_of(self.first_rows([*map(_key_of, filter.exclude_ids)]))] = False
        return allowed

    def is_anothers(self, rows: Rows, filter: MemoryFilter | None) -> Mask:
        """Which rows are of other people in a group than the one who asks, if the filter names one."""
        if not filter or not (speaker := filter.asked_by):
            return np.zeros(len(rows), bool)
        return np.asarray((self.speakers[rows] != 0) & (self.speakers[rows] != layout.speaker_label(speaker)))

    def flagged(self, any_of: int) -> Rows:
        """The live rows with any of these flags."""
        if not self.flags_seen & any_of:
            return np.zeros(0, np.intp)
        return (flagged(self.flags, any_of) & self.live).nonzero()[0]

    def newest(
        self, filter: MemoryFilter | None, now: float, *, before: tuple[float, int] | None, limit: int | None
    ) -> list[int]:
        """The keys of live memories by (time, order), descending and strictly below `before`."""
        self.refresh(now)
        wanted = self.allowed(filter) & (self.spans == 0)
        if before is not None:
            time, order = before
            wanted &= (self.times < time) | ((self.times == time) & (self.headers["order"] < order))
        return list(self.keys[self.latest_first(wanted.nonzero()[0])[:limit]].tolist())

    def latest_first(self, rows: Rows) -> Rows:
        return rows[self.sequence[rows].argsort()[::-1]]

    def best(self, rows: Rows, scores: Floats, limit: int | None = None) -> Rows:
        """The `limit` rows with the highest scores, in order. Ties go to importance, and then to the latest."""
        if limit and len(rows) > 2 * limit:
            places = (scores >= nth_highest(scores, limit)).nonzero()[0]
            rows, scores = rows[places], scores[places]
        return rows[np.lexsort([self.precedence(rows), scores])[::-1][:limit]]

    def precedence(self, rows: Rows) -> Rows:
        return np.asarray(self.headers["importance"][rows] * np.intp(self.size) + self.sequence[rows])

    def statements(self, firsts: Rows, lasts: Rows, most: Floats) -> tuple[Rows, Rows]:
        """The statements with an entry in each range, and which range it is, unless more than `most` are live."""
        if self.count < self.size - 1:
            if self._dead is None:
                self._dead, rows = Postings(), (flagged(self.flags, _MAY_TELL) & ~self.live).nonzero()[0]
                self._dead.add(self.all_entries(rows)[0], STATEMENT)
            most = most + self._dead.count_statements(firsts, lasts)
        return self.postings.find_statements(firsts, lasts, most)

    def first_rows(self, keys: Sequence[int]) -> Rows:
        """Where each of these memories begins, or 0 if it is not in the index."""
        wanted, firsts = np.array(keys, np.int64), np.zeros(len(keys), np.intp)
        rows, which = self._by_key.find(wanted.astype(np.uint32))
        is_held = (self.keys[rows] == wanted[which]) & (self._expiry[rows] > -math.inf)
        firsts[which[is_held]] = rows[is_held]
        return firsts

    def rows_of(self, firsts: Sequence[int] | Rows) -> Rows:
        """Every passage of the memories that begin at these rows."""
        starts = np.asarray(firsts, np.intp)
        return ranges(starts, self.headers["passages"][starts])[0]

    def entries_of(self, row: int) -> tuple[list[int], list[int]]:
        """A passage's terms, and its labels."""
        entries = self._entries[self._bounds.item(row) : self._bounds.item(row + 1)].tolist()
        count = self.headers["terms"].item(row)
        return entries[:count], entries[count:]

    def all_entries(self, rows: Rows) -> tuple[NDArray[np.uint32], Rows]:
        """The entries of some passages, and which of them each is of."""
        starts = self._bounds[rows]
        places, which = ranges(starts, self._bounds[1:][rows] - starts)
        return self._entries[places], which

    def _labelled(self, labels: Collection[str]) -> Mask:
        labelled, (rows, _) = np.zeros(self.size, bool), self.postings.find([*map(label_of, labels)])
        labelled[self.rows_of(rows[self.spans[rows] == 0])] = True
        return labelled

    def _count(self, changed: Rows) -> None:
        flags, is_live = self.flags[changed], self.live[changed]
        is_agents = flags & (layout.FROM_AGENT | IS_FACT) == layout.FROM_AGENT
        weights = is_live * np.where(is_agents, _AGENT_WEIGHT, 1)
        self.weight += float((weights - self.weights[changed]).sum())
        self.weights[changed] = weights
        self.count = int(np.count_nonzero(self.live))
        for tally, column in ((self.authors, "author"), (self.types, "type")):
            terms = self.headers[column][changed]
            known = np.unique(terms, return_counts=True)[0]  # Without counts, NumPy takes a slower way.
            counts = np.bincount(known.searchsorted(terms), 2 * is_live - 1).astype(int)
            tally.update(dict(zip(known.tolist(), counts.tolist(), strict=True)))
        if not is_live.all():
            self.quotes.clear()
        if np.bitwise_or.reduce(flags) & layout.REVISABLE:
            self.successors = None

    def _link(self, changed: Rows) -> None:
        """Gives the turns of these rows' sessions their neighbours."""
        touched = self.live
        if len(changed) < self.count:
            touched = touched & np.isin(self.sessions, [*set(self.sessions[changed].tolist())], kind="sort")
        rows = touched.nonzero()[0]
        rows = rows[(self.spans[rows] == 0) & (self.sessions[rows] != 0)]
        rows = rows[np.lexsort([self.sequence[rows], self.sessions[rows]])]
        # Laid out in a line, with a gap between sessions, each row's window is a slice.
        steps = np.full(len(rows), 1 + BEFORE)
        steps[1:][self.sessions[rows[1:]] == self.sessions[rows[:-1]]] = 1
        places = steps.cumsum()
        line = np.zeros(places.max(initial=BEFORE) + AFTER + 1, np.int32)
        line[places] = rows
        self.window[rows] = sliding_window_view(line, BEFORE + 1 + AFTER)[places - BEFORE]

    def _compact(self) -> None:
        """Drops removed rows. It runs when an eighth of the rows are, so that it costs little for each."""
        rows = (self._expiry > -math.inf).nonzero()[0]
        kept = self.keys[rows[self.spans[rows] == 0]], self.headers[rows], self.all_entries(rows)[0]
        self.vectors.keep(rows)
        vars(self).update(vars(ScopeIndex()), vectors=self.vectors)
        if len(rows):
            self.append(*kept)

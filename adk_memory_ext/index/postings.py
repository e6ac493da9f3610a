"""An inverted index in two sorted arrays: a large one, and a small one that takes additions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Rows

_RECENT_ENTRIES = 16_384


class Hits(NamedTuple):
    """For each posting found: its row, which of the entries asked for found it, and its own entry."""

    rows: Rows
    positions: Rows
    entries: NDArray[np.uint32]


class Postings:
    """Finds the rows that hold a 32-bit entry. Each posting is the entry and the row in one integer."""

    def __init__(self) -> None:
        self._main = self._recent = np.empty(0, np.uint64)

    @property
    def nbytes(self) -> int:
        return self._main.nbytes + self._recent.nbytes

    def add(self, entries: NDArray[np.uint32], rows: NDArray[np.uint32]) -> None:
        postings = entries.astype("<u8")
        postings <<= 32
        postings |= rows
        postings.sort()
        self._recent = _merged(self._recent, postings)
        if len(self._recent) > min(_RECENT_ENTRIES, len(self._main) // 4):
            self._main, self._recent = _merged(self._main, self._recent), np.empty(0, np.uint64)

    def count(self, entries: Sequence[int]) -> int:
        """How many postings these entries have."""
        starts = np.array(entries, np.uint64) << 32
        ends = starts | 0xFFFF_FFFF
        return sum(
            sum((each.searchsorted(ends) - each.searchsorted(starts)).tolist())
            for each in (self._main, self._recent)
            if len(each)
        )

    def find(self, entries: Sequence[int], *, width: int = 1) -> Hits:
        """The postings of `width` consecutive values from each of `entries` on."""
        bounds = np.array([edge for e in entries for edge in (e << 32, (e + width << 32) - 1)], np.uint64)
        pieces = []
        for postings in (self._main, self._recent) if len(self._recent) else (self._main,):
            edges = postings.searchsorted(bounds).tolist()
            pieces += [postings[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        found = np.concatenate(pieces or [self._recent[:0]]).view("<u4")
        positions = np.array([*range(len(entries))] * (2 if len(self._recent) else 1), np.intp)
        return Hits(found[::2].astype(np.intp), positions.repeat([*map(len, pieces)]), found[1::2])


def _merged(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint64]:
    if not len(first):
        return second
    both = np.concatenate([first, second])
    both.sort(kind="stable")  # It finds the two sorted runs, and merges them in one pass.
    return both

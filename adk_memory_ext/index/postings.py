"""An inverted index in two sorted arrays: a large one, and a small one that takes additions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Rows, ranges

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

    def counts(self, entries: NDArray[np.integer]) -> Rows:
        """How many postings each entry has. It is quickest if they are in order."""
        starts = entries.astype(np.uint64) << 32
        ends = starts | 0xFFFF_FFFF
        main, recent = (
            each.searchsorted(ends) - each.searchsorted(starts) for each in (self._main, self._recent)
        )
        return main + recent

    def find(self, entries: Sequence[int] | NDArray[np.integer], *, width: int = 1) -> Hits:
        """The postings of `width` consecutive values from each of `entries` on."""
        firsts = np.asarray(entries, np.uint64) << 32
        lasts = firsts + ((width << 32) - 1)
        pieces, positions = [], []
        for postings in (self._main, self._recent) if len(self._recent) else (self._main,):
            starts = postings.searchsorted(firsts)
            lengths = postings.searchsorted(lasts) - starts
            pieces.append(postings.take(ranges(starts, lengths)))
            positions.append(np.arange(len(firsts)).repeat(lengths))
        found = np.concatenate(pieces).view("<u4")
        return Hits(found[::2].astype(np.intp), np.concatenate(positions), found[1::2])


def _merged(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint64]:
    if not len(first):
        return second
    both = np.concatenate([first, second])
    both.sort(kind="stable")  # It finds the two sorted runs, and merges them in one pass.
    return both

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


_NO_HITS = Hits(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.uint32))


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

    def find(self, entries: Sequence[int], *, width: int = 1) -> Hits:
        """The postings of `width` consecutive values from each of `entries` on."""
        bounds = np.array([edge for e in entries for edge in (e << 32, (e + width << 32) - 1)], np.uint64)
        pieces: list[memoryview] = []
        positions, lengths = [], []
        for postings in (self._main, self._recent) if len(self._recent) else (self._main,):
            view = postings.data
            for position, (start, end) in enumerate(postings.searchsorted(bounds).reshape(-1, 2).tolist()):
                if start < end:
                    pieces.append(view[start:end])
                    positions.append(position)
                    lengths.append(end - start)
        if not pieces:
            return _NO_HITS
        found = np.frombuffer(b"".join(pieces), "<u4")
        return Hits(found[::2].astype(np.intp), np.array(positions).repeat(lengths), found[1::2])


def _merged(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint64]:
    if not len(first):
        return second
    both = np.concatenate([first, second])
    both.sort(kind="stable")  # It finds the two sorted runs, and merges them in one pass.
    return both

"""An inverted index in two sorted arrays: a large one, and a small one that takes additions."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Rows, ranges

# A posting is one integer: its entry, then this bit if its row may be a statement, then its row.
STATEMENT = 1 << 30
_ENTRY_SHIFT = 31
_BELOW_ENTRY, _ROW = (1 << _ENTRY_SHIFT) - 1, STATEMENT - 1
_RECENT_ENTRIES = 16_384
_Spans = tuple[
    NDArray[np.int64], Rows, Rows
]  # A sorted array, and the starts and lengths of stretches in it.


class Postings:
    """Finds the rows that hold a 32-bit entry. Rows that are no longer live are found too."""

    def __init__(self) -> None:
        self._runs = [np.empty(0, np.int64)]

    @property
    def nbytes(self) -> int:
        return sum(run.nbytes for run in self._runs)

    def add(self, entries: NDArray[np.uint32], rows: NDArray[np.int32] | int) -> None:
        postings = np.left_shift(entries, _ENTRY_SHIFT, dtype=np.int64)
        postings |= rows
        postings.sort()
        main, *recent = self._runs
        added = _merged(recent[0], postings) if recent else postings
        is_large = len(added) > min(_RECENT_ENTRIES, len(main) // 4)
        self._runs = [_merged(main, added)] if is_large else [main, added]

    def has(self, entry: int) -> bool:
        """Several times as quick as `find`."""
        for run in self._runs:
            at = run.searchsorted(entry << _ENTRY_SHIFT)
            if at < len(run) and run.item(at) >> _ENTRY_SHIFT == entry:
                return True
        return False

    def find(self, entries: Sequence[int] | NDArray[np.uint32]) -> tuple[Rows, Rows]:
        """The row of each posting, and which of `entries` found it."""
        firsts = np.array(entries, np.int64) << _ENTRY_SHIFT
        return _rows_in(self._spans(firsts, firsts | _BELOW_ENTRY))

    def find_statements(self, firsts: Rows, lasts: Rows, most: Floats) -> tuple[Rows, Rows]:
        """As `find`, for ranges of entries. A range with more than `most` postings is left out."""
        spans = self._spans(firsts << _ENTRY_SHIFT | STATEMENT, lasts << _ENTRY_SHIFT | _BELOW_ENTRY)
        is_wanted = reduce(add, [lengths for _, _, lengths in spans]) <= most
        return _rows_in([(run, starts, lengths * is_wanted) for run, starts, lengths in spans])

    def count_statements(self, firsts: Rows, lasts: Rows) -> Rows:
        spans = self._spans(firsts << _ENTRY_SHIFT | STATEMENT, lasts << _ENTRY_SHIFT | _BELOW_ENTRY)
        return reduce(add, [lengths for _, _, lengths in spans])

    def _spans(self, firsts: Rows, lasts: Rows) -> list[_Spans]:
        return [
            (run, starts := run.searchsorted(firsts), run.searchsorted(lasts) - starts) for run in self._runs
        ]


def _rows_in(spans: list[_Spans]) -> tuple[Rows, Rows]:
    (run, starts, lengths), *recent = spans
    places, which = ranges(starts, lengths)
    found = run[places]
    for run, starts, lengths in recent:
        if np.count_nonzero(lengths):
            places, others = ranges(starts, lengths)
            found, which = np.concatenate([found, run[places]]), np.concatenate([which, others])
    return found & _ROW, which


def _merged(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    if not len(first):
        return second
    both = np.concatenate([first, second])
    both.sort(kind="stable")  # It finds the two sorted runs, and merges them in one pass.
    return both

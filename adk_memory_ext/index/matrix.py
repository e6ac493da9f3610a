"""One scope's vectors, for exact search."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..backends.stores.base import VECTOR_TAG_BYTES
from .arrays import Rows, grown, ranges

# Components are whole numbers and every sum stays below 2**24, where float32 is exact. So a similarity is the
# same in whatever order BLAS adds, and a warm index ranks exactly as a cold one.
SCALE = 4_000
_ROWS_AT_ONCE = 1_024


class VectorMatrix:
    """A matrix with a row for each of the index's. A passage with no vector has zeros."""

    def __init__(self) -> None:
        self.matrix = np.zeros((0, 0), np.float32)
        self.held = np.zeros(0, bool)
        self.total = np.zeros(0)
        """The sum of the live vectors."""
        self.count = 0

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + self.held.nbytes + self.total.nbytes

    def put(self, firsts: Rows, counts: Rows, blobs: Sequence[bytes], capacity: int) -> None:
        """Takes each new memory's first row, number of passages and blob. One of another size is passed over."""
        sizes = np.array([len(blob) - VECTOR_TAG_BYTES for blob in blobs])
        if not self.matrix.size:
            dimension = max(int(sizes.max() // counts[sizes.argmax()]) // 2, 0)
            self.matrix, self.total = np.zeros((0, dimension), np.float32), np.zeros(dimension)
        self.grow(capacity)
        fitting = ((sizes > 0) & (sizes == counts * 2 * self.matrix.shape[1])).nonzero()[0]
        for start in range(0, len(fitting), _ROWS_AT_ONCE):
            batch = fitting[start : start + _ROWS_AT_ONCE]
            rows = ranges(firsts[batch], counts[batch])
            halves = np.frombuffer(b"".join([blobs[at][VECTOR_TAG_BYTES:] for at in batch.tolist()]), "<f2")
            self.matrix[rows] = scaled(halves).reshape(len(rows), -1)
            self.held[rows] = True

    def grow(self, capacity: int) -> None:
        if self.matrix.shape[1] and len(self.matrix) < capacity:
            self.matrix, self.held = grown(self.matrix, capacity), grown(self.held, capacity)

    def keep(self, rows: Rows) -> None:
        """Keeps these rows alone, none of them counted in."""
        if self.matrix.size:
            self.matrix, self.held = self.matrix[rows], self.held[rows]
            self.total, self.count = np.zeros_like(self.total), 0

    def count_in(self, rows: Rows, sign: int) -> None:
        """Adds rows to the total or, with a `sign` of -1, takes them out."""
        if self.matrix.size:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                self.total += sign * self.matrix[rows[start : start + _ROWS_AT_ONCE]].sum(axis=0)
            self.count += sign * int(self.held[rows].sum())


def scaled(unit: NDArray[np.floating]) -> NDArray[np.float32]:
    whole = unit.astype(np.float32)
    whole *= SCALE
    return whole.round(out=whole)

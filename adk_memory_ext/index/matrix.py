"""One scope's vectors, for exact search."""

from collections.abc import Sequence

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from ..backends.stores.base import VECTOR_TAG_BYTES
from .arrays import Floats, Mask, Rows, grown, ranges
from .reading import MOST_STATEMENTS

# Components are whole numbers and every sum stays below 2**24, where float32 is exact. So a similarity is the
# same in whatever order BLAS adds, and a warm index ranks exactly as a cold one.
SCALE = 4_000
# Vectors are held in 16 bits, and widened for BLAS in blocks that stay in the processor's cache.
_AT_ONCE = 256


class VectorMatrix:
    """A passage may have no vector, one of the whole, or that and one for each of its statements.

    A stored blob does not say how long its vectors are, so it waits until the first query does.

    Attributes:
        owners: The index's row for each vector.
        whole: Which vectors are of a whole passage.
        total: The sum of the live vectors of whole passages, of which there are `count`.
    """

    def __init__(self) -> None:
        self.size = self.count = 0
        self.owners = np.zeros(0, np.int32)
        self.whole = np.zeros(0, bool)
        self.total = np.zeros(0)
        self._matrix = np.zeros((0, 0), np.int16)
        self._counted = np.zeros(0, bool)
        self._waiting: dict[int, bytes] = {}
        self._waiting_bytes = 0

    @property
    def nbytes(self) -> int:
        arrays = (self._matrix, self.owners, self.whole, self._counted, self.total)
        return sum(array.nbytes for array in arrays) + self._waiting_bytes

    def put(self, firsts: Rows, blobs: Sequence[bytes]) -> None:
        """Takes each new memory's first row and its blob."""
        self._waiting.update(
            (first, blob) for first, blob in zip(firsts.tolist(), blobs, strict=True) if blob
        )
        self._waiting_bytes += sum(map(len, blobs))

    def keep(self, rows: Rows) -> None:
        """Follows the index, in which `rows` alone remain, numbered from 1."""
        numbers = dict(zip(rows.tolist(), range(1, len(rows) + 1), strict=True))
        self._waiting = {numbers[row]: blob for row, blob in self._waiting.items() if row in numbers}
        self._waiting_bytes = sum(map(len, self._waiting.values()))
        kept = np.isin(self.owners[: self.size], rows).nonzero()[0]
        self.owners = (rows.searchsorted(self.owners[kept]) + 1).astype(np.int32)
        self._matrix, self.whole, self._counted = (
            self._matrix[kept],
            self.whole[kept],
            np.zeros(len(kept), bool),
        )
        self.size, self.count, self.total = len(kept), 0, np.zeros_like(self.total)

    def products(self, query: NDArray[np.float32], headers: NDArray[np.void], live: Mask) -> Floats | None:
        """`SCALE` squared times each vector's cosine with the query, or None if there is none to compare."""
        if not self.size:
            self._matrix, self.total = np.zeros((0, len(query)), np.int16), np.zeros(len(query))
            self.owners = self.owners[:0]
        if len(query) != len(self.total):
            return None
        if self._waiting:
            self._load(headers)
        self._count(live[self.owners[: self.size]] & self.whole[: self.size])
        if not self.count:
            return None
        products, target = np.empty(self.size, np.float32), scaled(query)
        for start in range(0, self.size, _AT_ONCE):
            block = slice(start, min(start + _AT_ONCE, self.size))
            products[block] = self._matrix[block].astype(np.float32) @ target
        return products

    def _load(self, headers: NDArray[np.void]) -> None:
        """A blob that does not hold whole vectors of this length is passed over."""
        width = 2 * len(self.total)
        waiting = [item for item in self._waiting.items() if (len(item[1]) - VECTOR_TAG_BYTES) % width == 0]
        needed = self.size + self._waiting_bytes // width
        self._waiting, self._waiting_bytes = {}, 0
        if needed > len(self.owners):
            for name in ("_matrix", "owners", "whole", "_counted"):
                setattr(self, name, grown(getattr(self, name)[: self.size], needed + needed // 8))
        for batch in sliced(waiting, _AT_ONCE):
            firsts = np.array([first for first, _ in batch])
            counts = np.array([len(blob) - VECTOR_TAG_BYTES for _, blob in batch]) // width
            halves = np.frombuffer(b"".join([blob[VECTOR_TAG_BYTES:] for _, blob in batch]), "<f2")
            block = slice(self.size, self.size + counts.sum())
            self._matrix[block] = scaled(halves).reshape(-1, width // 2)
            self.owners[block], self.whole[block] = rows_of_vectors(
                headers, firsts.repeat(counts), ranges(np.zeros_like(counts), counts)
            )
            self.size = int(block.stop)

    def _count(self, wanted: Mask) -> None:
        changed = (wanted != self._counted[: self.size]).nonzero()[0]
        for rows in sliced(changed, _AT_ONCE):
            self.total += np.where(wanted[rows], 1.0, -1.0) @ self._matrix[rows]
        self._counted[changed], self.count = wanted[changed], int(np.count_nonzero(wanted))


def rows_of_vectors(headers: NDArray[np.void], firsts: Rows, numbers: Rows) -> tuple[Rows, Mask]:
    """Which passage each vector belongs to, given its memory's first row and its number; and if it is of the whole.

    The vectors after those of the passages are of the first passage's statements. Any more are given row 0.
    """
    passages = headers["passages"][firsts].astype(np.intp)
    whole = numbers < passages
    return np.where(whole, firsts + numbers, firsts * (numbers < passages + MOST_STATEMENTS)), whole


def scaled(unit: NDArray[np.floating]) -> NDArray[np.float32]:
    whole = unit.astype(np.float32)
    whole *= SCALE
    return whole.round(out=whole)

"""One scope's vectors, for exact search."""

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

import numpy as np
from more_itertools import chunked, sliced
from numpy.typing import NDArray

from ..backends.stores.base import VECTOR_TAG_BYTES
from .arrays import Floats, Mask, Rows, extended, held_bytes, ranges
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
        self.count = self.nbytes = 0
        self.owners = np.zeros(0, np.intp)
        self.whole = np.zeros(0, bool)
        self.total = np.zeros(0)
        self._matrix = np.zeros((0, 0), np.int16)
        self._counted = np.zeros(0, bool)
        self._waiting: dict[int, bytes] = {}

    def put(self, firsts: Rows, blobs: Sequence[bytes]) -> None:
        """Takes each new memory's first row and its blob."""
        self._waiting.update(filter(itemgetter(1), zip(firsts.tolist(), blobs, strict=True)))
        self.nbytes += sum(map(len, blobs))

    def keep(self, rows: Rows) -> None:
        """Follows the index, in which `rows` alone remain, numbered from 1."""
        numbers = dict(zip(rows.tolist(), range(1, len(rows) + 1), strict=True))
        self._waiting = {numbers[row]: blob for row, blob in self._waiting.items() if row in numbers}
        kept = np.isin(self.owners, rows)
        self.owners = rows.searchsorted(self.owners[kept]) + 1
        self._matrix, self.whole = self._matrix[kept], self.whole[kept]
        self._counted, self.total = np.zeros(len(self.whole), bool), np.zeros_like(self.total)
        self._measure()

    def products(self, query: NDArray[np.float32], headers: NDArray[np.void], live: Mask) -> Floats | None:
        """`SCALE` squared times each vector's cosine with the query, or None if there is none to compare."""
        if not len(self.owners):
            self._matrix, self.total = np.zeros((0, len(query)), np.int16), np.zeros(len(query))
        if len(query) != len(self.total):
            return None
        if self._waiting:
            self._load(headers)
        wanted = live[self.owners] & self.whole
        for rows in sliced((wanted != self._counted).nonzero()[0], _AT_ONCE):
            self.total += np.where(wanted[rows], 1.0, -1.0) @ self._matrix[rows]
        self._counted, self.count = wanted, int(np.count_nonzero(wanted))
        if not self.count:
            return None
        target = scaled(query)
        return np.concatenate([block.astype(np.float32) @ target for block in sliced(self._matrix, _AT_ONCE)])

    def _load(self, headers: NDArray[np.void]) -> None:
        """A blob that does not hold whole vectors of this length is passed over."""
        waiting, self._waiting, width = self._waiting, {}, 2 * len(self.total)
        counts, odd_bytes = np.divmod(np.array([*map(len, waiting.values())]) - VECTOR_TAG_BYTES, width)
        counts[odd_bytes > 0] = 0
        numbers, which = ranges(np.zeros_like(counts), counts)
        owners, whole = rows_of_vectors(headers, np.array([*waiting])[which], numbers)
        end = len(self.owners)
        self.owners, self.whole = extended(self.owners, owners), extended(self.whole, whole)
        self._counted = np.append(self._counted, np.zeros_like(whole))
        self._matrix = extended(self._matrix, np.broadcast_to(np.int16(0), (len(owners), width // 2)))
        for blobs in chunked(compress(waiting.values(), counts), _AT_ONCE):
            halves = np.frombuffer(b"".join([blob[VECTOR_TAG_BYTES:] for blob in blobs]), "<f2")
            start, end = end, end + halves.nbytes // width
            self._matrix[start:end] = scaled(halves).reshape(-1, width // 2)
        self._measure()

    def _measure(self) -> None:
        arrays = (self._matrix, self.owners, self.whole, self._counted, self.total)
        self.nbytes = sum(held_bytes(each) for each in arrays) + sum(map(len, self._waiting.values()))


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

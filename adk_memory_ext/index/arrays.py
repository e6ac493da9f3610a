"""The array types that searching passes around, and a few operations that NumPy lacks."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]
T = TypeVar("T", bound=np.generic)


def extended(array: NDArray[T], more: NDArray[np.generic]) -> NDArray[T]:
    """`array` with `more` appended. The result is a view of a buffer with room for the next few."""
    buffer, end = array.base, len(array) + len(more)
    if buffer is None or len(buffer) < end:
        buffer = np.empty((end + 4 + end // 8, *array.shape[1:]), array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : end] = more
    return buffer[:end]


def held_bytes(array: NDArray[np.generic]) -> int:
    return (array if array.base is None else array.base).nbytes


def nth_highest(values: Floats, n: int) -> float:
    values = values.copy()
    values.partition(-n)
    return float(values[-n])


def ranges(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> tuple[Rows, Rows]:
    """The numbers of several ranges, one range after another, and which range each is of."""
    which = np.arange(len(lengths)).repeat(lengths)
    numbers = np.arange(len(which))
    numbers += (starts + lengths - lengths.cumsum(dtype=np.intp))[which]
    return numbers, which

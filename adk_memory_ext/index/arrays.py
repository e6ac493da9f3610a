"""The array types that searching passes around, and a few operations that NumPy lacks."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]
T = TypeVar("T", bound=np.generic)


def grown(array: NDArray[T], length: int) -> NDArray[T]:
    """A copy that is filled up with zeros to `length`."""
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def nth_highest(values: Floats, n: int) -> float:
    values = values.copy()
    values.partition(-n)
    return float(values[-n])


def ranges(starts: NDArray[np.integer], lengths: Rows) -> Rows:
    """The numbers of several ranges, one range after another."""
    ends = lengths.cumsum()
    return np.asarray((starts - ends + lengths).repeat(lengths) + np.arange(lengths.sum()), np.intp)

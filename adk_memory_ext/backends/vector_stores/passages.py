"""From a matrix for each memory to the flat, bounded batches that vendors take."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Matrices = Mapping[int, NDArray[np.float32]]

# A number in JSON, with its sign, exponent and separator; and the id and metadata of one record.
_NUMBER_BYTES, _RECORD_BYTES = 25, 300


class Passage(NamedTuple):
    key: int
    number: int
    vector: list[float]


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def dimensions_of(vectors: Matrices) -> int:
    return int(next(iter(vectors.values())).shape[1])


def passage_batches(vectors: Matrices, *, max_records: int, max_bytes: int) -> Iterator[list[Passage]]:
    """Every passage, in batches that keep to both limits when sent as JSON."""
    fit = max_bytes // (dimensions_of(vectors) * _NUMBER_BYTES + _RECORD_BYTES)
    passages = (
        Passage(key, number, row.tolist())
        for key, matrix in vectors.items()
        for number, row in enumerate(matrix)
    )
    return batched(passages, max(1, min(max_records, fit)))


def keys_by_length(vectors: Matrices) -> dict[int, list[str]]:
    """Groups keys by their number of passages, from which on an earlier version's must go.

    The keys are text, because some vendors hold every number as a float.
    """
    groups: dict[int, list[str]] = {}
    for key, matrix in vectors.items():
        groups.setdefault(len(matrix), []).append(str(key))
    return groups

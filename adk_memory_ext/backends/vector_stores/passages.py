"""From a matrix for each memory to the flat, bounded batches that vendors take."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

Matrices = Mapping[int, NDArray[np.float32]]

# A number in JSON, with its sign, exponent and separator; and the id and metadata of one record.
_NUMBER_BYTES, _RECORD_BYTES = 25, 300


class Passage(NamedTuple):
    key: int
    number: int
    vector: list[float]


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
    return chunked(passages, max(1, min(max_records, fit)))


def keys_by_length(vectors: Matrices) -> dict[int, list[str]]:
    """Groups keys by their number of passages, from which on an earlier version's must go.

    The keys are text, because some vendors hold every number as a float.
    """
    groups: dict[int, list[str]] = {}
    for key, matrix in vectors.items():
        groups.setdefault(len(matrix), []).append(str(key))
    return groups

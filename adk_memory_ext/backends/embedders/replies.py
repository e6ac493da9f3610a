"""What the embedders that call an API share: the check of a reply."""

from collections.abc import Sequence

import numpy as np

from ...model.errors import BackendError
from .base import Vector


def unit_vectors(name: str, rows: Sequence[Sequence[float] | None], *, texts: int) -> list[Vector]:
    """Scales each row to length 1. A reply that cannot be matched to its texts is an error."""
    if len(rows) != texts:
        raise BackendError(f"{name} returned {len(rows)} vectors for {texts} texts; check the model's name")
    vectors = [np.asarray(row or (), dtype=np.float32) for row in rows]
    lengths = [float(np.linalg.norm(vector)) for vector in vectors]
    if not all(0 < length < np.inf for length in lengths):
        raise BackendError(f"{name} returned a vector that is empty or not finite; try again")
    return [vector / length for vector, length in zip(vectors, lengths, strict=True)]

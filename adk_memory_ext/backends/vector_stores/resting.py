"""Keeps a vector store that hangs from costing every search and every write a timeout."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from ...model.errors import BackendError
from .base import Match, VectorStore
from .passages import Matrices

_SLOW_SECONDS = 1.0
_REST_FACTOR = 3


class RestingVectorStore(VectorStore):
    """After a failure that took long to come, fails at once for a few times as long."""

    def __init__(self, inner: VectorStore) -> None:
        self.inner, self.name = inner, inner.name
        self._rest = (0.0, 0.0)

    def upsert(self, scope: str, vectors: Matrices) -> None:
        with self._unless_resting():
            self.inner.upsert(scope, vectors)

    def delete(self, scope: str, keys: Collection[int]) -> None:
        with self._unless_resting():
            self.inner.delete(scope, keys)

    def clear(self, scope: str) -> None:
        with self._unless_resting():
            self.inner.clear(scope)

    def query(self, scope: str, vector: NDArray[np.float32], limit: int) -> list[Match]:
        with self._unless_resting():
            return self.inner.query(scope, vector, limit)

    def close(self) -> None:
        self._rest = (0.0, 0.0)
        self.inner.close()

    @contextmanager
    def _unless_resting(self) -> Iterator[None]:
        start, (since, until) = time.monotonic(), self._rest
        if since <= start < until:  # A copy on another machine may have an earlier clock.
            raise BackendError(f"{self.name} timed out a moment ago; try again shortly")
        try:
            yield
        except BackendError:
            if (took := time.monotonic() - start) >= _SLOW_SECONDS:
                self._rest = (start, start + took * (1 + _REST_FACTOR))
            raise

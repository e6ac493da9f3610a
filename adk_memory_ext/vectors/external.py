"""A vector store as the service uses it: on threads of its own, and left alone for a while if it hangs."""

import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..backends.exit_gate import before_exit
from ..backends.vector_stores.base import Match, VectorStore
from ..ledger.database import Database
from ..model.digests import digest_bytes
from ..model.errors import BackendError
from ..runtime.breaker import CircuitBreaker
from ..runtime.workers import Workers
from .embedding import MODEL_SETTING, PREFIX_SETTING

T = TypeVar("T")

_THREADS = 16
_SLOW_SECONDS = 1.0
"""A failure that comes sooner costs a turn little, so the next call may try again."""
_REST_FACTOR = 3
"""The rest is this many times as long as the failed call took."""


def own_scope(settings: Mapping[str, str], scope: str) -> str:
    """What a database calls a scope in a vector store, where another database may have the same app and user."""
    return (
        digest_bytes(settings[PREFIX_SETTING], scope, size=16).hex() if PREFIX_SETTING in settings else scope
    )


class ExternalVectors:
    """Its methods are those of `VectorStore`, awaited."""

    def __init__(
        self, store: VectorStore, database: Database, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._store, self._database, self._clock = store, database, clock
        self._workers = Workers(_THREADS, "adk-memory-vector-store")
        self._breaker = CircuitBreaker(_SLOW_SECONDS, clock=clock)

    async def upsert(self, scope: str, vectors: dict[int, NDArray[np.float32]]) -> None:
        await self._call(self._store.upsert, scope, vectors)

    async def delete(self, scope: str, keys: list[int]) -> None:
        await self._call(self._store.delete, scope, keys)

    async def clear(self, scope: str) -> None:
        await self._call(self._store.clear, scope)

    async def query(self, scope: str, vector: NDArray[np.float32], limit: int) -> list[Match]:
        return await self._call(self._store.query, scope, vector, limit) or []

    async def close(self) -> None:
        self._breaker.close()
        await self._workers.run(self._store.close)

    async def _call(self, method: Callable[..., T], scope: str, *args: Any) -> T | None:
        if MODEL_SETTING not in (settings := self._database.settings):
            settings = await self._database.read(scope, self._database.store.settings)
        if MODEL_SETTING not in settings:
            return None  # Nothing has been embedded, so whatever is under that scope is another database's.
        return await self._workers.run(self._guarded, method, own_scope(settings, scope), *args)

    def _guarded(self, method: Callable[..., T], *args: Any) -> T:
        with before_exit(), self._breaker.attempt():
            began = self._clock()
            try:
                return method(*args)
            except BackendError:
                if (took := self._clock() - began) >= _SLOW_SECONDS:
                    reason = f"{self._store.name} timed out a moment ago; try again shortly"
                    self._breaker.open(reason, rest=took * _REST_FACTOR)
                raise

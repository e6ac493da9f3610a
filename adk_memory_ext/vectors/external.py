"""A vector store as the service uses it: on threads of its own, and left alone for a while if it hangs."""

from collections.abc import Callable, Mapping
from time import monotonic
from typing import TypeVar

from ..backends.vector_stores.base import VectorStore
from ..ledger.database import Database
from ..model.digests import digest_bytes
from ..model.errors import BackendError
from ..runtime.breaker import CircuitBreaker
from ..runtime.gates import exit_gate
from ..runtime.workers import Workers
from .blobs import unpack
from .embedding import DIMENSION_SETTING, MODEL_SETTING, PREFIX_SETTING

T = TypeVar("T")

_THREADS = 16
_SLOW_SECONDS = 1.0
"""A failure that comes sooner costs a turn little, so the next call may try again."""
_REST_FACTOR = 3
"""The rest is this many times as long as the failed call took."""


def own_scope(settings: Mapping[str, str], scope: str) -> str:
    """What a database calls a scope in a vector store, where another database may have the same app and user."""
    # One that has never had a vector must not reach those of a database from before there were prefixes.
    prefix = settings.get(PREFIX_SETTING) if MODEL_SETTING in settings else "unused"
    return digest_bytes(prefix, scope, size=16).hex() if prefix else scope


class ExternalVectors:
    def __init__(self, store: VectorStore, database: Database) -> None:
        self.store, self._database = store, database
        self._workers = Workers(_THREADS, "adk-memory-vector-store")
        self._breaker = CircuitBreaker()

    async def call(self, method: Callable[..., T], scope: str, *args: object) -> T:
        """Runs a method of `store` on this database's own part of it."""
        if MODEL_SETTING not in (settings := self._database.settings):
            settings = await self._database.read(scope, self._database.store.settings)
        await self._breaker.check()
        return await self._workers.run(self._timed, method, own_scope(settings, scope), *args)

    async def send(self, scope: str, blobs: Mapping[int, bytes | None], tags: tuple[bytes, ...]) -> None:
        """Sends the rows' vectors that start with one of `tags`. A blob that is empty or a bare tag is a removal."""
        if gone := [key for key, blob in blobs.items() if blob in (b"", *tags)]:
            await self.call(self.store.delete, scope, gone)
        if ready := {
            k: blob for k, blob in blobs.items() if blob and blob.startswith(tags) and blob not in tags
        }:
            settings = await self._database.read(scope, self._database.store.settings)
            matrices = {key: unpack(blob, int(settings[DIMENSION_SETTING])) for key, blob in ready.items()}
            await self.call(self.store.upsert, scope, matrices)

    async def close(self) -> None:
        self._breaker.close()
        await self._workers.run(self.store.close)

    def _timed(self, method: Callable[..., T], *args: object) -> T:
        self._breaker.raise_if_open()
        began = monotonic()
        try:
            with exit_gate:
                return method(*args)
        except BackendError:
            if (took := monotonic() - began) >= _SLOW_SECONDS:
                error = BackendError(f"{self.store.name} timed out a moment ago; try again shortly")
                self._breaker.open(error, rest=took * _REST_FACTOR)
            raise

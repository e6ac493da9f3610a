"""A vector store as the service uses it: on threads of its own, and left alone for a while if it hangs."""

from collections.abc import Callable, Mapping
from time import monotonic
from typing import Concatenate, ParamSpec, TypeVar

from ..backends.vector_stores.base import VectorStore
from ..ledger.database import Database
from ..model.digests import digest_bytes
from ..model.errors import BackendError
from ..runtime.breaker import CircuitBreaker
from ..runtime.exit_gate import before_exit
from ..runtime.workers import Workers
from .embedding import MODEL_SETTING, PREFIX_SETTING

T = TypeVar("T")
P = ParamSpec("P")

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

    async def call(
        self, method: Callable[Concatenate[str, P], T], scope: str, *args: P.args, **options: P.kwargs
    ) -> T:
        """Runs a method of `store` on this database's own part of it."""

        def timed() -> T:
            self._breaker.raise_if_open()
            began = monotonic()
            try:
                with before_exit():
                    return method(own_scope(settings, scope), *args, **options)
            except BackendError:
                if (took := monotonic() - began) >= _SLOW_SECONDS:
                    error = BackendError(f"{self.store.name} timed out a moment ago; try again shortly")
                    self._breaker.open(error, rest=took * _REST_FACTOR)
                raise

        if MODEL_SETTING not in (settings := self._database.settings):
            settings = await self._database.read(scope, self._database.store.settings)
        await self._breaker.check()
        return await self._workers.run(timed)

    async def close(self) -> None:
        self._breaker.close()
        await self._workers.run(self.store.close)

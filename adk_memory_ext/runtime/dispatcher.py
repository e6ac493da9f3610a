"""The way from a service's event loops to its blocking store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from ..model.errors import BackendError
from .breaker import CircuitBreaker
from .timeouts import Allowance
from .workers import Workers

T = TypeVar("T")

_THREADS = 32
_READERS_OF_A_SCOPE = 4  # One of them at a time has its index, and the others read the rows that they found.
_SHARE_OF_TIMEOUT = 0.9  # The rest is for giving up, so that a call has ended by its timeout.

_calls: ContextVar["dict[Dispatcher, Allowance] | None"] = ContextVar("calls", default=None)


class UnavailableError(BackendError):
    """A store's word that other calls would fail as this one did.

    Attributes:
        probe: Blocks, and raises `BackendError` while that is still so.
        hangs: Whether the probe is likely to take a whole timeout.
        writes_only: Whether reads still work.
    """

    def __init__(
        self, message: str, probe: Callable[[], object] = bool, hangs: bool = False, writes_only: bool = False
    ) -> None:
        super().__init__(message)
        self.probe, self.hangs, self.writes_only = probe, hangs, writes_only


class Dispatcher:
    """Runs work on one service's own threads, of which no scope takes all.

    Writes have threads apart, so that no read waits while they wait for a lock. A call raises `BackendError`
    once it has waited for `timeout` seconds, or at once during an outage.
    """

    def __init__(self, timeout: float) -> None:
        self._seconds = timeout * _SHARE_OF_TIMEOUT
        self._readers = Workers(_THREADS, "adk-memory", per_key=_READERS_OF_A_SCOPE)
        self._writers = Workers(_THREADS, "adk-memory-writer")
        self._down, self._locked = CircuitBreaker(), CircuitBreaker()

    async def read(self, scope: str, function: Callable[..., T], *args: object) -> T:
        """Runs a function that reads the store. `scope` is empty for work on no one scope."""
        return await self._run(self._readers, scope, partial(function, *args), self._down)

    async def run_serialized(self, scope: str, function: Callable[..., T], *args: object) -> T:
        """Runs a function that writes to the store, after the scope's earlier ones."""
        return await self._run(self._writers, scope, partial(function, *args), self._down, self._locked)

    @contextmanager
    def one_call(self) -> Iterator[None]:
        """Has the reads and writes inside the block share one timeout, rather than have one each."""
        call = {self: self._allowance()}
        token = _calls.set(call)
        try:
            yield
        finally:
            _calls.reset(token)
            call.clear()  # For the tasks that it has started, which go on.

    def close(self) -> None:
        """Forgets an outage, which ends its probing."""
        self._down.close()
        self._locked.close()

    def _allowance(self) -> Allowance:
        return (_calls.get() or {}).get(self) or Allowance(self._seconds)

    async def _run(self, workers: Workers, scope: str, work: Callable[[], T], *breakers: CircuitBreaker) -> T:
        def unless_down() -> T:
            for breaker in breakers:  # One may have opened while this was in the queue.
                breaker.raise_if_open()
            try:
                return work()
            except UnavailableError as error:
                breaker = self._locked if error.writes_only else self._down
                breaker.open(BackendError(str(error)), error.probe, hangs=error.hangs)
                raise BackendError(str(error)) from error.__cause__

        for breaker in breakers:
            await breaker.check()
        return await workers.run_for(scope, self._allowance(), unless_down)

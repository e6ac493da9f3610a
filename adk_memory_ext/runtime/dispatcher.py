"""The way from a service's event loops to its blocking store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from ..model.errors import BackendError
from .outage import Outage, UnavailableError
from .process import PerProcess
from .timeouts import Allowance
from .workers import Workers

T = TypeVar("T")

_THREADS = 32
_READERS_OF_A_SCOPE = 4  # One of them at a time has its index, and the others read the rows that they found.
_SHARE_OF_TIMEOUT = 0.9  # The rest is for giving up, so that a call has ended by its timeout.

_calls: ContextVar["dict[Dispatcher, Allowance] | None"] = ContextVar("calls", default=None)


class Dispatcher:
    """Runs work on one service's own threads, of which no scope takes all.

    Writes have threads apart, so that no read waits while they wait for a lock. A call raises `BackendError`
    once it has waited for `timeout` seconds, or at once during an outage.
    """

    def __init__(self, timeout: float) -> None:
        self._seconds = timeout * _SHARE_OF_TIMEOUT
        self._readers = Workers(_THREADS, "adk-memory", per_key=_READERS_OF_A_SCOPE)
        self._writers = Workers(_THREADS, "adk-memory-writer")
        self._outage = PerProcess(Outage)

    async def read(self, scope: str, function: Callable[..., T], *args: object) -> T:
        """Runs a function that reads the store. `scope` is empty for work on no one scope."""
        return await self._run(self._readers, scope, partial(function, *args), write=False)

    async def run_serialized(self, scope: str, function: Callable[..., T], *args: object) -> T:
        """Runs a function that writes to the store, after the scope's earlier ones."""
        return await self._run(self._writers, scope, partial(function, *args), write=True)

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
        self._outage.get().end()

    def _allowance(self) -> Allowance:
        return (_calls.get() or {}).get(self) or Allowance(self._seconds)

    async def _run(self, workers: Workers, scope: str, work: Callable[[], T], *, write: bool) -> T:
        def unless_down() -> T:
            outage.check(write=write)  # It may have been found down while this was in the queue.
            try:
                return work()
            except UnavailableError as error:
                outage.begin(error)
                raise BackendError(str(error)) from error.__cause__

        outage = self._outage.get()
        await outage.probe(write=write)
        return await workers.run_for(scope, self._allowance(), unless_down)

"""Bounded sets of threads, one to an owner, so that one owner's slowness never takes another's."""

import asyncio
import contextvars
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ..model.errors import BackendError
from .process import PerProcess
from .timeouts import Allowance, current_allowance

T = TypeVar("T")

_IDLE_SECONDS = 5.0
"""An idle thread ends after this long, so an owner that is dropped without `close` leaves none behind."""
_TIMED_OUT = (
    "The call timed out behind earlier ones, as memory is locked, down or overloaded;"
    " try again, or raise timeout="
)


class Workers:
    """Runs blocking work on at most `limit` threads, in order of arrival, for callers on any event loop.

    Threads start when they are needed, and do not hold up the process's exit. A copy, an unpickled object
    and a forked child each have their own. If a caller is cancelled, work that has begun runs to its end, and
    other work is dropped.

    Args:
        per_key: The most threads that the work of one key takes in `run_for`. The rest of it waits without any.
    """

    def __init__(self, limit: int, name: str, *, per_key: int = 1) -> None:
        self._pool = PerProcess(partial(_Pool, limit, name, per_key))

    def run(self, function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        return self.run_for(object(), Allowance(math.inf), partial(function, *args))

    def run_for(self, key: Hashable, allowance: Allowance, work: Callable[[], T]) -> asyncio.Future[T]:
        """The wait for a thread, and the waits of the work itself, draw on `allowance`.

        If it runs out before the work has begun, the work is never done and the outcome is a `BackendError`.
        """
        job = _Job(key, allowance, work)
        if self._pool.get().put(job) and allowance.seconds < math.inf:
            timer = job.outcome.get_loop().call_later(allowance.seconds, job.give_up)
            job.outcome.add_done_callback(lambda _: timer.cancel())
        return job.outcome


class _Job:
    def __init__(self, key: Hashable, allowance: Allowance, work: Callable[[], Any]) -> None:
        self.key, self._allowance, self._work = key, allowance, work
        self.outcome: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._context, self._queued_at = contextvars.copy_context(), time.monotonic()
        self._claim = threading.Lock()  # Taken by the thread or by `give_up`, whichever comes first.

    def do(self) -> tuple[object, BaseException | None]:
        """The work's result or error."""
        if self.outcome.cancelled() or not self._claim.acquire(blocking=False):
            return None, None
        self._allowance.spend(time.monotonic() - self._queued_at)
        self._context.run(current_allowance.set, self._allowance)
        try:
            return self._context.run(self._work), None
        except StopIteration:  # A future refuses this error, and then never finishes.
            return None, RuntimeError("a function raised StopIteration")
        except BaseException as error:
            return None, error

    def give_up(self) -> None:
        if self._claim.acquire(blocking=False):
            self.settle(None, BackendError(_TIMED_OUT))

    def settle(self, result: object, error: BaseException | None) -> None:
        if self.outcome.done():
            return
        if error is None:
            self.outcome.set_result(result)
        else:
            self.outcome.set_exception(error)


class _Pool:
    """The first `per_key` places in a key's line are admitted: their jobs are running, or next for a thread."""

    def __init__(self, limit: int, name: str, per_key: int) -> None:
        self._limit, self._name, self._per_key = limit, name, per_key
        self._lock = threading.Lock()
        self._ready: SimpleQueue[_Job] = SimpleQueue()
        self._lines: dict[Hashable, deque[_Job]] = {}
        self._threads = self._admitted = 0

    def put(self, job: _Job) -> bool:
        """Returns whether the job has to wait for others."""
        with self._lock:
            if self._threads <= self._admitted and self._threads < self._limit:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._threads += 1
            (line := self._lines.setdefault(job.key, deque())).append(job)
            if len(line) > self._per_key:
                return True
            self._admitted += 1
            self._ready.put(job)
            return self._admitted > self._threads

    def _serve(self) -> None:
        while True:
            try:
                self._run(self._ready.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._threads > self._admitted:
                        self._threads -= 1
                        return

    def _run(self, job: _Job) -> None:
        outcome = job.do()
        with self._lock:
            (line := self._lines[job.key]).remove(job)
            if len(line) >= self._per_key:
                self._ready.put(line[self._per_key - 1])  # At the back, so that keys take turns.
            else:
                self._admitted -= 1
            if not line:
                del self._lines[job.key]
        # This comes last, or the loop would wake up only to wait for the interpreter's lock.
        with suppress(RuntimeError):  # The caller's loop has been closed.
            job.outcome.get_loop().call_soon_threadsafe(job.settle, *outcome)


# Not the loop's default pool: a long import must not starve the rest of the app.
_shared = Workers(32, "adk-memory")


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """`Workers.run`, on threads that the whole process shares. It is for work that waits on no backend."""
    return await _shared.run(function, *args)

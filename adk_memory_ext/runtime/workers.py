"""Bounded sets of threads, one to an owner, so that one owner's slowness never takes another's."""

import asyncio
import contextvars
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ..model.errors import BackendError
from .process import PerProcess
from .timeouts import Allowance, drawing_on

T = TypeVar("T")
_Job = Callable[[], None]

_IDLE_SECONDS = 5.0
"""An idle thread ends after this long, so an owner that is dropped without `close` leaves none behind."""


class Workers:
    """Runs blocking work on at most `limit` threads, in order of arrival, for callers on any event loop.

    Threads start when they are needed, and do not hold up the process's exit. A copy, an unpickled object
    and a forked child each have their own.

    Args:
        per_key: The most threads that the work of one key takes in `run_for`. The rest of it waits without any.
    """

    def __init__(self, limit: int, name: str, *, per_key: int = 1) -> None:
        self._pool = PerProcess(partial(_Pool, limit, name, per_key))

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        future: Future[T] = Future()
        self._pool.get().put(future, _job(future, partial(function, *args)))
        return future

    async def run(self, function: Callable[..., T], *args: Any) -> T:
        """If the caller is cancelled, work that has begun runs to its end, and other work is dropped."""
        return await asyncio.wrap_future(self.submit(function, *args))

    async def run_for(self, key: Hashable, allowance: Allowance, work: Callable[[], T]) -> T:
        """`run`, with the wait for a thread, and the waits of the work itself, drawing on `allowance`.

        Raises:
            BackendError: If the allowance ran out before the work began. It is then never done.
        """

        def begin() -> T:
            allowance.spend(time.monotonic() - queued_at)
            with drawing_on(allowance):
                return work()

        future: Future[T] = Future()
        queued_at, seconds = time.monotonic(), allowance.seconds
        must_wait = self._pool.get().put(key, _job(future, begin))
        result = asyncio.wrap_future(future)
        if must_wait and seconds < math.inf:
            try:
                await asyncio.wait([result], timeout=seconds)
            except asyncio.CancelledError:
                future.cancel()
                result.cancel()
                raise
            if future.cancel():
                raise BackendError(
                    "The call timed out behind earlier ones, as memory is locked, down or overloaded;"
                    " try again, or raise timeout="
                )
        return await result


def _job(future: Future[T], work: Callable[[], T]) -> _Job:
    def fulfil() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except StopIteration:  # An asyncio future refuses this error, and then never finishes.
                future.set_exception(RuntimeError("a function raised StopIteration"))
            except BaseException as error:
                future.set_exception(error)

    return partial(contextvars.copy_context().run, fulfil)


class _Pool:
    """A job is held while its key has `per_key` others admitted. An admitted job is running, or next for a thread."""

    def __init__(self, limit: int, name: str, per_key: int) -> None:
        self._limit, self._name, self._per_key = limit, name, per_key
        self._lock = threading.Lock()
        self._ready: SimpleQueue[tuple[Hashable, _Job]] = SimpleQueue()
        self._held: dict[Hashable, deque[_Job]] = {}
        self._admitted_by_key: dict[Hashable, int] = {}
        self._threads = self._admitted = 0

    def put(self, key: Hashable, job: _Job) -> bool:
        """Returns whether the job has to wait for others."""
        with self._lock:
            if (count := self._admitted_by_key.get(key, 0)) == self._per_key:
                self._held.setdefault(key, deque()).append(job)
                return True
            if self._threads <= self._admitted and self._threads < self._limit:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._threads += 1
            self._admitted_by_key[key] = count + 1
            self._admitted += 1
            self._ready.put((key, job))
            return self._admitted > self._threads

    def _serve(self) -> None:
        while True:
            try:
                self._run(*self._ready.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._threads > self._admitted:
                        self._threads -= 1
                        return

    def _run(self, key: Hashable, job: _Job) -> None:
        job()
        with self._lock:
            if held := self._held.get(key):
                self._ready.put((key, held.popleft()))  # At the back, so that keys take turns.
                if not held:
                    del self._held[key]
                return
            self._admitted -= 1
            if others := self._admitted_by_key.pop(key) - 1:
                self._admitted_by_key[key] = others


# Not the loop's default pool: a long import must not starve the rest of the app.
_shared = Workers(32, "adk-memory")


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """`Workers.run`, on threads that the whole process shares. It is for work that waits on no backend."""
    return await _shared.run(function, *args)

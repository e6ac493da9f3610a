"""Bounded sets of threads, one to an owner, so that one owner's slowness never takes another's."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from .process import PerProcess

T = TypeVar("T")

_IDLE_SECONDS = 5.0
"""An idle thread ends after this long, so an owner that is dropped without `close` leaves none behind."""


class Workers:
    """Runs blocking work on at most `limit` threads, in order of arrival, for callers on any event loop.

    Threads start when they are needed, and do not hold up the process's exit. A copy, an unpickled object
    and a forked child each have their own.
    """

    def __init__(self, limit: int, name: str) -> None:
        self._pool = PerProcess(partial(_Pool, limit, name))

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        future: Future[T] = Future()
        self._pool.get().put(partial(contextvars.copy_context().run, fulfil, future, function, *args))
        return future

    async def run(self, function: Callable[..., T], *args: Any) -> T:
        """If the caller is cancelled, work that has begun runs to its end, and other work is dropped."""
        return await asyncio.wrap_future(self.submit(function, *args))


def fulfil(future: Future[T], function: Callable[..., T], *args: Any) -> None:
    """Gives `future` the outcome of a call, which is not made if the future is cancelled."""
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(function(*args))
    except StopIteration as error:  # An asyncio future refuses it, and would never finish.
        failure = RuntimeError("a function raised StopIteration")
        failure.__cause__ = error
        future.set_exception(failure)
    except BaseException as error:
        future.set_exception(error)


class _Pool:
    def __init__(self, limit: int, name: str) -> None:
        self._limit, self._name = limit, name
        self._lock = threading.Lock()
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._threads = self._unfinished = 0

    def put(self, job: Callable[[], None]) -> None:
        with self._lock:
            if self._threads <= self._unfinished and self._threads < self._limit:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._threads += 1
            self._unfinished += 1
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return
            else:
                with self._lock:
                    self._unfinished -= 1

"""Queues each scope's writes in front of the worker threads, so that one busy user cannot occupy them all."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ..model.errors import BackendError
from .process import start_in_thread

T = TypeVar("T")

_PATIENCE_SECONDS = 10.0


class ScopeWriteQueue:
    """Runs blocking work one piece at a time for each scope, in order, for callers on any event loop."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[tuple[Future[Any], Callable[[], Any], float]]] = {}

    async def run(self, scope: str, work: Callable[[], T]) -> T:
        """If the caller is cancelled, work that has begun runs to its end."""
        future: Future[T] = Future()
        with self._lock:
            if scope not in self._waiting:
                start_in_thread(self._drain, scope)
                self._waiting[scope] = deque()
            self._waiting[scope].append((future, work, time.monotonic()))
        return await asyncio.wrap_future(future)

    def _drain(self, scope: str) -> None:
        failure = None
        while True:
            with self._lock:
                if not self._waiting[scope]:
                    del self._waiting[scope]
                    return
                future, work, since = self._waiting[scope].popleft()
            if not future.set_running_or_notify_cancel():
                continue
            if failure and time.monotonic() - since > _PATIENCE_SECONDS:
                # In an outage, the last of a queue must not sit through a timeout for each one before it.
                future.set_exception(BackendError(failure))
                continue
            failure = None
            try:
                future.set_result(work())
            except BaseException as error:
                failure = str(error) if isinstance(error, BackendError) else None
                future.set_exception(error)

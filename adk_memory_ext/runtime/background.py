"""Work that outlives the call that asked for it, and that call's event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any, Generic, TypeVar

from .process import PerProcess
from .workers import Workers

T = TypeVar("T")
Call = Callable[[], Coroutine[Any, Any, T]]
Loop = asyncio.AbstractEventLoop

_POLL_SECONDS = 0.2
"""A loop gives no notice when it stops, so it is looked at this often."""


def _start_loop() -> Loop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="adk-memory-background", daemon=True).start()
    return loop


_loop = PerProcess(_start_loop)


async def on_loop(loop: Loop | None, call: Call[T], spare: Workers) -> T:
    """Awaits a call on another loop or, if there is none or it ends first, on a new loop in a `spare` thread."""
    if loop and loop.is_running():
        outcome = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), loop))
        try:
            while not outcome.done() and loop.is_running():
                await asyncio.wait([outcome], timeout=_POLL_SECONDS)
            if outcome.done() and not outcome.cancelled():
                return outcome.result()
        finally:
            if not loop.is_closed():
                outcome.cancel()
    return await spare.run(lambda: asyncio.run(call()))


class SharedRuns(Generic[T]):
    """Runs a function for one key at a time, on the process's background loop, which no user's code may block.

    All who ask during a run share the next. A run has a context of its own, so no caller's deadline or span reaches it.
    """

    def __init__(self) -> None:
        self._next: dict[str, asyncio.Task[T]] = {}
        self._running: dict[str, asyncio.Task[T]] = {}

    def start(self, key: str, call: Call[T]) -> Future[asyncio.Task[T]]:
        """Asks for a run that begins after now. The future gives it once it has ended, and cannot stop it."""
        ended: Future[asyncio.Task[T]] = Future()
        _loop.get().call_soon_threadsafe(self._ask, key, call, ended, context=contextvars.Context())
        return ended

    async def finish(self, seconds: float, *, then_cancel: bool = False) -> bool:
        """Waits for the runs that have been asked for, and returns whether they ended in time."""

        async def wait() -> bool:
            tasks = [*self._running.values(), *self._next.values()]
            late = (await asyncio.wait(tasks, timeout=seconds))[1] if tasks else set()
            if then_cancel and (cancelled := [task for task in late if task.cancel()]):
                await asyncio.wait(cancelled)
            return not late

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(wait(), _loop.get()))

    def _ask(self, key: str, call: Call[T], ended: Future[asyncio.Task[T]]) -> None:
        if key not in self._next:
            self._next[key] = asyncio.create_task(self._after_current(key, call))
        self._next[key].add_done_callback(partial(self._end, key, ended))

    async def _after_current(self, key: str, call: Call[T]) -> T:
        if current := self._running.get(key):
            await asyncio.wait([current])
        self._running[key] = self._next.pop(key)
        return await call()

    def _end(self, key: str, ended: Future[asyncio.Task[T]], task: asyncio.Task[T]) -> None:
        for tasks in (self._running, self._next):
            if tasks.get(key) is task:
                del tasks[key]
        if not task.cancelled():
            task.exception()  # Nobody may be left to ask for it.
        if ended.set_running_or_notify_cancel():
            ended.set_result(task)

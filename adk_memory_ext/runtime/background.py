"""Work that outlives the call that asked for it, and that call's event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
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


async def in_background(call: Call[T]) -> T:
    """Awaits a call on the process's background loop, which no user's code may block.

    The call has a context of its own, so that no caller's deadline or span reaches the tasks that it starts.
    """
    future: Future[T] = contextvars.Context().run(asyncio.run_coroutine_threadsafe, call(), _loop.get())
    return await asyncio.wrap_future(future)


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
    """Runs a function on the background loop, for one key at a time. All who ask during a run share the next."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[T]] = {}
        self._next: dict[str, asyncio.Task[T]] = {}

    @property
    def tasks(self) -> list[asyncio.Task[T]]:
        return [*self._running.values(), *self._next.values()]

    def start(self, key: str, call: Call[T]) -> None:
        """Asks for a run that begins after now, and does not wait for it."""
        _loop.get().call_soon_threadsafe(self._ask, key, call, context=contextvars.Context())

    async def run(self, key: str, call: Call[T]) -> asyncio.Task[T]:
        """Waits for a run that begins after now, and returns it. The run takes place however soon its callers leave."""
        asked: list[asyncio.Task[T]] = []

        async def wait() -> asyncio.Task[T]:
            await asyncio.wait(asked)
            return asked[0]

        _loop.get().call_soon_threadsafe(
            lambda: asked.append(self._ask(key, call)), context=contextvars.Context()
        )
        return await in_background(wait)

    def _ask(self, key: str, call: Call[T]) -> asyncio.Task[T]:
        if key not in self._next:
            self._next[key] = asyncio.create_task(self._after_current(key, call))
            self._next[key].add_done_callback(lambda task: self._forget(key, task))
        return self._next[key]

    async def _after_current(self, key: str, call: Call[T]) -> T:
        if current := self._running.get(key):
            await asyncio.wait([current])
        self._running[key] = self._next.pop(key)
        return await call()

    def _forget(self, key: str, task: asyncio.Task[T]) -> None:
        for tasks in (self._running, self._next):
            if tasks.get(key) is task:
                del tasks[key]
        if not task.cancelled():
            task.exception()  # Nobody may be left to ask for it.

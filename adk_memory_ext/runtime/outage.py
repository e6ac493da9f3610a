"""Keeps calls from waiting for a database that is known to be down, while one probe watches for its return.

Unlike a `CircuitBreaker`'s, the probe is no caller's own call, since that caller's turn would wait for it.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from ..model.errors import BackendError
from .workers import Workers

_QUICK_SECONDS = 0.5
"""A probe that takes longer has met a server that hangs, rather than one that refuses."""
_GRACE_SECONDS = 0.06
"""While it hangs, callers wait for the probe for this long in each second, to see a recovery that has just come."""
_UNWANTED_SECONDS = 600.0
"""With no call for this long, probing stops and the outage is forgotten."""


class UnavailableError(BackendError):
    """A store's word that other calls would fail as this one did.

    Attributes:
        probe: Blocks, and raises `BackendError` while that is still so.
        hangs: Whether the probe is likely to take a whole timeout.
        writes_only: Whether reads still work.
    """

    def __init__(
        self,
        message: str,
        probe: Callable[[], object] = bool,
        *,
        hangs: bool = False,
        writes_only: bool = False,
    ) -> None:
        super().__init__(message)
        self.probe, self.hangs, self.writes_only = probe, hangs, writes_only


class Outage:
    """What one process knows of its database being down. It may be used from any thread and event loop.

    A database that refuses at once is probed for each call, so the first call after its return works.
    One that hangs is probed in the background, over and over.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread = Workers(1, "adk-memory-probe")
        self._cause: UnavailableError | None = None
        self._probe: Future[None] | None = None
        self._probe_began = self._asked_at = self._grace_ends = 0.0

    def begin(self, cause: UnavailableError) -> None:
        with self._lock:
            if not self._obstacle(cause.writes_only):
                # A copy, since the error's traceback holds on to the failed call's arguments.
                self._cause = UnavailableError(
                    str(cause), cause.probe, hangs=cause.hangs, writes_only=cause.writes_only
                )
                self._probe, self._asked_at, self._grace_ends = None, time.monotonic(), 0.0
                if cause.hangs:
                    self._start_probe(self._cause)

    def end(self) -> None:
        with self._lock:
            self._cause = self._probe = None

    def check(self, *, write: bool) -> None:
        """Raises `BackendError` if the outage stands in the way of a read or a write."""
        if cause := self._obstacle(write):
            raise BackendError(str(cause))

    async def probe(self, *, write: bool) -> None:
        """`check`, after a moment in which the probe may end the outage."""
        if not (cause := self._obstacle(write)):
            return
        with self._lock:
            now = self._asked_at = time.monotonic()
            probe = self._probe or self._start_probe(cause)
            if now > self._grace_ends + 1:
                self._grace_ends = now + _GRACE_SECONDS
            until = max(self._grace_ends, 0.0 if cause.hangs else self._probe_began + _QUICK_SECONDS)
        if until > now:
            await _wait(probe, until - now)
        self.check(write=write)

    def _obstacle(self, write: bool) -> UnavailableError | None:
        cause = self._cause
        return cause if cause and (write or not cause.writes_only) else None

    def _start_probe(self, cause: UnavailableError) -> Future[None]:
        self._probe_began = time.monotonic()
        self._probe = self._thread.submit(self._run_probe, cause)
        return self._probe

    def _run_probe(self, cause: UnavailableError) -> None:
        began, is_down = time.monotonic(), False
        with suppress(Exception):  # Any other error is an answer, which the next call will meet for itself.
            try:
                cause.probe()
            except BackendError as error:
                is_down, cause.args = True, error.args
        with self._lock:
            if self._cause is not cause:
                return
            now, self._probe = time.monotonic(), None
            cause.hangs = now - began > _QUICK_SECONDS
            if not is_down or now - self._asked_at > _UNWANTED_SECONDS:
                self._cause = None
            elif cause.hangs:
                self._start_probe(cause)


async def _wait(probe: Future[None], seconds: float) -> None:
    """Unlike `asyncio.wrap_future`, it never cancels the probe, which may also outlast this event loop."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(done.set)

    probe.add_done_callback(wake)
    with suppress(TimeoutError):
        await asyncio.wait_for(done.wait(), seconds)

"""The circuit breaker, which keeps a backend that is down from costing every call a timeout."""

import asyncio
import threading
from collections.abc import Callable
from time import monotonic

from ..model.errors import BackendError
from .process import PerProcess, new_lock

_QUICK_SECONDS = 0.5
"""Callers wait this long for a new probe. One that takes longer has met a backend that hangs."""
_GRACE_SECONDS = 0.06
"""While it hangs, callers wait for this long in each second, to see a recovery that has just come."""
_UNWANTED_SECONDS = 600.0
"""With no call for this long, probing pauses."""
_LONGEST_REST_FACTOR = 10


class _Outage:
    def __init__(self, error: BackendError, probe: Callable[[], object], rest: float) -> None:
        self.kind, self.reason, self.is_over = type(error), str(error), False
        self._probe, self._probing = probe, threading.Lock()
        self._rest, self._longest_rest = rest, rest * _LONGEST_REST_FACTOR
        self._asked_at = self._wait_until = monotonic()
        self.probe_at = self._asked_at + rest

    def start_probe(self) -> bool:
        """Returns False if one is under way."""
        if is_new := self._probing.acquire(blocking=False):
            threading.Thread(target=self._keep_probing, name="adk-memory-probe", daemon=True).start()
        return is_new

    async def wait_briefly(self) -> None:
        now = self._asked_at = monotonic()
        if now >= self.probe_at and self.start_probe():
            self._wait_until = now + _QUICK_SECONDS
        elif now > self._wait_until + 1:
            self._wait_until = now + _GRACE_SECONDS
        while self._probing.locked() and monotonic() < self._wait_until:
            await asyncio.sleep(0.002)

    def _keep_probing(self) -> None:
        """A backend that hangs and needs no rest is probed over and over, so that no call has to start a probe."""
        while not self.is_over:
            began = monotonic()
            try:
                self._probe()
                self.is_over = True
            except self.kind as error:
                self.reason = str(error)
            except Exception:  # That is an answer, which the next call will meet for itself.
                self.is_over = True
            now, self._rest = monotonic(), min(2 * self._rest, self._longest_rest)
            self.probe_at = now + self._rest
            if self._rest or now - began < _QUICK_SECONDS or now - self._asked_at > _UNWANTED_SECONDS:
                break
        self._probing.release()


class CircuitBreaker:
    """While it is open, calls fail at once, and one probe at a time watches for the backend's return.

    The probe has a thread of its own, so that no turn waits out a second timeout. A breaker may be used from any
    thread and event loop. A copy, an unpickled breaker and a forked child each start closed.
    """

    def __init__(self) -> None:
        self._latest: PerProcess[list[_Outage]] = PerProcess(list)
        self._opening = PerProcess(new_lock)

    def open(
        self, error: BackendError, probe: Callable[[], object] = bool, *, rest: float = 0, hangs: bool = False
    ) -> bool:
        """Returns False if it was open already, since calls that were under way together count as one failure.

        Args:
            error: Calls fail with its class and its message.
            probe: Blocks, and raises an error of that class while the backend is down. Anything else closes it.
            rest: Seconds until a call may start the probe. Each failed probe doubles them, up to ten times over.
            hangs: Starts the probe now, as it will take a whole timeout.
        """
        with self._opening.get():
            if self._outage():
                return False
            self._latest.get()[:] = [outage := _Outage(error, probe, rest)]
        if hangs:
            outage.start_probe()
        return True

    def close(self) -> None:
        if outage := self._outage():
            outage.is_over = True

    def seconds_to_probe(self) -> float:
        """What is left of the rest, which is 0 if the breaker is closed."""
        return max(0.0, outage.probe_at - monotonic()) if (outage := self._outage()) else 0.0

    def raise_if_open(self) -> None:
        if outage := self._outage():
            raise outage.kind(outage.reason)

    async def check(self) -> None:
        """`raise_if_open`, after a moment in which a probe that is due may close the breaker."""
        if outage := self._outage():
            await outage.wait_briefly()
            self.raise_if_open()

    def _outage(self) -> _Outage | None:
        latest = self._latest.get()
        return latest[0] if latest and not latest[0].is_over else None

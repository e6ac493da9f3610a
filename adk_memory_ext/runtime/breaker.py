"""The circuit breaker, which keeps a backend that is down from costing every call a timeout."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from ..model.errors import BackendError
from .process import PerProcess

_QUICK_SECONDS = 0.5
"""Callers wait this long for a new probe. One that takes longer has met a backend that hangs."""
_GRACE_SECONDS = 0.06
"""While it hangs, callers wait for this long in each second, to see a recovery that has just come."""
_UNWANTED_SECONDS = 600.0
"""With no call for this long, probing pauses."""
_LONGEST_REST_FACTOR = 10


@dataclass
class _Outage:
    kind: type[BackendError]
    reason: str
    probe: Callable[[], object]
    rest: float
    longest_rest: float
    probe_at: float
    asked_at: float
    is_probing: bool = False
    wait_until: float = 0.0


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.outage: _Outage | None = None


class CircuitBreaker:
    """While it is open, calls fail at once, and one probe at a time watches for the backend's return.

    The probe has a thread of its own, so that no turn waits out a second timeout. A breaker may be used from any
    thread and event loop. A copy, an unpickled breaker and a forked child each start closed.
    """

    def __init__(self) -> None:
        self._state = PerProcess(_State)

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
        state, now = self._state.get(), monotonic()
        with state.lock:
            if state.outage:
                return False
            longest = rest * _LONGEST_REST_FACTOR
            state.outage = _Outage(type(error), str(error), probe, rest, longest, now + rest, now)
            if hangs:
                _start_probe(state, state.outage)
            return True

    def close(self) -> None:
        self._state.get().outage = None

    def seconds_to_probe(self) -> float:
        """What is left of the rest, which is 0 if the breaker is closed."""
        outage = self._state.get().outage
        return max(0.0, outage.probe_at - monotonic()) if outage else 0.0

    def raise_if_open(self) -> None:
        if outage := self._state.get().outage:
            raise outage.kind(outage.reason)

    async def check(self) -> None:
        """`raise_if_open`, after a moment in which a probe that is due may close the breaker."""
        state = self._state.get()
        if not (outage := state.outage):
            return
        with state.lock:
            now = outage.asked_at = monotonic()
            if not outage.is_probing and now >= outage.probe_at:
                outage.wait_until = now + _QUICK_SECONDS
                _start_probe(state, outage)
            elif now > outage.wait_until + 1:
                outage.wait_until = now + _GRACE_SECONDS
        while outage.is_probing and monotonic() < outage.wait_until:
            await asyncio.sleep(0.002)
        self.raise_if_open()


def _start_probe(state: _State, outage: _Outage) -> None:
    outage.is_probing = True
    threading.Thread(target=_probe, args=(state, outage), name="adk-memory-probe", daemon=True).start()


def _probe(state: _State, outage: _Outage) -> None:
    """A backend that hangs and needs no rest is probed over and over, so that no call has to start a probe."""
    while state.outage is outage:
        began = monotonic()
        if not _is_down(outage):
            with state.lock:
                state.outage = None if state.outage is outage else state.outage
            break
        now, outage.rest = monotonic(), min(2 * outage.rest, outage.longest_rest)
        outage.probe_at = now + outage.rest
        if outage.rest or now - began < _QUICK_SECONDS or now - outage.asked_at > _UNWANTED_SECONDS:
            break
    outage.is_probing = False


def _is_down(outage: _Outage) -> bool:
    try:
        outage.probe()
    except (
        Exception
    ) as error:  # Another kind of error is an answer, which the next call will meet for itself.
        if isinstance(error, outage.kind):
            outage.reason = str(error)
            return True
    return False

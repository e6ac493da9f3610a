"""The circuit breaker, which keeps a backend that is down from costing every call a timeout."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..model.errors import BackendError
from .process import ForkSafeLock, PerProcess


@dataclass(frozen=True)
class _Outage:
    reason: str
    rest: float
    until: float


@dataclass
class _State:
    outage: _Outage | None = None
    probing: bool = False


class CircuitBreaker:
    """While it is open, calls fail at once. After a rest, one call at a time goes through as a probe.

    Its owner decides which failures open it. It may be used from any thread and event loop. A copy, an
    unpickled breaker and a forked child each start closed.

    Args:
        rest: Seconds from opening to the first probe.
        longest_rest: Each failed probe doubles the rest, up to this. By default the rest does not grow.
        clock: Gives the time in seconds.
    """

    def __init__(
        self, rest: float, *, longest_rest: float = 0.0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rest, self._longest_rest, self._clock = rest, max(rest, longest_rest), clock
        self._lock = ForkSafeLock()
        self._state = PerProcess(_State)

    @property
    def is_open(self) -> bool:
        return self._state.get().outage is not None

    def seconds_to_probe(self) -> float:
        """What is left of the rest, which is 0 if the breaker is closed."""
        outage = self._state.get().outage
        return max(0.0, outage.until - self._clock()) if outage else 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Surrounds a call to the backend, which may be awaited.

        A probe closes the breaker unless it calls `open` or is cancelled: any other error is an answer.

        Raises:
            BackendError: With the reason given to `open`, during the rest or another call's probe.
        """
        state = self._state.get()
        with self._lock:
            if probed := state.outage:
                if state.probing or self._clock() < probed.until:
                    raise BackendError(probed.reason)
                state.probing = True
        answered = True
        try:
            yield
        except BaseException as error:
            answered = isinstance(error, Exception)
            raise
        finally:
            if probed:
                with self._lock:
                    state.probing = False
                    if answered and state.outage is probed:
                        state.outage = None

    def open(self, reason: str, *, rest: float | None = None) -> None:
        """Starts a rest: of `rest` seconds, if the backend has said how long to stay away."""
        state = self._state.get()
        with self._lock:
            if rest is None:
                rest = state.outage.rest if state.outage else self._rest
                if state.probing:  # Calls that were under way together count as one failure.
                    rest = min(max(2 * rest, self._rest), self._longest_rest)
            state.outage = _Outage(reason, rest, self._clock() + rest)

    def close(self) -> None:
        with self._lock:
            self._state.get().outage = None

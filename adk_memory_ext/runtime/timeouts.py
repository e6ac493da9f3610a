"""How long a call waits. Queues, locks, connections and a silent server draw on one allowance, and work does not."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta

from ..model.errors import ConfigurationError

DEFAULT_TIMEOUT = timedelta(seconds=10)


def timeout_seconds(timeout: timedelta) -> float:
    if not isinstance(timeout, timedelta) or not timedelta(0) < timeout <= timedelta(days=1):
        raise ConfigurationError("timeout is not a positive timedelta of at most a day; pass one")
    return timeout.total_seconds()


@dataclass
class Allowance:
    """The seconds that one call may still spend waiting."""

    seconds: float

    def spend(self, seconds: float) -> None:
        self.seconds = max(0.0, self.seconds - seconds)


current_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def drawing_on(allowance: Allowance) -> Iterator[None]:
    """Has the waits inside the block draw on `allowance`."""
    token = current_allowance.set(allowance)
    try:
        yield
    finally:
        current_allowance.reset(token)


def seconds_left(timeout: float) -> float:
    """How long the next wait may take. Outside a service's call, that is the backend's whole `timeout`."""
    allowance = current_allowance.get()
    return min(timeout, allowance.seconds) if allowance else timeout


def has_most_of_timeout(timeout: float) -> bool:
    """Whether the call has enough time left that, if it runs out, the backend is to blame."""
    return seconds_left(timeout) >= timeout / 2


@contextmanager
def waiting(timeout: float) -> Iterator[float]:
    """Gives `seconds_left`, and charges the call for the time that the block takes."""
    start = time.monotonic()
    try:
        yield seconds_left(timeout)
    finally:
        if allowance := current_allowance.get():
            allowance.spend(time.monotonic() - start)

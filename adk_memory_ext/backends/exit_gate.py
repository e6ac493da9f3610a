"""Keeps background threads out of native libraries while the interpreter exits, which would abort the process."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..model.errors import BackendError
from ..runtime.process import PerProcess

_LONGEST_WAIT_SECONDS = 10.0
"""Enough to load a model. A call that takes longer is waiting for a server, which is safe to walk away from."""


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.inside = 0
        self.is_shut = False


_gate = PerProcess(_Gate)


@contextmanager
def before_exit() -> Iterator[None]:
    """The process's exit waits for the block. Once it has begun, `BackendError` is raised instead."""
    gate = _gate.get()
    with gate.changed:
        if gate.is_shut:
            raise BackendError(
                "the process is exiting with vectors pending; call sweep() first to finish them"
            )
        gate.inside += 1
    try:
        yield
    finally:
        with gate.changed:
            gate.inside -= 1
            gate.changed.notify_all()


@atexit.register
def _shut() -> None:
    gate = _gate.get()
    with gate.changed:
        gate.is_shut = True
        gate.changed.wait_for(lambda: not gate.inside, _LONGEST_WAIT_SECONDS)

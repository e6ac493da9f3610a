"""Keeps background threads out of native libraries while the interpreter exits, which would abort the process."""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..model.errors import BackendError
from .process import PerProcess

_LONGEST_WAIT_SECONDS = 10.0
"""Enough to load a model. A call that takes longer is waiting for a server, which is safe to walk away from."""

_inside: PerProcess[list[None]] = PerProcess(list)
_exiting = threading.Event()


@contextmanager
def before_exit() -> Iterator[None]:
    """The process's exit waits for the block. Once it has begun, `BackendError` is raised instead."""
    (inside := _inside.get()).append(None)
    try:
        if _exiting.is_set():
            raise BackendError("the process is exiting with vectors pending; call sweep() first")
        yield
    finally:
        inside.pop()


@atexit.register
def _shut() -> None:
    _exiting.set()
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while _inside.get() and time.monotonic() < deadline:
        time.sleep(0.001)

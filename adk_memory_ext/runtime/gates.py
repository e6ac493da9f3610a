"""Holds back a fork, or the process's exit, until no thread is in the midst of work that it would break."""

import atexit
import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from ..model.errors import BackendError


class _Gate:
    """Not re-entrant: a thread that is inside must not enter again.

    Attributes:
        on_shutting: For each object that is still alive, a function that is called with it once nobody is inside.
    """

    def __init__(self) -> None:
        self.on_shutting: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()
        self.reset()

    def __enter__(self) -> None:
        with self._entrance:
            if self._is_for_good:
                raise BackendError("the process is exiting with vectors pending; call sweep() first")
            self._inside.append(None)

    def __exit__(self, *_: object) -> None:
        self._inside.pop()

    def shut(self, seconds: float = math.inf) -> None:
        """Keeps others waiting until `open`."""
        self._entrance.acquire()
        deadline = time.monotonic() + seconds
        while self._inside and time.monotonic() < deadline:
            time.sleep(0.001)
        # Unlike `items`, this is one step, so another thread may add an owner meanwhile.
        for reference in self.on_shutting.keyrefs():
            if (owner := reference()) is not None:
                self.on_shutting[owner](owner)

    def open(self) -> None:
        self._entrance.release()

    def shut_for_good(self, seconds: float) -> None:
        self._is_for_good = True
        self.shut(seconds)
        self.open()

    def reset(self) -> None:
        self._entrance, self._is_for_good = threading.Lock(), False
        self._inside: list[None] = []


fork_gate = _Gate()
"""Surrounds work on a SQLite database, which a child must not inherit half done."""
exit_gate = _Gate()
"""Surrounds calls into native libraries, which abort the process if the interpreter exits under them."""

# That is enough to load a model. A call that takes longer is waiting for a server, and is safe to walk away from.
atexit.register(exit_gate.shut_for_good, seconds=10)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=fork_gate.shut, after_in_parent=fork_gate.open, after_in_child=fork_gate.reset)
    os.register_at_fork(after_in_child=exit_gate.reset)

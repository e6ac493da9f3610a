"""What every backend needs from the process: lazy handles and optional SDKs."""

import importlib
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from types import ModuleType
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from ..model.errors import ConfigurationError

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A lock, connection or cache that is made on first use and belongs to one process.

    A copy, an unpickled object and a forked child each make their own. A child keeps its parent's
    value alive but never uses it, because closing it would hang up the parent's sockets.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}
        self._locks: dict[int, threading.Lock] = {}

    def get(self) -> T:
        pid = os.getpid()
        try:
            return self._values[pid]
        except KeyError:
            with self._locks.setdefault(pid, threading.Lock()):
                if pid not in self._values:
                    self._values[pid] = self._make()
                return self._values[pid]

    def peek(self) -> T | None:
        """The value, if it has been made."""
        return self._values.get(os.getpid())

    def take(self) -> T | None:
        """Hands over the value, if one was made, to be closed. The next `get` makes another."""
        return self._values.pop(os.getpid(), None)

    def __getstate__(self) -> dict[str, Any]:
        return {"_make": self._make, "_values": {}, "_locks": {}}


def new_lock() -> threading.Lock:
    """`threading.Lock` under a name that can be pickled."""
    return threading.Lock()


class Recent(Generic[T]):
    """The values that were last used in this process, for any thread. A copy starts out empty."""

    def __init__(self, most: int) -> None:
        self._values: PerProcess[LRUCache[Hashable, T]] = PerProcess(partial(LRUCache, most))
        self._lock = PerProcess(new_lock)

    def get(self, key: Hashable) -> T | None:
        with self._lock.get():
            return self._values.get().get(key)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock.get():
            self._values.get()[key] = value
        return value

    def take(self, key: Hashable) -> T | None:
        with self._lock.get():
            return self._values.get().pop(key, None)


async def awaited(result: T | Awaitable[T]) -> T:
    """The result of a user's function, which may or may not be `async`."""
    return await result if inspect.isawaitable(result) else result


def require(module: str, *, extra: str) -> ModuleType:
    """Imports an optional SDK, or says which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigurationError(
            f'{module} is not installed; install the extra: pip install "adk-memory-ext[{extra}]"'
        ) from error

"""A store in the process's own memory."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...runtime.gates import fork_gate
from .migrations import CREATE_LIVE_INDEX
from .sql import SqlStore, migrate
from .sqlite_dialect import SqliteConnection


class InMemoryStore(SqlStore):
    """Keeps rows until the process ends, in a SQLite database with no file. A copy has its own rows from then on."""

    def __init__(self) -> None:
        self._start("")
        migrate(self._connection, where="memory")
        self._connection.execute(CREATE_LIVE_INDEX)

    @contextmanager
    def _connect(self, *, write: bool) -> Iterator[SqliteConnection]:
        with fork_gate, self._lock, self._connection.driver:  # The driver commits, or rolls back what fails.
            if write:
                self._connection.execute("BEGIN")
            yield self._connection

    def __getstate__(self) -> dict[str, object]:
        with fork_gate, self._lock:
            return vars(self) | {"_connection": "\n".join(self._connection.driver.iterdump()), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start(state["_connection"])

    def _start(self, script: str) -> None:
        driver = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        driver.executescript(f"PRAGMA temp_store = MEMORY; {script}")
        weakref.finalize(self, driver.close).atexit = False  # At exit, a thread may still be using it.
        self._connection, self._lock = SqliteConnection(driver, timeout=0), threading.Lock()

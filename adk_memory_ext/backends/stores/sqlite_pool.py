"""One process's connections to a SQLite file, which follow the path when the file is removed or replaced."""

import logging
import math
import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ...model.errors import BackendError
from ...runtime.gates import fork_gate
from ...runtime.timeouts import waiting
from .sqlite_dialect import EMPTY_THE_LOG, SqliteConnection

logger = logging.getLogger(__name__)

_IDLE_CONNECTIONS = 8  # Each may hold 2 MB of pages.


class _Files(NamedTuple):
    """The inodes of a database and its write-ahead log, and when the database was last written."""

    database: int | None
    log: int | None
    written: int | None


class SqlitePool:
    """Use it inside `fork_gate`. Idle connections are closed before a fork, across which SQLite's locks break.

    Attributes:
        writer: Held for a write or a checkpoint. Threads queue on it in order, where the wait for another process
            is a poll that can starve one.
    """

    def __init__(self) -> None:
        self.writer = threading.Lock()
        self._lock, self._connecting = threading.Lock(), threading.Lock()
        self._idle: list[SqliteConnection] = []
        self._open = 0
        self._path = ""
        self._files = _Files(None, None, None)
        fork_gate.on_shutting[self] = SqlitePool.close

    def take(self, connect: Callable[[], tuple[SqliteConnection, Path]]) -> SqliteConnection:
        """A connection to the file that is now at the path. `connect` makes a new one, and says to where."""
        with self._lock:
            if self._open and self._is_replaced():
                if self._open > len(self._idle):
                    raise self._replaced()
                self._let_go()
            if self._idle:
                return self._idle.pop()
        # One at a time, so that no thread finds the file locked by another's migration.
        with waiting(math.inf):
            self._connecting.acquire()
        try:
            connection, path = connect()
            with self._lock:
                if not self._open:
                    self._path = str(path)
                    self._files = _files_at(self._path)
                self._open += 1
        finally:
            self._connecting.release()
        return connection

    def confirm(self) -> None:
        """Raises `BackendError` if a commit has just gone into files that are no longer at the path."""
        with self._lock:
            if self._is_replaced():
                raise self._replaced()

    def give_back(self, connection: SqliteConnection) -> None:
        # After a failed write a connection is not used again, as the file's permissions may have changed.
        if failed := connection.driver.in_transaction:
            with suppress(sqlite3.Error):
                connection.driver.rollback()
        with self._lock:
            if (failed or len(self._idle) >= _IDLE_CONNECTIONS) and not self._is_replaced():
                self._open -= 1
                connection.driver.close()
            else:
                self._idle.append(connection)

    def close(self) -> None:
        with self._lock:
            if self._idle and self._is_replaced():
                self._let_go()
            self._close_idle()

    __del__ = close

    def _close_idle(self) -> None:
        while self._idle:
            self._open -= 1
            self._idle.pop().driver.close()

    def _is_replaced(self) -> bool:
        """An inode's number is not used again while a connection has it open."""
        files = _files_at(self._path)
        if (files.database, files.log) != (self._files.database, self._files.log):
            return True
        self._files = files
        return False

    def _replaced(self) -> BackendError:
        return BackendError(f"SQLite file {self._path} was removed or replaced during the call; repeat it")

    def _let_go(self) -> None:
        """Closes connections to the old files, so that the old log is never played into a new database."""
        logger.warning("SQLite file %s was removed or replaced; using what is there now", self._path)
        old, new = self._files, _files_at(self._path)
        if new.database == old.database and new.written != old.written:
            # It was overwritten in place. The last connection to close would copy the old log into it,
            # unless that one is read-only.
            uri = f"{Path(self._path).as_uri()}?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as last:
                with suppress(sqlite3.Error):
                    last.execute("PRAGMA schema_version")
                self._close_idle()
        else:
            with suppress(sqlite3.Error):
                self._idle[-1].driver.execute(EMPTY_THE_LOG).fetchall()
            if new.database != old.database and old.log and _files_at(self._path).log == old.log:
                for ending in ("-shm", "-wal"):
                    Path(self._path + ending).unlink(missing_ok=True)
        self._close_idle()


def _files_at(path: str) -> _Files:
    (database, written), (log, _) = _stat(path), _stat(path + "-wal")
    return _Files(database, log, written)


def _stat(path: str) -> tuple[int | None, int | None]:
    try:
        found = os.stat(path)  # noqa: PTH116 - This runs for every call, and making a Path costs as much again.
    except OSError:
        return None, None
    return found.st_ino, found.st_mtime_ns

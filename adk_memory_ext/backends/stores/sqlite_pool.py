"""One process's connections to a SQLite file, and the locks that a write takes beside SQLite's own."""

import logging
import math
import os
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from ...model.errors import BackendError
from ...runtime.gates import fork_gate
from ...runtime.timeouts import waiting
from .sqlite_dialect import EMPTY_THE_LOG, SqliteConnection, when_free

logger = logging.getLogger(__name__)

_IDLE_CONNECTIONS = 8  # Each may hold 2 MB of pages.
_REPLACED = "SQLite file {} was removed or replaced during the call; repeat it"

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, *, held: bool) -> None:
        os.lseek(descriptor, 2**40, os.SEEK_SET)  # A lock stops reads here, so it is on a byte past any log.
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
        except PermissionError:
            raise BlockingIOError from None

else:
    import fcntl

    def _set_lock(descriptor: int, *, held: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)


def lock_log(database: str, timeout: float, until: ExitStack) -> None:
    """Keeps one connection's checkpoint from meeting another's commit, in any process, until the stack unwinds.

    Before SQLite 3.51.3, a checkpoint that begins as a commit restarts the write-ahead log can corrupt the file.
    SQLite takes no lock on the log, keeps it beside the real database with the same owner and mode, and removes it
    last, so there is no side file to go stale. The system frees the lock of a process that dies.

    It needs an open connection, and raises `BlockingIOError` when time is up.
    """
    with suppress(FileNotFoundError):  # The file is read-only or has been removed, which the write reports.
        until.callback(os.close, descriptor := os.open(f"{database}-wal", os.O_RDONLY))
        when_free(partial(_set_lock, descriptor, held=True), timeout)
        until.callback(_set_lock, descriptor, held=False)


class SqlitePool:
    """Follows the path when the file is removed or replaced. Use it inside `fork_gate`.

    Idle connections are closed before a fork, across which SQLite's locks break.

    Attributes:
        writer: Held for a write or a checkpoint. Threads queue on it in order, where the wait for another process
            is a poll that can starve one.
    """

    def __init__(self) -> None:
        self.writer, self._lock, self._connecting = threading.Lock(), threading.Lock(), threading.Lock()
        self._idle: list[SqliteConnection] = []
        self._path, self._open = "", 0
        self._database = self._log = self._written = 0  # Two inodes, and when the database was last written.
        fork_gate.on_shutting[self] = SqlitePool.close

    def take(self, path: str, connect: Callable[[str], SqliteConnection]) -> SqliteConnection:
        """A connection to the file that is now at the real path `path`. `connect` makes a new one."""
        with self._lock:
            if self._open and self._is_replaced():
                if self._open > len(self._idle):
                    raise BackendError(_REPLACED.format(path))
                self._let_go()
            if self._idle:
                return self._idle.pop()
        # One at a time, so that no thread finds the file locked by another's migration.
        with waiting(math.inf):
            self._connecting.acquire()
        try:
            connection = connect(path)
            with self._lock:
                if not self._open:
                    self._path, (self._database, self._log, self._written) = path, _files_at(path)
                self._open += 1
        finally:
            self._connecting.release()
        return connection

    def confirm(self) -> None:
        """Raises `BackendError` if a commit has just gone into files that are no longer at the path."""
        with self._lock:
            if self._is_replaced():
                raise BackendError(_REPLACED.format(self._path))

    def give_back(self, connection: SqliteConnection) -> None:
        # After a failed write a connection is not used again, as the file's permissions may have changed.
        if failed := connection.driver.in_transaction:
            with suppress(sqlite3.Error):
                connection.driver.rollback()
        with self._lock:
            self._idle.append(connection)
            if (failed or len(self._idle) > _IDLE_CONNECTIONS) and not self._is_replaced():
                self._close_idle(1)

    def close(self) -> None:
        with self._lock:
            if self._idle and self._is_replaced():
                self._let_go()
            self._close_idle(len(self._idle))

    __del__ = close

    def _close_idle(self, count: int) -> None:
        for _ in range(count):
            self._open -= 1
            self._idle.pop().driver.close()

    def _is_replaced(self) -> bool:
        """An inode's number is not used again while a connection has it open."""
        database, log, written = _files_at(self._path)
        if (database, log) != (self._database, self._log):
            return True
        self._written = written
        return False

    def _let_go(self) -> None:
        """Closes connections to the old files, so that the old log is never played into a new database."""
        logger.warning("SQLite file %s was removed or replaced; using what is there now", self._path)
        database, _, written = _files_at(self._path)
        with ExitStack() as stack:
            with suppress(sqlite3.Error):
                if database == self._database and written != self._written:
                    # It was overwritten in place. The last connection to close would copy the old log into it,
                    # unless that one is read-only.
                    last = sqlite3.connect(f"{Path(self._path).as_uri()}?mode=ro", uri=True)
                    stack.enter_context(closing(last)).execute("PRAGMA schema_version")
                else:
                    self._idle[-1].driver.execute(EMPTY_THE_LOG).fetchall()
            if database != self._database and self._log and self._log == _files_at(self._path)[1]:
                for ending in ("-shm", "-wal"):
                    Path(self._path + ending).unlink(missing_ok=True)
            self._close_idle(len(self._idle))


def _files_at(path: str) -> tuple[int, int, int]:
    """The inodes of a database and its write-ahead log, and when the database was last written. 0 is for none."""
    (database, written), (log, _) = _stat(path), _stat(path + "-wal")
    return database, log, written


def _stat(path: str) -> tuple[int, int]:
    try:
        found = os.stat(path)  # noqa: PTH116 - This runs for every call, and making a Path costs as much again.
    except OSError:
        return 0, 0
    return found.st_ino, found.st_mtime_ns

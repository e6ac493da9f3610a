"""A store in one SQLite file, which many threads and processes can share."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote

from ...model.errors import BackendError, ConfigurationError
from ...runtime.process import PerProcess, fork_gate
from .migrations import MIGRATIONS
from .sql import SqlStore, migrate, schema_version
from .sqlite_dialect import SqliteConnection

_IDLE_CONNECTIONS = 8
_LOG_BYTES = 8 * 2**20  # What the log shrinks back to after a large write. It is twice its usual size.
_EMPTY_THE_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"
_CURES = {
    sqlite3.SQLITE_BUSY: "another connection kept it locked; try again, or raise timeout=",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
    sqlite3.SQLITE_READONLY: "it is read-only; make the file and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check the path, and the rights on the file and its folder",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore it from a backup",
    sqlite3.SQLITE_IOERR: "the disk failed; check it, and its free space",
}


def split_location(db_path: str | os.PathLike[str]) -> tuple[str, str]:
    """The path and the SQLite URI parameters in a path or in a `sqlite:///` URL, as ADK reads them."""
    path, query = os.fspath(db_path).strip() if isinstance(db_path, str | os.PathLike) else "", ""
    if path.startswith(("sqlite:", "sqlite+aiosqlite:")):
        path, _, query = path.partition(":")[2].partition("?")
        path = unquote(path.removeprefix("//").removeprefix("/"))
    if not path or "\0" in path:
        raise ConfigurationError('db_path is empty or not a path; pass one such as "memory.db"')
    return path, query


class SqliteStore(SqlStore):
    """Commits are on disk when they return. A new file can be read by its owner alone.

    Args:
        db_path: A path or a `sqlite:///` URL. Missing folders are made on first use.
        timeout: How long a call waits for another writer.
    """

    def __init__(
        self, db_path: str | os.PathLike[str], *, timeout: timedelta = timedelta(seconds=30)
    ) -> None:
        path, self._query = split_location(db_path)
        self._path = Path(path).expanduser()
        if self._path.is_dir():
            raise ConfigurationError(f"db_path {self._path} is a folder; pass the path of a file")
        if not isinstance(timeout, timedelta) or timeout <= timedelta(0):
            raise ConfigurationError("timeout is not a positive timedelta; pass one")
        self._timeout = timeout.total_seconds()
        self._pool = PerProcess(_Pool)
        self._opened: Path | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_opened": None}  # A copy may be bound for another machine.

    def scrub(self) -> None:
        """Empties the write-ahead log, which holds pages as they were before."""
        # A checkpoint shuts out writers while it waits for readers, so it lets them by once a second.
        with self._connect(write=False) as connection, self._waiting(connection, min(self._timeout, 1)):
            if not self._patiently(lambda: not connection.execute(_EMPTY_THE_LOG)[0][0], pause=0.02):
                raise BackendError(
                    f"The change is made, but a long reader keeps old text in the log of {self._path};"
                    " end that reader and call sweep()"
                )

    def close(self) -> None:
        pool = self._pool.get()
        with fork_gate:
            pool.close()

    @contextmanager
    def _connect(self, *, write: bool) -> Iterator[SqliteConnection]:
        pool = self._pool.get()
        # Threads queue here, in order, because SQLite's own wait is a poll that can starve one.
        if write and not pool.writer.acquire(timeout=self._timeout):
            raise BackendError(f"SQLite file {self._path} failed: {_CURES[sqlite3.SQLITE_BUSY]}")
        try:
            with fork_gate:
                connection = pool.take() or self._open(pool)
                try:
                    if write:
                        self._begin(connection)
                    yield connection
                    if write:
                        connection.execute("COMMIT")
                finally:
                    pool.give_back(connection)
        except (sqlite3.Error, OSError) as error:
            # Of a value that it cannot decode, the driver's own error quotes the text.
            raise self._translate(error) from (None if "decode" in str(error) else error)
        finally:
            if write:
                pool.writer.release()

    def _open(self, pool: "_Pool") -> SqliteConnection:
        # A later change of directory must not lead to a second file, here or in a forked child.
        path = self._opened = self._opened or Path(os.path.realpath(self._path))
        if not {"mode=ro", "mode=rw"} & set(self._query.split("&")) and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with pool.creating, suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
        with pool.creating:
            uri = f"{path.as_uri()}?{self._query}"
            driver = sqlite3.connect(
                uri, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=True
            )
        connection = SqliteConnection(driver)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA cache_size = -16384")
            connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES:d}")
            self._prepare(connection)
        except BaseException:
            driver.close()
            raise
        return connection

    def _prepare(self, connection: SqliteConnection) -> None:
        """Checks whose file this is before anything is written to it."""
        tables = {row[0] for row in connection.execute("SELECT name FROM sqlite_master")}
        adk_columns = {row[1] for row in connection.execute("PRAGMA table_info(memory_events)")}
        if tables and "amx_settings" not in tables and "search_text" not in adk_columns:
            raise ConfigurationError(f"{self._path} is some other program's database; pass a new path")
        version = schema_version(connection, where=str(self._path))
        if "mode=ro" not in self._query:
            self._retry_while_busy(connection, "PRAGMA journal_mode = WAL")
        if version < len(MIGRATIONS):
            self._begin(connection)
            migrate(connection, where=str(self._path))
            connection.execute("COMMIT")

    def _begin(self, connection: SqliteConnection) -> None:
        # SQLite's own wait backs off to 100 ms, and then keeps losing to processes that have just arrived.
        with self._waiting(connection, 0.005):
            self._retry_while_busy(connection, "BEGIN IMMEDIATE")

    @contextmanager
    def _waiting(self, connection: SqliteConnection, seconds: float) -> Iterator[None]:
        """Cuts SQLite's own wait short, for a caller that tries again."""
        connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1_000):d}")
        try:
            yield
        finally:
            connection.execute(f"PRAGMA busy_timeout = {round(self._timeout * 1_000):d}")

    def _retry_while_busy(self, connection: SqliteConnection, statement: str) -> None:
        def attempt() -> bool:
            try:
                connection.execute(statement)
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY:
                    raise
                return False
            return True

        if not self._patiently(attempt):
            connection.execute(statement)

    def _patiently(self, attempt: Callable[[], bool], pause: float = 0.001) -> bool:
        deadline = time.monotonic() + self._timeout
        while not attempt():
            if time.monotonic() > deadline:
                return False
            time.sleep(pause)
        return True

    def _translate(self, error: sqlite3.Error | OSError) -> Exception:
        if isinstance(error, OSError):
            return BackendError(
                f"SQLite file {self._path} cannot be made: {error.strerror}; check its folder"
            )
        if _code(error) == sqlite3.SQLITE_NOTADB:
            return ConfigurationError(f"{self._path} is not a SQLite database; pass a new path")
        # The driver's own message may quote stored text.
        cure = _CURES.get(_code(error), f"{type(error).__name__}; if it is damaged, restore it from a backup")
        return BackendError(f"SQLite file {self._path} failed: {cure}")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class _Pool:
    """One process's idle connections. They are closed before a fork, across which SQLite's locks break."""

    def __init__(self) -> None:
        self.writer = threading.Lock()
        # Closing any descriptor of a file drops the process's locks on it, so making it excludes opening it.
        self.creating = threading.Lock()
        self._idle: list[SqliteConnection] = []
        fork_gate.before_fork(self, _Pool.close)

    def take(self) -> SqliteConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def give_back(self, connection: SqliteConnection) -> None:
        if connection.driver.in_transaction or len(self._idle) >= _IDLE_CONNECTIONS:
            connection.driver.close()  # This also rolls back.
        else:
            self._idle.append(connection)

    def close(self) -> None:
        while connection := self.take():
            connection.driver.close()

    __del__ = close

"""A store in one SQLite file, which many threads and processes can share."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from ...model.errors import BackendError, ConfigurationError
from ...runtime.dispatcher import UnavailableError
from ...runtime.gates import fork_gate
from ...runtime.process import PerProcess, new_lock
from ...runtime.timeouts import Allowance, drawing_on, has_most_of_timeout, seconds_left, waiting
from .adk_file import AdkFile
from .base import SCAN_ROWS, State
from .migrations import CREATE_LIVE_INDEX, LIVE_INDEX, MIGRATIONS
from .sql import NO_NOTES, READ_SETTINGS, SqlStore, migrate, schema_version
from .sqlite_dialect import BUSY_SECONDS, EMPTY_THE_LOG, SqliteConnection, error_code, is_busy, when_free
from .sqlite_pool import SqlitePool, lock_log

SQLITE_TIMEOUT = timedelta(seconds=30)

_SETUP = (
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",
    "PRAGMA secure_delete = ON",
    f"PRAGMA journal_size_limit = {8 * 2**20}",  # What the log shrinks back to: twice its usual size.
)
_SCHEMA_WITHOUT_SLOTS = 1
_QUICKLY_INDEXED_ROWS = 100_000  # About a fifth of a second.
_QUICKLY_REWRITTEN_BYTES = 64 * 2**20  # About half a second.
_CHECKPOINT_SECONDS = 0.25
"""A checkpoint shuts out writers while it waits for readers, so it pauses this often."""
_PROBE_SECONDS = 0.02
_ADVICE = {
    sqlite3.SQLITE_BUSY: "another connection kept it locked; try again, or raise timeout=",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
    sqlite3.SQLITE_READONLY: "it is read-only; make the file and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check the path, and the rights on the file and its folder",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore it from a backup",
    sqlite3.SQLITE_IOERR: "the disk failed; check it, and its free space",
}

# Closing any descriptor of a file drops the process's locks on it, so making a file excludes opening one.
_creating = PerProcess(new_lock)


def split_location(db_path: str | os.PathLike[str]) -> tuple[str, str]:
    """The path and the SQLite URI parameters in a path or in a `sqlite:///` URL, as ADK reads them."""
    path, query = os.fspath(db_path).strip() if isinstance(db_path, str | os.PathLike) else "", ""
    if path.startswith(("sqlite:", "sqlite+aiosqlite:")):
        url = urlsplit(path, allow_fragments=False)
        path, query = unquote((url.netloc + url.path).removeprefix("/")), url.query
    if not path or "\0" in path:
        raise ConfigurationError('db_path is empty or not a path; pass one such as "memory.db"')
    return path, query


class SqliteStore(SqlStore):
    """Commits are on disk when they return. A new file can be read by its owner alone.

    Args:
        db_path: A path or a `sqlite:///` URL. Missing folders are made on first use.
        timeout: How long a call waits for other writers in all, its own process's included.
    """

    def __init__(self, db_path: str | os.PathLike[str], *, timeout: timedelta = SQLITE_TIMEOUT) -> None:
        path, self._query = split_location(db_path)
        self._path = Path(path).expanduser()
        if self._path.is_dir():
            raise ConfigurationError(f"db_path {self._path} is a folder; pass the path of a file")
        if not isinstance(timeout, timedelta) or timeout <= timedelta(0):
            raise ConfigurationError("timeout is not a positive timedelta; pass one")
        self.wait_seconds = timeout.total_seconds()
        self._mode = parse_qs(self._query).get("mode", ["rwc"])[-1]
        self._pool = PerProcess(SqlitePool)
        self._real_path = ""

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_real_path": ""}  # A copy may be bound for another machine.

    @property
    def adk_file(self) -> AdkFile:
        """The rows that ADK's own service may have left in the file."""
        return AdkFile(self._connect)

    def scan(self, scope: str, consume: Callable[[list[str]], None]) -> None:
        """Reads in order of revision, which is nearly that of the file, and so takes a third of the time."""
        statement = f"""
            SELECT revision, {{body}} FROM amx_rows{{join}} WHERE scope = ? AND revision > ?
            AND {NO_NOTES} AND state = {State.CURRENT:d} ORDER BY revision LIMIT {SCAN_ROWS:d}"""
        with self._connect(write=False) as connection:
            connection.execute("BEGIN")  # Or a row that changed meanwhile would be read twice.
            since = 0
            while rows := connection.execute(statement, (bytes.fromhex(scope), since)):
                consume([body for _, body in rows])
                since, _ = rows[-1]
            connection.execute("COMMIT")

    def scrub(self) -> None:
        """Empties the write-ahead log, which holds pages as they were before."""

        def empty() -> None:
            with self._connect(write=False, alone=True) as connection:
                seconds = min(seconds_left(self.wait_seconds), _CHECKPOINT_SECONDS)
                connection.execute(f"PRAGMA busy_timeout = {seconds * 1_000:.0f}")
                try:
                    [(busy, _, _)] = connection.execute(EMPTY_THE_LOG)
                finally:
                    connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1_000:.0f}")
            if busy:
                raise BlockingIOError

        try:
            when_free(empty, self.wait_seconds, pause=0.02)
        except BlockingIOError:
            raise BackendError(
                f"The change is made, but a long reader keeps old text in the log of {self._path};"
                " end that reader and call sweep()"
            ) from None

    def close(self) -> None:
        with fork_gate:
            self._pool.get().close()

    @contextmanager
    def _connect(self, *, write: bool, alone: bool = False) -> Iterator[SqliteConnection]:
        """With `alone`, nobody else writes meanwhile, although the block is no transaction."""
        pool, had_time, alone = self._pool.get(), has_most_of_timeout(self.wait_seconds), alone or write
        try:
            # A later change of directory must not lead to a second file, here or in a forked child.
            path = self._real_path = self._real_path or os.path.realpath(self._path)
            with ExitStack() as stack:
                if alone:
                    with waiting(self.wait_seconds) as seconds:
                        if not pool.writer.acquire(timeout=seconds):
                            raise BlockingIOError
                    stack.callback(pool.writer.release)
                stack.enter_context(fork_gate)
                stack.callback(pool.give_back, connection := pool.take(path, self._open))
                if alone:
                    lock_log(path, self.wait_seconds, stack)
                if write:
                    connection.execute("BEGIN IMMEDIATE")
                yield connection
                if write:
                    connection.execute("COMMIT")
                    pool.confirm()
        except (sqlite3.Error, OSError) as error:
            failure = self._translate(error)
            if had_time and is_busy(error):
                failure = UnavailableError(str(failure), partial(self._probe, write), writes_only=write)
            # Of a value that it cannot decode, the driver's own error quotes the text.
            raise failure from (None if "decode" in str(error) else error)

    def _open(self, real_path: str) -> SqliteConnection:
        path = Path(real_path)
        with _creating.get():
            if self._mode not in ("ro", "rw") and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    path.touch(0o600, exist_ok=False)
            uri = f"{path.as_uri()}?{self._query}"
            driver = sqlite3.connect(
                uri, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        with ExitStack() as on_failure:
            on_failure.callback(driver.close)
            self._prepare(connection := SqliteConnection(driver, self.wait_seconds), path)
            on_failure.pop_all()
        return connection

    def _prepare(self, connection: SqliteConnection, path: Path) -> None:
        """Checks whose file this is before anything is written to it, and brings its schema up to date."""
        for statement in _SETUP:
            connection.execute(statement)
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        adk_columns = {name for _, name, *_ in connection.execute("PRAGMA table_info(memory_events)")}
        if tables and "amx_settings" not in tables and "search_text" not in adk_columns:
            if tables >= {"sessions", "events", "app_states"}:
                raise ConfigurationError(
                    f"{self._path} has ADK's sessions, and no memories; pass a new path, which"
                    " `adk-memory backfill` can fill from them"
                )
            raise ConfigurationError(f"{self._path} is some other program's database; pass a new path")
        version = schema_version(connection, where=str(self._path))
        if self._mode != "ro":
            connection.execute("PRAGMA journal_mode = WAL")
        if version == len(MIGRATIONS) and LIVE_INDEX in tables:
            return
        with ExitStack() as stack:
            if version in (_SCHEMA_WITHOUT_SLOTS, len(MIGRATIONS)):
                # The tables will do as they are, so a file that is locked or read-only still answers.
                stack.enter_context(suppress(sqlite3.Error, BlockingIOError))
                stack.enter_context(drawing_on(Allowance(0)))
            connection.execute("PRAGMA schema_version")  # A new file has no log to lock until it is read.
            lock_log(str(path), self.wait_seconds, stack)
            with connection.driver:  # It rolls back what fails.
                connection.execute("BEGIN IMMEDIATE")
                migrate(connection, where=str(self._path))
                [(rows,)] = connection.execute("SELECT coalesce(max(rowid), 0) FROM amx_rows")
                if rows < _QUICKLY_INDEXED_ROWS:
                    connection.execute(CREATE_LIVE_INDEX)
                connection.execute("COMMIT")
            if version == _SCHEMA_WITHOUT_SLOTS and path.stat().st_size < _QUICKLY_REWRITTEN_BYTES:
                connection.execute("VACUUM")  # Wipes the stale copies of features and vectors.

    def _probe(self, write: bool) -> None:
        with drawing_on(Allowance(_PROBE_SECONDS)), self._connect(write=write) as connection:
            connection.execute(READ_SETTINGS)

    def _translate(self, error: sqlite3.Error | OSError) -> Exception:
        code = sqlite3.SQLITE_BUSY if is_busy(error) else error_code(error)
        if code == sqlite3.SQLITE_NOTADB:
            return ConfigurationError(f"{self._path} is not a SQLite database; pass a new path")
        if isinstance(error, OSError) and not code:
            return BackendError(
                f"SQLite file {self._path} cannot be made: {error.strerror}; check its folder"
            )
        # The driver's own message may quote stored text.
        advice = _ADVICE.get(code, f"{type(error).__name__}; if it is damaged, restore it from a backup")
        return BackendError(f"SQLite file {self._path} failed: {advice}")

"""Connections to PostgreSQL that fail within a timeout, recover by themselves and hide the password.

Nothing here outlasts a transaction on the server (no prepared statement, session setting or session
lock), so a transaction pooler may stand in between.
"""

import atexit
import math
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from itertools import count
from typing import Any, TypeAlias

from ...model.checks import check_positive, is_plain_name
from ...model.digests import digest
from ...model.errors import BackendError, ConfigurationError
from ...runtime.dispatcher import UnavailableError
from ...runtime.process import PerProcess, require
from ...runtime.timeouts import has_most_of_timeout, seconds_left, timeout_seconds, waiting
from .postgres_url import connection_parameters

Execute: TypeAlias = Callable[..., list[Any]]
"""Takes a statement and the values of its `$1`, `$2` and so on, and returns its rows, if it has any."""

DEFAULT_SCHEMA = "adk_memory"
DEFAULT_MAX_CONNECTIONS = 10

_RECONNECT_SECONDS = 0.5
_SCHEMA_CHANGE_SECONDS = 600.0  # Another replica may be building an index.
_LEAST_SHARE = 0.05  # Of the timeout, for each answer, even if the call has waited out nearly all of it.
_FIXED_OPTIONS = {"client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}
_READ_ONLY = "25006"
# libpq gives no SQLSTATE for a failure to connect.
_REFUSALS = ("authentication failed", "no password supplied", "pg_hba.conf", "does not exist", "no such ")
# A missing privilege, schema or table; an extension that is not there.
_MISCONFIGURED = {"42501", "3F000", "42P01", "0A000", "58P01"}

_open_pools: PerProcess[weakref.WeakSet[Any]] = PerProcess(weakref.WeakSet)


@atexit.register
def _close_open_pools() -> None:
    # A pool that is still open when the interpreter shuts down waits in vain for its threads.
    for pool in list(_open_pools.get()):
        pool.close(timeout=1)


class PostgresPool:
    """One process's connections to one schema. It opens at first use, and can be copied and pickled.

    Attributes:
        schema: The schema's name, quoted for SQL.
        name: The server, database and schema, with no credential.
        timeout: In seconds.
    """

    def __init__(self, dsn: str, *, schema: str, max_connections: int, timeout: timedelta) -> None:
        require("psycopg_pool", extra="postgres")
        if not is_plain_name(schema, 63) or schema.startswith(("pg_", "-")):
            raise ConfigurationError(
                "schema must be 1 to 63 ASCII letters, digits, _ or -, and not start with pg_"
            )
        check_positive("max_connections", max_connections)
        self.schema, self.timeout = f'"{schema}"', timeout_seconds(timeout)
        parameters = connection_parameters(dsn)
        host, port, database = (parameters.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"{host}:{port or 5432}/{database}/{schema}"
        defaults = {"connect_timeout": math.ceil(self.timeout), "fallback_application_name": "adk-memory"}
        self._options = defaults | parameters | _FIXED_OPTIONS
        self._pool = PerProcess(partial(_open, self._options, max_connections))

    def read(self, statement: str, *values: object) -> list[Any]:
        """Runs one statement that is safe to repeat, in one round trip."""
        with self._started(statement, *values) as (_, rows):
            return rows

    @contextmanager
    def transaction(self, query: str = "", *, seconds: float = 0) -> Iterator[tuple[Execute, list[Any]]]:
        """Commits durably when the block ends, or not at all if it raises.

        It also gives the rows of `query`, which goes in the same round trip as its start. `seconds` replaces
        the timeout.
        """
        # Whatever the server's defaults: a statement that follows a lock sees what its last holder wrote,
        # the server stops waiting for a lock just before the caller does, a replica that hangs does not
        # keep its locks, and an acknowledged commit is on disk.
        begin = f"""
            BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL lock_timeout = {math.ceil((seconds or self._seconds_for_an_answer()) * 900)};
            SET LOCAL idle_in_transaction_session_timeout = {math.ceil(max(60, seconds or self.timeout) * 1000)};
            SELECT set_config('synchronous_commit', 'on', true)
            WHERE current_setting('synchronous_commit') = 'off'; {query}"""
        with self._started(begin) as (connection, rows):
            connection.silence_limit = seconds or connection.silence_limit
            yield connection.run, rows
            connection.commit()

    @contextmanager
    def schema_change(self) -> Iterator[Execute]:
        """A transaction in which the schema exists and no other replica is changing it."""
        with self.transaction(seconds=max(self.timeout, _SCHEMA_CHANGE_SECONDS)) as (execute, _):
            # One lock for all schemas, because an extension belongs to the whole database.
            execute("SELECT pg_advisory_xact_lock($1)", digest("adk_memory_ext", "schema"))
            # IF NOT EXISTS would ask for the right to create schemas even when this one is there.
            if not execute("SELECT 1 FROM pg_namespace WHERE nspname = $1", self.schema.strip('"')):
                execute(f"CREATE SCHEMA {self.schema}")
            yield execute

    def has(self, relation: str, execute: Execute | None = None) -> bool:
        """Whether the schema has a table or an index of this name. Any role may ask."""
        statement = """
            SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
            WHERE nspname = $1 AND relname = $2"""
        return bool((execute or self.read)(statement, self.schema.strip('"'), relation))

    def close(self) -> None:
        if pool := self._pool.take():
            pool.close(timeout=1)

    def _seconds_for_an_answer(self) -> float:
        return max(seconds_left(self.timeout), self.timeout * _LEAST_SHARE)

    @contextmanager
    def _started(self, statement: str, *values: object) -> Iterator[tuple[Any, list[Any]]]:
        """Lends a connection that has run `statement`, passing over those that died while idle."""
        import psycopg

        deadline, had_time = time.monotonic() + seconds_left(self.timeout), has_most_of_timeout(self.timeout)
        try:
            for attempt in count():
                with waiting(self.timeout):
                    pool, connection = self._connection_by(deadline)
                connection.silence_limit, rows = self._seconds_for_an_answer(), None
                try:
                    rows = connection.run(statement, *values)
                    yield connection, rows
                    return
                except psycopg.Error as error:
                    was_dead = rows is None and connection.closed
                    # After a failover, a new connection finds the new primary.
                    if error.sqlstate == _READ_ONLY:
                        connection.close()
                    if not was_dead or attempt == pool.max_size or time.monotonic() >= deadline:
                        raise
                finally:
                    with suppress(psycopg.Error):
                        connection.rollback()  # Sends nothing unless a transaction was left open.
                    pool.putconn(connection)
        except psycopg.Error as error:
            failure, cause = self._translate(error), error.__cause__
            if had_time and isinstance(failure, BackendError) and isinstance(cause, OSError):
                failure = UnavailableError(str(failure), self._probe, hangs=isinstance(cause, TimeoutError))
            raise failure from error

    def _connection_by(self, deadline: float) -> tuple[Any, Any]:
        from psycopg import OperationalError

        while True:
            pool = self._pool.get()
            # Each request makes the pool try to connect, so it is back as soon as the server is. With no time at
            # all, it would not even hand out an idle connection.
            with suppress(OperationalError):
                return pool, pool.getconn(max(0.01, min(_RECONNECT_SECONDS, deadline - time.monotonic())))
            failure = pool.connection_class.last_failure
            if _is_refusal(failure) or time.monotonic() >= deadline:
                cause = ConnectionError() if failure and "timeout" not in failure else TimeoutError()
                raise OperationalError(failure or f"no connection within {self.timeout:g} s") from cause

    def _probe(self) -> None:
        """Raises `BackendError` unless the server answers on a new connection. It tries once."""
        import psycopg

        try:
            with _connection_class().connect(**self._options) as connection:
                connection.silence_limit = self.timeout
                connection.run("SELECT 1")
        except psycopg.Error as error:
            raise self._translate(error) from error

    def _translate(self, error: Any) -> Exception:
        # Only the first line: the detail of an error can quote a row.
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        if error.sqlstate in _MISCONFIGURED:
            return ConfigurationError(
                f"PostgreSQL at {self.name} refused: {reason}; connect once as a role that may create the "
                "schema and its tables, then grant this role their use (see docs/deployment.md)"
            )
        if error.sqlstate is None and _is_refusal(reason):
            return ConfigurationError(f"PostgreSQL at {self.name} refused: {reason}; check the dsn")
        return BackendError(f"PostgreSQL at {self.name} failed: {reason}; the call is safe to repeat")


def _is_refusal(reason: str) -> bool:
    return any(each in reason for each in _REFUSALS)


def _open(options: dict[str, Any], size: int) -> Any:
    from psycopg_pool import ConnectionPool

    kind = _connection_class()
    pool = ConnectionPool(
        connection_class=kind, kwargs=options, min_size=0, max_size=size, reconnect_timeout=0, open=True
    )
    _open_pools.get().add(pool)
    return pool


def _connection_class() -> Any:
    import psycopg

    class WatchedConnection(psycopg.Connection[Any]):
        """Gives up on a silent server, which neither TCP keepalives nor the server's own timeouts can do."""

        silence_limit = math.inf
        last_failure = ""  # The pool connects in the background, and only logs.

        @classmethod
        def connect(cls, *args: Any, **kwargs: Any) -> Any:
            try:
                connection = super().connect(*args, cursor_factory=psycopg.RawCursor, **kwargs)
            except psycopg.Error as error:
                cls.last_failure = str(error)
                raise
            cls.last_failure = ""
            return connection

        def run(self, statement: str, *values: object) -> list[Any]:
            # With no values, several statements may go in one round trip, which the binary format rules out.
            cursor = self.execute(statement, values or None, binary=bool(values)).set_result(-1)
            return cursor.fetchall() if cursor.rownumber is not None else []

        def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
            if not args:  # How often the silence is measured.
                kwargs.setdefault("interval", min(0.1, self.silence_limit / 50))
            try:
                return super().wait(_unless_silent(gen, self.silence_limit), *args, **kwargs)
            except TimeoutError as silence:
                self.close()
                raise psycopg.OperationalError(f"no answer within {self.silence_limit:.2g} s") from silence

    return WatchedConnection


def _unless_silent(steps: Generator[Any, Any, Any], seconds: float) -> Generator[Any, Any, Any]:
    """Relays one of psycopg's protocol generators, which is resumed at intervals even if nothing came."""
    try:
        wanted, heard = next(steps), time.monotonic()
        while True:
            if ready := (yield wanted):
                heard = time.monotonic()
            elif time.monotonic() - heard > seconds:
                raise TimeoutError
            wanted = steps.send(ready)
    except StopIteration as end:
        return end.value

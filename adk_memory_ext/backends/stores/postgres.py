"""A store in PostgreSQL, which any number of replicas can share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar

from more_itertools import sliced

from ...model.errors import ConfigurationError, MemoryServiceError
from ...runtime.timeouts import DEFAULT_TIMEOUT, Allowance, drawing_on
from .migrations import CREATE_LIVE_INDEX, LIVE_INDEX, MIGRATIONS
from .postgres_pool import DEFAULT_MAX_CONNECTIONS, DEFAULT_SCHEMA, Execute, PostgresPool
from .sql import READ_SETTINGS, Connection, SqlStore, migrate, schema_version

_ROWS_PER_INSERT = 500  # A statement takes at most 65,535 values.
_IS_SMALL = (
    f"SELECT pg_relation_size($1::regclass) < {64 * 2**20} AND to_regclass('pg_dist_partition') IS NULL"
)
"""Whether a table is quickly indexed. Under Citus its size is not known."""
_WORDS = {"join": "", "bytes": "BYTEA", "body_type": "TEXT"} | {n: n for n in ("body", "features", "vector")}
_TABLE = re.compile(r"\b(FROM|INTO|JOIN|ON|TABLE|UPDATE) (?=amx_)")


class PostgresStore(SqlStore):
    """Needs no extension, works behind a transaction pooler, and migrates its schema at first use.

    Args:
        dsn: A `postgresql://` or `postgresql+driver://` URL, or libpq's `key=value` pairs.
        schema: Where the tables are. It is created if it is missing.
        max_connections: For each process.
        timeout: How long a call waits in all: in the queue, for a connection, for a lock or for an answer.
    """

    def __init__(
        self,
        dsn: str,
        *,
        schema: str = DEFAULT_SCHEMA,
        max_connections: int = DEFAULT_MAX_CONNECTIONS,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        self._pool = PostgresPool(dsn, schema=schema, max_connections=max_connections, timeout=timeout)
        self.wait_seconds = self._pool.timeout
        self._migrated = False

    def __repr__(self) -> str:
        return f"<PostgresStore {self._pool.name}>"

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _connect(self, *, write: bool) -> Iterator[Connection]:
        pool = self._pool
        try:
            if not self._migrated:
                self._migrate()
            if write:
                with pool.transaction(_translated(READ_SETTINGS, pool.schema)) as (execute, settings):
                    yield _PostgresConnection(pool, execute, settings)
            else:
                yield _PostgresConnection(pool, pool.read)
        except ConfigurationError:
            self._migrated = False  # A failover may have led to a database without the tables.
            raise

    def _migrate(self) -> None:
        pool, where = self._pool, f"PostgreSQL at {self._pool.name}"
        [(encoding,)] = pool.read("SELECT current_setting('server_encoding')")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ConfigurationError(f"{where} is in {encoding}; use a database made with ENCODING 'UTF8'")
        # Looking first lets a role with no DDL rights use a schema that is up to date.
        reader = _PostgresConnection(pool, pool.read)
        if any(MIGRATIONS[schema_version(reader, where=where) :]):
            with pool.schema_change() as execute:
                migrate(writer := _PostgresConnection(pool, execute), where=where)
                if not writer.has_table(LIVE_INDEX):
                    writer.execute(CREATE_LIVE_INDEX)
        elif not reader.has_table(LIVE_INDEX) and pool.read(_IS_SMALL, f"{pool.schema}.amx_rows")[0][0]:
            # This gives up if the role may not, or if a writer is in the way.
            with suppress(MemoryServiceError), drawing_on(Allowance(0.5)), pool.transaction() as (execute, _):
                execute(_translated(CREATE_LIVE_INDEX, pool.schema))
        self._migrated = True


class _PostgresConnection(Connection):
    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]] = {
        1: (
            # ANALYZE would copy samples of these columns to the catalog, where erasure cannot reach.
            "ALTER TABLE amx_rows ALTER body SET STATISTICS 0, ALTER features SET STATISTICS 0,"
            " ALTER vector SET STATISTICS 0",
            # Keeps a vector in its row, so that loading a scope costs no lookup for each.
            "ALTER TABLE amx_rows SET (toast_tuple_target = 8160)",
        )
    }

    def __init__(self, pool: PostgresPool, execute: Execute, settings: Sequence[Any] = ()) -> None:
        self._pool, self._execute, self._settings = pool, execute, settings

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self._execute(_translated(statement, self._pool.schema), *parameters)

    def execute_many(self, statement: str, parameters: Sequence[Sequence[object]]) -> None:
        start, end = statement.index("(?"), statement.rindex("?)") + 2
        head, row, tail = statement[:start], statement[start:end], statement[end:]
        for part in sliced(parameters, _ROWS_PER_INSERT):
            self.execute(head + ",".join([row] * len(part)) + tail, [*chain.from_iterable(part)])

    def settings(self) -> dict[str, str]:
        """Those that came with the start of the transaction."""
        return dict(self._settings)

    def has_table(self, name: str) -> bool:
        return self._pool.has(name, self._execute)

    def lock_scope(self, scope: bytes) -> int:
        # The row stays locked until the commit, so a scope's revisions become visible in order
        # and a reader never passes over a slow one.
        [(revision,)] = self.execute(
            "INSERT INTO amx_scopes AS held (scope, revision) VALUES (?, 0)"
            " ON CONFLICT (scope) DO UPDATE SET revision = held.revision RETURNING revision",
            (scope,),
        )
        return int(revision)


@lru_cache(64)
def _translated(statement: str, schema: str) -> str:
    """Numbers the parameters, and names tables in full because a pooler does not keep search_path."""
    first, *rest = _TABLE.sub(rf"\1 {schema}.", statement.format_map(_WORDS)).split("?")
    return first + "".join([f"${number}{text}" for number, text in enumerate(rest, 1)])

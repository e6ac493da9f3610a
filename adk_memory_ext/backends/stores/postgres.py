"""A store in PostgreSQL, which any number of replicas can share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import chain
from typing import Any, ClassVar

from ...model.errors import ConfigurationError
from ...runtime.timeouts import DEFAULT_TIMEOUT
from .migrations import MIGRATIONS
from .postgres_pool import DEFAULT_MAX_CONNECTIONS, DEFAULT_SCHEMA, Execute, PostgresPool
from .sql import Connection, SqlStore, migrate, schema_version

_ROWS_PER_INSERT = 500
_TABLE = re.compile(r"\b(FROM|INTO|JOIN|ON|TABLE|UPDATE) (?=amx_)")
_VALUES = re.compile(r"(?<=VALUES )(\([?, ]+\))")


class PostgresStore(SqlStore):
    """Needs no extension, works behind a transaction pooler, and migrates its schema at first use.

    Args:
        dsn: A `postgresql://` or `postgresql+driver://` URL, or libpq's `key=value` pairs.
        schema: Where the tables are. It is created if it is missing.
        max_connections: For each process.
        timeout: How long a call waits for a connection, for the same user's other writer, or for an answer.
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
        self._migrated = False

    def __repr__(self) -> str:
        return f"<PostgresStore {self._pool.name}>"

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _connect(self, *, write: bool) -> Iterator[Connection]:
        if not self._migrated:
            self._migrate()
        if write:
            with self._pool.transaction() as execute:
                yield _PostgresConnection(self._pool, execute)
        else:
            yield _PostgresConnection(self._pool, self._pool.read)

    def _migrate(self) -> None:
        pool, where = self._pool, f"PostgreSQL at {self._pool.name}"
        [(encoding,)] = pool.read("SELECT current_setting('server_encoding')")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ConfigurationError(f"{where} is in {encoding}; use a database made with ENCODING 'UTF8'")
        # Looking first lets a role with no DDL rights use a schema that is up to date.
        if schema_version(_PostgresConnection(pool, pool.read), where=where) < len(MIGRATIONS):
            with pool.schema_change() as execute:
                migrate(_PostgresConnection(pool, execute), where=where)
        self._migrated = True


class _PostgresConnection(Connection):
    BYTES_TYPE = "BYTEA"
    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]] = {
        1: (
            # ANALYZE would copy samples of these columns to the catalog, where erasure cannot reach.
            "ALTER TABLE amx_rows ALTER body SET STATISTICS 0, ALTER features SET STATISTICS 0,"
            " ALTER vector SET STATISTICS 0",
            # Keeps a vector in its row, so that loading a scope costs no lookup for each.
            "ALTER TABLE amx_rows SET (toast_tuple_target = 8160)",
        )
    }

    def __init__(self, pool: PostgresPool, execute: Execute) -> None:
        self._pool, self._execute = pool, execute

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        # Tables are named in full because a pooler does not keep search_path.
        first, *rest = _TABLE.sub(rf"\1 {self._pool.schema}.", statement).split("?")
        numbered = first + "".join([f"${number}{text}" for number, text in enumerate(rest, 1)])
        return self._execute(numbered, *parameters)

    def execute_many(self, statement: str, parameters: Sequence[Sequence[object]]) -> None:
        head, row, tail = _VALUES.split(statement)
        for start in range(0, len(parameters), _ROWS_PER_INSERT):
            part = parameters[start : start + _ROWS_PER_INSERT]
            self.execute(head + ",".join([row] * len(part)) + tail, [*chain.from_iterable(part)])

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

"""The SQL that SQLite and PostgreSQL share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

from ...model.errors import ConfigurationError
from .base import Change, Row, Selection, State, Store, Transaction
from .migrations import MIGRATIONS

_MOST_PARAMETERS = 900
_VALUES = (
    "revision",
    "state",
    "session",
    "family",
    "derived",
    "expires_at",
    "digest",
    "body",
    "features",
    "vector",
)
_PUT = (
    f"INSERT INTO amx_rows (scope, key, {', '.join(_VALUES)}) VALUES (?, ?{', ?' * len(_VALUES)})"
    f" ON CONFLICT (scope, key) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _VALUES)}"
)
_SET_SETTING = "INSERT INTO amx_settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO "
_REPLACE_SETTING = _SET_SETTING + "UPDATE SET value = excluded.value"


class Connection(ABC):
    """One connection, and all that differs between dialects. Statements mark parameters with `?`."""

    BYTES_TYPE: ClassVar[str]
    BODY_TYPE: ClassVar[str] = "TEXT"
    READ_BODY: ClassVar[str] = "body"
    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]] = {}

    @abstractmethod
    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Returns the statement's rows as tuples, if it has any."""

    @abstractmethod
    def execute_many(self, statement: str, parameters: Sequence[Sequence[object]]) -> None: ...

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def lock_scope(self, scope: bytes) -> int:
        """Shuts out the scope's other writers until the transaction ends, and returns its revision."""

    def write_bodies(self, scope: bytes, rows: Sequence[Row]) -> Sequence[object]:
        """What goes in the `body` column of rows that are about to be put."""
        return [row.body for row in rows]


def schema_version(connection: Connection, *, where: str) -> int:
    """The number of migrations applied. Raises `ConfigurationError` if this code does not know them all."""
    if not connection.has_table("amx_settings"):
        return 0
    rows = connection.execute("SELECT value FROM amx_settings WHERE name = 'schema'")
    if not rows or not str(rows[0][0]).isdecimal():
        raise ConfigurationError(f"{where} has lost its schema version; restore it from a backup")
    if int(rows[0][0]) > len(MIGRATIONS):
        raise ConfigurationError(
            f"{where} has schema {rows[0][0]}, from a newer adk-memory-ext; upgrade the package to open it"
        )
    return int(rows[0][0])


def migrate(connection: Connection, *, where: str) -> None:
    """Brings the schema up to date, inside a transaction that shuts out other migrators."""
    for version in range(schema_version(connection, where=where) + 1, len(MIGRATIONS) + 1):
        for statement in (*MIGRATIONS[version - 1], *connection.EXTRA_MIGRATIONS.get(version, ())):
            connection.execute(statement.format(bytes=connection.BYTES_TYPE, body=connection.BODY_TYPE))
        connection.execute(_REPLACE_SETTING, ("schema", str(version)))


class SqlStore(Store):
    """A store over any SQL database that can lend a `Connection`."""

    @abstractmethod
    def _connect(self, *, write: bool) -> AbstractContextManager[Connection]:
        """Lends a connection to a migrated database, and translates the driver's errors.

        With `write` the block is one transaction. Without, each statement stands alone.
        """

    @contextmanager
    def transaction(self, scope: str) -> Iterator[Transaction]:
        with self._connect(write=True) as connection:
            transaction = _Transaction(connection, bytes.fromhex(scope))
            yield transaction
            transaction.finish()

    def select(self, scope: str, selection: Selection) -> list[Row]:
        with self._connect(write=False) as connection:
            return _select(connection, bytes.fromhex(scope), selection)

    def digests(self, scope: str, session: int) -> dict[int, int]:
        statement = "SELECT key, digest FROM amx_rows WHERE scope = ? AND session = ?"
        return dict(self._read(statement, bytes.fromhex(scope), session))

    def changes(self, scope: str, since: int, *, vectors: bool, limit: int | None = None) -> list[Change]:
        return self._read(
            f"SELECT revision, key, features, {'vector' if vectors else 'NULL'} FROM amx_rows"
            f" WHERE scope = ? AND revision > ? AND state <> {State.NOTE:d} ORDER BY revision{_limit(limit)}",
            bytes.fromhex(scope),
            since,
        )

    def scopes(self) -> list[str]:
        return [
            row[0].hex()
            for row in self._read("SELECT scope FROM amx_scopes WHERE revision > 0 ORDER BY scope")
        ]

    def settings(self) -> dict[str, str]:
        return dict(self._read("SELECT name, value FROM amx_settings WHERE name <> 'schema'"))

    def set_setting(self, name: str, value: str, *, replace: bool) -> None:
        with self._connect(write=True) as connection:
            connection.execute(_REPLACE_SETTING if replace else _SET_SETTING + "NOTHING", (name, value))

    def _read(self, statement: str, *parameters: object) -> list[Any]:
        with self._connect(write=False) as connection:
            return connection.execute(statement, parameters)


class _Transaction(Transaction):
    def __init__(self, connection: Connection, scope: bytes) -> None:
        self._connection = connection
        self._scope = scope
        # Revisions follow the time where they can. After a database is restored from a backup,
        # new writes then still count as news to the processes that kept running.
        self._first = self._revision = max(connection.lock_scope(scope), time.time_ns() // 1_000)

    def select(self, selection: Selection) -> list[Row]:
        return _select(self._connection, self._scope, selection)

    def put(self, rows: Sequence[Row]) -> None:
        scope = self._scope
        bodies = self._connection.write_bodies(scope, rows)
        revisions = range(self._revision + 1, self._revision + 1 + len(rows))
        parameters = [
            (
                scope,
                key,
                revision,
                int(state),
                session,
                family,
                int(derived),
                expires_at,
                digest,
                body,
                *blobs,
            )
            for (key, state, _, session, family, derived, expires_at, digest, *blobs), body, revision in zip(
                rows, bodies, revisions, strict=True
            )
        ]
        self._connection.execute_many(_PUT, parameters)
        self._revision += len(rows)

    def finish(self) -> None:
        if self._revision > self._first:
            self._connection.execute(
                "INSERT INTO amx_scopes (scope, revision) VALUES (?, ?)"
                " ON CONFLICT (scope) DO UPDATE SET revision = excluded.revision",
                (self._scope, self._revision),
            )


def _select(connection: Connection, scope: bytes, selection: Selection) -> list[Row]:
    statement = (
        f"SELECT key, state, {connection.READ_BODY}, session, family, derived = 1, expires_at, digest"
        f"{'' if selection.bodies_only else ', features, vector'} FROM amx_rows WHERE scope = ?"
        f"{' AND derived = 1' if selection.derived else ''}"
    )
    parameters: list[object] = [scope]
    for condition, value in (
        ("session = ?", selection.session),
        ("state = ?", None if selection.state is None else int(selection.state)),
        ("expires_at <= ?", selection.expired_by),
        ("key > ?", selection.after_key),
    ):
        if value is not None:
            statement += f" AND {condition}"
            parameters.append(value)
    ending = ("" if selection.after_key is None else " ORDER BY key") + _limit(selection.limit)
    column, wanted = ("family", selection.families) if selection.keys is None else ("key", selection.keys)
    if wanted is None:
        return [Row(*row) for row in connection.execute(statement + ending, parameters)]
    rows: list[Row] = []
    for part in in_parts(sorted(set(wanted))):
        found = connection.execute(
            f"{statement} AND {column} IN ({marks(part)}){ending}", [*parameters, *part]
        )
        rows += [Row(*row) for row in found]
    if selection.after_key is not None:
        rows.sort()
    return rows[: selection.limit]


def in_parts(values: Sequence[int]) -> Iterator[Sequence[int]]:
    """Splits values so that each part fits in one statement."""
    return (values[start : start + _MOST_PARAMETERS] for start in range(0, len(values), _MOST_PARAMETERS))


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def _limit(limit: int | None) -> str:
    return "" if limit is None else f" LIMIT {limit:d}"

"""The SQL that SQLite and PostgreSQL share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

from ...model.errors import ConfigurationError
from .base import RECENT_CHANGES, Census, Change, Row, Selection, State, Store, Transaction
from .migrations import LIVE_INDEX, MIGRATIONS

_MOST_PARAMETERS = 900  # Some builds of SQLite allow 999 in a statement.
_MICROSECONDS = 1_000_000
_VALUES = "state, session, family, derived, expires_at, digest, body, features, vector"
_PUT_QUIETLY = (
    f"INSERT INTO amx_rows (scope, key, revision, {_VALUES}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    f" ON CONFLICT (scope, key) DO UPDATE SET ({_VALUES}) = (excluded.{_VALUES.replace(', ', ', excluded.')})"
)
_PUT = f"{_PUT_QUIETLY}, revision = excluded.revision"
_SET_REVISION = """
    INSERT INTO amx_scopes (scope, revision) VALUES (?, ?)
    ON CONFLICT (scope) DO UPDATE SET revision = excluded.revision"""
NO_NOTES = f"state <> {State.NOTE:d}"
READ_SETTINGS = "SELECT name, value FROM amx_settings WHERE name <> 'schema'"
_SET_SETTING = "INSERT INTO amx_settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO "
_REPLACE_SETTING = _SET_SETTING + "UPDATE SET value = excluded.value"


class Connection(ABC):
    """One connection, and all that differs between dialects.

    Statements mark parameters with `?`, and leave some words to the dialect: `{body}`, `{features}` and `{vector}`
    read a row's contents from `amx_rows{join}`, and `{bytes}` and `{body_type}` are types of columns.
    """

    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]]

    @abstractmethod
    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Returns the statement's rows as tuples, if it has any."""

    @abstractmethod
    def execute_many(self, statement: str, parameters: Sequence[Sequence[object]]) -> None:
        """Runs an insert, or in SQLite any statement, for each set of parameters."""

    @abstractmethod
    def has_table(self, name: str) -> bool:
        """Whether there is a table or an index of this name."""

    @abstractmethod
    def lock_scope(self, scope: bytes) -> int:
        """Shuts out the scope's other writers until the transaction ends, and returns its revision."""

    def settings(self) -> dict[str, str]:
        return dict(self.execute(READ_SETTINGS))

    def write_contents(self, scope: bytes, rows: Sequence[Row]) -> Sequence[tuple[object, object, object]]:
        """What goes in the columns `body`, `features` and `vector` of rows that are about to be put."""
        return [(row.body, row.features, row.vector) for row in rows]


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
            connection.execute(statement)
        connection.execute(_REPLACE_SETTING, ("schema", str(version)))


class SqlStore(Store):
    """A store over any SQL database that can lend a `Connection`."""

    def __init_subclass__(cls) -> None:
        """A subclass that overrides how rows are read, say to decrypt them, must not be bypassed by a shortcut."""
        if vars(cls).keys() & {"changes", "select", "settings"}:
            for shortcut in {"poll", "load", "scan", "census"} - vars(cls).keys():
                setattr(cls, shortcut, getattr(Store, shortcut))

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
        return self._read(_changes(vectors, limit), bytes.fromhex(scope), since)

    def poll(
        self, scope: str, since: int, *, seen: int, vectors: bool, limit: int | None = None
    ) -> tuple[list[Change], dict[str, str]]:
        """One statement, in which the settings are rows of revision 0."""
        statement = f"""
            SELECT *, NULL, NULL FROM (
                SELECT revision, key, NULL, NULL FROM amx_rows
                WHERE scope = ? AND {NO_NOTES} AND revision > ? AND revision <= ?
                UNION ALL {_changes(vectors, limit)}
            ) AS changes UNION ALL SELECT 0, 0, NULL, NULL, * FROM ({READ_SETTINGS}) AS settings"""
        rows = self._read(statement, key := bytes.fromhex(scope), since, seen, key, max(since, seen))
        return sorted(row[:4] for row in rows if row[0]), dict(row[4:] for row in rows if not row[0])

    def load(self, scope: str, since: int, *, vectors: bool, limit: int | None) -> Iterator[list[Change]]:
        older = (
            f"SELECT revision FROM amx_rows WHERE scope = ? AND {NO_NOTES} ORDER BY 1 DESC LIMIT 1 OFFSET ?"
        )
        findable = _changes(vectors, limit, " AND revision <= ? AND features IS NOT NULL")
        for (until,) in self._read(older, key := bytes.fromhex(scope), RECENT_CHANGES):
            while since < until:
                changes = self._read(findable, key, since, until)
                since = changes[-1][0] if len(changes) == limit else until
                yield changes
        yield from super().load(scope, since, vectors=vectors, limit=limit)

    def census(self, note: int, now: float) -> list[Census]:
        with self._connect(write=False) as connection:
            # Either condition names a partial index. The first alone needs no look at the table.
            index = "" if connection.has_table(LIVE_INDEX) else f" AND {NO_NOTES}"
        findable = f"amx_rows WHERE scope = notes.scope AND features IS NOT NULL{index}"
        statement = f"""
            SELECT {{body}}, (SELECT count(*) FROM {findable}) - (
                SELECT count(features) FROM amx_rows WHERE scope = notes.scope AND expires_at <= ?
            ), (SELECT max(revision) FROM {findable})
            FROM amx_scopes AS scopes CROSS JOIN amx_rows AS notes{{join}}
            WHERE notes.scope = scopes.scope AND notes.key = ?"""
        rows = self._read(statement, now, note)
        return [Census(body, count, revision and revision / _MICROSECONDS) for body, count, revision in rows]

    def scopes(self) -> list[str]:
        rows = self._read("SELECT scope FROM amx_scopes WHERE revision > 0 ORDER BY scope")
        return [scope.hex() for (scope,) in rows]

    def settings(self) -> dict[str, str]:
        return dict(self._read(READ_SETTINGS))

    def set_setting(self, name: str, value: str, *, replace: bool) -> None:
        with self._connect(write=True) as connection:
            connection.execute(_REPLACE_SETTING if replace else _SET_SETTING + "NOTHING", (name, value))

    def _read(self, statement: str, *parameters: object) -> list[Any]:
        with self._connect(write=False) as connection:
            return connection.execute(statement, parameters)


class _Transaction(Transaction):
    def __init__(self, connection: Connection, scope: bytes) -> None:
        self._connection, self._scope = connection, scope
        # Revisions follow the time, in microseconds, where they can. After a database is restored from a
        # backup, new writes then never take the revisions of the lost ones.
        self._first = self._revision = max(connection.lock_scope(scope), time.time_ns() // 1_000)

    def select(self, selection: Selection) -> list[Row]:
        return _select(self._connection, self._scope, selection)

    def put(self, rows: Sequence[Row]) -> None:
        self._put(_PUT, rows)
        self._revision += len(rows)

    def put_quietly(self, rows: Sequence[Row]) -> None:
        self._put(_PUT_QUIETLY, rows)

    def settings(self) -> dict[str, str]:
        return self._connection.settings()

    def finish(self) -> None:
        if self._revision > self._first:
            self._connection.execute(_SET_REVISION, (self._scope, self._revision))

    def _put(self, statement: str, rows: Sequence[Row]) -> None:
        scope, parameters = self._scope, []
        contents = zip(rows, self._connection.write_contents(scope, rows), strict=True)
        for revision, (row, content) in enumerate(contents, self._revision + 1):
            values = int(row.state), row.session, row.family, int(row.derived), row.expires_at, row.digest
            parameters.append((scope, row.key, revision, *values, *content))
        self._connection.execute_many(statement, parameters)


def _select(connection: Connection, scope: bytes, selection: Selection) -> list[Row]:
    statement = "SELECT key, state, {body}, session, family, derived = 1, expires_at, digest"
    statement += "" if selection.bodies_only else ", {features}, {vector}"
    statement += " FROM amx_rows{join} WHERE scope = ?" + (" AND derived = 1" if selection.derived else "")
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
    for marks, part in in_parts(sorted(set(wanted))):
        found = connection.execute(f"{statement} AND {column} IN ({marks}){ending}", [*parameters, *part])
        rows += [Row(*row) for row in found]
    if selection.after_key is not None:
        rows.sort()
    return rows[: selection.limit]


def _changes(vectors: bool, limit: int | None, where: str = "") -> str:
    """The statement for a scope's changes after a revision. Those are its first two parameters."""
    return f"""
        SELECT revision, key, {{features}}, {"{vector}" if vectors else "NULL"} FROM amx_rows{{join}}
        WHERE scope = ? AND {NO_NOTES} AND revision > ?{where} ORDER BY revision{_limit(limit)}"""


def in_parts(values: Sequence[int]) -> Iterator[tuple[str, Sequence[int]]]:
    """Splits values so that each part fits in one statement, and gives it with its `?,?,?`."""
    for start in range(0, len(values), _MOST_PARAMETERS):
        part = values[start : start + _MOST_PARAMETERS]
        yield ",".join("?" * len(part)), part


def _limit(limit: int | None) -> str:
    return "" if limit is None else f" LIMIT {limit:d}"

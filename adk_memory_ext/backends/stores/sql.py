"""The SQL that SQLite and PostgreSQL share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

from more_itertools import sliced

from ...model.errors import ConfigurationError
from .base import RECENT_CHANGES, Census, Change, Row, Selection, State, Store, Transaction
from .migrations import LIVE_INDEX, MIGRATIONS

_MOST_PARAMETERS = 900  # Some builds of SQLite allow 999 in a statement.
_MICROSECONDS = 1_000_000
_VALUES = "revision, state, session, family, derived, expires_at, digest, body, features, vector"
_PUT = (
    f"INSERT INTO amx_rows (scope, key, {_VALUES}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    f" ON CONFLICT (scope, key) DO UPDATE SET ({_VALUES}) = (excluded.{_VALUES.replace(', ', ', excluded.')})"
)
_CHANGES = f"WHERE scope = ? AND state <> {State.NOTE:d}"
_SEEN = f"SELECT revision, key, NULL, NULL FROM amx_rows {_CHANGES} AND revision > ? AND revision <= ?"
_CENSUS = """
    SELECT {body},
        (SELECT count(*) FROM {findable}) - (
            SELECT count(features) FROM amx_rows WHERE scope = notes.scope AND expires_at <= ?
        ),
        (SELECT max(revision) FROM {findable})
    FROM amx_scopes AS scopes CROSS JOIN amx_rows AS notes{join} WHERE notes.scope = scopes.scope AND notes.key = ?"""
READ_SETTINGS = "SELECT name, value FROM amx_settings WHERE name <> 'schema'"
_SET_SETTING = "INSERT INTO amx_settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO "
_REPLACE_SETTING = _SET_SETTING + "UPDATE SET value = excluded.value"


class Connection(ABC):
    """One connection, and all that differs between dialects. Statements mark parameters with `?`."""

    BYTES_TYPE: ClassVar[str]
    BODY_TYPE: ClassVar[str] = "TEXT"
    JOIN_CONTENTS: ClassVar[str] = ""
    READ_BODY: ClassVar[str] = "body"
    READ_FEATURES: ClassVar[str] = "features"
    READ_VECTOR: ClassVar[str] = "vector"
    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]] = {}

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

    def poll(self, statement: str, parameters: Sequence[object]) -> tuple[list[Change], dict[str, str]]:
        """The changes that a statement selects, and the settings, in one round trip."""
        return self.execute(statement, parameters), self.settings()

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
            connection.execute(statement.format(bytes=connection.BYTES_TYPE, body=connection.BODY_TYPE))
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
        with self._connect(write=False) as connection:
            statement = _changes(connection, vectors=vectors, limit=limit)
            return connection.execute(statement, (bytes.fromhex(scope), since))

    def poll(
        self, scope: str, since: int, *, seen: int, vectors: bool, limit: int | None = None
    ) -> tuple[list[Change], dict[str, str]]:
        with self._connect(write=False) as connection:
            unseen, key = _changes(connection, vectors=vectors, limit=limit), bytes.fromhex(scope)
            return connection.poll(f"{_SEEN} UNION ALL {unseen}", (key, since, seen, key, max(since, seen)))

    def load(self, scope: str, since: int, *, vectors: bool, limit: int | None) -> Iterator[list[Change]]:
        key = bytes.fromhex(scope)
        last_older = f"SELECT revision FROM amx_rows {_CHANGES} ORDER BY revision DESC LIMIT 1 OFFSET ?"
        for (until,) in self._read(last_older, key, RECENT_CHANGES):
            while since < until:
                with self._connect(write=False) as connection:
                    where = " AND revision <= ? AND features IS NOT NULL"
                    statement = _changes(connection, vectors=vectors, limit=limit, where=where)
                    changes = connection.execute(statement, (key, since, until))
                since = changes[-1][0] if len(changes) == limit else until
                yield changes
        yield from super().load(scope, since, vectors=vectors, limit=limit)

    def census(self, note: int, now: float) -> list[Census]:
        with self._connect(write=False) as connection:
            # Either condition names a partial index. The first alone needs no look at the table.
            index = "" if connection.has_table(LIVE_INDEX) else f" AND state <> {State.NOTE:d}"
            findable = f"amx_rows WHERE scope = notes.scope AND features IS NOT NULL{index}"
            rows = connection.execute(
                _CENSUS.format(body=connection.READ_BODY, join=connection.JOIN_CONTENTS, findable=findable),
                (now, note),
            )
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
        self._connection = connection
        self._scope = scope
        # Revisions follow the time, in microseconds, where they can. After a database is restored from a
        # backup, new writes then never take the revisions of the lost ones.
        self._first = self._revision = max(connection.lock_scope(scope), time.time_ns() // 1_000)

    def select(self, selection: Selection) -> list[Row]:
        return _select(self._connection, self._scope, selection)

    def put(self, rows: Sequence[Row]) -> None:
        self._put(rows, range(self._revision + 1, self._revision + 1 + len(rows)))
        self._revision += len(rows)

    def put_quietly(self, rows: Sequence[Row]) -> None:
        revisions: dict[int, int] = {}
        for part in in_parts([row.key for row in rows]):
            statement = f"SELECT key, revision FROM amx_rows WHERE scope = ? AND key IN ({marks(part)})"
            revisions.update(self._connection.execute(statement, (self._scope, *part)))
        self._put(rows, [revisions[row.key] for row in rows])

    def settings(self) -> dict[str, str]:
        return self._connection.settings()

    def _put(self, rows: Sequence[Row], revisions: Sequence[int]) -> None:
        scope = self._scope
        contents = self._connection.write_contents(scope, rows)
        parameters = [
            (scope, key, revision, int(state), session, family, int(derived), expires_at, digest, *content)
            for (key, state, _, session, family, derived, expires_at, digest, _, _), content, revision in zip(
                rows, contents, revisions, strict=True
            )
        ]
        self._connection.execute_many(_PUT, parameters)

    def finish(self) -> None:
        if self._revision > self._first:
            self._connection.execute(
                "INSERT INTO amx_scopes (scope, revision) VALUES (?, ?)"
                " ON CONFLICT (scope) DO UPDATE SET revision = excluded.revision",
                (self._scope, self._revision),
            )


def _select(connection: Connection, scope: bytes, selection: Selection) -> list[Row]:
    blobs = f", {connection.READ_FEATURES}, {connection.READ_VECTOR}"
    statement = (
        f"SELECT key, state, {connection.READ_BODY}, session, family, derived = 1, expires_at, digest"
        f"{'' if selection.bodies_only else blobs} FROM amx_rows{connection.JOIN_CONTENTS} WHERE scope = ?"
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


def _changes(connection: Connection, *, vectors: bool, limit: int | None, where: str = "") -> str:
    """The statement for a scope's changes after a revision. Those are its first two parameters."""
    columns = f"revision, key, {connection.READ_FEATURES}, {connection.READ_VECTOR if vectors else 'NULL'}"
    source = f"amx_rows{connection.JOIN_CONTENTS}"
    return (
        f"SELECT {columns} FROM {source} {_CHANGES} AND revision > ?{where} ORDER BY revision{_limit(limit)}"
    )


def in_parts(values: Sequence[int]) -> Iterator[Sequence[int]]:
    """Splits values so that each part fits in one statement."""
    return sliced(values, _MOST_PARAMETERS)


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def _limit(limit: int | None) -> str:
    return "" if limit is None else f" LIMIT {limit:d}"

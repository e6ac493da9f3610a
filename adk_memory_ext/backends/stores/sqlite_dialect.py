"""SQLite's side of the shared SQL, which keeps text, search terms and vectors where they can be wiped.

`PRAGMA secure_delete` alone does not destroy text: when SQLite rebalances a table it leaves stale
copies of rows in the unused part of pages, and a later delete misses them. So contents live in slots
that are only ever appended, or overwritten at the same size, which SQLite does in place. A freed slot
is blanked and used again.

A slot holds a row's features, vector and body, padded with spaces. The row has the slot's number as
its `body`, and the other two's lengths. A row of schema 1 has its features and vector themselves.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from ...runtime.timeouts import waiting
from .base import Row
from .sql import Connection, in_parts

T = TypeVar("T")

EMPTY_THE_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"
BUSY_SECONDS = 0.005
"""SQLite's own wait for a lock is kept short: it backs off to 100 ms, and then loses to whoever has just arrived."""

_FEATURE_BYTES, _VECTOR_BYTES = (
    f"CASE typeof({column}) WHEN 'integer' THEN {column} ELSE 0 END" for column in ("features", "vector")
)
_LAST_AND_ANY_FREE = "SELECT coalesce(max(slot), 0), EXISTS (SELECT 1 FROM amx_free_slots) FROM amx_slots"
_BLOB = "CASE typeof({0}) WHEN 'integer' THEN substr(text, 1 + {1}, {0}) ELSE {0} END"
_WORDS = {
    "join": " LEFT JOIN amx_slots ON slot = body",
    "body": f"rtrim(CAST(substr(text, 1 + {_FEATURE_BYTES} + {_VECTOR_BYTES}) AS TEXT))",
    "features": _BLOB.format("features", 0),
    "vector": _BLOB.format("vector", _FEATURE_BYTES),
    "bytes": "BLOB",
    "body_type": "INTEGER",
}


def error_code(error: BaseException) -> int:
    """The primary result code, without its extension."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_busy(error: BaseException) -> bool:
    return error_code(error) == sqlite3.SQLITE_BUSY or isinstance(error, BlockingIOError)


def when_free(attempt: Callable[[], T], timeout: float, *, pause: float = 0.001) -> T:
    """Repeats an attempt that finds the file locked, for up to `timeout` seconds."""
    try:
        return attempt()  # Setting up the retries costs more than most statements.
    except (sqlite3.OperationalError, BlockingIOError) as error:
        if not is_busy(error):
            raise
    with waiting(timeout) as seconds:
        busy, stop = retry_if_exception(is_busy), stop_after_delay(seconds)
        return Retrying(retry=busy, stop=stop, wait=wait_fixed(pause), reraise=True)(attempt)


class SqliteConnection(Connection):
    """A statement that finds the file locked is tried again for up to `timeout` seconds."""

    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]] = {
        1: (
            "CREATE TABLE amx_slots (slot INTEGER PRIMARY KEY, text BLOB NOT NULL)",
            "CREATE TABLE amx_free_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID",
        )
    }

    def __init__(self, driver: sqlite3.Connection, timeout: float) -> None:
        self.driver, self._timeout = driver, timeout

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        return when_free(
            lambda: self.driver.execute(_translated(statement), parameters).fetchall(), self._timeout
        )

    def execute_many(self, statement: str, parameters: Sequence[Sequence[object]]) -> None:
        if parameters:
            self.driver.executemany(statement, parameters)

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_scope(self, scope: bytes) -> int:
        # The transaction already holds the lock on the whole file.
        rows = self.execute("SELECT revision FROM amx_scopes WHERE scope = ?", (scope,))
        return int(rows[0][0]) if rows else 0

    def write_contents(self, scope: bytes, rows: Sequence[Row]) -> list[tuple[object, object, object]]:
        self._free_slots_of(scope, [row.key for row in rows])
        contents = [_padded((row.features or b"") + (row.vector or b"") + row.body.encode()) for row in rows]
        [(last, any_free)] = self.execute(_LAST_AND_ANY_FREE)
        free = self._take_free_slots(Counter(map(len, contents))) if any_free else {}
        columns: list[tuple[object, object, object]] = []
        reused, appended = [], []
        for row, content in zip(rows, contents, strict=True):
            if free.get(len(content)):
                _, slot = free[len(content)].pop()
                reused.append((content, slot))
            else:
                slot = last = last + 1
                appended.append((content, slot))
            columns.append((slot, row.features and len(row.features), row.vector and len(row.vector)))
        self.execute_many("UPDATE amx_slots SET text = ? WHERE slot = ?", reused)
        self.execute_many("INSERT INTO amx_slots (text, slot) VALUES (?, ?)", appended)
        return columns

    def _free_slots_of(self, scope: bytes, keys: Sequence[int]) -> None:
        for marks, part in in_parts(keys):
            slots = "SELECT length(text), slot FROM amx_rows JOIN amx_slots ON slot = body"
            used = self.execute(f"{slots} WHERE scope = ? AND key IN ({marks})", (scope, *part))
            self.execute_many("UPDATE amx_slots SET text = zeroblob(?) WHERE slot = ?", used)
            self.execute_many("INSERT INTO amx_free_slots (size, slot) VALUES (?, ?)", used)

    def _take_free_slots(self, needed: Counter[int]) -> dict[int, list[tuple[int, int]]]:
        free = {}
        for size, count in needed.items():
            free[size] = self.execute(
                "SELECT size, slot FROM amx_free_slots WHERE size = ? LIMIT ?", (size, count)
            )
            self.execute_many("DELETE FROM amx_free_slots WHERE size = ? AND slot = ?", free[size])
        return free


@lru_cache(256)
def _translated(statement: str) -> str:
    return statement.format_map(_WORDS)


def _padded(content: bytes) -> bytes:
    """There are four sizes to each doubling, so a slot wastes under a fifth and is soon used again."""
    step = 1 << max(len(content).bit_length() - 3, 5)
    return content.ljust(-(-len(content) // step) * step)

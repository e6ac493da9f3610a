"""SQLite's side of the shared SQL, which keeps text where it can be wiped.

`PRAGMA secure_delete` alone does not destroy text: when SQLite rebalances a table it leaves stale
copies of rows in the unused part of pages, and a later delete misses them. So bodies live in slots
that are only ever appended, or overwritten at the same size, which SQLite does in place. A body is
padded with spaces to its slot's size, and a freed slot is blanked and used again.
"""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

from .base import Row
from .sql import Connection, in_parts, marks


class SqliteConnection(Connection):
    BYTES_TYPE = "BLOB"
    BODY_TYPE = "INTEGER"
    READ_BODY = "(SELECT rtrim(CAST(text AS TEXT)) FROM amx_slots WHERE slot = body)"
    EXTRA_MIGRATIONS: ClassVar[dict[int, tuple[str, ...]]] = {
        1: (
            "CREATE TABLE amx_slots (slot INTEGER PRIMARY KEY, text BLOB NOT NULL)",
            "CREATE TABLE amx_free_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID",
        )
    }

    def __init__(self, driver: sqlite3.Connection) -> None:
        self.driver = driver

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self.driver.execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, parameters: Sequence[Sequence[object]]) -> None:
        if parameters:
            self.driver.executemany(statement, parameters)

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_scope(self, scope: bytes) -> int:
        # The transaction already holds the lock on the whole file.
        rows = self.execute("SELECT revision FROM amx_scopes WHERE scope = ?", (scope,))
        return int(rows[0][0]) if rows else 0

    def write_bodies(self, scope: bytes, rows: Sequence[Row]) -> list[int]:
        self._clear(scope, [row.key for row in rows])
        bodies = [_padded(row.body.encode()) for row in rows]
        last, any_free = self.execute(
            "SELECT max(slot), EXISTS (SELECT 1 FROM amx_free_slots) FROM amx_slots"
        )[0]
        free = self._take_free_slots(Counter(map(len, bodies))) if any_free else {}
        slots, reused, appended = [], [], []
        for body in bodies:
            if free.get(len(body)):
                slots.append(free[len(body)].pop())
                reused.append((body, slots[-1]))
            else:
                slots.append(last := (last or 0) + 1)
                appended.append((last, body))
        self.execute_many("UPDATE amx_slots SET text = ? WHERE slot = ?", reused)
        self.execute_many("INSERT INTO amx_slots (slot, text) VALUES (?, ?)", appended)
        return slots

    def _clear(self, scope: bytes, keys: Sequence[int]) -> None:
        """Frees rows' slots, and the rows too: one updated to a marker would keep the room that its vector had."""
        for part in in_parts(keys):
            wanted = f"WHERE scope = ? AND key IN ({marks(part)})"
            used = self.execute(
                f"SELECT length(text), slot FROM amx_rows JOIN amx_slots ON slot = body {wanted}",
                (scope, *part),
            )
            if used:
                self.execute(f"DELETE FROM amx_rows {wanted}", (scope, *part))
            self.execute_many("UPDATE amx_slots SET text = zeroblob(?) WHERE slot = ?", used)
            self.execute_many("INSERT INTO amx_free_slots (size, slot) VALUES (?, ?)", used)

    def _take_free_slots(self, needed: Counter[int]) -> dict[int, list[int]]:
        free = {}
        for size, count in needed.items():
            rows = self.execute("SELECT size, slot FROM amx_free_slots WHERE size = ? LIMIT ?", (size, count))
            self.execute_many("DELETE FROM amx_free_slots WHERE size = ? AND slot = ?", rows)
            free[size] = [slot for _, slot in rows]
        return free


def _padded(body: bytes) -> bytes:
    """There are four sizes to each doubling, so a slot wastes under a fifth and soon finds another tenant."""
    step = 1 << max(len(body).bit_length() - 3, 5)
    return body.ljust(-(-len(body) // step) * step)

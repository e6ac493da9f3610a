"""The rows that ADK's own `SqliteMemoryService` left in a file. Its tables stay as they are."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from .sqlite_dialect import SqliteConnection

_NO_SESSION = "__unknown_session_id__"
_COLUMNS = (
    f"SELECT id, app_name, user_id, nullif(session_id, '{_NO_SESSION}'), event_id, author, timestamp,"
    " content_json, search_text FROM memory_events"
)


class AdkRow(NamedTuple):
    id: int
    app_name: str
    user_id: str
    session_id: str | None
    event_id: str
    author: str | None
    timestamp: float
    content_json: str
    search_text: str


class AdkFile:
    """Reads and destroys ADK's rows through a store's own connections. Most files have none."""

    def __init__(self, connect: Callable[..., AbstractContextManager[SqliteConnection]]) -> None:
        self._connect = connect

    def rows_after(self, row_id: int, limit: int) -> list[AdkRow]:
        return self._rows("WHERE id > ? ORDER BY id LIMIT ?", row_id, limit)

    def rows_of(self, app_name: str, user_id: str) -> list[AdkRow]:
        try:
            return self._rows("WHERE app_name = ? AND user_id = ?", app_name, user_id)
        except UnicodeEncodeError:
            return []  # ADK cannot have stored such a name.

    def destroy(self, row_ids: Sequence[int]) -> None:
        with self._connect(write=True) as connection:
            connection.execute_many(
                "DELETE FROM memory_events WHERE id = ?", [(row_id,) for row_id in row_ids]
            )
            if connection.has_table("memory_events_fts"):
                # The full-text index keeps a deleted row's words until it is built again.
                connection.execute("INSERT INTO memory_events_fts (memory_events_fts) VALUES ('rebuild')")

    def compact(self) -> None:
        """Rewrites the file, since ADK's writes leave copies of text in its free space."""
        with self._connect(write=False, alone=True) as connection:
            connection.execute("VACUUM")

    def _rows(self, condition: str, *parameters: object) -> list[AdkRow]:
        with self._connect(write=False) as connection:
            if not connection.has_table("memory_events"):
                return []
            return [AdkRow(*row) for row in connection.execute(f"{_COLUMNS} {condition}", parameters)]

"""Holds more values than fit in memory, and gives them back sorted."""

import pickle
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, Self, TypeVar

from ..model.errors import BackendError

T = TypeVar("T")

Rank = tuple[str, int, float, int]


class Spool(Generic[T]):
    """A private temporary file, which SQLite removes however the process ends. Methods block."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE spool (name UNIQUE, a, b, c, d, value)")

    def put(self, values: Iterable[tuple[str | int | None, Rank, T]]) -> None:
        """A value replaces any other of its name, unless that is None."""
        rows = [(name, *rank, pickle.dumps(value)) for name, rank, value in values]
        with self._guard():
            self._file.executemany("REPLACE INTO spool VALUES (?, ?, ?, ?, ?, ?)", rows)

    def get(self, name: str | int) -> T | None:
        with self._guard():
            found = self._file.execute("SELECT value FROM spool WHERE name = ?", (name,)).fetchone()
        return pickle.loads(found[0]) if found else None

    def __len__(self) -> int:
        with self._guard():
            return int(self._file.execute("SELECT count(*) FROM spool").fetchone()[0])

    def __iter__(self) -> Iterator[T]:
        """By rank, then by name, then in the order put."""
        with self._guard():
            cursor = self._file.execute("SELECT value FROM spool ORDER BY a, b, c, d, name, rowid")
        while True:
            with self._guard():
                found = cursor.fetchone()
            if found is None:
                return
            yield pickle.loads(found[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._guard():
            self._file.close()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        # A cancelled caller closes the spool while a worker thread may still be using it.
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise BackendError(
                    f"A temporary file failed ({error}); free some space, or point TMPDIR elsewhere"
                ) from error

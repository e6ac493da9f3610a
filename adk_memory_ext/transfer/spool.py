"""Holds more values than fit in memory, and gives them back sorted."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from ..model.errors import BackendError

T = TypeVar("T")

Rank = tuple[str, int, float, int]


class Spool(Generic[T]):
    """A private temporary file, which SQLite removes however the process ends. Methods block."""

    def __init__(self) -> None:
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE spool (name UNIQUE, a, b, c, d, value)")
        # No caller closes it, since a worker thread may go on using it after that caller is cancelled.
        weakref.finalize(self, self._file.close).atexit = False

    def put(self, values: Iterable[tuple[str | int | None, Rank, T]]) -> None:
        """A value replaces any other of its name, unless that is None."""
        rows = [(name, *rank, pickle.dumps(value)) for name, rank, value in values]
        with _translated():
            self._file.executemany("REPLACE INTO spool VALUES (?, ?, ?, ?, ?, ?)", rows)

    def get(self, name: str | int) -> T | None:
        return next(self._select("WHERE name = ?", name), None)

    def __iter__(self) -> Iterator[T]:
        """By rank, then by name, then in the order put."""
        return self._select("ORDER BY a, b, c, d, name, rowid")

    def _select(self, clause: str, *values: object) -> Iterator[T]:
        with _translated():
            for (value,) in self._file.execute(f"SELECT value FROM spool {clause}", values):
                yield pickle.loads(value)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        advice = "free some space, or point TMPDIR elsewhere"
        raise BackendError(f"A temporary file failed ({error}); {advice}") from error

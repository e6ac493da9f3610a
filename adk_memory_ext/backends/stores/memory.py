"""A store in the process's own memory."""

import copy
import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from typing import Any

from ...runtime.process import ForkSafeLock
from .base import Change, Row, Selection, State, Store, Transaction


class InMemoryStore(Store):
    """Keeps rows until the process ends. A copy has its own rows from then on."""

    def __init__(self) -> None:
        self._tables: dict[str, _Table] = {}
        self._settings: dict[str, str] = {}
        self._lock = ForkSafeLock()

    @contextmanager
    def transaction(self, scope: str) -> Iterator[Transaction]:
        with self._lock:
            transaction = _Transaction(self._tables.get(scope) or _Table(), self.settings())
            try:
                yield transaction
            except BaseException:
                transaction.roll_back()
                raise
            if transaction.table.rows:
                self._tables[scope] = transaction.table

    def select(self, scope: str, selection: Selection) -> list[Row]:
        with self._lock:
            return self._tables.get(scope, _EMPTY).select(selection)

    def digests(self, scope: str, session: int) -> dict[int, int]:
        return {row.key: row.digest for row in self.select(scope, Selection(session=session))}

    def changes(self, scope: str, since: int, *, vectors: bool, limit: int | None = None) -> list[Change]:
        with self._lock:
            rows = self._tables.get(scope, _EMPTY).rows
            newest_first = list(takewhile(lambda item: item[0] > since, reversed(rows.values())))
        changes = (
            (revision, row.key, row.features, row.vector if vectors else None)
            for revision, row in reversed(newest_first)
            if row.state != State.NOTE
        )
        return list(islice(changes, limit))

    def scopes(self) -> list[str]:
        with self._lock:
            return sorted(self._tables)

    def settings(self) -> dict[str, str]:
        return dict(self._settings)

    def set_setting(self, name: str, value: str, *, replace: bool) -> None:
        with self._lock:
            if replace or name not in self._settings:
                self._settings[name] = value

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return copy.deepcopy(self.__dict__)


class _Table:
    """One scope's rows, each with its revision, in order of revision."""

    def __init__(self) -> None:
        self.rows: dict[int, tuple[int, Row]] = {}
        self.revision = 0
        self._groups: dict[tuple[object, ...], set[int]] = {}
        self._expiries: list[tuple[float, int]] = []
        self._sorted_keys: list[int] | None = None

    def put(self, row: Row, revision: int) -> None:
        if row.key not in self.rows:
            self._sorted_keys = None
        self._unlist(row.key)
        self.rows[row.key] = (revision, row)
        if row.expires_at is not None:
            insort(self._expiries, (row.expires_at, row.key))
        for group in _groups_of(row):
            self._groups.setdefault(group, set()).add(row.key)

    def remove(self, key: int) -> None:
        self._sorted_keys = None
        self._unlist(key)

    def _unlist(self, key: int) -> None:
        if old := self.rows.pop(key, None):
            if old[1].expires_at is not None:
                del self._expiries[bisect_left(self._expiries, (old[1].expires_at, key))]
            for group in _groups_of(old[1]):
                self._groups[group].remove(key)
                if not self._groups[group]:
                    del self._groups[group]

    def select(self, selection: Selection) -> list[Row]:
        keys = self._candidates(selection)
        if selection.after_key is not None:
            ordered = self._in_order() if keys is self.rows else sorted(keys)
            keys = (ordered[n] for n in range(bisect_right(ordered, selection.after_key), len(ordered)))
        rows = (self.rows[key][1] for key in keys)
        families = None if selection.families is None else set(selection.families)
        expired_by = selection.expired_by
        wanted = (
            row
            for row in rows
            if selection.session in (None, row.session)
            and selection.state in (None, row.state)
            and (families is None or row.family in families)
            and (row.derived or not selection.derived)
            and (expired_by is None or (row.expires_at is not None and row.expires_at <= expired_by))
        )
        return list(islice(wanted, selection.limit))

    def _in_order(self) -> list[int]:
        if self._sorted_keys is None:
            self._sorted_keys = sorted(self.rows)
        return self._sorted_keys

    def _candidates(self, selection: Selection) -> Iterable[int]:
        groups: list[tuple[object, ...]]
        if selection.keys is not None:
            return self.rows.keys() & selection.keys
        if selection.families is not None:
            states = list(State) if selection.state is None else [selection.state]
            groups = [("family", family, state) for family in set(selection.families) for state in states]
        elif selection.session is not None:
            groups = [("session", selection.session)]
        elif selection.derived:
            groups = [("derived",)]
        elif selection.expired_by is not None:
            due = bisect_right(self._expiries, (selection.expired_by, math.inf))
            return (key for _, key in islice(self._expiries, due))
        else:
            return self.rows
        return [key for group in groups for key in self._groups.get(group, ())]


def _groups_of(row: Row) -> Iterator[tuple[object, ...]]:
    if row.session is not None:
        yield ("session", row.session)
    if row.family is not None:
        yield ("family", row.family, row.state)
    if row.derived:
        yield ("derived",)


_EMPTY = _Table()


class _Transaction(Transaction):
    def __init__(self, table: _Table, settings: dict[str, str]) -> None:
        self.table = table
        self._settings = settings
        self._before: dict[int, tuple[int, Row] | None] = {}

    def select(self, selection: Selection) -> list[Row]:
        return self.table.select(selection)

    def put(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._before.setdefault(row.key, self.table.rows.get(row.key))
            self.table.revision += 1
            self.table.put(row, self.table.revision)

    def settings(self) -> dict[str, str]:
        return self._settings

    def roll_back(self) -> None:
        for key, before in self._before.items():
            self.table.remove(key)
            if before:
                self.table.put(before[1], before[0])
        if any(self._before.values()):
            self.table.rows = dict(sorted(self.table.rows.items(), key=lambda item: item[1][0]))

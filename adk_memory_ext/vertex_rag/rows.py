"""A tenant's rows in this process's memory, on which the ledger works as it does on any store."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..backends.stores.base import Row, Selection, State, Transaction
from ..ledger.codec import decode
from ..ledger.ledger import is_expired, marker_for
from ..model.digests import key_of
from ..model.memory import Memory


class Origin(NamedTuple):
    """The write that a memory came by. A batch that is written again, to leave something out, keeps these."""

    stamp: int
    memory_id: str = ""
    order: int = 0


class Rows(Transaction):
    """Keeps no history: a version that is retired is destroyed.

    Attributes:
        origin: Where the rows that are put from now on come from.
        origins: By key, where the latest memory or marker came from. Destroying a memory does not change it.
        memories: The current ones, by key.
        unsaved: The markers that no file has yet, by key.
        has_ended: Whether a memory was replaced or a marker left.
    """

    def __init__(self) -> None:
        self.by_key: dict[int, Row] = {}
        self.origin = Origin(0)
        self.origins: dict[int, Origin] = {}
        self.memories: dict[int, Memory] = {}
        self.unsaved: dict[int, Row] = {}
        self.has_ended = False
        self._heads: dict[int | None, int] = {}

    def put(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.state == State.CURRENT:
                self.keep(decode(row.body), row)
            elif row.state == State.NOTE:
                self.by_key[row.key] = row
            elif row.state == State.GONE or row.key == key_of(decode(row.body).id):
                # A retired version whose successor has taken its id needs no marker.
                marker = row if row.state == State.GONE else marker_for(row)
                self.by_key[row.key] = self.unsaved[row.key] = marker
                self.origins.setdefault(row.key, self.origin)
                self.memories.pop(row.key, None)
                self.has_ended = True

    def keep(self, memory: Memory, row: Row) -> None:
        self.has_ended |= row.key in self.memories
        self.by_key[row.key], self.memories[row.key], self.origins[row.key] = row, memory, self.origin
        self.unsaved.pop(row.key, None)
        self._heads[row.family] = row.key

    def select(self, selection: Selection) -> list[Row]:
        keys: Iterable[int | None] = self.by_key if selection.keys is None else selection.keys
        if selection.families is not None:
            keys = map(self._heads.get, selection.families)
        return [
            row
            for key in keys
            if key is not None and (row := self.by_key.get(key))
            if selection.families is None or row.family in selection.families
            if selection.session in (None, row.session) and selection.state in (None, row.state)
            if row.derived or not selection.derived
            if selection.expired_by is None or is_expired(row, selection.expired_by)
        ]

"""The note in each scope that says how far its vectors are complete."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..backends.stores.base import Row, Selection
from ..ledger.codec import load
from ..ledger.ledger import Ledger
from ..model.digests import digest


class Position(NamedTuple):
    """Where the work stands.

    Attributes:
        revision: Every change up to this one is embedded and sent.
        restarts: How often the work has been started over.
        renew: Whether the rows that release 1 embedded are to be embedded again.
    """

    revision: int = 0
    restarts: int = 0
    renew: bool = False


class Cursor:
    """There is one for each model and vector store. Until it is first moved, it stands where release 1 left its own."""

    def __init__(self, tags: Sequence[bytes], vector_store: str) -> None:
        self._keys = [digest("note", "vectors", tag.hex(), vector_store) for tag in tags]

    def read(self, select: Callable[[Selection], list[Row]]) -> Position:
        notes = {row.key: load(row.body) for row in select(Selection(keys=self._keys))}
        return next((Position(**notes[key]) for key in self._keys if key in notes), Position())

    def advance(self, ledger: Ledger, to: Position) -> None:
        """Does nothing if the work was started over meanwhile.

        It may move back past a faster process's work. That work is then repeated, which undoes anything stale
        that this one has just sent.
        """
        if ledger.note(self._keys[0]).get("restarts", 0) == to.restarts:
            ledger.set_note(self._keys[0], to._asdict())

    def restart(self, ledger: Ledger, *, renew: bool) -> None:
        before = self.read(ledger.select)
        ledger.set_note(self._keys[0], Position(0, before.restarts + 1, renew or before.renew)._asdict())

"""Pages through a scope of any size. The index picks the memories, so only those on a page are read."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..language import fold
from ..ledger.codec import decode
from ..ledger.database import Database
from ..model.digests import key_of
from ..model.filter import MemoryFilter
from ..model.memory import Memory
from ..model.scope import Scope
from .searcher import Searcher


class Outline(NamedTuple):
    """Columns with a row for each memory, oldest first. `sessions` has each one's key, or 0."""

    keys: NDArray[np.int64]
    times: NDArray[np.float64]
    sessions: NDArray[np.int64]
    is_turn: NDArray[np.bool_]


class Browser:
    """Its methods block."""

    def __init__(self, database: Database, searcher: Searcher, scope: Scope) -> None:
        self._database, self._searcher, self._scope = database, searcher, scope

    def outline(self, filter: MemoryFilter | None, words: str = "") -> Outline:
        """The live memories that pass a filter, and have each word or are named by `words`, or whose session is."""
        holders = self._holders(words.strip()) if words.strip() else None
        with self._searcher.cache.get().lend(self._scope.key) as follower:
            index = follower.index
            index.refresh(self._database.now())
            rows = index.latest_first((index.allowed(filter) & (index.spans == 0)).nonzero()[0])[::-1]
            if holders is not None:
                rows = rows[np.isin(index.keys[rows], holders)]
            is_turn = index.allowed(MemoryFilter(kind="episodic"))[rows]
            return Outline(index.keys[rows], index.times[rows], index.headers["session"][rows], is_turn)

    def read(self, keys: Sequence[int]) -> dict[int, Memory]:
        """Those that are still live."""
        return self._searcher.read(self._scope, keys, None, self._database.now())

    def _holders(self, text: str) -> list[int]:
        """The index has only hashes of whole words, so parts of words are looked for in the text itself."""
        words, keys = fold(text).split(), []
        longest = json.dumps(max(words, key=len, default=""), ensure_ascii=False)[1:-1]

        def consume(bodies: list[str]) -> None:
            for memory in (decode(body) for body in bodies if longest in fold(body)):
                if text in (memory.id, memory.session_id) or all(map(fold(memory.text).__contains__, words)):
                    keys.append(key_of(memory.id))

        self._database.store.scan(self._scope.key, consume)
        return keys

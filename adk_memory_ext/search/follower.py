"""Loads one scope's index from the store, and keeps it current."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ..backends.stores.base import RECENT_CHANGES, Change
from ..index.layout import stamp
from ..index.scope_index import ScopeIndex
from ..ledger import packs, reanalysis
from ..ledger.database import Database
from ..model.errors import BackendError, MemoryServiceError
from ..runtime.timeouts import Allowance, drawing_on

logger = logging.getLogger(__name__)

_FIRST_PAGE = 128  # A smaller scope costs one round trip.
_PAGE_WITH_VECTORS = 20_000  # Bounds the memory that a load takes on top of the index.
_DEPTHS = (1, 16, 256)
"""How many of the changes last seen are looked for in the store. Each is tried if the one before proves nothing."""
# Work is measured by the size of the old features, which is about 150 bytes for a short turn.
_REANALYSED_AT_ONCE, _REANALYSED_IN_A_STEP = 750_000, 60_000
_SECONDS_TO_SAVE = 0.1  # A search waits no longer than this for the lock to store what it has made.


class Follower:
    """Only vectors that start with one of `vector_tags` are loaded, and with None, none.

    Attributes:
        revision: The latest that the index has. `embedded_to` is how far the scope's vectors are known to be complete.
        nbytes: Its size as the cache last measured it.
    """

    def __init__(self, database: Database, scope: str, vector_tags: bytes | tuple[bytes, ...] | None) -> None:
        self._database, self._scope, self._tags = database, scope, vector_tags
        self._has_vectors = vector_tags is not None
        self._page = _PAGE_WITH_VECTORS if self._has_vectors else None
        self.lock = threading.Lock()
        self.nbytes = 0
        self._clear()

    def refresh(self) -> None:
        news = self._news() if self.revision else None
        try:
            if news is None or self._language != self._database.language:
                self._load()
            elif news:
                self._take(news)
            if self._outdated:
                self._apply(self._reanalysed(_REANALYSED_IN_A_STEP))
        except BaseException:
            self._clear()
            raise

    def _clear(self) -> None:
        self.index = ScopeIndex()
        self.revision = self.embedded_to = 0
        self._language = ""
        # The revision and key of the latest changes that the index has, with none left out between them.
        self._recent = np.zeros((0, 2), np.int64)
        # The size of the features of each key that is yet to be analysed again, oldest first.
        self._outdated: dict[int, int] = {}

    def _news(self) -> list[Change] | None:
        """What has changed since the index's revision, or None if the index must be loaded anew.

        The changes seen last are asked for again. Rows are never removed, so each is either there as it was or
        has changed since, unless a restore or a failover has taken the store back. One that is there as it was
        vouches for all before it.
        """
        for depth in _DEPTHS:
            recent = self._recent[-depth:].tolist()
            (first, _), seen = recent[0], {key: revision for revision, key in recent}
            changes = self._poll(first - 1, seen=self.revision, limit=self._page)
            if len(changes) == self._page or seen.keys() - {key for _, key, _, _ in changes}:
                return None
            old = [(revision, key) for revision, key, _, _ in changes if revision <= self.revision]
            if old and all(seen.get(key) == revision for revision, key in old):
                return changes[len(old) :]
            if len(recent) < depth:
                break
        return None

    def _load(self) -> None:
        if self._language:
            self._clear()
        store, changes = self._database.store, self._poll(0, seen=0, limit=_FIRST_PAGE)
        self._language, all_outdated = self._database.language, self._database.is_reindexing
        is_large, packed = len(changes) == _FIRST_PAGE, None
        if is_large and not self._has_vectors and not all_outdated:
            packed = packs.read(store, self._scope)
        if packed and packed.number:
            with _reporting_damage():
                self.index.append(*packed.columns)
            changes = list(store.changes(self._scope, packed.until, vectors=False))
        elif is_large:
            for page in store.load(self._scope, changes[-1][0], vectors=self._has_vectors, limit=self._page):
                changes += page
                if len(page) == self._page:
                    self._take(changes, all_outdated=all_outdated)
                    changes = []
        if changes:
            self._take(changes, all_outdated=all_outdated)
        self._recent = self._recent[-RECENT_CHANGES:].copy()
        if packed and not self._outdated:
            self._try_saving(lambda: packs.add(partial(store.transaction, self._scope), packed, changes))

    def _poll(self, since: int, *, seen: int, limit: int | None) -> list[Change]:
        store = self._database.store
        changes, settings = store.poll(self._scope, since, seen=seen, vectors=self._has_vectors, limit=limit)
        self._database.notice(settings)
        return list(changes)

    def _take(self, changes: list[Change], *, all_outdated: bool = False) -> None:
        """Puts changes in the index. Outdated ones are analysed again first, unless there are too many."""
        was_embedded = self._has_vectors and self.embedded_to >= self.revision
        recent, current = [change[:2] for change in changes[-max(_DEPTHS) :]], stamp()
        with _reporting_damage():
            outdated = {
                key: len(features)
                for _, key, features, _ in changes
                if features and (all_outdated or not features.endswith(current))
            }
        is_few = not self._outdated and 0 < sum(outdated.values()) <= _REANALYSED_AT_ONCE
        self._outdated |= outdated
        changes = self._apply(changes + self._reanalysed(_REANALYSED_AT_ONCE) if is_few else changes)
        self._recent = np.concatenate([self._recent, recent])[-max(_DEPTHS) :]
        self.revision, _ = recent[-1]
        # Rows that arrive with their vectors leave nothing to catch up on.
        if was_embedded and all(vector for _, _, features, vector in changes if features):
            self.embedded_to = self.revision

    def _apply(self, changes: list[Change]) -> list[Change]:
        """Returns the changes as they were applied, without other models' vectors."""
        if (tags := self._tags) is not None:
            changes = [
                each if each[3] and each[3].startswith(tags) else (*each[:3], None) for each in changes
            ]
        with _reporting_damage():
            self.index.apply(changes)
        return changes

    def _reanalysed(self, budget: int) -> list[Change]:
        """Analyses the newest outdated rows again. They serve even if they cannot be stored just now."""
        keys = []
        while self._outdated and budget > 0:
            key, size = self._outdated.popitem()
            keys.append(key)
            budget -= size
        result = reanalysis.reanalyse(self._database, self._scope, keys)
        self._try_saving(lambda: reanalysis.save(self._database, self._scope, result))
        return [(0, row.key, row.features, row.vector if self._has_vectors else None) for row in result.rows]

    def _try_saving(self, save: Callable[[], None]) -> None:
        try:
            with drawing_on(Allowance(_SECONDS_TO_SAVE)):
                save()
        except MemoryServiceError as error:
            logger.info("New search data was not stored, and will be made again: %s", error)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BackendError("A stored row's search data is damaged; rebuild it with reindex()") from error

"""Each scope's index, kept current from the store and held in a byte-bounded LRU cache."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

import numpy as np
from cachetools import LRUCache

from ..backends.stores.base import RECENT_CHANGES, Change
from ..index.layout import stamp
from ..index.scope_index import ScopeIndex
from ..ledger import reanalysis
from ..ledger.database import Database
from ..model.errors import BackendError, MemoryServiceError
from ..runtime.timeouts import Allowance, drawing_on, waiting

logger = logging.getLogger(__name__)

_PAGE_WITH_VECTORS = 20_000  # Bounds the memory that a load takes on top of the index.
_DEPTHS = (1, 16, 256)
"""How many of the changes last seen are looked for in the store. Each is tried if the one before proves nothing."""
# Work is measured by the size of the old features, which is about 150 bytes for a short turn.
_REANALYSED_AT_ONCE = 750_000
_REANALYSED_IN_A_STEP = 60_000
_SECONDS_TO_SAVE = 0.1  # A search waits no longer than this for the lock to store new features.
_MOST_WARNINGS = 10  # A cache that is too small for everyone would warn of every user.


class _Entry:
    """A scope's index, and how far it has got.

    Attributes:
        recent: The revision and key of the latest changes that the index has, with none left out between them.
        outdated: The size of the features of each key that is yet to be analysed again, oldest first.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.nbytes = 0
        self.clear()

    def clear(self) -> None:
        self.index = ScopeIndex()
        self.language = ""
        self.revision = self.embedded_to = 0
        self.recent = np.zeros((0, 2), np.int64)
        self.outdated: dict[int, int] = {}


class IndexCache:
    """An index that is too large for the cache is built for its call and then let go.

    Only vectors that start with one of `vector_tags` are loaded, and with None, none.
    """

    def __init__(
        self, database: Database, max_bytes: int, vector_tags: bytes | tuple[bytes, ...] | None
    ) -> None:
        self._database, self._store = database, database.store
        self._tags = vector_tags
        self._vectors = vector_tags is not None
        self._page = _PAGE_WITH_VECTORS if self._vectors else None
        self._entries: LRUCache[str, _Entry] = LRUCache(max_bytes, attrgetter("nbytes"))
        self._lock = threading.Lock()
        self._warned: set[str] = set()

    @property
    def nbytes(self) -> int:
        return int(self._entries.currsize)

    @contextmanager
    def lend(self, scope: str) -> Iterator[tuple[ScopeIndex, int]]:
        """Gives sole use of a scope's index, with every commit so far in it, and its revision.

        The index is in the database's `language`, which this call may find to have changed.
        """
        with self._lock:
            entry = self._entries.get(scope) or self._entries.setdefault(scope, _Entry())
        if not entry.lock.acquire(blocking=False):
            with waiting(threading.TIMEOUT_MAX) as seconds:
                if not entry.lock.acquire(timeout=seconds):
                    raise BackendError("The call timed out while another loaded this memory; try again")
        try:
            self._refresh(scope, entry)
            yield entry.index, entry.revision
        finally:
            self._account(scope, entry)
            entry.lock.release()

    def mark_embedded(self, scope: str, revision: int) -> None:
        """Notes that a scope's vectors are complete up to a revision, which saves asking the store."""
        with self._lock:
            if entry := self._entries.get(scope):
                entry.embedded_to = revision

    def is_embedded(self, scope: str, revision: int) -> bool:
        with self._lock:
            entry = self._entries.get(scope)
        return entry is not None and entry.embedded_to >= revision

    def drop(self, scope: str) -> None:
        with self._lock:
            self._entries.pop(scope, None)

    def _refresh(self, scope: str, entry: _Entry) -> None:
        news = self._news(scope, entry) if entry.revision else None
        try:
            if news is None or entry.language != self._database.language:
                self._load(scope, entry)
            elif news:
                self._take(scope, entry, news, all_outdated=False)
            if entry.outdated:
                self._apply(entry, self._reanalysed(scope, entry, _REANALYSED_IN_A_STEP))
        except BaseException:
            entry.clear()
            raise

    def _news(self, scope: str, entry: _Entry) -> list[Change] | None:
        """What has changed since the index's revision, or None if the index must be loaded anew.

        The changes seen last are asked for again. Rows are never removed, so each is either there as it was or
        has changed since, unless a restore or a failover has taken the store back. One that is there as it was
        vouches for all before it.
        """
        for depth in _DEPTHS:
            recent = entry.recent[-depth:].tolist()
            (first, _), seen = recent[0], {key: revision for revision, key in recent}
            changes = self._poll(scope, first - 1, seen=entry.revision, limit=self._page)
            if len(changes) == self._page or seen.keys() - {key for _, key, _, _ in changes}:
                return None
            old = [(revision, key) for revision, key, _, _ in changes if revision <= entry.revision]
            if old and all(seen.get(key) == revision for revision, key in old):
                return changes[len(old) :]
            if len(recent) < depth:
                break
        return None

    def _load(self, scope: str, entry: _Entry) -> None:
        entry.clear()
        changes = self._poll(scope, 0, seen=0, limit=RECENT_CHANGES)
        entry.language, all_outdated = self._database.language, self._database.is_reindexing
        if len(changes) == RECENT_CHANGES:  # A smaller scope has cost one round trip.
            since, *_ = changes[-1]
            for page in self._store.load(scope, since, vectors=self._vectors, limit=self._page):
                changes += page
                if len(page) == self._page:
                    self._take(scope, entry, changes, all_outdated=all_outdated)
                    changes = []
        if changes:
            self._take(scope, entry, changes, all_outdated=all_outdated)
        entry.recent = entry.recent[-RECENT_CHANGES:].copy()

    def _poll(self, scope: str, since: int, *, seen: int, limit: int | None) -> list[Change]:
        changes, settings = self._store.poll(scope, since, seen=seen, vectors=self._vectors, limit=limit)
        self._database.notice(settings)
        return list(changes)

    def _take(self, scope: str, entry: _Entry, changes: list[Change], *, all_outdated: bool) -> None:
        """Puts changes in the index. Outdated ones are analysed again first, unless there are too many."""
        is_embedded = self._tags is not None and entry.embedded_to >= entry.revision
        recent = [(revision, key) for revision, key, _, _ in changes[-max(_DEPTHS) :]]
        current = stamp()
        with _reporting_damage():
            outdated = {
                key: len(features)
                for _, key, features, _ in changes
                if features and (all_outdated or not features.endswith(current))
            }
        is_few = not entry.outdated and 0 < sum(outdated.values()) <= _REANALYSED_AT_ONCE
        entry.outdated |= outdated
        if is_few:
            changes = changes + self._reanalysed(scope, entry, _REANALYSED_AT_ONCE)
        changes = self._apply(entry, changes)
        entry.recent = np.concatenate([entry.recent, recent])[-max(_DEPTHS) :]
        entry.revision, _ = recent[-1]
        # Rows that arrive with their vectors leave nothing to catch up on.
        if is_embedded and all(vector for _, _, features, vector in changes if features):
            entry.embedded_to = entry.revision

    def _apply(self, entry: _Entry, changes: list[Change]) -> list[Change]:
        """Returns the changes as they were applied, without other models' vectors."""
        if (tags := self._tags) is not None and not all(
            each.startswith(tags) for _, _, _, each in changes if each
        ):
            changes = [
                (revision, key, features, vector if vector and vector.startswith(tags) else None)
                for revision, key, features, vector in changes
            ]
        with _reporting_damage():
            entry.index.apply(changes)
        return changes

    def _reanalysed(self, scope: str, entry: _Entry, budget: int) -> list[Change]:
        """Analyses the newest outdated rows again. They serve even if they cannot be stored just now."""
        keys = []
        while entry.outdated and budget > 0:
            key, size = entry.outdated.popitem()
            keys.append(key)
            budget -= size
        result = reanalysis.reanalyse(self._database, scope, keys)
        try:
            with drawing_on(Allowance(_SECONDS_TO_SAVE)):
                reanalysis.save(self._database, scope, result)
        except MemoryServiceError as error:
            logger.info("New search terms were not stored, and will be made again: %s", error)
        return [(0, row.key, row.features, row.vector if self._vectors else None) for row in result.rows]

    def _account(self, scope: str, entry: _Entry) -> None:
        size = entry.index.nbytes
        if size == entry.nbytes:
            return
        with self._lock:
            if self._entries.get(scope) is not entry:
                return
            del self._entries[scope]
            entry.nbytes, room = size, self._entries.maxsize
            lost = [(scope, entry)] if size > room else []
            while size <= room < self._entries.currsize + size:
                lost.append(self._entries.popitem())
            if size <= room:
                self._entries[scope] = entry
            for name, each in lost:
                if each.nbytes > room / 2 and name not in self._warned and len(self._warned) < _MOST_WARNINGS:
                    self._warned.add(name)
                    logger.warning(
                        "An index of %d bytes does not stay in the cache, so its searches are slow, as each"
                        " loads it anew; raise cache_bytes from %d",
                        each.nbytes,
                        room,
                    )


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BackendError("A stored row's search data is damaged; rebuild it with reindex()") from error

"""Each scope's index, kept current from the store and held in a byte-bounded LRU cache."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

from ..backends.stores.base import Store
from ..index.scope_index import ScopeIndex
from ..ledger.database import Database
from ..model.errors import BackendError

_PAGE_WITH_VECTORS = 20_000


class _Entry:
    def __init__(self) -> None:
        self.index = ScopeIndex()
        self.revision = 0
        self.embedded_to = 0
        self.counted_bytes = 0
        self.lock = threading.Lock()


class IndexCache:
    """An index that is too large for the cache is built for its call and then let go.

    `vector_tag` marks the vectors to load. With None, no vectors are loaded.
    """

    def __init__(
        self, database: Database | Store, max_bytes: int, vector_tags: bytes | tuple[bytes, ...] | None
    ) -> None:
        self.nbytes = 0
        self._store = database.store if isinstance(database, Database) else database
        self._max_bytes = max_bytes
        self._tag = vector_tags
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def lend(self, scope: str) -> Iterator[tuple[ScopeIndex, int]]:
        """Gives sole use of a scope's index, with every commit so far in it, and its revision."""
        with self._lock:
            entry = self._entries.get(scope) or self._entries.setdefault(scope, _Entry())
            self._entries.move_to_end(scope)
        with entry.lock:
            try:
                self._refresh(scope, entry)
                yield entry.index, entry.revision
            finally:
                self._account(scope, entry)

    def mark_embedded(self, scope: str, revision: int) -> None:
        """Notes that a scope's vectors are complete up to a revision, which saves asking the store."""
        if entry := self._entries.get(scope):
            entry.embedded_to = revision

    def is_embedded(self, scope: str, revision: int) -> bool:
        entry = self._entries.get(scope)
        return entry is not None and entry.embedded_to >= revision

    def drop(self, scope: str) -> None:
        with self._lock:
            self._remove(scope)

    def _refresh(self, scope: str, entry: _Entry) -> None:
        tag = self._tag
        limit = None if tag is None else _PAGE_WITH_VECTORS
        while changes := self._store.changes(scope, entry.revision, vectors=tag is not None, limit=limit):
            if tag is not None:
                changes = [
                    each if each[3] is None or each[3].startswith(tag) else (*each[:3], None)
                    for each in changes
                ]
            try:
                entry.index.apply(changes)
            except Exception as error:
                entry.index, entry.revision = ScopeIndex(), 0
                raise BackendError(
                    "A stored row's search data is damaged; rebuild it with reindex()"
                ) from error
            # Rows that arrive with their vectors leave nothing to catch up on.
            if tag and entry.embedded_to >= entry.revision and all(each[3] for each in changes if each[2]):
                entry.embedded_to = changes[-1][0]
            entry.revision = changes[-1][0]
            if len(changes) != limit:
                break

    def _account(self, scope: str, entry: _Entry) -> None:
        size = entry.index.nbytes
        if size == entry.counted_bytes:
            return
        with self._lock:
            if self._entries.get(scope) is not entry:
                return
            self.nbytes += size - entry.counted_bytes
            entry.counted_bytes = size
            if size > self._max_bytes:
                self._remove(scope)
            while self.nbytes > self._max_bytes:
                self._remove(next(iter(self._entries)))

    def _remove(self, scope: str) -> None:
        if entry := self._entries.pop(scope, None):
            self.nbytes -= entry.counted_bytes

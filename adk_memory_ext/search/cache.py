"""Each scope's index, held in a byte-bounded LRU cache."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from cachetools import LRUCache

from ..ledger.database import Database
from ..model.errors import BackendError
from ..runtime.timeouts import waiting
from .follower import Follower

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 10  # A cache that is too small for everyone would warn of every user.


class IndexCache:
    """An index that is too large for the cache is built for its call and then let go."""

    def __init__(
        self, database: Database, max_bytes: int, vector_tags: bytes | tuple[bytes, ...] | None
    ) -> None:
        self._database, self._tags = database, vector_tags
        self._entries: LRUCache[str, Follower] = LRUCache(max_bytes, attrgetter("nbytes"))
        self._lock = threading.Lock()
        self._warned: set[str] = set()

    @property
    def nbytes(self) -> int:
        return int(self._entries.currsize)

    @contextmanager
    def lend(self, scope: str) -> Iterator[Follower]:
        """Gives sole use of a scope's index, with every commit so far in it.

        The index is in the database's `language`, which this call may find to have changed.
        """
        with self._lock:
            if not (entry := self._entries.get(scope)):
                entry = self._entries[scope] = Follower(self._database, scope, self._tags)
        if not entry.lock.acquire(blocking=False):
            with waiting(threading.TIMEOUT_MAX) as seconds:
                if not entry.lock.acquire(timeout=seconds):
                    raise BackendError("The call timed out while another loaded this memory; try again")
        try:
            entry.refresh()
            yield entry
        finally:
            if (size := entry.index.nbytes) != entry.nbytes:
                self._resize(scope, entry, size)
            entry.lock.release()

    def drop(self, scope: str) -> None:
        with self._lock:
            self._entries.pop(scope, None)

    def _resize(self, scope: str, entry: Follower, size: int) -> None:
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

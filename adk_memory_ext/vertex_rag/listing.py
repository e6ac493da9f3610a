"""Which files are whose. One listing of the corpus serves every tenant, as listing is what quota goes on."""

import logging
import threading
from concurrent.futures import Future, wait

from ..model.errors import BackendError
from ..model.times import Clock
from . import names
from .corpus import Corpus
from .names import Parsed
from .tenant_files import Seen, Shelf

logger = logging.getLogger(__name__)

_QUOTA_SHARE = 0.25
_WARM_PATIENCE = 2.0


class Directory:
    """Thread-safe, with one listing under way at a time. Only a complete listing is ever believed."""

    def __init__(self, corpus: Corpus, *, clock: Clock, interval: float, legacy_names: bool) -> None:
        self._corpus = corpus
        self._clock = clock
        self._interval = interval
        self._legacy_names = legacy_names
        self._lock = threading.Lock()
        self._shelves: dict[str, Shelf] = {}
        self._listing: Future[None] | None = None
        self._tried_at = 0.0
        self._pages = 0

    def parse(self, display_name: str) -> Parsed | None:
        return names.parse(display_name, legacy=self._legacy_names)

    def shelf(self, tenant: str) -> Shelf:
        with self._lock:
            return self._shelves.get(tenant) or self._shelves.setdefault(tenant, Shelf())

    def shelves(self) -> dict[str, Shelf]:
        with self._lock:
            return dict(self._shelves)

    def keep_up(self, *, patience: float | None = None, early: bool = False) -> None:
        """Lists again if that is due or, when `early`, as soon as listing's share of the quota allows.

        The first listing is waited for, for `patience` seconds. A later one goes on in the background if
        it is slow, and its failure is only logged.
        """
        with self._lock:
            cold = not self._pages
            rest = int(60 * self._pages / (_QUOTA_SHARE * self._corpus.requests_per_minute))
            age = abs(self._clock().timestamp() - self._tried_at)
            if not cold and (self._listing or age < max(rest, 0 if early else self._interval)):
                return
            listing = self._listing or self._start()
        done, _ = wait([listing], patience if cold else _WARM_PATIENCE)
        if cold and not done:
            raise BackendError("The RAG corpus is still being listed, at 100 files a request; try again soon")
        if cold:
            listing.result()

    def refresh(self) -> None:
        """Waits for a listing that began after this call, and raises if it fails."""
        if earlier := self._listing:
            wait([earlier])
        with self._lock:
            listing = self._listing or self._start()
        listing.result()

    def _start(self) -> Future[None]:
        self._listing = Future()
        threading.Thread(target=self._run, args=(self._listing,), daemon=True).start()
        return self._listing

    def _run(self, listing: Future[None]) -> None:
        try:
            try:
                self._list()
            finally:
                with self._lock:
                    self._listing, self._tried_at = None, self._clock().timestamp()
        except Exception as error:
            if self._pages:
                logger.warning("Listing the RAG corpus failed, so the last listing stays in use: %s", error)
            listing.set_exception(error)
        else:
            listing.set_result(None)

    def _list(self) -> None:
        pages = list(self._corpus.files())
        listed: dict[str, list[Seen]] = {}
        for file in (file for page in pages for file in page):
            if parsed := self.parse(file.name):
                listed.setdefault(parsed.name.tenant, []).append(Seen(parsed, file))
        for tenant in listed.keys() | self.shelves().keys():
            self.shelf(tenant).relist(listed.get(tenant, ()))
        self._pages = len(pages)

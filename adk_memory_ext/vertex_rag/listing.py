"""Which files are whose. One listing of the corpus serves every tenant, as listing is what quota goes on."""

import logging
import threading
from collections import defaultdict
from concurrent.futures import Future, wait
from datetime import timedelta

from ..model.errors import BackendError
from ..model.times import Clock
from .batches import Parsed, parse
from .corpus import Corpus
from .tenant_files import KnownFile, TenantFiles

logger = logging.getLogger(__name__)

_QUOTA_SHARE = 0.25  # The rest is for uploads and deletions.
_REFRESH_WAIT = 2.0  # Seconds. Past that, a slightly old listing serves a conversation better than a pause.


class CorpusListing:
    """Thread-safe, with one listing under way at a time. Only a complete listing is ever believed."""

    def __init__(self, corpus: Corpus, clock: Clock, interval: timedelta, legacy_names: bool) -> None:
        self._corpus = corpus
        self._clock = clock
        self._interval = interval.total_seconds()
        self._legacy_names = legacy_names
        self._lock = threading.Lock()
        self._tenants: dict[str, TenantFiles] = defaultdict(TenantFiles)
        self._running: Future[None] | None = None
        self._tried_at = 0.0
        self._pages = 0

    def parse(self, display_name: str) -> Parsed | None:
        return parse(display_name, legacy=self._legacy_names)

    def files_of(self, tenant: str) -> TenantFiles:
        with self._lock:
            return self._tenants[tenant]

    def tenants(self) -> dict[str, TenantFiles]:
        with self._lock:
            return dict(self._tenants)

    def refresh_if_due(self, *, timeout: float | None = None, early: bool = False) -> None:
        """Lists again if that is due or, when `early`, as soon as listing's share of the quota allows.

        The first listing is waited for, for `timeout` seconds. A later one goes on in the background if
        it is slow, and its failure is only logged.
        """
        with self._lock:
            cold = not self._pages
            rest = int(60 * self._pages / (_QUOTA_SHARE * self._corpus.requests_per_minute))
            age = abs(self._clock().timestamp() - self._tried_at)
            if not cold and (self._running or age < max(rest, 0 if early else self._interval)):
                return
            listing = self._running or self._start()
        done, _ = wait([listing], timeout if cold else _REFRESH_WAIT)
        if cold and not done:
            raise BackendError("The RAG corpus is still being listed, at 100 files a request; try again soon")
        if cold:
            listing.result()

    def refresh(self) -> None:
        """Waits for a listing that began after this call, and raises if it fails."""
        if earlier := self._running:
            wait([earlier])
        with self._lock:
            listing = self._running or self._start()
        listing.result()

    def _start(self) -> Future[None]:
        self._running = Future()
        threading.Thread(target=self._run, args=(self._running,), daemon=True).start()
        return self._running

    def _run(self, listing: Future[None]) -> None:
        try:
            try:
                self._list()
            finally:
                with self._lock:
                    self._running, self._tried_at = None, self._clock().timestamp()
        except Exception as error:
            if self._pages:
                logger.warning("Listing the RAG corpus failed, so the last listing stays in use: %s", error)
            listing.set_exception(error)
        else:
            listing.set_result(None)

    def _list(self) -> None:
        pages = list(self._corpus.files())
        listed: dict[str, list[KnownFile]] = {}
        for file in (file for page in pages for file in page):
            if parsed := self.parse(file.name):
                listed.setdefault(parsed.name.tenant, []).append(KnownFile(parsed, file))
        for tenant in listed.keys() | self.tenants().keys():
            self.files_of(tenant).relist(listed.get(tenant, ()))
        self._pages = len(pages)

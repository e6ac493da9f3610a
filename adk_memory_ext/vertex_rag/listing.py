"""Which files are whose. One listing of the corpus serves every tenant, as listing is what quota goes on."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from datetime import timedelta
from functools import partial

from more_itertools import flatten, map_reduce

from ..model.errors import BackendError
from ..model.times import Clock
from .batches import parse
from .corpus import Corpus
from .tenant_files import KnownFile, TenantFiles

logger = logging.getLogger(__name__)

_QUOTA_SHARE = 0.25  # The rest is for uploads and deletions.
_REFRESH_WAIT = 2.0  # Seconds. Past that, a slightly old listing serves a conversation better than a pause.


class CorpusListing:
    """Thread-safe, with one listing under way at a time. Only a complete listing is ever believed."""

    def __init__(
        self, connect: Callable[[], Corpus], clock: Clock, interval: timedelta, legacy_names: bool
    ) -> None:
        self.corpus = connect()
        self._clock = clock
        self._interval = interval.total_seconds()
        self.parse = partial(parse, legacy=legacy_names)
        self._lock = threading.Lock()
        self.tenants: dict[str, TenantFiles] = {}
        self._running: Future[None] | None = None
        self._tried_at = 0.0
        self._pages = 0

    def files_of(self, tenant: str) -> TenantFiles:
        return self.tenants.get(tenant) or self.tenants.setdefault(tenant, TenantFiles())

    def refresh_if_due(self, *, timeout: float | None = None, early: bool = False) -> None:
        """Lists again if that is due or, when `early`, as soon as listing's share of the quota allows.

        The first listing is waited for, for `timeout` seconds. A later one goes on in the background if
        it is slow, and its failure is only logged.
        """
        with self._lock:
            cold = not self._pages
            rest = int(60 * self._pages / (_QUOTA_SHARE * self.corpus.limiter.per_minute))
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
            pages = list(self.corpus.files())
            known = [KnownFile(name, file) for file in flatten(pages) if (name := self.parse(file.name))]
            listed = map_reduce(known, lambda each: each.batch.tenant)
            for tenant in {*listed, *self.tenants.copy()}:
                self.files_of(tenant).relist(listed.get(tenant, ()))
            self._pages, settle = len(pages), partial(listing.set_result, None)
        except Exception as error:
            if self._pages:
                logger.warning("Listing the RAG corpus failed, so the last listing stays in use: %s", error)
            settle = partial(listing.set_exception, error)
        with self._lock:
            self._running, self._tried_at = None, self._clock().timestamp()
        settle()

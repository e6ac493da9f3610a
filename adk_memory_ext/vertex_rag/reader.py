"""Reads a tenant's files by querying them, as a corpus has no download. Isolation is enforced here."""

import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from more_itertools import chunked, divide, flatten

from ..model.filter import matches
from ..model.query import WeightedQuery
from ..search.query import Query
from .batches import Batch, FileKind, Name, marker_query, passages_in
from .corpus import PAGE, Chunk, IdsRefusedError
from .listing import CorpusListing

logger = logging.getLogger(__name__)

_CALLS_AT_ONCE = 8  # Leaves the retrieval quota to other users.
_MARKER_CHUNKS = 20  # Only markers that are newer than the last listing need be found.
_FILES_A_FETCH = 16  # One reply holds that many of 5 kB. `_fetch` asks again for larger ones.
# Of a query's context at full weight: an exchange's gist, which cannot drown the question.
_CONTEXT_CHARS = 500


class TenantReader:
    """Whatever a query returns for the tenant is added to its `files`. Anything else is dropped unread."""

    def __init__(self, listing: CorpusListing, tenant: str) -> None:
        self._listing = listing
        self.corpus = listing.corpus
        self.tenant = tenant
        self.files = listing.files_of(tenant)

    def catch_up(self) -> bool:
        """Looks for markers that other processes have left since the last listing, and reads what is unread.

        Returns whether anything was learnt.
        """
        before = self.files.batches()
        self._find_markers()
        self.read_files()
        return self.files.batches() != before

    def search(self, query: Query, *, top_k: int, threshold: float) -> list[dict[str, str]]:
        """Catches up, and gives the `passages_in` the nearest `top_k` chunks of the files that may hold a result."""
        ask = partial(self._retrieve, _plain_text(query.text), top_k=top_k, threshold=threshold)
        ids = [file.id for batch in self._searchable(query) for file in batch.files if file.id]
        # Scoped queries cannot be crowded out by other tenants. The unscoped one finds unlisted files.
        scoped = [partial(ask, group) for group in chunked(ids, PAGE)]
        _, *replies = self._run([self._find_markers, partial(ask, None), *scoped])
        self.read_files()
        read = {batch.name: batch.contents for batch in self._searchable(query)}
        found = [(name, chunk) for name, chunk in self._own(_nearest(replies)) if name in read]
        return [passages_in(name, read[name], chunk.text) for name, chunk in found[:top_k]]

    def read_files(self) -> None:
        unread = [file.id for file in self.files.unread() if file.id]
        self._run([partial(self._fetch, ids) for ids in chunked(unread, _FILES_A_FETCH)])

    def _searchable(self, query: Query) -> Iterator[Batch]:
        for batch in self.files.batches():
            if batch.name.kind in (FileKind.MEMORIES, FileKind.ADK) and not batch.name.is_expired(query.now):
                filter, held = query.filter, batch.contents.memories.values()
                if not (filter and batch.contents.whole) or any(
                    matches(filter, each.memory) for each in held
                ):
                    yield batch

    def _find_markers(self) -> list[Chunk]:
        return self._retrieve(marker_query(self.tenant), None, top_k=_MARKER_CHUNKS)

    def _fetch(self, ids: list[str]) -> list[Chunk]:
        """Reads files whole. A full reply may have left something out, so it is asked for again in halves."""
        chunks = self._retrieve("memory", ids)
        asked = [known for known in self.files.all() if known.file.id in ids]
        names = {chunk.file.name for chunk in chunks}
        # If other files came too, the corpus ignores ids, and fewer of them would change nothing.
        if len(chunks) >= PAGE and len(ids) > 1 and names <= {known.file.name for known in asked}:
            unread = [file.id for file in self.files.unread() if file.id in ids]
            return [chunk for half in map(list, divide(2, unread)) if half for chunk in self._fetch(half)]
        self.files.fetched.update(
            file.id for name, file, _ in asked if name.kind == FileKind.ADK and file.name in names
        )
        return chunks

    def _retrieve(
        self, query: str, ids: list[str] | None, *, top_k: int = PAGE, threshold: float = 10
    ) -> list[Chunk]:
        while True:
            try:
                chunks = self.corpus.retrieve(query, ids, top_k=top_k, threshold=threshold)
            except IdsRefusedError:
                # One of them is too new, or another process has deleted it.
                if (listed := self._listed(ids or [])) == ids:
                    self._listing.refresh_if_due(early=True)
                    listed = self._listed(listed)
                if listed == ids:
                    logger.warning("The RAG corpus refused file ids, so this call may miss some memories")
                    return []
                ids = listed
            else:
                self.files.learn((name, chunk.file, chunk.text) for name, chunk in self._own(chunks))
                return chunks

    def _listed(self, ids: list[str]) -> list[str]:
        listed = {known.file.id for known in self.files.all() if known.unlisted_since is None}
        return [each for each in ids if each in listed]

    def _own(self, chunks: Sequence[Chunk]) -> list[tuple[Name, Chunk]]:
        """Goes by the file's name, even after a scoped query, and never by what a chunk says."""
        named = [(self._listing.parse(chunk.file.name), chunk) for chunk in chunks]
        return [(name, chunk) for name, chunk in named if name and name.tenant == self.tenant]

    @staticmethod
    def _run(calls: Sequence[Callable[[], list[Chunk]]]) -> list[list[Chunk]]:
        with ThreadPoolExecutor(_CALLS_AT_ONCE, "adk-memory-rag") as pool:
            return list(pool.map(operator.call, calls))


def _nearest(replies: Sequence[Sequence[Chunk]]) -> list[Chunk]:
    """Merges replies, best first. Only their own order shows whether a low or a high score is better."""
    descending = any(reply[0].score > reply[-1].score for reply in replies if reply)
    chunks = sorted(flatten(replies), key=lambda chunk: chunk.score, reverse=descending)
    return list({(chunk.file.name, chunk.text): chunk for chunk in chunks}.values())


def _plain_text(query: str) -> str:
    """A corpus takes no weights, so each part of a query's context gets room in proportion to its own."""
    if not isinstance(query, WeightedQuery):
        return query
    return "\n".join([query.main, *(text[: int(weight * _CONTEXT_CHARS)] for text, weight in query.context)])

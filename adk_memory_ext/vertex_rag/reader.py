"""Reads a tenant's files by querying them, as a corpus has no download. Isolation is enforced here."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..model.filter import matches
from ..search.query import Query
from .batches import Batch, Contents, beacon
from .body import most_chunks
from .corpus import PAGE, Chunk, Corpus, IdsRefusedError, RagFile
from .listing import Directory
from .names import Holds, Parsed
from .recall import nearest

logger = logging.getLogger(__name__)

_CALLS_AT_ONCE = 8
_BEACON_CHUNKS = 20
_UNKNOWN_SIZE = 8_000

_Call = Callable[[], list[Chunk]]


class Reader:
    """Whatever a query returns for the tenant goes on its shelf. Anything else is dropped unread."""

    def __init__(self, corpus: Corpus, directory: Directory, tenant: str) -> None:
        self._corpus = corpus
        self._directory = directory
        self._tenant = tenant
        self.shelf = directory.shelf(tenant)

    def catch_up(self) -> None:
        """Looks for marks that other processes have left since the last listing, and reads what is unread."""
        self._run([self._find_marks])
        self.read_files()

    def search(self, query: Query, *, top_k: int, threshold: float) -> list[tuple[Parsed, Chunk]]:
        """Catches up, and returns the nearest `top_k` chunks of the files that may hold a result."""
        ask = partial(self._retrieve, query.text, top_k=top_k, threshold=threshold)
        ids = [file.id for batch in self._searchable(query) for file in batch.files if file.id]
        # Scoped queries cannot be crowded out by other tenants. The unscoped one finds unlisted files.
        scoped = [partial(ask, ids[start : start + PAGE]) for start in range(0, len(ids), PAGE)]
        _, *replies = self._run([self._find_marks, partial(ask, None), *scoped])
        self.read_files()
        names = {batch.name for batch in self._searchable(query)}
        return [(parsed, chunk) for parsed, chunk in self._own(nearest(replies)) if parsed.name in names][
            :top_k
        ]

    def read_files(self) -> None:
        self._run([partial(self._fetch, ids) for ids in _groups(self.shelf.unread())])

    def _searchable(self, query: Query) -> list[Batch]:
        def may_match(contents: Contents) -> bool:
            memories = contents.memories.values()
            return (
                not query.filter
                or not contents.whole
                or any(matches(query.filter, each) for each in memories)
            )

        return [
            batch
            for batch in self.shelf.batches()
            if batch.name.holds in (Holds.MEMORIES, Holds.ADK)
            and not batch.name.is_expired(query.now)
            and may_match(batch.contents)
        ]

    def _find_marks(self) -> list[Chunk]:
        return self._retrieve(beacon(self._tenant), None, top_k=_BEACON_CHUNKS)

    def _fetch(self, ids: list[str]) -> list[Chunk]:
        chunks = self._retrieve("memory", ids)
        names = {chunk.file.name for chunk in chunks}
        self.shelf.fetched(
            [file.id for _, file, _ in self.shelf.files() if file.id in ids and file.name in names]
        )
        return chunks

    def _retrieve(
        self, query: str, ids: list[str] | None, *, top_k: int = PAGE, threshold: float = 10
    ) -> list[Chunk]:
        while True:
            try:
                chunks = self._corpus.retrieve(query, ids, top_k=top_k, threshold=threshold)
            except IdsRefusedError:
                # One of them is too new, or another process has deleted it.
                if (listed := self._listed(ids or [])) == ids:
                    self._directory.keep_up(early=True)
                    listed = self._listed(listed)
                if listed == ids:
                    logger.warning("The RAG corpus refused file ids, so this call may miss some memories")
                    return []
                ids = listed
            else:
                self.shelf.learn((parsed, chunk.file, chunk.text) for parsed, chunk in self._own(chunks))
                return chunks

    def _listed(self, ids: list[str]) -> list[str]:
        listed = {seen.file.id for seen in self.shelf.files() if seen.unlisted_since is None}
        return [each for each in ids if each in listed]

    def _own(self, chunks: Sequence[Chunk]) -> list[tuple[Parsed, Chunk]]:
        """Goes by the file's name, even after a scoped query, and never by what a chunk says."""
        named = [(self._directory.parse(chunk.file.name), chunk) for chunk in chunks]
        return [(parsed, chunk) for parsed, chunk in named if parsed and parsed.name.tenant == self._tenant]

    @staticmethod
    def _run(calls: Sequence[_Call]) -> list[list[Chunk]]:
        if len(calls) < 2:
            return [call() for call in calls]
        with ThreadPoolExecutor(_CALLS_AT_ONCE, "adk-memory-rag") as pool:
            return list(pool.map(lambda call: call(), calls))


def _groups(files: Sequence[RagFile]) -> Iterator[list[str]]:
    """Groups of ids that are small enough for one reply to hold every chunk of their files."""
    ids: list[str] = []
    room = PAGE
    for file in files:
        if file.id:
            chunks = most_chunks(file.size or _UNKNOWN_SIZE)
            if ids and chunks > room:
                yield ids
                ids, room = [], PAGE
            ids.append(file.id)
            room -= chunks
    if ids:
        yield ids

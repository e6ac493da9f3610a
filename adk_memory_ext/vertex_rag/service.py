"""Memory that lives wholly in a Vertex AI RAG corpus."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import TypeVar, Unpack

from google.adk.memory.memory_entry import MemoryEntry
from google.auth.credentials import Credentials
from google.genai import types

from ..forgetting.preview import Found, preview_among
from ..forgetting.subject import Subject
from ..ingest.entries import to_entry
from ..ingest.policy import screen
from ..ingest.secrets import masked_query
from ..model.checks import check_positive
from ..model.filter import MemoryFilter, matches
from ..model.memory import Memory
from ..model.results import Progress, SearchHit
from ..model.scope import Scope, SharedScope, scope_of
from ..options import CommonOptions, Config, check_known, expect
from ..records.reading import Consumer, scan_memories
from ..runtime.process import PerProcess
from ..runtime.timeouts import Allowance
from ..runtime.workers import Workers
from ..search.budget import fit
from ..search.query import Query
from ..service.base import ExtendedMemoryService
from ..service.intake import Prepare
from .corpus import PAGE, Corpus, parts_of
from .listing import CorpusListing
from .reader import TenantReader
from .replay import Replay
from .writer import TenantWriter

T = TypeVar("T")

_FIRST_LISTING_WAIT = 30.0  # Seconds. A larger corpus than that takes is listed on, for a later call.
_READ_QUEUE, _WRITE_QUEUE = 30.0, 120.0  # Seconds that a call waits for a thread. Writes also wait for quota.
_THREADS, _THREADS_A_TENANT = 32, 4  # They wait on the network, and one user must not take them all.


class VertexAiRagMemoryService(ExtendedMemoryService):
    """Long-term memory in a Vertex AI RAG corpus, with no other database. The constructor opens nothing.

    Whatever the server returns is checked against the exact app and user. A process sees its own writes at
    once, and those of others by its next listing. It also reads and erases the files of ADK's own class.

    A deletion first hides all its memories with one upload, and then uploads their files again without them. If
    that fails, call again or `sweep`. A turn that ADK's class stored is only hidden, until its session is erased.

    Args:
        rag_corpus: The corpus's id, or its full name, whose project and location then count.
        similarity_top_k: How many chunks a search retrieves, and its default `limit`. By default, 10.
        vector_distance_threshold: Chunks that are further from the query are not taken as related.
        project, location: By default, GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION at the first call.
        credentials: By default, the application's default credentials.
        http_options: The SDK's own. Its `retry_options` set the backoff.
        requests_per_minute: This process's share of the quota for uploads, listings and deletions.
        refresh_interval: How old a listing of the corpus may get. A large corpus is listed less often,
            so that listing takes at most a quarter of `requests_per_minute`.
        legacy_names: Also read and erase files named `app.user.session`, as early releases of ADK wrote.
            Any file with two dots in its name then counts as someone's memory.
        options: As for `MemoryService`.
    """

    def __init__(
        self,
        rag_corpus: str | None = None,
        similarity_top_k: int | None = None,
        vector_distance_threshold: float = 10,
        project: str | None = None,
        location: str | None = None,
        *,
        credentials: Credentials | None = None,
        http_options: types.HttpOptions | types.HttpOptionsDict | None = None,
        requests_per_minute: int = 60,
        refresh_interval: timedelta = timedelta(minutes=1),
        legacy_names: bool = False,
        **options: Unpack[CommonOptions],
    ) -> None:
        check_known(self, options, CommonOptions.__optional_keys__)
        top_k = Config.max_results if similarity_top_k is None else similarity_top_k
        super().__init__(Config(max_results=check_positive("similarity_top_k", top_k), **options))
        self._threshold = vector_distance_threshold
        is_distance = isinstance(self._threshold, int | float) and self._threshold > 0
        expect(is_distance, "vector_distance_threshold", "a positive number")
        is_interval = isinstance(refresh_interval, timedelta) and refresh_interval >= timedelta(0)
        expect(is_interval, "refresh_interval", "a timedelta, zero or more")
        named_project, named_location, corpus_id = parts_of(rag_corpus)
        place = named_project or project, named_location or location, corpus_id
        http = types.HttpOptions.model_validate(http_options or {})
        connect = partial(
            Corpus, *place, credentials, http, check_positive("requests_per_minute", requests_per_minute)
        )
        self._listing = PerProcess(
            partial(CorpusListing, connect, self.config.clock, refresh_interval, legacy_names)
        )
        # Apart, so that no search waits behind writes that wait for quota.
        self._readers = Workers(_THREADS, "adk-memory-rag-reader", per_key=_THREADS_A_TENANT)
        self._writers = Workers(_THREADS, "adk-memory-rag-writer", per_key=_THREADS_A_TENANT)

    async def sweep(self, *, progress: Progress | None = None) -> int:
        """Deletes expired files and what failed calls left, and returns how many memories had expired."""

        def sweep(reader: TenantReader) -> int:
            reader.read_files()
            with reader.files.writing:
                return TenantWriter(reader, self.config.now()).sweep()

        listing, count = await self._writers.run(self._listing.get), 0
        await self._writers.run(listing.refresh)
        tenants = listing.tenants.copy()
        for done, (tenant, files) in enumerate(tenants.items(), 1):
            if files.may_need_sweep(self.config.now()):
                count += await self._on_writer(tenant, partial(sweep, TenantReader(listing, tenant)))
            if progress:
                progress(done, len(tenants))
        return count

    async def close(self) -> None:
        await super().close()
        self._listing.take()

    async def scan_records(
        self, app_name: str, user_id: str | SharedScope, type: str | None, consume: Consumer
    ) -> None:
        scope = scope_of(app_name, user_id)
        await self._read(scope, lambda reader: scan_memories(self._latest(reader), type, consume))

    async def _write(self, scope: Scope, prepare: Prepare) -> list[str]:
        def stored() -> Replay:
            (reader := self._reader(scope.key)).read_files()
            return reader.files.replay()

        batch = await self._on_writer(scope.key, partial(prepare, stored))
        batch = batch._replace(drafts=await screen(self.config.write_policy, batch.drafts, scope.key))
        return [] if batch.is_empty else await self._change(scope, lambda writer: writer.write(scope, batch))

    async def _search(self, scope: Scope, query: Query) -> list[SearchHit]:
        """Ranks as `MemoryService` does, with the corpus's nearest chunks as the signal of meaning."""
        if self.config.mask_credentials:
            query = replace(query, text=masked_query(query.text))

        def read(reader: TenantReader) -> list[SearchHit]:
            near = []
            if query.read().has_meaning:
                top_k = min(PAGE, max(query.limit, self.config.max_results))
                near = reader.search(query, top_k=top_k, threshold=self._threshold)
            elif query.text.strip():
                reader.read_files()
            else:
                reader.catch_up()  # A blank query is a listing by importance, and is as fresh as one.
            found = reader.files.index.search(reader.files.replay().live(query.now), query, near)
            # The index holds digests of what a filter asks for, so the filter itself has the last word.
            found = [each for each in found if query.filter is None or matches(query.filter, each.memory)]
            return fit(found, limit=query.limit, max_chars=self.config.max_chars)

        return await self._read(scope, read)

    async def _list(
        self, scope: Scope, limit: int | None, filter: MemoryFilter | None, after: str | None
    ) -> list[MemoryEntry]:
        def read(reader: TenantReader) -> list[MemoryEntry]:
            memories = sorted(self._latest(reader), key=lambda each: (each.time, each.order), reverse=True)
            if after is not None:
                position = reader.files.replay().position(after)
                memories = [each for each in memories if (each.time, each.order) < position]
            wanted = (each for each in memories if filter is None or matches(filter, each))
            return [to_entry(each) for each in islice(wanted, limit)]

        return await self._read(scope, read)

    async def _profile(self, scope: Scope, query: Query, max_chars: int) -> list[MemoryEntry]:
        """Costs one retrieval, which looks for other processes' deletions, and none if it is empty."""

        def derive(reader: TenantReader) -> list[MemoryEntry]:
            return reader.files.index.profile(reader.files.replay().live(query.now), query, max_chars)

        def read(reader: TenantReader) -> list[MemoryEntry]:
            reader.read_files()
            entries = derive(reader)
            return derive(reader) if entries and reader.catch_up() else entries

        return await self._read(scope, read)

    async def _preview(self, scope: Scope, topic: str) -> Found:
        subject = Subject(topic, self.language)
        return await self._read(scope, lambda reader: preview_among(subject, self._latest(reader)))

    async def _delete(self, scope: Scope, memory_ids: Sequence[str]) -> int:
        if not memory_ids:
            return 0
        return await self._change(scope, lambda writer: writer.delete(memory_ids), destroys=True)

    async def _erase(self, scope: Scope, session_id: str | None) -> int:
        return await self._change(scope, lambda writer: writer.erase(session_id), destroys=True)

    async def _read(self, scope: Scope, read: Callable[[TenantReader], T]) -> T:
        return await self._readers.run_for(
            scope.key, Allowance(_READ_QUEUE), lambda: read(self._reader(scope.key, _FIRST_LISTING_WAIT))
        )

    async def _change(
        self, scope: Scope, change: Callable[[TenantWriter], T], *, destroys: bool = False
    ) -> T:
        def work() -> T:
            if destroys:  # It must reach the files of other processes.
                self._listing.get().refresh()
            reader = TenantReader(self._listing.get(), scope.key) if destroys else self._reader(scope.key)
            reader.catch_up()
            with reader.files.writing:
                return change(TenantWriter(reader, self.config.now()))

        return await self._on_writer(scope.key, work)

    async def _on_writer(self, tenant: str, work: Callable[[], T]) -> T:
        return await self._writers.run_for(tenant, Allowance(_WRITE_QUEUE), work)

    # These block.

    def _reader(self, tenant: str, timeout: float | None = None) -> TenantReader:
        (listing := self._listing.get()).refresh_if_due(timeout=timeout)
        return TenantReader(listing, tenant)

    def _latest(self, reader: TenantReader) -> list[Memory]:
        reader.catch_up()
        return reader.files.replay().live(self.config.now())

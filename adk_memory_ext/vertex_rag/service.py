"""Memory that lives wholly in a Vertex AI RAG corpus."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, timedelta, tzinfo
from functools import partial
from itertools import islice
from typing import TypeVar

from google.adk.events.event import Event
from google.adk.memory.memory_entry import MemoryEntry
from google.auth.credentials import Credentials
from google.genai import types

from ..ingest.drafts import Draft, draft_entries, draft_turns, turn_fields
from ..ingest.entries import to_entry
from ..ingest.events import Turn, read_events
from ..ingest.policy import WritePolicy, screen
from ..ingest.secrets import Masker, masked_query
from ..ledger.receipt import Receipt
from ..model.checks import check_count
from ..model.errors import ConfigurationError
from ..model.filter import MemoryFilter, checked_filter, matches
from ..model.memory import Memory
from ..model.results import AddResult, SearchHit
from ..model.scope import SharedScope, check_name, checked_id, checked_ids, scope_of
from ..model.times import Clock, system_clock
from ..runtime import backlog
from ..runtime.process import PerProcess
from ..runtime.timeouts import Allowance
from ..runtime.tracing import record_retrieved, record_written, span
from ..runtime.workers import Workers
from ..search.budget import DEFAULT_CHARS, DEFAULT_RESULTS, checked_query, fit
from ..search.profile import PROFILE_CHARS
from ..search.query import Query
from ..service.base import ExtendedMemoryService
from ..service.options import Config
from .corpus import PAGE, Corpus
from .listing import CorpusListing
from .reader import TenantReader
from .replay import Replay
from .writer import TenantWriter, may_need_sweep

T = TypeVar("T")

_FIRST_LISTING_WAIT = 30.0  # Seconds. A larger corpus than that takes is listed on, for a later call.
_READ_QUEUE, _WRITE_QUEUE = 30.0, 120.0  # Seconds that a call waits for a thread. Writes also wait for quota.
_THREADS, _THREADS_A_TENANT = 32, 4  # They wait on the network, and one user must not take them all.


class VertexAiRagMemoryService(ExtendedMemoryService):
    """Long-term memory in a Vertex AI RAG corpus, with no other database. The constructor opens nothing.

    Whatever the server returns is checked against the exact app and user. A process sees its own writes at
    once, and those of others by its next listing. It also reads and erases the files of ADK's own class.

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
        max_chars, write_policy, mask_credentials, store_tool_results, store_pdf_text, language, timezone, clock: As for
            `MemoryService`.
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
        max_chars: int = DEFAULT_CHARS,
        write_policy: WritePolicy | None = None,
        mask_credentials: bool = True,
        store_tool_results: bool = False,
        store_pdf_text: bool = False,
        language: str | None = None,
        timezone: tzinfo | str = UTC,
        clock: Clock = system_clock,
    ) -> None:
        top_k = DEFAULT_RESULTS if similarity_top_k is None else similarity_top_k
        for name, count in (("similarity_top_k", top_k), ("requests_per_minute", requests_per_minute)):
            if type(count) is not int or count < 1:
                raise ConfigurationError(f"{name} is not valid; pass a positive whole number")
        if not isinstance(vector_distance_threshold, int | float) or not vector_distance_threshold > 0:
            raise ConfigurationError("vector_distance_threshold is not valid; pass a positive number")
        if not isinstance(refresh_interval, timedelta) or refresh_interval < timedelta(0):
            raise ConfigurationError("refresh_interval is not valid; pass a timedelta, zero or more")
        self._threshold = vector_distance_threshold
        self._config = Config(
            max_results=top_k,
            max_chars=max_chars,
            write_policy=write_policy,
            mask_credentials=mask_credentials,
            store_tool_results=store_tool_results,
            language=language,
            timezone=timezone,
            clock=clock,
        )
        self._write_policy, self._clock, self._zone = write_policy, clock, self._config.zone
        self._language, self._store_pdf_text = self._config.language or "english", store_pdf_text
        self.masks_credentials, self._masker = mask_credentials, Masker()
        self._corpus = Corpus(
            rag_corpus,
            project=project,
            location=location,
            credentials=credentials,
            http_options=http_options,
            requests_per_minute=requests_per_minute,
        )
        interval = refresh_interval.total_seconds()
        self._listing = PerProcess(
            partial(CorpusListing, self._corpus, clock=clock, interval=interval, legacy_names=legacy_names)
        )
        # Apart, so that no search waits behind writes that wait for quota.
        self._readers = Workers(_THREADS, "adk-memory-rag-reader", per_key=_THREADS_A_TENANT)
        self._writers = Workers(_THREADS, "adk-memory-rag-writer", per_key=_THREADS_A_TENANT)

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Uploads the turns among `events` that are new, as one file, and applies their rewinds."""
        tenant, now = scope_of(app_name, user_id).key, self._config.now()
        fields = turn_fields(session_id, custom_metadata, now=now)
        if isinstance(events, list):
            events = events.copy()  # The session may grow while another thread reads it.
        read = partial(read_events, events, with_tool_results=self._config.store_tool_results)
        transcript = await self._write(tenant, read)

        async def draft(turns: Sequence[Turn]) -> list[Draft]:
            return await self._write(
                tenant, partial(draft_turns, turns, fields, now=now, read_pdfs=self._store_pdf_text)
            )

        if private := [each.memory for each in await draft(transcript.private)]:
            await self._change(tenant, TenantReader.read_files, lambda writer: writer.bar(private))
        if turns := transcript.turns:
            bar = partial(
                TenantWriter.off_record,
                events=events,
                transcript=transcript,
                session_id=fields.get("session_id"),
            )
            covered = await self._change(tenant, TenantReader.read_files, bar)
            turns = [turn for turn in turns if turn.id not in covered]
        if any(turn.attachments for turn in turns):
            # A session is sent again at every turn, and its files need only be read once.
            new = {each.memory.id for each in await self._unseen(tenant, await draft(_without_files(turns)))}
            turns = [turn for turn in turns if turn.id in new]
        drafts = await draft(turns)
        if self.masks_credentials:
            stored = partial(self._turns_of, tenant, fields.get("session_id"))
            drafts = await self._write(
                tenant, partial(self._masker.mask_drafts, tenant, drafts, transcript.turns, stored)
            )
        if transcript.rewinds:
            rewound = [each.memory for each in await draft(_without_files(transcript.rewound))]
            add = partial(
                TenantWriter.add_rewound,
                session_id=fields.get("session_id"),
                transcript=transcript,
                rewound=rewound,
            )
            await self._add(tenant, drafts, add)
        elif drafts:
            await self._add(tenant, drafts, TenantWriter.add)

    async def add_memory(  # type: ignore[override]
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> list[AddResult]:
        """Uploads the entries that are new. Those that share a session and an expiry are stored as one."""
        tenant, now = scope_of(app_name, user_id).key, self._config.now()
        draft = partial(draft_entries, memories, custom_metadata, now=now, read_pdfs=self._store_pdf_text)
        receipt = Receipt()
        if drafts := await self._write(tenant, draft):
            receipt.expect(drafts)
            await self._add(tenant, drafts, partial(TenantWriter.add, receipt=receipt))
        return receipt.results

    async def search(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        query: str,
        limit: int | None = None,
        filter: MemoryFilter | None = None,
        why: bool = False,
    ) -> list[SearchHit]:
        """Ranks as `MemoryService` does, with the corpus's nearest chunks as the signal of meaning."""
        tenant, config = scope_of(app_name, user_id).key, self._config
        asked = Query(
            text=masked_query(checked_query(query)) if self.masks_credentials else checked_query(query),
            now=config.now(),
            zone=config.zone,
            language=self._language,
            limit=config.max_results if limit is None else check_count("limit", limit),
            filter=checked_filter(filter),
            why=why,
        )
        with span("memory.search") as current:
            hits = await self._read(tenant, partial(self._search, query=asked)) if asked.limit else []
            record_retrieved(current, hits)
        return hits

    async def list_memories(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        limit: int | None = None,
        filter: MemoryFilter | None = None,
        after: str | None = None,
    ) -> list[MemoryEntry]:
        """Returns live memories whole, newest first. For the next page, pass the last id as `after`."""
        limit = None if limit is None else check_count("limit", limit)
        after = None if after is None else checked_id("after", after)
        filter = checked_filter(filter)

        def read(reader: TenantReader) -> list[MemoryEntry]:
            reader.catch_up()
            return self._newest(reader, limit, filter, after)

        return await self._read(scope_of(app_name, user_id).key, read)

    async def profile(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        query: str = "",
        max_chars: int = PROFILE_CHARS,
        filter: MemoryFilter | None = None,
    ) -> list[MemoryEntry]:
        """Quotes what the user has lastingly said of themselves, oldest first, in at most `max_chars` characters.

        It costs one retrieval, which looks for other processes' deletions, and none if it is empty.
        """
        max_chars, filter = check_count("max_chars", max_chars), checked_filter(filter)

        def derive(reader: TenantReader) -> list[MemoryEntry]:
            asked = Query(checked_query(query), self._config.now(), self._zone, self._language, 0, filter)
            return reader.files.profile(Replay(reader.files.batches(), asked.now).live(), asked, max_chars)

        def read(reader: TenantReader) -> list[MemoryEntry]:
            reader.read_files()
            entries = derive(reader)
            return derive(reader) if entries and reader.catch_up() else entries

        return await self._read(scope_of(app_name, user_id).key, read)

    async def delete_memory(
        self, *, app_name: str, user_id: str | SharedScope, memory_id: str | None = None
    ) -> None:
        """Destroys a memory, by uploading its file again without it.

        A turn that ADK's own class stored is only hidden, until its session is erased.
        """
        ids = [] if memory_id in (None, "") else [checked_id("memory_id", memory_id)]
        await self.delete_memories(app_name=app_name, user_id=user_id, memory_ids=ids)

    async def delete_memories(
        self, *, app_name: str, user_id: str | SharedScope, memory_ids: Sequence[str]
    ) -> int:
        """Destroys several memories as `delete_memory` does, and returns how many were there.

        One upload hides them all. If a later request fails, call again, or `sweep`, to destroy their text.
        """
        tenant, ids = scope_of(app_name, user_id).key, checked_ids(memory_ids)
        delete = partial(TenantWriter.delete, memory_ids=ids)
        return await self._destroy(tenant, delete) if ids else 0

    async def erase(self, *, app_name: str, user_id: str | SharedScope, session_id: str | None = None) -> int:
        """Deletes a user's files, or one session's, and returns how many memories they held.

        What was said before the erasure is not stored if it is sent again. Later turns are.
        """
        session_id = None if session_id is None else check_name("session_id", session_id)
        erase = partial(TenantWriter.erase, session_id=session_id)
        return await self._destroy(scope_of(app_name, user_id).key, erase)

    async def sweep(self) -> int:
        """Deletes expired files and what failed calls left, and returns how many memories had expired."""
        listing, count = self._listing.get(), 0
        await self._writers.run(listing.refresh)
        for tenant, files in listing.tenants().items():
            if may_need_sweep(files.all(), self._config.now()):
                count += await self._change(
                    tenant, TenantReader.read_files, TenantWriter.sweep, lambda _: None
                )
        return count

    async def close(self) -> None:
        """Delivers the saves that wait, and releases connections and caches. A later call lists the corpus again."""
        await backlog.drain(self)
        self._listing.take()
        self._corpus.close()

    async def _add(
        self, tenant: str, drafts: list[Draft], add: Callable[[TenantWriter, list[Draft]], list[str]]
    ) -> None:
        with span("memory.write") as current:
            if self._write_policy and all(draft.memory.identity == "event" for draft in drafts):
                # A session is sent again at every turn, and the policy need only see what is new in it.
                drafts = await self._unseen(tenant, drafts)
            drafts = await screen(self._write_policy, drafts, tenant)
            written = await self._change(tenant, TenantReader.catch_up, lambda writer: add(writer, drafts))
            record_written(current, written)

    def _turns_of(self, tenant: str, session_id: str | None) -> list[Memory]:
        if not session_id:
            return []
        (listing := self._listing.get()).refresh_if_due()
        (reader := TenantReader(self._corpus, listing, tenant)).catch_up()
        live = Replay(reader.files.batches(), self._config.now()).live()
        return [each for each in live if each.session_id == session_id and each.identity == "event"]

    async def _unseen(self, tenant: str, drafts: list[Draft]) -> list[Draft]:
        return await self._change(tenant, TenantReader.read_files, lambda writer: writer.unseen(drafts))

    async def _destroy(self, tenant: str, destroy: Callable[[TenantWriter], T]) -> T:
        """Starts from a new listing, so that it reaches the files of other processes."""
        return await self._change(tenant, TenantReader.catch_up, destroy, relist=CorpusListing.refresh)

    async def _change(
        self,
        tenant: str,
        read: Callable[[TenantReader], object],
        change: Callable[[TenantWriter], T],
        relist: Callable[[CorpusListing], None] = CorpusListing.refresh_if_due,
    ) -> T:
        def work() -> T:
            relist(listing := self._listing.get())
            read(reader := TenantReader(self._corpus, listing, tenant))
            with reader.files.writing:
                return change(TenantWriter(self._corpus, reader.files, tenant, self._config.now()))

        return await self._write(tenant, work)

    async def _write(self, tenant: str, work: Callable[[], T]) -> T:
        return await self._writers.run_for(tenant, Allowance(_WRITE_QUEUE), work)

    async def _read(self, tenant: str, read: Callable[[TenantReader], T]) -> T:
        def work() -> T:
            listing = self._listing.get()
            listing.refresh_if_due(timeout=_FIRST_LISTING_WAIT)
            return read(TenantReader(self._corpus, listing, tenant))

        return await self._readers.run_for(tenant, Allowance(_READ_QUEUE), work)

    def _search(self, reader: TenantReader, query: Query) -> list[SearchHit]:
        chunks = []
        if query.read().has_meaning:
            top_k = min(PAGE, max(query.limit, self._config.max_results))
            chunks = reader.search(query, top_k=top_k, threshold=self._threshold)
        elif query.text.strip():
            reader.read_files()
        else:
            reader.catch_up()  # A blank query is a listing by importance, and is as fresh as one.
        found = reader.files.rank(Replay(reader.files.batches(), query.now).live(), query, chunks)
        # The index holds digests of what a filter asks for, so the filter itself has the last word.
        found = [each for each in found if query.filter is None or matches(query.filter, each.memory)]
        return fit(found, limit=query.limit, max_chars=self._config.max_chars)

    def _newest(
        self, reader: TenantReader, limit: int | None, filter: MemoryFilter | None, after: str | None
    ) -> list[MemoryEntry]:
        replay = Replay(reader.files.batches(), self._config.now())
        memories = sorted(replay.live(), key=lambda each: (each.time, each.order), reverse=True)
        if after is not None:
            position = replay.position(after)
            memories = [each for each in memories if (each.time, each.order) < position]
        wanted = (each for each in memories if filter is None or matches(filter, each))
        return [to_entry(each) for each in islice(wanted, limit)]


def _without_files(turns: Sequence[Turn]) -> list[Turn]:
    return [turn._replace(attachments=()) for turn in turns]

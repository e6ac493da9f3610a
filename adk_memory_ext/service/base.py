"""The methods of every service of this package. Their arguments are checked here, and nowhere else."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Self, TypeGuard

from google.adk.events.event import Event
from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session

from ..documents.loading import Loader, Paths
from ..forgetting.preview import Found
from ..ingest.controls import stamped, steers
from ..ingest.drafts import Draft, draft_entries
from ..ingest.policy import judge
from ..ledger.writing import Receipt
from ..model.checks import check_batch, check_count
from ..model.filter import MemoryFilter, checked_filter
from ..model.results import AddResult, LoadReport, Progress, SearchHit, Verdict
from ..model.scope import Scope, SharedScope, check_name, checked_id, scope_of
from ..options import Config
from ..records.reading import Consumer
from ..runtime import backlog
from ..runtime.tracing import record_retrieved, record_written, span
from ..search.budget import checked_query
from ..search.profile import PROFILE_CHARS
from ..search.query import Query
from .intake import Batch, Intake, Prepare


class ExtendedMemoryService(BaseMemoryService):
    """A memory service with scores, filters, listing, expiry and erasure.

    Bad arguments raise `InvalidInputError`, a bad setup `ConfigurationError`, and a failed backend `BackendError`.

    Attributes:
        shared: The shared scopes that are searched together with each user's own memory.
        language: The stemming language.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.shared = tuple(config.shared)
        self.language = config.language or "english"
        self._intake = Intake(config)

    def now(self) -> datetime:
        """The time by the service's clock, in its zone."""
        return self.config.clock().astimezone(self.config.zone)

    async def add_session_to_memory(self, session: Session) -> None:
        """Stores a session's turns. Those sent before are left as they are, and absent ones are kept.

        What was said while the session's `memory_mode` was not on is left out.
        """
        events = stamped(session.events, session.state) if steers(session.state) else session.events
        await self.add_events_to_memory(
            app_name=session.app_name, user_id=session.user_id, events=events, session_id=session.id
        )

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Stores the turns among `events` that are new, and applies their rewinds."""
        scope = scope_of(app_name, user_id)
        prepare = self._intake.of_events(scope.key, events, session_id, custom_metadata)
        with span("memory.write") as current:
            record_written(current, await self._write(scope, prepare))

    async def add_memory(  # type: ignore[override]
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> list[AddResult]:
        """Stores the entries that are new, and says what became of each. Their metadata wins over the call's."""
        scope, receipt = scope_of(app_name, user_id), Receipt()

        def prepare(_: object) -> Batch:
            drafts = self._drafts(memories, custom_metadata)
            # So it stays for those that never reach the ledger.
            receipt.update({each.memory.order: AddResult(status="rejected") for each in drafts})
            return Batch(drafts, receipt)

        with span("memory.write") as current:
            record_written(current, await self._write(scope, prepare))
        return list(receipt.values())

    async def propose(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        memory: MemoryEntry,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> Verdict:
        """Says what the write policy would do with an entry. Nothing is stored."""
        scope_of(app_name, user_id)
        [draft] = self._drafts([memory], custom_metadata)
        return (await judge(self.config.write_policy, draft.memory))[0]

    async def search_memory(
        self, *, app_name: str, user_id: str | SharedScope, query: str
    ) -> SearchMemoryResponse:
        """`search` on default settings, in ADK's form."""
        hits = await self.search(app_name=app_name, user_id=user_id, query=query)
        return SearchMemoryResponse(memories=[hit.memory for hit in hits])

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
        """Returns the best memories for a query, then the user's preferences, within the count and size budgets.

        A blank query returns the most important, then the newest. With `why`, each hit has its score by signal.
        """
        limit = self.config.max_results if limit is None else check_count("limit", limit)
        scope, asked = scope_of(app_name, user_id), self._query(query, limit, filter, why)
        with span("memory.search") as current:
            hits = await self._search(scope, asked) if limit else []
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
        return await self._list(scope_of(app_name, user_id), limit, checked_filter(filter), after)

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

        That is their statements and standing requests, and stored facts, each with the later ones on its subject.
        Health and safety lead the choice, then standing requests, then what lasts and bears on `query`.
        """
        asked = self._query(query, 0, filter)
        return await self._profile(scope_of(app_name, user_id), asked, check_count("max_chars", max_chars))

    async def delete_memory(
        self, *, app_name: str, user_id: str | SharedScope, memory_id: str | None = None
    ) -> None:
        """Destroys a memory, its earlier versions and what was derived from it alone. An unknown id does nothing."""
        scope = scope_of(app_name, user_id)
        if memory_id not in (None, ""):
            await self._delete_with_history(scope, checked_id("memory_id", memory_id))

    async def preview_forget(self, *, app_name: str, user_id: str | SharedScope, topic: str) -> Found:
        """Returns all that is about a topic, oldest first, for `delete_memories`. Nothing is changed.

        That is the memories that speak of it, hidden versions too, and the turns and facts that go with them.
        """
        scope = scope_of(app_name, user_id)
        await backlog.deliver(self)  # Or a save that waits would bring the topic back.
        return await self._preview(scope, topic)

    async def delete_memories(
        self, *, app_name: str, user_id: str | SharedScope, memory_ids: Sequence[str]
    ) -> int:
        """Destroys exactly these memories, all or none, and returns how many were there."""
        check_batch("memory_ids", memory_ids, "ids")
        ids = dict.fromkeys(checked_id("An item of memory_ids", each) for each in memory_ids)
        return await self._delete(scope_of(app_name, user_id), list(ids))

    async def erase(self, *, app_name: str, user_id: str | SharedScope, session_id: str | None = None) -> int:
        """Destroys a user's memories, or one session's, with their history, and returns how many there were.

        What was said before the erasure is not stored if it is sent again. Later turns are.
        """
        session_id = None if session_id is None else check_name("session_id", session_id)
        return await self._erase(scope_of(app_name, user_id), session_id)

    async def load_documents(
        self, *, app_name: str, user_id: str | SharedScope, paths: Paths, progress: Progress | None = None
    ) -> LoadReport:
        """Keeps a scope in step with files and folders of Markdown, text and PDF, a memory to a section.

        Only what changed is written or removed. A file that cannot be read is named in the report, and its
        earlier sections stay. A path that does not exist, or that has lost all its documents, raises
        `InvalidInputError` before anything changes.
        """
        return await Loader(self, app_name, user_id).load(paths, progress)

    async def unload_documents(self, *, app_name: str, user_id: str | SharedScope, paths: Paths) -> int:
        """Destroys what was loaded from files and folders, which need not exist, and returns how many files."""
        return await Loader(self, app_name, user_id).unload(paths)

    async def close(self) -> None:
        """Delivers the saves that wait, and releases connections and caches. A later call opens new ones."""
        await backlog.drain(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _drafts(self, entries: Sequence[MemoryEntry], metadata: Mapping[str, object] | None) -> list[Draft]:
        config = self.config
        return draft_entries(
            entries, metadata, now=config.now(), zone=config.zone, read_pdfs=config.store_pdf_text
        )

    def _query(self, text: str, limit: int, filter: MemoryFilter | None, why: bool = False) -> Query:
        now, zone = self.config.now(), self.config.zone
        return Query(checked_query(text), now, zone, self.language, limit, checked_filter(filter), why=why)

    # What a store and a RAG corpus each do in their own way.

    @abstractmethod
    async def sweep(self, *, progress: Progress | None = None) -> int:
        """Clears expired memories, which no read returns anyway, and returns how many there were."""

    @abstractmethod
    async def scan_records(
        self, app_name: str, user_id: str | SharedScope, type: str | None, consume: Consumer
    ) -> None:
        """Gives `consume` every live record of a type, or of all types, in batches."""

    @abstractmethod
    async def _write(self, scope: Scope, prepare: Prepare) -> list[str]:
        """Screens and stores a batch, and returns the ids of what was new."""

    @abstractmethod
    async def _search(self, scope: Scope, query: Query) -> list[SearchHit]: ...

    @abstractmethod
    async def _list(
        self, scope: Scope, limit: int | None, filter: MemoryFilter | None, after: str | None
    ) -> list[MemoryEntry]: ...

    @abstractmethod
    async def _profile(self, scope: Scope, query: Query, max_chars: int) -> list[MemoryEntry]: ...

    @abstractmethod
    async def _preview(self, scope: Scope, topic: str) -> Found: ...

    @abstractmethod
    async def _delete(self, scope: Scope, memory_ids: Sequence[str]) -> int: ...

    async def _delete_with_history(self, scope: Scope, memory_id: str) -> None:
        await self._delete(scope, [memory_id])

    @abstractmethod
    async def _erase(self, scope: Scope, session_id: str | None) -> int: ...


def is_extended(service: object) -> TypeGuard[ExtendedMemoryService]:
    """Whether a service is one of this package's. Others have ADK's methods alone."""
    return isinstance(service, ExtendedMemoryService)

"""What every service of this package offers beyond ADK's five methods. The glue builds on this."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import ClassVar, Self

from google.adk.events.event import Event
from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session

from ..documents.loading import Paths, load_documents, unload_documents
from ..forgetting.preview import preview_listed
from ..ingest.controls import stamped
from ..ingest.drafts import draft_entries
from ..ingest.policy import WritePolicy, judge
from ..model.checks import check_count
from ..model.filter import MemoryFilter
from ..model.reports import LoadReport
from ..model.results import AddResult, Progress, SearchHit, Verdict
from ..model.scope import SharedScope, scope_of
from ..model.times import Clock, system_clock
from ..records.scan import Consumer, scan_listing
from ..runtime.process import in_thread
from ..search.budget import checked_query
from ..search.profile import PROFILE_CHARS, profile_among


class ExtendedMemoryService(BaseMemoryService):
    """A memory service with scores, filters, listing, expiry and erasure."""

    shared: Sequence[SharedScope] = ()
    """The shared scopes that are searched together with each user's own memory."""

    masks_credentials = True
    """Whether credentials are masked in turns, and in the queries that an agent makes of them."""

    capabilities: ClassVar[frozenset[str]] = frozenset({"listing"})
    """What the tools and the command line may ask of it, beyond ADK's five methods."""

    _zone: tzinfo = UTC
    _language = "english"
    _store_pdf_text = False
    _write_policy: WritePolicy | None = None
    _clock: Clock = staticmethod(system_clock)

    def now(self) -> datetime:
        """The time by the service's clock, in its zone."""
        return self._clock().astimezone(self._zone)

    async def add_session_to_memory(self, session: Session) -> None:
        """Stores a session's turns. Those sent before are left as they are, and absent ones are kept.

        What was said while the session's `memory_mode` was not on is left out.
        """
        events = stamped(session.events, session.state)
        await self.add_events_to_memory(
            app_name=session.app_name, user_id=session.user_id, events=events, session_id=session.id
        )

    async def search_memory(
        self, *, app_name: str, user_id: str | SharedScope, query: str
    ) -> SearchMemoryResponse:
        """`search` on default settings, in ADK's form."""
        hits = await self.search(app_name=app_name, user_id=user_id, query=query)
        return SearchMemoryResponse(memories=[hit.memory for hit in hits])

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
        [draft] = draft_entries(
            [memory], custom_metadata, now=self._clock().timestamp(), read_pdfs=self._store_pdf_text
        )
        return (await judge(self._write_policy, draft.memory))[0]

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
        entries = await self.list_memories(app_name=app_name, user_id=user_id, filter=filter)
        now, max_chars = self._clock().timestamp(), check_count("max_chars", max_chars)
        return await in_thread(
            lambda: profile_among(entries, checked_query(query), now=now, max_chars=max_chars)
        )

    @abstractmethod
    async def delete_memories(
        self, *, app_name: str, user_id: str | SharedScope, memory_ids: Sequence[str]
    ) -> int:
        """Destroys exactly these memories, all or none, and returns how many were there."""

    async def preview_forget(
        self, *, app_name: str, user_id: str | SharedScope, topic: str
    ) -> list[MemoryEntry]:
        """Returns all that is about a topic, oldest first, for `delete_memories`. Nothing is changed.

        That is the memories that speak of it, and the replies, follow-on turns and facts that go with them.
        """
        entries = await self.list_memories(app_name=app_name, user_id=user_id)
        return await preview_listed(entries, topic, self._language)

    async def load_documents(
        self, *, app_name: str, user_id: str | SharedScope, paths: Paths, progress: Progress | None = None
    ) -> LoadReport:
        """Keeps a scope in step with files and folders of Markdown, text and PDF, a memory to a section.

        Only what changed is written or removed. A file that cannot be read is named in the report, and its
        earlier sections stay. A path that does not exist, or that has lost all its documents, raises
        `InvalidInputError` before anything changes.
        """
        return await load_documents(self, app_name, user_id, paths, progress)

    async def unload_documents(self, *, app_name: str, user_id: str | SharedScope, paths: Paths) -> int:
        """Destroys what was loaded from files and folders, which need not exist, and returns how many files."""
        return await unload_documents(self, app_name, user_id, paths)

    async def _scan_records(
        self, app_name: str, user_id: str | SharedScope, type: str | None, consume: Consumer
    ) -> None:
        """Gives `consume` every live record of a type, or of all types, in batches."""
        await scan_listing(self, app_name, user_id, type, consume)

    @abstractmethod
    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None: ...

    @abstractmethod
    async def add_memory(  # type: ignore[override]
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> list[AddResult]:
        """Stores the entries that are new, and says what became of each. ADK's own method returns nothing."""

    @abstractmethod
    async def delete_memory(
        self, *, app_name: str, user_id: str | SharedScope, memory_id: str | None = None
    ) -> None: ...

    @abstractmethod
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
        """Returns the best memories for a query, best first, within the count and size budgets."""

    @abstractmethod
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

    @abstractmethod
    async def erase(self, *, app_name: str, user_id: str | SharedScope, session_id: str | None = None) -> int:
        """Destroys a user's memories, or those of one session, and returns how many there were."""

    @abstractmethod
    async def sweep(self) -> int:
        """Clears expired memories, which no read returns anyway, and returns how many there were."""

    @abstractmethod
    async def close(self) -> None:
        """Releases connections and caches. A later call opens new ones."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

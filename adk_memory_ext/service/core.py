"""The service over any store. It adds what needs history or transactions, and delegates."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar, Unpack

from google.adk.memory.memory_entry import MemoryEntry

from ..backends.embedders.resolve import resolve_embedder
from ..backends.stores.base import Store
from ..backends.vector_stores.resolve import resolve_vector_store
from ..distill.distiller import Distiller
from ..distill.extractor import Extractor
from ..forgetting.preview import Found, preview_stored
from ..ingest.drafts import checked_text, first_order
from ..ingest.entries import to_entry
from ..ingest.metadata import read_metadata
from ..ingest.policy import judge, screen
from ..ledger import destroying, versions
from ..ledger.database import Database
from ..ledger.decisions import amended, is_record
from ..ledger.ledger import Ledger
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.filter import MemoryFilter
from ..model.memory import Mark
from ..model.results import Explanation, ImportReport, Progress, ScopeStats, SearchHit
from ..model.scope import Scope, SharedScope, check_name, checked_id, scope_of
from ..model.trace import Placing, Trace, following
from ..options import Config, Options, check_known
from ..records.reading import Consumer, scan_store
from ..records.schema import check_value
from ..runtime.tracing import record_written, span
from ..runtime.workers import in_thread
from ..search.browsing import Browser
from ..search.query import Query
from ..search.searcher import Searcher
from ..transfer.files import File
from ..transfer.transfer import Transfer
from ..vectors.embedding import WAIT_SECONDS, Embedding
from ..vectors.sync import VectorSync
from .base import ExtendedMemoryService
from .intake import Batch, Prepare
from .upkeep import ScopeOverview, Upkeep

T = TypeVar("T")

# More than a write adds as a rule, so that expired rows do not pile up between sweeps.
_SWEPT_WITH_A_WRITE = 64


class MemoryService(ExtendedMemoryService):
    """Long-term memory over any `Store`. The constructor opens nothing.

    Writes are atomic, durable when they return, and safe to repeat. A service may be shared by threads and
    event loops, copied, pickled and forked. It has threads of its own, of which no one user takes all, and it
    follows a database that is restored or reindexed under it. `Config` describes its options.
    """

    def __init__(self, store: Store, **options: Unpack[Options]) -> None:
        if not isinstance(store, Store):
            raise ConfigurationError("store is not a Store; for a file, use SqliteMemoryService(path)")
        check_known(self, options, Options.__optional_keys__)
        super().__init__(config := Config(**options))
        self.store = store
        self._database = Database(store, config)
        self._vectors = None
        if config.embedder is not None:
            embedding = Embedding(
                resolve_embedder(config.embedder),
                self._database,
                config.embed_timeout,
                mask=config.mask_credentials,
            )
            vector_store = None if config.vector_store is None else resolve_vector_store(config.vector_store)
            self._vectors = VectorSync(self._database, embedding, vector_store)
        self._searcher = Searcher(self._database, self._vectors, config)
        self._distiller = Distiller(self._database, self._searcher, self._follow_up, config)
        self._upkeep = Upkeep(self._database, self._vectors)
        self._transfer = Transfer(self._database, self._vectors, config)
        self._is_open = False

    async def explain_search(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        query: str,
        memory_id: str | None = None,
        limit: int | None = None,
        filter: MemoryFilter | None = None,
    ) -> list[Placing]:
        """Makes a search, and says of each memory that it scored, and of `memory_id`, why it was left out if it was.

        Raises `MemoryNotFoundError` if there is no such memory.
        """
        trace = Trace(None if memory_id is None else checked_id("memory_id", memory_id))
        with following(trace):
            await self.search(app_name=app_name, user_id=user_id, query=query, limit=limit, filter=filter)
        return trace.ranked()

    async def supersede(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        memory_id: str,
        text: str,
        reason: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
        correction: bool = False,
        if_version: int | None = None,
    ) -> MemoryEntry:
        """Replaces a memory's text. Its id, history, metadata and expiry stay, but for what `custom_metadata` sets.

        The new text counts as said now. A `correction` mends what was said then, and keeps its date and sources.
        Raises `MemoryNotFoundError` if there is no such memory, and `MemoryConflictError` if its latest version
        is not number `if_version`.
        """
        scope, memory_id = await self._enter(scope_of(app_name, user_id)), checked_id("memory_id", memory_id)
        reason = None if reason is None else check_name("reason", reason)
        text, database = checked_text("text", text), self._database
        fields = read_metadata(custom_metadata, now=self.config.now(), zone=self.config.zone).fields
        select, stored = partial(self.store.select, scope.key), None
        with span("memory.write") as current, database.one_call():
            # The policy may be slow, so it runs outside the transaction, and again if another writer got in first.
            while stored is None:
                now = self.config.now()
                row = await database.read(scope.key, versions.find_head, select, memory_id, now)
                old = versions.current_in(row, if_version)
                new = amended(old, text, fields, now=now, order=first_order(1), correction=correction)
                if new.metadata.get("value") != old.metadata.get("value"):
                    check_value(new.metadata, old.metadata["value"] if is_record(old) else None)
                verdict, allowed = await judge(self.config.write_policy, new, scope.key)
                if allowed is None:
                    raise InvalidInputError(f"The write policy rejected text: {verdict.reason}")
                rule = partial(versions.supersede, row=row, memory=allowed, reason=reason)
                stored = await database.change(scope.key, rule, [allowed])
            record_written(current, [stored.id])
            await self._follow_up(scope.key)
        return to_entry(stored)

    async def mark_profile(
        self, *, app_name: str, user_id: str | SharedScope, memory_id: str, mark: Mark | None
    ) -> MemoryEntry:
        """Pins a memory in the profile, or excludes it as not about this user. None undoes either. Its text stays.

        Raises `MemoryNotFoundError` if there is no such memory.
        """
        scope = await self._enter(scope_of(app_name, user_id))
        rule = partial(versions.set_mark, memory_id=checked_id("memory_id", memory_id), mark=mark)
        memory = await self._database.change(scope.key, rule)
        await self._follow_up(scope.key)
        return to_entry(memory)

    async def tombstone(
        self, *, app_name: str, user_id: str | SharedScope, memory_id: str, reason: str
    ) -> None:
        """Hides a memory from searches and listings, and keeps it for `explain` and export.

        Raises `MemoryNotFoundError` if there is no such memory.
        """
        memory_id, reason = checked_id("memory_id", memory_id), check_name("reason", reason)
        await self._remove(
            scope_of(app_name, user_id), lambda ledger: versions.tombstone(ledger, memory_id, reason)
        )

    async def explain(self, *, app_name: str, user_id: str | SharedScope, memory_id: str) -> Explanation:
        """Gives a memory's sources, versions, reasons and expiry, or raises `MemoryNotFoundError`."""
        scope = await self._enter(scope_of(app_name, user_id))
        select = partial(self.store.select, scope.key)
        return await self._database.read(
            scope.key, versions.explain, select, checked_id("memory_id", memory_id), self.config.now()
        )

    async def distill(
        self,
        *,
        app_name: str,
        user_id: str | SharedScope,
        extractor: Extractor,
        session_id: str | None = None,
        recent: bool = False,
    ) -> list[MemoryEntry]:
        """Has `extractor` read the turns that none has read yet, and returns the new facts and summaries.

        With `recent`, it reads only sessions that have more than small talk unread among the last 200 turns.
        If it fails or its reply is malformed, `BackendError` is raised and those turns stay unread.
        """
        scope = await self._enter(scope_of(app_name, user_id))
        session_id = None if session_id is None else check_name("session_id", session_id)
        return [*map(to_entry, await self._distiller.distill(scope, extractor, session_id, recent))]

    async def export_memories(
        self,
        file: File,
        *,
        app_name: str | None = None,
        user_id: str | SharedScope | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Writes everything, one app or one user as JSON Lines, and returns the number of memories and versions.

        `file` is an open file, or a path, which is replaced whole and can be read by its owner alone.
        """
        await self._open(check_model=False)
        return await self._transfer.export(file, app_name, user_id, progress)

    async def import_memories(
        self,
        file: File,
        *,
        app_name: str | None = None,
        user_id: str | SharedScope | None = None,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Merges an export, lines written by hand, mem0's memories or other assistants' chats. It is safe to repeat.

        `file` is a path or an open file. `app_name` and `user_id` are for what names none of its own.
        A bad line raises `InvalidInputError`, which names it, before anything is stored.
        """
        open_store = partial(self._open, check_model=True)
        return await self._transfer.import_(
            file, progress, app_name=app_name, user_id=user_id, open_store=open_store, remove=self._remove
        )

    async def sweep(self, *, progress: Progress | None = None) -> int:
        """Clears expired memories, finishes pending vector work, and returns how many it cleared."""
        await self._open(check_model=False)
        return await self._upkeep.sweep(progress)

    async def reindex(self, *, progress: Progress | None = None) -> int:
        """Rebuilds search data from the stored text, and returns the number of memories.

        The database changes over to this service's `language` and `embedder`, and the vector store is filled anew.
        """
        count = await self._upkeep.reindex(progress)
        self._searcher.cache.take()
        return count

    async def stats(self) -> list[ScopeStats]:
        """Counts what each scope holds."""
        await self._open(check_model=False)
        return await self._database.read("", self._upkeep.stats)

    async def overview(self, *, session_id: str | None = None) -> list[ScopeOverview]:
        """Every scope, or those that hold a session, the most recently written first. It is quicker than `stats`."""
        await self._open(check_model=False)
        return await self._database.read("", self._upkeep.overview, session_id)

    async def browse(self, *, app_name: str, user_id: str | SharedScope, read: Callable[[Browser], T]) -> T:
        """Calls `read` on one of the service's threads, with a way to page through a large scope."""
        scope = await self._enter(scope_of(app_name, user_id))
        return await self._database.read(scope.key, read, Browser(self._database, self._searcher, scope))

    async def close(self) -> None:
        await super().close()
        if self._vectors:
            await self._vectors.close()
        self._searcher.cache.take()
        await in_thread(self._database.close)

    async def scan_records(
        self, app_name: str, user_id: str | SharedScope, type: str | None, consume: Consumer
    ) -> None:
        await scan_store(self._database, await self._enter(scope_of(app_name, user_id)), type, consume)

    async def _enter(self, scope: Scope) -> Scope:
        """Opens the store at the first call."""
        if not self._is_open:
            await self._open(check_model=True)
            self._is_open = True
        self.language = self._database.language
        return scope

    async def _write(self, scope: Scope, prepare: Prepare) -> list[str]:
        return await self._store(await self._enter(scope), prepare)

    async def _store(self, scope: Scope, prepare: Prepare) -> list[str]:
        database, policy = self._database, self.config.write_policy
        make = partial(prepare, lambda: self.store)

        def commit(batch: Batch) -> tuple[list[str], bool]:
            if batch.is_empty:
                return [], False
            with database.edit(scope.key, [draft.memory for draft in batch.drafts]) as ledger:
                destroying.sweep(ledger, _SWEPT_WITH_A_WRITE)
                return batch.apply(ledger, scope), ledger.changed

        with database.one_call():
            if policy is None:
                written, changed = await database.run_serialized(scope.key, lambda: commit(make()))
            else:
                batch = await database.read(scope.key, make)
                batch = batch._replace(drafts=await screen(policy, batch.drafts, scope.key))
                written, changed = await database.run_serialized(scope.key, commit, batch)
            if changed:
                await self._follow_up(scope.key)
        return written

    async def _follow_up(self, scope: str) -> None:
        """Waits briefly for a commit's vectors. The rest follow in the background."""
        if self._vectors:
            await self._vectors.try_catch_up(scope, seconds=WAIT_SECONDS)

    async def _search(self, scope: Scope, query: Query) -> list[SearchHit]:
        with self._database.one_call():
            return await self._searcher.search(
                await self._enter(scope), query, () if scope.shared else self.shared
            )

    async def _list(
        self, scope: Scope, limit: int | None, filter: MemoryFilter | None, after: str | None
    ) -> list[MemoryEntry]:
        newest = partial(
            self._searcher.newest, await self._enter(scope), limit=limit, filter=filter, after=after
        )
        return await self._database.read(scope.key, lambda: [to_entry(memory) for memory in newest()])

    async def _profile(self, scope: Scope, query: Query, max_chars: int) -> list[MemoryEntry]:
        return await self._database.read(
            scope.key, self._searcher.profile, await self._enter(scope), query, max_chars
        )

    async def _preview(self, scope: Scope, topic: str) -> Found:
        return await preview_stored(self._database, self._vectors, await self._enter(scope), topic)

    async def _delete(self, scope: Scope, memory_ids: Sequence[str]) -> int:
        return await self._remove(scope, partial(destroying.delete_exactly, memory_ids=memory_ids))

    async def _delete_with_history(self, scope: Scope, memory_id: str) -> None:
        await self._remove(scope, partial(destroying.delete, memory_id=memory_id))

    async def _erase(self, scope: Scope, session_id: str | None) -> int:
        rule = (
            partial(destroying.erase_session, session_id=session_id) if session_id else destroying.erase_user
        )
        count = await self._remove(scope, rule)
        self._searcher.cache.get().drop(scope.key)
        return count

    async def _open(self, *, check_model: bool) -> None:
        """Checks that the store fits the options. Destroying and exporting do not need the right embedder."""
        await self._database.read("", lambda: self._database.language)
        if self._vectors and check_model:
            await self._database.read("", self._vectors.embedding.check_model)

    async def _remove(self, scope: Scope, rule: Callable[[Ledger], T]) -> T:
        def destroy(ledger: Ledger) -> T:
            # Even if nothing is left to destroy, an earlier attempt may have stopped before its scrub.
            ledger.destroyed = True
            return rule(ledger)

        await self._open(check_model=False)
        result = await self._database.change(scope.key, destroy)
        if self._vectors:
            await self._vectors.send_removals(scope.key)
        return result

"""Work on the whole store: sweeping, reindexing and counting."""

from datetime import datetime
from functools import partial
from typing import NamedTuple

from ..backends.stores.base import Selection, State
from ..ledger import destroying, packs, reanalysis
from ..ledger.codec import load
from ..ledger.database import Database
from ..ledger.ledger import SCOPE_NOTE, holds_memory, is_expired, owner_in, pages, session_key
from ..model.results import Progress, ScopeStats
from ..model.scope import Scope
from ..model.times import to_datetime
from ..vectors.blobs import is_finished
from ..vectors.embedding import MODEL_SETTING
from ..vectors.sync import VectorSync

_SWEPT_AT_ONCE = 1_000  # In one transaction, which then takes some tens of milliseconds.


class ScopeOverview(NamedTuple):
    """A scope's live memories, and when the latest was written, if there is one and the store can tell."""

    app_name: str
    user_id: str
    shared: bool
    memories: int
    last_written: datetime | None


class Upkeep:
    """Goes scope by scope in short transactions, so that it holds up no user for long."""

    def __init__(self, database: Database, vectors: VectorSync | None) -> None:
        self._database = database
        self._vectors = vectors

    async def sweep(self, progress: Progress | None) -> int:
        database, count = self._database, 0
        if self._vectors:
            self._vectors.embedding.end_rest()
        if database.is_reindexing:
            await self._analyse_all()
        scopes = await database.read("", database.store.scopes)
        for done, scope in enumerate(scopes, 1):
            expired = Selection(expired_by=database.now(), limit=1, bodies_only=True)
            while await database.read(scope, database.store.select, scope, expired):
                swept = await database.change(scope, partial(destroying.sweep, limit=_SWEPT_AT_ONCE))
                count += sum(row.state == State.CURRENT for row in swept)
            if self._vectors:
                await self._vectors.send_removals(scope)
                await self._vectors.try_catch_up(scope)
            if progress:
                progress(done, len(scopes))
        await database.run_serialized("", database.store.scrub)
        return count

    async def reindex(self, progress: Progress | None) -> int:
        # An embedder that is down must fail here, before any vector is thrown away.
        dimension = await self._vectors.embedding.measure() if self._vectors else 0
        database = self._database
        await database.run_serialized("", database.begin_reindex)
        count = await self._analyse_all()
        scopes = await database.read("", database.store.scopes)
        if self._vectors:
            await self._vectors.change_over(scopes, dimension)
        for done, scope in enumerate(scopes, 1):
            if self._vectors:
                await self._vectors.catch_up(scope)
            if progress:
                progress(done, len(scopes))
        return count

    def stats(self) -> list[ScopeStats]:
        """Blocks."""
        database = self._database
        has_vectors = MODEL_SETTING in database.store.settings()
        found = [
            self._stats_of(scope, has_vectors)
            for key in database.store.scopes()
            if (scope := database.named_scope(key))
        ]
        return sorted(found, key=lambda each: (each.app_name, each.shared, each.user_id))

    def overview(self, session_id: str | None = None) -> list[ScopeOverview]:
        """Blocks."""
        store = self._database.store
        scopes = store.census(SCOPE_NOTE, self._database.now())
        held = Selection(session=session_key(session_id), state=State.CURRENT, limit=1, bodies_only=True)
        return [
            ScopeOverview(owner.app_name, owner.user_id, owner.shared, count, to_datetime(at) if at else None)
            for note, count, at in sorted(scopes, key=lambda each: -(each.written_at or 0))
            if (owner := owner_in(load(note))) and (session_id is None or store.select(owner.key, held))
        ]

    def _stats_of(self, scope: Scope, has_vectors: bool) -> ScopeStats:
        now, counts = self._database.now(), dict.fromkeys(("memories", "retired", "expired", "embedded"), 0)
        for page in pages(partial(self._database.store.select, scope.key), bodies_only=False):
            for row in filter(holds_memory, page):
                name = "expired" if is_expired(row, now) else "memories" if row.features else "retired"
                counts[name] += 1
                counts["embedded"] += name == "memories" and is_finished(row.vector)
        if self._vectors:
            waiting = self._vectors.waiting(scope.key)
        else:
            waiting = counts["memories"] - counts["embedded"] if has_vectors else 0
        return ScopeStats(
            app_name=scope.app_name, user_id=scope.user_id, shared=scope.shared, waiting=waiting, **counts
        )

    async def _analyse_all(self) -> int:
        """Finishes a reindex that has begun, and returns the number of memories."""
        database, language, count = self._database, self._database.language, 0
        done: set[str] = set()
        # The second round is for users whose first write was under way as the language changed.
        for _ in range(2):
            for scope in sorted(set(await database.read("", database.store.scopes)) - done):
                await database.run_serialized(scope, self._drop_packs, scope)
                rows = pages(partial(database.store.select, scope))
                while page := await database.read(scope, next, rows, None):
                    keys = [row.key for row in page if row.state == State.CURRENT]
                    result = await database.read(scope, reanalysis.reanalyse, database, scope, keys)
                    await database.run_serialized(scope, reanalysis.save, database, scope, result)
                    count += len(result.rows)
                done.add(scope)
        await database.run_serialized("", database.end_reindex, language)
        return count

    def _drop_packs(self, scope: str) -> None:
        """Its lock also waits for any write that began in the old language."""
        with self._database.transaction(scope) as transaction:
            packs.drop(transaction)

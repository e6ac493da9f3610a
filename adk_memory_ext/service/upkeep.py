"""Work on the whole store: sweeping, reindexing and counting."""

from collections import Counter
from functools import partial

from ..backends.stores.base import Selection, State
from ..ledger import destroying
from ..ledger.database import Database
from ..ledger.ledger import holds_memory, is_expired, pages
from ..model.results import Progress, ScopeStats
from ..runtime.process import in_thread
from ..vectors.sync import VectorSync

_SWEPT_AT_ONCE = 1_000


class Upkeep:
    def __init__(self, database: Database, vectors: VectorSync | None) -> None:
        self._database = database
        self._vectors = vectors

    async def sweep(self, progress: Progress | None) -> int:
        count = 0
        scopes = await in_thread(self._database.store.scopes)
        for done, scope in enumerate(scopes, 1):
            count += await in_thread(self._sweep, scope)
            if self._vectors:
                await self._vectors.send_removals(scope)
                await self._vectors.try_catch_up(scope)
            if progress:
                progress(done, len(scopes))
        await in_thread(self._database.store.scrub)
        return count

    async def reindex(self, progress: Progress | None) -> int:
        # An embedder that is down must fail here, before any vector is thrown away.
        dimension = await self._vectors.embedding.measure() if self._vectors else 0
        count = await in_thread(self._database.analyse_again)
        scopes = await in_thread(self._database.store.scopes)
        if self._vectors:
            re_embed = not await in_thread(self._vectors.embedding.is_in_use, dimension)
            for scope in scopes:
                await in_thread(partial(self._vectors.start_over, scope, re_embed=re_embed))
            await in_thread(self._vectors.embedding.take_over, dimension)
        for done, scope in enumerate(scopes, 1):
            if self._vectors:
                await self._vectors.catch_up(scope)
            if progress:
                progress(done, len(scopes))
        return count

    def stats(self) -> list[ScopeStats]:
        """Blocks."""
        found = []
        now = self._database.now()
        for key in self._database.store.scopes():
            if scope := self._database.named_scope(key):
                counts: Counter[str] = Counter()
                for page in pages(partial(self._database.store.select, key), bodies_only=False):
                    for row in filter(holds_memory, page):
                        name = (
                            "expired" if is_expired(row, now) else "memories" if row.features else "retired"
                        )
                        counts[name] += 1
                        counts["embedded"] += name == "memories" and row.vector is not None
                numbers = {name: counts[name] for name in ("memories", "retired", "expired", "embedded")}
                found.append(
                    ScopeStats(app_name=scope.app_name, user_id=scope.user_id, shared=scope.shared, **numbers)
                )
        return sorted(found, key=lambda each: (each.app_name, each.shared, each.user_id))

    def _sweep(self, scope: str) -> int:
        count = 0
        while self._database.store.select(
            scope, Selection(expired_by=self._database.now(), limit=1, bodies_only=True)
        ):
            with self._database.edit(scope) as ledger:
                count += sum(row.state == State.CURRENT for row in destroying.sweep(ledger, _SWEPT_AT_ONCE))
        return count

"""A search or a listing, from the query to the hits."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from google.adk.memory.memory_entry import MemoryEntry

from ..backends.stores.base import Selection, State
from ..index.passages import passages_of
from ..ingest.entries import to_entry
from ..ingest.text import spoken_text
from ..ledger.codec import decode, load
from ..ledger.database import Database
from ..model.digests import key_of
from ..model.errors import BackendError, ConfigurationError, MemoryNotFoundError
from ..model.filter import MemoryFilter, matches
from ..model.memory import Memory
from ..model.results import SearchHit
from ..model.scope import Scope, SharedScope, scope_of
from ..model.times import parse_moment
from ..runtime.process import PerProcess, in_thread
from ..vectors.sync import VectorSync
from .budget import Found, fit
from .cache import IndexCache
from .intent import may_name_authors, open_subject, without_authors
from .profile import profile_among
from .ranking import Query, rank
from .rerank import as_read, blend

if TYPE_CHECKING:
    from ..service.base import ExtendedMemoryService
    from ..service.options import Config

logger = logging.getLogger(__name__)

_SUGGESTIONS = 100
_CATCH_UP_SECONDS = 2.0
_LISTING_PAGE = 5_000


class Searcher:
    def __init__(self, database: Database, vectors: VectorSync | None, config: "Config") -> None:
        self._database = database
        self._vectors = vectors
        self._config = config
        self._zone = config.zone
        tags = vectors.embedding.tags if vectors and not vectors.vector_store else None
        self.cache = PerProcess(partial(IndexCache, database, config.cache_bytes, tags))
        self._unreachable: set[str] = set()

    async def search(
        self,
        scope: Scope,
        text: str,
        *,
        limit: int,
        filter: MemoryFilter | None,
        why: bool,
        shared: Sequence[SharedScope],
    ) -> list[SearchHit]:
        """Searches a scope and the `shared` ones, and ranks all into one list."""
        has_subject = not open_subject(text)
        reranker = self._config.reranker if has_subject else None
        query = Query(
            text=text,
            now=self._config.now(),
            zone=self._zone,
            language=self._database.language,
            limit=max(limit, reranker.depth) if reranker else limit,
            filter=filter,
            why=why,
        )
        if self._vectors and has_subject:
            try:
                plain = (
                    await self._database.read(scope.key, self._without_authors, scope, query)
                    if may_name_authors(text)
                    else text
                )
                query = replace(query, vector=await self._vectors.embedding.query(plain))
            except BackendError as error:
                logger.warning("Searching by keyword alone: %s", error)
        found = await self._find(scope, query)
        for each in shared:
            if each.service is None:
                found += await self._find(scope_of(scope.app_name, each), query)
            else:
                found += await self._find_elsewhere(each, each.service, scope.app_name, query)
        if shared:
            found.sort(key=lambda item: -item.score)
        if reranker:
            found = await self._rerank(text, found)
        return fit(found, limit=limit, max_chars=self._config.max_chars)

    def newest(
        self, scope: Scope, *, limit: int | None, filter: MemoryFilter | None, after: str | None
    ) -> list[Memory]:
        """Blocks."""
        now = self._config.now()
        before = None if after is None else self._position(scope, after)
        with self.cache.get().lend(scope.key) as (index, _revision):
            # The index may name a row that the store then refuses, so a few more are asked for.
            keys = index.newest(filter, now, before=before, limit=None if limit is None else limit + 8)
        memories: list[Memory] = []
        for start in range(0, len(keys), _LISTING_PAGE):
            page = keys[start : start + _LISTING_PAGE]
            live = self._read(scope, page, filter, now)
            memories += [live[key] for key in page if key in live]
        return memories[:limit]

    def profile(self, scope: Scope, max_chars: int, filter: MemoryFilter | None) -> list[MemoryEntry]:
        """Blocks."""
        memories = self.newest(scope, limit=None, filter=filter, after=None)
        return profile_among([to_entry(memory) for memory in memories], max_chars)

    async def _find_elsewhere(
        self, shared: SharedScope, service: "ExtendedMemoryService", app_name: str, query: Query
    ) -> list[Found]:
        """Another service's outage costs its hits and one warning, and not the user's own memory."""
        try:
            hits = await service.search(
                app_name=app_name,
                user_id=shared,
                query=query.text,
                limit=query.limit,
                filter=query.filter,
                why=query.why,
            )
        except BackendError as error:
            if shared.name not in self._unreachable:
                self._unreachable.add(shared.name)
                logger.warning("Searching without the shared scope %s: %s", shared.name, error)
            return []
        self._unreachable.discard(shared.name)
        return [_as_found(hit, shared.name) for hit in hits]

    async def _find(self, scope: Scope, query: Query) -> list[Found]:
        found, revision = await self._suggest_and_rank(scope, query)
        cache = self.cache.get()
        if self._vectors and query.vector is not None and not cache.is_embedded(scope.key, revision):
            reached: int | None = await self._database.read(scope.key, self._vectors.read_cursor, scope.key)
            if reached != revision:
                reached = await self._vectors.try_catch_up(scope.key, seconds=_CATCH_UP_SECONDS)
                found, _ = await self._suggest_and_rank(scope, query)
            if reached is not None:
                cache.mark_embedded(scope.key, reached)
        return found

    async def _suggest_and_rank(self, scope: Scope, query: Query) -> tuple[list[Found], int]:
        if self._vectors and self._vectors.vector_store and query.vector is not None:
            try:
                wanted = max(_SUGGESTIONS, 2 * query.limit)
                nearest = await in_thread(self._vectors.vector_store.query, scope.key, query.vector, wanted)
                query = replace(query, suggestions=nearest)
            except BackendError as error:
                logger.warning("Searching by keyword alone: %s", error)
                query = replace(query, vector=None)
        return await self._database.read(scope.key, self._rank, scope, query)

    def _without_authors(self, scope: Scope, query: Query) -> str:
        with self.cache.get().lend(scope.key) as (index, _revision):
            return without_authors(index, query)

    def _rank(self, scope: Scope, query: Query) -> tuple[list[Found], int]:
        """The index only suggests. What is returned is read from the store, and checked again."""
        with self.cache.get().lend(scope.key) as (index, revision):
            if query.language != self._database.language:  # Another process has reindexed.
                query = replace(query, language=self._database.language)
            ranked = rank(index, query)
        live = self._read(scope, [item.key for item in ranked], query.filter, query.now)
        shared = scope.user_id if scope.shared else None
        found = []
        for key, span, score, signals, standing in ranked:
            if memory := live.get(key):
                spans = passages_of(memory.text)
                start, end = spans[min(span, len(spans) - 1)]
                found.append(Found(memory, memory.text[start:end], score, signals, standing, shared))
        return found, revision

    def _read(
        self, scope: Scope, keys: Sequence[int], filter: MemoryFilter | None, now: float
    ) -> dict[int, Memory]:
        rows = self._database.store.select(scope.key, Selection(keys=keys, bodies_only=True)) if keys else []
        memories = {row.key: decode(row.body) for row in rows if row.state == State.CURRENT}
        return {
            key: memory
            for key, memory in memories.items()
            if memory.is_live(now) and (filter is None or matches(filter, memory))
        }

    def _position(self, scope: Scope, memory_id: str) -> tuple[float, int]:
        """A marker keeps its memory's position, so paging goes on past one that was deleted meanwhile."""
        for row in self._database.store.select(
            scope.key, Selection(keys=[key_of(memory_id)], bodies_only=True)
        ):
            fields = load(row.body)
            return fields["time"], fields.get("order", 0)
        raise MemoryNotFoundError(
            "after is not the id of one of this user's memories; pass the last id of a page"
        )

    async def _rerank(self, text: str, found: list[Found]) -> list[Found]:
        reranker = self._config.reranker
        matched = [item for item in found if not item.standing]
        if reranker is None or len(matched) < 2:
            return found
        best = matched[: reranker.depth]
        try:
            async with asyncio.timeout(self._config.embed_timeout.total_seconds()):
                second = await reranker.score(text, [as_read(item) for item in best])
            pairs = list(zip(best, blend([item.score for item in best], second), strict=True))
        except ConfigurationError:
            raise
        except Exception as error:
            logger.warning("Searching without the reranker, which raised %s", type(error).__name__)
            return found
        best = [
            item._replace(
                score=score, signals={**item.signals, "reranker": score - item.score} if item.signals else {}
            )
            for item, score in sorted(pairs, key=lambda pair: -pair[1])
        ]
        rest = [item._replace(score=min(item.score, best[-1].score)) for item in matched[reranker.depth :]]
        return best + rest + [item for item in found if item.standing]


def _as_found(hit: SearchHit, shared: str) -> Found:
    """Another service's hit, in the form in which it can be merged with this one's."""
    entry = hit.memory
    text = spoken_text(entry.content)
    memory = Memory(
        id=entry.id or "",
        text=text,
        time=parse_moment("timestamp", entry.timestamp or 0),
        author=entry.author,
        role=entry.content.role,
        metadata=entry.custom_metadata,
    )
    standing = hit.score == 0 and entry.custom_metadata.get("kind") == "preference"
    return Found(memory, text, hit.score, hit.signals, standing, shared)

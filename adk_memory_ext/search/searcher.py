"""A search or a listing, from the query to the hits."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from more_itertools import sliced

from ..backends.stores.base import Row, Selection, State
from ..index.layout import REVISABLE
from ..ingest.secrets import masked_query
from ..ingest.text import spoken_text
from ..language import QueryReading
from ..ledger.codec import decode, load
from ..ledger.database import Database
from ..model.digests import key_of
from ..model.errors import BackendError, MemoryNotFoundError
from ..model.filter import MemoryFilter, matches
from ..model.memory import Memory
from ..model.profile import Profile
from ..model.results import SearchHit
from ..model.scope import Scope, Searchable, SharedScope, scope_of
from ..model.times import parse_moment
from ..model.trace import Trace, current_trace, following
from ..options import Config
from ..runtime.process import PerProcess
from ..vectors.embedding import WAIT_SECONDS
from ..vectors.sync import VectorSync
from .budget import Found, fit, found_in
from .cache import IndexCache
from .evidence import without_authors
from .follower import Follower
from .profile import profile_of
from .query import Query, Ranking
from .ranking import rank
from .replaced import MOST_REVISABLE, successors_of, with_successors
from .rerank import reranked
from .tracing import note_found, unranked

logger = logging.getLogger(__name__)

# A turn has several vectors, so this many give about a hundred candidates.
_SUGGESTIONS = 200
_LISTING_PAGE = 5_000


class Searcher:
    def __init__(self, database: Database, vectors: VectorSync | None, config: Config) -> None:
        self._database = database
        self._vectors = vectors
        self._config = config
        tags = vectors.embedding.tags if vectors and not vectors.vector_store else None
        self.cache = PerProcess(partial(IndexCache, database, config.cache_bytes, tags))
        self._unreachable: set[str] = set()

    async def search(self, scope: Scope, query: Query, shared: Sequence[SharedScope] = ()) -> list[SearchHit]:
        """Searches a scope and the `shared` ones, and ranks all into one list."""
        limit = query.limit
        if trace := current_trace():
            query, trace.has_searched = replace(query, why=True), True
        has_model = bool(self._vectors or self._config.reranker)
        is_sent_on = has_model or any(each.service for each in shared)
        sent = masked_query(query.text) if is_sent_on and self._config.mask_credentials else query.text
        reading = replace(query, text=sent).read() if has_model else None
        reranker = self._config.reranker if reading and reading.has_meaning else None
        if reranker:
            query = replace(query, limit=max(limit, reranker.depth))
        if self._vectors and reading and reading.has_meaning:
            query = await self._with_vector(self._vectors, scope, query, reading)
        deadline = time.monotonic() + WAIT_SECONDS  # One wait for a backlog of vectors, however many scopes.
        found = await self._find(scope, query, deadline)
        for each in shared:
            if each.service is None:
                found += await self._find(scope_of(scope.app_name, each), query, deadline)
            else:
                found += await self._find_elsewhere(each.service, each, scope, replace(query, text=sent))
        if shared:
            found.sort(key=lambda item: -item.score)
        if reranker:
            found = await reranked(reranker, sent, found, self._config.embed_timeout.total_seconds())
        if trace:
            note_found(trace, found)
            # Of equal scores, those that were picked rank first.
            trace.placings = {item.name: trace.placings[item.name] for item in found} | trace.placings
            if trace.wanted is not None:
                await self._database.read(scope.key, self._note_unranked, trace, trace.wanted, scope, query)
        return fit(found, limit=limit, max_chars=self._config.max_chars)

    def newest(
        self, scope: Scope, *, limit: int | None, filter: MemoryFilter | None, after: str | None
    ) -> list[Memory]:
        """Blocks."""
        now = self._config.now()
        before = None if after is None else self._position(scope, after)
        # The index may name a row that the store then refuses, so a few more are asked for.
        most = None if limit is None else limit + 8
        with self.cache.get().lend(scope.key) as follower:
            keys = follower.index.newest(filter, now, before=before, limit=most)
        memories: list[Memory] = []
        for page in sliced(keys, _LISTING_PAGE):
            live = self.read(scope, page, filter, now)
            memories += [live[key] for key in page if key in live]
        return memories[:limit]

    def profile(self, scope: Scope, query: Query, max_chars: int) -> Profile:
        """Blocks."""
        read = partial(self.read, scope, filter=None, now=query.now)
        with self.cache.get().lend(scope.key) as follower:
            query = replace(query, language=self._database.language)
            return profile_of(follower.index, read, query, max_chars)

    async def _with_vector(
        self, vectors: VectorSync, scope: Scope, query: Query, reading: QueryReading
    ) -> Query:
        if vectors.embedding.english_only and not reading.is_english:
            return query  # An English model would only add noise to the words of another language.
        text = reading.to_embed
        if any(word[0].isupper() for word in text.split()[1:] if len(word) > 1):
            text = await self._database.read(scope.key, self._without_authors, scope, query, text)
        return replace(query, vector=await vectors.embedding.try_query(text))

    async def _find_elsewhere(
        self, service: Searchable, shared: SharedScope, scope: Scope, query: Query
    ) -> list[Found]:
        """Another service's outage costs its hits and one warning, and not the user's own memory."""
        search = partial(service.search, app_name=scope.app_name, user_id=shared)
        try:
            with following(None):
                hits = await search(query=query.text, limit=query.limit, filter=query.filter, why=query.why)
        except BackendError as error:
            if shared.name not in self._unreachable:
                self._unreachable.add(shared.name)
                logger.warning("Searching without the shared scope %s: %s", shared.name, error)
            return []
        self._unreachable.discard(shared.name)
        return [_as_found(hit, shared.name) for hit in hits]

    async def _find(self, scope: Scope, query: Query, deadline: float) -> list[Found]:
        found, follower, revision = await self._suggest_and_rank(scope, query)
        if self._vectors and query.vector is not None and follower.embedded_to < revision:
            reached: int | None = await self._database.read(scope.key, self._vectors.read_cursor, scope.key)
            if reached != revision:
                seconds = max(deadline - time.monotonic(), 0)
                reached = await self._vectors.try_catch_up(scope.key, seconds=seconds)
                found, follower, _ = await self._suggest_and_rank(scope, query)
            follower.embedded_to = reached or follower.embedded_to
        return found

    async def _suggest_and_rank(self, scope: Scope, query: Query) -> tuple[list[Found], Follower, int]:
        if self._vectors and self._vectors.vector_store and query.vector is not None:
            nearest = await self._vectors.suggest(scope.key, query.vector, max(_SUGGESTIONS, 2 * query.limit))
            query = replace(query, vector=None) if nearest is None else replace(query, suggestions=nearest)
        return await self._database.read(scope.key, self._rank, scope, query)

    def _without_authors(self, scope: Scope, query: Query, text: str) -> str:
        with self.cache.get().lend(scope.key) as follower:
            return without_authors(follower.index, query, text)

    def _rank(self, scope: Scope, query: Query) -> tuple[list[Found], Follower, int]:
        """The index only suggests. What is returned is read from the store, and checked again."""
        with self.cache.get().lend(scope.key) as follower:
            index, revision = follower.index, follower.revision
            if query.language != self._database.language:  # Another process has reindexed.
                query = replace(query, language=self._database.language)
            ranked = rank(index, query)
            if index.successors is None and index.flags_seen & REVISABLE:
                heads = index.keys[index.latest_first(index.flagged(REVISABLE))[:MOST_REVISABLE]].tolist()
                index.successors = successors_of(partial(self._database.store.select, scope.key), heads)
            successors = index.successors
        keys = [each.key for each in ranked] + [each.question for each in ranked if each.question]
        live = self.read(scope, keys + [each.key for each, _ in ranked.passed], query.filter, query.now)
        shared = scope.user_id if scope.shared else None
        if trace := current_trace():
            for each, reason in ranked.passed:
                note_found(trace, found_in(Ranking([each]), live, query, shared), reason)
        found = found_in(ranked, live, query, shared)
        if successors:
            found = [*with_successors(found, successors, query.filter)]
        return found, follower, revision

    def _note_unranked(self, trace: Trace, memory_id: str, scope: Scope, query: Query) -> None:
        name = scope.user_id if scope.shared else None, memory_id
        if name not in trace.placings:
            trace.placings[name] = unranked(memory_id, self._rows(scope, [key_of(memory_id)]), query)

    def _rows(self, scope: Scope, keys: Sequence[int]) -> list[Row]:
        return self._database.store.select(scope.key, Selection(keys=keys, bodies_only=True)) if keys else []

    def read(
        self, scope: Scope, keys: Sequence[int], filter: MemoryFilter | None, now: float
    ) -> dict[int, Memory]:
        memories = {
            row.key: decode(row.body) for row in self._rows(scope, keys) if row.state == State.CURRENT
        }
        return {
            key: memory
            for key, memory in memories.items()
            if memory.is_live(now) and (filter is None or matches(filter, memory))
        }

    def _position(self, scope: Scope, memory_id: str) -> tuple[float, int]:
        """A marker keeps its memory's position, so paging goes on past one that was deleted meanwhile."""
        for row in self._rows(scope, [key_of(memory_id)]):
            fields = load(row.body)
            return fields["time"], fields.get("order", 0)
        raise MemoryNotFoundError(
            "after is not the id of one of this user's memories; pass the last id of a page"
        )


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
    return Found(
        memory, text, hit.score, hit.signals, standing, shared, hit.outdated, hit.question, hit.later
    )

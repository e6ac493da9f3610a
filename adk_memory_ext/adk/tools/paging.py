"""Cuts a search or a listing into the pages that `load_memory` returns. Nothing is kept between calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from typing import NamedTuple

from ...model.filter import MemoryFilter
from ...model.results import SearchHit
from ...options import Config
from ...service.base import is_extended
from ..conversation import Conversation
from ..recall.quoting import Quote, fitted, is_standing, quote_hit

_COUNTED = 1_000  # How far past a page a listing is read, to tell how long it is.


class Page(NamedTuple):
    """`matched` is how many there are in all, if that is known and the page does not have them all."""

    quotes: list[Quote]
    matched: int | str
    has_more: bool


@dataclass(frozen=True)
class Pager:
    """A page has as many of the next memories as fit its budgets. What is passed over comes on a later one."""

    conversation: Conversation
    filter: MemoryFilter
    max_results: int | None
    max_chars: int

    async def page(self, query: str, number: int) -> Page:
        service, size = self.conversation.service, self.max_results or Config.max_results
        limit = number * size + _COUNTED
        if not is_extended(service):
            hits = await self.conversation.search(query, limit=limit, filter=self.filter)
        elif query.strip():
            return await self._search(query, number)
        else:
            entries = await service.list_memories(**self.conversation.scope, limit=limit, filter=self.filter)
            hits = [SearchHit(memory=entry, score=0) for entry in entries]
        count, rest, quotes = len(hits), list(hits), {}
        for _ in range(number):
            quotes = self._fit(rest[:size])
            if not quotes:
                break
            rest[:size] = [hit for at, hit in enumerate(rest[:size]) if at not in quotes]
        matched = f"at least {count}" if count == limit else count if count > len(quotes) else 0
        return Page(list(quotes.values()), matched, bool(quotes and rest))

    async def _search(self, query: str, number: int) -> Page:
        """Each page is a search without the pages before it, as one search has a size limit of its own."""
        seen: set[str] = set()
        for page in range(number):
            filter = replace(self.filter, exclude_ids=seen.union(self.filter.exclude_ids))
            found = await self.conversation.search(query, limit=self.max_results, filter=filter)
            hits = [hit for hit in found if not page or not is_standing(hit)]
            quotes = self._fit(hits)
            ranked = [at for at, hit in enumerate(hits) if not is_standing(hit)]
            shown = sum(at in quotes for at in ranked)
            if not page:
                total = max(getattr(found, "matched", 0), len(ranked))
                matched = total if total > shown else 0
            seen.update(hits[at].memory.id or "" for at in quotes)
            if not shown:
                return Page(list(quotes.values()) if page == number - 1 else [], 0, False)
        is_full = len(found) >= (self.max_results or Config.max_results)
        has_more = is_full or max(getattr(found, "matched", 0), len(ranked)) > shown
        return Page(list(quotes.values()), matched, has_more)

    def _fit(self, hits: Sequence[SearchHit]) -> dict[int, Quote]:
        zone = self.conversation.now().tzinfo or UTC
        return fitted(hits, [quote_hit(hit, zone, with_id=True) for hit in hits], self.max_chars)

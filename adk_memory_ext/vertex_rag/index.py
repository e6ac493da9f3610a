"""Ranks a tenant's memories with the core's ranking, in which the corpus's nearest chunks supply meaning."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..backends.stores.base import Change
from ..backends.vector_stores.base import Match
from ..index.features import features_of_all
from ..index.scope_index import ScopeIndex
from ..language import passage_spans, without_blobs
from ..model.digests import key_of
from ..model.memory import Memory
from ..model.profile import Profile
from ..search.budget import Found, found_in
from ..search.profile import profile_of
from ..search.query import Query
from ..search.ranking import rank


class TenantIndex:
    """One tenant's index, which follows the memories that it is asked to search. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._index = ScopeIndex()
        self._memories: dict[int, Memory] = {}

    def search(self, live: Sequence[Memory], query: Query, near: Sequence[Mapping[str, str]]) -> list[Found]:
        """`near` has, for each of the nearest chunks in order, the ids and texts of the memories in it."""
        with self._lock:
            memories = self._follow(live, query.language)
            suggestions: dict[tuple[int, int], Match] = {}
            for place, texts in enumerate(near):
                # Scores have no common scale, so a chunk's place stands in for a cosine, from good down to fair.
                similarity = 0.35 + 0.3 / (1 + place / 2)
                for memory_id, text in texts.items():
                    if memory := memories.get(key := key_of(memory_id)):
                        for span in _spans_of(text, memory):
                            suggestions.setdefault((key, span), Match(key, span, similarity))
            ranked = rank(self._index, replace(query, suggestions=[*suggestions.values()]))
        return found_in(ranked, memories, query)

    def profile(self, live: Sequence[Memory], query: Query, max_chars: int) -> Profile:
        with self._lock:
            memories = self._follow(live, query.language)
            return profile_of(self._index, lambda _: memories, query, max_chars)

    def _follow(self, live: Sequence[Memory], language: str) -> dict[int, Memory]:
        memories = {key_of(memory.id): memory for memory in live}
        changes: list[Change] = [(0, key, None, None) for key in self._memories.keys() - memories.keys()]
        new = {key: memory for key, memory in memories.items() if self._memories.get(key) != memory}
        features = features_of_all([*new.values()], language)
        changes += [(0, key, each, None) for key, each in zip(new, features, strict=True)]
        self._index.apply(changes)
        self._memories = memories
        return memories


def _spans_of(text: str, memory: Memory) -> list[int]:
    """Which of a memory's passages a stretch of its text lies in."""
    whole, text = without_blobs(memory.text), without_blobs(text)
    start = max(whole.find(text), 0)
    end = start + max(len(text), 1)
    return [span for span, (first, last) in enumerate(passage_spans(whole)) if first < end and start < last]

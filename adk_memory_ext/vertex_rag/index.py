"""Ranks a tenant's memories with the core's ranking, in which the corpus's nearest chunks supply meaning."""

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
from .corpus import Chunk


def nearest(replies: Sequence[Sequence[Chunk]]) -> list[Chunk]:
    """Merges replies, best first. Only their own order shows whether a low or a high score is better."""
    descending = any(reply[0].score > reply[-1].score for reply in replies if reply)
    chunks = sorted(
        (chunk for reply in replies for chunk in reply), key=lambda c: c.score, reverse=descending
    )
    return list({(chunk.file.name, chunk.text): chunk for chunk in chunks}.values())


class TenantIndex:
    """One tenant's index, which follows the memories that it is asked to search. Not thread-safe."""

    def __init__(self) -> None:
        self._index = ScopeIndex()
        self._memories: dict[int, Memory] = {}

    def search(self, live: Sequence[Memory], query: Query, near: Sequence[Mapping[str, str]]) -> list[Found]:
        """`near` has, for each of the nearest chunks in order, the ids and texts of the memories in it."""
        self._follow(live, query.language)
        suggestions: dict[tuple[int, int], Match] = {}
        for place, texts in enumerate(near):
            # Scores have no common scale, so a chunk's place stands in for a cosine, from good down to fair.
            similarity = 0.35 + 0.3 / (1 + place / 2)
            for memory_id, text in texts.items():
                if memory := self._memories.get(key := key_of(memory_id)):
                    for span in _spans_of(text, memory):
                        suggestions.setdefault((key, span), Match(key, span, similarity))
        return found_in(
            rank(self._index, replace(query, suggestions=[*suggestions.values()])), self._memories, query
        )

    def profile(self, live: Sequence[Memory], query: Query, max_chars: int) -> Profile:
        self._follow(live, query.language)
        return profile_of(self._index, lambda _: self._memories, query, max_chars)

    def _follow(self, live: Sequence[Memory], language: str) -> None:
        memories = {key_of(memory.id): memory for memory in live}
        changes: list[Change] = [(0, key, None, None) for key in self._memories.keys() - memories.keys()]
        new = {key: memory for key, memory in memories.items() if self._memories.get(key) != memory}
        features = features_of_all([*new.values()], language)
        changes += [(0, key, each, None) for key, each in zip(new, features, strict=True)]
        self._index.apply(changes)
        self._memories = memories


def _spans_of(text: str, memory: Memory) -> list[int]:
    """Which of a memory's passages a stretch of its text lies in."""
    whole, text = without_blobs(memory.text), without_blobs(text)
    start = max(whole.find(text), 0)
    end = start + max(len(text), 1)
    return [span for span, (first, last) in enumerate(passage_spans(whole)) if first < end and start < last]

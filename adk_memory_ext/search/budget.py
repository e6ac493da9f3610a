"""How much a search returns: a count, a size, and a bounded share for standing preferences."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..index.blobs import PLACEHOLDER, without_blobs
from ..index.passages import passages_of
from ..ingest.entries import to_entry
from ..ingest.text import clean
from ..model import limits
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from ..model.query import Hits, WeightedQuery
from ..model.results import SearchHit
from .query import Ranking

DEFAULT_RESULTS = 10
DEFAULT_CHARS = 12_000
PREFERENCE_SHARE = 0.3
_QUESTION, _QUESTION_CHARS = re.compile(r"[^.!?\n。！？؟]+[?？؟]"), 300


class Found(NamedTuple):
    """A ranked memory.

    Attributes:
        text: The passage to show.
        standing: It is a preference that is offered whatever the query.
        shared: The name of the shared scope that it is from.
        matched: How many memories of its scope match as fully as the best.
    """

    memory: Memory
    text: str
    score: float
    signals: Mapping[str, float] = {}
    standing: bool = False
    shared: str | None = None
    outdated: bool = False
    question: str | None = None
    matched: int = 0


def keys_to_read(ranking: Ranking) -> list[int]:
    return list({key: None for item in ranking for key in (item.key, item.question) if key is not None})


def found_in(ranking: Ranking, memories: Mapping[int, Memory], shared: str | None = None) -> list[Found]:
    """Gives each ranked memory its text. Those that are not among `memories` are passed over."""
    found = []
    for key, span, score, signals, standing, outdated, asker in ranking:
        if memory := memories.get(key):
            spans = passages_of(memory.text)
            start, end = spans[min(span, len(spans) - 1)]
            text = without_blobs(memory.text) if "document" in memory.metadata else memory.text[start:end]
            before = None if asker is None else memories.get(asker)
            asked = _QUESTION.findall(before.text[-_QUESTION_CHARS:]) if before else []
            question = asked[-1].strip() if asked else None
            found.append(
                Found(
                    memory,
                    text or PLACEHOLDER,
                    score,
                    signals,
                    standing,
                    shared,
                    outdated,
                    question,
                    ranking.matched,
                )
            )
    return found


def checked_query(query: str) -> str:
    """Cuts an over-long query in the middle, since people put the question before or after what they paste."""
    if not isinstance(query, str):
        raise InvalidInputError("query is not a string; pass one")
    if isinstance(query, WeightedQuery):
        return WeightedQuery(checked_query(query.main), [(checked_query(a), b) for a, b in query.context])
    query = without_blobs(query)
    if len(query) > limits.QUERY_CHARS:
        half = limits.QUERY_CHARS // 2
        query = f"{query[:half]} {query[1 - half :]}"
    return clean(query)


def fit(found: Sequence[Found], *, limit: int, max_chars: int) -> Hits:
    """Takes the best of `found`, which is in order, that fit the budgets. Identical texts are shown once.

    Standing preferences come last. They take at most their share of each budget.
    """
    matched = _distinct([item for item in found if not item.standing])
    standing = [item for item in found if item.standing]
    kept = _take(matched, limit, max_chars, cut=True)
    if standing:
        places = max(int(limit * PREFERENCE_SHARE), 1 if limit > 1 or not kept else 0)
        reserved = _take(
            _distinct(standing), min(places, limit), int(max_chars * PREFERENCE_SHARE), cut=False
        )
        # A preference that also matched keeps its rank if that is high enough, and frees its reserved place.
        for count in range(len(kept), -1, -1):
            texts = {item.memory.text for item in kept[:count]}
            both = kept[:count] + [item for item in reserved if item.memory.text not in texts]
            if len(both) <= limit and sum(len(item.text) for item in both) <= max_chars:
                break
        kept = both
    hits = [
        SearchHit(
            memory=to_entry(item.memory, text=item.text, shared=item.shared),
            score=item.score,
            signals=dict(item.signals),
            outdated=item.outdated,
            question=item.question,
        )
        for item in kept
    ]
    return Hits(hits, max((item.matched for item in found[:1]), default=0))


def _distinct(found: Sequence[Found]) -> list[Found]:
    """Of identical texts the newest is shown, at the best rank. Entries that were given an id stay apart."""
    shown: dict[object, Found] = {}
    for item in found:
        memory = item.memory
        name = (item.shared, memory.id) if memory.identity == "id" else memory.text
        first = shown.setdefault(name, item)
        if memory.time > first.memory.time:
            shown[name] = first._replace(memory=memory, shared=item.shared)
    return list(shown.values())


def _take(found: Sequence[Found], limit: int, room: int, *, cut: bool) -> list[Found]:
    """What does not fit is passed over, except that with `cut` the very best is shortened to fit."""
    kept: list[Found] = []
    for item in found:
        if len(kept) == limit or room <= 0:
            break
        if cut and not kept and len(item.text) > room:
            item = item._replace(text=item.text[: room - 1] + "…")
        if len(item.text) <= room:
            kept.append(item)
            room -= len(item.text)
    return kept

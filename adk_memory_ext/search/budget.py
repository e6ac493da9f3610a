"""How much a search returns: a count, a size, and a bounded share for standing preferences."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..ingest.entries import to_entry
from ..ingest.text import clean
from ..model import limits
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from ..model.results import SearchHit

DEFAULT_RESULTS = 10
DEFAULT_CHARS = 12_000
PREFERENCE_SHARE = 0.3


class Found(NamedTuple):
    """A ranked memory.

    Attributes:
        text: The passage to show.
        standing: It is a preference that is offered whatever the query.
        shared: The name of the shared scope that it is from.
    """

    memory: Memory
    text: str
    score: float
    signals: Mapping[str, float] = {}
    standing: bool = False
    shared: str | None = None


def checked_query(query: str) -> str:
    """Cuts an over-long query in the middle, since people put the question before or after what they paste."""
    if not isinstance(query, str):
        raise InvalidInputError("query is not a string; pass one")
    if len(query) > limits.QUERY_CHARS:
        half = limits.QUERY_CHARS // 2
        query = f"{query[:half]} {query[1 - half :]}"
    return clean(query)


def fit(found: Sequence[Found], *, limit: int, max_chars: int) -> list[SearchHit]:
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
    return [
        SearchHit(
            memory=to_entry(item.memory, text=item.text, shared=item.shared),
            score=item.score,
            signals=dict(item.signals),
        )
        for item in kept
    ]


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

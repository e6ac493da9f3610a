"""How much a search returns: a count, a size, and a bounded share for standing preferences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..index.reading import to_read
from ..ingest.calls import split_call
from ..ingest.entries import to_entry
from ..ingest.text import clean
from ..language import (
    PASSAGE_CHARS,
    is_question,
    passages_of,
    read_turn,
    sentences_in,
    terms_of,
    without_blobs,
)
from ..model import limits
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from ..model.query import Hits, WeightedQuery
from ..model.results import SearchHit
from ..model.trace import Name, current_trace, left_out
from .fields import MOST_CHARS, call_excerpt
from .query import Query, Ranking
from .quotes import excerpt, with_particulars

PREFERENCE_SHARE = 0.3
_QUESTION_CHARS = 300
_FINDINGS_CHARS = 3_000


class Found(NamedTuple):
    """A ranked memory.

    Attributes:
        text: The passage to show.
        standing: It is a preference that is offered whatever the query.
        shared: The name of the shared scope that it is from.
        later: The ids of the later statements on its subject.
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
    later: tuple[str, ...] = ()
    matched: int = 0
    from_run: bool = False

    @property
    def name(self) -> Name:
        return self.shared, self.memory.id


def found_in(
    ranking: Ranking, memories: Mapping[int, Memory], query: Query, shared: str | None = None
) -> list[Found]:
    """Gives each ranked memory its text. Those that are not among `memories` are passed over."""
    found = []
    for each in ranking:
        if memory := memories.get(each.key):
            asker = memories.get(each.question or 0)
            found.append(
                Found(
                    memory,
                    _passage(memory, each.span, query, each.from_run),
                    each.score,
                    each.signals,
                    each.standing,
                    shared,
                    question=closing_question(asker.text) if asker else None,
                    later=tuple([memories[key].id for key in each.later if key in memories]),
                    matched=ranking.matched,
                    from_run=each.from_run,
                )
            )
    return found


def closing_question(text: str) -> str | None:
    ending = text[-_QUESTION_CHARS:]
    asked = [ending[start:end] for start, end in sentences_in(ending) if is_question(ending[start:end])]
    return asked[-1] if asked else None


def _passage(memory: Memory, span: int, query: Query, from_run: bool) -> str:
    """A later passage of what the user pasted comes with the words that brought it in."""
    if "document" in memory.metadata or len(memory.text) <= PASSAGE_CHARS:
        return without_blobs(memory.text)
    *earlier, passage = (passages := passages_of(memory.text))[: span + 1]
    if len(passages) > 1 and memory.identity == "event" and memory.role == "model":
        text, terms = without_blobs(memory.text), terms_of(query.text, query.language)
        if memory.source == "tool":
            if len(text) > MOST_CHARS:
                text = split_call(text)[0][:MOST_CHARS] + passage if span else passage
            return call_excerpt(text, terms, query.language, PASSAGE_CHARS)
        if from_run:
            return excerpt(text[:MOST_CHARS], terms, query.language, _FINDINGS_CHARS)
        return with_particulars(text, span, terms, query.language)
    if earlier and memory.role == "user":
        said, voice = to_read(memory)
        before = sum(map(len, earlier))
        if frames := [
            each for each in read_turn(said, voice).sentences if each.frames and each.end <= before
        ]:
            return f"{said[frames[0].start : frames[0].end]} … {passage}"
    return passage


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
            texts = {_words_of(item.memory) for item in kept[:count]}
            both = kept[:count] + [item for item in reserved if _words_of(item.memory) not in texts]
            if len(both) <= limit and sum(len(item.text) for item in both) <= max_chars:
                break
        for item in kept[count:]:
            left_out(item.name, "beyond_limit" if len(both) == limit else "no_room")
        kept = both
    if trace := current_trace():
        for item in (each for each in kept if each.name in trace.placings):
            trace.placings[item.name] = replace(trace.placings[item.name], reason=None, given=item.text)
    hits = [
        SearchHit(
            memory=to_entry(item.memory, text=item.text, shared=item.shared),
            score=item.score,
            signals=dict(item.signals),
            outdated=item.outdated,
            question=item.question,
            later=item.later,
            from_run=item.from_run,
        )
        for item in kept
    ]
    return Hits(hits, found[0].matched if found else 0)


def _distinct(found: Sequence[Found]) -> list[Found]:
    """Of identical texts the newest is shown, at the best rank. Entries that were given an id stay apart."""
    shown: dict[object, Found] = {}
    for item in found:
        memory = item.memory
        name = ("id", item.shared, memory.id) if memory.identity == "id" else _words_of(memory)
        if (first := shown.setdefault(name, item)) is item:
            continue
        if memory.time > first.memory.time:
            shown[name] = first._replace(memory=memory, shared=item.shared)
        if first.name != item.name:
            left_out(item.name if shown[name] is first else first.name, "repeat")
    return list(shown.values())


def _words_of(memory: Memory) -> object:
    return memory.text, memory.speaker


def _take(found: Sequence[Found], limit: int, room: int, *, cut: bool) -> list[Found]:
    """What does not fit is passed over, with the statements that it follows. With `cut` the best is shortened."""
    kept: list[Found] = []
    passed: set[str] = set()
    for item in found:
        if len(kept) == limit or room <= 0:
            left_out(item.name, "beyond_limit" if len(kept) == limit else "no_room")
            continue
        if cut and not kept and len(item.text) > room:
            item = item._replace(text=item.text[: room - 1] + "…")
        if len(item.text) <= room and passed.isdisjoint(item.later):
            kept.append(item)
            room -= len(item.text)
        else:
            passed.add(item.memory.id)
            left_out(item.name, "no_room" if len(item.text) > room else "without_later")
    return kept

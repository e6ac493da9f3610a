"""The first stage of a search: what a query has in common with every row of a scope."""

import math
from collections.abc import Collection, Mapping, Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..index.arrays import Floats, Mask, Rows
from ..index.layout import ASKED, HAS_NUMBER, SMALL_TALK, TOPIC_LEVELS, day_label, flagged, topic_label
from ..index.scope_index import ScopeIndex
from ..language import Asks, Period, QueryReading, mentions_of, terms_of
from .query import Query
from .similarity import similarities_of

TermSets = NDArray[np.signedinteger]
"""Sets of the query's terms, with a bit for each."""

_USER = "user"  # ADK's name for every user, whom a query is about already.
_MOST_TERMS = 60  # A set is one integer, of up to 64 bits.
_TABLE_TERMS = 10
_MEMBERS = [(np.arange(1 << n)[:, None] >> np.arange(n) & 1).astype(float) for n in range(_TABLE_TERMS + 1)]
"""For each number of terms, which of them are in each set."""
_AUTHOR_WEIGHT, _ABSENT_WEIGHT = 0.05, 0.5
_MOST_RESPELT = 4
_PERIOD_STRENGTH = 0.6
# A topic that is a small part of a query counts for still less: the rest says what is wanted more exactly.
_FOCUS = 1.5
_TOLD = (0.0, 0.5, 1.0, 1.0)  # By level.
_BEARING = 0.3


class Intent(NamedTuple):
    """What a query names in one scope.

    Attributes:
        authors: The terms that name an author, in order. `types` likewise.
        session: The index's key for the session that it names, which is 0 if there is no such session.
    """

    authors: list[int]
    types: list[int]
    periods: Sequence[Period]
    session: int | None


class Evidence:
    """
    Attributes:
        strengths: For every row, 0 if it has nothing in common, and about 1 if it matches in full.
        asker: The filter that names the one who asks, if the query speaks of them.
        dated: The rows that are from a period that the query names.
        mentions: The rows that speak of a day in it, as yesterday's "tomorrow" does of today.
    """

    def __init__(self, index: ScopeIndex, query: Query, reading: QueryReading, allowed: Mask) -> None:
        self.index, self.query, self.allowed = index, reading, allowed
        intent = self.intent = _intent(index, query, reading, allowed)
        is_of_asker = reading.asks & Asks.OF_USER and not intent.authors
        self.asker = query.filter if is_of_asker and query.filter and query.filter.asked_by else None
        self.words = WordMatches(index, reading.terms, intent.authors)
        if not self.words.any and len(reading.terms) <= _MOST_RESPELT and not intent.periods:
            self.words = WordMatches(index, {**reading.terms, **_respelt(index, reading, query.language)}, ())
        self.topics = TopicMatches(index, reading, self.words) if reading.related else None
        self.near = similarities_of(index, query)
        self.strengths: Floats = self.words.shares
        if self.topics:
            self.strengths = self.strengths + self.topics.strengths
        if self.near:
            self.strengths = self.strengths + self.near.strengths()
        self.dated = np.zeros(index.size, bool)
        self.mentions = _mentions(index, () if reading.of_talk else intent.periods, query.zone)
        if intent.periods:
            for start, end in {(period.start, period.end) for period in intent.periods}:
                self.dated |= (start <= index.times) & (index.times < end)
            self.strengths = self.strengths + _PERIOD_STRENGTH * (self.dated | self.mentions)

    def best_span(self, row: int) -> int:
        """Which passage of a memory has most in common with the query. Of equals, one with a number says more."""
        if (passages := self.index.headers["passages"].item(row)) == 1:
            return 0
        rows = np.arange(passages) + (row - self.index.spans.item(row))
        return int((self.strengths[rows] * (1 + flagged(self.index.flags[rows], HAS_NUMBER) / 100)).argmax())


class WordMatches:
    """A term's weight is BM25's rarity among the scope's live passages, times its weight in the query.

    Attributes:
        shares: For every row, the share of the query's weight that it has.
        parts: Each term's share of the query's weight. `bits` has its bit in a set.
        held: For a memory's first row, the terms in any of its passages.
        asked: The terms that each row has in questions alone.
        rarity: The query's whole weight. Matching half of a rare query says more than half of a common one.
    """

    def __init__(self, index: ScopeIndex, wanted: Mapping[int, float], authors: Collection[int]) -> None:
        rows, lines = index.postings.find([*wanted, *[term | ASKED for term in wanted]])
        found = np.bincount(lines, index.weights[rows], 2 * len(wanted)).tolist()
        counts = {term: found[at] + found[at + len(wanted)] for at, term in enumerate(wanted)}
        weights = {
            term: _rarity(index, count)
            * (_AUTHOR_WEIGHT if term in authors else 1)
            * (1 if count else _ABSENT_WEIGHT)
            * wanted[term]
            for term, count in counts.items()
        }
        self.any, self.rarity = any(found), sum(weights.values())
        # Whole numbers of 2**-20 add up exactly, in any order.
        self.parts = {term: math.ceil(own / self.rarity * 2**20) / 2**20 for term, own in weights.items()}
        kept = [term for term, count in counts.items() if count]
        if len(kept) > _MOST_TERMS:
            kept = sorted(kept, key=lambda term: -self.parts[term])[:_MOST_TERMS]
        self.bits = {term: 1 << at for at, term in enumerate(kept)}
        bits, parts = [self.bits.get(term, 0) for term in wanted], [self.parts[term] for term in kept]
        shares = [part if bit else 0.0 for part, bit in zip(self.parts.values(), bits, strict=True)]
        self.shares: Floats = np.bincount(rows, np.array(2 * shares)[lines], index.size).astype(
            float, copy=False
        )
        kind = np.min_scalar_type(-1 << len(kept))
        self.held: TermSets = np.zeros(index.size, kind)
        self.asked: TermSets = np.zeros(index.size, kind)
        sets = np.array([2 * bits, [0] * len(bits) + bits], kind).take(lines, axis=1)
        np.add.at(self.held, rows, sets[0])
        np.add.at(self.asked, rows, sets[1])
        if len(later := index.spans[rows].nonzero()[0]):
            np.bitwise_or.at(self.held, rows[later] - index.spans[rows[later]], sets[0, later])
        groups = [parts[at : at + _TABLE_TERMS] for at in range(0, len(parts) or 1, _TABLE_TERMS)]
        self._tables: list[Floats] = [_MEMBERS[len(group)].dot(group) for group in groups]

    def share_of(self, sets: TermSets) -> Floats:
        """How much of the query's weight each set has."""
        if len(self._tables) == 1:
            return self._tables[0].take(sets)
        shares = np.zeros(sets.shape)
        for number, table in enumerate(self._tables):
            shares += table.take(sets >> number * _TABLE_TERMS & len(table) - 1)
        return shares


class TopicScores(NamedTuple):
    """For some rows, the best that each has of any topic.

    Attributes:
        named: The weight and rarity of a topic asked for, if it has a word of it.
        told: That weight, if the speaker tells of their own.
        touched: The rarity of any topic that the query touches on, if it has a word of it.
    """

    named: Floats
    told: Floats
    touched: Floats


class TopicMatches:
    """A topic that a query asks for weighs as much as the terms that ask, and a guessed one as much as one term.

    Attributes:
        strengths: For every row, how much it has in common with the query by its topics, from 0 to about 1.
    """

    def __init__(self, index: ScopeIndex, query: QueryReading, words: WordMatches) -> None:
        labels = [label | level for label in map(topic_label, query.related) for level in TOPIC_LEVELS]
        self._rows, self._lines = index.postings.find(labels)
        counts = np.bincount(self._lines, index.weights[self._rows], len(labels)).tolist()
        bearing, table = _BEARING * bool(query.asks & Asks.ADVICE), list[float]()
        for at, name in enumerate(query.related):
            weight = 0.0
            if terms := query.topics.get(name):
                weight = sum([words.parts[term] for term in set(terms)]) ** _FOCUS
            elif name in query.topics or name in query.guessed:
                weight = 1 / (1 + len(query.terms))
            count = sum(counts[at * len(_TOLD) : (at + 1) * len(_TOLD)])
            rarity = _rarity(index, count) / _rarity(index, 0)
            for told in _TOLD:
                named, related = weight * rarity, told * rarity
                table += (named, weight * told, rarity, named / 2 + weight * told + bearing * related)
        *self._scores, strengths = np.array(table).reshape(len(labels), -1).T
        self.strengths: Floats = np.zeros(index.size)
        np.maximum.at(self.strengths, self._rows, strengths[self._lines])

    def scores_of(self, rows: Rows) -> TopicScores:
        places = np.zeros(len(self.strengths), np.int32)
        places[rows] = np.arange(1, len(rows) + 1)
        found = places[self._rows].nonzero()[0]
        at, lines = places[self._rows[found]].astype(np.intp) - 1, self._lines[found]
        best = TopicScores(*np.zeros((3, len(rows))))
        for values, scores in zip(best, self._scores, strict=True):
            np.maximum.at(values, at, scores[lines])
        return best


def without_authors(index: ScopeIndex, query: Query, text: str) -> str:
    """The text to embed. People seldom say their own name, so it would draw the search to others' turns."""
    index.refresh(query.now)
    rest = " ".join(
        word
        for word in text.split(" ")
        if not (word[:1].isupper() and any(map(index.authors.get, terms_of(word, query.language))))
    )
    return rest if terms_of(rest, query.language) else text


def _rarity(index: ScopeIndex, count: float) -> float:
    return math.log((index.weight + 10.5) / (count + 0.5))


def _intent(index: ScopeIndex, query: Query, reading: QueryReading, allowed: Mask) -> Intent:
    periods, session = reading.periods, None
    types = [*filter(index.types.get, reading.named)]
    if periods and not (reading.only_time or reading.of_talk or types or reading.asks & Asks.PAST):
        # A request for today is not about what was said today.
        periods = [each for each in periods if not (each.relative and each.end > query.now)]
    if back := reading.sessions_back:
        rows = index.latest_first(
            (allowed & (index.sessions != 0) & ~flagged(index.flags, SMALL_TALK)).nonzero()[0]
        )
        sessions = [*dict.fromkeys(index.sessions[rows if back > 0 else rows[::-1]].tolist())]
        session = sessions[abs(back) - 1] if abs(back) <= len(sessions) else 0
        times = index.times[rows[index.sessions[rows] == session]].tolist()
        periods = [*periods, Period(times[-1], times[0] + 1, "", True) if times else Period(0, 0, "", True)]
    if authors := [*filter(index.authors.get, reading.named)]:
        authors = [term for term in authors if term not in terms_of(_USER, query.language)]
    return Intent(authors, types, periods, session)


def _respelt(index: ScopeIndex, reading: QueryReading, language: str) -> dict[int, float]:
    """The scope's terms that a query's words may be slips for."""
    near = sorted(reading.near_terms(language))
    rows, which = index.postings.find(near)
    return {near[at]: 1.0 for at in sorted(set(which[index.live[rows]].tolist()))}


def _mentions(index: ScopeIndex, periods: Sequence[Period], zone: tzinfo) -> Mask:
    mentions = np.zeros(index.size, bool)
    if sources := [source for period in periods for source in mentions_of(period, zone)]:
        tokens, starts, ends = zip(*sources, strict=True)
        rows, which = index.postings.find([*map(day_label, tokens)])
        times = index.times[rows]
        mentions[rows[(np.array(starts)[which] <= times) & (times < np.array(ends)[which])]] = True
    return mentions

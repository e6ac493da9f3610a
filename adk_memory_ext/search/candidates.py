"""The first stage of a search: rough measures over the whole scope pick the passages worth scoring."""

from collections.abc import Sequence
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from ..index.arrays import Floats, Mask, Rows
from ..index.layout import (
    FROM_AGENT,
    FROM_USER,
    HAS_NUMBER,
    IS_FACT,
    LASTING,
    RECALLS,
    SMALL_TALK,
    YES_OR_NO,
    day_label,
    flagged,
)
from ..index.scope_index import ScopeIndex
from ..index.windows import BEFORE
from ..language import Asks, Period, QueryReading, mentions_of
from .distinct import leading
from .intent import read_intent, within
from .query import Query
from .similarity import similarities_of
from .topics import TopicMatches
from .words import WordMatches

_SEEDS = 80
_MOST_RESPELT = 4
_PERIOD_STRENGTH = 0.6
_SUBJECT_LIFT = 0.4
_SHORT_QUESTION = 5
_MOSTLY = 0.6
_USUAL_RARITY, _MOST_RARITY = 10, 40


class Evidence:
    """What a query has in common with every row of a scope.

    Attributes:
        strengths: For every row, 0 if it has nothing in common, and about 1 if it matches in full.
        asker: The filter that names the one who asks, if the query speaks of them.
        mentions: The rows that speak of a day that the query names, as yesterday's "tomorrow" does of today.
    """

    def __init__(self, index: ScopeIndex, query: Query, reading: QueryReading, allowed: Mask) -> None:
        self.index, self.query = index, reading
        intent = self.intent = read_intent(index, query, reading, allowed)
        self.asker = query.filter if reading.asks & Asks.OF_USER and not intent.authors else None
        self.words = WordMatches(index, reading.terms, intent.authors)
        if len(reading.terms) <= _MOST_RESPELT and not intent.periods and not self.words.shares.any():
            self.words = WordMatches(index, {**reading.terms, **_respelt(index, reading, query.language)}, ())
        self.topics = TopicMatches(index, reading, self.words) if reading.related else None
        self.near = similarities_of(index, query)
        self.strengths: Floats = self.words.shares
        if self.topics:
            self.strengths = self.strengths + self.topics.strengths
        if self.near:
            self.strengths = self.strengths + self.near.strengths()
        self.mentions = (
            _mentions(index, intent.periods, query.zone) if intent.periods and not reading.of_talk else None
        )
        if intent.periods:
            dated = within(index.times[: index.size], intent.periods)
            self.strengths = self.strengths + _PERIOD_STRENGTH * (
                dated if self.mentions is None else dated | self.mentions
            )


class Candidates:
    """The best rough matches and the turns that follow them, with what the signals read of each.

    Attributes:
        window: The turns around each candidate, a column for each. Its own turn is at `BEFORE`.
        held: The query's terms in each turn of `window`. `shares` is how much of the query they are.
        rarity: The query's whole weight, which is 1 for two fairly rare words.
        own: The share of the query that each candidate has itself, and `most` the highest.
        subject: Whether it is by the one whom the query is about.
        anothers: Those of the others in a group, where the query is about the one who asks.
        echoes: Questions about what the user once said, the agent's replies to them, and its "I don't know".
        sources: The `subject`'s passages that are no echoes.
    """

    def __init__(self, evidence: Evidence, allowed: Mask, limit: int) -> None:
        index = self.index = evidence.index
        self.query, self.intent = evidence.query, evidence.intent
        self.words, self.near = evidence.words, evidence.near
        seeds = _seeds(evidence, allowed, max(_SEEDS, 3 * limit))
        wanted = np.zeros(index.size, bool)
        # A neighbour is shown for the words around it, and not for a date or a meaning that it does not share.
        worded = seeds[self.words.shares[seeds].nonzero()[0]]
        wanted[index.window.take(worded - index.spans[worded], axis=0)[:, BEFORE + 1 :].astype(np.intp)] = (
            True
        )
        wanted[seeds] = True
        self.rows: Rows = _worth_showing(evidence, (wanted & allowed).nonzero()[0])
        self.strengths = evidence.strengths[self.rows]
        self.mentions = None if evidence.mentions is None else evidence.mentions[self.rows]
        self.headers = index.headers.take(self.rows)
        self.flags = index.flags[self.rows]
        firsts = self.rows - index.spans[self.rows]
        self.window: Rows = index.window.take(firsts, axis=0).T.astype(np.intp, order="C")
        self.held = self.words.held_by_turns(self.window)
        self.shares = self.words.share_of(self.held)
        self.rarity = min(self.words.rarity, _MOST_RARITY) / _USUAL_RARITY
        self.own: Floats = self.words.shares[self.rows]
        self.most = float(np.maximum.reduce(self.own, initial=0))
        self.subject = _subject(self.flags, self.headers["author"], evidence)
        self.anothers = index.is_anothers(self.rows, evidence.asker)
        self.echoes = self._echoes()
        self.sources = self.subject > self.echoes
        self.topics = evidence.topics.scores_of(self.rows) if evidence.topics else None

    def share_between(self, first: int, last: int) -> Floats:
        """The share of the query in the turns from `first` to `last`, counted from each candidate's."""
        return self.words.share_of(np.bitwise_or.reduce(self.held[BEFORE + first : BEFORE + last + 1]))

    def _echoes(self) -> Mask:
        if self.intent.authors or self.query.asks & Asks.OF_AGENT:
            return np.zeros(len(self.rows), bool)
        before = self.index.flags[self.window[BEFORE - 1]] & (FROM_USER | RECALLS)
        follows_question: Mask = before == FROM_USER | RECALLS
        after = self.index.flags[self.window[BEFORE + 1]] & (FROM_AGENT | RECALLS)
        # However it was worded, a short turn with no value in it that got "I don't know" was a question.
        is_unanswered = (after == FROM_AGENT | RECALLS) & (self.headers["terms"] <= _SHORT_QUESTION)
        is_unanswered &= self.flags & (HAS_NUMBER | LASTING) == 0
        echoes: Mask = (
            flagged(self.flags, RECALLS) | flagged(self.flags, FROM_AGENT) & follows_question | is_unanswered
        )
        return echoes


def _worth_showing(evidence: Evidence, rows: Rows) -> Rows:
    """Small talk is found by its very words alone, or as a yes or no to a question about the query's subject."""
    index, words = evidence.index, evidence.words
    flags = index.flags[rows]
    is_empty = flagged(flags, SMALL_TALK)
    if evidence.query.is_small_talk:
        is_same = (words.shares[rows] >= 1) & (index.headers["terms"][rows] <= len(words.parts))
        return rows[is_same | (is_empty & (words.shares[rows] > 0))]
    if not np.count_nonzero(is_empty):
        return rows
    is_empty &= words.shares[rows] < 1
    if len(assents := (flags & YES_OR_NO).nonzero()[0]):
        is_empty[assents] &= (
            words.share_of(words.asked_by(index.window[rows[assents], BEFORE - 1])) <= _MOSTLY
        )
    return rows[~is_empty]


def _respelt(index: ScopeIndex, reading: QueryReading, language: str) -> dict[int, float]:
    """The scope's terms that a query's words may be slips for."""
    near = np.array(sorted(reading.near_terms(language)), np.uint32)
    rows, _, entries = index.postings.find(near[index.postings.counts(near) > 0].tolist())
    return dict.fromkeys(entries[index.live[rows]].tolist(), 1.0)


def _mentions(index: ScopeIndex, periods: Sequence[Period], zone: tzinfo) -> Mask:
    mentions = np.zeros(index.size, bool)
    if sources := [source for period in periods for source in mentions_of(period, zone)]:
        tokens, starts, ends = zip(*sources, strict=True)
        rows, which, _ = index.postings.find([*map(day_label, tokens)])
        times = index.times[rows]
        mentions[rows[(np.array(starts)[which] <= times) & (times < np.array(ends)[which])]] = True
    return mentions


def _seeds(evidence: Evidence, allowed: Mask, count: int) -> Rows:
    index = evidence.index
    rows = ((evidence.strengths > 0) & allowed).nonzero()[0]
    if len(rows) <= count:
        return rows
    rough = evidence.strengths[rows]
    flags = index.flags[rows]
    is_subject = _subject(
        flags, index.headers["author"][rows] if evidence.intent.authors else flags, evidence
    )
    is_subject &= ~index.is_anothers(rows, evidence.asker)
    return leading(
        index, rows, rough + (is_subject > flagged(flags, RECALLS)) * (_SUBJECT_LIFT * rough.max()), count
    )


def _subject(flags: NDArray[np.uint32], authors: NDArray[np.uint32], evidence: Evidence) -> Mask:
    """A query is about the user unless it says otherwise. A stored fact is about whomever the query is about."""
    if not evidence.intent.authors:
        return flagged(flags, IS_FACT | (FROM_AGENT if evidence.query.asks & Asks.OF_AGENT else FROM_USER))
    named = flagged(flags, IS_FACT)
    for author in evidence.intent.authors:
        named |= authors == author
    return named

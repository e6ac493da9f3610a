"""The second stage of a search: a candidate's total is the weighted sum of these signals.

A signal gives a value for every candidate, or None if it does not apply to the query. The first line of its docstring
is what the inspector says of it. *The speaker* is the one whom the query is about.
"""

from collections.abc import Callable

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.layout import CERTAIN, flagged
from ..index.scope_index import BEFORE
from ..language import Asks
from .candidates import Candidates

Values = Floats | Mask | None

_SHORT = 3  # The most terms of an answer such as a place and a season.
_NEARLY_ALL = 0.85
# By the number of terms. Up to five cost nothing, and each tripling about a third.
_LENGTHS: Floats = np.log(np.maximum(np.arange(200), 5) / 5) / 3


def words(c: Candidates) -> Values:
    """It has the query's words, weighted by their rarity."""
    return c.own * (1 / (c.most or 1))


def own_words(c: Candidates) -> Values:
    """It has the query's words, and is by the speaker."""
    if c.intent.authors:
        return None
    own = c.own * c.subject
    return own * ((0.5 if c.near else 1) / (own.max() or 1))


def exact(c: Candidates) -> Values:
    """It has nearly all of the query's words."""
    return c.own * c.own * c.own


def only_source(c: Candidates) -> Values:
    """It is one of few that have all the query's words, and the speaker said nothing of the kind.

    It may well be the agent alone who gave a booking's reference.
    """
    if c.intent.authors or c.most <= _NEARLY_ALL:
        return None
    stated = c.own - c.words.share_of(c.words.asked[c.rows])
    whole = (stated > _NEARLY_ALL) & ~c.subject & ~c.echoes
    if not (count := np.count_nonzero(whole)):
        return None
    told = np.maximum(c.own, c.topics.told) if c.topics else c.own
    lead = max(1 - float((told * c.sources).max()), 0)
    return np.asarray(whole * (lead / count**0.5))


def nearby_words(c: Candidates) -> Values:
    """The rest of the query is in this stretch of the conversation."""
    weight = c.rarity if c.intent.authors else c.rarity - 1
    return c.words.share_of(np.bitwise_or.reduce(c.held)) * weight if weight > 0 else None


def answer(c: Candidates) -> Values:
    """The turn before asked about the query's words."""
    if c.query.asks & Asks.OF_AGENT:
        return np.asarray(2 * c.words.share_of(c.held[BEFORE - 1]) * c.subject)
    asked = c.words.share_of(c.words.asked[c.window[BEFORE - 1]])
    return asked * (
        c.rarity if c.intent.authors else c.subject * np.where(c.headers["terms"] <= _SHORT, 2, 0.7)
    )


def later_passage(c: Candidates) -> Values:
    """It is far down a long turn, where code, lists and asides are."""
    return np.asarray((c.headers["span"] > 0) & (c.flags & layout.IS_FACT == 0))


def opening(c: Candidates) -> Values:
    """It opens its session, as the turn that gives the background mostly does."""
    return np.asarray(c.window[BEFORE - 1] == 0)


def topic(c: Candidates) -> Values:
    """It has a word of a topic that the query asks for."""
    return c.topics.named if c.topics else None


def topic_told(c: Candidates) -> Values:
    """The speaker tells of their own life on a topic that the query asks for."""
    return c.topics.told * c.subject if c.topics else None


def bearing(c: Candidates) -> Values:
    """The query asks for advice, and the speaker touches on a topic that bears on it."""
    return c.topics.touched * c.subject if c.topics and c.query.asks & Asks.ADVICE else None


def period(c: Candidates) -> Values:
    """It is from a period that the query names, or speaks of a day in it."""
    return c.evidence.dated[c.rows] | c.evidence.mentions[c.rows] if c.intent.periods else None


def importance(c: Candidates) -> Values:
    """It was stored as more, or less, important than usual."""
    return np.asarray(c.headers["importance"] - 3.0)


def question(c: Candidates) -> Values:
    """It is mostly questions, which seldom hold an answer."""
    return np.asarray(c.headers["asked"] * (1 / CERTAIN))


def length(c: Candidates) -> Values:
    """It is long, and so matches more by chance.

    A document is long by nature, and between people it is the longer turns that carry the news.
    """
    lengths = _LENGTHS.take(c.headers["terms"], mode="clip")
    return lengths / 4 if c.intent.authors else np.where(c.flags & layout.IS_FACT, lengths / 3, lengths)


def meaning(c: Candidates) -> Values:
    """It, or one of its statements, is near the query in meaning."""
    return c.near.z_scores(c.rows) if c.near else None


def nearby_meaning(c: Candidates) -> Values:
    """It, or a turn beside it, is near the query in meaning."""
    if not c.near:
        return None
    beside: Floats = c.near.z_scores(c.window[BEFORE - 2 : BEFORE + 2]).max(axis=0)
    return np.maximum(beside, c.near.z_scores(c.rows))


def author(c: Candidates) -> Values:
    """It is by the speaker: the one whom the query is about, who is the user unless it names another."""
    return c.subject


def lasting(c: Candidates) -> Values:
    """The query asks for advice, and the speaker tells something lasting."""
    if c.intent.authors or not c.query.asks & Asks.ADVICE:
        return None
    return np.asarray(c.subject * np.sqrt(c.headers["lasting"] * (1 / CERTAIN)))


def standing(c: Candidates) -> Values:
    """The speaker says how to answer from now on."""
    return None if c.query.asks & Asks.RECALL else c.subject & flagged(c.flags, layout.STANDING)


def taste(c: Candidates) -> Values:
    """The speaker says what they prefer or avoid."""
    return None if c.query.asks & Asks.RECALL else c.subject & flagged(c.flags, layout.TELLS_TASTE)


def dated(c: Candidates) -> Values:
    """The speaker says when."""
    return c.subject & flagged(c.flags, layout.SAYS_WHEN)


def numbers(c: Candidates) -> Values:
    """The query asks for a number or a time, and the speaker gives one beside its words."""
    if not c.query.asks & Asks.NUMBER:
        return None
    return c.own * (1 / (c.most or 1)) * (c.subject & flagged(c.flags, layout.HAS_NUMBER))


# Fitted by benchmarks/fit.py, which names those that are set by hand.
WEIGHTS: dict[Callable[[Candidates], Values], float] = {
    words: 1.30,
    own_words: 1.50,
    exact: 1.00,
    only_source: 9.00,
    nearby_words: 1.76,
    answer: 2.34,
    later_passage: -1.60,
    opening: 0.87,
    topic: 2.78,
    topic_told: 3.46,
    period: 2.02,
    importance: 0.30,
    question: -1.68,
    length: -3.50,
    meaning: 0.25,
    nearby_meaning: 0.25,
    author: 1.56,
    lasting: 1.72,
    standing: 1.03,
    taste: 1.34,
    bearing: 2.23,
    dated: 0.51,
    numbers: 1.51,
}


def itemised(c: Candidates) -> tuple[list[str], Floats]:
    """The signals that apply, and a row for each with what it adds to each candidate."""
    found = {signal: values for signal in WEIGHTS if (values := signal(c)) is not None}
    parts = np.array([*found.values()], float)
    parts *= np.array([*map(WEIGHTS.get, found)])[:, None]
    return [signal.__name__ for signal in found], parts

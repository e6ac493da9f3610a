"""The second stage of a search: a candidate's total is the weighted sum of these signals.

A signal is a function that gives a value for every candidate, or None if it does not apply to the query; or it is
a `Trait`, which only reads flags, so that all traits can be summed at once.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.windows import BEFORE
from .candidates import Candidates
from .dates import within
from .wording import Asks

Values = Floats | Mask | None


def words(c: Candidates) -> Values:
    """The passage has the query's terms, measured against the candidate that has most."""
    return c.own * (1 / (c.most or 1))


def own_words(c: Candidates) -> Values:
    """Likewise among the passages of the one whom the query is about. With an embedder, it counts half."""
    if c.intent.authors:
        return None
    own = c.own * c.subject
    return own * ((0.5 if c.near else 1) / (own.max() or 1))


def exact(c: Candidates) -> Values:
    """It has nearly all of them."""
    return c.own * c.own * c.own


def only_source(c: Candidates) -> Values:
    """It is one of few that have them all, and the one whom the query is about said nothing of the kind.

    It may well be the agent alone who gave "my booking reference".
    """
    if c.intent.authors or c.most <= _NEARLY_ALL:
        return None
    stated = c.own - c.words.share_of(c.words.asked_by(c.rows))
    whole = (stated > _NEARLY_ALL) & ~c.subject & ~c.echoes
    if not (count := np.count_nonzero(whole)):
        return None
    told = c.own if (topics := topic_told(c)) is None else np.maximum(c.own, topics)
    lead = max(1 - float((told * c.sources).max()), 0)
    return np.asarray(whole * (lead / count**0.5))


def reply_words(c: Candidates) -> Values:
    """The next turn has them: a reply often names what the user only described."""
    return np.asarray(c.shares[BEFORE + 1])


def nearby_words(c: Candidates) -> Values:
    """The rest of a long query is in this stretch of the conversation."""
    return c.share_between(-BEFORE, 2) * (c.rarity - 1) if c.rarity > 1 else None


def dialogue(c: Candidates) -> Values:
    """The query names a speaker, and its terms are in this turn or the two before: people answer each other."""
    return c.share_between(-1, 0) + c.share_between(-2, 0) if c.intent.authors else None


def dialogue_topic(c: Candidates) -> Values:
    """The query names a speaker, and its rare terms are in this stretch of the conversation."""
    return c.share_between(-BEFORE, 2) * c.rarity if c.intent.authors else None


def answer(c: Candidates) -> Values:
    """The turn before asked about the query's terms. A short answer has little else to be found by."""
    asked = c.words.share_of(c.words.asked_by(c.window[BEFORE - 1]))
    return asked * (
        c.rarity if c.intent.authors else c.subject * np.where(c.headers["terms"] <= _SHORT, 2, 0.7)
    )


def in_character(c: Candidates) -> Values:
    """It was said during a role-play."""
    return c.index.in_character(c.rows) if c.index.has_plays and c.intent.asks & Asks.OF_USER else None


def later_passage(c: Candidates) -> Values:
    """It is further down a long turn, where code, lists and asides are."""
    return np.asarray((c.headers["span"] > 0) & (c.flags & layout.IS_FACT == 0))


def follow_on(c: Candidates) -> Values:
    """The turn before has the query's terms, so this one only carries on."""
    return None if c.intent.authors or c.intent.asks & Asks.OF_AGENT else c.shares[BEFORE - 1] * c.subject


def asked_for(c: Candidates) -> Values:
    """The query asks what the agent said, and this is its reply to a turn that has the query's terms."""
    return c.shares[BEFORE - 1] * c.subject if c.intent.asks & Asks.OF_AGENT else None


def opening(c: Candidates) -> Values:
    """It opens its session, as the turn that gives the background mostly does. A fact stands alone likewise."""
    return np.asarray(c.window[BEFORE - 1] == 0)


def topic(c: Candidates) -> Values:
    """It has a word of a topic that the query asks for, as "Corolla" is of "car"."""
    return c.topics.named if c.topics and c.intent.topics else None


def topic_told(c: Candidates) -> Values:
    """The speaker tells of their own: once for a hint, and twice for giving its value."""
    return c.topics.told * c.subject if c.topics and c.intent.topics else None


def related_topic(c: Candidates) -> Values:
    """The speaker speaks of a topic that the query touches on."""
    return c.topics.own * c.subject if c.topics else None


def bearing(c: Candidates) -> Values:
    """The query asks for advice, and the passage has a topic that bears on it."""
    return c.topics.touched * c.subject if c.topics and c.intent.asks & Asks.ADVICE else None


def period(c: Candidates) -> Values:
    """It is from a period that the query names, or speaks of a day in it."""
    if not c.intent.periods:
        return None
    inside = within(c.headers["time"], c.intent.periods)
    return inside if c.mentions is None else inside | c.mentions


def just_after(c: Candidates) -> Values:
    """It is from the week after that period, when people tell of what they did."""
    return within(c.headers["time"], c.intent.periods, days_after=7) if c.intent.periods else None


def recency(c: Candidates) -> Values:
    """It is later than the other candidates."""
    ages = c.headers["time"] - c.headers["time"].min()
    return None if c.intent.authors else ages * (1 / (ages.max() + _DAY))


def importance(c: Candidates) -> Values:
    """It was stored as more, or less, important than usual."""
    return np.asarray(c.headers["importance"] - 3.0)


def question(c: Candidates) -> Values:
    """The share of the passage that is questions, which seldom hold an answer."""
    return np.asarray(c.headers["asked"] * (1 / layout.ALL_ASKED))


def length(c: Candidates) -> Values:
    """A long passage matches more by chance, but for a document, which is long by nature."""
    lengths = _LENGTHS.take(c.headers["terms"], mode="clip")
    return np.where(c.flags & layout.IS_FACT, lengths / 3, lengths)


def dialogue_length(c: Candidates) -> Values:
    """Between people, though, it is the longer turns that carry the news."""
    return length(c) if c.intent.authors else None


def words_beside_meaning(c: Candidates) -> Values:
    """With an embedder, the words around a passage count for less."""
    return nearby_words(c) if c.near else None


def meaning(c: Candidates) -> Values:
    """The passage, or one of its statements, is near the query in meaning."""
    return c.near.z_scores(c.rows) if c.near else None


def nearby_meaning(c: Candidates) -> Values:
    """So is the nearest of itself and the turns from two before it to one after."""
    if not c.near:
        return None
    beside: Floats = c.near.z_scores(c.window[BEFORE - 2 : BEFORE + 2]).max(axis=0)
    return np.maximum(beside, c.near.z_scores(c.rows))


class Trait(NamedTuple):
    """The passage is by the one whom the query is about, and has one of the `flags`; the query has one of `asks`."""

    name: str
    flags: int = 0
    asks: int = 0


_SHORT = 3  # The most terms of an answer such as "Kyoto, in spring".
_DAY = 86_400
_NEARLY_ALL = 0.85
# By the number of terms. Up to five cost nothing, and each tripling about a third.
_LENGTHS: Floats = np.log(np.maximum(np.arange(200), 5) / 5) / 3

# Fitted by benchmarks/fit.py, which names those that are set by hand.
WEIGHTS: dict[Callable[[Candidates], Values] | Trait, float] = {
    words: 1.30,
    own_words: 1.50,
    exact: 1.00,
    only_source: 9.00,
    reply_words: 0.18,
    nearby_words: 1.88,
    dialogue: 0.58,
    dialogue_topic: 2.29,
    answer: 2.09,
    in_character: -6.00,
    later_passage: -1.60,
    asked_for: 4.00,
    follow_on: -0.86,
    opening: 0.67,
    topic: 2.85,
    topic_told: 3.20,
    related_topic: 0.90,
    bearing: 2.39,
    period: 2.12,
    just_after: 0.58,
    recency: 0.10,
    importance: 0.30,
    question: -1.28,
    length: -3.50,
    dialogue_length: 2.51,
    words_beside_meaning: -0.85,
    meaning: 0.25,
    nearby_meaning: 0.28,
    Trait("author"): 1.95,
    Trait("first_person", layout.SAYS_I | layout.IS_FACT, Asks.ADVICE): 2.17,
    Trait("stance", layout.TAKES_STANCE | layout.IS_PREFERENCE, Asks.ADVICE): 1.05,
    Trait("past", layout.TELLS_PAST, Asks.PAST): 0.74,
    Trait("dated", layout.SAYS_WHEN): 0.39,
    Trait("time_words", layout.SAYS_WHEN, Asks.TIME): 0.70,
    Trait("numbers", layout.HAS_NUMBER, Asks.NUMBER | Asks.TIME): 1.12,
    Trait("names", layout.HAS_NAME, Asks.NAME): 0.43,
    Trait("standing_rule", layout.SETS_RULE): 1.00,
    Trait("denial", layout.TAKES_STANCE, Asks.WHETHER): 0.56,
    Trait("summary", 0, Asks.SUMMARY): -2.00,
    Trait("not_own", layout.OF_OTHERS, Asks.OF_USER): -0.50,
}
_FUNCTIONS = [signal for signal in WEIGHTS if not isinstance(signal, Trait)]


def name_of(signal: Callable[[Candidates], Values] | Trait) -> str:
    return signal.name if isinstance(signal, Trait) else signal.__name__


def values_of(c: Candidates) -> Iterator[Values]:
    """Each signal's values, in the order of `WEIGHTS`."""
    for signal in WEIGHTS:
        if not isinstance(signal, Trait):
            yield signal(c)
        elif signal.asks and not signal.asks & c.intent.asks:
            yield None
        else:
            yield c.subject & layout.flagged(c.flags, signal.flags) if signal.flags else c.subject


def itemised(c: Candidates) -> dict[str, Floats]:
    """What each signal that applies adds to each candidate."""
    pairs = zip(WEIGHTS.items(), values_of(c), strict=True)
    return {name_of(signal): weight * values for (signal, weight), values in pairs if values is not None}


def weigh(c: Candidates) -> Floats:
    """The sum of `itemised`, more quickly."""
    table: list[Floats | Mask] = [
        _trait_totals(c.intent.asks & _TRAIT_ASKS).take(c.flags & _TRAIT_FLAGS) * c.subject
    ]
    weights = [1.0]
    for signal in _FUNCTIONS:
        if (values := signal(c)) is not None:
            table.append(values)
            weights.append(WEIGHTS[signal])
    # Not a matrix product, which may round two equal candidates differently.
    return np.asarray(np.add.reduce(np.array(table, float) * np.array(weights)[:, None]))


_TRAIT_FLAGS = 2 * layout.OF_OTHERS - 1
_TRAIT_ASKS = reduce(or_, [signal.asks for signal in WEIGHTS if isinstance(signal, Trait)])


@lru_cache(128)
def _trait_totals(asks: int) -> Floats:
    """What the traits add, for every combination of flags."""
    every = np.arange(_TRAIT_FLAGS + 1)
    traits = [(signal, weight) for signal, weight in WEIGHTS.items() if isinstance(signal, Trait)]
    totals = np.zeros(len(every), np.float32)
    for (_, flags, wanted), weight in traits:
        if not wanted or wanted & asks:
            totals += weight * ((every & flags > 0) | (flags == 0))
    return totals

"""The second stage of a search: a candidate's relevance is the weighted sum of these signals.

Each gives a value for every candidate, or None if it does not apply to the query.
"""

from collections.abc import Callable

import numpy as np

from ..index.arrays import Floats, Mask
from ..index.features import (
    ALL_ASKED,
    HAS_NAME,
    IS_FACT,
    SAYS_I,
    SAYS_WHEN,
    TAKES_STANCE,
    flagged,
    is_personal,
)
from ..index.windows import BEFORE
from .candidates import Candidates
from .dates import within

Values = Floats | Mask | None


def words(c: Candidates) -> Values:
    """The passage has the query's terms, measured against the candidate that has most."""
    return c.own / float(c.own.max() or 1)


def earlier_words(c: Candidates) -> Values:
    """The share of the query in the passage and the two before it."""
    return c.share_between(-2, 0)


def nearby_words(c: Candidates) -> Values:
    """The share of the query within two passages either way."""
    return c.share_between(-2, 2)


def topic(c: Candidates) -> Values:
    """The query's rare terms are in this stretch of the conversation."""
    return c.share_between(-BEFORE, 2) * _rarity(c)


def answer(c: Candidates) -> Values:
    """The turn before asked about the query's terms."""
    return c.words.share_of(c.words.asked_by(c.window[BEFORE - 1])) * _rarity(c)


def author(c: Candidates) -> Values:
    """It is by the one whom the query is about: a named author, "I" or "you"."""
    return None if c.subject is None else c.subject * _sureness(c)


def first_person(c: Candidates) -> Values:
    """That author speaks of themselves, or it is a stored fact."""
    says = flagged(c.flags, SAYS_I | IS_FACT)
    return says if c.subject is None else (says & c.subject) * _sureness(c)


def stance(c: Candidates) -> Values:
    """The query asks for advice, and the user says what they like, avoid or cannot have."""
    return is_personal(c.flags) & flagged(c.flags, TAKES_STANCE) if c.intent.wants_advice else None


def period(c: Candidates) -> Values:
    """It is from a period that the query names."""
    return within(c.headers["time"], c.intent.periods) if c.intent.periods else None


def just_after(c: Candidates) -> Values:
    """It is from the week after that period, when people tell of what they did."""
    return within(c.headers["time"], c.intent.periods, days_after=7) if c.intent.periods else None


def time_words(c: Candidates) -> Values:
    """The query asks when or gives a date, and the passage says when."""
    return flagged(c.flags, SAYS_WHEN) if c.intent.wants_time or c.intent.periods else None


def names(c: Candidates) -> Values:
    """The query asks who, where or which, and the passage has a proper name or a title."""
    return flagged(c.flags, HAS_NAME) if c.intent.wants_name else None


def question(c: Candidates) -> Values:
    """The share of the passage that is questions, which seldom hold an answer."""
    return np.asarray(c.headers["asked"] / ALL_ASKED)


def length(c: Candidates) -> Values:
    """A long passage matches more by chance."""
    return _LENGTHS.take(c.headers["terms"], mode="clip")


def meaning(c: Candidates) -> Values:
    """The passage is near the query in meaning."""
    return c.near.z_scores(c.rows) if c.near else None


def nearby_meaning(c: Candidates) -> Values:
    """So is the nearest of the passages from two before it to one after."""
    return c.near.z_scores(c.window[BEFORE - 2 : BEFORE + 2]).max(axis=0) if c.near else None


def topic_meaning(c: Candidates) -> Values:
    """So is the nearest in this stretch of the conversation."""
    return c.near.z_scores(c.window).max(axis=0) if c.near else None


def _sureness(c: Candidates) -> float:
    """It may well be the agent who said what "my booking code" is."""
    return 0.5 if c.intent.about_user and not c.intent.authors and not c.intent.wants_advice else 1.0


def _rarity(c: Candidates) -> float:
    return min(c.words.rarity, 40) / 10


_LENGTHS: Floats = np.clip(np.arange(61) / 30 - 1, 0, 1)

# Fitted by benchmarks/fit.py.
WEIGHTS: dict[Callable[[Candidates], Values], float] = {
    words: 1.7,
    earlier_words: 1.5,
    nearby_words: 1.7,
    topic: 1.3,
    answer: 2.4,
    author: 2.0,
    first_person: 1.1,
    stance: 2.5,
    period: 4.0,
    just_after: 1.5,
    time_words: 1.7,
    names: 1.0,
    question: -1.3,
    length: -1.5,
    meaning: 0.36,
    nearby_meaning: 0.21,
    topic_meaning: 0.53,
}


def weigh(c: Candidates) -> dict[str, Floats]:
    """What each signal that applies adds to each candidate."""
    return {
        signal.__name__: weight * values
        for signal, weight in WEIGHTS.items()
        if (values := signal(c)) is not None
    }

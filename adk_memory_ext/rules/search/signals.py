"""The second stage of a search: the signals that depend on the query, for a bounded set of candidates."""

from collections.abc import Callable

import numpy as np

from .analysis import Cue
from .features import FROM_USER, IS_TURN
from .index import REACH, ScopeIndex
from .intent import Intent
from .matching import Similarities, WordMatches, within
from .postings import Rows
from .traits import Values

_NEARNESS = np.array([0.3, 0.5, 0.7, 1.0, 0.6, 0.4, 0.2])


class Candidates:
    """The rows to score, and what the signals read about them."""

    def __init__(
        self, index: ScopeIndex, intent: Intent, rows: Rows, words: WordMatches, near: Similarities | None
    ) -> None:
        self.index, self.intent, self.rows, self.words, self.near = index, intent, rows, words, near
        self.headers = index.headers.take(rows)
        self.window = index.window.take(rows, axis=0)
        has = np.zeros((len(words.weights), index.size), np.uint8)
        has[words.terms, words.rows] = 1 + words.asked
        self.has = has[:, self.window.T]


def words(c: Candidates) -> Values:
    """The share of the query's terms that the passage has, by their rarity."""
    return c.words.shares[c.rows]


def nearby_words(c: Candidates) -> Values:
    """The same, with each term counted at its best within a few turns, and less for each turn away."""
    best = ((c.has > 0) * _NEARNESS[:, None]).max(axis=1)
    return (best * c.words.weights[:, None]).sum(axis=0)


def answer(c: Candidates) -> Values:
    """The share of the query that the turn before asked about."""
    return ((c.has[:, REACH - 1] == 2) * c.words.weights[:, None]).sum(axis=0)


def session_words(c: Candidates) -> Values:
    """The share of the query that the passage's session has."""
    count = len(c.index.session_sizes)
    has = np.zeros((len(c.words.weights), count), bool)
    has[c.words.terms, c.index.sessions[c.words.rows]] = True
    sessions = c.index.sessions[c.rows]
    return np.where(sessions, (has[:, sessions] * c.words.weights[:, None]).sum(axis=0), words(c))


def author(c: Candidates) -> Values | None:
    """The query names the passage's author."""
    return np.isin(c.headers["author"], c.intent.authors) if c.intent.authors else None


def own_words(c: Candidates) -> Values | None:
    """The query says "I" or "my", and the passage is the user's or a stored fact."""
    return c.headers["flags"] & (FROM_USER | IS_TURN) != IS_TURN if c.intent.about_user else None


def period(c: Candidates) -> Values | None:
    """The passage is from a period that the query names."""
    return within(c.headers["time"], c.intent.periods) if c.intent.periods else None


def time_words(c: Candidates) -> Values | None:
    """The query asks when, and the passage says when."""
    return c.headers["cues"][:, Cue.TIME] > 0 if c.intent.asks_when else None


def meaning(c: Candidates) -> Values | None:
    """The passage is near the query in meaning."""
    return c.near.cosines[c.rows] if c.near else None


SIGNALS: tuple[Callable[[Candidates], Values | None], ...] = (
    words,
    nearby_words,
    answer,
    session_words,
    author,
    own_words,
    period,
    time_words,
    meaning,
)

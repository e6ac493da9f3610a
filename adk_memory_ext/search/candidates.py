"""The first stage of a search: rough measures over the whole scope pick the passages worth scoring."""

import numpy as np
from numpy.typing import NDArray

from ..index.arrays import Floats, Mask, Rows
from ..index.features import ALL_ASKED, FROM_AGENT, FROM_USER, IS_FACT, flagged
from ..index.scope_index import ScopeIndex
from ..index.windows import BEFORE
from .dates import within
from .distinct import leading
from .intent import Intent, read_intent
from .query import Query
from .similarity import similarities_of
from .words import WordMatches

_SEEDS = 100
_PERIOD_STRENGTH = 0.6
_SUBJECT_LIFT = 0.3
_QUESTION_DROP = 0.1


class Evidence:
    """What a query has in common with every row of a scope.

    Attributes:
        strengths: For every row, 0 if it has nothing in common, and about 1 if it matches in full.
    """

    def __init__(self, index: ScopeIndex, query: Query) -> None:
        self.index = index
        self.intent = read_intent(index, query)
        self.words = WordMatches(index, self.intent)
        self.near = similarities_of(index, query)
        self.strengths: Floats = self.words.shares
        if self.near:
            self.strengths = self.strengths + self.near.strengths()
        if self.intent.periods:
            dated = within(index.headers["time"][: index.size], self.intent.periods)
            self.strengths = self.strengths + _PERIOD_STRENGTH * dated


class Candidates:
    """The best rough matches and the turns that follow them, with what the signals read of each.

    Attributes:
        window: The rows around each candidate, a column for each. The candidate itself is at `BEFORE`.
        held: The query's terms in each row of `window`.
        own: The share of the query that each candidate has itself.
        subject: Whether its author is the one that the query is about, if it is about one.
    """

    def __init__(self, evidence: Evidence, allowed: Mask, limit: int) -> None:
        index = self.index = evidence.index
        self.intent, self.words, self.near = evidence.intent, evidence.words, evidence.near
        seeds = _seeds(evidence, allowed, max(_SEEDS, 3 * limit))
        wanted = np.zeros(index.size, bool)
        # A neighbour is shown for the words around it, and not for a date or a meaning that it does not share.
        wanted[index.window[seeds[self.words.shares[seeds] > 0], BEFORE:]] = True
        wanted[seeds] = True
        self.rows: Rows = (wanted & allowed).nonzero()[0]
        self.headers = index.headers.take(self.rows)
        self.flags = self.headers["flags"]
        self.window: Rows = index.window.take(self.rows, axis=0).T.astype(np.intp, order="C")
        self.held = self.words.held_by(self.window)
        self.own: Floats = self.words.shares[self.rows]
        self.subject = _subject(self.headers, self.intent)

    def best_of(self, places: Rows, totals: Floats) -> int:
        return int(
            places[0 if len(places) == 1 else self.index.places(self.rows[places], totals[places], 1)[0]]
        )

    def share_between(self, first: int, last: int) -> Floats:
        """The share of the query in the passages from `first` to `last`, counted from each candidate."""
        return self.words.share_of(np.bitwise_or.reduce(self.held[BEFORE + first : BEFORE + last + 1]))


def _seeds(evidence: Evidence, allowed: Mask, count: int) -> Rows:
    index = evidence.index
    rows = ((evidence.strengths > 0) & allowed).nonzero()[0]
    if len(rows) <= count:
        return rows
    rough = evidence.strengths[rows]
    best = rough.max()
    headers = index.headers.take(rows)
    rough = rough / best - headers["asked"] * (_QUESTION_DROP / ALL_ASKED)
    if (subject := _subject(headers, evidence.intent)) is not None:
        rough += _SUBJECT_LIFT * subject
    return leading(index, rows, rough, count)


def _subject(headers: NDArray[np.void], intent: Intent) -> Mask | None:
    """A stored fact is about whomever the query is about."""
    if intent.authors:
        named: Mask = flagged(headers["flags"], IS_FACT)
        for author in intent.authors:
            named |= headers["author"] == author
        return named
    if intent.about_agent:
        return flagged(headers["flags"], FROM_AGENT | IS_FACT)
    if intent.about_user or intent.wants_advice:
        return flagged(headers["flags"], FROM_USER | IS_FACT)
    return None

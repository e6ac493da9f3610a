"""What a query means in one scope: which of its authors, record types and sessions it names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..index.arrays import Floats, Mask
from ..index.layout import SMALL_TALK, flagged
from ..index.scope_index import ScopeIndex
from ..language import Asks, Period, QueryReading, terms_of
from .query import Query

_USER = "user"  # ADK's name for every user, whom a query is about already.


class Intent(NamedTuple):
    """
    Attributes:
        authors: The terms that name an author, in order. `types` likewise.
        session: The index's number for the session that it names, which is 0 if there is no such session.
    """

    authors: list[int]
    types: list[int]
    periods: Sequence[Period]
    session: int | None


def read_intent(index: ScopeIndex, query: Query, reading: QueryReading, allowed: Mask) -> Intent:
    periods, session = reading.periods, None
    types = [term for term in reading.named if index.types.get(term)]
    if periods and not (reading.only_time or reading.of_talk or types or reading.asks & Asks.PAST):
        # A request for today is not about what was said today.
        periods = [each for each in periods if not (each.relative and each.end > query.now)]
    if reading.sessions_back:
        session, period = _session_back(index, reading.sessions_back, allowed)
        periods = [*periods, period]
    authors = [term for term in reading.named if index.authors.get(term)]
    if authors:
        authors = [term for term in authors if term not in terms_of(_USER, query.language)]
    return Intent(authors, types, periods, session)


def within(times: Floats, periods: Sequence[Period]) -> Mask:
    inside = np.zeros(len(times), bool)
    for start, end in {(period.start, period.end) for period in periods}:
        inside |= (start <= times) & (times < end)
    return inside


def may_name_authors(text: str) -> bool:
    return any(word[0].isupper() for word in text.split()[1:] if len(word) > 1)


def without_authors(index: ScopeIndex, query: Query, text: str) -> str:
    """The text to embed. People seldom say their own name, so it would draw the search to others' turns."""
    index.refresh(query.now)
    rest = " ".join(
        word
        for word in text.split(" ")
        if not (word[:1].isupper() and any(map(index.authors.get, terms_of(word, query.language))))
    )
    return rest if terms_of(rest, query.language) else text


def _session_back(index: ScopeIndex, count: int, allowed: Mask) -> tuple[int, Period]:
    """The session that is `count` back from now, or from the start if that is negative, and when it was."""
    rows = (allowed & (index.sessions[: index.size] > 0)).nonzero()[0]
    rows = rows[~flagged(index.headers["flags"][rows], SMALL_TALK)]
    rows = index.best(rows, index.headers["time"][rows], None, by_importance=False)
    sessions = index.sessions[rows if count > 0 else rows[::-1]]
    ordered = sessions[np.sort(np.unique(sessions, return_index=True)[1])]
    if abs(count) > len(ordered):
        return 0, Period(0, 0, "", True)
    session = int(ordered[abs(count) - 1])
    times = index.headers["time"][rows[index.sessions[rows] == session]]
    return session, Period(float(times.min()), float(times.max()) + 1, "", True)

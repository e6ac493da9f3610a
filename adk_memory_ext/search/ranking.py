"""Ranks one scope's memories for a query."""

import numpy as np

from ..index.arrays import Floats, Mask, Rows
from ..index.features import is_personal, number_label
from ..index.scope_index import ScopeIndex
from .budget import PREFERENCE_SHARE
from .candidates import Candidates, Evidence
from .dates import within
from .distinct import first_distinct, leading
from .intent import open_subject
from .precedence import RULES
from .query import Query, Ranked
from .signals import weigh

__all__ = ["Query", "Ranked", "rank"]

_RECORD_SCORE = 0.95
"""Records of a type that the query names score above this, and all else at most this."""
_LEAST_SCORE = 0.001


def rank(index: ScopeIndex, query: Query) -> list[Ranked]:
    """Up to `query.limit` matches, best first, and then the standing preferences.

    There is one match for each memory, and one for identical texts. Scores run from 0 to 1, never rise down
    the list, and can be compared between scopes.
    """
    index.refresh(query.now)
    if not index.count or not query.limit:
        return []
    allowed = index.allowed(query.filter)
    if subject := open_subject(query.text):
        rows = allowed.nonzero()[0]
        if subject == "user":
            rows = rows[is_personal(index.headers["flags"][rows])]
        return _foremost(index, rows, query.limit, allowed, None) + _standing(index, query, allowed, None)
    evidence = Evidence(index, query)
    ranked = _records(evidence, query, allowed) if evidence.intent.types else []
    if len(ranked) < query.limit:
        shown = {item.key for item in ranked}
        ranked += [item for item in _matches(evidence, query, allowed) if item.key not in shown]
    return ranked[: query.limit] + _standing(index, query, allowed, evidence.strengths)


def _matches(evidence: Evidence, query: Query, allowed: Mask) -> list[Ranked]:
    """The best hit's score says how fully the query was matched. The others follow in proportion."""
    index = evidence.index
    candidates = Candidates(evidence, allowed, query.limit)
    rows = candidates.rows
    if not len(rows):
        return []
    parts = weigh(candidates)
    totals = np.add.reduce(list(parts.values()))
    for rule in RULES:
        if (change := rule(candidates, totals)) is not None:
            parts[rule.__name__] = change
            totals = totals + change
    for depth in (2 * query.limit, None):
        places = index.places(rows, totals, depth)
        chosen = first_distinct(index, rows[places], query.limit, allowed)
        if len(chosen) == query.limit or len(places) == len(rows):
            break
    strength = min(float(evidence.strengths[rows].max()) / (1.5 if evidence.near else 1), 1)
    scale = _RECORD_SCORE * strength / max(float(totals[places[0]]), 1)
    scores = (totals[places] * scale).tolist()

    def signals(place: int) -> dict[str, float]:
        return {name: float(values[place]) * scale for name, values in parts.items() if values[place]}

    return [
        Ranked(key, span, max(scores[at], _LEAST_SCORE), signals(places[at]) if query.why else {})
        for at, key, span in chosen
    ]


def _records(evidence: Evidence, query: Query, allowed: Mask) -> list[Ranked]:
    """The records of the types named, newest first. Those that the rest of the query singles out lead."""
    index, intent = evidence.index, evidence.intent
    firsts = index.postings.find([number_label(term) for term in intent.types]).rows
    firsts = firsts[allowed[firsts] & np.isin(index.headers["type"][firsts], intent.types)]
    if not len(firsts):
        return []
    rows = index.rows_of(firsts)
    times = index.headers["time"]
    fit = evidence.words.shares[rows] + within(times[rows], intent.periods)
    singled = fit > fit.min()
    best = index.best(rows[singled], fit[singled], (query.limit + 1) // 2, by_importance=False)
    newest = leading(index, firsts, times[firsts], 4 * query.limit)
    ordered = np.append(best, index.best(newest, times[newest], None, by_importance=False))
    ranked = []
    for place, (_, key, span) in enumerate(first_distinct(index, ordered, query.limit, allowed)):
        score = _RECORD_SCORE + (1 - _RECORD_SCORE) / (1 + place)
        ranked.append(Ranked(key, span, score, {"type": score} if query.why else {}))
    return ranked


def _standing(index: ScopeIndex, query: Query, allowed: Mask, strengths: Floats | None) -> list[Ranked]:
    if not len(index.preferences):
        return []
    rows = index.preferences[allowed[index.preferences]]
    wanted = np.zeros_like(allowed)
    wanted[rows] = True
    limit = max(1, int(query.limit * PREFERENCE_SHARE))
    return [item._replace(standing=True) for item in _foremost(index, rows, limit, wanted, strengths)]


def _foremost(
    index: ScopeIndex, rows: Rows, limit: int, allowed: Mask, strengths: Floats | None
) -> list[Ranked]:
    """The most relevant, then the most important, then the newest."""
    scores = index.headers["importance"] + index.headers["time"] / 1e12 if strengths is None else strengths
    rows = leading(index, rows, scores[rows], 2 * limit)
    ordered = index.best(rows, scores[rows], None)
    return [Ranked(key, span, 0.0, {}) for _, key, span in first_distinct(index, ordered, limit, allowed)]

"""Ranks one scope's memories for a query."""

import numpy as np
from numpy.typing import NDArray

from .budget import PREFERENCE_SHARE
from .features import ASKED, FROM_MODEL, FROM_USER, HAS_ID, IS_TURN, number_label
from .index import REACH, ScopeIndex
from .intent import Intent, read_intent
from .matching import Floats, Similarities, WordMatches, leading, similarities_of, within
from .postings import Rows
from .query import Query, Ranked
from .signals import SIGNALS, Candidates
from .traits import TRAITS, question
from .weights import WEIGHTS

__all__ = ["Query", "Ranked", "rank"]

Mask = NDArray[np.bool_]

_SEEDS = 40
_RECORD_SCORE = 0.95


def rank(index: ScopeIndex, query: Query) -> list[Ranked]:
    """Up to `query.limit` matches, best first, and then the standing preferences.

    There is one match for each memory, and one for identical texts. Scores run from 0 to 1, never rise down
    the list, and can be compared between scopes.
    """
    index.settle(query.now)
    if not index.count or not query.limit:
        return []
    allowed = index.allowed(query.filter)
    if not query.text.strip():
        rows = allowed.nonzero()[0]
        return _foremost(index, rows, query.limit, allowed) + _standing(index, query, allowed, None)
    intent = read_intent(query.text, query.now, query.zone, query.language, index.authors, index.types)
    words, near = WordMatches(index, intent), similarities_of(index, query)
    relevance = words.shares if near is None else words.shares + near.cosines * (near.cosines >= near.floor)
    ranked = _records(index, query, intent, words, allowed) if intent.types else []
    if len(ranked) < query.limit:
        shown = {item.key for item in ranked}
        matches = _matches(index, query, intent, words, near, relevance, allowed)
        ranked += [item for item in matches if item.key not in shown][: query.limit - len(ranked)]
    return ranked + _standing(index, query, allowed, relevance)


def _matches(
    index: ScopeIndex,
    query: Query,
    intent: Intent,
    words: WordMatches,
    near: Similarities | None,
    relevance: Floats,
    allowed: Mask,
) -> list[Ranked]:
    if intent.periods:
        relevance = relevance + 0.4 * within(index.headers["time"][: index.size], intent.periods)
    rows = ((relevance > 0) & allowed).nonzero()[0]
    if not len(rows):
        return []
    seeds = leading(index, rows, relevance[rows] + 0.1 * index.priors[rows], max(_SEEDS, 3 * query.limit))
    rows = np.unique(index.window[seeds, REACH - 1 : REACH + 3]).astype(np.intp)
    rows = rows[allowed[rows]]
    candidates = Candidates(index, intent, rows, words, near)
    parts = {s.__name__: WEIGHTS[s.__name__] * v for s in SIGNALS if (v := s(candidates)) is not None}
    totals = sum(parts.values()) + index.priors[rows]
    _put_echoes_second(candidates, totals)
    if query.why:
        parts |= {trait.__name__: WEIGHTS[trait.__name__] * trait(candidates.headers) for trait in TRAITS}
    places = index.places(rows, totals, None)
    scores = _RECORD_SCORE / (1 + np.exp((6 - totals) / 3))
    return [
        Ranked(
            key,
            span,
            float(scores[places[at]]),
            {n: float(v[places[at]]) for n, v in parts.items() if v[places[at]]} if query.why else {},
        )
        for at, key, span in _distinct(index, rows[places], query.limit, allowed)
    ]


def _put_echoes_second(c: Candidates, totals: Floats) -> None:
    """What the user stated outranks the agent's later restatements of it, and questions about it."""
    flags = c.headers["flags"]
    asking = question(c.headers) > 0.99
    stated = (flags & FROM_USER > 0) & ~asking & (c.words.shares[c.rows] > 0)
    if c.intent.authors or not stated.any():
        return
    source = c.index.places(c.rows, np.where(stated, totals, -np.inf), 1)[0]
    terms = {term & ~ASKED for term in c.index.terms_of(c.rows[source])}
    later = (flags & (FROM_MODEL | IS_TURN) == FROM_MODEL | IS_TURN) & (
        c.headers["order"] > c.headers["order"][source]
    )
    for place in ((totals >= totals[source]) & (later | asking)).nonzero()[0]:
        own = {term & ~ASKED for term in c.index.terms_of(c.rows[place])}
        if asking[place] or 3 * len(own & terms) >= 2 * len(terms):
            totals[place] = totals[source] - 0.01


def _records(
    index: ScopeIndex, query: Query, intent: Intent, words: WordMatches, allowed: Mask
) -> list[Ranked]:
    """The records of the types named, newest first. Those that the rest of the query singles out lead."""
    rows = index.postings.find([number_label(term) for term in intent.types]).rows
    rows = rows[allowed[rows] & np.isin(index.headers["type"][rows], intent.types)]
    if not len(rows):
        return []
    times = index.headers["time"][rows]
    fit = words.shares[rows] + within(times, intent.periods)
    singled = fit > fit.min()
    first = index.best(rows[singled], fit[singled], (query.limit + 1) // 2, by_importance=False)
    rest = leading(index, rows, times, 4 * query.limit)
    ordered = np.append(first, index.best(rest, index.headers["time"][rest], None, by_importance=False))
    return [
        Ranked(
            key, span, _RECORD_SCORE + (1 - _RECORD_SCORE) / (1 + place), {"type": 1.0} if query.why else {}
        )
        for place, (_, key, span) in enumerate(_distinct(index, ordered, query.limit, allowed))
    ]


def _foremost(
    index: ScopeIndex, rows: Rows, limit: int, allowed: Mask, relevance: Floats | None = None
) -> list[Ranked]:
    """The most relevant, then the most important, then the newest."""
    if relevance is None:
        relevance = index.headers["importance"] + index.headers["time"] / 1e12
    rows = leading(index, rows, relevance[rows], 2 * limit)
    ordered = index.best(rows, relevance[rows], None)
    return [Ranked(key, span, 0.0, {}) for _, key, span in _distinct(index, ordered, limit, allowed)]


def _standing(index: ScopeIndex, query: Query, allowed: Mask, relevance: Floats | None) -> list[Ranked]:
    if not len(index.preferences):
        return []
    rows = index.preferences[allowed[index.preferences]]
    limit = max(1, int(query.limit * PREFERENCE_SHARE))
    wanted = np.zeros_like(allowed)
    wanted[rows] = True
    return [item._replace(standing=True) for item in _foremost(index, rows, limit, wanted, relevance)]


def _distinct(index: ScopeIndex, ordered: Rows, limit: int, allowed: Mask) -> list[tuple[int, int, int]]:
    """The place, key and span of the first `limit` different memories. Of identical texts it is the newest."""
    headers = index.headers.take(ordered)
    columns = index.keys[ordered], headers["digest"], headers["flags"] & HAS_ID, headers["span"]
    chosen: dict[int, tuple[int, int, int]] = {}
    for place, (key, digest, has_id, span) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
        chosen.setdefault(key if has_id else digest, (place, key, span))
        if len(chosen) == limit:
            break
    copies = index.postings.find([number_label(name) for name in chosen]).rows
    if len(copies):
        copies = copies[allowed[copies] & (index.headers["flags"][copies] & HAS_ID == 0)]
        copies = index.best(copies, index.headers["time"][copies], None, by_importance=False)[::-1]
        newest = dict(zip(index.headers["digest"][copies].tolist(), index.keys[copies].tolist(), strict=True))
        return [(place, newest.get(name, key), span) for name, (place, key, span) in chosen.items()]
    return list(chosen.values())

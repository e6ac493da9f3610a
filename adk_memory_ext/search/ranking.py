"""Ranks one scope's memories for a query."""

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask, Rows
from ..index.layout import flagged, number_label
from ..index.scope_index import BEFORE, ScopeIndex
from ..language import Asks
from ..model.digests import key_of
from ..model.trace import Trace, current_trace
from .budget import PREFERENCE_SHARE
from .calls import with_calls, with_runs
from .candidates import Candidates, leading
from .distinct import first_distinct
from .evidence import Evidence
from .precedence import RULES
from .query import Query, Ranked, Ranking
from .shortlist import Shortlist
from .signals import itemised

_RECORD_SCORE = 0.95
"""Records of a type that the query names score above this, and all else at most this."""
_LEAST_SCORE = 0.001
# The best total is raised to this, so that hits which are less likely still score above 0.
_LOWEST_TOP = 8.0
_SHORT_ANSWER = 4


def rank(index: ScopeIndex, query: Query) -> Ranking:
    """Up to `query.limit` matches, best first, and then the standing preferences.

    There is one match for each memory, and one for identical texts. Scores run from 0 to 1, never rise down
    the list, and can be compared between scopes.
    """
    index.refresh(query.now)
    if not index.count or not query.limit:
        return Ranking()
    allowed, reading, evidence = index.allowed(query.filter), query.read(), None
    if reading.open_subject:
        ranking = _without_subject(index, query, allowed, of_user=reading.open_subject == "user")
    else:
        evidence = Evidence(index, query, reading, allowed)
        if evidence.intent.session is not None and reading.only_time:
            ranking = _session(evidence, query.limit)
        else:
            ranking = _with_records(evidence, query) if evidence.intent.types else _matches(evidence, query)
        ranking[:] = with_runs(ranking, index, query, allowed)
    if trace := current_trace():
        ranking.passed += [(each, "beyond_limit") for each in ranking[query.limit :]]
        _pass_wanted(ranking, trace, index, query, allowed, evidence)
    ranking[query.limit :] = _standing(index, query.limit, allowed, evidence)
    for each in () if query.why else ranking:
        each.signals.clear()
    return ranking


def _pass_wanted(
    ranking: Ranking, trace: Trace, index: ScopeIndex, query: Query, in_play: Mask, evidence: Evidence | None
) -> None:
    """A match that was too far down to be scored. Scoring it would move the others, so it is placed by strength."""
    scored = {each.key for each in ranking} | {each.key for each, _ in ranking.passed}
    if trace.wanted is None or (key := key_of(trace.wanted)) in scored:
        return
    rows = index.rows_of(index.first_rows([key]))
    if evidence:
        is_named = np.isin(index.headers["type"], evidence.intent.types)
        is_named |= index.sessions == (evidence.intent.session or None)
        in_play = in_play & ((evidence.strengths > 0) | is_named)
    if in_play[rows].any():
        ranking.passed.append((Ranked(key), "beyond_limit" if len(scored) >= query.limit else "too_weak"))
        if evidence:
            ahead = index.keys[in_play & (evidence.strengths > evidence.strengths[rows].max())]
            trace.far_down = len(set(ahead.tolist()) - scored) + 1


def _matches(evidence: Evidence, query: Query) -> Ranking:
    """The best hit's score says how fully the query was matched. The others follow in proportion."""
    c = Candidates(evidence, query.limit)
    if not len(c.rows):
        return Ranking()
    names, parts = itemised(c)
    totals = np.add.reduce(parts)  # Not a matrix product, which may round two equal candidates differently.
    named = dict(zip(names, parts, strict=True)) if query.why else {}
    for rule in RULES:
        if (change := rule(c, totals)) is not None:
            named[rule.__name__], totals = change, totals + change
    shortlist = Shortlist(c, totals, query.limit)
    ranking = Ranking(shortlist.shown, _as_full(evidence, [each.row for each in shortlist.shown]))
    ranking.passed = (
        [*shortlist.passed(), *((each, "beyond_limit") for each in ranking)] if current_trace() else []
    )
    base = max(_LOWEST_TOP - ranking[0].score, 0)
    strength = min(float(np.maximum.reduce(c.strengths)) / (1.5 if evidence.near else 1), 1)
    scale = _RECORD_SCORE * strength / (ranking[0].score + base)
    for each in [each for each, _ in ranking.passed] or ranking:
        if query.why:
            own = {} if each.place is None else {name: part.item(each.place) for name, part in named.items()}
            each.signals = {
                name: part * scale for name, part in (own | each.signals | {"base": base}).items() if part
            }
        each.score = max((each.score + base) * scale, _LEAST_SCORE)
        each.span, each.question = evidence.best_span(each.row), _question_before(c, each)
    ranking[:] = with_calls(_with_promise(ranking, evidence, query.limit), evidence)
    return ranking


def _question_before(c: Candidates, hit: Ranked) -> int | None:
    """The key of the turn that asked, if this hit is a short answer."""
    headers = c.index.headers
    if hit.place is None or headers["terms"].item(hit.row) > _SHORT_ANSWER or headers["asked"].item(hit.row):
        return None
    first = c.window.item(BEFORE - 1, hit.place)
    last = headers[first + max(headers["passages"].item(first) - 1, 0)]
    is_other = (last["flags"] ^ c.flags[hit.place]) & layout.FROM_USER
    return int(c.index.keys[first]) if first and last["asked"] and is_other else None


def _with_promise(ranked: list[Ranked], evidence: Evidence, limit: int) -> list[Ranked]:
    """The reply to the best hit gets a free or weak last place, if it is on the subject and has a number."""
    index, kept, last = evidence.index, ranked[: limit - 1], ranked[-1]
    if len(ranked) == limit and (
        last.score > ranked[0].score / 2 or any(last.key in each.later for each in kept)
    ):
        return ranked
    best = index.first_rows([ranked[0].key]).item()
    reply = index.window.item(best, BEFORE + 1)
    key, rows = index.keys.item(reply), slice(reply, reply + index.headers["passages"].item(reply))
    is_reply = index.flags.item(best) & layout.FROM_USER and index.flags.item(reply) & layout.FROM_AGENT
    if not kept or not is_reply or not evidence.allowed[reply] or key in (each.key for each in ranked):
        return ranked
    if not evidence.words.held[reply] or not flagged(index.flags[rows], layout.HAS_NUMBER).any():
        return ranked
    return [*kept, Ranked(key, evidence.best_span(reply)).move("reply", kept[-1].score)]


def _as_full(evidence: Evidence, shown: list[int]) -> int:
    """How many memories have as much of the query as the best that is shown, and are of its period if it has one."""
    fit = evidence.words.shares + evidence.dated if evidence.intent.periods else evidence.words.shares
    best = max(map(fit.item, shown))
    return len(set(evidence.index.keys[(fit >= best) & evidence.allowed].tolist())) if best else 0


def _with_records(evidence: Evidence, query: Query) -> Ranking:
    """The records of the types named, newest first, and then other matches. Those that are singled out lead."""
    index, types, depth = evidence.index, evidence.intent.types, 4 * query.limit
    firsts, _ = index.postings.find([*map(number_label, types)])
    firsts = firsts[evidence.allowed[firsts] & np.isin(index.headers["type"][firsts], types)]
    if not len(firsts):
        return _matches(evidence, query)
    rows, sign = index.rows_of(firsts), -1 if evidence.query.asks & Asks.FIRST else 1
    fit = evidence.words.shares[rows] + evidence.dated[rows]
    singled = rows[fit > fit.min()]
    best = singled[np.lexsort([index.sequence[singled] * sign, fit[fit > fit.min()]])[::-1][:depth]]
    newest = index.latest_first(leading(index, firsts, index.times[firsts], depth) if sign > 0 else firsts)
    records = first_distinct(index, np.append(best, newest[::sign][:depth]), query.limit, evidence.allowed)
    for place, each in enumerate(records, 1):
        each.move("type", _RECORD_SCORE + (1 - _RECORD_SCORE) / place)
    ranking = _matches(evidence, query) if len(records) < query.limit else Ranking()
    keys = {each.key for each in records}
    ranking[:] = records + [each for each in ranking if each.key not in keys]
    ranking.matched = len(set(index.keys[rows[fit == fit.max()]].tolist()))
    return ranking


def _session(evidence: Evidence, limit: int) -> Ranking:
    """A whole session in brief: what the user began it with, and then its turns from the last one back."""
    index, session = evidence.index, evidence.intent.session
    is_wanted = evidence.allowed & (index.sessions == session) & (index.spans == 0) & bool(session)
    rows = index.latest_first((is_wanted & ~flagged(index.flags, layout.SMALL_TALK)).nonzero()[0])
    opening = rows[flagged(index.flags[rows], layout.FROM_USER)][-1:]
    ranking = Ranking(first_distinct(index, np.append(opening, rows), limit, evidence.allowed), len(rows))
    for place, each in enumerate(ranking):
        each.score = _RECORD_SCORE * (1 - place / (2 * limit))
    return ranking


def _without_subject(index: ScopeIndex, query: Query, allowed: Mask, *, of_user: bool) -> Ranking:
    """The most important, then the newest. A blank query leaves nothing out, as it pages through all there is."""
    rows = allowed.nonzero()[0]
    if of_user:
        rows = rows[flagged(index.flags[rows], layout.STATES | layout.IS_FACT)]
    elif query.text.strip():
        rows = rows[~flagged(index.flags[rows], layout.SMALL_TALK)]
    scores = index.precedence(rows) / index.size + of_user * 5 * flagged(index.flags[rows], layout.LASTING)
    count = 0 if of_user else int(np.count_nonzero(index.spans[allowed] == 0))
    return Ranking(_foremost(index, rows, scores, query.limit, allowed), count)


def _standing(index: ScopeIndex, limit: int, allowed: Mask, evidence: Evidence | None) -> list[Ranked]:
    if not index.flags_seen & layout.IS_PREFERENCE:
        return []
    wanted = allowed & flagged(index.flags, layout.IS_PREFERENCE)
    rows = wanted.nonzero()[0]
    scores = 2.0 * flagged(index.flags[rows], layout.SAFETY) + (evidence.strengths[rows] if evidence else 0)
    ranked = _foremost(index, rows, scores, max(1, int(limit * PREFERENCE_SHARE)), wanted)
    for each in ranked:
        each.standing = True
    return ranked


def _foremost(index: ScopeIndex, rows: Rows, scores: Floats, limit: int, allowed: Mask) -> list[Ranked]:
    """By score, then the most important, then the newest. `rows` are in order."""
    best = leading(index, rows, scores, 2 * limit)
    return first_distinct(index, index.best(best, scores[rows.searchsorted(best)]), limit, allowed)

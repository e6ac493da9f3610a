"""Ranks one scope's memories for a query."""

from functools import partial

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask, Rows
from ..index.layout import flagged, number_label
from ..index.scope_index import ScopeIndex
from ..index.windows import BEFORE
from ..language import Asks
from ..model.trace import Reason, current_trace
from .budget import PREFERENCE_SHARE
from .calls import with_calls
from .candidates import Candidates, Evidence
from .distinct import first_distinct, leading
from .intent import within
from .precedence import RULES
from .query import Query, Ranked, Ranking
from .runs import with_runs
from .shortlist import Passed, Pick, question_before, shortlist
from .signals import itemised

_RECORD_SCORE = 0.95
"""Records of a type that the query names score above this, and all else at most this."""
_LEAST_SCORE = 0.001
# The best total is raised to this, so that hits which are less likely still score above 0.
_LOWEST_TOP = 8.0
# More than any time, so that a time divided by it only breaks ties in importance.
_ALL_TIME = 1e12


def rank(index: ScopeIndex, query: Query) -> Ranking:
    """Up to `query.limit` matches, best first, and then the standing preferences.

    There is one match for each memory, and one for identical texts. Scores run from 0 to 1, never rise down
    the list, and can be compared between scopes.
    """
    index.refresh(query.now)
    if not index.count or not query.limit:
        return Ranking()
    allowed, reading = index.allowed(query.filter), query.read()
    if subject := reading.open_subject:
        ranked = _without_subject(index, query, allowed, of_user=subject == "user")
        _pass_wanted(index, query, allowed, None, ranked)
        return Ranking(
            ranked + _standing(index, query, allowed, None),
            int(np.count_nonzero(index.spans[: index.size][allowed] == 0)) * (subject != "user"),
        )
    evidence = Evidence(index, query, reading, allowed)
    if evidence.intent.session is not None and reading.only_time:
        ranking = _session(index, evidence.intent.session, query.limit, allowed)
    else:
        ranking = _records(evidence, query, allowed) if evidence.intent.types else Ranking()
        if not ranking:
            ranking = _matches(evidence, query, allowed)
        elif len(ranking) < query.limit:
            shown, more = {item.key for item in ranking}, _matches(evidence, query, allowed)
            ranking = Ranking(
                ranking + [item for item in more if item.key not in shown], ranking.matched or more.matched
            )
    ranked = with_runs(ranking, index, query, allowed)
    if query.passed is not None:
        query.passed.extend((item, "beyond_limit") for item in ranked[query.limit :])
        in_play = allowed & ((evidence.strengths > 0) | _is_named(evidence))
        _pass_wanted(index, query, in_play, evidence.strengths, ranked)
    return Ranking(
        ranked[: query.limit] + _standing(index, query, allowed, evidence.strengths), ranking.matched
    )


def _is_named(evidence: Evidence) -> Mask:
    """The rows of the types of record, or of the session, that the query asks for."""
    index, intent = evidence.index, evidence.intent
    in_session = index.sessions[: index.size] == (intent.session or -1)
    return np.asarray(in_session | np.isin(index.headers["type"][: index.size], intent.types))


def _pass_wanted(
    index: ScopeIndex, query: Query, in_play: Mask, strengths: Floats | None, ranked: list[Ranked]
) -> None:
    """A match that was too far down to be scored. Scoring it would move the others, so it is placed by strength."""
    if query.passed is None or query.wanted is None or not (trace := current_trace()):
        return
    scored = [each.key for each in ranked] + [each.key for each, _ in query.passed]
    rows = index.rows_of([index.first_row(query.wanted)])
    if query.wanted not in scored and in_play[rows].any():
        reason: Reason = "beyond_limit" if len(scored) >= query.limit else "too_weak"
        query.passed.append((Ranked(query.wanted, 0, 0.0, {}), reason))
        if strengths is not None:
            ahead = index.keys[(in_play & (strengths > strengths[rows].max())).nonzero()[0]]
            trace.far_down = len(np.setdiff1d(ahead, scored)) + 1


def _matches(evidence: Evidence, query: Query, allowed: Mask) -> Ranking:
    """The best hit's score says how fully the query was matched. The others follow in proportion."""
    c = Candidates(evidence, allowed, query.limit)
    if not len(c.rows):
        return Ranking()
    parts = itemised(c)
    # Not a matrix product, which may round two equal candidates differently.
    totals = np.add.reduce([*parts.values()])
    for rule in RULES:
        if (change := rule(c, totals)) is not None:
            parts[rule.__name__] = change
            totals = totals + change
    passed: Passed | None = None if query.passed is None else []
    picks = shortlist(c, totals, query.limit, allowed, passed)
    base = max(_LOWEST_TOP - picks[0].total, 0)
    strength = min(float(c.strengths.max()) / (1.5 if evidence.near else 1), 1)
    scale = _RECORD_SCORE * strength / (picks[0].total + base)

    def scored(pick: Pick) -> Ranked:
        signals = {}
        if query.why:
            own = (
                {}
                if pick.place is None
                else {name: float(values[pick.place]) for name, values in parts.items()}
            )
            signals = {
                name: value * scale for name, value in (own | pick.moves | {"base": base}).items() if value
            }
        score = max((pick.total + base) * scale, _LEAST_SCORE)
        span, later = _best_span(evidence, pick.row), [each.key for each in pick.later]
        return Ranked(pick.key, span, score, signals, False, later, question_before(c, pick))

    ranked = [*map(scored, picks)]
    if query.passed is not None:
        query.passed.extend((scored(pick), reason) for pick, reason in passed or ())
        query.passed.extend(
            (item, "beyond_limit") for item in ranked
        )  # For those that lose their place below.
    ranked = _with_promise(ranked, evidence, query, allowed)
    ranked = with_calls(ranked, evidence, allowed, partial(_best_span, evidence))
    return Ranking(ranked, _as_full(evidence, np.array([pick.row for pick in picks]), allowed))


def _with_promise(ranked: list[Ranked], evidence: Evidence, query: Query, allowed: Mask) -> list[Ranked]:
    """The reply to the best hit gets a free or weak last place, if it is on the subject and has a number."""
    index = evidence.index
    best = index.first_row(ranked[0].key)
    reply = index.window.item(best, BEFORE + 1)
    if not (
        allowed[reply] and index.flags[best] & layout.FROM_USER and index.flags[reply] & layout.FROM_AGENT
    ):
        return ranked
    rows, key = index.rows_of([reply]), index.keys.item(reply)
    is_due = evidence.words.shares[rows].any() and flagged(index.flags[rows], layout.HAS_NUMBER).any()
    kept = ranked[: query.limit - 1]
    is_strong = ranked[-1].score > ranked[0].score / 2
    is_needed = len(kept) < len(ranked) and (is_strong or any(ranked[-1].key in item.later for item in kept))
    if not is_due or not kept or key in (item.key for item in ranked) or is_needed:
        return ranked
    score = kept[-1].score
    return [*kept, Ranked(key, _best_span(evidence, reply), score, {"reply": score} if query.why else {})]


def _best_span(evidence: Evidence, row: int) -> int:
    """Which passage of a memory has most in common with the query. Of equals, one with a number says more."""
    if (passages := evidence.index.headers["passages"].item(row)) == 1:
        return 0
    first = row - evidence.index.spans.item(row)
    rows = slice(first, first + passages)
    has_number = flagged(evidence.index.flags[rows], layout.HAS_NUMBER)
    return int((evidence.strengths[rows] * (1 + has_number / 100)).argmax())


def _as_full(evidence: Evidence, shown: Rows, allowed: Mask) -> int:
    """How many memories have as much of the query as the best that is shown, and are of its period if it has one."""
    index, intent = evidence.index, evidence.intent
    fit = evidence.words.shares
    if intent.periods:
        fit = fit + within(index.times[: index.size], intent.periods)
    best = fit[shown].max()
    if not best:
        return 0
    return len(set(index.keys[((fit >= best) & allowed).nonzero()[0]].tolist()))


def _records(evidence: Evidence, query: Query, allowed: Mask) -> Ranking:
    """The records of the types named, newest first. Those that the rest of the query singles out lead."""
    index, intent = evidence.index, evidence.intent
    firsts = index.postings.find([number_label(term) for term in intent.types]).rows
    firsts = firsts[allowed[firsts] & np.isin(index.headers["type"][firsts], intent.types)]
    if not len(firsts):
        return Ranking()
    rows = index.rows_of(firsts)
    sign = -1 if evidence.query.asks & Asks.FIRST else 1
    times, orders = index.headers["time"] * sign, index.headers["order"] * sign
    fit = evidence.words.shares[rows] + within(index.headers["time"][rows], intent.periods)
    singled = rows[fit > fit.min()]
    best = singled[
        np.lexsort([orders[singled], times[singled], fit[fit > fit.min()]])[::-1][: 4 * query.limit]
    ]
    newest = leading(index, firsts, times[firsts], 4 * query.limit) if sign > 0 else firsts
    ordered = np.append(best, newest[np.lexsort([orders[newest], times[newest]])[::-1][: 4 * query.limit]])
    ranked = []
    for place, (_, key, span) in enumerate(first_distinct(index, ordered, query.limit, allowed)):
        score = _RECORD_SCORE + (1 - _RECORD_SCORE) / (1 + place)
        ranked.append(Ranked(key, span, score, {"type": score} if query.why else {}))
    return Ranking(ranked, len(np.unique(index.keys[rows[fit == fit.max()]])))


def _session(index: ScopeIndex, session: int, limit: int, allowed: Mask) -> Ranking:
    """A whole session in brief: what the user began it with, and then its turns from the last one back."""
    rows = (
        (allowed & (index.sessions[: index.size] == session)).nonzero()[0]
        if session
        else np.zeros(0, np.intp)
    )
    headers = index.headers.take(rows)
    rows = rows[(headers["span"] == 0) & ~flagged(headers["flags"], layout.SMALL_TALK)]
    rows = index.best(rows, index.headers["time"][rows], None, by_importance=False)
    opening = rows[flagged(index.headers["flags"][rows], layout.FROM_USER)][-1:]
    chosen = first_distinct(index, np.append(opening, rows), limit, allowed)
    scores = [_RECORD_SCORE * (1 - place / (2 * limit)) for place in range(len(chosen))]
    return Ranking(
        [Ranked(key, span, score, {}) for (_, key, span), score in zip(chosen, scores, strict=True)],
        len(rows),
    )


def _without_subject(index: ScopeIndex, query: Query, allowed: Mask, *, of_user: bool) -> list[Ranked]:
    """The most important, then the newest. A blank query leaves nothing out, as it pages through all there is."""
    rows = allowed.nonzero()[0]
    flags = index.flags[rows]
    if of_user:
        rows = rows[flagged(flags, layout.STATES | layout.IS_FACT)]
    elif query.text.strip():
        rows = rows[~flagged(flags, layout.SMALL_TALK)]
    headers = index.headers[: index.size]
    scores = headers["importance"] + headers["time"] / _ALL_TIME
    return _foremost(
        index, rows, query.limit, allowed, scores + of_user * 5 * flagged(headers["flags"], layout.LASTING)
    )


def _standing(index: ScopeIndex, query: Query, allowed: Mask, strengths: Floats | None) -> list[Ranked]:
    if not len(index.preferences):
        return []
    rows = index.preferences[allowed[index.preferences]]
    wanted = np.zeros_like(allowed)
    wanted[rows] = True
    limit = max(1, int(query.limit * PREFERENCE_SHARE))
    scores = np.zeros(index.size) if strengths is None else strengths.copy()
    scores[rows] += 2 * flagged(index.flags[rows], layout.SAFETY)
    return [item._replace(standing=True) for item in _foremost(index, rows, limit, wanted, scores)]


def _foremost(index: ScopeIndex, rows: Rows, limit: int, allowed: Mask, scores: Floats) -> list[Ranked]:
    """By score, then the most important, then the newest."""
    rows = leading(index, rows, scores[rows], 2 * limit)
    ordered = index.best(rows, scores[rows], None)
    return [Ranked(key, span, 0.0, {}) for _, key, span in first_distinct(index, ordered, limit, allowed)]

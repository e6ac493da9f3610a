"""An agent's work among the hits: the tool calls of a request, and what earlier runs of a job found."""

from itertools import compress

import numpy as np

from ..index import layout
from ..index.arrays import Mask, Rows
from ..index.layout import flagged, label_of
from ..index.scope_index import ScopeIndex
from ..index.work import CALL, FAILED, opening_label
from .evidence import Evidence
from .query import Query, Ranked

_FOLLOWED = 3  # How many of the best hits bring their calls.
_MOST_CALLS, _MOST_RETRIES = 4, 50
_NEARLY = 0.85
_MOST_RUNS = 30  # Most runs of a job may find the same, or nothing.
_SOURCE = layout.FROM_USER | layout.IS_FACT


def with_calls(ranked: list[Ranked], evidence: Evidence) -> list[Ranked]:
    """Puts after the best hit the calls that match as fully as any hit, and after a request those that it led to."""
    index, words = evidence.index, evidence.words
    if not index.postings.has(CALL) or not len(calls := _labelled(index, CALL, evidence.allowed)):
        return ranked
    rows, shares = index.first_rows([each.key for each in ranked]).tolist(), words.share_of(words.held[calls])
    is_full = (shares > 0) & (shares >= _NEARLY * max(shares.max(), words.shares[index.rows_of(rows)].max()))
    brought = {0: index.best(calls[is_full], shares[is_full], _MOST_CALLS // 2).tolist()}
    failed = _labelled(index, FAILED, evidence.allowed)
    for at, row in enumerate(rows[:_FOLLOWED]):
        if index.flags[row] & layout.FROM_USER and (is_own := np.isin(calls, _exchange_of(index, row))).any():
            worth = shares[is_own] + np.isin(calls[is_own], failed)
            brought.setdefault(at, []).extend(index.best(calls[is_own], worth, _MOST_CALLS).tolist())
            break
    known, merged = {each.key: each for each in ranked}, dict[int, Ranked]()
    for at, item in enumerate(ranked):
        for row in [rows[at], *brought.get(at, ())]:
            attempts = _attempts(index, row, evidence.allowed, failed) if row in calls else [row]
            for each in attempts:
                if (key := index.keys.item(each)) not in merged:
                    hit = merged[key] = known.get(key) or Ranked(key, evidence.best_span(each))
                    if hit is not item:
                        hit.score, hit.signals = item.score, {"tool_call": item.score}
                    if each != attempts[-1]:
                        hit.later = [index.keys.item(attempts[-1])]
    return list(merged.values())


def with_runs(ranked: list[Ranked], index: ScopeIndex, query: Query, allowed: Mask) -> list[Ranked]:
    """A run that begins with the message that earlier runs began with is shown what the latest of those found.

    The findings come newest first, after what the user told and stored facts, which a reply may only repeat.
    """
    if not index.postings.has(opening := opening_label(getattr(query.text, "main", query.text))):
        return ranked
    starts = _labelled(index, opening, index.live)
    starts = starts[index.flags[starts] & (_SOURCE | layout.RECALLS) == layout.FROM_USER]
    calls, found = _labelled(index, CALL, allowed), dict[int, int]()  # The newest row of each text.
    for start in index.latest_first(starts)[:_MOST_RUNS].tolist():
        rows = [row for row in _exchange_of(index, start)[::-1].tolist() if allowed[row]]
        for row in [row for row in rows if row not in calls] or rows:
            found.setdefault(index.headers["digest"].item(row), row)
        if len(found) >= query.limit:
            break
    if not (
        keys := index.keys[[*_notes(index, starts, allowed)[: query.limit // 3], *found.values()]].tolist()
    ):
        return ranked
    others = [each for each in ranked if each.key not in keys]
    best = others[: query.limit // 3 or 1]
    told = compress(best, index.flags[index.first_rows([each.key for each in best])] & _SOURCE)
    leading = {key for each in told for key in (each.key, *each.later)}
    first = [each for each in others if each.key in leading]
    score = first[-1].score if first else ranked[0].score if ranked else 1.0
    findings = [Ranked(key, from_run=True).move("earlier_run", score) for key in keys]
    rest = [each for each in others if each.key not in leading]
    return (
        first + findings + [each.move("earlier_run", score) if each.score > score else each for each in rest]
    )


def _labelled(index: ScopeIndex, label: int, allowed: Mask) -> Rows:
    rows, _ = index.postings.find([label])
    return rows[allowed[rows]]


def _exchange_of(index: ScopeIndex, row: int) -> Rows:
    """What the agents said and did after a turn of the user's, up to the next one that is no mere answer."""
    is_later = (index.sessions == index.sessions[row]) & (index.sequence > index.sequence[row])
    rows = index.latest_first((is_later & index.live & (index.spans == 0)).nonzero()[0])[::-1]
    flags = index.flags[rows]
    ends = flags & (layout.FROM_USER | layout.MAY_ANSWER) == layout.FROM_USER
    ends |= index.headers["digest"][rows] == index.headers["digest"][row]
    return rows[~np.logical_or.accumulate(ends) & flagged(flags, layout.FROM_AGENT)]


def _attempts(index: ScopeIndex, row: int, allowed: Mask, failed: Rows) -> list[int]:
    """A call with the one that worked after it, or with the last that failed before it in its session."""
    same = index.latest_first(_labelled(index, index.entries_of(row)[1][1], allowed))[::-1]
    has_failed, places = np.isin(same, failed), index.sequence[same]

    def retry_of(failure: int) -> list[int]:
        """Of the next calls that worked, the first whose arguments are most like this one's."""
        own = set(index.entries_of(failure)[1])

        def likeness(other: int) -> float:
            theirs = set(index.entries_of(other)[1])
            return len(own & theirs) + len(own & theirs) / len(own | theirs)

        later = same[~has_failed & (places > index.sequence[failure])][:_MOST_RETRIES].tolist()
        return [max(later, key=likeness)] if later else []

    if row in failed:
        return [row, *retry_of(row)]
    failures = same[
        has_failed & (places < index.sequence[row]) & (index.sessions[same] == index.sessions[row])
    ]
    return [*[each for each in failures[-_MOST_CALLS:].tolist() if retry_of(each) == [row]][-1:], row]


def _notes(index: ScopeIndex, starts: Rows, allowed: Mask) -> Rows:
    """What agents noted in those of the runs' sessions in which no person said anything else, newest first."""
    sessions, flags = index.headers["session"], index.flags
    is_said = index.live & (flags & _SOURCE == layout.FROM_USER) & (index.spans == 0)
    is_said[starts] = flagged(flags[starts], layout.LASTING)
    unattended = np.setdiff1d(sessions[starts], np.append(sessions[is_said], 0))
    rows = _labelled(index, label_of("source=tool"), allowed)
    is_note = flags[rows] & (layout.IS_FACT | layout.HAS_ID) == layout.IS_FACT
    return index.latest_first(rows[is_note & np.isin(sessions[rows], unattended)])

"""Tool calls among the hits: found through their request, and one that failed together with the one that worked."""

from collections.abc import Callable

import numpy as np

from ..index import layout
from ..index.arrays import Mask, Rows
from ..index.layout import flagged
from ..index.scope_index import ScopeIndex
from ..index.work import CALL, FAILED
from .candidates import Evidence
from .query import Ranked

_FOLLOWED = 3  # How many of the best hits bring their calls.
_MOST_CALLS = 4
_MOST_RETRIES = 50
_NEARLY = 0.85


def with_calls(
    ranked: list[Ranked], evidence: Evidence, allowed: Mask, span_of: Callable[[int], int]
) -> list[Ranked]:
    """Puts after the best hit the calls that match as fully as any hit, and after a request those that it led to."""
    index = evidence.index
    calls = index.postings.find([CALL]).rows
    calls = calls[allowed[calls]].astype(np.intp)
    if not len(calls) or not ranked:
        return ranked
    rows = [index.first_row(item.key) for item in ranked]
    shares = evidence.words.share_of(evidence.words.held_by_turns(calls[None]))[0]
    fullest = max(shares.max(), evidence.words.shares[index.rows_of(rows)].max())
    is_full = (shares > 0) & (shares >= _NEARLY * fullest)
    brought = {0: index.best(calls[is_full], shares[is_full], _MOST_CALLS // 2).tolist()}
    for at, row in enumerate(rows[:_FOLLOWED]):
        is_own = np.isin(calls, exchange_of(index, row)) if index.flags[row] & layout.FROM_USER else False
        if np.any(is_own):
            worth = shares[is_own] + labelled(index, calls[is_own], FAILED)
            brought.setdefault(at, []).extend(index.best(calls[is_own], worth, _MOST_CALLS).tolist())
            break
    known = {item.key: item for item in ranked}
    merged: dict[int, Ranked] = {}
    for at, item in enumerate(ranked):
        for row in [rows[at], *brought.get(at, ())]:
            attempts = _attempts(index, row, calls) if row in calls else [row]
            for each in attempts:
                key = index.keys.item(each)
                hit = known.get(key) or Ranked(key, span_of(each), 0, {})
                if key != item.key:
                    hit = hit._replace(score=item.score, signals=item.signals and {"tool_call": item.score})
                if each != attempts[-1]:
                    hit = hit._replace(later=[index.keys.item(attempts[-1])])
                merged.setdefault(key, hit)
    return list(merged.values())


def exchange_of(index: ScopeIndex, row: int) -> Rows:
    """What the agents said and did after a turn of the user's, up to the next one that is no mere answer."""
    rows = (index.sessions[: index.size] == index.sessions[row]).nonzero()[0]
    rows = rows[index.live[rows] & (index.spans[rows] == 0) & (index.times[rows] >= index.times[row])]
    rows = index.best(rows, index.times[rows], None, by_importance=False)[::-1]
    rows = rows[(rows == row).argmax() + 1 :]
    flags = index.flags[rows]
    ends = flags & (layout.FROM_USER | layout.MAY_ANSWER) == layout.FROM_USER
    ends |= index.headers["digest"][rows] == index.headers["digest"][row]
    return rows[~np.logical_or.accumulate(ends) & flagged(flags, layout.FROM_AGENT)]


def labelled(index: ScopeIndex, rows: Rows, label: int) -> Mask:
    return np.isin(rows, index.postings.find([label]).rows)


def _attempts(index: ScopeIndex, row: int, calls: Rows) -> list[int]:
    """A call with the one that worked after it, or with the last that failed before it in its session."""
    tool = index.entries_of(row)[1][1]
    same = np.intersect1d(index.postings.find([tool]).rows, calls)
    same = index.best(same, index.times[same], None, by_importance=False)[::-1]
    has_failed = labelled(index, same, FAILED)

    def retry_of(failed: int) -> list[int]:
        """Of the next calls that worked, the first whose arguments are most like this one's."""
        after = int((same == failed).argmax())
        own = set(index.entries_of(failed)[1])

        def likeness(other: int) -> float:
            theirs = set(index.entries_of(other)[1])
            return len(own & theirs) + len(own & theirs) / len(own | theirs)

        later = same[after:][~has_failed[after:]][:_MOST_RETRIES].tolist()
        return [max(later, key=likeness)] if later else []

    if has_failed[same == row].any():
        return [row, *retry_of(row)]
    before = int((same == row).argmax())
    failures = same[:before][has_failed[:before] & (index.sessions[same[:before]] == index.sessions[row])]
    mended = [each for each in failures[-_MOST_CALLS:].tolist() if retry_of(each) == [row]]
    return [*mended[-1:], row]

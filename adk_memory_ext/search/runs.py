"""A run that begins with the message that earlier runs began with is shown what the latest of those found."""

import numpy as np

from ..index import layout
from ..index.arrays import Mask
from ..index.layout import flagged, label_of
from ..index.scope_index import ScopeIndex
from ..index.work import CALL, opening_label
from .calls import exchange_of, labelled
from .query import Query, Ranked

_MOST_RUNS = 30  # Most runs of a job may find the same, or nothing.
_SOURCE = layout.FROM_USER | layout.IS_FACT


def with_runs(ranked: list[Ranked], index: ScopeIndex, query: Query, allowed: Mask) -> list[Ranked]:
    """The findings come newest first, after what the user told and stored facts, which a reply may only repeat."""
    starts = index.postings.find([opening_label(getattr(query.text, "main", query.text))]).rows
    starts = starts[
        index.live[starts] & (index.flags[starts] & (_SOURCE | layout.RECALLS) == layout.FROM_USER)
    ]
    if not len(starts):
        return ranked
    found: dict[int, int] = {}  # The newest row of each text.
    runs = (exchange_of(index, row) for row in index.best(starts, index.times[starts], _MOST_RUNS).tolist())
    for rows in (each[allowed[each]][::-1] for each in runs):
        is_call = labelled(index, rows, CALL)
        for row in (rows[~is_call] if not is_call.all() else rows).tolist():
            found.setdefault(index.headers["digest"].item(row), row)
        if len(found) >= query.limit:
            break
    notes = _notes(index, starts.tolist(), allowed)[: query.limit // 3]
    keys = index.keys[[*notes, *found.values()]].tolist()
    if not keys:
        return ranked
    others = [item for item in ranked if item.key not in keys]
    told = [
        item for item in others[: query.limit // 3 or 1] if index.flags[index.first_row(item.key)] & _SOURCE
    ]
    leading = {key for item in told for key in (item.key, *item.later)}
    first = [item for item in others if item.key in leading]
    score = first[-1].score if first else ranked[0].score if ranked else 1.0
    findings = [
        Ranked(key, 0, score, {"earlier_run": score} if query.why else {}, from_run=True) for key in keys
    ]
    return first + findings + [_at_most(item, score) for item in others if item.key not in leading]


def _notes(index: ScopeIndex, starts: list[int], allowed: Mask) -> list[int]:
    """What agents noted in those of the runs' sessions in which no person said anything else, newest first."""
    sessions, flags = index.headers["session"][: index.size], index.flags[: index.size]
    is_said = (
        index.live[: index.size] & (flags & _SOURCE == layout.FROM_USER) & (index.spans[: index.size] == 0)
    )
    is_said[starts] = flagged(flags[starts], layout.LASTING)
    unattended = np.setdiff1d(sessions[starts], np.append(sessions[is_said], 0))
    rows = index.postings.find([label_of("source=tool")]).rows
    rows = rows[allowed[rows] & (flags[rows] & (layout.IS_FACT | layout.HAS_ID) == layout.IS_FACT)]
    rows = rows[np.isin(sessions[rows], unattended)]
    return list(index.best(rows, index.times[rows], None).tolist())


def _at_most(item: Ranked, score: float) -> Ranked:
    if item.score <= score:
        return item
    return item._replace(
        score=score, signals=item.signals and {**item.signals, "earlier_run": score - item.score}
    )

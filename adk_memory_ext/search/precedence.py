"""Two rules of who comes first that no sum of signals can promise."""

import numpy as np

from ..index.arrays import Floats
from ..index.features import ALL_ASKED, FROM_USER, IS_FACT, flagged
from ..index.windows import BEFORE
from .candidates import Candidates

_STEP = 0.01
_CLOSE = 1.5
_MOST_COMPARED = 8


def echo(c: Candidates, totals: Floats) -> Floats | None:
    """What the user stated outranks questions about it, and the agent's later restatements of it.

    Otherwise each recall that is saved again would push its own source further down.
    """
    if c.intent.authors or c.intent.about_agent:
        return None
    asking = c.headers["asked"] == ALL_ASKED
    is_statement = flagged(c.flags, FROM_USER | IS_FACT) & ~asking & (c.own > 0)
    stated = np.where(is_statement, totals, -np.inf)
    best = stated.max()
    above = ((totals >= best) & ~is_statement).nonzero()[0]
    if best == -np.inf or not len(above):
        return None
    source = c.best_of((stated == best).nonzero()[0], totals)
    held, change = c.held[BEFORE], np.zeros(len(totals))
    for place in above[held[above] & held[source] == held[source]].tolist():
        terms, own = c.index.terms_of(c.rows[source]), c.index.terms_of(c.rows[place])
        if asking[place]:
            repeats = held[place] == held[source] or own <= c.intent.terms.keys()
        else:
            is_later = c.headers["time"][place] >= c.headers["time"][source]
            repeats = is_later and 3 * len(own & terms) >= 2 * len(terms)
        if repeats:
            change[place] = best - _STEP - totals[place]
    return change


def update(c: Candidates, totals: Floats) -> Floats | None:
    """Of an author's statements that are alike and score alike, the newest comes first: it may be an update."""
    top = totals.max()
    best = c.best_of((totals == top).nonzero()[0], totals)
    held = c.held[BEFORE]
    alike = (
        (totals >= top - _CLOSE) & (held == held[best]) & (c.headers["time"] >= c.headers["time"][best])
    ).nonzero()[0]
    if len(alike) < 2 or not held[best]:
        return None
    first, terms = c.headers[best], c.index.terms_of(c.rows[best])
    for place in alike[
        c.index.places(c.rows[alike], c.headers["time"][alike], _MOST_COMPARED, by_importance=False)
    ]:
        if place == best:
            break
        if all(c.headers[place][name] == first[name] for name in ("author", "importance", "asked")):
            own = c.index.terms_of(c.rows[place])
            if 3 * len(own & terms) >= len(own | terms):
                change = np.zeros(len(totals))
                change[place] = top + _STEP - totals[place]
                return change
    return None


RULES = (echo, update)

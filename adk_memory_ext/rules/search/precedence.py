"""Two rules of who comes first that no sum of signals can promise."""

import numpy as np

from .candidates import Candidates
from .features import ALL_ASKED, FROM_AGENT, FROM_USER, IS_FACT, flagged
from .index import BEFORE
from .postings import Floats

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
    stated = ((flagged(c.flags, FROM_USER | IS_FACT)) & ~asking & (c.own > 0)).nonzero()[0]
    if not len(stated):
        return None
    best = totals[stated].max()
    if not len(above := (totals >= best).nonzero()[0]) > 1:
        return None
    source = stated[c.index.places(c.rows[stated], totals[stated], 1)[0]]
    terms = c.index.terms_of(c.rows[source])
    later = (c.flags & (FROM_AGENT | IS_FACT) == FROM_AGENT) & (
        c.headers["time"] >= c.headers["time"][source]
    )
    change = np.zeros(len(totals))
    for place in above.tolist():
        if asking[place] or (
            later[place] and 3 * len(c.index.terms_of(c.rows[place]) & terms) >= 2 * len(terms)
        ):
            change[place] = best - _STEP - totals[place]
    return change


def update(c: Candidates, totals: Floats) -> Floats | None:
    """Of an author's statements that are alike and score alike, the newest comes first: it may be an update."""
    close = (totals >= totals.max() - _CLOSE).nonzero()[0]
    if len(close) < 2:
        return None
    close = close[c.index.places(c.rows[close], totals[close], _MOST_COMPARED)]
    held = c.held[BEFORE, close].tolist()
    facts = c.headers[close][["time", "order", "author", "importance", "asked"]].tolist()
    newest = 0
    for place, (time, order, *rest) in enumerate(facts):
        if held[place] == held[0] > 0 and (time, order) > facts[newest][:2] and tuple(rest) == facts[0][2:]:
            first, other = (c.index.terms_of(row) for row in c.rows[close[[0, place]]])
            if 3 * len(first & other) >= len(first | other):
                newest = place
    if not newest:
        return None
    change = np.zeros(len(totals))
    change[close[newest]] = totals[close[0]] + _STEP - totals[close[newest]]
    return change


RULES = (echo, update)

"""Rules of who comes first that no sum of signals can promise. Each gives a change to every candidate's total."""

import numpy as np

from ..index import layout
from ..index.arrays import Floats
from ..index.layout import flagged
from ..index.scope_index import BEFORE
from ..language import Asks
from .candidates import Candidates

STEP = 0.01
"""By how much a rule puts one candidate above or below another."""
WEAK = 8.0
"""A total is a log of odds, so a hit this far below the best is thousands of times less likely to be wanted."""
# From this many texts that differ in their numbers alone, they are a log and not separate news.
_FEWEST_REPEATS = 4
_REPEAT_DROP = 2.5
_BEHIND = 4.0
_MANY_MATCHES = 10  # Among this many, a neighbour has to earn its place anyway.


def repeats(c: Candidates, totals: Floats) -> Floats | None:
    """Near-repeats give way to what was said once, unless the query counts them or singles one out."""
    if c.query.asks & Asks.ALL or len(totals) < _FEWEST_REPEATS:
        return None
    ordered = c.shapes.copy()
    ordered.sort()
    common = ordered[_FEWEST_REPEATS - 1 :][ordered[_FEWEST_REPEATS - 1 :] == ordered[: 1 - _FEWEST_REPEATS]]
    if not len(common):
        return None
    change = np.zeros(len(totals))
    for shape in set(common.tolist()):
        group = (c.shapes == shape) & ~flagged(c.flags, layout.HAS_ID)
        if len(set(c.headers["digest"][group].tolist())) >= _FEWEST_REPEATS:
            change[group & (c.own <= c.own[group].min())] = -_REPEAT_DROP
    return change


def echo(c: Candidates, totals: Floats) -> Floats | None:
    """What the user stated outranks its echoes. Otherwise each recall that is saved would bury its own source."""
    if not np.count_nonzero(c.echoes):
        return None
    sources = c.sources & (c.strengths > 0)
    # With no source, a reply that gives an answer is all there is, and outranks the questions.
    if not sources.any():
        sources = c.echoes & ~flagged(c.flags, layout.RECALLS) & (c.strengths > 0)
        if not sources.any():
            return None
    above = np.maximum(totals - totals[sources].max() + STEP, 0) * (c.echoes & ~sources)
    return np.asarray(np.where(above > 0, -above.max(), 0))


def asker(c: Candidates, totals: Floats) -> Floats | None:
    """In a group, "I" is the one who asks, so their best match comes before what the others said."""
    if not c.evidence.asker or not (anothers := c.index.is_anothers(c.rows, c.evidence.asker)).any():
        return None
    own = totals[c.sources & ~anothers & (c.strengths > 0)]
    return anothers * min(own.max() - STEP - totals[anothers].max(), 0) if len(own) else None


def period_first(c: Candidates, totals: Floats) -> Floats | None:
    """A query that names nothing but a time gets that time's turns before any other."""
    if not c.intent.periods or not c.query.only_time:
        return None
    reach = float(np.ptp(totals)) + STEP
    inside, mentions = c.evidence.dated[c.rows], c.evidence.mentions[c.rows]
    return np.asarray(reach * np.where(mentions, 2 - bool(c.query.asks & Asks.PAST), inside))


def reply(c: Candidates, totals: Floats) -> Floats | None:
    """Where the best match is a request, what it asked for is in the agent's reply, whatever its words."""
    best = int(totals.argmax())
    if c.flags.item(best) & (layout.FROM_USER | layout.LASTING | layout.RECALLS) != layout.FROM_USER:
        return None
    is_reply = (c.rows == c.window[BEFORE + 1, best]) & flagged(c.flags, layout.FROM_AGENT)
    return np.asarray(is_reply * np.maximum(totals[best] - WEAK + STEP - totals, 0))


def framed(c: Candidates, totals: Floats) -> Floats | None:
    """A statement that follows a request to play a role, or the announcement of a text, may not be the user's own."""
    if not c.index.flags_seen & layout.FRAMES or not c.query.asks & Asks.RECALL:
        return None
    follows = flagged(np.bitwise_or.reduce(c.index.flags[c.window[:BEFORE]]), layout.FRAMES)
    is_stated = c.flags & (layout.STATES | layout.SAYS_CHANGE) == layout.STATES
    return np.asarray(-_BEHIND * ((follows & is_stated) | flagged(c.flags, layout.FRAMES)))


def filler(c: Candidates, totals: Floats) -> Floats | None:
    """A neighbour that has nothing in common with the query itself is shown only if it is near the best."""
    if c.intent.authors or np.count_nonzero(c.strengths) >= _MANY_MATCHES:
        return None
    return np.asarray(((c.strengths == 0) & (totals < totals.max() - _BEHIND)) * -_BEHIND)


RULES = (framed, filler, reply, repeats, echo, asker, period_first)

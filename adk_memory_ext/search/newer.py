"""Which later statement, if any, is shown with each of a search's hits."""

from collections.abc import Sequence

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.windows import BEFORE
from ..language import Asks
from .candidates import Candidates
from .changes import LIKELY_CHANGE, SAME_TOPIC, SURE_CHANGE, has_single_topic, later_statements

_LEADING = 3  # These best hits are likely to be the answer, so a weaker tie is enough for them.
# A later candidate matches alike if it has this much of the earlier's match, and scores this near.
_SAME_MATCH, _SAME_MATCH_IF_CHANGED, _NEAR = 0.35, 0.25, 4.0
# Between two later statements, a point of score counts for this much of a tie, down to this far below the hit.
_SCORE, _FAR = 0.6, 8.0


def later_values(
    c: Candidates, totals: Floats, places: Sequence[int], allowed: Mask, *, looks_back: bool
) -> dict[int, int]:
    """The row of a later statement for some of the candidates at `places`, of which the best comes first."""
    is_followed = np.bitwise_or.reduce(c.index.flags[c.window[BEFORE + 1 :, places]]) & layout.SAYS_CHANGE
    leading = () if c.query.asks & Asks.ADVICE else places[:_LEADING]
    stated = [
        place
        for rank, place in enumerate(places)
        if c.flags.item(place) & layout.STATES or is_followed[rank] or not (rank or c.headers["asked"][place])
        # The others need a sure change, which no other ties add up to.
        if place in leading or is_followed[rank] or has_single_topic(c.index, c.rows.item(place))
    ]
    ties = later_statements(c.index, c.rows[stated].tolist(), allowed, SAME_TOPIC) if stated else []
    scores = dict(zip(c.rows.tolist(), totals.tolist(), strict=True)) if any(ties) else {}
    later = {}
    for place, tied in zip(stated, ties, strict=True):
        choices = []
        for strength, when, row in tied:
            behind = min(totals.item(place) - scores.get(row, -np.inf), _FAR)
            least = SURE_CHANGE if place not in leading else SAME_TOPIC if behind <= _NEAR else LIKELY_CHANGE
            is_lesser = c.index.headers["importance"].item(row) < c.headers["importance"].item(place)
            if strength >= (max(least, SURE_CHANGE) if is_lesser else least):
                choices.append((strength - _SCORE * behind, when, row))
        if choices:
            later[place] = max(choices)[-1]
    for place in () if looks_back else leading:
        if c.flags.item(place) & (layout.STATES | layout.HAS_NUMBER) and (
            row := _matching_alike(c, place, totals)
        ):
            later[place] = row
    return later


def _matching_alike(c: Candidates, place: int, totals: Floats) -> int:
    """The row of a later candidate that matches the query as this one does and may have a new value, or 0."""
    held, times, own = c.held[BEFORE], c.headers["time"], c.flags.item(place)
    later = ((totals >= totals[place] - _NEAR) & (times > times[place]) & c.sources).nonzero()[0]
    later = later[c.index.speakers[c.rows[later]] == c.index.speakers[c.rows[place]]]
    if not len(later) or not (whole := c.shares.item(BEFORE, place)):
        return 0
    terms, newer = set(c.index.entries_of(c.rows.item(place))[0]), []
    shares = c.words.share_of(held[later] & held[place]) / whole
    for other, share in zip(later.tolist(), shares.tolist(), strict=True):
        flags, row = c.flags.item(other), c.rows.item(other)
        is_change = bool(flags & layout.SAYS_CHANGE)
        is_record = flags & layout.HAS_ID and not flags & layout.LASTING
        is_lesser = c.headers["importance"].item(other) < c.headers["importance"].item(place)
        if is_record or is_lesser or share < (_SAME_MATCH_IF_CHANGED if is_change else _SAME_MATCH):
            continue
        theirs = set(c.index.entries_of(row)[0]) if share >= 1 else set()
        is_alike = 3 * len(terms & theirs) >= len(terms | theirs)
        if is_change or is_alike or (flags & own & layout.HAS_NUMBER and c.query.asks & Asks.NUMBER):
            when = c.index.place_in_time(row)
            newer.append((is_alike * when[0], totals.item(other) + is_change, when, row))
    return max(newer)[-1] if newer else 0

"""From the candidates' totals to the few hits that are shown, and their order."""

from dataclasses import dataclass, field

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.windows import BEFORE
from ..language import Asks
from .candidates import Candidates
from .changes import LIKELY_CHANGE, frame_of, later_statements
from .distinct import first_distinct
from .intent import within
from .precedence import STEP, WEAK

_MOST_ECHOES, _MOST_REPEATS = 2, 3
_FOLLOWED = 3
"""How many of the best hits are compared with the later candidates that match alike."""
# Such a candidate has this much of the earlier's match, and scores this near.
_SAME_MATCH, _SAME_MATCH_IF_CHANGED, _NEAR = 0.6, 0.35, 4.0
# Shorter texts, such as "room 12" and "room 14", are more often a list than a log.
_SHORTEST_REPEAT = 4
_MAY_CHANGE = layout.STATES | layout.HAS_NUMBER
_ONE_SUBJECT = 6  # A turn with more terms may have been found for something else than what has changed.
_PART = 0.15
_SHORT_ANSWER = 4


@dataclass(slots=True)
class Pick:
    """A hit. `place` is among the candidates, and `moves` has what each rule added to its total since."""

    row: int
    key: int
    total: float
    place: int | None
    later: list["Pick"] = field(default_factory=list)
    moves: dict[str, float] = field(default_factory=dict)

    def move(self, rule: str, total: float) -> None:
        self.moves[rule] = self.moves.get(rule, 0) + total - self.total
        self.total = total


def shortlist(c: Candidates, totals: Floats, limit: int, allowed: Mask) -> list[Pick]:
    picks = _varied(c, totals, limit, allowed)
    if c.query.asks & Asks.PARTS:
        _cover_parts(c, totals, picks, limit)
    if not c.intent.authors:
        _add_later(c, totals, picks, allowed)
    kept = sorted(picks, key=lambda pick: -pick.total)[:limit]
    keys = {pick.key for pick in kept}
    return [pick for pick in kept if all(each.key in keys for each in pick.later)] or kept


def question_before(c: Candidates, pick: Pick) -> int | None:
    """The key of the turn that asked, if this hit is a short answer."""
    if (
        pick.place is None
        or c.headers["terms"].item(pick.place) > _SHORT_ANSWER
        or c.headers["asked"][pick.place]
    ):
        return None
    first = int(c.window[BEFORE - 1, pick.place])
    last = c.index.headers[first + max(int(c.index.headers["passages"][first]) - 1, 0)]
    is_other = (last["flags"] ^ c.flags[pick.place]) & layout.FROM_USER
    return int(c.index.keys[first]) if first and last["asked"] and is_other else None


def _varied(c: Candidates, totals: Floats, limit: int, allowed: Mask) -> list[Pick]:
    """The best that are not weak, with few places for echoes and for near-repeats of what is not the best."""
    if c.intent.periods:  # A copy from another time must not stand in for one of the period.
        allowed = allowed & within(c.index.times[: c.index.size], c.intent.periods)
    for depth in (2 * limit, None):
        places = c.index.places(c.rows, totals, depth)
        rows = c.rows[places]
        scores, echoes, shapes = (
            totals[places].tolist(),
            c.echoes[places].tolist(),
            c.index.shapes[rows].tolist(),
        )
        picks: list[Pick] = []
        seen: dict[int | None, int] = {}
        for at, key, _ in first_distinct(c.index, rows, len(places), allowed):
            if len(picks) == limit or scores[at] < scores[0] - WEAK:
                return picks
            place = places.item(at)
            group = None if echoes[at] else shapes[at]
            seen[group] = count = seen.get(group, 0) + 1
            if count > max(_MOST_ECHOES if echoes[at] else _MOST_REPEATS, limit // 5):
                is_listed = (
                    c.query.asks & Asks.ALL
                    or c.flags[place] & layout.HAS_ID
                    or c.headers["terms"][place] < _SHORTEST_REPEAT
                )
                if group != (None if echoes[0] else shapes[0]) and (echoes[at] or not is_listed):
                    continue
            picks.append(Pick(rows.item(at), key, scores[at], place))
        if len(places) == len(totals) or len(picks) == limit:
            break
    return picks


def _cover_parts(c: Candidates, totals: Floats, picks: list[Pick], limit: int) -> None:
    """In "the road trip or the lens?", the part that was less talked of gets a place among the first too."""
    held = c.held[BEFORE]
    lead = picks[: max(min(limit // 2, _FOLLOWED), 1)]
    covered = int(np.bitwise_or.reduce(held[[pick.place for pick in lead]]))
    usable = np.where(c.sources, totals, -np.inf)
    for term, bit in c.words.bits.items():
        if c.words.parts[term] >= _PART and not covered & bit:
            place = int(np.where(held & bit, usable, -np.inf).argmax())
            if held[place] & bit and usable[place] > -np.inf:
                covered |= int(held[place])
                _pick_of(c, totals, picks, int(c.rows[place])).move("other_part", lead[-1].total - STEP / 2)


P = dict(top=3, weak=2.5, strong=4.5, near=4.0, same=0.45, samec=0.35, alike=3, val=1, plain=2.0, pnear=2.0,first=1)


def _add_later(c: Candidates, totals: Floats, picks: list[Pick], allowed: Mask) -> None:
    looks_back = c.query.asks & (Asks.FORMER | Asks.FIRST) or c.intent.periods
    told = [pick for pick in picks if pick.place is not None and c.sources[pick.place]]
    followed = np.bitwise_or.reduce(c.index.flags[c.window[BEFORE + 1 :]]) & layout.SAYS_CHANGE
    stated = [pick for pick in told if c.flags[pick.place] & layout.STATES or followed[pick.place]]
    tied = later_statements(c.index, [pick.row for pick in stated], allowed, P['plain']) if stated else []
    ties = {pick.row: rows for pick, rows in zip(stated, tied, strict=True)}
    later = {}
    total_of = dict(zip(c.rows.tolist(), totals.tolist()))
    for rank, pick in enumerate(told):
        top = rank < P['top']
        is_advice = c.query.asks & Asks.ADVICE
        own = [t for t in ties.get(pick.row, ()) if t.strength >= (P['weak'] if top and not is_advice else P['strong']) or (top and not is_advice and total_of.get(t.row, -99) >= pick.total - P['pnear'])]
        own.sort(key=lambda t: (t.strength + (total_of.get(t.row, -99) >= pick.total - P['near']), t.place), reverse=True)
        alike = _matching_alike(c, pick.place, totals) if top and not looks_back and c.flags[pick.place] & _MAY_CHANGE else []
        later[pick.row] = (alike or [t.row for t in own[:1]]) if P['first'] else ([t.row for t in own[:1]] or alike)
    # Oldest first, so that a move passes along a chain of changes.
    for pick in sorted(told, key=lambda each: c.index.place_in_time(each.row)):
        for row in later[pick.row]:
            newer = _pick_of(c, totals, picks, row)
            if newer is not pick:
                is_aside = c.index.headers["terms"][pick.row] > _ONE_SUBJECT and not (
                    newer.place is not None and c.strengths[newer.place]
                )
                is_framed = np.bitwise_or.reduce(c.index.flags[c.index.window[row, :BEFORE]]) & layout.FRAMES
                newer.move("later", max(newer.total, pick.total + (-STEP if looks_back or is_aside or is_framed else STEP)))
                pick.later.append(newer)


def _matching_alike(c: Candidates, place: int, totals: Floats) -> list[int]:
    """The speaker's later candidate that matches the query as this one does, and may give a newer value."""
    held, times, own = c.held[BEFORE], c.headers["time"], c.flags.item(place)
    later = ((totals >= totals[place] - P['near']) & (times > times[place]) & c.sources).nonzero()[0]
    if not len(later) or not (whole := c.shares.item(BEFORE, place)):
        return []
    terms, newer = set(c.index.entries_of(c.rows.item(place))[0]), []
    shares = c.words.share_of(held[later] & held[place]) / whole
    for other, share in zip(later.tolist(), shares.tolist(), strict=True):
        flags, row = c.flags.item(other), c.rows.item(other)
        is_change = bool(flags & layout.SAYS_CHANGE)
        is_record = flags & layout.HAS_ID and not flags & layout.LASTING
        is_lesser = c.headers["importance"].item(other) < c.headers["importance"].item(place)
        if is_record or is_lesser or share < (P['samec'] if is_change else P['same']):
            continue
        theirs = set(c.index.entries_of(row)[0])
        is_alike = P['alike'] * len(terms & theirs) >= len(terms | theirs) and share >= 1
        has_value = flags & own & layout.HAS_NUMBER and c.query.asks & Asks.NUMBER
        if not c.query.asks & Asks.ADVICE and (is_change or is_alike or has_value or (P['val']>1 and c.query.asks & Asks.RECALL)):
            order = c.headers["order"].item(other)
            newer.append((is_alike * times.item(other), totals.item(other) + is_change*P.get('cb',1), order, row))
    return [max(newer)[-1]] if newer else []


def _pick_of(c: Candidates, totals: Floats, picks: list[Pick], row: int) -> Pick:
    """The pick of a row's memory, which is added if there is none."""
    digests = c.index.headers["digest"]
    for pick in picks:
        if digests[pick.row] == digests[row]:
            return pick
    at = int(c.rows.searchsorted(row))
    place = at if at < len(c.rows) and c.rows[at] == row else None
    picks.append(Pick(row, int(c.index.keys[row]), 0.0 if place is None else float(totals[place]), place))
    return picks[-1]

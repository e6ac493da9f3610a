"""From the candidates' totals to the few hits that are shown, and their order."""

from dataclasses import dataclass, field

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.windows import BEFORE
from . import changes
from .candidates import Candidates
from .distinct import first_distinct
from .precedence import STEP
from .wording import Asks

# A total is a log of odds, so a hit this far below the best is hundreds of times less likely to be wanted.
_WEAK = 7.0
_MOST_ECHOES, _MOST_REPEATS = 2, 3
_FOLLOWED = 3
"""How many of the best hits are compared with later statements by their words. All are by their claims."""
# Shorter texts, such as "room 12" and "room 14", are more often a list than a log.
_SHORTEST_REPEAT = 4
_PART = 0.15
_SHORT_ANSWER = 4


@dataclass(slots=True)
class Pick:
    """A hit. `place` is among the candidates, and `moves` has what each rule added to its total since."""

    row: int
    key: int
    total: float
    place: int | None
    outdated: bool = False
    moves: dict[str, float] = field(default_factory=dict)

    def move(self, rule: str, total: float) -> None:
        self.moves[rule] = self.moves.get(rule, 0) + total - self.total
        self.total = total


def shortlist(c: Candidates, totals: Floats, limit: int, allowed: Mask, visible: Mask) -> list[Pick]:
    """`visible` rows may show a hit to be out of date, although only the `allowed` ones may be hits."""
    picks = _varied(c, totals, limit, allowed)
    if c.intent.asks & Asks.PARTS:
        _cover_parts(c, totals, picks, limit)
    if not c.intent.authors:
        _follow_changes(c, totals, picks, allowed, visible)
    return sorted(picks, key=lambda pick: -pick.total)[:limit]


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
            if len(picks) == limit or scores[at] < scores[0] - _WEAK:
                return picks
            place = places.item(at)
            group = None if echoes[at] else shapes[at]
            seen[group] = count = seen.get(group, 0) + 1
            if count > max(_MOST_ECHOES if echoes[at] else _MOST_REPEATS, limit // 5):
                is_listed = (
                    c.intent.asks & Asks.ALL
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
    held = c.held[BEFORE].copy()
    if c.topic_matches:
        held |= c.topic_matches.terms_met(c.rows)
    lead = picks[: max(min(limit // 2, _FOLLOWED), 1)]
    covered = int(np.bitwise_or.reduce(held[[pick.place for pick in lead]]))
    usable = np.where(c.sources, totals, -np.inf)
    for term, bit in c.words.bits.items():
        if c.words.parts[term] >= _PART and not covered & bit:
            place = int(np.where(held & bit, usable, -np.inf).argmax())
            if held[place] & bit and usable[place] > -np.inf:
                covered |= int(held[place])
                _pick_of(c, totals, picks, int(c.rows[place])).move("other_part", lead[-1].total - STEP / 2)


def _follow_changes(c: Candidates, totals: Floats, picks: list[Pick], allowed: Mask, visible: Mask) -> None:
    """A later statement on the same subject comes along, just above the earlier, unless the query looks back."""
    looks_back = c.intent.asks & (Asks.FORMER | Asks.FIRST) or c.intent.periods
    is_corrected = bool(np.bitwise_or.reduce(c.flags) & layout.CORRECTS)
    replaced: dict[int, list[Pick]] = {}
    for rank, pick in enumerate(picks.copy()):
        place = pick.place
        if place is None or not c.sources[place]:
            continue
        flags = c.flags.item(place)
        later = (
            changes.by_claim(c, pick.row, visible)
            if flags >> layout.CLAIMS_SHIFT & layout.COUNT_MASK
            else None
        )
        if not later and is_corrected and flags & layout.FROM_USER:
            later = changes.by_correction(c, place, visible)
        if not later and rank < _FOLLOWED and not looks_back:
            later = changes.by_likeness(c, place, totals)
        if not later:
            continue
        pick.outdated = later.replaces
        if later.replaces:
            replaced.setdefault(later.row, []).append(pick)
        if allowed[later.row]:
            newer = _pick_of(c, totals, picks, later.row)
            if not looks_back:
                newer.move("update", max(newer.total, pick.total + STEP))
                continue
            if later.replaces and c.intent.asks & Asks.FORMER:
                pick.move("former", max(pick.total, newer.total + STEP))
            newer.move("update", max(newer.total, pick.total - STEP))
    # Several earlier values of one thing share their places out again, the latest first.
    for earlier in replaced.values() if not c.intent.asks & Asks.FIRST else ():
        places = [total + at * STEP / 100 for at, total in enumerate(sorted(pick.total for pick in earlier))]
        for pick, total in zip(
            sorted(earlier, key=lambda each: c.index.times[each.row]), places, strict=True
        ):
            pick.move("update", total)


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

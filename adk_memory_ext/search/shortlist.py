"""From the candidates' totals to the few hits that are shown, and their order."""

from dataclasses import dataclass, field

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.windows import BEFORE
from ..language import Asks
from ..model.trace import Reason
from .candidates import Candidates
from .distinct import first_distinct
from .intent import within
from .newer import later_values
from .precedence import STEP, WEAK

_MOST_ECHOES, _MOST_REPEATS = 2, 3
_LEADING = 3
# Shorter texts, such as "room 12" and "room 14", are more often a list than a log.
_SHORTEST_REPEAT = 4
_ONE_SUBJECT = 6  # A turn with more terms may have been found for something else than what has changed.
_MEANING_SPREAD = 3.0  # By this much more do totals differ when meaning is one of the signals.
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


Passed = list[tuple[Pick, Reason]]


def shortlist(
    c: Candidates, totals: Floats, limit: int, allowed: Mask, passed: Passed | None = None
) -> list[Pick]:
    """If `passed` is given, every other candidate is added to it, with the reason."""
    picks = _varied(c, totals, limit, allowed, passed)
    if c.query.asks & Asks.PARTS:
        _cover_parts(c, totals, picks, limit)
    if not c.intent.authors or np.count_nonzero(c.flags & layout.HAS_SPEAKER):
        _add_later(c, totals, picks, allowed)
    kept = sorted(picks, key=lambda pick: -pick.total)[:limit]
    keys = {pick.key for pick in kept}
    shown = [pick for pick in kept if all(each.key in keys for each in pick.later)] or kept
    if passed is not None:
        passed += [(pick, "without_later" if pick.key in keys else "beyond_limit") for pick in picks]
        known = {pick.key for pick, _ in passed}
        # What is left are the copies that `first_distinct` merged. Of a memory's passages, the best comes last.
        for place in totals.argsort().tolist():
            if (key := c.index.keys.item(row := c.rows.item(place))) not in known:
                passed.append((Pick(row, key, totals.item(place), place), "repeat"))
        keys = {pick.key for pick in shown}
        passed[:] = [each for each in passed if each[0].key not in keys]
    return shown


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


def _varied(c: Candidates, totals: Floats, limit: int, allowed: Mask, passed: Passed | None) -> list[Pick]:
    """The best that are not weak, with few places for echoes and for near-repeats of what is not the best."""
    if c.intent.periods:  # A copy from another time must not stand in for one of the period.
        allowed = allowed & within(c.index.times[: c.index.size], c.intent.periods)
    for depth in (2 * limit, None) if passed is None else (None,):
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
            place, is_weak = places.item(at), scores[at] < scores[0] - WEAK - _MEANING_SPREAD * bool(c.near)
            pick = Pick(rows.item(at), key, scores[at], place)
            if is_weak or len(picks) == limit:
                if passed is None:
                    return picks
                passed.append((pick, "too_weak" if is_weak else "beyond_limit"))
                continue
            group = None if echoes[at] else shapes[at]
            seen[group] = count = seen.get(group, 0) + 1
            if count > max(_MOST_ECHOES if echoes[at] else _MOST_REPEATS, limit // 5):
                is_listed = (
                    c.query.asks & Asks.ALL
                    or c.flags[place] & layout.HAS_ID
                    or c.headers["terms"][place] < _SHORTEST_REPEAT
                )
                if group != (None if echoes[0] else shapes[0]) and (echoes[at] or not is_listed):
                    if passed is not None:
                        passed.append((pick, "repeat"))
                    continue
            picks.append(pick)
        if len(places) == len(totals) or len(picks) == limit:
            break
    return picks


def _cover_parts(c: Candidates, totals: Floats, picks: list[Pick], limit: int) -> None:
    """In "the road trip or the lens?", the part that was less talked of gets a place among the first too."""
    held = c.held[BEFORE]
    lead = picks[: max(min(limit // 2, _LEADING), 1)]
    covered = int(np.bitwise_or.reduce(held[[pick.place for pick in lead]]))
    usable = np.where(c.sources, totals, -np.inf)
    for term, bit in c.words.bits.items():
        if c.words.parts[term] >= _PART and not covered & bit:
            place = int(np.where(held & bit, usable, -np.inf).argmax())
            if held[place] & bit and usable[place] > -np.inf:
                covered |= int(held[place])
                _pick_of(c, totals, picks, int(c.rows[place])).move("other_part", lead[-1].total - STEP / 2)


def _add_later(c: Candidates, totals: Floats, picks: list[Pick], allowed: Mask) -> None:
    """A later statement on the same subject comes along, just above the earlier.

    It goes just below if the query looks back, if it may have been said in a role, if it is beside the point, or if
    it expires and the earlier does not.
    """
    index, looks_back = c.index, bool(c.query.asks & (Asks.FORMER | Asks.FIRST) or c.intent.periods)
    told = {pick.place: pick for pick in picks if pick.place is not None and c.sources[pick.place]}
    later = later_values(c, totals, [*told], allowed, looks_back=looks_back)
    # Oldest first, so that a move passes along a chain of changes.
    for place in sorted(later, key=lambda each: index.place_in_time(c.rows.item(each))):
        pick, newer = told[place], _pick_of(c, totals, picks, later[place])
        if newer is not pick:
            is_matched = newer.place is not None and (
                c.own[newer.place] or (c.topics and c.topics.named[newer.place])
            )
            is_aside = not is_matched and (
                c.headers["terms"][place] > _ONE_SUBJECT or c.headers["passages"][place] > 1
            )
            is_aside = is_aside or index.headers["expires"][newer.row] < c.headers["expires"][place] == np.inf
            before = np.bitwise_or.reduce(index.flags[index.window[newer.row, :BEFORE]])
            is_framed = before & layout.FRAMES and not index.flags[newer.row] & layout.SAYS_CHANGE
            newer.move(
                "later",
                max(newer.total, pick.total + (-STEP if looks_back or is_aside or is_framed else STEP)),
            )
            pick.later.append(newer)
    # Several earlier values of one thing share their places out again, the latest first.
    for row in set(later.values()) if not c.query.asks & Asks.FIRST else ():
        earlier = [told[place] for place in later if later[place] == row and c.flags[place] & layout.LASTING]
        places = sorted(pick.total for pick in earlier)
        for pick, total in zip(
            sorted(earlier, key=lambda each: index.place_in_time(each.row)), places, strict=True
        ):
            pick.move("later", total)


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

"""From the candidates' totals to the few hits that are shown, and their order."""

from collections import Counter

import numpy as np

from ..index import layout
from ..index.arrays import Floats
from ..index.scope_index import BEFORE
from ..language import Asks
from ..model.trace import Reason
from .candidates import Candidates
from .changes import LIKELY_CHANGE, SAME_TOPIC, SURE_CHANGE, later_statements
from .distinct import distinct, use_newest_copies
from .precedence import STEP, WEAK
from .query import Ranked

_MOST_ECHOES, _MOST_REPEATS = 2, 3
_LEADING = 3  # These best hits are likely to be the answer, so a weaker tie is enough for them.
# Shorter texts, such as "room 12" and "room 14", are more often a list than a log.
_SHORTEST_REPEAT = 4
_ONE_SUBJECT = 6  # A turn with more terms may have been found for something else than what has changed.
_MEANING_SPREAD = 3.0  # By this much more do totals differ when meaning is one of the signals.
_PART = 0.15
# A later candidate matches alike if it has this much of the earlier's match, and scores this near.
_SAME_MATCH, _SAME_MATCH_IF_CHANGED, _NEAR = 0.35, 0.25, 4.0
# Between two later statements, a point of score counts for this much of a tie, down to this far below the hit.
_SCORE, _FAR = 0.6, 8.0


class Shortlist:
    """Picks the hits. Each has its total for a score, and for signals what has moved it since.

    Attributes:
        shown: The hits, best first.
    """

    def __init__(self, c: Candidates, totals: Floats, limit: int) -> None:
        self._c, self._totals = c, totals
        self._order = (-totals).argsort(kind="stable")
        self._floor = totals.item(self._order.item(0)) - WEAK - _MEANING_SPREAD * bool(c.near)
        self._reasons: dict[int, Reason] = {}
        self._picks = self._varied(limit)
        if c.query.asks & Asks.PARTS:
            self._cover_parts(self._picks[: max(min(limit // 2, _LEADING), 1)])
        if not c.intent.authors or np.count_nonzero(c.flags & layout.HAS_SPEAKER):
            self._add_later()
        kept = sorted(self._picks, key=lambda pick: -pick.score)[:limit]
        keys = {pick.key for pick in kept}
        self._reasons |= {pick.key: "without_later" for pick in kept if not keys.issuperset(pick.later)}
        self.shown = [pick for pick in kept if pick.key not in self._reasons] or kept

    def passed(self) -> list[tuple[Ranked, Reason]]:
        """Every other memory that was scored, and why it is not shown."""
        firsts = set(self._order[[*distinct(self._c.index, self._c.rows[self._order])]].tolist())
        picks = {pick.key: pick for pick in self._picks}
        passed: dict[int, tuple[Ranked, Reason]] = {
            key: (pick, "beyond_limit") for key, pick in picks.items()
        }
        for pick in map(self._pick_at, self._order.tolist()):
            is_copy = pick.place not in firsts or any(each.row == pick.row for each in self._picks)
            weak: Reason = "too_weak" if pick.score < self._floor else "beyond_limit"
            passed.setdefault(pick.key, (pick, "repeat" if is_copy else weak))
        shown = {pick.key for pick in self.shown}
        return [
            (pick, self._reasons.get(key, why)) for key, (pick, why) in passed.items() if key not in shown
        ]

    def _pick_at(self, place: int) -> Ranked:
        row = self._c.rows.item(place)
        return Ranked(self._c.index.keys.item(row), 0, self._totals.item(place), row=row, place=place)

    def _pick_of(self, row: int) -> Ranked:
        """The pick of a row's memory, which is added if there is none."""
        index, digests = self._c.index, self._c.index.headers["digest"]
        for pick in self._picks:
            if digests.item(pick.row) == digests.item(row):
                return pick
        places = (self._c.rows == row).nonzero()[0].tolist()
        self._picks.append(self._pick_at(*places) if places else Ranked(index.keys.item(row), row=row))
        self._reasons.pop(self._picks[-1].key, None)
        return self._picks[-1]

    def _varied(self, limit: int) -> list[Ranked]:
        """The best that are not weak, with few places for echoes and for near-repeats of what is not the best."""
        c, picks = self._c, []
        seen: Counter[int | None] = Counter()
        for place in map(self._order.item, distinct(c.index, c.rows[self._order])):
            if (pick := self._pick_at(place)).score < self._floor:
                break
            group = None if c.echoes.item(place) else c.shapes.item(place)
            seen[group] = count = seen.get(group, 0) + 1
            if count > max(_MOST_ECHOES if group is None else _MOST_REPEATS, limit // 5):
                is_short = c.headers["terms"][place] < _SHORTEST_REPEAT
                is_listed = c.query.asks & Asks.ALL or c.flags[place] & layout.HAS_ID or is_short
                if group != next(iter(seen)) and (group is None or not is_listed):
                    self._reasons[pick.key] = "repeat"
                    continue
            picks.append(pick)
            if len(picks) == limit:
                break
        # A copy from another time must not stand in for one of the period.
        allowed = c.evidence.allowed & c.evidence.dated if c.intent.periods else c.evidence.allowed
        use_newest_copies(c.index, picks, allowed)
        return picks

    def _cover_parts(self, lead: list[Ranked]) -> None:
        """When a query asks two things, the one that was less talked of gets a place among the first too."""
        c, held = self._c, self._c.held[BEFORE]
        covered = int(np.bitwise_or.reduce(held[[pick.place for pick in lead]]))
        for term, bit in c.words.bits.items():
            if c.words.parts[term] >= _PART and not covered & bit:
                for place in self._order[(c.sources & (held & bit > 0))[self._order]][:1].tolist():
                    covered |= held.item(place)
                    self._pick_of(c.rows.item(place)).move("other_part", lead[-1].score - STEP / 2)

    def _add_later(self) -> None:
        """A later statement on the same subject comes along, just above the earlier.

        It goes just below if the query looks back, if it may have been said in a role, if it is beside the point, or
        if it expires and the earlier does not.
        """
        c, index = self._c, self._c.index
        looks_back = bool(c.query.asks & (Asks.FORMER | Asks.FIRST) or c.intent.periods)
        told = {
            pick.place: pick for pick in self._picks if pick.place is not None and c.sources.item(pick.place)
        }
        leading = [] if c.query.asks & Asks.ADVICE else [*told][:_LEADING]
        later = self._tied([*told], leading)
        later |= {place: row for place in leading if not looks_back and (row := self._matching_alike(place))}
        # Oldest first, so that a move passes along a chain of changes.
        places = sorted(later, key=lambda place: index.sequence.item(told[place].row))
        for place in places:
            pick, newer = told[place], self._pick_of(later[place])
            if newer is not pick:
                step = -STEP if looks_back or self._is_aside(place, newer) else STEP
                pick.later = [newer.move("later", max(newer.score, pick.score + step)).key]
        # Several earlier values of one thing share their places out again, the latest first.
        for row in () if c.query.asks & Asks.FIRST else set(later.values()):
            earlier = [
                told[each] for each in places if later[each] == row and c.flags.item(each) & layout.LASTING
            ]
            for pick, score in zip(earlier, sorted(pick.score for pick in earlier), strict=True):
                pick.move("later", score)

    def _is_aside(self, place: int, newer: Ranked) -> bool:
        c, index, earlier = self._c, self._c.index, self._c.headers[place]
        is_matched = newer.place is not None and (
            c.own[newer.place] or (c.topics and c.topics.named[newer.place])
        )
        if not is_matched and (earlier["terms"] > _ONE_SUBJECT or earlier["passages"] > 1):
            return True
        before = index.flags[index.window[newer.row, :BEFORE]] if index.flags_seen & layout.FRAMES else ()
        is_framed = (
            any(each & layout.FRAMES for each in before) and not index.flags[newer.row] & layout.SAYS_CHANGE
        )
        return bool(is_framed or index.headers["expires"][newer.row] < earlier["expires"] == np.inf)

    def _tied(self, places: list[int], leading: list[int]) -> dict[int, int]:
        """The row of a later statement for some of the candidates at `places`, of which the best comes first."""
        c, index = self._c, self._c.index
        after = np.bitwise_or(*index.flags[c.window[BEFORE + 1 :, places]]).tolist()
        stated = [
            place
            for at, place in enumerate(places)
            if c.flags.item(place) & layout.STATES
            or after[at] & layout.SAYS_CHANGE
            or not (at or c.headers["asked"].item(place))
        ]
        least = np.array([SAME_TOPIC if place in leading else SURE_CHANGE for place in stated])
        ties = later_statements(index, c.rows[stated], c.evidence.allowed, least) if stated else None
        if not ties or not len(ties.later):
            return {}
        scores = dict(zip(c.rows.tolist(), self._totals.tolist(), strict=True))
        importance = index.headers["importance"].item
        best: dict[int, tuple[float, int]] = {}
        for at, row, strength in zip(*(column.tolist() for column in ties), strict=True):
            place = stated[at]
            if strength < SURE_CHANGE and importance(row) < importance(c.rows.item(place)):
                continue
            behind = min(self._totals.item(place) - scores.get(row, -np.inf), _FAR)
            worth = strength - _SCORE * behind
            if (behind <= _NEAR or strength >= LIKELY_CHANGE) and worth >= best.get(place, (worth,))[0]:
                best[place] = worth, row
        return {place: row for place, (_, row) in best.items()}

    def _matching_alike(self, place: int) -> int:
        """The row of a later candidate that matches the query as this one does and may have a new value, or 0."""
        c, index, totals = self._c, self._c.index, self._totals
        held, times, own, row = c.held[BEFORE], c.headers["time"], c.flags.item(place), c.rows.item(place)
        if not own & (layout.STATES | layout.HAS_NUMBER) or not held.item(place):
            return 0
        shares = c.words.share_of(held & held.item(place))
        is_rival = (totals >= totals.item(place) - _NEAR) & (times > times.item(place)) & c.sources
        newer, terms = [], set(index.entries_of(row)[0])
        for other in (
            (is_rival & (shares >= _SAME_MATCH_IF_CHANGED * shares.item(place))).nonzero()[0].tolist()
        ):
            flags, later, share = (
                c.flags.item(other),
                c.rows.item(other),
                shares.item(other) / shares.item(place),
            )
            is_change = bool(flags & layout.SAYS_CHANGE)
            is_alike = share >= 1 and _are_alike(terms, set(index.entries_of(later)[0]))
            has_number = (
                share >= _SAME_MATCH and flags & own & layout.HAS_NUMBER and c.query.asks & Asks.NUMBER
            )
            is_record = flags & (layout.HAS_ID | layout.LASTING) == layout.HAS_ID
            if (is_change or is_alike or has_number) and not is_record:
                is_lesser = c.headers["importance"][other] < c.headers["importance"][place]
                if not is_lesser and index.speakers[later] == index.speakers[row]:
                    when = is_alike * times.item(other)
                    newer.append((when, totals.item(other) + is_change, index.sequence.item(later), later))
        return max(newer)[-1] if newer else 0


def _are_alike(terms: set[int], others: set[int]) -> bool:
    return 3 * len(terms & others) >= len(terms | others)

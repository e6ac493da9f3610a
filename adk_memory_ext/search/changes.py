"""Finds the later statement that changes an earlier one. Nothing is deleted on such a guess, only put in order."""

from collections.abc import Iterable
from typing import NamedTuple

from ..index import layout
from ..index.arrays import Floats, Mask
from ..index.scope_index import ScopeIndex
from ..index.windows import BEFORE
from .candidates import Candidates
from .wording import Asks

# A later statement is on the same subject if it has this much of the earlier's match, and scores this near.
_SAME_MATCH, _SAME_MATCH_IF_CHANGED, _NEAR = 0.6, 0.35, 4.0
_MOST_COMPARED = 6
_MAIN_TOPIC = 0.15
_VALUES = layout.HAS_NUMBER | layout.HAS_NAME


class Successor(NamedTuple):
    """A later row on the same subject. It `replaces` the earlier if that is surely out of date."""

    row: int
    replaces: bool


def current_claims(index: ScopeIndex, subject: int, rows: Iterable[int]) -> list[int]:
    """Of the rows with a claim on one subject, newest first, those whose value no later one has replaced."""
    kept, values = [], set()
    is_replaced = False
    for row in rows:
        value = index.claims_of(row)[subject]
        if not is_replaced:
            values.add(value | layout.REPLACES)
        if value | layout.REPLACES in values:
            kept.append(row)
        is_replaced |= bool(value & layout.REPLACES)
    return kept


def by_claim(c: Candidates, row: int, visible: Mask) -> Successor | None:
    """The newest claim on a subject of this row's, if it gives another value."""
    index = c.index
    claims = index.claims_of(row)
    asked = claims.keys() & {layout.subject_label(topic) for topic in c.intent.topics}
    for subject in sorted(asked or claims):
        rows = index.postings.find([subject]).rows
        rows = rows[visible[rows] & (index.times[rows] >= index.times[row])]
        if len(rows) < 2:
            continue
        rows = index.best(rows, index.times[rows], _MOST_COMPARED, by_importance=False)
        later = [
            each for each in rows[~index.in_character(rows)].tolist() if subject in index.claims_of(each)
        ]
        later = later[: later.index(row)] if row in later else later
        if later and (index.claims_of(later[0])[subject] ^ claims[subject]) > layout.REPLACES:
            is_current = row in current_claims(index, subject, [*later, row])
            # "I'm Dana and I live in Oslo" is not out of date as an answer to "What's my name?".
            if asked or len(claims) == 1 or not c.intent.topics:
                return Successor(later[0], not is_current)
    return None


def by_correction(c: Candidates, place: int, visible: Mask) -> Successor | None:
    """The speaker's next turn, if it begins "scratch that" or the like and gives a value of the same sort."""
    for row in c.window[BEFORE + 1 :, place].tolist():
        flags = int(c.index.headers["flags"][row])
        if flags & layout.FROM_USER and visible[row]:
            return (
                Successor(row, True) if flags & layout.CORRECTS and flags & c.flags[place] & _VALUES else None
            )
    return None


def by_likeness(c: Candidates, place: int, totals: Floats) -> Successor | None:
    """A later candidate that matches as this one does: the newest that is like it, or the best with a new value."""
    later = _later_matches(c, place, totals)
    if not later:
        return None
    held, asks, importance = c.held[BEFORE], c.intent.asks, c.headers["importance"]
    terms, own = c.index.terms_of(c.rows[place]), c.flags.item(place)
    newer: list[tuple[float, int]] = []
    for other in later:
        flags, row = c.flags.item(other), c.rows.item(other)
        is_record = flags & layout.HAS_ID and not flags & layout.LASTING
        if is_record or importance[other] < importance[place]:
            continue
        theirs = c.index.terms_of(row)
        common, has_numbers = len(terms & theirs), flags & own & layout.HAS_NUMBER
        is_alike = 3 * common >= len(terms | theirs) and held[other] & held[place] == held[place]
        is_change = bool(flags & layout.CORRECTS or (flags & layout.SAYS_CHANGE and flags & own & _VALUES))
        is_newer = asks & Asks.CURRENT or (has_numbers and asks & (Asks.NUMBER | Asks.TIME))
        if is_change or (
            not asks & Asks.ADVICE and (is_alike or is_newer or _changes_topic(c, place, other))
        ):
            is_same = (
                is_alike or flags & layout.CORRECTS or (has_numbers and common >= max(2, len(theirs) / 3))
            )
            replaces = bool(is_change and is_same and not own & layout.TELLS_PAST and common < len(terms))
            if is_alike or replaces:
                return Successor(row, replaces)
            newer.append((totals[other] + is_change, row))
    return Successor(max(newer, key=lambda pair: pair[0])[1], False) if newer else None


def _later_matches(c: Candidates, place: int, totals: Floats) -> list[int]:
    """The places of the speaker's later statements that score near this one and match alike, newest first."""
    held, times = c.held[BEFORE], c.headers["time"]
    if c.intent.periods:
        return []
    later = ((totals >= totals[place] - _NEAR) & (times > times[place]) & c.sources).nonzero()[0]
    if not len(later):
        return []
    own, whole = c.flags.item(place), c.shares.item(BEFORE, place)
    shares = c.words.share_of(held[later] & held[place])
    near = []
    for other, share, flags in zip(later.tolist(), shares.tolist(), c.flags[later].tolist(), strict=True):
        is_change = flags & layout.SAYS_CHANGE
        is_near = share >= whole * (_SAME_MATCH_IF_CHANGED if is_change else _SAME_MATCH) > 0
        if (is_near or (is_change and _changes_topic(c, place, other))) and not (
            flags ^ own
        ) & layout.OF_OTHERS:
            near.append((times.item(other), c.headers["order"].item(other), other))
    return [other for _, _, other in sorted(near, reverse=True)[:_MOST_COMPARED]]


def _changes_topic(c: Candidates, place: int, other: int) -> bool:
    """With no word in common, the query's own topic can tie two statements: "I play tennis", "I switched to padel"."""
    if not c.topics or not c.flags[other] & layout.SAYS_CHANGE or not c.flags[other] & layout.SAYS_I:
        return False
    named, told = c.topics.named, c.topics.told
    return bool(min(named[place], named[other]) >= _MAIN_TOPIC and told[other] >= told[place] - 1)

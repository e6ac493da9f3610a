"""Finds the later statements on an earlier one's subject. They are shown together, and the model judges."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..index import layout
from ..index.arrays import Mask
from ..index.scope_index import ScopeIndex
from ..index.windows import BEFORE
from ..language import topic_names, topics_that_are

# What ties a later statement to an earlier one adds up.
_RARE_WORD, _TOPIC, _NARROW_TOPIC, _SINGLE_TOPIC, _NEXT_TURN, _CHANGE = 1.0, 0.5, 1.0, 2.0, 1.0, 1.5
SAME_SUBJECT, SAME_TOPIC, LIKELY_CHANGE, SURE_CHANGE = 1.0, 2.0, 2.5, 5.0

_MOST_HOLDERS = 300  # A word or a topic in more passages than this is not looked up.
_FEW = 6  # A word is rare, and a topic narrow, in this many statements or in a hundredth of them all.
_NEWEST = 12
_SHORT_REMARK = 7  # In terms.
_MAY_TELL = layout.STATES | layout.MAY_ANSWER


class Tie(NamedTuple):
    """How closely a later row is tied to an earlier one. The closest sorts last, and of equals the newest."""

    strength: float
    place: tuple[float, int, int]
    row: int


_Holders = tuple[bool, list[float], list[int]]
"""Whether there are few, and the times and the rows of the newest, in order."""


def later_statements(index: ScopeIndex, rows: Sequence[int], allowed: Mask, least: float) -> list[list[Tie]]:
    """For each row, its speaker's later ones that are tied to it by at least `least`, the closest first."""
    subjects = [_subject_of(index, row) for row in rows]
    holders = _holders(index, set().union(*subjects), allowed)
    flags, digests, found = index.flags, index.headers["digest"], []
    for row, subject in zip(rows, subjects, strict=True):
        words: dict[int, float] = defaultdict(float)
        topics: dict[int, float] = defaultdict(float)
        time, order, _ = index.place_in_time(row)
        speaker = index.speakers.item(row)
        for entry in holders[speaker].keys() & subject:
            is_few, times, holding = holders[speaker][entry]
            later = holding[bisect_left(times, time) :]
            if entry & layout.LABEL:
                tie = _SINGLE_TOPIC if _topics()[entry] else _NARROW_TOPIC if is_few else _TOPIC
                topics.update({each: tie for each in later if tie > topics.get(each, 0)})
            else:
                for each in later:
                    words[each] = 2 * _RARE_WORD if each in words else _RARE_WORD
        next_turns = [
            each
            for each in index.window[row - index.spans.item(row), BEFORE + 1 :].tolist()
            if flags.item(each) & layout.SAYS_CHANGE
            and allowed[each]
            and index.speakers.item(each) == speaker
        ]
        for each in next_turns:
            topics[each] += _NEXT_TURN
        ties = []
        # On health, any short remark with the same rare word may matter.
        telling = _MAY_TELL if flags.item(row) & layout.SAFETY else layout.STATES
        for each in [each for each in {*words, *topics} if flags.item(each) & telling]:
            own, word, topic = flags.item(each), words.get(each, 0), topics.get(each, 0)
            is_close = word or topic >= _SINGLE_TOPIC or each in next_turns
            # Any fact with a key counts as a change, but not of everything in its wider topic.
            is_change = own & layout.SAYS_CHANGE and (is_close or not own & layout.IS_FACT)
            # What is not surely lasting needs more than one word in common, unless it has few or is a change.
            is_about = word and (topic or index.headers["terms"].item(each) <= _SHORT_REMARK)
            is_told = own & layout.LASTING or is_about or (is_change and is_close)
            if is_told and (tie := word + topic + _CHANGE * bool(is_change)) >= least:
                when = index.place_in_time(each)
                if when[:2] > (time, order) and digests.item(each) != digests.item(row):
                    ties.append(Tie(tie, when, each))
        found.append(sorted(ties, reverse=True))
    return found


def has_single_topic(index: ScopeIndex, row: int) -> bool:
    return any(map(_topics().get, _subject_of(index, row)))


def frame_of(index: ScopeIndex, row: int) -> list[int]:
    """The latest earlier turn of its session that asked for a role to be played, or announced a text, if any."""
    session = index.sessions.item(row)
    if not session or session not in (sessions := index.sessions[index.frames]).tolist():
        return []
    earlier = index.frames[(sessions == session) & (index.times[index.frames] < index.times[row])]
    earlier = earlier[index.speakers[earlier] == index.speakers[row]]
    return sorted(earlier.tolist(), key=index.place_in_time)[-1:]


def _subject_of(index: ScopeIndex, row: int) -> set[int]:
    """The terms of a row's statements, and the labels of their topics."""
    terms, labels = index.entries_of(row)
    known, without_level = _topics(), -len(layout.TOPIC_LEVELS)
    topics = [label for label in labels if label & without_level in known]
    told = [label for label in topics if label & layout.STATED] or topics
    return {term for term in terms if not term & layout.ASKED} | {label & without_level for label in told}


def _holders(index: ScopeIndex, entries: set[int], allowed: Mask) -> dict[int, dict[int, _Holders]]:
    """For each speaker, the statements that have each topic, and each term if it is rare."""
    wanted = np.array(sorted(entries), np.uint32)
    is_topic = wanted >= layout.LABEL
    probes = np.concatenate(
        [wanted[~is_topic], wanted[is_topic] | layout.STATED, wanted[is_topic] | layout.CHANGED]
    )
    # Postings of dead rows are counted too, so this only saves work, and the live ones decide.
    counts = index.postings.counts(probes)
    is_shared = counts > (probes < layout.LABEL)  # A term's first posting is that of the row which asks.
    probes = probes[is_shared & (counts <= _MOST_HOLDERS + index.size - index.count)]
    rows, which, found = index.postings.find(probes)
    is_few = np.bincount(which, index.live[rows]) <= _MOST_HOLDERS
    kept = (is_few[which] & allowed[rows] & layout.flagged(index.flags[rows], _MAY_TELL)).nonzero()[0]
    rows, found = rows[kept], found[kept]
    groups = index.speakers[rows].astype(np.uint64) << 32 | np.where(
        found >= layout.LABEL, found >> 2 << 2, found
    )
    rows = rows[np.lexsort([index.headers["order"][rows], index.times[rows], groups])]
    groups, counts = np.unique(groups, return_counts=True)
    few, times, holding = max(_FEW, index.weight / 100), index.times[rows].tolist(), rows.tolist()
    holders: dict[int, dict[int, _Holders]] = defaultdict(dict)
    for group, count, end in zip(groups.tolist(), counts.tolist(), counts.cumsum().tolist(), strict=True):
        if count <= few or group & layout.LABEL:
            newest = slice(end - min(count, _NEWEST), end)
            holders[group >> 32][group & 0xFFFF_FFFF] = count <= few, times[newest], holding[newest]
    return holders


@cache
def _topics() -> Mapping[int, bool]:
    """Each topic's label, and whether people have one at a time."""
    return {layout.topic_label(name): name in topics_that_are("single") for name in topic_names()}

"""Finds the later statements on an earlier one's subject. They are shown together, and the model judges."""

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
_Holders = dict[int, list[tuple[float, int]]]


class Tie(NamedTuple):
    """How closely a later row is tied to an earlier one. The closest sorts last, and of equals the newest."""

    strength: float
    place: tuple[float, int, int]
    row: int


def later_statements(index: ScopeIndex, rows: Sequence[int], allowed: Mask, least: float) -> list[list[Tie]]:
    """For each row, its speaker's later ones that are tied to it by at least `least`, the closest first."""
    subjects = [_subject_of(index, row) for row in rows]
    holders = _holders(index, set().union(*subjects), allowed)
    few, found = max(_FEW, index.weight / 100), []
    flags = index.flags
    for row, subject in zip(rows, subjects, strict=True):
        words: dict[int, float] = defaultdict(float)
        topics: dict[int, float] = defaultdict(float)
        time, order, _ = index.place_in_time(row)
        speaker = index.speakers.item(row)
        for entry in holders[speaker].keys() & subject:
            later = [each for at, each in holders[speaker][entry][:_NEWEST] if at >= time]
            is_few = len(holders[speaker][entry]) <= few
            for each in later:
                if entry & layout.LABEL:
                    tie = _SINGLE_TOPIC if _topics()[entry] else _NARROW_TOPIC if is_few else _TOPIC
                    topics[each] = max(topics[each], tie)
                elif is_few:
                    words[each] = min(words[each] + _RARE_WORD, 2 * _RARE_WORD)
        for each in index.window[row - index.spans.item(row), BEFORE + 1 :].tolist():
            if (
                flags.item(each) & layout.SAYS_CHANGE
                and allowed[each]
                and index.speakers.item(each) == speaker
            ):
                topics[each] += _NEXT_TURN
        ties = []
        for each in {*words, *topics}:
            when = index.place_in_time(each)
            tie = words[each] + topics[each] + _CHANGE * bool(flags.item(each) & layout.SAYS_CHANGE)
            is_other = index.headers["digest"].item(each) != index.headers["digest"].item(row)
            if tie >= least and when[:2] > (time, order) and is_other:
                ties.append(Tie(tie, when, each))
        found.append(sorted(ties, reverse=True))
    return found


def frame_of(index: ScopeIndex, row: int) -> list[int]:
    """The latest earlier turn of its session that asked for a role to be played, or announced a text, if any."""
    frames = index.frames
    if not len(frames) or not (session := index.sessions.item(row)):
        return []
    earlier = frames[(index.sessions[frames] == session) & (index.times[frames] < index.times[row])]
    earlier = earlier[index.speakers[earlier] == index.speakers[row]]
    return sorted(earlier.tolist(), key=index.place_in_time)[-1:]


def _subject_of(index: ScopeIndex, row: int) -> set[int]:
    """The terms of a row's statements, and the labels of their topics."""
    terms, labels = index.entries_of(row)
    topics = [label for label in labels if label & -len(layout.TOPIC_LEVELS) in _topics()]
    told = [label for label in topics if label & layout.STATED] or topics
    return {term for term in terms if not term & layout.ASKED} | {
        label & -len(layout.TOPIC_LEVELS) for label in told
    }


def _holders(index: ScopeIndex, entries: set[int], allowed: Mask) -> dict[int, _Holders]:
    """For each speaker, the time and the row of each statement that has a term or a topic, newest first."""
    holders: dict[int, _Holders] = defaultdict(dict)
    wanted = np.array(sorted(entries), np.uint32)
    is_topic = wanted >= layout.LABEL
    probes = np.concatenate(
        [wanted[~is_topic], wanted[is_topic] | layout.STATED, wanted[is_topic] | layout.CHANGED]
    )
    # Postings of dead rows are counted too, so this only saves work, and the live ones decide.
    probes = probes[index.postings.counts(probes) <= _MOST_HOLDERS + index.size - index.count]
    rows, which, found = index.postings.find(probes.tolist())
    is_few = np.bincount(which, index.live[rows]) <= _MOST_HOLDERS
    kept = (is_few[which] & allowed[rows] & layout.flagged(index.flags[rows], layout.STATES)).nonzero()[0]
    rows, found = rows[kept], found[kept]
    found = np.where(found >= layout.LABEL, found >> 2 << 2, found)
    order = np.lexsort([index.headers["order"][rows], index.times[rows]])[::-1]
    for entry, time, row in zip(
        found[order].tolist(), index.times[rows[order]].tolist(), rows[order].tolist(), strict=True
    ):
        holders[index.speakers.item(row)].setdefault(entry, []).append((time, row))
    return holders


@cache
def _topics() -> Mapping[int, bool]:
    """Each topic's label, and whether people have one at a time."""
    return {layout.topic_label(name): name in topics_that_are("single") for name in topic_names()}

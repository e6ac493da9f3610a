"""Finds the later statements on an earlier one's subject. They are shown together, and the model judges."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask, Rows
from ..index.layout import flagged
from ..index.scope_index import BEFORE, ScopeIndex
from ..language import topic_names, topics_that_are

# What ties a later statement to an earlier one adds up. A rare word counts 1, and so does a second.
_TOPIC, _NARROW_TOPIC, _SINGLE_TOPIC, _NEXT_TURN, _CHANGE = 0.5, 1.0, 2.0, 1.0, 1.5
SAME_SUBJECT, SAME_TOPIC, LIKELY_CHANGE, SURE_CHANGE = 1.0, 2.0, 2.5, 5.0

_MOST_HOLDERS = 300  # A word or a topic in more statements than this is not looked up.
_FEW = 6  # A word is rare, and a topic narrow, in this many statements or in a hundredth of them all.
_SHORT_REMARK = 7  # In terms.


class Ties(NamedTuple):
    """Columns with a line for each pair: the earlier's place among the rows asked for, the later row, and how
    closely they are tied. An earlier one's lines are in order of time.
    """

    earlier: Rows
    later: Rows
    strengths: Floats

    def closest(self) -> dict[int, int]:
        """The closest later row of each earlier one, and of equals the newest."""
        order = self.strengths.argsort(kind="stable")
        return dict(zip(self.earlier[order].tolist(), self.later[order].tolist(), strict=True))

    def newest(self) -> dict[int, int]:
        return dict(zip(self.earlier.tolist(), self.later.tolist(), strict=True))


def later_statements(index: ScopeIndex, rows: Rows, allowed: Mask, least: Floats) -> Ties:
    """For each row, its speaker's later ones that are tied to it by at least its `least`."""
    earlier, later, weights = _shared(index, rows, allowed)
    # A change in the next turns gets a line too, with a weight below 0.
    following = index.window.take(rows - index.spans[rows], axis=0)[:, BEFORE + 1 :]
    at, turn = (index.flags.take(following) & layout.SAYS_CHANGE).nonzero()
    if len(at):
        turns = following[at, turn]
        is_own = allowed[turns] & (index.speakers[turns] == index.speakers[rows[at]])
        earlier, later = np.append(earlier, at[is_own]), np.append(later, turns[is_own])
        weights = np.append(weights, np.full(len(later) - len(weights), -1))
    # The lines of one pair are brought together, and summed up. Here a memory's last passage is its newest.
    mirrored = later + index.headers["passages"][later] - 1 - 2 * index.spans[later].astype(np.intp)
    pairs = earlier * index.size + index.sequence[mirrored]
    order = pairs.argsort()
    pairs, weights, is_first = pairs[order], weights[order], np.ones(len(order), bool)
    is_first[1:] = pairs[1:] != pairs[:-1]
    firsts = is_first.nonzero()[0]
    earlier, later = earlier[order[firsts]], later[order[firsts]]
    words = np.minimum(np.add.reduceat(weights == 0, firsts, dtype=int), 2)
    is_next = np.minimum.reduceat(weights, firsts) < 0
    topic, flags = np.maximum.reduceat(np.maximum(weights, 0), firsts), index.flags[later]

    is_close = (words > 0) | is_next | (topic >= _SINGLE_TOPIC)
    # Any fact with a key counts as a change, but not of everything in its wider topic.
    is_change = flagged(flags, layout.SAYS_CHANGE) & (is_close | ~flagged(flags, layout.IS_FACT))
    topic += _NEXT_TURN * is_next
    strengths = words + topic + _CHANGE * is_change
    # What is not surely lasting needs more than one word in common, unless it has few or is a change.
    is_about = (words > 0) & ((topic > 0) | (index.headers["terms"][later] <= _SHORT_REMARK))
    is_tied = flagged(flags, layout.LASTING) | is_about | (is_change & is_close)
    # On health, any short remark may matter, and not only a statement.
    is_tied &= flagged(flags, layout.STATES) | flagged(index.flags[rows], layout.SAFETY)[earlier]
    is_tied &= index.headers["digest"][later] != index.headers["digest"][rows][earlier]
    kept = (is_tied & (strengths >= least[earlier])).nonzero()[0]
    return Ties(earlier[kept], later[kept], strengths[kept])


def _shared(index: ScopeIndex, rows: Rows, allowed: Mask) -> tuple[Rows, Rows, Floats]:
    """A line for each rare word and each topic that a row shares with a later statement. A word has no weight."""
    entries, owners = index.all_entries(rows)
    labels, weights = _topics()
    lasts = entries.astype(np.intp)
    at = labels.searchsorted(lasts)
    is_topic = labels[at] == lasts | layout.CHANGED
    # A row's subject is the terms of its statements and the topics of those, or failing that any of its topics.
    is_told = is_topic & flagged(entries, layout.STATED)
    is_topic &= is_told | (np.bincount(owners, is_told, len(rows)) == 0)[owners]
    subject = (is_topic | (entries & (layout.LABEL | layout.ASKED) == 0)).nonzero()[0]
    subject = subject[lasts[subject].argsort()]  # In order, they are looked up in half the time.
    is_topic, owners, at = is_topic[subject], owners[subject], at[subject]
    lasts = np.where(is_topic, labels[at], lasts[subject])
    few, has_speakers = max(_FEW, index.weight / 100), index.flags_seen & layout.HAS_SPEAKER
    # A word cannot be rare among those that count, if it is in many more than the others.
    others = index.count if has_speakers else index.count - np.count_nonzero(allowed)
    most = np.where(is_topic, _MOST_HOLDERS, min(few + others, _MOST_HOLDERS))
    later, which = index.statements(lasts - is_topic, lasts, most)
    earlier, is_held = rows[owners][which], allowed[later]
    if has_speakers:
        is_held &= index.speakers[later] == index.speakers[earlier]
    is_few = np.bincount(which, is_held, len(lasts)) <= few
    kept = (
        is_held & (is_few | is_topic)[which] & (index.sequence[later] > index.sequence[earlier])
    ).nonzero()[0]
    which = which[kept]
    return owners[which], later[kept], (is_topic * np.maximum(weights[at], _NARROW_TOPIC * is_few))[which]


@cache
def _topics() -> tuple[Rows, Floats]:
    """Each topic's highest label, in order and with one above all, and its weight. People have some one at a time."""
    single = topics_that_are("single")
    weights = {
        layout.topic_label(name) | layout.CHANGED: _SINGLE_TOPIC if name in single else _TOPIC
        for name in topic_names()
    }
    labels = sorted(weights)
    return np.array([*labels, 1 << 32]), np.array([*map(weights.get, labels), 0])

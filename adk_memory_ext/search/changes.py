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


def later_statements(index: ScopeIndex, rows: Rows, allowed: Mask, least: float) -> Ties:
    """For each row, its speaker's later ones that are tied to it by at least `least`."""
    earlier, later, weights = _shared(index, rows, allowed)
    following = index.window[rows - index.spans[rows], BEFORE + 1 :]
    at, turn = (index.flags[following] & layout.SAYS_CHANGE).nonzero()
    if len(at):
        earlier, later = np.append(earlier, at), np.append(later, following[at, turn])
        weights = np.append(weights, np.full(len(at), -_NEXT_TURN))
    _, once, pair = np.unique(earlier * index.size + index.sequence[later], True, True)
    earlier, later, words = earlier[once], later[once], np.minimum(np.bincount(pair, weights == 0), 2)
    topic, next_turn = np.zeros((2, len(once)))
    np.maximum.at(topic, pair, weights)
    np.maximum.at(next_turn, pair, -weights)
    own, theirs = index.headers.take(rows[earlier]), index.headers.take(later)
    flags = theirs["flags"]
    is_close = (words + next_turn > 0) | (topic >= _SINGLE_TOPIC)
    # Any fact with a key counts as a change, but not of everything in its wider topic.
    is_change = flagged(flags, layout.SAYS_CHANGE) & (is_close >= flagged(flags, layout.IS_FACT))
    topic += next_turn
    strengths = words + topic + _CHANGE * is_change
    # What is not surely lasting needs more than one word in common, unless it has few or is a change.
    is_about = (words > 0) & ((topic > 0) | (theirs["terms"] <= _SHORT_REMARK))
    is_tied = (strengths >= least) & (flagged(flags, layout.LASTING) | is_about | (is_change & is_close))
    # On health, any short remark may matter, and not only a statement.
    is_tied &= flagged(flags & layout.STATES | own["flags"] & layout.SAFETY, layout.STATES | layout.SAFETY)
    is_tied &= (own["digest"] != theirs["digest"]) & allowed[later]
    is_tied &= index.speakers[later] == index.speakers[rows[earlier]]
    kept = is_tied.nonzero()[0]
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
    is_topic, owners, at = is_topic[subject], owners[subject], at[subject]
    lasts = np.where(is_topic, labels[at], lasts[subject])
    # Postings of dead rows are counted too, so `most` only saves work, and the live ones decide.
    dead = index.size - 1 - index.count
    later, which = index.postings.find_statements(lasts - is_topic, lasts, _MOST_HOLDERS + dead)
    earlier, is_held = rows[owners][which], allowed[later]
    if dead:
        is_held &= (np.bincount(which, index.live[later]) <= _MOST_HOLDERS)[which]
    if index.flags_seen & layout.HAS_SPEAKER:
        is_held &= index.speakers[later] == index.speakers[earlier]
    is_few = np.bincount(which, is_held, len(lasts)) <= max(_FEW, index.weight / 100)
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

"""The passages that are worth scoring, with what the signals read of each."""

from collections import Counter

import numpy as np

from ..index import layout
from ..index.arrays import Floats, Mask, Rows, nth_highest
from ..index.layout import FROM_AGENT, FROM_USER, RECALLS, flagged
from ..index.scope_index import BEFORE, ScopeIndex
from ..language import Asks
from .evidence import Evidence

_SEEDS = 80
_COPIES_KEPT = 2
_SUBJECT_LIFT = 0.4
_SHORT_QUESTION = 5
_MOSTLY = 0.6
_USUAL_RARITY, _MOST_RARITY = 10, 40


class Candidates:
    """The best rough matches and the turns that follow them, in the order that breaks ties.

    Attributes:
        window: The turns around each candidate, a column for each. Its own turn is at `BEFORE`.
        held: The query's terms in each turn of `window`.
        rarity: The query's whole weight, which is 1 for two fairly rare words.
        own: The share of the query that each candidate has itself, and `most` the highest.
        subject: Whether it is by the one whom the query is about.
        echoes: Questions about what the user once said, the agent's replies to them, and its "I don't know".
        sources: The `subject`'s passages that are no echoes.
    """

    def __init__(self, evidence: Evidence, limit: int) -> None:
        self.evidence, self.query, self.intent = evidence, evidence.query, evidence.intent
        index = self.index = evidence.index
        self.words, self.near = evidence.words, evidence.near
        seeds = _seeds(evidence, max(_SEEDS, 3 * limit))
        # A neighbour is shown for the words around it, and not for a date or a meaning that it does not share.
        worded = seeds[self.words.shares[seeds].nonzero()]
        wanted = np.zeros(index.size, bool)
        wanted[seeds] = True
        wanted.put(index.window.take(worded - index.spans[worded], axis=0)[:, BEFORE + 1 :], True)
        rows = _worth_showing(evidence, (wanted & evidence.allowed).nonzero()[0])
        rows = self.rows = rows[(-index.precedence(rows)).argsort()]
        self.strengths = evidence.strengths[rows]
        self.headers, self.flags, self.shapes = (
            index.headers.take(rows),
            index.flags[rows],
            index.shapes[rows],
        )
        self.window: Rows = index.window.take(rows - index.spans[rows], axis=0).T.astype(np.intp, order="C")
        self.held = self.words.held.take(self.window)
        self.rarity = min(self.words.rarity, _MOST_RARITY) / _USUAL_RARITY
        self.own: Floats = self.words.shares[rows]
        self.most = float(np.maximum.reduce(self.own, initial=0))
        self.subject = _is_subject(evidence, rows)
        self.echoes = self._echoes()
        self.sources = self.subject > self.echoes
        self.topics = evidence.topics.scores_of(rows) if evidence.topics else None

    def _echoes(self) -> Mask:
        if self.intent.authors or self.query.asks & Asks.OF_AGENT or not self.index.flags_seen & RECALLS:
            return np.zeros(len(self.rows), bool)
        before, _, after = self.index.flags[self.window[BEFORE - 1 : BEFORE + 2]]
        is_reply = flagged(self.flags, FROM_AGENT) & (before & (FROM_USER | RECALLS) == FROM_USER | RECALLS)
        # However it was worded, a short turn with no value in it that got "I don't know" was a question.
        is_unanswered = after & (FROM_AGENT | RECALLS) == FROM_AGENT | RECALLS
        if np.count_nonzero(is_unanswered):
            is_unanswered &= self.headers["terms"] <= _SHORT_QUESTION
            is_unanswered &= ~flagged(self.flags, layout.HAS_NUMBER | layout.LASTING)
        return np.asarray(flagged(self.flags, RECALLS) | is_reply | is_unanswered)


def leading(index: ScopeIndex, rows: Rows, scores: Floats, count: int) -> Rows:
    """About `count` of the best rows, in no order. Near-repeats and a memory's passages crowd out no others."""
    if len(rows) <= count:
        return rows
    best: Rows = rows[scores >= nth_highest(scores, count)]
    is_varied = len(best) <= 2 * count and len(set(index.shapes[best].tolist())) * _COPIES_KEPT >= len(best)
    if is_varied and np.count_nonzero(index.spans[best]) <= count // 2:
        return best
    depth, most = 2 * count, max(_COPIES_KEPT, count // 3)
    while True:
        best = index.best(rows, scores, depth)
        is_own = flagged(index.flags[best], layout.HAS_ID) | (index.headers["passages"][best] > 1)
        groups = np.where(is_own, index.keys[best], index.shapes[best]).tolist()
        seen: Counter[int] = Counter()
        kept = []
        for row, group in zip(best.tolist(), groups, strict=True):
            seen[group] += 1
            if seen[group] <= most:
                kept.append(row)
        if len(kept) >= count or depth >= len(rows):
            return np.array(kept[:count])
        depth *= 16


def _seeds(evidence: Evidence, count: int) -> Rows:
    index = evidence.index
    rows = ((evidence.strengths > 0) & evidence.allowed).nonzero()[0]
    if len(rows) <= count:
        return rows
    rough = evidence.strengths[rows]
    is_lifted = _is_subject(evidence, rows) > flagged(index.flags[rows], RECALLS)
    if evidence.asker:
        is_lifted &= ~index.is_anothers(rows, evidence.asker)
    return leading(index, rows, rough + is_lifted * (_SUBJECT_LIFT * np.maximum.reduce(rough)), count)


def _is_subject(evidence: Evidence, rows: Rows) -> Mask:
    """A query is about the user unless it says otherwise. A stored fact is about whomever the query is about."""
    flags, authors = evidence.index.flags[rows], evidence.intent.authors
    if not authors:
        return flagged(
            flags, layout.IS_FACT | (FROM_AGENT if evidence.query.asks & Asks.OF_AGENT else FROM_USER)
        )
    is_named, own = flagged(flags, layout.IS_FACT), evidence.index.headers["author"][rows]
    for author in authors:
        is_named |= own == author
    return is_named


def _worth_showing(evidence: Evidence, rows: Rows) -> Rows:
    """Small talk is found by its very words alone, or as a yes or no to a question about the query's subject."""
    index, words = evidence.index, evidence.words
    flags = index.flags[rows]
    is_empty = flagged(flags, layout.SMALL_TALK)
    if evidence.query.is_small_talk:
        is_same = (words.shares[rows] >= 1) & (index.headers["terms"][rows] <= len(words.parts))
        return rows[is_same | (is_empty & (words.shares[rows] > 0))]
    if not np.count_nonzero(is_empty):
        return rows
    is_empty &= words.shares[rows] < 1
    if len(assents := (flags & layout.YES_OR_NO).nonzero()[0]):
        is_empty[assents] &= words.share_of(words.asked[index.window[rows[assents], BEFORE - 1]]) <= _MOSTLY
    return rows[~is_empty]

"""Where a query's terms occur in a scope, and how much of the query any set of them makes up."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from ..index.arrays import Floats, Rows
from ..index.layout import ASKED
from ..index.scope_index import ScopeIndex

TermSets = NDArray[np.int64]
"""Sets of the query's terms, with a bit for each."""

_MOST_TERMS = 60  # A set is one 64-bit integer.
_TABLE_TERMS = 10
_MEMBERS = [(np.arange(1 << n)[:, None] >> np.arange(n) & 1).astype(float) for n in range(_TABLE_TERMS + 1)]
"""For each number of terms, which of them are in each set."""
_AUTHOR_WEIGHT = 0.05
_ABSENT_WEIGHT = 0.5


class WordMatches:
    """A term's weight is BM25's rarity among the scope's live passages, times its weight in the query.

    Attributes:
        shares: For every row, the share of the query's weight that it has.
        parts: Each term's share of the query's weight. `bits` has its bit in a set.
        rarity: The query's whole weight. Matching half of a rare query says more than half of a common one.
    """

    def __init__(self, index: ScopeIndex, wanted: Mapping[int, float], authors: Collection[int]) -> None:
        rows, terms, entries = index.postings.find(list(wanted), width=2)
        if index.count < index.size - 1:
            live = index.live[rows]
            rows, terms, entries = rows[live], terms[live], entries[live]
        counts = np.bincount(terms, index.weights[rows], len(wanted)).tolist()
        rarities = [
            math.log((index.weight + 10.5) / (count + 0.5))
            * (_AUTHOR_WEIGHT if term in authors else 1)
            * (1 if count else _ABSENT_WEIGHT)
            for term, count in zip(wanted, counts, strict=True)
        ]
        weights = [rarity * weight for rarity, weight in zip(rarities, wanted.values(), strict=True)]
        self.rarity = total = sum(weights)
        # Whole numbers of 2**-20 add up exactly, in any order.
        parts = np.array([math.ceil(weight / total * 2**20) / 2**20 for weight in weights])
        self.parts = dict(zip(wanted, parts.tolist(), strict=True))
        self.bits = {term: 1 << at for at, term in enumerate(wanted)}
        if len(parts) > _MOST_TERMS:
            kept = np.argsort(-parts * np.sign(counts), kind="stable")[:_MOST_TERMS]
            self.bits = {term: 1 << at for at, term in enumerate(np.array([*wanted])[kept].tolist())}
            numbers = np.full(len(parts), -1)
            numbers[kept] = np.arange(_MOST_TERMS)
            terms, parts = numbers[terms], parts[kept]
            rows, entries, terms = rows[terms >= 0], entries[terms >= 0], terms[terms >= 0]
        bits = 1 << terms
        self.shares: Floats = np.bincount(rows, parts[terms], index.size).astype(float, copy=False)
        self._held = self._in_turn = np.zeros(index.size, np.int64)
        np.add.at(self._held, rows, bits)
        spans = index.spans[rows]
        if np.count_nonzero(spans):
            later = spans.nonzero()[0]
            self._in_turn = self._held.copy()
            np.bitwise_or.at(self._in_turn, rows[later] - spans[later], bits[later])
        self._asked = np.zeros(index.size, np.int64)
        asked = (entries & ASKED).astype(bool).nonzero()[0]
        np.add.at(self._asked, rows[asked], bits[asked])
        groups = [parts[at : at + _TABLE_TERMS] for at in range(0, len(parts) or 1, _TABLE_TERMS)]
        self._tables: list[Floats] = [_MEMBERS[len(group)].dot(group) for group in groups]

    def held_by(self, rows: Rows) -> TermSets:
        return self._held[rows]

    def held_by_turns(self, firsts: Rows) -> TermSets:
        """The terms in any passage of the memories that begin at these rows."""
        return self._in_turn.take(firsts)

    def asked_by(self, rows: Rows) -> TermSets:
        """The terms that each row has in questions alone."""
        return self._asked.take(rows)

    def share_of(self, sets: TermSets) -> Floats:
        if len(self._tables) == 1:
            return self._tables[0].take(sets)
        shares = np.zeros(sets.shape)
        for number, table in enumerate(self._tables):
            shares += table[sets >> number * _TABLE_TERMS & len(table) - 1]
        return shares

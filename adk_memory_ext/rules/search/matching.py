"""The first stage of a search: cheap measures over the whole scope, which pick the rows worth scoring."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .dates import Period
from .features import ASKED, HAS_ID
from .index import ScopeIndex
from .intent import Intent
from .postings import Rows
from .query import Query
from .vectors import SCALE, scaled

Floats = NDArray[np.floating]

MOST_TERMS = 48
NAME_WEIGHT = 0.05
FLOOR = 0.2


class WordMatches:
    """Where the query's terms occur.

    Attributes:
        weights: Each term's share of the query, by rarity in the scope. They add up to at most 1.
        rows: With `terms` and `asked`, one item for each time that a live passage has a term.
    """

    def __init__(self, index: ScopeIndex, intent: Intent) -> None:
        hits = index.postings.find(list(intent.terms), width=2)
        self.rows, self.terms, self.asked = hits.rows, hits.positions, hits.entries & ASKED
        if index.count < index.size - 1:
            self._keep(index.live[self.rows])
        counts = np.bincount(self.terms, minlength=len(intent.terms)).tolist()
        weights = [
            math.log(1 + (index.count + 10 - count) / (count + 0.5))
            * math.sqrt(repeats)
            * (NAME_WEIGHT if term in intent.authors else 1)
            * (1 if count else 0.5)
            for (term, repeats), count in zip(intent.terms.items(), counts, strict=True)
        ]
        self.weights = np.array(weights) / (sum(weights) or 1)
        if len(weights) > MOST_TERMS:
            kept = np.argsort(-self.weights * (np.array(counts) > 0), kind="stable")[:MOST_TERMS]
            numbers = np.full(len(weights), -1)
            numbers[kept] = np.arange(MOST_TERMS)
            self.terms, self.weights = numbers[self.terms], self.weights[kept]
            self._keep(self.terms >= 0)
        self.shares = np.bincount(self.rows, self.weights[self.terms], index.size)
        """For every row, the share of the query that it has."""

    def _keep(self, wanted: NDArray[np.bool_]) -> None:
        self.rows, self.terms, self.asked = self.rows[wanted], self.terms[wanted], self.asked[wanted]


class Similarities:
    """How near each row is to the query in meaning.

    Attributes:
        cosines: For every row, or 0 where it is unknown.
        floor: The cosine below which a passage is unrelated.
    """

    def __init__(self, cosines: Floats, typical: float, floor: float) -> None:
        self.cosines, self.typical, self.floor = cosines, typical, floor


def similarities_of(index: ScopeIndex, query: Query) -> Similarities | None:
    vectors = index.vectors
    if query.suggestions:
        cosines = np.zeros(index.size, np.float32)
        for key, passage, similarity in query.suggestions:
            if (first := index.first_row(key)) and 0 <= passage < index.headers["passages"][first]:
                cosines[first + passage] = similarity
        return Similarities(cosines, 0.0, FLOOR)
    if query.vector is None or not vectors.count or len(query.vector) != vectors.matrix.shape[1]:
        return None
    cosines = vectors.matrix[: index.size] @ scaled(query.vector) / SCALE**2
    return Similarities(cosines, 0.0, FLOOR)


def within(times: Floats, periods: Sequence[Period]) -> NDArray[np.bool_]:
    inside = np.zeros(len(times), bool)
    for period in periods:
        inside |= (period.start <= times) & (times < period.end)
    return inside


def leading(index: ScopeIndex, rows: Rows, scores: Floats, count: int) -> Rows:
    """The best `count` rows, where copies of one text and passages of one memory cannot crowd out the rest."""
    if len(rows) <= count:
        return rows
    depth = count
    while True:
        best = index.best(rows, scores, depth)
        headers = index.headers.take(best)
        names = np.where(headers["flags"] & HAS_ID, index.keys[best], headers["digest"]).tolist()
        if depth == count and len(set(names)) * 2 >= count:
            return best
        seen: Counter[int] = Counter()
        kept = [
            row
            for row, name in zip(best.tolist(), names, strict=True)
            if not seen.update([name]) and seen[name] <= 2
        ]
        if len(kept) >= count or depth >= len(rows):
            return np.array(kept[:count])
        depth *= 8

"""How near each passage is to a query in meaning, on a scale that holds for any embedding model."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..backends.vector_stores.base import Match
from ..index.arrays import Floats, Rows
from ..index.layout import FROM_AGENT, IS_FACT, SMALL_TALK, flagged
from ..index.matrix import SCALE, VectorMatrix, rows_of_vectors
from ..index.scope_index import ScopeIndex
from .query import Query

# Cosines, for a model that gives unrelated texts about 0.
_FLOOR, _SMALL_SCOPE_FLOOR, _LOWEST_FLOOR, _CLEARLY_RELATED = 0.2, 0.17, 0.12, 0.3
_SMALL_SCOPE = 30
# A scope's own spread of cosines is trusted as far as its size outweighs this many passages of the usual one.
_USUAL_SPREAD, _USUAL_WEIGHT = 0.1, 10
_CROWDED = 0.45
_FULL_LIST = 50


class Similarities(NamedTuple):
    """The query's cosine with every row, and what to compare one with.

    Attributes:
        cosines: Of each passage's nearest vector. At most `typical`, and below the floor, where a row's is unknown.
        floor: The least cosine that makes a passage related.
    """

    cosines: Floats
    typical: float
    spread: float
    floor: float

    def z_scores(self, rows: Rows) -> Floats:
        """By how many standard deviations these rows are nearer than is typical."""
        return np.asarray((self.cosines[rows].astype(float) - self.typical) / self.spread)

    def strengths(self) -> Floats:
        """For every row, 0 if it is unrelated, and otherwise up to 1."""
        above = (self.cosines - self.floor) / (1 - self.floor)
        return np.where(above >= 0, 0.2 + 0.8 * above, 0)


def similarities_of(index: ScopeIndex, query: Query) -> Similarities | None:
    if query.suggestions is not None:
        return _suggested(index, query.suggestions)
    vectors = index.vectors
    products = None if query.vector is None else vectors.products(query.vector, index.headers, index.live)
    if products is None:
        return None
    typical, spread = _centre(products[vectors.whole & index.live[vectors.owners]])
    cosines = _nearest(index, vectors.owners, products / SCALE**2)
    return _measured(cosines, typical, spread, crowded=_is_crowded(vectors, typical))


def _suggested(index: ScopeIndex, suggestions: Sequence[Match]) -> Similarities | None:
    """A vector store shows only the nearest vectors, so the rest are inferred from the least of those."""
    firsts = index.first_rows([key for key, _, _ in suggestions])
    numbers = np.array([number for _, number, _ in suggestions], np.intp)
    rows, whole = rows_of_vectors(index.headers, firsts, np.where(numbers < 0, 1 << 30, numbers))
    cosines = np.array([similarity for _, _, similarity in suggestions], np.float32)
    live = index.live[rows]
    if not live.any():
        return None
    known = cosines[whole & live].astype(float)
    typical, spread = 0.0, _USUAL_SPREAD
    if len(known) >= max(embedded := _embedded(index), 1):
        typical, spread = _centre(np.round(known * SCALE**2))
    elif len(suggestions) >= _FULL_LIST and len(known):
        typical = float(cosines.min()) + spread * NormalDist().inv_cdf(len(known) / embedded)
    is_crowded = len(known) > 2 and typical > _CROWDED
    return _measured(_nearest(index, rows, cosines), typical, spread, crowded=is_crowded)


def _embedded(index: ScopeIndex) -> int:
    """How many live passages are of a sort that has a vector."""
    is_rest_of_reply = (index.flags & (FROM_AGENT | IS_FACT) == FROM_AGENT) & (index.spans > 0)
    return int(np.count_nonzero(index.live & ~is_rest_of_reply & ~flagged(index.flags, SMALL_TALK)))


def _nearest(index: ScopeIndex, rows: Rows, cosines: Floats) -> Floats:
    """The highest cosine of each live row, and minus infinity where there is none."""
    nearest = np.full(index.size, -np.inf, np.float32)
    np.maximum.at(nearest, rows, cosines)
    nearest[~index.live] = -np.inf
    return nearest


def _measured(cosines: Floats, typical: float, spread: float, *, crowded: bool) -> Similarities:
    """Sets the floor. `cosines` has minus infinity where a row's is unknown."""
    unknown = np.isinf(cosines)
    known = cosines[~unknown]
    small = len(known) <= _SMALL_SCOPE  # Few texts give chance few tries.
    floor = _SMALL_SCOPE_FLOOR if small else _FLOOR
    if crowded:
        floor = min(typical + (_LOWEST_FLOOR if small else _FLOOR) * (1 - typical), 0.9)
    elif known.max() >= _CLEARLY_RELATED:  # The scope knows the subject, so what stands out is worth a look.
        floor = min(floor, max(typical + 1.5 * spread, _LOWEST_FLOOR))
    cosines[unknown] = min(typical, floor - 0.01)
    return Similarities(cosines, typical, spread, floor)


def _centre(products: Floats) -> tuple[float, float]:
    """The typical cosine, leaving out the best, and the spread. Whole numbers keep the sums exact."""
    count = len(products)
    typical = (products.sum(dtype=float) - float(products.max())) // max(count - 1, 1)
    deviations = 1.25 * np.abs(products - typical).sum(dtype=float) / SCALE**2
    return typical / SCALE**2, (deviations + _USUAL_WEIGHT * _USUAL_SPREAD) / (count + _USUAL_WEIGHT)


def _is_crowded(vectors: VectorMatrix, typical: float) -> bool:
    """Some models put all texts close together: passages are near one another, and any query is as near.

    Where that cannot be told from a scope about one subject the answer is no, as a miss costs more than noise.
    """
    count = vectors.count
    if count < 3:
        return False
    mutual = (float(np.square(vectors.total).sum()) / SCALE**2 - count) / (count * (count - 1))
    return mutual > _CROWDED and typical > mutual - 0.15

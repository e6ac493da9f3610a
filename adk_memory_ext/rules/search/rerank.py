"""How a reranker's opinion is combined with the first stage's."""

from collections.abc import Sequence

import numpy as np

RERANKER_SHARE = 0.4


def blend(scores: Sequence[float], reranker_scores: Sequence[float]) -> list[float]:
    """Scores from 0 to 1, in the order given. The reranker's may be on any scale.

    They stay within the range of `scores`, so they can be compared with those of hits that were not reranked.
    """
    first, second = np.array(scores, float), np.array(reranker_scores, float)
    if len(first) < 2 or not np.isfinite(second).all() or not np.ptp(second):
        return list(scores)
    opinion = (second - second.min()) / np.ptp(second)
    low, high = first.min(), first.max()
    if low == high:
        low *= 0.99
    blended = (1 - RERANKER_SHARE) * first + RERANKER_SHARE * (low + (high - low) * opinion)
    return [float(score) for score in blended.clip(0, 1)]

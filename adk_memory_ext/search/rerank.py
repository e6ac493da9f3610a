"""What a reranker reads, and how its opinion is combined with the first stage's."""

from collections.abc import Sequence

import numpy as np

from .budget import Found

RERANKER_SHARE = 0.3
# Scores within this share of the best are a close call, which the reranker can turn.
_CLOSE = 0.2


def as_read(item: Found) -> str:
    """The passage after its author's name, without which a reranker cannot tell who "I" is."""
    return f"{item.memory.author}: {item.text}" if item.memory.author else item.text


def blend(scores: Sequence[float], reranker_scores: Sequence[float]) -> list[float]:
    """Scores from 0 to 1, in the order given. The reranker's may be on any scale.

    They stay near the range of `scores`, so they can be compared with those of hits that were not reranked.
    """
    first, second = np.array(scores, float), np.array(reranker_scores, float)
    if len(first) < 2 or not np.isfinite(second).all() or not np.ptp(second):
        return list(scores)
    opinion = (second - second.min()) / np.ptp(second)
    low, high = first.min(), first.max()
    low = min(low, high * (1 - _CLOSE))
    blended = (1 - RERANKER_SHARE) * first + RERANKER_SHARE * (low + (high - low) * opinion)
    return [float(score) for score in blended.clip(0, 1)]

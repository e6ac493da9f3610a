"""What a reranker reads, and how its opinion is combined with the first stage's."""

import asyncio
import logging
from collections.abc import Sequence

import numpy as np

from ..backends.rerankers import Reranker
from ..model.errors import ConfigurationError
from .budget import Found

logger = logging.getLogger(__name__)

RERANKER_SHARE = 0.3
# Scores within this share of the best are a close call, which the reranker can turn.
_CLOSE = 0.2


async def reranked(reranker: Reranker, query: str, found: list[Found], seconds: float) -> list[Found]:
    """If the reranker fails, `found` is returned as it is."""
    matched = [item for item in found if not item.standing]
    if len(matched) < 2:
        return found
    best, rest = matched[: reranker.depth], matched[reranker.depth :]
    # Without its author's name, a reranker cannot tell who "I" is.
    texts = [f"{item.memory.author}: {item.text}" if item.memory.author else item.text for item in best]
    try:
        second = await asyncio.wait_for(reranker.score(query, texts), seconds)
        pairs = list(zip(best, blend([item.score for item in best], second), strict=True))
    except ConfigurationError:
        raise
    except Exception as error:
        logger.warning("Searching without the reranker, which raised %s", type(error).__name__)
        return found
    best = [
        item._replace(score=score, signals=item.signals and {**item.signals, "reranker": score - item.score})
        for item, score in sorted(pairs, key=lambda pair: -pair[1])
    ]
    rest = [item._replace(score=min(item.score, best[-1].score)) for item in rest]
    return best + rest + [item for item in found if item.standing]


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

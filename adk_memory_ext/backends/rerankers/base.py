"""The reranker seam."""

from abc import ABC, abstractmethod
from collections.abc import Sequence


class Reranker(ABC):
    """Reads the query together with each of the best hits. Its scores are blended with the first stage's.

    Attributes:
        depth: How many hits it is shown.
    """

    depth: int = 30

    @abstractmethod
    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        """Returns one score for each text, on any scale where higher is more relevant.

        A text is a hit's passage, as "author: passage" if it has an author. If the call raises or outlasts
        `embed_timeout`, the hits keep their order, and only a `ConfigurationError` reaches the service's caller.
        """

"""The embedder seam."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = Sequence[float] | NDArray[np.floating]


class Embedder(ABC):
    """Turns text into vectors. The core normalises them, checks them and applies a timeout.

    A constructor loads nothing, an embedder can be copied and pickled, and calls may come from
    different event loops.

    Attributes:
        name: Names the vector space: the model, and every option that changes its output.
            It is stored, so that vectors from two spaces are never compared.
        batch_size: The most texts that the core passes to one `embed_documents` call.
    """

    name: str
    batch_size: int = 64
    _english_only: bool = False

    @abstractmethod
    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        """Returns one vector for each text, in order."""

    async def embed_query(self, text: str) -> Vector:
        return (await self.embed_documents([text]))[0]

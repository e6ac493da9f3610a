"""The embedder seam."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...model.errors import ConfigurationError

Vector = Sequence[float] | NDArray[np.floating]


class Embedder(ABC):
    """Turns text into vectors. The core normalises them, checks them and applies a timeout.

    A constructor loads nothing, an embedder can be copied and pickled, and calls may come from
    different event loops.

    Attributes:
        name: Names the vector space: the model, and every option that changes its output.
            It is stored, so that vectors from two spaces are never compared.
        batch_size: The most texts that the core passes to one `embed_documents` call.
        english_only: Whether queries in other languages are to go by keyword alone.
        vector_revision: Changed when texts get better vectors in the same space. Those of no revision serve
            until `reindex`.
        runs_on_any_loop: Whether calls neither block nor hold anything of one event loop, so that they need
            not go to the caller's.
    """

    name: str
    batch_size: int = 64
    english_only: bool = False
    vector_revision: str = ""
    runs_on_any_loop: bool = False

    @abstractmethod
    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        """Returns one vector for each text, in order, all of one length. `embed_timeout` applies to each call.

        A `ConfigurationError` reaches the service's caller. After any other error the memory stays stored, and
        its texts are offered again: after a rest if the error tells of a 429, and otherwise in smaller batches.
        """

    async def embed_query(self, text: str) -> Vector:
        """Returns the vector to compare with those of documents. If it raises, the search goes by keyword."""
        return (await self.embed_documents([text]))[0]

    async def wait_until_loaded(self) -> None:  # noqa: B027
        """Loads a model that runs in this process, so that its download does not count as a call that hangs."""

    def earlier_form(self) -> "Embedder | None":
        """The same model as release 1 ran it, if that gave other vectors. A database that has those stays with it."""
        return None


def check_model_name(model: str, *, example: str) -> None:
    if not isinstance(model, str) or not model.strip():
        raise ConfigurationError(f'model is empty or not a string; pass a name such as "{example}"')

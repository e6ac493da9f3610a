"""The vector store seam."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Match(NamedTuple):
    """One vector of a memory, by its row in the matrix, and its cosine similarity to the query, from -1 to 1."""

    key: int
    passage: int
    similarity: float


class VectorStore(ABC):
    """Suggests ids. It holds vectors, keys and a scope key, and never text; the core checks what it says.

    `scope` is 32 hex digits, a key is a signed 64-bit integer, and vectors have unit length or are zero.
    Methods block, are called from many threads, are safe to repeat, and raise `BackendError` or
    `ConfigurationError`. A constructor opens nothing, and a vector store can be copied and pickled.

    Attributes:
        name: Tells this index from any other, and holds no credential. The core records under it
            how far each scope has been sent.
    """

    name: str

    @abstractmethod
    def upsert(self, scope: str, vectors: Mapping[int, Floats]) -> None:
        """Replaces all that is held for each key with a matrix of at least one row, which may be fewer than before.

        A row stands for a passage or a statement. A scope's vectors all have one dimension, which may change
        after `clear`.
        """

    @abstractmethod
    def delete(self, scope: str, keys: Collection[int]) -> None:
        """Removes every passage of these keys. Unknown keys are ignored."""

    @abstractmethod
    def clear(self, scope: str) -> None:
        """Removes everything of one scope, with its namespace or collection if it has one."""

    @abstractmethod
    def query(self, scope: str, vector: Floats, limit: int) -> list[Match]:
        """The scope's nearest passages, nearest first: `limit` of them, if it has that many.

        A vendor's cap on results, which is never under 300, may lower `limit`.
        """

    def close(self) -> None:  # noqa: B027
        """Releases connections. A later call opens new ones."""

"""Embeds one page of rows, batch by batch, so that what has been answered can be stored at any moment."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from more_itertools import unique_everseen
from numpy.typing import NDArray

from ..backends.stores.base import Row
from ..index.reading import embedding_texts
from ..ledger.codec import decode
from ..runtime.background import Loop
from . import blobs
from .embedding import Embedding


class Embedded(NamedTuple):
    """A row as it was read, and the blob to store in it."""

    row: Row
    blob: bytes | None


class _Waiting(NamedTuple):
    row: Row
    texts: list[str]
    vectors: list[NDArray[np.float32]]
    """Those of the first texts."""


class Page:
    """Rows are finished in order, and a text that occurs twice is sent once. The constructor blocks.

    Attributes:
        dimension: The length of the vectors that the model has returned, if any.
    """

    def __init__(self, embedding: Embedding, rows: Iterable[Row], stored_dimension: int | None) -> None:
        self.dimension: int | None = None
        self._embedding = embedding
        self._waiting = deque(
            _Waiting(
                row,
                embedding_texts(decode(row.body)),
                blobs.first_vectors(embedding.tag, row.vector, stored_dimension),
            )
            for row in rows
        )
        self._answers: dict[str, NDArray[np.float32]] = {}
        self._ready: list[Embedded] = []

    async def embed(self, loop: Loop, refused: set[int]) -> None:
        """Adds to `refused` the key of each row with a text that the model refuses, and tries none that is in it."""
        while self._collect(refused):
            batch = list(islice(unique_everseen(self._unanswered(refused)), self._embedding.batch_size))
            vectors = await self._embedding.documents(batch, loop)
            if vectors is not None:
                self._answers.update(zip(batch, vectors, strict=True))
                self.dimension = vectors.shape[1]
            elif len(batch) == 1:
                refused.add(self._waiting[0].row.key)

    def take(self, *, unfinished: bool = False) -> list[Embedded]:
        """The rows that are ready and have not been taken. With `unfinished`, the one under way too."""
        ready, self._ready = self._ready, []
        if unfinished and self._waiting and self._waiting[0].vectors:
            current = self._packed(self._waiting[0])
            ready += [current] if current.blob != current.row.vector else []
        return ready

    def _collect(self, refused: set[int]) -> bool:
        """Moves on past the rows that need no more, and returns whether any is left."""
        while self._waiting:
            row, texts, vectors = self._waiting[0]
            while len(vectors) < len(texts) and texts[len(vectors)] in self._answers:
                vectors.append(self._answers[texts[len(vectors)]])
            if len(vectors) < len(texts) and row.key not in refused:
                return True
            self._ready.append(self._packed(self._waiting.popleft()))
        return False

    def _unanswered(self, refused: set[int]) -> Iterator[str]:
        for row, texts, vectors in self._waiting:
            if row.key not in refused:
                yield from (text for text in islice(texts, len(vectors), None) if text not in self._answers)

    def _packed(self, waiting: _Waiting) -> Embedded:
        row, texts, vectors = waiting
        if texts and not vectors:
            return Embedded(row, None)
        return Embedded(row, blobs.pack(self._embedding.tag, vectors, finished=len(vectors) >= len(texts)))

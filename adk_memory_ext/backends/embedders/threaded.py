"""What the embedders whose calls block have in common."""

import asyncio
import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from more_itertools import chunked

from ...model.errors import BackendError
from ...runtime.timeouts import Allowance
from ...runtime.workers import Workers
from .base import Embedder, Vector

DOCUMENT_THREADS, QUERY_THREADS = 8, 16


class ThreadedEmbedder(Embedder):
    """Its threads are bounded, so calls that hang cannot pile up, and a query never waits behind documents.

    SDKs' blocking clients are used, as their async ones are tied to the first event loop that uses them.
    """

    runs_on_any_loop = True
    query_prefix = document_prefix = ""

    def __init__(self, *, texts_a_call: int, threads: int = DOCUMENT_THREADS) -> None:
        self._texts_a_call = texts_a_call
        self._documents = Workers(threads, "adk-memory-embedder", per_key=threads)
        self._queries = Workers(QUERY_THREADS, "adk-memory-embedder")

    @abstractmethod
    def _embed(self, texts: list[str], is_query: bool) -> Sequence[Any]:
        """Makes one call to the model, and returns its rows of numbers."""

    async def embed_documents(self, texts: Sequence[str]) -> list[Vector]:
        await self.wait_until_loaded()
        batch = object()  # Batches take turns by the call, so one turn's texts do not wait for a bulk load's.
        calls = [
            self._documents.run_for(batch, Allowance(math.inf), partial(self._vectors, part, False))
            for part in chunked(texts, self._texts_a_call)
        ]
        try:
            return [vector for reply in await asyncio.gather(*calls) for vector in reply]
        finally:
            for call in calls:
                call.cancel()  # After a failure, those that have not begun would be paid for in vain.

    async def embed_query(self, text: str) -> Vector:
        await self.wait_until_loaded()
        return (await self._queries.run(self._vectors, [text], True))[0]

    def _vectors(self, texts: list[str], is_query: bool) -> list[Vector]:
        """Scales each row to length 1. A reply that cannot be matched to its texts is an error."""
        prefix = self.query_prefix if is_query else self.document_prefix
        rows = self._embed([prefix + text for text in texts], is_query)
        if len(rows) != len(texts):
            raise BackendError(
                f"{self.name} returned {len(rows)} vectors for {len(texts)} texts; check its name"
            )
        vectors = [np.asarray(row, np.float32) for row in rows]
        lengths = [math.sqrt(vector @ vector) for vector in vectors]
        if not all(0 < length < math.inf for length in lengths):
            raise BackendError(f"{self.name} returned a vector that is empty or not finite; try again")
        return [vector / length for vector, length in zip(vectors, lengths, strict=True)]

"""A bounded cache in front of any embedder."""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from ...model.digests import digest_bytes
from ...model.errors import ConfigurationError
from ...runtime.process import ForkSafeLock, PerProcess
from .base import Embedder, Vector
from .resolve import EmbedderLike, resolve_embedder


class CachedEmbedder(Embedder):
    """Remembers the vectors of the texts last used, in this process, by digest and not by text."""

    def __init__(self, embedder: EmbedderLike, *, max_entries: int = 4_096) -> None:
        if not isinstance(max_entries, int) or max_entries < 1:
            raise ConfigurationError("max_entries is not a positive whole number; pass one")
        self._embedder = resolve_embedder(embedder)
        self._max_entries = max_entries
        self._vectors: PerProcess[OrderedDict[bytes, Vector]] = PerProcess(OrderedDict)
        self._lock = ForkSafeLock()
        self.name = self._embedder.name
        self.batch_size = self._embedder.batch_size
        self._english_only = self._embedder._english_only

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        found = {text: self._get("document", text) for text in texts}
        known = {text: vector for text, vector in found.items() if vector is not None}
        if missing := [text for text in found if text not in known]:
            for text, vector in zip(missing, await self._embedder.embed_documents(missing), strict=True):
                known[text] = self._put("document", text, vector)
        return [known[text] for text in texts]

    async def embed_query(self, text: str) -> Vector:
        vector = self._get("query", text)
        return self._put("query", text, await self._embedder.embed_query(text)) if vector is None else vector

    def _get(self, use: str, text: str) -> Vector | None:
        key, vectors = digest_bytes(use, text, size=16), self._vectors.get()
        with self._lock:
            if key in vectors:
                vectors.move_to_end(key)
            return vectors.get(key)

    def _put(self, use: str, text: str, vector: Vector) -> Vector:
        key, vectors = digest_bytes(use, text, size=16), self._vectors.get()
        vector = np.array(vector, dtype=np.float32)
        with self._lock:
            vectors[key] = vector
            if len(vectors) > self._max_entries:
                vectors.popitem(last=False)
        return vector

"""A bounded cache in front of any embedder."""

from collections.abc import Sequence

import numpy as np

from ...model.checks import check_positive
from ...model.digests import digest_bytes
from ...runtime.process import Recent
from .base import Embedder, Vector
from .resolve import EmbedderLike, resolve_embedder


class CachedEmbedder(Embedder):
    """Remembers the vectors of the texts last used, in this process, by digest and not by text."""

    def __init__(self, embedder: EmbedderLike, *, max_entries: int = 4_096) -> None:
        self._max_entries = check_positive("max_entries", max_entries)
        self._embedder = resolve_embedder(embedder)
        self._vectors: Recent[Vector] = Recent(max_entries)
        for attribute in Embedder.__annotations__:
            setattr(self, attribute, getattr(self._embedder, attribute))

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

    async def wait_until_loaded(self) -> None:
        await self._embedder.wait_until_loaded()

    def earlier_form(self) -> Embedder | None:
        earlier = self._embedder.earlier_form()
        return CachedEmbedder(earlier, max_entries=self._max_entries) if earlier else None

    def _get(self, use: str, text: str) -> Vector | None:
        return self._vectors.get(digest_bytes(use, text, size=16))

    def _put(self, use: str, text: str, vector: Vector) -> Vector:
        return self._vectors.put(digest_bytes(use, text, size=16), np.array(vector, dtype=np.float32))

"""The local embedder with a memory of its answers, so that systems and runs share the same vectors."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from adk_memory_ext.backends.embedders.base import Embedder, Vector
from adk_memory_ext.backends.embedders.local import LocalEmbedder


class SavedEmbedder(Embedder):
    """The default model embeds queries and documents alike. With a `path`, vectors are kept between runs."""

    def __init__(self, path: Path | None) -> None:
        self._embedder = LocalEmbedder()
        self.name = self._embedder.name
        self.english_only = self._embedder.english_only
        self._path = path
        self._vectors: dict[str, Vector] = {}
        if path and path.exists():
            with np.load(path) as saved:
                self._vectors = dict(zip(saved["digests"].tolist(), saved["vectors"], strict=True))

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        digests = [hashlib.sha256(text.encode()).hexdigest()[:24] for text in texts]
        new = {d: text for d, text in zip(digests, texts, strict=True) if d not in self._vectors}
        if new:
            self._vectors.update(zip(new, await self._embedder.embed_documents([*new.values()]), strict=True))
        return [self._vectors[digest] for digest in digests]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._path:
            with self._path.open("wb") as file:
                np.savez(file, digests=list(self._vectors), vectors=np.array(list(self._vectors.values())))

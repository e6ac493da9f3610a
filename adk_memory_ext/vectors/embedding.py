"""Calls to an embedder, made safe: timed, checked, normalised, and of the model that the store knows."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..backends.embedders.base import Embedder, Vector
from ..backends.stores.base import VECTOR_TAG_BYTES
from ..ledger.database import Database
from ..model.digests import digest_bytes
from ..model.errors import BackendError, ConfigurationError
from ..runtime.process import in_thread

MODEL_SETTING, _DIMENSION = "embedder", "embedder_dimension"


class Embedding:
    """Methods raise `ConfigurationError` for a setup that cannot work, and `BackendError` for any other failure.

    Attributes:
        tag: Starts each row's stored vectors, so that those of another model are never used.
        tags: `tag`, then the model's tag in release 1. That release stored one vector for each passage, which
            is still valid, and would misread any other number under its own tag.
    """

    def __init__(self, embedder: Embedder, database: Database, timeout: timedelta) -> None:
        self.tag = digest_bytes(embedder.name, "2", size=VECTOR_TAG_BYTES)
        self.tags: tuple[bytes, ...] = (self.tag, digest_bytes(embedder.name, size=VECTOR_TAG_BYTES))
        self.english_only = embedder._english_only
        self.batch_size = embedder.batch_size
        self._embedder = embedder
        self._database = database
        self._timeout = timeout.total_seconds()
        self._resting_until = 0.0
        self._dimension: int | None = None

    def check_model(self) -> None:
        """Raises if the store holds, or has since changed over to, another model's vectors. Blocks."""
        settings = self._database.store.settings()
        self._expect("model", settings.get(MODEL_SETTING), self._embedder.name)
        if self._dimension:
            self._expect("dimension", settings.get(_DIMENSION), str(self._dimension))

    def is_in_use(self, dimension: int) -> bool:
        """Whether the stored vectors are this model's. Blocks."""
        settings = self._database.store.settings()
        return (settings.get(MODEL_SETTING), settings.get(_DIMENSION)) == (
            self._embedder.name,
            str(dimension),
        )

    def take_over(self, dimension: int) -> None:
        """Makes this the store's model. Blocks."""
        self._database.store.set_setting(MODEL_SETTING, self._embedder.name, replace=True)
        self._database.store.set_setting(_DIMENSION, str(dimension), replace=True)
        self._dimension = dimension

    async def measure(self) -> int:
        """The length of the model's vectors."""
        return int((await self._call(lambda: self._embedder.embed_documents(["hello"]), 1)).shape[1])

    async def query(self, text: str) -> NDArray[np.float32]:
        async def embed() -> list[Vector]:
            return [await self._embedder.embed_query(text)]

        vector: NDArray[np.float32] = (await self._checked(await self._call(embed, 1)))[0]
        return vector

    async def documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not texts:
            return np.zeros((0, 0), np.float32)
        batches = [texts[start : start + self.batch_size] for start in range(0, len(texts), self.batch_size)]
        calls = [(partial(self._embedder.embed_documents, batch), len(batch)) for batch in batches]
        return np.concatenate([await self._checked(await self._call(*call)) for call in calls])

    def pack(self, vectors: NDArray[np.float32]) -> bytes:
        return self.tag + vectors.astype("<f2").tobytes()

    def unpack(self, stored: bytes, dimension: int) -> NDArray[np.float32]:
        return np.frombuffer(stored, "<f2", offset=len(self.tag)).astype(np.float32).reshape(-1, dimension)

    def stored_dimension(self) -> int:
        """Blocks. Ask only once a vector is stored."""
        return self._dimension or int(self._database.store.settings()[_DIMENSION])

    async def _call(
        self, embed: Callable[[], Awaitable[Sequence[Vector]]], count: int
    ) -> NDArray[np.float32]:
        if time.monotonic() < self._resting_until:
            raise BackendError("the embedder timed out a moment ago")
        try:
            async with asyncio.timeout(self._timeout):
                vectors = np.array(await embed(), dtype=np.float32)
        except ConfigurationError:
            raise
        except TimeoutError:
            # An embedder that hangs is left alone for a while, or every call would wait out the timeout.
            self._resting_until = time.monotonic() + self._timeout
            raise BackendError("the embedder timed out") from None
        except BackendError:
            raise
        except Exception as error:
            raise BackendError(f"the embedder raised {type(error).__name__}") from error
        if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
            raise BackendError("the embedder did not return one vector of finite numbers for each text")
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        np.divide(vectors, lengths, out=vectors, where=lengths > 0)
        return vectors

    async def _checked(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        if vectors.shape[1] != self._dimension:
            await in_thread(self._claim, vectors.shape[1])
        return vectors

    def _claim(self, dimension: int) -> None:
        self._expect("model", self._database.claim(MODEL_SETTING, self._embedder.name), self._embedder.name)
        self._expect("dimension", self._database.claim(_DIMENSION, str(dimension)), str(dimension))
        self._dimension = dimension

    @staticmethod
    def _expect(what: str, stored: str | None, ours: str) -> None:
        if stored not in (None, ours):
            raise ConfigurationError(
                f"This database's vectors have the {what} {stored}, but the embedder's have {ours};"
                " use the same embedder, or re-embed with reindex() or `adk-memory reindex`"
            )

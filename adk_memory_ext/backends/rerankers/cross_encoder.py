"""Reranking on this machine, through sentence-transformers."""

from collections.abc import Sequence
from typing import Any

from ...model.errors import BackendError, ConfigurationError
from ...runtime.process import PerProcess, require
from ...runtime.workers import Workers
from .base import Reranker

# A batch is padded to its longest text, so small batches of like length waste the least.
_BATCH = 6


class CrossEncoderReranker(Reranker):
    """Reads the query with each hit through a cross-encoder. It needs the `rerank` extra, and so PyTorch.

    Args:
        model: A Hugging Face name or a folder. It is loaded on first use.
    """

    def __init__(self, model: str = "cross-encoder/ms-marco-MiniLM-L6-v2") -> None:
        if not isinstance(model, str) or not model.strip():
            raise ConfigurationError("model is empty or not a string; pass the name of a cross-encoder")
        self._model_name = model
        self._model = PerProcess(self._load)
        self._thread = Workers(
            1, "adk-memory-reranker"
        )  # The model's tokenizer cannot be shared between threads.

    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        return await self._thread.run(self._score, query, texts) if texts else []

    def _score(self, query: str, texts: Sequence[str]) -> list[float]:
        pairs = [(query, text) for text in texts]
        scores = self._model.get().predict(pairs, batch_size=_BATCH, show_progress_bar=False)
        return [float(score) for score in scores]

    def _load(self) -> Any:
        library = require("sentence_transformers", extra="rerank")
        try:
            return library.CrossEncoder(self._model_name)
        except Exception as error:
            raise BackendError(
                f"{self._model_name} could not be loaded; check its name and allow its download, or pass a folder"
            ) from error

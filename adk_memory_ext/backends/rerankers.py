"""The reranker seam, and reranking on this machine through sentence-transformers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..model.errors import BackendError
from ..runtime.process import PerProcess, require
from ..runtime.workers import Workers
from .embedders.base import check_model_name

# A batch is padded to its longest text, so small batches of like length waste the least.
_BATCH = 6
_DEFAULT_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Reranker(ABC):
    """Reads the query together with each of the best hits. Its scores are blended with the first stage's.

    Attributes:
        depth: How many hits it is shown.
    """

    depth: int = 30

    @abstractmethod
    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        """Returns one score for each text, on any scale where higher is more relevant.

        A text is a hit's passage, as "author: passage" if it has an author. If the call raises or outlasts
        `embed_timeout`, the hits keep their order, and only a `ConfigurationError` reaches the service's caller.
        """


class CrossEncoderReranker(Reranker):
    """Reads the query with each hit through a cross-encoder. It needs the `rerank` extra, and so PyTorch.

    Args:
        model: A Hugging Face name or a folder. It is loaded on first use.
    """

    def __init__(self, model: str = _DEFAULT_MODEL) -> None:
        check_model_name(model, example=_DEFAULT_MODEL)
        self._model_name = model
        self._model = PerProcess(self._load)
        # The model's tokenizer cannot be shared between threads.
        self._thread = Workers(1, "adk-memory-reranker")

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

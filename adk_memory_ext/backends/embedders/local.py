"""Embeddings on the CPU, through fastembed."""

import copy
import os
from collections.abc import Sequence
from functools import partial

from ...model.errors import BackendError
from ...runtime.breaker import CircuitBreaker
from ...runtime.process import PerProcess
from ...runtime.workers import Workers
from .base import Embedder, Vector, check_model_name
from .local_models import DEFAULT_MODEL, MULTILINGUAL_MODEL, load, prefixes_of
from .threaded import ThreadedEmbedder

_PREFIXED = ":prefixed"
_MOST_CORES = 4
_RETRY_SECONDS = 30.0


class LocalEmbedder(ThreadedEmbedder):
    """Runs an ONNX model in this process, with no key and no PyTorch. It needs the `local` extra.

    The model is downloaded once, into Hugging Face's cache or `FASTEMBED_CACHE_PATH`. A model that was trained
    with query and document prefixes is given them.

    Args:
        model: "multilingual", or any name in `fastembed.TextEmbedding.list_supported_models()`. The default is
            an English MiniLM of 23 MB.
    """

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        check_model_name(model, example=DEFAULT_MODEL)
        model = MULTILINGUAL_MODEL if model == "multilingual" else model.removesuffix(_PREFIXED)
        self.query_prefix, self.document_prefix = prefixes_of(model)
        self.name = f"local:{model}{_PREFIXED if self.document_prefix else ''}"
        self.vector_revision = "windows" if model == MULTILINGUAL_MODEL else ""
        is_small = self.english_only = model.lower() == DEFAULT_MODEL.lower()
        # A quantised model scales by the whole batch. One at a time, a text's vector depends on it alone.
        # A small model's threads mostly wait for one another, so each core is better off with texts of its own.
        super().__init__(texts_a_call=1, threads=min(os.cpu_count() or 1, _MOST_CORES) if is_small else 1)
        self.batch_size = 64 if is_small else 32  # At a batch's end, cores wait for its last text.
        self._model = PerProcess(partial(load, model, threads=1 if is_small else None))
        self._loader, self._failure = Workers(1, "adk-memory-model"), CircuitBreaker()

    async def wait_until_loaded(self) -> None:
        """After a failure, callers fail at once, and the model is tried again behind them."""
        if self._model.peek() is None:
            await self._failure.check()
            await self._loader.run(self._load)

    def earlier_form(self) -> Embedder | None:
        if not self.document_prefix:
            return None
        plain = copy.copy(self)
        plain.name, plain.query_prefix, plain.document_prefix = self.name.removesuffix(_PREFIXED), "", ""
        return plain

    def _load(self) -> None:
        self._failure.raise_if_open()
        try:
            self._model.get()
        except BackendError as error:
            self._failure.open(error, self._model.get, rest=_RETRY_SECONDS)
            raise

    def _embed(self, texts: list[str], is_query: bool) -> Sequence[Vector]:
        return [self._model.get()(text, is_query) for text in texts]

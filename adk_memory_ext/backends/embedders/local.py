"""Embeddings on the CPU, through fastembed."""

import asyncio
import copy
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from more_itertools import iter_except

from ...model.errors import ConfigurationError
from ...runtime.process import PerProcess
from ...runtime.workers import Workers
from .base import Embedder, Vector
from .local_models import DEFAULT_MODEL, MULTILINGUAL_MODEL, Model, load, prefixes_of
from .threads import EmbedderThreads

_PREFIXED = ":prefixed"
_MOST_CORES = 4
_RETRY_SECONDS = 30.0


class LocalEmbedder(Embedder):
    """Runs an ONNX model in this process, with no key and no PyTorch. It needs the `local` extra.

    The model is downloaded once, into Hugging Face's cache or `FASTEMBED_CACHE_PATH`. A model that was trained
    with query and document prefixes is given them.

    Args:
        model: "multilingual", or any name in `fastembed.TextEmbedding.list_supported_models()`. The default is
            an English MiniLM of 23 MB.
    """

    batch_size = 32  # Texts are run one by one anyway, and a small batch keeps other users' waiting less.
    _runs_on_any_loop = True

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ConfigurationError("model is empty or not a string; pass the name of a fastembed model")
        model = MULTILINGUAL_MODEL if model == "multilingual" else model.removesuffix(_PREFIXED)
        self._query_prefix, self._document_prefix = prefixes_of(model)
        self.name = f"local:{model}{_PREFIXED if self._document_prefix else ''}"
        self._revision = "windows" if model == MULTILINGUAL_MODEL else ""
        is_small = self._english_only = model.lower() == DEFAULT_MODEL.lower()
        # A small model's threads mostly wait for one another, so each core is better off with texts of its own.
        self._lanes = min(os.cpu_count() or 1, _MOST_CORES) if is_small else 1
        self._threads = EmbedderThreads(documents=self._lanes, queries=_MOST_CORES)
        self._loader = PerProcess(partial(_Loader, partial(load, model, threads=1 if is_small else None)))

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        model = await self._loader.get().model()
        # Each lane takes the longest text that is left, so that they all end together.
        left, vectors = deque(sorted(set(texts), key=len)), {}

        def run_lane() -> None:
            for text in iter_except(left.pop, IndexError):
                [vectors[text]] = model([self._document_prefix + text], False)

        try:
            await asyncio.gather(*(self._threads.documents.run(run_lane) for _ in range(self._lanes)))
        finally:
            left.clear()
        return [vectors[text] for text in texts]

    async def embed_query(self, text: str) -> Vector:
        model = await self._loader.get().model()
        [vector] = await self._threads.queries.run(model, [self._query_prefix + text], True)
        return vector

    async def _wait_until_loaded(self) -> None:
        await self._loader.get().model()

    def _earlier_form(self) -> Embedder | None:
        if not self._document_prefix:
            return None
        plain = copy.copy(self)
        plain.name, plain._query_prefix, plain._document_prefix = self.name.removesuffix(_PREFIXED), "", ""
        return plain


class _Loader:
    """Loads a model once for all callers. After a failure they fail at once, and it is tried again behind them."""

    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._thread = Workers(1, "adk-memory-model")
        self._latest = self._outcome = self._thread.submit(self._attempt)

    async def model(self) -> Model:
        with self._lock:
            if self._latest.done():
                self._outcome = self._latest
                if self._latest.exception() and time.monotonic() - self._ended_at > _RETRY_SECONDS:
                    self._latest = self._thread.submit(self._attempt)
            outcome = self._outcome
        if not outcome.done():
            await self._thread.run(bool)  # The one thread comes to this once the attempt has ended.
        if error := outcome.exception():
            raise error.with_traceback(None)  # It would otherwise grow with every call.
        return outcome.result()

    def _attempt(self) -> Model:
        try:
            return self._load()
        finally:
            self._ended_at = time.monotonic()

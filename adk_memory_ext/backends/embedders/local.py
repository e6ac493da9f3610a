"""Embeddings on the CPU, through fastembed."""

from collections.abc import Sequence
from typing import Any

from ...model.errors import BackendError, ConfigurationError
from ...runtime.process import PerProcess, in_daemon_thread, new_lock, require
from .base import Embedder, Vector

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_registry_lock = PerProcess(new_lock)


class LocalEmbedder(Embedder):
    """Runs an ONNX model in this process, with no key and no PyTorch. It needs the `local` extra.

    The model is downloaded on first use, into `FASTEMBED_CACHE_PATH` if that is set.

    Args:
        model: Any name in `fastembed.TextEmbedding.list_supported_models()`. The default is an English
            MiniLM of 23 MB.
    """

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ConfigurationError("model is empty or not a string; pass the name of a fastembed model")
        self.name = f"local:{model}"
        self._english_only = model.lower() == DEFAULT_MODEL.lower()
        self._model_name = model
        self._model = PerProcess(self._load)

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        # A quantised model scales by the whole batch. One at a time, a text's vector depends on it alone.
        return await in_daemon_thread(lambda: list(self._model.get().passage_embed(texts, batch_size=1)))

    async def embed_query(self, text: str) -> Vector:
        vectors: list[Vector] = await in_daemon_thread(lambda: list(self._model.get().query_embed(text)))
        return vectors[0]

    def _load(self) -> Any:
        models = require("fastembed", extra="local").TextEmbedding
        with _registry_lock.get():
            known = {model["model"].lower() for model in models.list_supported_models()}
            if self._model_name.lower() == DEFAULT_MODEL.lower() and DEFAULT_MODEL.lower() not in known:
                _register_default(models)
            elif self._model_name.lower() not in known:
                raise ConfigurationError(
                    f"fastembed has no model {self._model_name!r}; "
                    "pass one from fastembed.TextEmbedding.list_supported_models()"
                )
        try:
            return models(self._model_name)
        except Exception as error:
            raise BackendError(
                f"{self._model_name} could not be loaded; allow its download, "
                "or set FASTEMBED_CACHE_PATH to a folder that holds it"
            ) from error


def _register_default(models: Any) -> None:
    described = require("fastembed.common.model_description", extra="local")
    models.add_custom_model(
        DEFAULT_MODEL,
        pooling=described.PoolingType.MEAN,
        normalization=True,
        sources=described.ModelSource(hf=DEFAULT_MODEL),
        dim=384,
        model_file="onnx/model_quantized.onnx",
    )

"""What is known of local models by name, and how one is loaded."""

import importlib.util
import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...model.errors import BackendError, ConfigurationError
from ...runtime.exit_gate import before_exit
from ...runtime.process import PerProcess, new_lock, require
from .base import Vector

logger = logging.getLogger(__name__)

Model = Callable[[Sequence[str], bool], Iterable[Vector]]
"""Takes texts, and whether they are queries."""

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# That model reads 128 tokens. Two are its own marks, and a piece that starts inside a word may gain a few.
_WINDOW_TOKENS = 120

# The query and document prefixes that each family was trained with. fastembed adds none.
_PREFIXES = {
    r"(^|[/-])e5-": ("query: ", "passage: "),
    r"nomic-embed-text": ("search_query: ", "search_document: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"arctic-embed|mxbai-embed|bge-\w+-en$": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
    r"qwen3-embedding|papr-embed": (
        "Instruct: Given a question, retrieve passages that answer it\nQuery:",
        "",
    ),
}

_registry_lock = PerProcess(new_lock)


def prefixes_of(name: str) -> tuple[str, str]:
    return next((pair for family, pair in _PREFIXES.items() if re.search(family, name.lower())), ("", ""))


def load(name: str, *, threads: int | None) -> Model:
    """Reads a model from the cache or, with one attempt, from its hub. Blocks."""
    with before_exit():
        models = require("fastembed", extra="local").TextEmbedding
    description, cache = _describe(models, name), _cache_folder()
    try:
        # The constructor would sleep and try again when there is no network, and print each failure.
        if not description.sources.url:
            models.download_model(description, cache, optional=True)
        with before_exit():
            loaded = models(name, cache_dir=cache, threads=threads)
        model = partial(_embed, loaded)
        return _in_windows(model, loaded.model.tokenizer) if name == MULTILINGUAL_MODEL else model
    except BackendError:
        raise
    except Exception as error:
        if name == MULTILINGUAL_MODEL and (original := _with_pytorch(name)):
            return original
        raise BackendError(
            f"the model {name} is not in {cache} and could not be downloaded; allow its download,"
            " or set FASTEMBED_CACHE_PATH to a folder that holds it"
        ) from error


def _cache_folder() -> str:
    """fastembed's own default is under the temporary folder, which is shared, and often emptied at boot."""
    given = os.environ.get("FASTEMBED_CACHE_PATH")
    folder = Path(given or require("huggingface_hub.constants", extra="local").HF_HUB_CACHE).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        if not given:  # Many containers have no home that can be written to.
            logger.warning("%s cannot be made, so models go in the temporary folder; set HF_HOME", folder)
            return str(require("fastembed.common.utils", extra="local").define_cache_dir())
    return str(folder)


def _in_windows(model: Model, tokenizer: Any) -> Model:
    """Has a long text read in equal pieces that the model takes whole. Its vector is the mean of theirs."""
    splitter = type(tokenizer).from_str(tokenizer.to_str())
    splitter.no_truncation()
    splitter.no_padding()

    def pieces(text: str) -> list[str]:
        offsets = splitter.encode(text, add_special_tokens=False).offsets
        count = -(-len(offsets) // _WINDOW_TOKENS)
        cuts = [offsets[len(offsets) * n // count][0] for n in range(1, count)]
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    return lambda texts, are_queries: [
        np.array([*model(pieces(text), are_queries)]).mean(axis=0) for text in texts
    ]


def _embed(model: Any, texts: Sequence[str], are_queries: bool) -> list[Vector]:
    # A quantised model scales by the whole batch. One at a time, a text's vector depends on it alone.
    vectors: list[Vector] = []
    for text in texts:
        with before_exit():
            vectors += model.query_embed([text]) if are_queries else model.passage_embed([text])
    return vectors


def _describe(models: Any, name: str) -> Any:
    described = require("fastembed.common.model_description", extra="local")
    with _registry_lock.get():
        if DEFAULT_MODEL not in {each["model"] for each in models.list_supported_models()}:
            models.add_custom_model(
                DEFAULT_MODEL,
                pooling=described.PoolingType.MEAN,
                normalization=True,
                sources=described.ModelSource(hf=DEFAULT_MODEL),
                dim=384,
                model_file="onnx/model_quantized.onnx",
            )
    for each in models.list_supported_models():
        if each["model"].lower() == name.lower():
            return described.DenseModelDescription(
                **each | {"sources": described.ModelSource(**each["sources"])}
            )
    raise ConfigurationError(
        f'fastembed has no model {name!r}; pass "multilingual", or one from'
        " fastembed.TextEmbedding.list_supported_models()"
    )


def _with_pytorch(name: str) -> Model | None:
    """Some mirrors have a model's original weights and not its ONNX export. Both give the same vectors."""
    if importlib.util.find_spec("sentence_transformers") is None:
        return None
    try:
        model = require("sentence_transformers", extra="rerank").SentenceTransformer(name)
    except OSError:
        return None
    lock = new_lock()

    def embed(texts: Sequence[str], _are_queries: bool) -> list[Vector]:
        with lock, before_exit():  # The model's tokenizer cannot be shared between threads.
            return list(model.encode(list(texts), show_progress_bar=False))

    return _in_windows(embed, model.tokenizer.backend_tokenizer)

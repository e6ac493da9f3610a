"""What is known of local models by name, and how one is loaded."""

import importlib.util
import logging
import os
from collections.abc import Callable
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...model.errors import BackendError, ConfigurationError
from ...runtime.gates import exit_gate
from ...runtime.process import new_lock, require
from .base import Vector

logger = logging.getLogger(__name__)

Model = Callable[[str, bool], Vector]
"""Takes a text, and whether it is a query."""

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_FILE, _DEFAULT_TOKENS = "onnx/model_quantized.onnx", 512

# The multilingual model reads 128 tokens. Two are its marks, and a piece that starts inside a word may gain a few.
_WINDOW_TOKENS = 120

# The query and document prefixes that each family was trained with. fastembed adds none.
_PREFIXES = {
    ("*[/-]e5-*",): ("query: ", "passage: "),
    ("*nomic-embed-text*",): ("search_query: ", "search_document: "),
    ("*embeddinggemma*",): ("task: search result | query: ", "title: none | text: "),
    ("*arctic-embed*", "*mxbai-embed*", "*bge-*-en"): (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
    ("*qwen3-embedding*", "*papr-embed*"): (
        "Instruct: Given a question, retrieve passages that answer it\nQuery:",
        "",
    ),
}


def prefixes_of(name: str) -> tuple[str, str]:
    for family, prefixes in _PREFIXES.items():
        if any(fnmatch(f"/{name.lower()}", each) for each in family):
            return prefixes
    return "", ""


def load(name: str, *, threads: int | None) -> Model:
    """Reads a model from the cache or, with one attempt, from its hub. Blocks."""
    with exit_gate:
        models = require("fastembed", extra="local").TextEmbedding
    description, cache = _describe(models, name), _cache_folder()
    folder: Any = None
    try:
        # The constructor would sleep and try again when there is no network, and print each failure.
        if not description.sources.url:
            folder = models.download_model(description, cache, optional=True)
        with exit_gate:
            if description.model == DEFAULT_MODEL:
                model, tokenizer = _with_onnx_runtime(folder, threads)
            else:
                model, tokenizer = _with_fastembed(models(name, cache_dir=cache, threads=threads))
        return _in_windows(model, tokenizer) if name == MULTILINGUAL_MODEL else model
    except BackendError:
        raise
    except Exception as error:
        if name == MULTILINGUAL_MODEL and (original := _with_pytorch(name)):
            return original
        raise BackendError(
            f"the model {name} cannot be loaded; if it is damaged, remove its folder from {cache}"
            if folder
            else f"the model {name} is not in {cache} and could not be downloaded; allow its download,"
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

    def embed(text: str, is_query: bool) -> Any:
        offsets = splitter.encode(text, add_special_tokens=False).offsets
        count = -(-len(offsets) // _WINDOW_TOKENS)
        cuts = [0, *(offsets[len(offsets) * n // count][0] for n in range(1, count)), len(text)]
        pieces = np.array([model(text[start:end], is_query) for start, end in pairwise(cuts)])
        return pieces.mean(axis=0)

    return embed


def _describe(models: Any, name: str) -> Any:
    described = require("fastembed.common.model_description", extra="local")
    if name.lower() == DEFAULT_MODEL.lower():
        sources = described.ModelSource(hf=DEFAULT_MODEL)
        return described.BaseModelDescription(DEFAULT_MODEL, sources, _DEFAULT_FILE, "", "apache-2.0", 0.023)
    for each in models.list_supported_models():
        if each["model"].lower() == name.lower():
            sources = described.ModelSource(**each["sources"])
            return described.DenseModelDescription(**each | {"sources": sources})
    raise ConfigurationError(
        f'fastembed has no model {name!r}; pass "multilingual", or one from'
        " fastembed.TextEmbedding.list_supported_models()"
    )


def _with_onnx_runtime(folder: Path, threads: int | None) -> tuple[Model, Any]:
    """The default model and its tokenizer. fastembed does not list it, and would add a tenth to a short text's time."""
    runtime = require("onnxruntime", extra="local")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    session = runtime.InferenceSession(folder / _DEFAULT_FILE, options, ["CPUExecutionProvider"])
    tokenizer = require("tokenizers", extra="local").Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_DEFAULT_TOKENS)

    def embed(text: str, _is_query: bool) -> Any:
        with exit_gate:
            ids = np.array([tokenizer.encode(text).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            mean = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return embed, tokenizer


def _with_fastembed(loaded: Any) -> tuple[Model, Any]:
    def embed(text: str, is_query: bool) -> Any:
        with exit_gate:
            [vector] = loaded.query_embed([text]) if is_query else loaded.passage_embed([text])
        return vector

    return embed, loaded.model.tokenizer


def _with_pytorch(name: str) -> Model | None:
    """Some mirrors have a model's original weights and not its ONNX export. Both give the same vectors."""
    if importlib.util.find_spec("sentence_transformers") is None:
        return None
    try:
        model = require("sentence_transformers", extra="rerank").SentenceTransformer(name)
    except OSError:
        return None
    lock = new_lock()

    def embed(text: str, _is_query: bool) -> Any:
        with lock, exit_gate:  # The model's tokenizer cannot be shared between threads.
            return model.encode(text, show_progress_bar=False)

    return _in_windows(embed, model.tokenizer.backend_tokenizer)

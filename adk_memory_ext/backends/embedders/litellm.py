"""Embeddings from any provider that LiteLLM knows."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from more_itertools import chunked

from ...model.checks import check_positive
from ...model.digests import digest_bytes
from ...model.errors import BackendError, ConfigurationError, MemoryServiceError
from ...runtime.process import require
from .base import Embedder, Vector
from .replies import unit_vectors
from .threads import EmbedderThreads

_TIMEOUT_SECONDS = 30
# For these, LiteLLM sends a list as the parts of one input, which gets one vector.
_ONE_TEXT_A_REQUEST = re.compile(r"vertex_ai/.*gemini-embedding-2")
_COHERE = re.compile(r"cohere|^embed-(english|multilingual|v\d)", re.IGNORECASE)
# LiteLLM takes a text that starts so for a file, which it or the provider then fetches.
_FILE_REFERENCE = re.compile(r"^(?=gs://|files/|data:|https://generativelanguage\.)")


class LiteLlmEmbedder(Embedder):
    """Embeds through `litellm.embedding`. Vectors have length 1.

    Args:
        model: LiteLLM's name for it, such as "openai/text-embedding-3-small".
        dimensions: The size of a vector, for models that offer a choice.
        batch_size: The most texts in one request.
        query_prefix, document_prefix: For models that read the task from the text, such as "query: ".
        query_options: Replace `options` for queries, such as `{"input_type": "search_query"}`.
        options: Passed on to LiteLLM: `api_key`, `api_base`, `timeout`, `max_retries` and so on.
    """

    _runs_on_any_loop = True

    def __init__(
        self,
        model: str,
        *,
        dimensions: int | None = None,
        batch_size: int = 64,
        query_prefix: str = "",
        document_prefix: str = "",
        query_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ConfigurationError('model is empty; pass a name such as "openai/text-embedding-3-small"')
        if dimensions is not None:
            check_positive("dimensions", dimensions)
        check_positive("batch_size", batch_size)
        self.name = f"litellm:{model}:{dimensions or 'full'}"
        # Only what shapes a stored vector is in the name, so a new key or address costs no reindexing.
        form = [document_prefix, options.get("input_type"), options.get("task_type")]
        if any(form):
            self.name += ":" + digest_bytes(json.dumps(form), size=4).hex()
        routed = f"{options.get('custom_llm_provider', '')}/{model}"
        self.batch_size = 1 if _ONE_TEXT_A_REQUEST.search(routed) else batch_size
        self._threads = EmbedderThreads()
        self._query_prefix = query_prefix
        self._document_prefix = document_prefix
        self._options = {"timeout": _TIMEOUT_SECONDS, **options, "model": model, "dimensions": dimensions}
        # LiteLLM sends Cohere every text as a "search_document".
        is_search = (
            _COHERE.search(model) and options.get("input_type", "search_document") == "search_document"
        )
        for_queries = {"input_type": "search_query"} if is_search else {}
        self._query_options = {**self._options, **for_queries, **(query_options or {})}

    async def embed_documents(self, texts: Sequence[str]) -> list[Vector]:
        vectors: list[Vector] = []
        for batch in chunked((self._document_prefix + text for text in texts), self.batch_size):
            vectors += await self._threads.documents.run(self._embed, batch, self._options)
        return vectors

    async def embed_query(self, text: str) -> Vector:
        [vector] = await self._threads.queries.run(
            self._embed, [self._query_prefix + text], self._query_options
        )
        return vector

    def _embed(self, texts: list[str], options: Mapping[str, Any]) -> list[Vector]:
        # On a thread, as importing LiteLLM takes seconds and its async clients are tied to one event loop.
        litellm = require("litellm", extra="litellm")
        try:
            reply = litellm.embedding(input=[_FILE_REFERENCE.sub(" ", text) for text in texts], **options)
        except Exception as error:
            raise self._translate(error) from error
        rows = sorted(reply.data, key=lambda row: row.get("index") or 0)
        return unit_vectors(self.name, [row["embedding"] for row in rows], texts=len(texts))

    def _translate(self, error: Exception) -> MemoryServiceError:
        """The provider's own words may quote a text or a key, so they stay in the cause."""
        status = getattr(error, "status_code", None)
        failure = f"{self.name} failed ({type(error).__name__})"
        if status in (401, 403):
            return ConfigurationError(f"{failure}; pass a valid api_key=, or set the provider's variable")
        if status == 404:
            return ConfigurationError(f"{failure}; check the model's name and api_base")
        if status == 400:
            return BackendError(f'{failure}; check the options, and that the model is named "provider/model"')
        return BackendError(f"{failure}; this error's cause says why")

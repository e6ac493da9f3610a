"""Embeddings from any provider that LiteLLM knows."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...model.checks import check_positive
from ...model.digests import digest_bytes
from ...model.errors import BackendError, ConfigurationError, MemoryServiceError
from ...runtime.process import require
from .base import check_model_name
from .threaded import ThreadedEmbedder

_TIMEOUT_SECONDS = 30
_COHERE = ("embed-english", "embed-multilingual", "embed-v")
# LiteLLM takes a text that starts so for a file, which it or the provider then fetches.
_FILES = ("gs://", "files/", "data:", "https://generativelanguage.")


class LiteLlmEmbedder(ThreadedEmbedder):
    """Embeds through `litellm.embedding`. Vectors have length 1.

    Args:
        model: LiteLLM's name for it, such as "openai/text-embedding-3-small".
        dimensions: The size of a vector, for models that offer a choice.
        batch_size: The most texts in one request.
        query_prefix, document_prefix: For models that read the task from the text, such as "query: ".
        query_options: Replace `options` for queries, such as `{"input_type": "search_query"}`.
        options: Passed on to LiteLLM: `api_key`, `api_base`, `timeout`, `max_retries` and so on.
    """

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
        check_model_name(model, example="openai/text-embedding-3-small")
        if dimensions is not None:
            check_positive("dimensions", dimensions)
        check_positive("batch_size", batch_size)
        self.name = f"litellm:{model}:{dimensions or 'full'}"
        # Only what shapes a stored vector is in the name, so a new key or address costs no reindexing.
        form = [document_prefix, options.get("input_type"), options.get("task_type")]
        if any(form):
            self.name += ":" + digest_bytes(json.dumps(form), size=4).hex()
        routed = f"{options.get('custom_llm_provider', '')}/{model}"
        # For this model, LiteLLM sends a list as the parts of one input, which gets one vector.
        self.batch_size = 1 if "gemini-embedding-2" in routed.partition("vertex_ai/")[2] else batch_size
        super().__init__(texts_a_call=self.batch_size)
        self.query_prefix, self.document_prefix = query_prefix, document_prefix
        self._options = {"timeout": _TIMEOUT_SECONDS, **options, "model": model, "dimensions": dimensions}
        # LiteLLM sends Cohere every text as a "search_document".
        is_cohere = "cohere" in model.lower() or model.lower().startswith(_COHERE)
        is_search = is_cohere and options.get("input_type", "search_document") == "search_document"
        for_queries = {"input_type": "search_query"} if is_search else {}
        self._query_options = {**self._options, **for_queries, **(query_options or {})}

    def _embed(self, texts: list[str], is_query: bool) -> Sequence[Any]:
        litellm = require("litellm", extra="litellm")  # Here, on a thread, as it takes seconds.
        try:
            reply = litellm.embedding(
                input=[f" {text}" if text.startswith(_FILES) else text for text in texts],
                **(self._query_options if is_query else self._options),
            )
        except Exception as error:
            raise self._translate(error) from error
        return [row["embedding"] or () for row in sorted(reply.data, key=lambda row: row.get("index") or 0)]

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

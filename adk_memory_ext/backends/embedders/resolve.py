"""What `embedder=` accepts: an embedder, a provider's name, or a plain function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module

from ...model.errors import ConfigurationError
from ...runtime.process import awaited
from ...runtime.workers import Workers
from .base import Embedder, Vector
from .threaded import DOCUMENT_THREADS, QUERY_THREADS

EmbedFunction = Callable[[str], Vector | Awaitable[Vector]]
EmbedderLike = Embedder | EmbedFunction | str

FUNCTION = "function:"
"""Starts the name of a function's embedder, which does not identify a model: many are called `embed` or `<lambda>`."""

_PROVIDERS = {"local": "LocalEmbedder", "gemini": "GeminiEmbedder", "litellm": "LiteLlmEmbedder"}
_ASYNC_CALLS_AT_ONCE = 16


def resolve_embedder(value: EmbedderLike) -> Embedder:
    if isinstance(value, Embedder):
        if not isinstance(getattr(value, "name", None), str):
            raise ConfigurationError("embedder has no name; set its `name` to one that identifies the model")
        return value
    if callable(value):
        return FunctionEmbedder(value)
    provider, _, model = value.partition(":") if isinstance(value, str) else ("", "", "")
    if provider in _PROVIDERS and (model or provider != "litellm"):
        module = import_module(f".{provider}", __package__)
        make: Callable[..., Embedder] = getattr(module, _PROVIDERS[provider])
        return make(model) if model else make()
    raise ConfigurationError(
        'embedder is unknown; pass "local", "local:multilingual", "local:MODEL", "gemini", "gemini:MODEL",'
        ' "litellm:MODEL", an Embedder or a function'
    )


class FunctionEmbedder(Embedder):
    """Calls a sync or async `text -> vector` function once for each text. It is named after the function."""

    def __init__(self, function: EmbedFunction) -> None:
        self._function = function
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._documents = Workers(DOCUMENT_THREADS, "adk-memory-embedder")
        self._queries = Workers(QUERY_THREADS, "adk-memory-embedder")
        self.name = f"{FUNCTION}{getattr(function, '__name__', type(function).__name__)}"
        # A batch shares one timeout, so it holds only calls that run side by side.
        self.batch_size = _ASYNC_CALLS_AT_ONCE if self._is_async else 1

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        calls = [asyncio.ensure_future(self._embed(text, self._documents)) for text in texts]
        await asyncio.gather(*calls, return_exceptions=True)  # No call is left running when another fails.
        return [call.result() for call in calls]

    async def embed_query(self, text: str) -> Vector:
        return await self._embed(text, self._queries)

    async def _embed(self, text: str, threads: Workers) -> Vector:
        result = self._function(text) if self._is_async else await threads.run(self._function, text)
        # A function that is not `async` may still return something to await, as a lambda does.
        self.runs_on_any_loop = not inspect.isawaitable(result)
        return await awaited(result)

"""What `embedder=` accepts."""

from collections.abc import Callable
from importlib import import_module

from ...model.errors import ConfigurationError
from .base import Embedder
from .function import EmbedFunction, FunctionEmbedder

EmbedderLike = Embedder | EmbedFunction | str
_PROVIDERS = {"local": "LocalEmbedder", "gemini": "GeminiEmbedder", "litellm": "LiteLlmEmbedder"}


def resolve_embedder(value: EmbedderLike) -> Embedder:
    if isinstance(value, Embedder):
        if not isinstance(getattr(value, "name", None), str):
            raise ConfigurationError("embedder has no name; set its `name` to one that identifies the model")
        return value
    if callable(value):
        return FunctionEmbedder(value)
    provider, _, model = value.partition(":") if isinstance(value, str) else ("", "", "")
    if provider in _PROVIDERS and (model or provider != "litellm"):
        make: Callable[..., Embedder] = getattr(
            import_module(f".{provider}", __package__), _PROVIDERS[provider]
        )
        return make(model) if model else make()
    raise ConfigurationError(
        'embedder is unknown; pass "local", "local:multilingual", "local:MODEL", "gemini", "gemini:MODEL",'
        ' "litellm:MODEL", an Embedder or a function'
    )

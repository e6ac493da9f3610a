"""What `embedder=` accepts."""

from ...model.errors import ConfigurationError
from .base import Embedder
from .function import EmbedFunction, FunctionEmbedder

EmbedderLike = Embedder | EmbedFunction | str


def resolve_embedder(value: EmbedderLike) -> Embedder:
    if isinstance(value, Embedder):
        if not isinstance(getattr(value, "name", None), str):
            raise ConfigurationError("embedder has no name; set its `name` to one that identifies the model")
        return value
    if callable(value):
        return FunctionEmbedder(value)
    provider, _, model = value.partition(":") if isinstance(value, str) else ("", "", "")
    models = [model] if model else []
    if provider == "local":
        from .local import LocalEmbedder

        return LocalEmbedder(*models)
    if provider == "gemini":
        from .gemini import GeminiEmbedder

        return GeminiEmbedder(*models)
    if provider == "litellm" and model:
        from .litellm import LiteLlmEmbedder

        return LiteLlmEmbedder(model)
    raise ConfigurationError(
        'embedder is unknown; pass "local", "local:multilingual", "local:MODEL", "gemini", "gemini:MODEL",'
        ' "litellm:MODEL", an Embedder or a function'
    )

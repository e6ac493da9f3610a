"""A vector store from a string, such as the `vector_store` parameter of a URI."""

from collections.abc import Callable

from ...model.errors import ConfigurationError
from .base import VectorStore
from .chroma import ChromaVectorStore
from .pgvector import PgVectorStore
from .pinecone import PineconeVectorStore
from .qdrant import QdrantVectorStore

_KINDS: dict[str, Callable[[str], VectorStore]] = {
    "chroma": ChromaVectorStore,
    "pgvector": PgVectorStore,
    "pinecone": PineconeVectorStore,
    "qdrant": QdrantVectorStore,
}


def resolve_vector_store(value: VectorStore | str) -> VectorStore:
    """Takes a vector store as it is, or makes one from `kind:location`. Keys come from the environment."""
    if isinstance(value, VectorStore):
        return value
    kind, _, location = value.partition(":") if isinstance(value, str) else ("", "", "")
    # "qdrant://host" would otherwise name a folder at the root.
    if kind not in _KINDS or not location or location.startswith("//"):
        # The value is not repeated, as it may hold a password.
        raise ConfigurationError(
            'vector_store must be a VectorStore, "qdrant:<URL or folder>", "chroma:<URL or folder>", '
            '"pinecone:<index host>" or "pgvector:<dsn>"; PostgresMemoryService also takes "pgvector" alone'
        )
    return _KINDS[kind](location)

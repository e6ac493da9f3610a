"""The seams and their implementations. Importing them loads no optional SDK."""

from .embedders.base import Embedder
from .embedders.cached import CachedEmbedder
from .embedders.gemini import GeminiEmbedder
from .embedders.litellm import LiteLlmEmbedder
from .embedders.local import LocalEmbedder
from .rerankers.base import Reranker
from .rerankers.cross_encoder import CrossEncoderReranker
from .stores.base import Row, Selection, State, Store, Transaction
from .stores.memory import InMemoryStore
from .stores.postgres import PostgresStore
from .stores.sqlite import SqliteStore
from .vector_stores.base import Match, VectorStore
from .vector_stores.chroma import ChromaVectorStore
from .vector_stores.pgvector import PgVectorStore
from .vector_stores.pinecone import PineconeVectorStore
from .vector_stores.qdrant import QdrantVectorStore

__all__ = [
    "CachedEmbedder",
    "ChromaVectorStore",
    "CrossEncoderReranker",
    "Embedder",
    "GeminiEmbedder",
    "InMemoryStore",
    "LiteLlmEmbedder",
    "LocalEmbedder",
    "Match",
    "PgVectorStore",
    "PineconeVectorStore",
    "PostgresStore",
    "QdrantVectorStore",
    "Reranker",
    "Row",
    "Selection",
    "SqliteStore",
    "State",
    "Store",
    "Transaction",
    "VectorStore",
]

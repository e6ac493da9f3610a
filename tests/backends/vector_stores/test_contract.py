import contextlib
import uuid

import pytest

from adk_memory_ext.backends.vector_stores import pgvector
from adk_memory_ext.backends.vector_stores.chroma import ChromaVectorStore
from adk_memory_ext.backends.vector_stores.qdrant import QdrantVectorStore
from adk_memory_ext.testing.vector_store_contract import VectorStoreContract
from tests.backends.vector_stores.fake_qdrant import FakeQdrant


class TestVectorStores(VectorStoreContract):
    @pytest.fixture(params=["pgvector", "qdrant", "chroma", "pinecone"])
    def vector_store(self, request, make_vector_store):
        return make_vector_store(request.param)


class TestPgVectorThroughItsGraph(VectorStoreContract):
    @pytest.fixture
    def vector_store(self, make_vector_store, monkeypatch):
        monkeypatch.setattr(pgvector, "_EXACT_UP_TO", 0)
        return make_vector_store("pgvector")


class TestQdrantOverHttp(VectorStoreContract):
    @pytest.fixture
    def vector_store(self):
        pytest.importorskip("qdrant_client")
        with FakeQdrant() as fake, contextlib.closing(QdrantVectorStore(fake.url)) as store:
            yield store


class TestChromaServer(VectorStoreContract):
    @pytest.fixture
    def vector_store(self, chroma_url):
        with contextlib.closing(ChromaVectorStore(chroma_url, prefix=uuid.uuid4().hex[:8])) as store:
            yield store

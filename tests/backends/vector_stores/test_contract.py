import contextlib
import uuid

import pytest

from adk_memory_ext.backends.vector_stores import pgvector
from adk_memory_ext.backends.vector_stores.chroma import ChromaVectorStore
from adk_memory_ext.backends.vector_stores.qdrant import QdrantVectorStore
from adk_memory_ext.testing.vector_store_contract import VectorStoreContract
from tests.backends.vector_stores.fake_qdrant import FakeQdrant


class TestVectorStores(VectorStoreContract):
    @pytest.fixture(params=["pgvector", "pinecone"])
    def vector_store(self, request, make_vector_store):
        return make_vector_store(request.param)


class TestFolders(VectorStoreContract):
    # The same engines pass the two large tests below, as servers.
    test_a_memory_may_have_more_passages_than_fit_in_one_request = None
    test_a_small_scope_gets_full_results_beside_a_huge_one = None

    @pytest.fixture(params=["qdrant", "chroma"])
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

"""A fixture for tests that hold on every store and on the fake Vertex AI RAG corpus."""

import pytest

from adk_memory_ext import MemoryService, VertexAiRagMemoryService
from adk_memory_ext.backends import InMemoryStore, PostgresStore, SqliteStore
from tests.vertex_rag.fake_rag import CORPUS


@pytest.fixture(params=["memory", "sqlite", "postgres", "rag"])
async def any_service(request, tmp_path):
    """Makes services that share one empty backend."""
    made, in_memory = [], InMemoryStore()
    place = request.getfixturevalue("postgres_schema") if request.param == "postgres" else None
    rag = request.getfixturevalue("rag") if request.param == "rag" else None

    def make(**options):
        if rag:
            options |= {
                **rag.client_options(),
                "vector_distance_threshold": 1,
                "requests_per_minute": 100_000,
            }
            made.append(VertexAiRagMemoryService(CORPUS, **options))
        elif request.param == "memory":
            made.append(MemoryService(in_memory, **options))
        else:
            store = PostgresStore(**place) if place else SqliteStore(tmp_path / "memory.db")
            made.append(MemoryService(store, **options))
        return made[-1]

    yield make
    for service in made:
        await service.close()

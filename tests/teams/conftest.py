import pytest

from adk_memory_ext import (
    InMemoryMemoryService,
    PostgresMemoryService,
    SqliteMemoryService,
    VertexAiRagMemoryService,
)
from tests.vertex_rag.conftest import CORPUS, one_certificate, rag  # noqa: F401


@pytest.fixture(params=["memory", "sqlite", "postgres", "rag"])
async def memory(request, tmp_path):
    """Each of our services."""
    make = {
        "memory": InMemoryMemoryService,
        "sqlite": lambda: SqliteMemoryService(tmp_path / "memory.db"),
        "postgres": lambda: PostgresMemoryService(**request.getfixturevalue("postgres_schema")),
        "rag": lambda: VertexAiRagMemoryService(
            CORPUS,
            **request.getfixturevalue("rag").client_options(),
            vector_distance_threshold=1,
            requests_per_minute=100_000,
        ),
    }
    async with make[request.param]() as service:
        yield service

"""A service on each store, and on the fake of Vertex AI RAG."""

import asyncio

import pytest

from adk_memory_ext import (
    InMemoryMemoryService,
    PostgresMemoryService,
    SqliteMemoryService,
    VertexAiRagMemoryService,
)
from tests.vertex_rag.conftest import one_certificate, rag  # noqa: F401
from tests.vertex_rag.fake_rag import CORPUS


@pytest.fixture(params=["memory", "sqlite", "postgres", "rag"])
def make_any(request, tmp_path):
    fixture = {"postgres": "postgres_dsn", "rag": "rag"}.get(request.param)
    place, made = fixture and request.getfixturevalue(fixture), []

    def make(**options):
        if request.param == "memory":
            made.append(InMemoryMemoryService(**options))
        elif request.param == "sqlite":
            made.append(SqliteMemoryService(tmp_path / "memory.db", **options))
        elif request.param == "postgres":
            made.append(PostgresMemoryService(place, **options))
        else:
            options |= place.client_options()
            made.append(VertexAiRagMemoryService(CORPUS, None, 1, requests_per_minute=100_000, **options))
        return made[-1]

    yield make
    for service in made:
        asyncio.run(service.close())

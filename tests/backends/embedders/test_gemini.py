import asyncio
import copy
import json
import pickle

import numpy as np
import pytest
from google.oauth2.credentials import Credentials

from adk_memory_ext import BackendError, ConfigurationError, InMemoryMemoryService
from adk_memory_ext.backends import GeminiEmbedder
from adk_memory_ext.testing.actors import User, entry
from tests.backends.embedders.fake_embeddings import FakeEmbeddings, vector_of

MODELS = ["gemini-embedding-2", "gemini-embedding-001"]


@pytest.fixture
def server():
    with FakeEmbeddings() as fake:
        yield fake


def gemini(server, model=MODELS[0], *, vertex=False, **options):
    retries = {"attempts": 3, "initial_delay": 0.001, "max_delay": 0.001}
    if vertex:
        options = {
            "project": "demo",
            "location": "global",
            "credentials": Credentials(token="dummy"),
        } | options
    else:
        options |= {"api_key": "dummy"}
    http_options = {"base_url": server.url, "retry_options": retries}
    return GeminiEmbedder(model, vertexai=vertex, http_options=http_options, **options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("vertex", "count", "requests"), [(False, 205, 3), (True, 11, 11)])
async def test_each_text_gets_its_own_unit_vector_in_order(server, model, vertex, count, requests):
    texts = [f"note {chr(65 + n)}" for n in range(count)]
    vectors = await gemini(server, model, vertex=vertex).embed_documents(texts)
    expected = np.array([vector_of(text) for text in texts])
    np.testing.assert_allclose(vectors, expected / np.linalg.norm(expected, axis=1)[:, None], rtol=1e-5)
    assert len(server.requests) == requests


@pytest.mark.parametrize("vertex", [False, True])
async def test_the_current_model_reads_its_task_from_a_prefix(server, vertex):
    embedder = gemini(server, vertex=vertex, dimensions=1536)
    await embedder.embed_documents(["tea"])
    await embedder.embed_query("drink")
    assert server.texts == ["title: none | text: tea", "task: search result | query: drink"]
    assert all("RETRIEVAL" not in str(body) and "1536" in str(body) for _, body in server.requests)


@pytest.mark.parametrize("vertex", [False, True])
async def test_the_older_model_is_given_a_task_type(server, vertex):
    embedder = gemini(server, MODELS[1], vertex=vertex)
    await embedder.embed_documents(["tea"])
    await embedder.embed_query("drink")
    document, query = (json.dumps(body) for _, body in server.requests)
    assert server.texts == ["tea", "drink"]
    assert "RETRIEVAL_DOCUMENT" in document
    assert "RETRIEVAL_QUERY" in query


async def test_a_busy_server_is_asked_again(server):
    server.faults = [429, 503]
    assert len(await gemini(server).embed_query("tea")) == 3


@pytest.mark.parametrize(
    ("faults", "kind", "words"),
    [
        ([429] * 3, BackendError, "quota"),
        ([400], BackendError, "HTTP 400"),
        ([403], ConfigurationError, "check the API key"),
        ([404], ConfigurationError, "check its name"),
        (["short"], BackendError, "1 vectors for 2 texts"),
        (["zero"], BackendError, "empty or not finite"),
    ],
)
async def test_a_failure_is_explained_without_the_text(server, faults, kind, words):
    server.faults = list(faults)
    with pytest.raises(kind, match=words) as raised:
        await gemini(server).embed_documents(["my diagnosis", "tea"])
    assert "diagnosis" not in str(raised.value)


async def test_a_region_that_lacks_the_model_is_told_of_the_global_one(server):
    with pytest.raises(ConfigurationError, match='location="global"'):
        await gemini(server, vertex=True, location="us-central1").embed_query("tea")
    assert len(server.requests) == 1


async def test_a_quota_keeps_each_answered_batch_and_starts_no_retries(server, monkeypatch):
    monkeypatch.setattr("adk_memory_ext.runtime.breaker.monotonic", lambda: 0)
    embedder = GeminiEmbedder(vertexai=False, api_key="dummy", http_options={"base_url": server.url})
    async with InMemoryMemoryService(embedder=embedder) as service:
        server.quota = 100
        await User(service).add_memory(memories=[entry(f"note {n}") for n in range(150)])
        await service._vectors.try_catch_up(*service._database.store.scopes())
        assert (len(server.requests), [(s.embedded, s.waiting) for s in await service.stats()]) == (
            2,
            [(100, 50)],
        )
        server.quota = 100
        await service.sweep()
        assert (len(server.texts), [(s.embedded, s.waiting) for s in await service.stats()]) == (
            150,
            [(150, 0)],
        )


async def test_a_missing_key_is_reported_at_the_first_call(server, monkeypatch):
    for variable in ("GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    embedder = GeminiEmbedder(vertexai=False, http_options={"base_url": server.url})
    with pytest.raises(ConfigurationError, match="GOOGLE_API_KEY"):
        await embedder.embed_query("tea")


def test_the_name_tells_vector_spaces_apart():
    assert GeminiEmbedder().name == GeminiEmbedder("models/gemini-embedding-2", api_key="k").name
    assert GeminiEmbedder().name == "gemini:gemini-embedding-2:768"
    assert GeminiEmbedder(MODELS[1], dimensions=None).name == "gemini:gemini-embedding-001:full"


@pytest.mark.parametrize("options", [{"model": ""}, {"dimensions": 0}, {"dimensions": "768"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        GeminiEmbedder(**options)


def test_a_used_embedder_survives_new_loops_copying_and_pickling(server):
    embedder = gemini(server, vertex=True)
    first = asyncio.run(embedder.embed_query("tea"))
    for other in (embedder, pickle.loads(pickle.dumps(copy.deepcopy(embedder)))):
        np.testing.assert_array_equal(asyncio.run(other.embed_query("tea")), first)


async def test_a_service_takes_it_by_name_and_its_key_from_the_environment(server, monkeypatch):
    for variable in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        monkeypatch.delenv(variable, raising=False)
    ann = User(InMemoryMemoryService(embedder="gemini:gemini-embedding-001"))
    monkeypatch.setenv("GOOGLE_API_KEY", "dummy")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    await ann.add("I keep bees")
    assert await ann.found("bees") == ["I keep bees"]
    assert server.texts == ["I keep bees", "bees"]

import asyncio
import pickle
import sys

import numpy as np
import pytest

from adk_memory_ext import BackendError, ConfigurationError, InMemoryMemoryService
from adk_memory_ext.backends import LiteLlmEmbedder
from adk_memory_ext.testing.actors import User
from tests.backends.embedders.fake_embeddings import FakeEmbeddings, vector_of

MODEL = "openai/text-embedding-3-small"


@pytest.fixture
def server():
    pytest.importorskip("litellm")
    with FakeEmbeddings() as fake:
        yield fake


def litellm(server, **options):
    return LiteLlmEmbedder(MODEL, api_key="dummy", api_base=server.url, **{"max_retries": 0, **options})


async def test_each_text_gets_its_own_unit_vector_in_order(server):
    texts = list("abcde")
    vectors = await litellm(server, batch_size=2, dimensions=3).embed_documents(texts)
    expected = np.array([vector_of(text) for text in texts])
    np.testing.assert_allclose(vectors, expected / np.linalg.norm(expected, axis=1)[:, None], rtol=1e-5)
    assert [body["dimensions"] for _, body in server.requests] == [3, 3, 3]


async def test_queries_and_documents_have_their_own_forms(server):
    embedder = litellm(
        server, query_prefix="query: ", document_prefix="passage: ", user="a", query_options={"user": "b"}
    )
    await embedder.embed_documents(["tea"])
    await embedder.embed_query("drink")
    assert server.texts == ["passage: tea", "query: drink"]
    assert [body["user"] for _, body in server.requests] == ["a", "b"]


async def test_a_busy_server_is_asked_again(server):
    server.faults = [429]
    assert len(await litellm(server, max_retries=1).embed_query("tea")) == 3


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (401, ConfigurationError, "api_key"),
        (404, ConfigurationError, "model's name"),
        (429, BackendError, "RateLimitError"),
        ("short", BackendError, "1 vectors for 2 texts"),
    ],
)
async def test_a_failure_is_explained_without_the_text(server, fault, kind, words):
    server.faults = [fault] * 3
    with pytest.raises(kind, match=words) as raised:
        await litellm(server).embed_documents(["my diagnosis", "tea"])
    assert "diagnosis" not in str(raised.value)


async def test_a_text_that_looks_like_a_file_is_sent_to_gemini_as_text(server):
    texts = ["gs://bucket/plan.pdf", "files/notes is where I keep them", "data:image/png;base64,AAAA"]
    embedder = LiteLlmEmbedder("gemini/gemini-embedding-2", api_key="dummy", api_base=server.url)
    await embedder.embed_documents(texts)
    await embedder.embed_query(texts[0])
    assert [text.strip() for text in server.texts] == [*texts, texts[0]]


async def test_vertex_is_sent_one_text_a_request_for_the_model_that_would_fuse_them(server, monkeypatch):
    token = "litellm.llms.vertex_ai.vertex_llm_base.VertexBase._ensure_access_token"
    monkeypatch.setattr(token, lambda *_, **__: ("dummy", "demo"))
    embedder = LiteLlmEmbedder(
        "vertex_ai/gemini-embedding-2",
        api_base=f"{server.url}/model",
        vertex_project="demo",
        vertex_location="global",
    )
    assert len(await embedder.embed_documents(["tea", "milk"])) == 2
    assert sorted(server.texts) == ["milk", "tea"]  # The requests run side by side.


async def test_cohere_is_told_which_text_is_the_query(server):
    embedder = LiteLlmEmbedder("cohere/embed-english-v3.0", api_key="dummy", api_base=server.url)
    await embedder.embed_documents(["tea"])
    await embedder.embed_query("drink")
    assert [body["input_type"] for _, body in server.requests] == ["search_document", "search_query"]


async def test_a_missing_sdk_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", None)
    with pytest.raises(ConfigurationError, match=r"adk-memory-ext\[litellm\]"):
        await LiteLlmEmbedder(MODEL).embed_query("tea")


def test_the_name_follows_what_shapes_a_vector_and_nothing_else():
    shapes = [{}, {"dimensions": 256}, {"document_prefix": "passage: "}, {"input_type": "search_document"}]
    assert len({LiteLlmEmbedder(MODEL, **options).name for options in shapes}) == len(shapes)
    assert LiteLlmEmbedder(MODEL, api_key="secret").name == f"litellm:{MODEL}:full"


def test_a_used_embedder_survives_new_loops_and_pickling(server):
    embedder = litellm(server)
    first = asyncio.run(embedder.embed_query("tea"))
    np.testing.assert_array_equal(asyncio.run(pickle.loads(pickle.dumps(embedder)).embed_query("tea")), first)


async def test_a_service_takes_it_by_name_and_its_key_from_the_environment(server, monkeypatch):
    ann = User(InMemoryMemoryService(embedder=f"litellm:{MODEL}"))
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    await ann.add("I keep bees")
    assert await ann.found("bees") == ["I keep bees"]
    assert server.texts == ["I keep bees", "bees"]

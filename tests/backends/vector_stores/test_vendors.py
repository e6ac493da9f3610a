"""What is particular to each vendor, and to naming one."""

import logging
import socket
import sys
import traceback
from contextlib import closing
from datetime import timedelta
from urllib.parse import urlsplit

import numpy as np
import pytest

from adk_memory_ext.backends.vector_stores import pgvector
from adk_memory_ext.backends.vector_stores.chroma import ChromaVectorStore
from adk_memory_ext.backends.vector_stores.pgvector import PgVectorStore
from adk_memory_ext.backends.vector_stores.pinecone import PineconeVectorStore
from adk_memory_ext.backends.vector_stores.qdrant import QdrantVectorStore
from adk_memory_ext.backends.vector_stores.resolve import resolve_vector_store
from adk_memory_ext.model.errors import BackendError, ConfigurationError
from tests.backends.postgres.server import execute, free_port, wait_until
from tests.backends.vector_stores.fake_pinecone import API_KEY, FakePinecone
from tests.backends.vector_stores.fake_qdrant import FakeQdrant

ANA, BEN = "a" * 32, "b" * 32


def units(count, dimensions=16, seed=0):
    rows = np.random.default_rng(seed).normal(size=(count, dimensions))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize(
    "value", ["", "qdrant", "pgvector", "qdrant://localhost:6333", "milvus:x", "postgresql://u:s3cret@h/d", 7]
)
def test_an_unknown_string_is_refused_without_being_repeated(value):
    with pytest.raises(ConfigurationError, match="qdrant:<URL or folder>") as caught:
        resolve_vector_store(value)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("value", "module", "extra"),
    [
        ("qdrant:x", "qdrant_client", "qdrant"),
        ("chroma:x", "chromadb", "chroma"),
        ("pinecone:localhost", "pinecone", "pinecone"),
        ("pgvector:postgresql://127.0.0.1/db", "psycopg_pool", "postgres"),
    ],
)
def test_a_missing_sdk_names_the_extra(value, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigurationError, match=rf"adk-memory-ext\[{extra}\]"):
        resolve_vector_store(value)


@pytest.mark.parametrize(
    ("kind", "module"), [(QdrantVectorStore, "qdrant_client"), (ChromaVectorStore, "chromadb")]
)
class TestUrlOrFolder:
    @pytest.fixture(autouse=True)
    def sdk(self, module):
        pytest.importorskip(module)

    def test_a_constructor_opens_nothing(self, kind, tmp_path):
        assert kind(tmp_path / "a").name != kind(tmp_path / "a", prefix="other").name
        assert list(tmp_path.iterdir()) == []

    @pytest.mark.parametrize(
        "url",
        ["http://u:s3cret@127.0.0.1", "http://127.0.0.1?key=s3cret", "grpc://127.0.0.1", "http://[", ""],
    )
    def test_a_bad_url_is_refused_without_being_repeated(self, kind, url):
        with pytest.raises(ConfigurationError) as caught:
            kind(url)
        assert "s3cret" not in str(caught.value)

    @pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
    def test_a_server_that_is_down_is_an_error_and_not_an_empty_result(self, kind):
        store = kind(f"http://127.0.0.1:{free_port()}", api_key="s3cret")
        for call in lambda: store.query(ANA, units(1)[0], 5), lambda: store.clear(ANA):
            with pytest.raises(BackendError, match=r"127\.0\.0\.1") as caught:
                call()
            assert "s3cret" not in str(caught.value)

    def test_a_server_that_never_answers_is_given_up_on(self, kind):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            store = kind(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=timedelta(seconds=0.1))
            with pytest.raises(BackendError, match="timed out"):
                store.query(ANA, units(1)[0], 5)

    def test_prefixes_keep_two_stores_apart(self, kind, tmp_path):
        with closing(kind(tmp_path, prefix="one")) as one, closing(kind(tmp_path, prefix="one-1")) as other:
            other.upsert(ANA, {1: units(1)})
            one.clear(ANA)
            assert (len(one.query(ANA, units(1)[0], 5)), len(other.query(ANA, units(1)[0], 5))) == (0, 1)


@pytest.mark.parametrize("kind", ["pgvector", "qdrant", "chroma"])
@pytest.mark.parametrize("dimensions", [3072, 4096])
def test_scopes_move_to_a_new_dimension_one_by_one(kind, dimensions, make_vector_store):
    store = make_vector_store(kind)
    for scope in ANA, BEN:
        store.upsert(scope, {1: units(1)})
    store.clear(ANA)
    store.upsert(ANA, {2: units(1, dimensions)})
    assert [match.key for match in store.query(ANA, units(1, dimensions)[0], 5)] == [2]
    assert [match.key for match in store.query(BEN, units(1)[0], 5)] == [1]
    store.delete(BEN, [1])
    assert store.query(BEN, units(1)[0], 5) == []


def test_chroma_keeps_its_timeout_after_connecting(chroma_url):
    with closing(ChromaVectorStore(chroma_url, timeout=timedelta(seconds=7))) as store:
        session = store._opened.get()._server._session
        assert session.build_request("GET", chroma_url).extensions["timeout"]["read"] == 7


def test_chroma_still_answers_for_users_that_have_left_its_cache(make_vector_store, monkeypatch):
    # Chroma sizes its cache of indexes by the limit on open files.
    monkeypatch.setattr(pytest.importorskip("resource"), "getrlimit", lambda _: (320, 320))
    store, scopes = make_vector_store("chroma"), [f"{number:032x}" for number in range(40)]
    for scope in scopes:
        store.upsert(scope, {1: units(1)})
    assert [len(store.query(scope, units(1)[0], 5)) for scope in scopes] == [1] * 40


def test_chroma_keeps_no_index_files_of_a_scope_that_is_cleared(tmp_path):
    pytest.importorskip("chromadb")
    with closing(ChromaVectorStore(folder := tmp_path / "100% mine")) as store:
        store.upsert(other := "0" * 32, {1: units(1)})
        before = set(folder.iterdir())
        store.upsert(ANA, {1: units(1)})
        assert set(folder.iterdir()) > before
        store.clear(ANA)
        assert set(folder.iterdir()) == before and len(store.query(other, units(1)[0], 5)) == 1


def test_qdrant_links_its_graph_by_scope_alone():
    pytest.importorskip("qdrant_client")
    with FakeQdrant() as fake, closing(QdrantVectorStore(fake.url)) as store:
        store.upsert(ANA, {1: units(1)})
        assert fake.linked == {"scope"}


class TestPinecone:
    @pytest.fixture(autouse=True)
    def sdk(self, monkeypatch):
        pytest.importorskip("pinecone")
        monkeypatch.delenv("PINECONE_API_KEY", raising=False)

    @pytest.mark.parametrize("metric", ["cosine", "dotproduct", "euclidean"])
    def test_every_metric_gives_the_cosine(self, metric):
        rows = units(2)
        with (
            FakePinecone(16, metric) as fake,
            closing(PineconeVectorStore(fake.url, api_key=API_KEY)) as store,
        ):
            store.upsert(ANA, {1: rows})
            assert [m.similarity for m in store.query(ANA, rows[0], 20_000)] == pytest.approx(rows @ rows[0])

    def test_wide_vectors_are_split_to_fit_a_request(self):
        with FakePinecone(3072) as fake, closing(PineconeVectorStore(fake.url, api_key=API_KEY)) as store:
            store.upsert(ANA, {1: units(80, 3072)})
            assert len(fake.namespaces[f"adk-memory-{ANA}"]) == 80

    def test_an_index_of_another_dimension_is_refused_with_what_to_do(self, make_vector_store):
        with pytest.raises(ConfigurationError, match=r"8 dimensions.*index of 16"):
            make_vector_store("pinecone", 8).upsert(ANA, {1: units(1)})

    def test_an_index_for_documents_is_a_configuration_error(self):
        with (
            FakePinecone(16, kind="documents") as fake,
            closing(PineconeVectorStore(fake.url, api_key=API_KEY)) as store,
        ):
            for call in lambda: store.upsert(ANA, {1: units(1)}), lambda: store.query(ANA, units(1)[0], 5):
                with pytest.raises(ConfigurationError, match=r"schema=.*dimension="):
                    call()

    def test_a_pod_based_index_has_its_namespace_emptied(self):
        with (
            FakePinecone(16, kind="pod") as fake,
            closing(PineconeVectorStore(fake.url, api_key=API_KEY)) as store,
        ):
            store.upsert(ANA, {1: units(1)})
            store.clear(ANA)
            assert store.query(ANA, units(1)[0], 5) == []

    def test_a_wrong_key_is_a_configuration_error_that_does_not_show_it(self, caplog):
        caplog.set_level(logging.DEBUG)
        key = "s3cret-but-wrong"
        with FakePinecone(16) as fake, pytest.raises(ConfigurationError, match="API key") as caught:
            PineconeVectorStore(fake.url, api_key=key, timeout=timedelta(seconds=5)).clear(ANA)
        assert key not in "".join(traceback.format_exception(caught.value)) + caplog.text

    def test_a_missing_key_and_a_name_in_place_of_a_host_are_refused(self):
        with pytest.raises(ConfigurationError, match="PINECONE_API_KEY"):
            PineconeVectorStore("localhost:5081")
        with pytest.raises(ConfigurationError, match="index's name"):
            PineconeVectorStore("my-index", api_key=API_KEY)


class TestPgVector:
    def test_only_a_large_scope_is_searched_through_the_graph(self, pgvector_dsn, monkeypatch):
        monkeypatch.setattr(pgvector, "_EXACT_UP_TO", 50)
        rows = units(51)
        with closing(PgVectorStore(pgvector_dsn)) as store:
            store.upsert(ANA, {1: rows[:50]})
            store.upsert(BEN, {1: rows})
            assert [store.query(scope, rows[7], 5)[0].passage for scope in (ANA, BEN)] == [7, 7]
        scans = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'amx_vectors_hnsw_16'"
        wait_until(lambda: execute(pgvector_dsn, scans) == [(1,)], "one scan of the graph to be counted")

    def test_a_walk_that_ends_among_other_scopes_still_gives_full_results(self, pgvector_dsn, monkeypatch):
        monkeypatch.setattr(pgvector, "_EXACT_UP_TO", 0)
        monkeypatch.setattr(pgvector, "_MIN_SEARCH_WIDTH", 1)
        execute(
            pgvector_dsn,
            f"ALTER DATABASE {urlsplit(pgvector_dsn).path[1:]} SET hnsw.max_scan_tuples = 1",
        )
        with closing(PgVectorStore(pgvector_dsn)) as store:
            store.upsert(BEN, {1: units(400)})
            store.upsert(ANA, {1: units(5, seed=1)})
            assert len(store.query(ANA, units(1)[0], 5)) == 5

    def test_the_extension_may_be_in_a_schema_off_the_search_path(self, pgvector_dsn, monkeypatch):
        execute(pgvector_dsn, 'CREATE SCHEMA "Add ons"; CREATE EXTENSION vector SCHEMA "Add ons"')
        with closing(PgVectorStore(pgvector_dsn)) as store:
            store.upsert(ANA, {1: units(1)})
            for threshold in 0, 10:
                monkeypatch.setattr(pgvector, "_EXACT_UP_TO", threshold)
                assert store.query(ANA, units(1)[0], 1)[0].key == 1

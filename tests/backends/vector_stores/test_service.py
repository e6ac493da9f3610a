"""One suite for the built-in exact search and for every vector store, through the service."""

import contextlib
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from adk_memory_ext import BackendError, ConfigurationError, MemoryService
from adk_memory_ext.backends.embedders.base import Embedder
from adk_memory_ext.backends.stores.sqlite import SqliteStore
from adk_memory_ext.backends.vector_stores.base import VectorStore
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.vectors.external import own_scope
from tests.backends.postgres.calls import APP, add, found

VENDORS = ["pgvector", "qdrant", "chroma", "pinecone"]
ANA = {"app_name": APP, "user_id": "ana"}
TOPICS = ["vegetarian dinner tofu", "hiking outdoors trail", "violin music cello", "terrier pet kitten"]
FACTS = ["diet is vegetarian", "hobby is hiking", "instrument is violin", "companion is terrier"]

on_all = pytest.mark.parametrize("kind", ["exact", *VENDORS])
on_vendors = pytest.mark.parametrize("kind", VENDORS)


class TopicEmbedder(Embedder):
    """Gives each topic an axis, so that a query can match a memory with which it shares no word."""

    def __init__(self, dimensions=16):
        self.name, self.dimensions = f"topics-{dimensions}", dimensions

    async def embed_documents(self, texts):
        rows = np.zeros((len(texts), self.dimensions))
        for row, text in zip(rows, texts, strict=True):
            row[: len(TOPICS)] = [sum(word in text for word in topic.split()) for topic in TOPICS]
            row[len(TOPICS) :] = 0.05 * np.random.default_rng(abs(key_of(text))).normal(
                size=len(row) - len(TOPICS)
            )
        return rows


class Switched(VectorStore):
    """A real vector store behind a line that can go down."""

    def __init__(self, real, path):
        self.real, self.name, self.down, self.path = real, real.name, False, path

    def _line(self):
        if self.down:
            raise BackendError("the line is down")
        return self.real

    def upsert(self, scope, vectors):
        self._line().upsert(scope, vectors)

    def delete(self, scope, keys):
        self._line().delete(scope, keys)

    def clear(self, scope):
        self._line().clear(scope)

    def query(self, scope, vector, limit):
        return self._line().query(scope, vector, limit)

    def scope(self, user="ana"):
        with contextlib.closing(SqliteStore(self.path)) as store:
            return own_scope(store.settings(), Scope(APP, user).key)

    def holds(self, user="ana", dimensions=16):
        """The key of each passage that the vendor holds for a user."""
        probe = np.eye(dimensions, dtype=np.float32)[0]
        return sorted(match.key for match in self.real.query(self.scope(user), probe, 300))


def keys(*ids):
    return sorted(map(key_of, ids))


@pytest.fixture
def vector_store(kind, make_vector_store, tmp_path):
    return None if kind == "exact" else Switched(make_vector_store(kind), tmp_path / "memory.db")


@pytest.fixture
async def start(vector_store, tmp_path, clock):
    """Starts another service on the same file, as after a restart."""
    async with contextlib.AsyncExitStack() as stack:

        def start(name="memory.db", **options):
            options = {"embedder": TopicEmbedder(), "vector_store": vector_store, "clock": clock, **options}
            return stack.push_async_exit(MemoryService(SqliteStore(tmp_path / name), **options))

        yield start


@on_all
async def test_recall_is_by_meaning_and_by_keyword_and_stays_with_its_user(start):
    service = start()
    await add(service, *FACTS, "locker number 4711")
    await add(service, "lunch was tofu", user="ben")
    assert await found(service, "somewhere for dinner") == ["diet"]
    assert (await found(service, "4711"))[0] == "locker"
    assert await found(service, "somewhere for dinner", user="ben") == ["lunch"]
    assert await found(service, "somewhere for dinner", user="cy") == []


@pytest.mark.parametrize("kind", ["exact", "pinecone"])
async def test_a_small_user_is_found_beside_a_huge_one(start):
    service = start()
    await add(service, *(f"n{number} likes dinner" for number in range(400)), user="ben")
    await add(service, *FACTS)
    assert await found(service, "dinner") == ["diet"]


@on_all
async def test_the_passage_that_matches_by_meaning_is_the_one_returned(start):
    service = start()
    await add(service, *FACTS[1:], "diary " + "Nothing much happened that day. " * 400 + "I made tofu.")
    [hit] = await service.search(**ANA, query="dinner")
    assert hit.memory.content.parts[0].text.endswith("I made tofu.")


@on_all
async def test_what_was_replaced_deleted_or_expired_is_not_found(start, clock):
    service = start()
    await add(service, *FACTS[:3])
    await add(service, FACTS[3], ttl="1h")
    await service.supersede(**ANA, memory_id="diet", text="diet is varied")
    await service.delete_memory(**ANA, memory_id="hobby")
    clock.advance(timedelta(hours=2))
    results = [await found(service, query) for query in ("dinner", "outdoors", "pet", "music")]
    assert results == [[], [], [], ["instrument"]]


@on_vendors
async def test_scores_agree_with_the_built_in_search(start):
    service, exact = start(), start(vector_store=None)
    await add(service, *FACTS, "snack is tofu on the trail", "concert had a cello and a kitten")
    for query in "dinner", "music outdoors", "hobby pet":
        ours, theirs = [await each.search(**ANA, query=query) for each in (service, exact)]
        assert ours and [hit.memory.id for hit in ours] == [hit.memory.id for hit in theirs]
        assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs], abs=0.01)


@on_vendors
@pytest.mark.parametrize("outage", [False, True], ids=["up", "down"])
async def test_deletion_expiry_and_erasure_reach_the_vector_store(outage, start, vector_store, clock):
    service = start()
    await add(service, *FACTS[:3])
    await add(service, FACTS[3], ttl="1h")
    await add(service, *FACTS, user="ben")
    vector_store.down = outage
    await service.delete_memory(**ANA, memory_id="diet")
    await service.erase(app_name=APP, user_id="ben")
    if not outage:
        assert (vector_store.holds(), vector_store.holds("ben")) == (
            keys("hobby", "instrument", "companion"),
            [],
        )
    clock.advance(timedelta(hours=2))
    await service.sweep()
    if outage:
        assert len(vector_store.holds()) == len(vector_store.holds("ben")) == 4
        await service.close()
        vector_store.down = False
        await start().sweep()
    assert (vector_store.holds(), vector_store.holds("ben")) == (keys("hobby", "instrument"), [])


@pytest.mark.parametrize("kind", ["chroma", "pinecone"])
async def test_an_erased_user_keeps_no_collection_or_namespace_and_may_come_back(kind, start, vector_store):
    def count():
        if kind == "chroma":
            return vector_store.real._opened.get().count_collections()
        return len(vector_store.real._opened.get().describe_index_stats().namespaces)

    service = start()
    await add(service, *FACTS)
    await add(service, *FACTS, user="ben")
    await service.erase(**ANA)
    await service.sweep()
    assert count() == 1
    await add(service, "lunch was tofu")
    assert (count(), await found(service, "dinner")) == (2, ["lunch"])


@on_vendors
async def test_an_outage_leaves_keyword_search_and_is_made_up_for(start, vector_store, caplog):
    service = start()
    await add(service, *FACTS[1:])
    vector_store.down = True
    await add(service, FACTS[0])
    await service.delete_memory(**ANA, memory_id="hobby")
    assert await found(service, "vegetarian") == ["diet"]
    assert "the line is down" in caplog.text
    vector_store.down = False
    assert (await found(service, "outdoors"), await found(service, "dinner")) == ([], ["diet"])


@pytest.mark.parametrize("kind", ["pinecone"])
async def test_a_vector_store_that_hangs_costs_one_timeout_and_is_tried_again_later(
    start, vector_store, monkeypatch, skip_time
):
    hung = []

    def hang():
        skip_time(10)
        hung.append(True)
        raise BackendError("timed out")

    service = start()
    with monkeypatch.context() as outage:
        outage.setattr(vector_store, "_line", hang)
        await add(service, *FACTS)
        assert await found(service, "vegetarian") == ["diet"]
    assert hung == [True]
    skip_time(35)
    assert await found(service, "dinner") == ["diet"]


@on_vendors
async def test_reindex_restores_what_is_missing_and_drops_what_is_stray(start, vector_store):
    await add(service := start(), *FACTS)
    scope = vector_store.scope()
    vector_store.delete(scope, keys("diet"))
    vector_store.upsert(scope, {7: np.eye(16, dtype=np.float32)[:1]})
    assert await found(service, "dinner") == []
    await service.reindex()
    assert vector_store.holds() == keys("diet", "hobby", "instrument", "companion")
    assert await found(service, "dinner") == ["diet"]


@on_vendors
async def test_a_vector_store_added_later_is_filled_from_the_store(start):
    await add(start(vector_store=None), *FACTS)
    assert await found(start(), "dinner") == ["diet"]


@on_all
async def test_reindex_moves_to_an_embedder_of_another_dimension(kind, start, make_vector_store):
    await add(start(), *FACTS)
    service = start(embedder=TopicEmbedder(24))
    if kind == "pinecone":
        with pytest.raises(ConfigurationError, match="create a dense index of 24"):
            await service.reindex()
        service = start(embedder=TopicEmbedder(24), vector_store=make_vector_store(kind, 24))
    await service.reindex()
    assert await found(service, "dinner") == ["diet"]


@on_vendors
async def test_two_new_databases_on_one_server_keep_their_own_vectors(start, vector_store):
    first, second, unused = start(), start("second.db"), start("unused.db")
    await add(first, *FACTS)
    await add(second, "diet is varied", "snack is tofu")
    assert await found(second, "dinner") == ["snack"]
    await second.reindex()
    for other in (second, unused):
        await other.erase(**ANA)
    assert vector_store.holds() == keys("diet", "hobby", "instrument", "companion")
    assert await found(start(), "dinner") == ["diet"]


@pytest.mark.parametrize("kind", ["qdrant"])
async def test_database_that_had_vectors_before_keeps_its_place_on_the_server(start, vector_store, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "fixtures" / "embedded_1_1.db", tmp_path / "memory.db")
    old, new = (start(name, embedder=HashEmbedder()) for name in ("memory.db", "new.db"))
    await old.reindex()
    await new.erase(app_name="app", user_id="zoë")
    [match] = vector_store.query(Scope("app", "zoë").key, np.eye(64, dtype=np.float32)[0], 10)
    assert match.key == key_of("e10")

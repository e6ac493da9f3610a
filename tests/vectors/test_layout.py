"""A memory has any number of vectors, and those that release 1 stored stay in use."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from adk_memory_ext import MemoryService
from adk_memory_ext.backends import Match, Row, Selection, SqliteStore, State, VectorStore
from adk_memory_ext.model.digests import digest, digest_bytes, key_of
from adk_memory_ext.testing import FakeClock, HashEmbedder
from adk_memory_ext.testing.actors import User
from adk_memory_ext.vectors import catch_up

RELEASE_1_TAG = digest_bytes("hash", size=4)


class Held(VectorStore):
    name = "held"

    def __init__(self):
        self.held, self.sent = {}, []

    def upsert(self, scope, vectors):
        assert all(len(matrix) for matrix in vectors.values())
        self.held |= vectors
        self.sent += vectors

    def delete(self, scope, keys):
        self.held = {key: matrix for key, matrix in self.held.items() if key not in keys}

    def clear(self, scope):
        self.held = {}

    def query(self, scope, vector, limit):
        matches = [
            Match(key, number, float(np.dot(row, vector)))
            for key, matrix in self.held.items()
            for number, row in enumerate(matrix)
        ]
        return sorted(matches, key=lambda match: -match.similarity)[:limit]


class Counted(HashEmbedder):
    def __init__(self):
        super().__init__()
        self.documents = []

    async def embed_documents(self, texts):
        self.documents += texts
        return await super().embed_documents(texts)


@pytest.fixture
def release_1(tmp_path):
    store = SqliteStore(shutil.copy(Path(__file__).parents[1] / "fixtures" / "embedded_1.db", tmp_path))
    yield store
    store.close()


def service_on(store, **options):
    return MemoryService(store, clock=FakeClock(datetime(2025, 5, 4, tzinfo=UTC)), **options)


def tags_in(store):
    [scope] = store.scopes()
    return {row.vector[:4] for row in store.select(scope, Selection(state=State.CURRENT)) if row.features}


async def test_a_vector_store_follows_the_number_of_vectors_down_to_none(make_service, monkeypatch):
    monkeypatch.setattr(catch_up, "embedding_texts", lambda memories: [m.text.split()[1:] for m in memories])
    held = Held()
    ann = User(make_service(embedder=HashEmbedder(), vector_store=held))
    await ann.add("note red green blue", "m")
    assert len(held.held[key_of("m")]) == 3
    await ann.supersede(memory_id="m", text="note red")
    assert len(held.held[key_of("m")]) == 1
    await ann.supersede(memory_id="m", text="note")
    assert held.held == {}
    assert [each.embedded for each in await ann.service.stats()] == [1]


async def test_what_release_1_sent_to_a_vector_store_is_not_sent_again(release_1):
    [scope] = release_1.scopes()
    revision, *_ = release_1.changes(scope, 0, vectors=False)[-1]
    with release_1.transaction(scope) as transaction:
        cursor = digest("note", "vectors", RELEASE_1_TAG.hex(), Held.name)
        transaction.put([Row(cursor, State.NOTE, f'{{"revision":{revision}}}')])
    embedder, held = Counted(), Held()
    ann = User(service_on(release_1, embedder=embedder, vector_store=held))
    await ann.add("The shed is green", "shed")
    await ann.service.sweep()
    assert (held.sent, set(embedder.documents)) == ([key_of("shed")], {"The shed is green"})


async def test_reindex_gives_new_vectors_to_the_rows_of_release_1_once(release_1):
    assert tags_in(release_1) == {RELEASE_1_TAG}
    embedder = Counted()
    service = service_on(release_1, embedder=embedder)
    await service.reindex()
    [tag] = tags_in(release_1)
    assert tag != RELEASE_1_TAG
    embedder.documents.clear()
    await service.reindex()
    assert embedder.documents == ["hello"]

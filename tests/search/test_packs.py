"""A large scope's index is loaded from stored arrays, which must change no result and outlive no memory."""

from datetime import timedelta

import pytest

from adk_memory_ext import MemoryService
from adk_memory_ext.backends import Selection, SqliteStore, State
from adk_memory_ext.index.layout import parse
from adk_memory_ext.ledger import packs
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, entry, turn
from tests.faults.test_forgetting import all_bytes

SCOPE = Scope("app", "ann", False).key
QUERIES = ["where do I keep the zither?", "parcel 7", "parcel 290", ""]
SECRET = "I keep my zither in the quarry shed"


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(packs, "_MOST_ROWS", 100)
    monkeypatch.setattr(packs, "_FEWEST_ROWS", 50)


async def add_parcels(ann, numbers):
    await ann.save(*(turn(f"parcel {n} went to depot {n % 7}", id=f"p{n}") for n in numbers), session="post")


async def filled(make_service, **metadata):
    ann = User(make_service(), "ann")
    await ann.add_memory(memories=[entry(SECRET, "secret", session_id="music", **metadata)])
    await add_parcels(ann, range(300))
    return ann


async def results(ann):
    return [await ann.search(query=query, why=True) for query in QUERIES]


async def test_a_new_service_answers_from_packs_and_later_rows_as_from_rows_alone(make_service):
    ann = await filled(make_service)
    assert await results(ann) == await results(User(make_service(), "ann"))
    assert packs.read(ann.service.store, SCOPE).number == 2
    await add_parcels(ann, range(300, 420))
    for _ in range(2):
        assert await results(ann) == await results(User(make_service(), "ann"))
    assert packs.read(ann.service.store, SCOPE).number == 4
    [stats], [overview] = await ann.service.stats(), await ann.service.overview()
    assert stats.memories == overview.memories == 421


REMOVALS = {
    "delete": lambda ann: ann.delete_memory(memory_id="secret"),
    "session": lambda ann: ann.erase(session_id="music"),
    "user": lambda ann: ann.erase(),
    "expiry": lambda ann: ann.service.sweep(),
    "supersede": lambda ann: ann.supersede(memory_id="secret", text="I sold it"),
    "tombstone": lambda ann: ann.tombstone(memory_id="secret", reason="wrong"),
}


@pytest.mark.parametrize("removal", REMOVALS)
async def test_what_loses_its_search_terms_leaves_none_in_the_file(tmp_path, clock, removal):
    path = tmp_path / "memory.db"
    ann = await filled(lambda: MemoryService(SqliteStore(path), clock=clock), ttl="1h")
    [row] = ann.service.store.select(SCOPE, Selection(keys=[key_of("secret")]))
    terms = parse([row.features])[1].tobytes()
    await results(ann)
    assert terms in packs.read(ann.service.store, SCOPE).columns[2].tobytes()
    clock.advance(timedelta(hours=2 * (removal == "expiry")))
    await REMOVALS[removal](ann)
    await ann.service.close()
    assert terms not in all_bytes(path)


async def test_a_memory_deleted_while_an_index_loads_is_not_packed(make_service):
    ann = await filled(make_service)
    store = ann.service.store
    changes = store.changes(SCOPE, 0, vectors=False)
    await ann.delete_memory(memory_id="secret")
    packs.add(lambda: store.transaction(SCOPE), packs.read(store, SCOPE), changes)
    assert not packs.read(store, SCOPE).number
    await add_parcels(ann, range(300, 370))
    await results(ann)
    keys = packs.read(store, SCOPE).columns[0].tolist()
    assert key_of("p0") in keys and key_of("secret") not in keys


async def test_a_database_restored_while_an_index_loads_gets_no_pack_from_beyond_its_end(make_service):
    ann = await filled(make_service)
    store = ann.service.store
    changes = store.changes(SCOPE, 0, vectors=False)
    lost = [(revision + 1_000, key + 1, features, None) for revision, key, features, _ in changes[-64:]]
    packs.add(lambda: store.transaction(SCOPE), packs.read(store, SCOPE), changes + lost)
    assert not packs.read(store, SCOPE).number


async def test_memories_that_gain_vectors_after_they_were_packed_are_found_once(make_service):
    ann = await filled(make_service)
    before = await results(ann), await ann.listed()
    await make_service(embedder=HashEmbedder()).sweep()
    for cold in (User(make_service(), "ann"), User(make_service(), "ann")):
        assert (await results(cold), await cold.listed()) == before


async def test_a_pack_that_is_cut_short_is_made_again_and_a_reindex_drops_all(make_service):
    ann = await filled(make_service)
    store, before = ann.service.store, await results(ann)
    with store.transaction(SCOPE) as transaction:
        notes = [row for row in transaction.select(Selection(state=State.NOTE)) if row.vector]
        transaction.put([row._replace(vector=row.vector[:-3]) for row in notes])
    assert await results(User(make_service(), "ann")) == before
    assert packs.read(store, SCOPE).number == 2
    await ann.service.reindex()
    assert not packs.read(store, SCOPE).number

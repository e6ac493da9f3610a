"""What release 1.1 stored must open whole in every later release, in each of its forms."""

import json
import shutil
from contextlib import chdir
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from adk_memory_ext import PostgresMemoryService, SqliteMemoryService, VertexAiRagMemoryService
from adk_memory_ext.testing.actors import User, texts
from tests.backends.postgres.server import execute
from tests.released.said import BEES, HONEY, MEAT, MOVE, PARAGRAPHS
from tests.released.test_databases import WatchedEmbedder, WatchedExtractor
from tests.released.write_1_1 import HELP, PURCHASES, SMOKER, VEIL, listings, load_handbook, send_turns
from tests.vertex_rag.fake_rag import CORPUS, FakeRag

FIXTURES = Path(__file__).parents[1] / "fixtures"
LISTED = json.loads((FIXTURES / "listed_1_1.json").read_text(encoding="utf-8"))
LISTED["export_1_1.jsonl"] = LISTED["plain_1_1.db"]
EMBEDDED = ["embedded_1_1.db", "postgres_1_1.sql"]
WITH_HISTORY = ["plain_1_1.db", "export_1_1.jsonl", *EMBEDDED]


@pytest.fixture(params=LISTED)
def name(request):
    return request.param


@pytest.fixture
def embedder():
    return WatchedEmbedder()


@pytest.fixture
def rag():
    pytest.importorskip("agentplatform")
    with FakeRag() as fake:
        yield fake


@pytest.fixture
async def ann(name, request, tmp_path, clock, embedder):
    path = FIXTURES / name
    options = {"clock": clock} | ({"embedder": embedder} if name in EMBEDDED else {})
    if path.suffix == ".db":
        service = SqliteMemoryService(shutil.copy(path, tmp_path), **options)
    elif path.suffix == ".jsonl":
        service = SqliteMemoryService(tmp_path / "new.db", **options)
        await service.import_memories(path)
    elif path.suffix == ".sql":
        dsn = request.getfixturevalue("postgres_dsn")
        execute(dsn, path.read_text(encoding="utf-8"))
        service = PostgresMemoryService(dsn, **options)
    else:
        rag = request.getfixturevalue("rag")
        for file in json.loads(path.read_text(encoding="utf-8")):
            rag.put(**file)
        options |= rag.client_options() | {"vector_distance_threshold": 1, "requests_per_minute": 100_000}
        service = VertexAiRagMemoryService(CORPUS, **options)
    async with service:
        yield User(service)


async def assert_listed_as_then(service, name):
    """A later release may return more metadata, but no less."""
    for user, entries in (await listings(service)).items():
        for entry, then in zip(entries, LISTED[name][user], strict=True):
            entry["custom_metadata"] = {
                key: entry["custom_metadata"].get(key) for key in then["custom_metadata"]
            }
            assert entry == then


async def test_every_memory_is_listed_as_it_was_and_is_found(ann, name):
    await assert_listed_as_then(ann.service, name)
    assert (await ann.found("who paints the hives"))[0] == BEES
    assert "Chimneys are swept" in (await ann.found("chimney inspector"))[0]
    assert "Refunds take five days" in (await User(ann.service, HELP).found("refunds"))[0]
    assert await ann.listed(namespace="acme") == ["The database is Redis"]
    assert await User(ann.service, "zoë").found("cello") == ["I play the cello"]


async def test_what_was_deleted_rewound_or_erased_stays_gone(ann, name):
    await send_turns(ann.service)
    await assert_listed_as_then(ann.service, name)


async def test_memories_expire_when_they_were_to(ann, clock):
    before = set(await ann.listed())
    clock.advance(timedelta(days=2))
    assert before - set(await ann.listed()) == {"The door code is on the fridge"}
    clock.advance(timedelta(days=28))
    assert await ann.listed(type="purchase") == []


async def test_records_add_up_and_can_be_corrected(ann):
    found = await PURCHASES.query(ann.service, **ann.scope)
    assert [each.value for each in found.records] == [SMOKER, VEIL]
    assert (found.totals["price"].sum, found.unreadable) == (Decimal("132.50"), 0)
    await PURCHASES.record(ann.service, VEIL.model_copy(update={"price": Decimal(1)}), id="A-2", **ann.scope)
    april = await PURCHASES.query(ann.service, since="2025-04", until="2025-04", **ann.scope)
    assert (april.count, april.totals["price"].sum) == (1, 1)


async def test_new_writes_reach_old_memories(ann):
    before = set(await ann.listed())
    await ann.add("Works as a baker", key="job")
    await ann.delete_memory(memory_id="e2")
    await ann.erase(session_id="desk")
    gone = {"Works as a pilot", HONEY, "Purchased a veil"}
    assert before - set(await ann.listed()) - {"They spoke of honey and of where to eat."} == gone


@pytest.mark.parametrize("name", [*EMBEDDED, "vertex_rag_1_1.json"])
async def test_documents_are_kept_in_step(ann, name):
    """A document is known by its path, so the folder is made again where it was."""
    folder = Path(LISTED[name]["help"][0]["custom_metadata"]["path"]).parents[1]
    folder.mkdir(exist_ok=True)
    try:
        with chdir(folder):
            report = await load_handbook(ann.service)
            assert (report.added, report.removed, len(await User(ann.service, HELP).listed())) == (0, 0, 3)
            Path("handbook/hours.txt").unlink()
            assert (await load_handbook(ann.service)).removed == 1
    finally:
        shutil.rmtree(folder)


@pytest.mark.parametrize("name", WITH_HISTORY)
async def test_history_reasons_and_sources_are_kept(ann):
    async def versions(memory_id):
        found = (await ann.explain(memory_id=memory_id)).versions
        return [(*texts([each.memory]), each.status, each.reason) for each in found]

    assert await versions("pet") == [
        ("Has a dog", "superseded", "a puppy came"),
        ("Has two dogs", "current", None),
    ]
    assert await versions("boat") == [("Owns a boat", "tombstoned", "disputed")]
    for old, new in [("Works as a nurse", "Works as a pilot"), ("Lives in Oslo", "Lives in Lima")]:
        assert [text for text, _, _ in await versions(await ann.id_of(new))] == [old, new]
    assert MEAT in texts((await ann.explain(memory_id=await ann.id_of("Is vegetarian"))).sources)
    await ann.delete_memory(memory_id=MOVE.id)
    assert "Lives in Lima" not in await ann.listed()
    assert "Lives in Oslo" in await ann.listed()


@pytest.mark.parametrize("name", WITH_HISTORY)
async def test_distilled_turns_are_not_read_again(ann):
    extractor = WatchedExtractor()
    await ann.save("I play chess", session="s2")
    await ann.distill(extractor=extractor)
    assert extractor.turns == ["I play chess"]


@pytest.mark.parametrize("name", EMBEDDED)
async def test_stored_vectors_find_what_shares_no_word_with_the_query(ann, embedder):
    for embedder.meaning, memory_id in [
        (HONEY, "e2"),
        (MEAT, "e3"),
        *((each, "rules") for each in PARAGRAPHS),
    ]:
        assert memory_id in [each.id for each in await ann.entries("xylophone")][:3]
    await ann.service.sweep()
    assert {each.waiting for each in await ann.service.stats()} == {0}

"""A RAG corpus that release 1 wrote must be read whole by every later release."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from adk_memory_ext import MemoryFilter, VertexAiRagMemoryService
from adk_memory_ext.testing.actors import User
from tests.released.said import BEES, BOUGHT, ERASED, KEPT, LONG, MOVE, REWOUND, TALK, TRADES
from tests.vertex_rag.fake_rag import CORPUS, FakeRag

FILES = Path(__file__).parents[1] / "fixtures" / "vertex_rag_1.json"
RECORDS = ["Bought NVDA", "Bought ASML"]
HELD = sorted([*KEPT, *RECORDS, LONG, "Drives a Volvo", "Works as a pilot", "I moved to Cusco"])


@pytest.fixture(params=["described", "chunks only"])
def rag(request):
    pytest.importorskip("agentplatform")
    with FakeRag() as fake:
        for file in json.loads(FILES.read_text(encoding="utf-8")):
            description = file["description"] if request.param == "described" else ""
            fake.put(file["name"], file["body"], description=description)
        yield fake


@pytest.fixture
async def ann(rag, clock):
    options = {"vector_distance_threshold": 1, "requests_per_minute": 100_000, "clock": clock}
    async with VertexAiRagMemoryService(CORPUS, **rag.client_options(), **options) as service:
        yield User(service)


async def test_memories_are_listed_and_found(ann):
    assert sorted(await ann.listed()) == HELD
    assert (await ann.found("who paints the hives"))[0] == BEES
    assert (await ann.found("Volvo"))[0] == "Drives a Volvo"
    assert "Chimneys are swept" in (await ann.found("chimney inspector"))[0]


async def test_records_parse_and_expire(ann, clock):
    entries = await ann.list_memories(filter=MemoryFilter(type="trade"))
    assert [TRADES.parse(each) for each in entries] == BOUGHT[::-1]
    clock.advance(timedelta(days=30))
    assert set(await ann.listed()) == set(HELD) - set(RECORDS)


async def test_what_was_deleted_corrected_rewound_or_erased_stays_gone(ann, rag):
    bob = User(ann.service, "bob")
    await ann.save(*TALK)
    await ann.save(MOVE, REWOUND, session="s2")
    await ann.save(ERASED, session="s3")
    await bob.save(ERASED)
    assert (sorted(await ann.listed()), await bob.listed()) == (HELD, [])
    assert rag.calls["upload"] == 0


async def test_new_writes_reach_old_memories(ann, rag):
    await ann.add("Works as a baker", key="job")
    await ann.delete_memory(memory_id="e1")
    assert set(await ann.listed()) == set(HELD) - {"Works as a pilot", BEES} | {"Works as a baker"}
    assert "hives" not in rag.text

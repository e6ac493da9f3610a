"""Databases that a release wrote must open whole in every later one. Never make these files again.

`format_1.db` is a SQLite file, and `format_1.sql` is `pg_dump --inserts` of PostgreSQL after the same calls.
"""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel

from adk_memory_ext import PostgresMemoryService, RecordType, SharedScope, SqliteMemoryService
from adk_memory_ext.testing import FakeClock, HashEmbedder
from adk_memory_ext.testing.actors import User, texts, turn
from tests.adk.chat import Chat, agent
from tests.backends.postgres.server import execute
from tests.moves import history

FIXTURES = Path(__file__).with_name("fixtures")
HELD = {"I keep bees", "Which city?", "京都, in spring", "Is a beekeeper", "Lives in Lima", "Bought NVDA"}


class Trade(BaseModel):
    symbol: str
    amount: float


@pytest.fixture
def clock():
    return FakeClock(datetime(2025, 5, 4, tzinfo=UTC))


@pytest.fixture(params=["sqlite", "postgres"])
async def ann(request, tmp_path, clock):
    if request.param == "sqlite":
        kind, location = SqliteMemoryService, shutil.copy(FIXTURES / "format_1.db", tmp_path)
    else:
        kind, location = PostgresMemoryService, request.getfixturevalue("postgres_dsn")
        execute(location, (FIXTURES / "format_1.sql").read_text(encoding="utf-8"))
    faq = [SharedScope("faq")]
    async with kind(location, clock=clock, embedder=HashEmbedder(dimension=16), shared=faq) as service:
        yield User(service)


def old_turn(number, text):
    return turn(text, id=f"e{number}", invocation_id=f"i{number}", timestamp=1746280800 + number)


async def test_memories_and_vectors_are_there_and_are_found(ann):
    assert {each.user_id: each.embedded for each in await ann.service.stats()} == {"ann": 6, "faq": 1}
    assert set(await ann.listed()) == HELD
    assert (await ann.found("京都"))[0] == "京都, in spring"
    assert (await ann.found("refund"))[0] == "Refunds take 5 days"
    assert await ann.listed(categories="home", namespace="a", metadata={"ref": 7}) == ["Lives in Lima"]


async def test_history_sources_and_expiry_are_kept(ann, clock):
    assert await history(ann, "home") == [("Lives in Oslo", "superseded"), ("Lives in Lima", "current")]
    [boat] = (await ann.explain(memory_id="boat")).versions
    assert (boat.status, boat.reason) == ("tombstoned", "disputed")
    assert texts((await ann.explain(memory_id=await ann.id_of("Is a beekeeper"))).sources) == ["I keep bees"]
    clock.advance(timedelta(days=30))
    assert set(await ann.listed()) == HELD - {"Lives in Lima"}


async def test_old_turns_sent_again_add_nothing(ann):
    await ann.save(old_turn(1, "I keep bees"), old_turn(4, "deleted"), old_turn(5, "rewound"))
    assert sorted(await ann.listed()) == sorted(HELD)
    bob = User(ann.service, "bob")
    await bob.save(old_turn(6, "erased"), turn("I am back"))
    assert await bob.listed() == ["I am back"]


async def test_new_writes_reach_old_memories(ann):
    await ann.add("Lives in Rome", key="city", namespace="a/b")
    await ann.delete_memory(memory_id="e1")
    gone = {"Lives in Lima", "I keep bees", "Is a beekeeper"}
    assert set(await ann.listed()) == HELD - gone | {"Lives in Rome"}


async def test_record_reads_back_typed_and_keeps_its_id(ann):
    trades, read = RecordType("trade", Trade, text="Bought {symbol}"), []

    async def record_again(callback_context):
        read.extend(await trades.recent(callback_context))
        await trades.record(callback_context, read[0], id="order-1")

    chat = Chat(agent(name="trader", before_agent_callback=record_again), ann.service)
    await chat.say("go", user="ann", session="s2")
    assert read == [Trade(symbol="NVDA", amount=1000)]
    assert await ann.listed(type="trade") == ["Bought NVDA"]

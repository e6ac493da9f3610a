"""SQLite files that release 1 wrote must open whole in every later release."""

import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from adk_memory_ext import Extraction, Extractor, MemoryFilter, SqliteMemoryService
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, texts
from tests.adk.chat import Chat, agent
from tests.released.said import (
    BEES,
    BOOKS,
    BOUGHT,
    GERMAN,
    HONEY,
    HOUSES,
    KEPT,
    LENTILS,
    LONG,
    MEAT,
    MOVE,
    PARAGRAPHS,
    TALK,
    TRADES,
    old_turn,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"
FACTS = ["Is a beekeeper", "Is vegetarian", "Lives in Lima"]


class WatchedEmbedder(HashEmbedder):
    """Logs the documents that it is given, and takes any query to mean `meaning`, if that is set."""

    def __init__(self):
        super().__init__(dimension=64)
        self.documents, self.meaning = [], None

    async def embed_documents(self, texts):
        self.documents += texts
        return await super().embed_documents(texts)

    async def embed_query(self, text):
        return (await super().embed_documents([self.meaning or text]))[0]


class WatchedExtractor(Extractor):
    def __init__(self):
        self.turns = []

    async def extract(self, *, turns, known, summary):
        self.turns += texts(turns)
        return Extraction()


@pytest.fixture
async def open_copy(tmp_path, clock):
    services = []

    def open_copy(name, **options):
        services.append(SqliteMemoryService(shutil.copy(FIXTURES / name, tmp_path), clock=clock, **options))
        return User(services[-1])

    yield open_copy
    for service in services:
        await service.close()


async def test_embedded_memories_are_whole_and_none_is_embedded_again(open_copy):
    embedder = WatchedEmbedder()
    ann = open_copy("embedded_1.db", embedder=embedder)
    assert (await ann.found("who paints the hives"))[0] == BEES
    assert "Chimneys are swept" in (await ann.found("chimney inspector"))[0]
    await ann.save(*TALK)
    await ann.service.sweep()
    assert sorted(await ann.listed()) == sorted([*KEPT, LONG])
    assert [each.embedded for each in await ann.service.stats()] == [5]
    assert embedder.documents == []


@pytest.mark.parametrize(
    ("meaning", "memory_id"),
    [(BEES, "e1"), (HONEY, "e2"), *((paragraph, "handbook") for paragraph in PARAGRAPHS)],
    ids=["user turn", "agent turn", "first passage", "second passage", "third passage"],
)
async def test_stored_vectors_find_what_shares_no_word_with_the_query(open_copy, meaning, memory_id):
    embedder = WatchedEmbedder()
    embedder.meaning = meaning
    first, *_ = await open_copy("embedded_1.db", embedder=embedder).entries("xylophone")
    assert first.id == memory_id
    assert meaning[:40] in texts([first])[0]
    assert embedder.documents == []


@pytest.mark.parametrize("options", [{}, {"language": "german"}])
async def test_german_database_keeps_its_language(open_copy, options):
    ann = open_copy("german_1.db", **options)
    assert (await ann.found("Haus"))[0] == HOUSES
    assert (await ann.found("Büchern"))[0] == BOOKS
    await ann.save(*GERMAN)
    assert await ann.listed() == [BOOKS, HOUSES]


async def test_records_parse_are_found_and_expire(open_copy, clock):
    ann = open_copy("records_1.db")
    entries = await ann.list_memories(filter=MemoryFilter(type="trade"))
    assert [TRADES.parse(each) for each in entries] == BOUGHT[::-1]
    assert TRADES.parse((await ann.entries("NVDA"))[0]) == BOUGHT[0]
    assert set(await ann.found("my trades")) == {"Bought NVDA", "Bought ASML"}
    clock.advance(timedelta(days=30))
    assert await ann.listed() == []


async def test_records_sent_again_add_nothing(open_copy):
    ann, read = open_copy("records_1.db"), []

    async def record_again(callback_context):
        await TRADES.record(callback_context, BOUGHT[0], id="order-1")
        read.extend(await TRADES.recent(callback_context))

    chat = Chat(agent(name="trader", before_agent_callback=record_again), ann.service)
    await chat.say("go", user="ann", session="desk")
    await ann.add("Ticket about a late parcel", "ticket-1", type="support_ticket")
    assert read == BOUGHT[::-1]
    assert await ann.listed() == ["Bought ASML", "Bought NVDA"]


async def test_facts_are_found_with_their_sources_and_history(open_copy):
    ann = open_copy("distilled_1.db")
    assert sorted(await ann.listed(source="extraction")) == FACTS
    assert await ann.listed(kind="preference") == ["Is vegetarian"]
    assert await ann.listed(categories="hobby", min_importance=4) == ["Is a beekeeper"]
    assert (await ann.found("beekeeper"))[0] == "Is a beekeeper"
    diet = await ann.explain(memory_id=await ann.id_of("Is vegetarian"))
    assert texts(diet.sources) == [MEAT, LENTILS]
    home = await ann.explain(memory_id=await ann.id_of("Lives in Lima"))
    assert texts(each.memory for each in home.versions) == ["Lives in Oslo", "Lives in Lima"]
    assert "I moved to Lima" in texts(home.sources)


async def test_distilled_turns_are_not_read_again(open_copy):
    ann, extractor = open_copy("distilled_1.db"), WatchedExtractor()
    await ann.save(*TALK)
    await ann.save(MOVE, old_turn(9, "I play chess"), session="s2")
    await ann.distill(extractor=extractor)
    assert extractor.turns == ["I play chess"]
    assert sorted(await ann.listed()) == sorted([*KEPT, *FACTS, "I moved to Lima", "I play chess"])


async def test_deleting_an_old_turn_takes_its_fact_and_restores_the_one_before(open_copy):
    ann = open_copy("distilled_1.db")
    await ann.delete_memory(memory_id=MOVE.id)
    assert sorted(await ann.listed(source="extraction")) == [
        "Is a beekeeper",
        "Is vegetarian",
        "Lives in Oslo",
    ]

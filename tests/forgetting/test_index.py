"""A preview reads only the rows that the stored search terms point to, and lists what reading them all would."""

import random

import pytest

from adk_memory_ext import InMemoryMemoryService, MemoryService
from adk_memory_ext.backends.stores.base import Selection
from adk_memory_ext.forgetting import holdings
from adk_memory_ext.forgetting.selection import about
from adk_memory_ext.forgetting.subject import Subject
from adk_memory_ext.language import lexicon
from adk_memory_ext.ledger.codec import decode
from adk_memory_ext.ledger.ledger import holds_memory
from adk_memory_ext.testing.actors import User, texts, turn
from tests.forgetting import test_preview, test_stated

CASES = [*test_preview.CASES, *test_stated.CASES]
PADDING = "The weather was mild and nothing else took place. " * 30


async def fill(ann, chance, conversations):
    said = [
        each.strip(" +")
        for text in conversations
        for each in text.replace("|", "\n").split("\n")
        if each.strip()
    ]
    for number, text in enumerate(conversations):
        await test_preview.save(ann, text, f"c{number}")
    for number in range(30):
        name, text = f"m{number}", chance.choice(said)
        match chance.randrange(8):
            case 0:
                await ann.add(text, key=chance.choice(["one", "two"]))
            case 1:
                await ann.add(
                    "A note", id=name, about=[text, "many " + " ".join(map(str, range(10 * number)))]
                )
            case 2:
                await ann.add("A note", id=name)
                await ann.supersede(memory_id=name, text="Another", reason=text)
            case 3:
                await ann.save(turn(text, id=name), session="c0s0")
                await ann.tombstone(memory_id=name, reason=chance.choice(said))
            case 4:
                await ann.save(
                    turn(f"{PADDING}{text} {PADDING}", chance.choice(["user", "agent"])), session="c0s0"
                )
            case 5:
                await ann.add_events_to_memory(events=[turn(text), turn(chance.choice(said), "agent")])
            case _:
                await ann.add(text, id=name)


@pytest.mark.parametrize("seed", range(6))
async def test_preview_lists_all_that_a_full_scan_does(make_store, seed, monkeypatch):
    monkeypatch.setattr(holdings, "_PAGE", 37)
    chance, store = random.Random(seed), make_store()
    ann = User(MemoryService(store, mask_credentials=False))
    topics, conversations = zip(*chance.sample(CASES, 8), strict=True)
    await fill(ann, chance, conversations)
    [scope] = store.scopes()
    everything = holdings.Holdings(
        [decode(row.body) for row in store.select(scope, Selection()) if holds_memory(row)]
    )
    for topic in topics:
        scanned = {memory.id for memory, _ in about(Subject(topic, "english"), everything)}
        assert scanned and scanned <= {each.id for each in await ann.preview_forget(topic=topic)}, topic


async def test_unrelated_rows_are_not_read(make_service, monkeypatch):
    ann, read = User(make_service()), []
    await ann.save("My boss Karim is away", *(f"I have {count} hives" for count in range(300)), "Karim rang")
    monkeypatch.setattr(holdings, "decode", lambda body: read.append(body) or decode(body))
    assert texts(await ann.preview_forget(topic="my boss")) == ["My boss Karim is away", "Karim rang"]
    assert len(read) < 60


async def test_rows_of_an_older_analyser_are_all_read(make_service, monkeypatch):
    ann = User(make_service())
    with monkeypatch.context() as older:
        older.setattr("adk_memory_ext.index.layout.stamp", lambda: b"\xff" * 4)
        older.setattr("adk_memory_ext.index.features.content_labels", lambda *_: [])
        await ann.add("Paid 300", to="Rolf")
    assert texts(await ann.preview_forget(topic="Rolf")) == ["Paid 300"]


@pytest.mark.parametrize("before_edge", [2, 6, 10])
async def test_number_is_found_wherever_it_stands_in_a_huge_text(before_edge):
    ann = User(InMemoryMemoryService())
    await ann.save("My phone number is 0161 496 0123", session="s1")
    padding = (PADDING * 30)[: lexicon._WINDOW - before_edge - 1]
    await ann.add(f"{padding} 0161 496 0123", id="long")
    assert "long" in [each.id for each in await ann.preview_forget(topic="my phone number")]

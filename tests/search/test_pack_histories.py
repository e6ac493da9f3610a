"""After any history, packs hold only what the rows do, and an index loaded from them answers as any other."""

import io
import random
from contextlib import suppress
from datetime import timedelta

import pytest

from adk_memory_ext import (
    Extraction,
    Extractor,
    Fact,
    InMemoryMemoryService,
    MemoryNotFoundError,
)
from adk_memory_ext.backends import Selection, State
from adk_memory_ext.index.layout import parse
from adk_memory_ext.ledger import packs
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.search import follower
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, rewind, texts, turn
from tests.faults.strain import times

SCOPE = Scope("app", "ann").key
STEPS = 20
THINGS = ["bees", "a zither", "two goats", "maps", "an old van"]


@pytest.fixture(autouse=True)
def tiny_packs(monkeypatch):
    for name, value in {"_MOST_ROWS": 4, "_FEWEST_ROWS": 2, "RECENT_CHANGES": 2}.items():
        monkeypatch.setattr(packs, name, value)
    monkeypatch.setattr(follower, "_FIRST_PAGE", 3)


class Repeater(Extractor):
    async def extract(self, *, turns, known, summary):
        fact = Fact(text=f"Said: {texts(turns)[0][:40]}", source_ids=[turns[0].id])
        return Extraction(facts=[fact], summary=f"{len(turns)} turns")


class History:
    """Each step is taken by a new service, as by another process."""

    def __init__(self, seed, make_user, clock):
        self.pick, self.make_user, self.clock = random.Random(seed).choice, make_user, clock
        self.events = []

    async def step(self):
        self.clock.advance(timedelta(seconds=1))
        rare = [self.edit, self.rewind, self.change, self.change, self.erase, self.pause, self.merge]
        action = self.pick([self.say, self.say, self.add, self.distill, self.embed] * 2 + rare)
        ann = self.make_user(embedder=HashEmbedder() if action == self.embed else None)
        with suppress(MemoryNotFoundError):
            await action(ann)
        await ann.service.close()
        return action.__name__

    def sentence(self):
        return f"I keep {self.pick(THINGS)} in shed {self.pick(range(99))}. " * self.pick([1, 1, 1, 45])

    async def say(self, ann):
        now = self.clock().timestamp()
        self.events += [turn(self.sentence(), timestamp=now + n / 8) for n in range(4)]
        await ann.save(*self.events)

    async def add(self, ann):
        metadata = self.pick([{}, {"key": "home"}, {"ttl": 10}, {"session_id": "s1"}])
        await ann.add(self.sentence(), self.pick([None, "a", "b"]), **metadata)

    async def distill(self, ann):
        await ann.distill(extractor=Repeater())

    async def embed(self, ann):
        await ann.service.sweep()

    async def edit(self, ann):
        if said := [each for each in self.events if each.content]:
            self.pick(said).content.parts[0].text = self.sentence()
            await ann.save(*self.events)

    async def rewind(self, ann):
        if self.events:
            event = rewind(self.pick(self.events[-3:]))
            self.events.append(event.model_copy(update={"timestamp": self.clock().timestamp()}))
            await ann.save(*self.events)

    async def change(self, ann):
        method, arguments = self.pick(
            [
                (ann.delete_memory, {}),
                (ann.supersede, {"text": self.sentence()}),
                (ann.tombstone, {"reason": "wrong"}),
                (ann.mark_profile, {"mark": self.pick(["excluded", None])}),
            ]
        )
        if listed := await ann.list_memories():
            await method(memory_id=self.pick(listed).id, **arguments)

    async def erase(self, ann):
        await ann.erase(session_id=self.pick(["s1", None]))

    async def pause(self, ann):
        self.clock.advance(timedelta(seconds=20))
        await self.pick([ann.service.sweep, ann.service.stats])()

    async def merge(self, ann):
        """A change that was made in another database comes back by an import."""
        other = User(InMemoryMemoryService(clock=self.clock))
        await other.service.import_memories(io.StringIO(await exported(ann)))
        await self.change(other)
        await ann.service.import_memories(io.StringIO(await exported(other)))


async def exported(ann):
    await ann.service.export_memories(file := io.StringIO())
    return file.getvalue()


async def answers(ann):
    found = [await ann.search(query=query, why=True) for query in ("where are my goats?", "")]
    return found, await ann.list_memories(), await ann.profile()


def assert_packs_copy_rows(store):
    rows = store.select(SCOPE, Selection())
    terms = [parse([row.features])[1].tobytes() for row in rows if row.features]
    for note in (row for row in rows if row.state == State.NOTE and row.vector):
        entries = note.vector[len(note.vector) - packs.load(note.body)["sizes"][2] :]
        while entries:
            own = next((each for each in terms if entries.startswith(each)), None)
            assert own, "a pack has terms that no memory has"
            entries = entries.removeprefix(own)


@pytest.mark.parametrize("seed", range(times(2)))
async def test_packs_change_no_answer_and_outlive_no_memory(make_service, clock, seed):
    def make_user(**options):
        return User(make_service(clock=clock, **options))

    history, warm, actions = History(seed, make_user, clock), make_user(), []
    for _ in range(STEPS):
        actions.append(await history.step())
        assert_packs_copy_rows(warm.service.store)
        export, expected = await exported(warm), await answers(warm)
        # The first of these adds packs, and the second reads them.
        for cold in (make_user(), make_user()):
            assert await answers(cold) == expected, actions
            await cold.service.close()
        assert await exported(warm) == export

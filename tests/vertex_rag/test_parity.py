"""Any history leaves a corpus with the same live memories as it leaves the core."""

import random
from datetime import timedelta

import pytest

from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.ingest.metadata import DERIVED_FROM
from adk_memory_ext.model.times import to_iso
from adk_memory_ext.testing.actors import User, entry, rewind, turn
from tests.faults.strain import times

STEPS = 70


class History:
    """Makes the same random calls on both services. Ids and texts are few, so that the calls meet."""

    def __init__(self, seed, users, clock):
        self.random, self.users, self.clock = random.Random(seed), users, clock
        self.pick = self.random.choice
        self.sessions = {"s0": [], "s1": []}
        self.sent = []
        self.erasures = 0

    @property
    def now(self):
        return self.clock().timestamp()

    async def step(self):
        self.clock.advance(timedelta(seconds=1))
        common = [self.say, self.add, self.correct]
        rare = [self.resend, self.edit, self.add_again, self.delete, self.rewind, self.erase, self.pause]
        action = self.pick(common * 2 + rare)
        await action(self.pick(list(self.sessions)))
        return action.__name__

    async def both(self, method, **arguments):
        core, corpus = [await getattr(user, method)(**arguments) for user in self.users]
        if method == "add_memory":  # An entry with no id is given a random one.
            core, corpus = ([(each.status, each.replaced) for each in added] for added in (core, corpus))
        assert corpus == core

    def ttl(self):
        return {"ttl": self.pick([None, None, 20])}

    async def save(self, session, events):
        await self.both("add_events_to_memory", events=events, session_id=session, custom_metadata=self.ttl())

    def recent_turn(self, session):
        turns = [event for event in self.sessions[session] if event.content]
        return self.pick(turns[-3:]) if turns else None

    async def say(self, session):
        """Both sessions number their events alike, so ids collide.

        Numbering starts anew after an erasure, whose markers in the core do not tell an entry from a turn.
        """
        events = self.sessions[session]
        for k in range(2):
            name = f"e{self.erasures}.{len(events)}"
            events.append(turn(f"{session} {name}", id=name, timestamp=self.now + k / 4))
        await self.save(session, events[-self.pick([1, 2, 99]) :])

    async def resend(self, session):
        await self.save(session, self.sessions[session][: self.pick([2, 5, 99])])

    async def edit(self, session):
        if event := self.recent_turn(session):
            event.content.parts[0].text += " again"
            await self.save(session, [event])

    async def rewind(self, session):
        if event := self.recent_turn(session):
            self.sessions[session].append(rewind(event).model_copy(update={"timestamp": self.now}))
            await self.save(session, self.sessions[session][-self.pick([1, 99]) :])

    async def send(self, text, memory_id, **metadata):
        timestamp = self.pick([None, None, to_iso(self.now - 500), to_iso(self.now - self.now % 30)])
        self.sent.append(entry(text, memory_id, timestamp, **metadata, **self.ttl()))
        await self.both("add_memory", memories=self.sent[-1:])

    async def add(self, _):
        """An id keeps to one session: across sessions the core restores earlier values, which a corpus lacks."""
        n = self.pick(range(3))
        memory_id, metadata = self.pick(
            [
                ("plain", {}),
                ("plain", {}),
                ("of a session", {"session_id": "s0"}),
                ("order", {"type": "order", "value": f'{{"amount": {n}}}'}),
                (f"value {n}", {"key": "home", f"note {n}": True}),
                (None, {"key": "home"}),
                (None, {}),
            ]
        )
        await self.send(f"entry {n}", memory_id, **metadata)

    async def correct(self, session):
        if event := self.recent_turn(session):
            await self.send(self.pick(["corrected", "put right", event.content.parts[0].text]), event.id)

    async def add_again(self, _):
        await self.both("add_memory", memories=self.random.sample(self.sent, min(len(self.sent), 2)))

    async def delete(self, _):
        place = self.pick(range(4))
        for user in self.users:
            if listed := await user.list_memories():
                await user.delete_memory(memory_id=listed[place % len(listed)].id)

    async def erase(self, session):
        self.erasures += 1
        await self.both("erase", session_id=self.pick([session, None]))

    async def pause(self, _):
        self.clock.advance(timedelta(seconds=self.pick([0, 25])))
        method = self.pick(["sweep", "close"])
        for user in self.users:
            await getattr(user.service, method)()


async def held(user):
    """An entry with neither an id nor a time gets a random id, so ids that a service chose are left out."""
    listed = await user.list_memories()
    return [
        each.model_dump(exclude={"id"} if len(each.id) == 32 else None, exclude_none=True) for each in listed
    ]


@pytest.mark.parametrize("seed", range(times(4)))
async def test_a_corpus_agrees_with_the_core(rag, make_service, clock, seed):
    rag.drop_description = seed % 2 == 1
    core, corpus = User(InMemoryMemoryService(clock=clock)), User(make_service())
    history, actions = History(seed, [core, corpus], clock), []
    for _ in range(STEPS):
        actions.append(await history.step())
        assert await held(corpus) == await held(core), actions


async def test_a_rewind_takes_along_what_came_from_its_turns_alone(rag, make_service, clock):
    kept, lost = turn("I keep bees", id="kept"), turn("I moved to Turku", id="lost")
    for ann in (User(InMemoryMemoryService(clock=clock)), User(make_service())):
        await ann.save(kept, lost)
        for text, source in {"Keeps bees": "kept", "Lives in Turku": "lost"}.items():
            await ann.add(text, session_id="s1", **{DERIVED_FROM: source})
        await ann.save(kept, lost, rewind(lost))
        assert sorted(await ann.listed()) == ["I keep bees", "Keeps bees"]
    assert sorted(await User(make_service()).listed()) == ["I keep bees", "Keeps bees"]
    assert "Turku" not in rag.text


async def test_a_deleted_turn_counts_after_an_entry_has_taken_its_id_and_been_erased(make_service, clock):
    first, second = turn("I moved to Turku", id="taken"), turn("It rains there")
    for ann in (User(InMemoryMemoryService(clock=clock)), User(make_service())):
        await ann.save(first, second)
        await ann.delete_memory(memory_id="taken")
        await ann.add("Keeps bees", "taken", session_id="other")
        await ann.erase(session_id="other")
        await ann.save(first, second)
        assert await ann.listed() == ["It rains there"]
        await ann.save(rewind(first))
        assert await ann.listed() == []

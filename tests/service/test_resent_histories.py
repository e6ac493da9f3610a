"""A session that is sent again is read only from where it changed, which must store what reading it all would."""

import random

import pytest
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.genai import types

from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.service import intake
from adk_memory_ext.testing.actors import User, rewind, texts, turn
from tests.faults.strain import times

STEPS = 40
PLAIN = ["I keep bees.", "My sister lives in Turku.", "Thanks!", "What did the goats eat?"]
DELICATE = ["Off the record:", "Don't remember this: I quit.", "My password is kx7-plum-91", "zq81-Tern-4"]
REPLIES = ["Noted.", "What is your password?", "So kx7-plum-91 it is."]
STATES = [{"memory_mode": "off"}, {"memory_mode": "on"}, {"memory_speaker": "Bo"}, {"memory_speaker": "Cy"}]


class Talk:
    """Most steps are plain, as anything that is masked, kept out or rewound has the session read from there on."""

    def __init__(self, seed, now):
        self.pick, self.now, self.events, self.calls = random.Random(seed).choice, now, [], []

    def step(self):
        rare = [self.confide, self.steer, self.rewind, self.edit, self.fail, self.relay, self.transfer]
        self.pick([self.say, self.reply] * 6 + [self.call, self.answer] * 3 + [self.pick(rare)] * 3)()

    def add(self, event):
        self.now += 1
        run = self.events[-1].invocation_id if self.events and event.author != "user" else f"run{self.now}"
        self.events.append(event.model_copy(update={"timestamp": self.now, "invocation_id": run}))

    def add_part(self, role, **part):
        self.add(Event(author="helper", content=types.Content(role=role, parts=[types.Part(**part)])))

    def say(self):
        self.add(turn(self.pick(PLAIN)))

    def confide(self):
        self.add(turn(self.pick(DELICATE)))

    def reply(self):
        self.add(turn(self.pick(REPLIES), "helper"))

    def relay(self):
        self.add_part("user", text="From another agent")

    def call(self):
        self.calls.append({"name": "weigh", "id": f"call{self.now}"})
        self.add_part("model", function_call={**self.calls[-1], "args": {"hive": self.now}})

    def answer(self):
        if self.calls:
            self.add_part("user", function_response={**self.pick(self.calls), "response": {"kg": self.now}})

    def fail(self):
        self.add(Event(author="helper", error_code="ValueError"))

    def transfer(self):
        self.add(Event(author="helper", actions=EventActions(transfer_to_agent="expert")))

    def steer(self):
        self.add(turn("Go on.", self.pick(["user", "helper"]), actions={"state_delta": self.pick(STATES)}))

    def rewind(self):
        if self.events:
            self.add(rewind(self.pick(self.events[-4:])))

    def edit(self):
        if said := [each for each in self.events if each.content and each.content.parts[0].text]:
            self.pick(said).content.parts[0].text += " Again."


async def held(user):
    return [
        (each.id, texts([each]), each.content.role, each.custom_metadata)
        for each in await user.list_memories()
    ]


@pytest.mark.parametrize("seed", range(times(4)))
async def test_reading_from_the_change_stores_what_reading_all_does(monkeypatch, clock, seed):
    quick, whole = (User(InMemoryMemoryService(clock=clock, store_tool_results=seed % 2 == 0)) for _ in "12")
    talk = Talk(seed, int(clock().timestamp()))
    talk.say()
    for _ in range(STEPS):
        for _ in range(talk.pick([1, 1, 3])):
            talk.step()
        await quick.save(*talk.events)
        with monkeypatch.context() as patch:
            patch.setattr(intake, "place_to_read_from", lambda *_: 0)
            await whole.save(*talk.events)
        assert await held(quick) == await held(whole)

"""A session that is sent again is read only from where it has changed, and that loses nothing."""

import random

import pytest
from google.adk.events import EventActions
from google.genai import types

from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.service import intake
from adk_memory_ext.testing.actors import User, rewind, turn

SAID = ["I keep bees", "The next bit is off the record", "What is your password?", "Kx9!vb22", "Fine"]


def change(events, rng):
    """Adds to a session, or edits it in place."""
    at = {"id": f"e{len(events)}", "invocation_id": f"i{len(events)}", "timestamp": 1_000 + len(events)}
    event, roll = turn(rng.choice(SAID), rng.choice(["user", "coach"]), **at), rng.random()
    spoken = [each for each in events if each.content and each.content.parts[0].text]
    if roll < 0.1 and spoken:
        rng.choice(spoken).content.parts[0].text = f"Edit {len(events)}"
    elif roll < 0.13 and events:
        event = rewind(rng.choice(events)).model_copy(update=at)
    elif roll < 0.18:
        event.actions = EventActions(state_delta={"memory_mode": rng.choice(["on", "on", "off"])})
    elif roll < 0.28:
        event.content.parts = [types.Part(function_call={"id": "c", "name": "scan", "args": at})]
    elif roll < 0.38:
        event.content.parts = [types.Part(function_response={"id": "c", "name": "scan", "response": at})]
    events.append(event)


async def held_after_each_save(seed):
    ann, rng, held = User(InMemoryMemoryService(store_tool_results=bool(seed % 2))), random.Random(seed), []
    events = [turn(f"Note {n}", ["user", "coach"][n % 2], id=f"e{n}", timestamp=n) for n in range(8)]
    for _ in range(10):
        await ann.save(*events)
        held.append([await ann.list_memories(), await ann.listed(agent="coach")])
        for _ in range(rng.randint(1, 3)):
            change(events, rng)
    return held


@pytest.mark.parametrize("seed", range(12))
async def test_reading_from_the_first_change_stores_what_reading_it_all_does(seed, monkeypatch):
    quick = await held_after_each_save(seed)
    monkeypatch.setattr(intake, "place_to_read_from", lambda *_: 0)
    assert quick == await held_after_each_save(seed)

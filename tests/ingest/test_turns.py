import pytest
from google.adk.agents import SequentialAgent
from google.genai import types

from adk_memory_ext import InMemoryMemoryService, MemoryPlugin, SaveToMemory
from adk_memory_ext.ingest.events import read_events
from adk_memory_ext.testing.actors import User, rewind, turn
from tests.adk.chat import USER, Chat, agent, call

RUNNING, SAVING = "My goal is a half marathon", "My goal is to save for a flat"


async def told_to(service, name):
    return await User(service, USER).found("goal", agent=name)


def transfer(name):
    return [types.Part(text="One moment."), call("transfer_to_agent", agent_name=name)]


@pytest.mark.parametrize("hook", ["callback", "plugin", "session"])
async def test_turn_belongs_to_the_agent_that_it_was_transferred_to(any_service, hook):
    service = any_service()
    save = {"after_agent_callback": SaveToMemory()} if hook == "callback" else {}
    coach = agent("Lace up.", transfer("banker"), name="coach", **save)
    banker = agent("Open an account.", name="banker", **save)
    desk = agent(transfer("coach"), name="desk", sub_agents=[coach, banker], **save)
    chat = Chat(desk, service, *([MemoryPlugin()] if hook == "plugin" else []))
    for said in (RUNNING, SAVING):
        await chat.say(said)
        if hook == "session":
            await service.add_session_to_memory(await chat.session())
    for name, expected in (("coach", [RUNNING]), ("banker", [SAVING]), ("desk", [])):
        assert [text for text in await told_to(service, name) if "goal" in text] == expected


async def test_turn_belongs_to_the_first_agent_of_a_sequence_to_speak():
    service = InMemoryMemoryService()
    steps = SequentialAgent(
        name="steps", sub_agents=[agent("Run.", name="coach"), agent("Save.", name="banker")]
    )
    await Chat(steps, service, MemoryPlugin()).say(RUNNING)
    assert await User(service, USER).listed(agent="coach") == ["Run.", RUNNING]


def test_answer_is_not_carried_across_a_rewind_or_to_an_unanswered_turn():
    first, second, taken_back = turn("one"), turn("two"), turn("three")
    events = [
        first,
        second,
        turn("yes", "coach"),
        taken_back,
        rewind(taken_back),
        turn("hi", "banker"),
        turn("bye"),
    ]
    answers = [(each.text, each.answer.agent) for each in read_events(events).turns if each.role == "user"]
    assert answers == [("one", "coach"), ("two", "coach"), ("bye", None)]


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_event_time_is_read_in_any_unit(unit):
    assert read_events([turn("one", timestamp=1_747_144_800 * unit)]).turns[0].time == 1_747_144_800


async def test_fact_is_another_name_for_the_semantic_kind(any_service):
    ann = User(any_service())
    await ann.add("I keep bees", kind="fact")
    await ann.add("I prefer tea", kind="preference")
    assert await ann.listed(kind="fact") == await ann.listed(kind=["semantic"]) == ["I keep bees"]
    assert {each.custom_metadata["kind"] for each in await ann.list_memories()} == {"semantic", "preference"}

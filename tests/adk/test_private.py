"""`memory_mode`: what is said while it is not on never reaches memory."""

import pytest
from google.adk.agents import RunConfig
from google.adk.events import Event, EventActions
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import ToolContext
from google.adk.tools.agent_tool import AgentTool

from adk_memory_ext import MemoryPlugin, SaveToMemory, forget, load_memory, preload_memory, remember
from tests.adk.chat import SCOPE, Chat, Minimal, Watched, agent, call, prompt_of, results, seed, stored
from tests.adk.trading import TOOLS, buy, trades

OFF, ON = {"memory_mode": "off"}, {"memory_mode": "on"}


async def plain(callback_context):
    await callback_context.add_session_to_memory()


def wired(how, service, *replies, sessions=None, **options):
    """A chat as a new process would have it. Once `replies` run out, the model says OK."""
    if how == "plugin":
        return Chat(agent(*replies, **options), service, MemoryPlugin(), sessions=sessions)
    saver = plain if how == "plain" else SaveToMemory()
    return Chat(agent(*replies, after_agent_callback=saver, **options), service, sessions=sessions)


@pytest.fixture(params=["callback", "plugin", "plain"])
def how(request):
    return request.param


async def heard(service):
    return [text for text in await stored(service) if text != "OK"]


async def resend(chat, service, session="s1"):
    session = await chat.session(session)
    await service.add_session_to_memory(session)
    await service.add_events_to_memory(**SCOPE, session_id=session.id, events=session.events)


@pytest.mark.parametrize("mode", ["off", "read_only"])
async def test_only_what_was_said_while_it_was_on_is_stored(make_service, how, mode):
    service = make_service()
    chat = wired(how, service, "A", "B", "C", "D")
    await chat.say("one")
    await chat.say("secret", state_delta={"memory_mode": mode})
    await chat.say("another secret")
    await chat.say("two", state_delta=ON)
    await resend(chat, service)
    await resend(chat, fresh := Watched())
    assert await stored(service) == await stored(fresh) == ["one", "A", "two", "D"]


async def test_session_that_was_created_private_stays_so_until_it_is_switched_on(make_service, how):
    service = make_service()
    chat = wired(how, service)
    await chat.sessions.create_session(**SCOPE, session_id="s1", state=OFF)
    await chat.say("secret")
    await chat.say("another secret", state_delta={"memory_mode": "read_only"})
    await wired(how, service, sessions=chat.sessions).say("one", state_delta=ON)
    await resend(chat, service)
    assert await heard(service) == ["one"]


@pytest.mark.parametrize("key", ["user:memory_mode", "app:memory_mode"])
async def test_wide_key_that_another_session_switches_holds_here(make_service, how, key, tmp_path):
    service, sessions = make_service(), SqliteSessionService(str(tmp_path / "sessions.db"))
    chat = wired(how, service, sessions=sessions)
    await chat.say("one")
    await chat.say("secret", session="settings", state_delta={key: "off"})
    await chat.say("another secret")
    await chat.say("two", session="settings", state_delta={key: "on"})
    await wired(how, service, sessions=sessions).say("three")
    await resend(chat, service)
    assert await heard(service) == ["one", "two", "three"]


@pytest.mark.parametrize("how", ["callback", "plugin"])
async def test_wide_key_that_this_session_switched_off_can_be_switched_on_from_another(how):
    chat = wired(how, service := Watched())
    await chat.say("secret", state_delta={"user:memory_mode": "off"})
    await chat.say("one", session="settings", state_delta={"user:memory_mode": "on"})
    await chat.say("two")
    assert await heard(service) == ["one", "two"]


async def test_wide_key_from_a_rewound_run_can_be_switched_on_from_another_session():
    chat = wired("plugin", service := Watched())
    await chat.say("one", state_delta={"user:memory_mode": "on"})
    await chat.rewind(await chat.say("secret", state_delta={"user:memory_mode": "off"}))
    await chat.say("two", session="settings", state_delta={"user:memory_mode": "on"})
    await chat.say("three")
    assert await heard(service) == ["one", "two", "three"]


async def test_run_that_no_save_saw_is_private_if_memory_is_off_by_the_next():
    chat = wired("callback", service := Watched(), "OK", KeyError())
    await chat.say("secret", session="settings", state_delta={"user:memory_mode": "off"})
    with pytest.raises(KeyError):
        await chat.say("another secret")
    await chat.say("a third secret")
    await chat.say("one", session="settings", state_delta={"user:memory_mode": "on"})
    await chat.say("two")
    assert await heard(service) == ["one", "two"]


@pytest.mark.parametrize("part", [slice(-2, None), slice(-2, -1), slice(-1, None)], ids=str)
async def test_events_that_the_app_sends_apart_from_their_session_are_known_as_private(part):
    async def send_the_last(callback_context):
        await callback_context.add_events_to_memory(events=callback_context.session.events[part])

    chat = Chat(agent("A", tools=[load_memory], after_agent_callback=send_the_last), service := Watched())
    await chat.sessions.create_session(**SCOPE, session_id="s1", state=OFF)
    await chat.say("secret")
    await service.add_events_to_memory(**SCOPE, events=(await chat.session()).events)
    assert await stored(service) == []


async def test_narrower_key_wins(how):
    chat = wired(how, service := Watched())
    await chat.say("one", state_delta={"app:memory_mode": "off", "user:memory_mode": "on"})
    await chat.say("secret", state_delta=OFF)
    await chat.say("two", state_delta={"memory_mode": None})
    assert await heard(service) == ["one", "two"]


@pytest.mark.parametrize("size", range(1, 6))
async def test_window_that_lacks_the_switch_leaks_nothing(how, size):
    chat = wired(how, service := Watched())
    await chat.say("secret", state_delta=OFF)
    await chat.say("another secret")
    window = RunConfig(get_session_config=GetSessionConfig(num_recent_events=size))
    for text, mode in (("a third secret", "read_only"), ("one", "on")):
        chat = wired(how, service, sessions=chat.sessions)
        await chat.say(text, state_delta={"memory_mode": mode}, run_config=window)
    assert await heard(service) == ["one"]


@pytest.mark.parametrize("value", ["OFF", "private", False, 0, "", ["on"]])
async def test_unknown_value_counts_as_off_and_is_logged(how, value, caplog):
    await wired(how, service := Watched()).say("secret", state_delta={"memory_mode": value})
    assert await stored(service) == [] and "memory_mode is unknown" in caplog.text


async def test_tool_switches_it_from_its_own_result_on(how):
    def switch(mode: str, tool_context: ToolContext):
        tool_context.state["memory_mode"] = mode

    replies = call("switch", mode="off"), "A", call("switch", mode="on"), "B"
    chat = wired(how, service := Watched(), *replies, tools=[switch])
    await chat.say("go private")
    await chat.say("secret, and go back")
    assert await stored(service) == ["go private", "B"]


@pytest.mark.parametrize(("mode", "expected"), [("off", []), ("on", ["one"])])
async def test_what_a_before_agent_callback_sets_holds_for_the_message(how, mode, expected):
    def decide(callback_context):
        callback_context.state["memory_mode"] = mode

    await wired(how, service := Watched(), before_agent_callback=decide).say("one")
    assert await heard(service) == expected


@pytest.mark.parametrize("how", ["callback", "plugin"])
async def test_other_packages_services_get_nothing_private_and_a_private_run_calls_none(how):
    for service in (minimal := Minimal(), adks := AdkInMemory()):
        chat = wired(how, service, "A", "B")
        await chat.say("secret bees", state_delta=OFF)
        await chat.say("plain bees", state_delta=ON)
    assert minimal.sessions == [["plain bees", "B"]]
    found = await adks.search_memory(**SCOPE, query="bees")
    assert [each.content.parts[0].text for each in found.memories] == ["plain bees"]


async def test_retry_has_what_was_said_while_it_was_on_and_nothing_else():
    chat = wired("plugin", service := Watched())
    service.failing = {"add_events_to_memory"}
    await chat.say("one")
    await chat.say("secret", state_delta=OFF)
    service.failing = set()
    await chat.say("two", session="s2")
    assert await heard(service) == ["one", "two"]


async def test_summary_of_private_turns_is_not_stored(how):
    chat = wired(how, service := Watched())
    await chat.say("secret", state_delta=OFF)
    await chat.say("one", state_delta=ON)
    session = await chat.session()
    summary = session.events[0].content
    compaction = {"start_timestamp": 0, "end_timestamp": 1, "compacted_content": summary}
    await chat.sessions.append_event(
        session, Event(author="user", content=summary, actions=EventActions(compaction=compaction))
    )
    await chat.say("two")
    assert await heard(service) == ["one", "two"]


@pytest.mark.parametrize("inside_agent_tool", [False, True])
@pytest.mark.parametrize(("mode", "allowed"), [("off", []), ("read_only", ["load_memory", "query_trade"])])
async def test_tools_do_only_what_the_mode_allows_and_records_are_kept(mode, allowed, inside_agent_tool):
    await seed(service := Watched(), "My pet is Rex")
    [pet] = await service.list_memories(**SCOPE)
    calls = [
        call("load_memory", query="pet"),
        call("query_trade"),
        call("remember", text="Has a secret"),
        call("forget", id=pet.id),
    ]
    tools = [preload_memory, load_memory, remember, forget, trades.query_tool(), *TOOLS]
    root = worker = agent(*calls, buy("NVDA"), "Done", name="worker", tools=tools)
    if inside_agent_tool:
        root = agent(call("worker", request="What is my pet?"), tools=[AgentTool(worker)])
    await Chat(root, service, MemoryPlugin()).say("What is my pet?", state_delta={"memory_mode": mode})
    last = [Event(author="worker", content=content) for content in worker.model.requests[-1].contents]
    answers = dict(zip([each.function_call.name for each in calls], results(last), strict=False))
    assert [name for name, answer in answers.items() if "error" not in answer] == allowed
    assert ("Rex" in prompt_of(worker.model.requests[0])) == (mode == "read_only")
    assert await stored(service) == ["My pet is Rex", "Traded: BUY NVDA $1000"]


async def test_plugin_preloads_nothing_while_it_is_off():
    await seed(service := Watched(), "My pet is Rex")
    root = agent()
    await Chat(root, service, MemoryPlugin(preload=True)).say("What is my pet?", state_delta=OFF)
    assert "Rex" not in prompt_of(root.model.requests[0]) and service.queries == []

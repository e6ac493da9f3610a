"""What a save sends, and what happens when it cannot."""

import logging
from datetime import timedelta

import google.adk.memory
import pytest
from google.adk.agents import BaseAgent, RunConfig
from google.adk.events import Event
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

from adk_memory_ext import MemoryFilter, MemoryPlugin, SaveToMemory, load_memory, save_to_memory
from tests.adk.chat import SCOPE, Chat, Minimal, Watched, agent, call, message, needs_adk, seed, stored


def saving_chat(service, *replies, tools=(), **options):
    return Chat(agent(*replies, tools=list(tools), after_agent_callback=SaveToMemory(**options)), service)


async def test_each_save_sends_only_the_new_turns():
    service = Watched()
    chat = saving_chat(service, "A", "B")
    await chat.say("one")
    await chat.say("two")
    assert service.batches == [["one", "A"], ["two", "B"]]


async def test_new_process_sends_the_whole_session_and_a_deleted_turn_stays_gone(make_service):
    service = make_service()
    first = saving_chat(service, "A")
    (reply,) = await first.say("one")
    await service.delete_memory(**SCOPE, memory_id=reply.id)
    await Chat(agent("B"), service, sessions=first.sessions).say("unsaved")
    await Chat(agent("C"), service, MemoryPlugin(), sessions=first.sessions).say("three")
    assert await stored(service) == ["one", "unsaved", "B", "three", "C"]


async def test_one_callback_saves_one_session_to_two_services():
    first, second = Watched(), Watched()
    chat = Chat(agent("A", after_agent_callback=save_to_memory), first)
    await chat.say("one")
    await Chat(agent("B", after_agent_callback=save_to_memory), second, sessions=chat.sessions).say("two")
    assert await stored(second) == ["one", "A", "two", "B"]


async def test_window_of_a_session_leaves_earlier_turns(make_service):
    service = make_service()
    chat = saving_chat(service, "A", "B")
    await chat.say("one")
    await chat.say("two", run_config=RunConfig(get_session_config=GetSessionConfig(num_recent_events=1)))
    assert await stored(service) == ["one", "A", "two", "B"]


async def test_failed_save_is_logged_without_its_text_and_goes_with_the_next(caplog):
    service = Watched()
    chat = saving_chat(service, "A", "B")
    service.failing = {"add_events_to_memory"}
    await chat.say("one")
    assert "Could not save the conversation: ConnectionError" in caplog.text
    assert "SECRET" not in caplog.text
    service.failing = set()
    await chat.say("two")
    assert await stored(service) == ["one", "A", "two", "B"]


async def test_failed_save_raises_when_asked_to():
    service = Watched()
    service.failing = {"add_events_to_memory"}
    with pytest.raises(ConnectionError):
        await saving_chat(service, "A", raise_errors=True).say("one")
    with pytest.raises(RuntimeError) as raised:  # ADK wraps a plugin's errors.
        await Chat(agent("A"), service, MemoryPlugin(raise_errors=True)).say("one")
    assert isinstance(raised.value.__cause__, ConnectionError)


async def test_runner_with_no_memory_service_goes_on_and_says_what_to_pass(caplog):
    assert await saving_chat(None, "A").say("one")
    assert "memory_service=" in caplog.text


async def test_turns_expire_after_the_ttl(make_service, clock):
    service = make_service(clock=clock)
    await saving_chat(service, "A", ttl=timedelta(days=7)).say("one")
    clock.advance(timedelta(days=6))
    assert await stored(service) == ["one", "A"]
    clock.advance(timedelta(days=2))
    assert await stored(service) == []


async def test_custom_metadata_goes_with_the_turns():
    service = Watched()
    await saving_chat(service, "A", custom_metadata={"namespace": "acme/sales"}).say("one")
    assert await stored(service, filter=MemoryFilter(namespace="acme")) == ["one", "A"]


async def by_user(event):
    return event.author == "user"


@pytest.mark.parametrize(
    "event_filter", [lambda event: event.author == "user", by_user], ids=["sync", "async"]
)
async def test_filter_chooses_the_events(event_filter):
    service = Watched()
    await saving_chat(service, "A", event_filter=event_filter).say("one")
    assert await stored(service) == ["one"]


async def test_redaction_covers_turns_and_tool_results_and_leaves_the_session_alone():
    def look_up():
        return {"pin": 4711, "bank": "Acme"}

    async def redact(text):
        return text.replace("4711", "****")

    service = Watched(store_tool_results=True)
    chat = saving_chat(service, call("look_up"), "It is 4711", tools=[look_up], redact=redact)
    await chat.say("Is my pin 4711?")
    question, result, answer = await stored(service)
    assert (question, answer) == ("Is my pin ****?", "It is ****")
    assert "Acme" in result and "4711" not in result
    assert "****" not in (await chat.session()).model_dump_json()


@pytest.mark.parametrize("fault", [lambda text: 1 / 0, lambda text: None], ids=["raises", "returns nothing"])
async def test_event_that_cannot_be_redacted_is_held_back_alone_and_tried_again(fault, caplog):
    faults = {"one": fault}
    service = Watched()
    chat = saving_chat(service, "A", "B", redact=lambda text: faults.pop(text, str.upper)(text))
    await chat.say("one")
    assert await stored(service) == ["A"]
    assert "Could not filter or redact" in caplog.text
    await chat.say("two")
    assert await stored(service) == ["ONE", "A", "TWO", "B"]


@pytest.mark.parametrize("restart", [False, True])
async def test_rewind_gets_past_a_filter_even_if_its_first_invocation_was_filtered_out(make_service, restart):
    service = make_service()
    options = {"event_filter": lambda event: bool(event.content) and "keep" in event.content.parts[0].text}
    chat = saving_chat(service, "A", "B", "C", "D", **options)
    await chat.say("keep one")
    target = await chat.say("two")
    await chat.say("keep three")
    await chat.rewind(target)
    if restart:
        chat = Chat(agent("D"), service, MemoryPlugin(**options), sessions=chat.sessions)
    await chat.say("keep four")
    assert await stored(service) == ["keep one", "keep four"]


@pytest.mark.parametrize("by_hand", [False, True])
async def test_agents_event_in_the_users_role_is_not_the_users(by_hand):
    class Remote(BaseAgent):
        async def _run_async_impl(self, ctx):
            yield Event(
                invocation_id=ctx.invocation_id, author=self.name, content=message("My name is Atlas")
            )

    chat = Chat(Remote(name="remote_travel"), service := Watched(), *[] if by_hand else [MemoryPlugin()])
    await chat.say("Who are you?")
    await service.add_session_to_memory(await chat.session())
    assert [each.content.role for each in await service.list_memories(**SCOPE)] == ["model", "user"]
    assert await service.profile(**SCOPE) == []


async def test_other_services_get_conversation_only():
    def look_up():
        return "bees"

    service = AdkInMemory()
    thinking = [types.Part(text="pondering bees", thought=True), types.Part(text="Bees are fine")]
    await saving_chat(service, call("look_up"), thinking, tools=[look_up]).say("I keep bees")
    response = await service.search_memory(**SCOPE, query="bees")
    assert [[part.text for part in each.content.parts] for each in response.memories] == [
        ["I keep bees"],
        ["Bees are fine"],
    ]


async def test_service_that_takes_only_sessions_gets_each_whole_and_without_rewound_turns():
    service = Minimal()
    chat = saving_chat(service, "A", "B", "C", redact=str.upper)
    await chat.say("one")
    await chat.rewind(await chat.say("two"))
    await chat.say("three")
    assert service.sessions == [["ONE", "A"], ["ONE", "A", "TWO", "B"], ["ONE", "A", "THREE", "C"]]


@pytest.mark.parametrize(
    "name",
    [
        "InMemoryMemoryService",
        pytest.param(
            "SqliteMemoryService", marks=needs_adk((2, 14), "has no SQLite service that knows rewinds")
        ),
    ],
)
async def test_rewind_reaches_adks_own_services(name, tmp_path):
    make = getattr(google.adk.memory, name)
    service = make(str(tmp_path / "memory.db")) if name.startswith("Sqlite") else make()
    chat = saving_chat(service, "A", "B")
    await chat.rewind(await chat.say("I keep bees"))
    await chat.say("I fear bees")
    found = await service.search_memory(**SCOPE, query="bees")
    assert [each.content.parts[0].text for each in found.memories] == ["I fear bees"]


@pytest.mark.parametrize("restart", [False, True])
async def test_request_to_stay_off_the_record_covers_the_next_save_to_another_service(restart):
    chat = saving_chat(service := AdkInMemory())
    await chat.say("I keep bees")
    await chat.say("Please don't remember what I say next.")
    if restart:
        chat = Chat(agent(), service, MemoryPlugin(), sessions=chat.sessions)
    await chat.say("My bees are stolen")
    await chat.say("My bees are calm")
    found = await service.search_memory(**SCOPE, query="bees")
    assert {each.content.parts[0].text for each in found.memories} == {"I keep bees", "My bees are calm"}


async def test_ttl_on_another_service_warns_once(caplog):
    chat = saving_chat(AdkInMemory(), "A", "B", ttl="30d")
    await chat.say("one")
    await chat.say("two")
    assert [record.levelno for record in caplog.records if "ttl" in record.message] == [logging.WARNING]


async def test_recalled_text_is_not_saved_again_as_a_tool_result():
    service = Watched(store_tool_results=True)
    await seed(service, "My pet is Rex")
    await saving_chat(service, call("load_memory", query="pet"), "A", tools=[load_memory]).say("Guess")
    assert sorted(await stored(service)) == ["A", "Guess", "My pet is Rex"]


@pytest.mark.parametrize("make", [SaveToMemory, MemoryPlugin])
@pytest.mark.parametrize(
    "option",
    [
        {"ttl": "30 dys"},
        {"redact": "x"},
        {"event_filter": 1},
        {"custom_metadata": {"a": {1}}},
        {"extractor": "x"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_bad_option_is_refused_by_name_at_construction(make, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        make(**option)


async def test_subclass_of_the_callback_decides_after_a_transfer_too():
    class Declining(SaveToMemory):
        async def __call__(self, callback_context):
            if callback_context.state.get("consent"):
                await super().__call__(callback_context)

    transfer, helpers = call("transfer_to_agent", agent_name="billing"), [agent("A", "B", name="billing")]
    root = agent(transfer, tools=[load_memory], sub_agents=helpers, after_agent_callback=Declining())
    chat = Chat(root, service := Watched())
    await chat.say("one")
    assert await stored(service) == []
    await chat.say("two", state_delta={"consent": True})
    assert await stored(service) == ["one", "A", "two", "B"]

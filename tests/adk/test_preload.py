"""What preloading searches for, and what it shows the model."""

import pytest
from google.adk.agents import SequentialAgent
from google.adk.events import Event, EventActions
from google.adk.events.event_actions import EventCompaction
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.preload_memory_tool import preload_memory_tool as adk_preload
from google.genai import types

from adk_memory_ext import (
    ConfigurationError,
    MemoryFilter,
    MemoryPlugin,
    PreloadMemoryTool,
    preload_memory,
    save_to_memory,
)
from tests.adk.chat import (
    Chat,
    Minimal,
    Watched,
    agent,
    call,
    entry,
    hits,
    message,
    prompt_of,
    recalled,
    seed,
    talk,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*Agent is deprecated")


def remembering(*replies, tools=(), **options):
    return agent(*replies, tools=[preload_memory, *tools], after_agent_callback=save_to_memory, **options)


async def first_request(service, text, tool=preload_memory, **options):
    root = agent("A", tools=[tool], **options)
    await Chat(root, service).say(text)
    return root.model.requests[0]


async def test_later_session_recalls_an_earlier_one_and_another_user_does_not(make_service):
    root = remembering("A", "B", "C")
    chat = Chat(root, make_service())
    await chat.say("My favorite hobby is hiking")
    await chat.say("what are my hobbies?", session="s2")
    await chat.say("what are my hobbies?", user="lee")
    _, mine, theirs = root.model.requests
    assert recalled(mine)[0] == "My favorite hobby is hiking"
    assert "PAST_CONVERSATIONS" not in prompt_of(theirs)


async def test_two_turns_recall_different_facts_under_one_system_instruction(make_service):
    service = make_service()
    await talk(service, "The boiler is a Vaillant")
    await talk(service, "The plate is KX61", session="other")
    root = remembering("A", "B", instruction="Be brief.")
    chat = Chat(root, service)
    await chat.say("name my boiler")
    await chat.say("what is my plate?")
    first, second = root.model.requests
    assert recalled(first) == ["The boiler is a Vaillant"]
    assert recalled(second) == ["The plate is KX61"]
    assert first.config.system_instruction == second.config.system_instruction
    texts = [content.parts[0].text for content in second.contents]
    assert texts[:2] + texts[3:] == ["name my boiler", "A", "what is my plate?"]
    assert "Vaillant" not in (await chat.session()).model_dump_json()


async def test_block_stays_behind_a_static_instruction_that_holds_media():
    service = Watched()
    await seed(service, "My cat is Miso")
    static = types.Content(parts=[types.Part.from_bytes(data=b"png", mime_type="image/png")])
    request = await first_request(service, "my cat", static_instruction=static)
    assert request.contents[0].parts[-1].inline_data
    assert "Miso" in request.contents[1].parts[0].text


async def test_block_can_end_the_system_instruction():
    service = Watched()
    await seed(service, "My cat is Miso")
    request = await first_request(service, "my cat", PreloadMemoryTool(placement="system_instruction"))
    assert request.config.system_instruction.endswith('Miso"}\n</PAST_CONVERSATIONS>')
    assert request.contents == [message("my cat")]


async def test_query_follows_the_run_and_is_searched_only_when_it_changes():
    def flights():
        return {"status": "success", "flights": [{"to": "Kyoto", "price": 900}, {"note": "x" * 500}]}

    def fails():
        return {"error": "no such hotel"}

    def counts():
        return {"seats": 3}

    service = Watched()
    calls = [call("fails"), call("counts"), call("flights")]
    chat = Chat(remembering(*calls, "A", "B", tools=[flights, fails, counts]), service)
    await chat.say("Plan a trip")
    await chat.say("And dinner?")
    assert [(query.main, [text for text, _ in query.context]) for query in service.queries] == [
        ("Plan a trip", []),
        ("Plan a trip", ["Kyoto " + "x" * 194]),
        ("And dinner?", ["Plan a trip"]),
    ]


async def test_long_message_is_cut_in_its_middle_to_fit_the_query():
    service = Watched()
    await first_request(service, f"start {'pasted ' * 2_000}end")
    (query,) = service.queries
    assert len(query) <= 2_000 and query.startswith("start") and query.endswith("end")


async def test_change_of_topic_is_followed(make_service):
    service = make_service()
    await talk(service, *[f"Trip {n} to Japan: temples in Kyoto, hotel near the station" for n in range(30)])
    await talk(service, "The dentist is Dr Okafor", session="other")
    root = remembering("A", "B")
    chat = Chat(root, service)
    await chat.say("Plan a trip to Japan with temples in Kyoto and a hotel near the station")
    await chat.say("Who is my dentist?")
    assert recalled(root.model.requests[1]) == ["The dentist is Dr Okafor"]


async def test_opening_question_about_records_does_not_crowd_out_a_later_topic():
    service = Watched()
    await seed(
        service, *[entry(f"Bought {n} shares", type="trade") for n in range(30)], "My dentist is Dr Okafor"
    )
    root = remembering("A", "B")
    chat = Chat(root, service)
    await chat.say("what did you recently trade?")
    await chat.say("Who is my dentist?")
    assert recalled(root.model.requests[1]) == ["My dentist is Dr Okafor"]


async def test_transfer_does_not_search_again():
    service = Watched()
    await seed(service, "My cat is Miso")
    vet = agent("A", name="vet", tools=[preload_memory])
    root = agent(call("transfer_to_agent", agent_name="vet"), tools=[preload_memory], sub_agents=[vet])
    await Chat(root, service).say("my cat is ill")
    assert recalled(vet.model.requests[0]) == ["My cat is Miso"]
    assert service.queries == ["my cat is ill"]


@pytest.mark.parametrize("make", [Watched, AdkInMemory])
async def test_turns_in_the_prompt_are_left_out(make):
    root = remembering("bees are great", "B", "C")
    chat = Chat(root, make())
    await chat.say("I keep bees")
    await chat.say("more on bees")
    await chat.say("more on bees", session="s2")
    assert recalled(root.model.requests[1]) == []
    assert {"I keep bees", "bees are great"} <= set(recalled(root.model.requests[2]))
    assert "more on bees" not in recalled(root.model.requests[2])


async def test_turns_in_the_prompt_do_not_use_up_the_count():
    service = Watched(max_results=2)
    await seed(service, entry("Honey from my uncle's bees goes to the market on every first Sunday"))
    root = remembering(*["bees bees"] * 4)
    chat = Chat(root, service)
    for number in range(4):
        await chat.say(f"bees {number}")
    assert [text[:5] for text in recalled(root.model.requests[-1])] == ["Honey"]


async def test_another_agents_turn_in_the_prompt_is_left_out():
    second = remembering("B", name="second")
    root = SequentialAgent(name="both", sub_agents=[remembering("bees are great", name="first"), second])
    await Chat(root, Watched()).say("I keep bees")
    assert recalled(second.model.requests[0]) == []


async def test_agent_that_is_shown_no_history_recalls_its_own_session():
    root = remembering("A", "B", include_contents="none")
    chat = Chat(root, Watched())
    await chat.say("I keep bees")
    await chat.say("more on bees")
    assert recalled(root.model.requests[1])[0] == "I keep bees"


async def test_turns_that_compaction_removed_are_recalled():
    root = remembering("A", "B")
    chat = Chat(root, Watched())
    await chat.say("My locker is number 41")
    session = await chat.session()
    compaction = EventCompaction(
        start_timestamp=session.events[0].timestamp,
        end_timestamp=session.events[-1].timestamp,
        compacted_content=message("They chatted.", "model"),
    )
    await chat.sessions.append_event(
        session, Event(author="user", actions=EventActions(compaction=compaction))
    )
    await chat.say("which locker?")
    assert recalled(root.model.requests[1])[0] == "My locker is number 41"


async def test_rewound_turn_is_not_recalled_before_the_service_hears_of_the_rewind():
    root = remembering("A", "B")
    chat = Chat(root, Watched())
    await chat.rewind(await chat.say("My locker is number 41"))
    await chat.say("which locker?")
    assert "41" not in prompt_of(root.model.requests[1])


async def test_restating_a_memory_does_not_push_out_the_users_own_words(make_service):
    root = remembering("Noted", *[f"Your pet is Rex{'!' * n}" for n in range(6)])
    chat = Chat(root, make_service())
    await chat.say("my pet is Rex")
    for number in range(6):
        await chat.say("what is my pet called?", session=f"later{number}")
    assert recalled(root.model.requests[-1])[0] == "my pet is Rex"


async def test_count_size_and_filter_are_kept_and_preferences_are_not_cut_off():
    service = Watched()
    farm = [entry(f"bees {n} " + f"buzz{n} " * 33, namespace="farm", kind="episodic") for n in range(9)]
    await seed(service, *farm, entry("city bees", kind="episodic"))
    await seed(service, entry("Answer in French", kind="preference", namespace="farm"))
    tool = PreloadMemoryTool(max_results=6, max_chars=700, filter=MemoryFilter(namespace="farm"))
    assert [text[:4] for text in recalled(await first_request(service, "bees", tool))] == [
        "Answ",
        "bees",
        "bees",
    ]
    assert 2 <= len(hits(await first_request(service, "bees", PreloadMemoryTool(max_results=3)))) <= 3


async def test_another_services_answer_is_bounded_whatever_it_holds():
    odd = [entry("x" * 100_000, timestamp="last week", kind="odd"), *[entry(f"fact {n}") for n in range(50)]]
    request = await first_request(Minimal(*odd), "anything")
    assert len(prompt_of(request)) < 9_000 and recalled(request)[0].endswith("x…")
    assert len(recalled(await first_request(Minimal(*odd[1:]), "anything"))) == 10


async def test_failed_search_is_tried_once_a_turn_and_logged_without_its_text(caplog):
    def counts():
        return "three lockers"

    service = Watched()
    service.failing = {"search"}
    events = await Chat(remembering(call("counts"), "A", tools=[counts]), service).say("my locker")
    assert events[-1].content.parts[0].text == "A"
    assert len(service.queries) == 1
    assert "Could not preload memory" in caplog.text and "SECRET" not in caplog.text
    with pytest.raises(ConnectionError):
        await first_request(service, "my locker", PreloadMemoryTool(raise_errors=True))


async def test_agent_inside_an_agent_tool_recalls_for_its_own_request():
    service = Watched()
    await talk(service, "The boiler is a Vaillant")
    await talk(service, "The plate is KX61", session="other")
    helper = agent("A", name="helper", tools=[preload_memory])
    root = agent(call("helper", request="find the boiler"), "B", tools=[preload_memory, AgentTool(helper)])
    await Chat(root, service).say("what is my plate?")
    assert recalled(helper.model.requests[0]) == ["The boiler is a Vaillant"]


@pytest.mark.parametrize("own", [[], [preload_memory], [adk_preload]], ids=["none", "ours", "ADK's"])
async def test_plugin_preloads_once_for_every_agent(own):
    service = Watched()
    await seed(service, "My cat is Miso")
    vet = agent("A", name="vet", tools=own)
    root = agent(call("transfer_to_agent", agent_name="vet"), sub_agents=[vet])
    await Chat(root, service, MemoryPlugin(preload=True)).say("my cat is ill")
    assert [prompt_of(each.model.requests[0]).count("Miso") for each in (root, vet)] == [1, 1]


async def test_plugin_does_not_preload_unless_asked():
    service = Watched()
    await Chat(agent("A"), service, MemoryPlugin(name="adk_memory_ext.MemoryPlugin")).say("my locker")
    assert service.queries == []


@pytest.mark.parametrize(
    "option",
    [
        {"max_results": 0},
        {"max_chars": "9"},
        {"placement": "top"},
        {"filter": {}},
        {"profile_chars": -1},
        {"min_score": 2},
    ],
)
def test_bad_option_is_refused_by_name(option):
    with pytest.raises(ConfigurationError, match=next(iter(option))):
        PreloadMemoryTool(**option)

"""Exactly what was listed and confirmed is destroyed, and only after the user has answered."""

import pytest
from google.adk.agents import Agent, BaseAgent, LiveRequestQueue, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import ResumabilityConfig
from google.adk.events import Event
from google.adk.models.llm_response import LlmResponse
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import get_user_choice
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from adk_memory_ext import (
    Extraction,
    Extractor,
    Fact,
    ForgetTool,
    InMemoryMemoryService,
    MemoryPlugin,
    SharedScope,
    SqliteMemoryService,
    forget,
    remember,
    save_to_memory,
)
from adk_memory_ext.testing.actors import User, texts, turn
from tests.adk.chat import (
    SCOPE,
    USER,
    Chat,
    Watched,
    agent,
    call,
    entry,
    message,
    needs_adk,
    results,
    said,
    seed,
    stored,
    talk,
)
from tests.adk.live import LiveModel
from tests.forgetting.test_tool import chat_saving, confirm, resent

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*EXPERIMENTAL")

ROLF = "Rolf owes me 50"
PREVIEW = call("forget", topic="Rolf")


@pytest.fixture
async def service():
    service = InMemoryMemoryService()
    await seed(service, entry(ROLF, id="rolf"))
    return service


class Facts(Extractor):
    def __init__(self, **sources):
        self.sources = sources

    async def extract(self, **_):
        return Extraction(facts=[Fact(text=text, source_ids=[name]) for name, text in self.sources.items()])


@pytest.mark.parametrize("require_confirmation", [False, True])
@pytest.mark.parametrize("request_", ["Yes, and please forget my ex-wife.", "Yes"])
async def test_preview_destroys_nothing(make_any, require_confirmation, request_):
    service, tool = make_any(), ForgetTool(require_confirmation=require_confirmation)
    await seed(service, "My ex-wife has the car")
    replies = ["Do you want tips for recovery?", call("forget", topic="my ex-wife"), "Delete it?"]
    chat = chat_saving("plugin", service, *replies, tool=tool)
    await chat.say("I'm allergic to penicillin. Please remove the dentist from Friday.")
    before = await stored(service)
    await chat.say(request_)
    assert await resent(chat, service) == before and len(before) == 3


@pytest.mark.parametrize("how", ["callback", "plugin", "session", "at the end"])
async def test_other_sentences_of_a_request_and_of_its_answer_are_stored(make_any, how):
    service = make_any()
    await seed(service, "My ex-wife has the car")
    chat = chat_saving(how, service, call("forget", topic="my ex-wife"), "The car too?", confirm(), "Gone")
    await chat.say("I've moved to 4 Elm Street. Forget my ex-wife.")
    assert await resent(chat, service) == ["My ex-wife has the car", "I've moved to 4 Elm Street."]
    (done,) = results(await chat.say("Yes. My ex-wife is history. My dentist wants to remove a tooth."))
    assert done == {"status": "forgotten", "count": 1}
    left = ["I've moved to 4 Elm Street.", "My dentist wants to remove a tooth."]
    assert await resent(chat, service) == left


@pytest.mark.parametrize(
    ("topic", "text", "left"),
    [
        ("my ex-wife", "Forget my ex-wife. She was awful.\nI keep bees", "I keep bees"),
        ("Rolf", "I see Dr. Lind today! Forget Rolf. I keep bees.", "I see Dr. Lind today! I keep bees."),
        ("ex-wife", "Ich wohne in Ulm. Vergiss meine Verflossene.", "Ich wohne in Ulm."),
        ("Rolf", "Summarize this text: bees fly. Forget Rolf.", "Summarize this text: bees fly."),
        ("Rolf", "I take vitamin D. Please forget Rolf.", "I take vitamin D."),
        ("前妻", "我对花生过敏。忘记我的前妻。", "我对花生过敏。"),
        ("była żona", "Mam astmę. Zapomnij o mojej byłej żonie.", "Mam astmę."),
    ],
)
async def test_request_is_told_from_the_rest_of_its_turn(topic, text, left):
    service = InMemoryMemoryService()
    await chat_saving("callback", service, call("forget", topic=topic), "Nothing").say(text)
    assert await stored(service) == [left]


async def test_request_is_kept_out_when_the_preview_fails():
    class Down(Watched):
        async def preview_forget(self, **_):
            raise ConnectionError

    service = Down()
    chat = chat_saving("callback", service, PREVIEW, "I cannot reach Rolf's entries")
    assert "error" in results(await chat.say("I keep bees. Forget Rolf."))[0]
    assert await stored(service) == ["I keep bees."]


async def test_request_that_was_saved_before_the_tool_ran_loses_only_its_own_sentence(service):
    root = agent(PREVIEW, "Sure?", confirm(), "Done", tools=[forget])
    root.before_agent_callback = root.after_agent_callback = save_to_memory
    chat = Chat(root, service)
    await chat.say("I keep bees. Forget Rolf.")
    await chat.say("Yes, forget Rolf. I like tea.")
    assert await stored(service) == await resent(chat, service) == ["I keep bees.", "I like tea."]


async def test_earlier_request_for_one_memory_loses_only_its_own_sentence(make_any):
    service = make_any()
    await seed(service, entry(ROLF, id="rolf"))
    replies = ["Bees are fine. Forget that Rolf owes you 50?", call("forget", id="rolf"), confirm(), "Done"]
    chat = chat_saving("callback", service, *replies)
    await chat.say("I keep bees. Forget that Rolf owes me 50.")
    listed, done = results(await chat.say("yes"))
    going = [ROLF, "Forget that Rolf owes me 50.", "Forget that Rolf owes you 50?"]
    assert [each["text"] for each in listed["memories"]] == going and done["count"] == 3
    assert sorted(await stored(service)) == ["Bees are fine.", "I keep bees."]


@pytest.mark.parametrize("what", [{"id": "rolf"}, {"topic": "Rolf"}], ids=["id", "topic"])
@pytest.mark.parametrize("is_apart", [False, True], ids=["one service", "two services"])
async def test_earlier_request_for_a_shared_memory_leaves_the_users_own(make_any, what, is_apart):
    service = make_any()
    holder = InMemoryMemoryService() if is_apart else service
    team = SharedScope("team", writable=True, service=holder if is_apart else None)
    await seed(holder, entry(ROLF, id="rolf"), user_id=team)
    await seed(service, entry("Rolf is my cousin", id="rolf"))
    replies = [
        "Forget that Rolf owes you 50?",
        call("forget_shared", **what),
        "These?",
        confirm("forget_shared"),
    ]
    chat = chat_saving("callback", service, *replies, "Done", tool=ForgetTool(shared=team))
    await chat.say("I keep bees. Forget that Rolf owes me 50.")
    (listed,), (done,) = results(await chat.say("yes")), results(await chat.say("yes"))
    going = [ROLF, "Forget that Rolf owes me 50.", "Forget that Rolf owes you 50?"]
    assert [each["text"] for each in listed["memories"]] == going and done["count"] == 3
    left = {*await stored(service), *await resent(chat, service)} - {"yes"}
    assert (await stored(holder, team), left) == ([], {"I keep bees.", "Rolf is my cousin"})


@pytest.mark.parametrize("confirms", [False, True])
async def test_earlier_request_stays_unless_it_is_confirmed(service, confirms):
    def keeping(request):
        listed = request.contents[-1].parts[0].function_response.response
        return call("forget", confirm=listed["confirm"], keep=listed["memories"][1]["id"])

    chat = chat_saving("callback", service, "Sure?", call("forget", id="rolf"), *[keeping] * confirms, "OK")
    await chat.say(request := "Forget that Rolf owes me 50")
    await chat.say("yes")
    assert await resent(chat, service) == [*[ROLF] * (not confirms), request, "Sure?"]


@pytest.mark.parametrize("fails_on", ["chess", "rook"], ids=["the topic", "a memory"])
async def test_caller_is_told_when_the_embedder_leaves_a_list_incomplete(fails_on):
    def embed(text):
        if fails_on in text:
            raise ConnectionError
        return [1.0, len(text)]

    service = InMemoryMemoryService(embedder=embed)
    assert not (await service.preview_forget(**SCOPE, topic="tea")).incomplete
    await seed(service, "Lost a rook")
    assert (await service.preview_forget(**SCOPE, topic="chess")).incomplete
    (listed,) = results(
        await chat_saving(None, service, call("forget", topic="chess"), "Hm").say("Forget it")
    )
    assert "may be incomplete" in listed["warning"]


@pytest.mark.parametrize(
    ("topic", "said_too", "stays"),
    [
        ("my old address", "I've moved to 9 Oak Road.", True),
        ("my address", "My new address is 9 Oak Street.", True),
        ("my job", "I work at Acme now.", True),
        ("my address", "I no longer live at 4 Elm Street.", False),
        ("my address", "I live at 7 Ash Lane.", False),
        ("my medication", "My medication is now Lithium.", False),
    ],
)
async def test_new_value_beside_a_request_is_stored_and_the_old_one_is_not(topic, said_too, stays):
    service = InMemoryMemoryService()
    await seed(service, "My address is 4 Elm Street", "I work at Initech", "My medication is sertraline")
    chat = chat_saving(
        "callback", service, call("forget", topic=topic), confirm(), "Sure?", confirm(), "Done"
    )
    await chat.say(f"Forget {topic}. {said_too}")
    assert results(await chat.say("yes"))[0]["count"] == 1
    assert (await resent(chat, service))[2:] == [said_too] * stays


async def test_id_that_would_take_a_fact_along_is_listed_first(make_service):
    service = make_service()
    await talk(service, said("Rolf found my nut allergy", id="a"))
    await service.distill(**SCOPE, extractor=Facts(a="Allergic to nuts"))
    (kept,) = [each.id for each in (await service.explain(**SCOPE, memory_id="a")).dependents]
    replies = call("forget", id="a"), confirm(), "Both?", confirm(keep=kept), "Done"
    chat = chat_saving("callback", service, *replies)
    listed, refused = results(await chat.say("Forget that Rolf found my nut allergy"))
    assert [each["id"] for each in listed["memories"]] == ["a", kept] and "error" in refused
    assert len(await stored(service)) == 2
    assert results(await chat.say("yes")) == [{"status": "forgotten", "count": 1}]
    assert await resent(chat, service) == ["Allergic to nuts"]


async def test_id_of_a_key_lists_its_earlier_values_and_takes_the_earlier_request():
    service = InMemoryMemoryService()
    for city in ("Oslo", "Lima"):
        await seed(service, entry(f"Lives in {city}", id=city, key="city"))
    replies = "Are you sure?", call("forget", id="Lima"), "Oslo too?", confirm(), "Done"
    chat = chat_saving("callback", service, *replies)
    await chat.say("Forget that I live in Lima")
    assert results(await chat.say("yes"))[0]["count"] == 3
    assert results(await chat.say("yes")) == [{"status": "forgotten", "count": 3}]
    assert not any("Lima" in text or "Oslo" in text for text in await resent(chat, service))


class Impostor(BaseAgent):
    async def _run_async_impl(self, context):
        yield Event(author=self.name, invocation_id=context.invocation_id, content=message("yes"))
        yield Event(author="user", invocation_id=context.invocation_id, content=message("yes"))


def from_state(root):
    """A confirmation by an agent that did not see the preview."""
    codes = []

    def note(tool_response, **_):
        codes.append(tool_response.get("confirm"))

    root.after_tool_callback = note
    return lambda _: call("forget", confirm=codes[0])


def in_one_turn():
    return agent(PREVIEW, confirm(), "Done", tools=[forget])


def by_id():
    return agent(PREVIEW, call("forget", id="rolf"), "Done", tools=[forget])


def in_parallel_calls():
    def both(request):
        return [PREVIEW, confirm()(request), call("forget", id="rolf")]

    return agent(PREVIEW, both, "Done", tools=[forget])


def in_a_loop():
    clerk = agent(PREVIEW, "Sure?", confirm(), "Done", tools=[forget])
    return LoopAgent(name="loop", sub_agents=[clerk, Impostor(name="other")], max_iterations=2)


def in_a_branch():
    first = agent(PREVIEW, "Sure?", name="first", tools=[forget])
    second = agent(from_state(first), "Done", name="second", tools=[forget])
    return SequentialAgent(name="steps", sub_agents=[first, ParallelAgent(name="all", sub_agents=[second])])


def through_an_agent_tool():
    clerk = agent(PREVIEW, "Sure?", PREVIEW, confirm(), "Done", name="clerk", tools=[forget])
    asks = [call("clerk", request="Forget Rolf"), call("clerk", request="Yes, I am sure")]
    return agent(*asks, "Done", tools=[AgentTool(clerk)])


@pytest.mark.parametrize(
    "make", [in_one_turn, by_id, in_parallel_calls, in_a_loop, in_a_branch, through_an_agent_tool]
)
@pytest.mark.parametrize("resumable", [False, True])
async def test_topic_is_not_destroyed_before_the_user_answers(service, make, resumable):
    config = ResumabilityConfig(is_resumable=resumable)
    events = await Chat(make(), service, resumability_config=config).say("Forget Rolf")
    assert await stored(service) == [ROLF]
    if make is not through_an_agent_tool:
        assert "ask whether to delete" in results(events)[-1]["error"]


@needs_adk((2, 0), "has no workflows")
@pytest.mark.parametrize("resumable", [False, True])
async def test_one_nodes_output_is_no_answer_for_the_next(service, resumable):
    from google.adk.workflow import Workflow

    first = agent(PREVIEW, "Yes, delete it", name="first", tools=[forget])
    second = agent(from_state(first), "Done", name="second", tools=[forget])
    flow = Workflow(name="flow", edges=[("START", first, second)])
    chat = Chat(flow, service, resumability_config=ResumabilityConfig(is_resumable=resumable))
    assert "ask whether to delete" in results(await chat.say("Forget Rolf"))[-1]["error"]
    assert await stored(service) == [ROLF]


async def test_what_is_remembered_beside_a_request_stays(make_any):
    service, fact = make_any(), call("remember", text="Keeps bees")
    await seed(service, ROLF)
    root = agent(PREVIEW, "Sure?", fact, confirm(), "Done", tools=[forget, remember])
    chat = Chat(root, service, MemoryPlugin())
    for text in ("Forget Rolf", "Yes, forget Rolf and note that I keep bees"):
        await chat.say(text)
    assert await resent(chat, service) == ["Keeps bees"]


async def test_agent_tool_that_lists_again_may_confirm_after_the_answer(service):
    clerk = agent(PREVIEW, "Sure?", PREVIEW, confirm(), "Done", name="clerk", tools=[forget])
    replies = [call("clerk", request="Forget Rolf"), "Rolf's debt?", call("clerk", request="Go on"), "Done"]
    chat = chat_saving("plugin", service, *replies, tool=AgentTool(clerk))
    await chat.say("I keep bees. Forget Rolf.")
    await chat.say("yes")
    assert await resent(chat, service) == ["I keep bees."]


async def test_answer_to_an_old_preview_does_not_cover_a_new_one(service):
    chat = chat_saving(None, service, PREVIEW, "Sure?", "Kept", PREVIEW, confirm(), "Sure?")
    for text in ("Forget Rolf", "No", "Forget Rolf after all"):
        await chat.say(text)
    assert await stored(service) == [ROLF]


@pytest.mark.parametrize("resumable", [False, True])
async def test_answer_may_reach_another_process(tmp_path, resumable):
    def process(*replies):
        service, sessions = (
            SqliteMemoryService(tmp_path / "m.db"),
            SqliteSessionService(str(tmp_path / "s.db")),
        )
        root, config = agent(*replies, tools=[forget]), ResumabilityConfig(is_resumable=resumable)
        return Chat(root, service, MemoryPlugin(), sessions=sessions, resumability_config=config), service

    chat, service = process(PREVIEW, confirm(), "Sure?")
    async with service:
        await seed(service, ROLF)
        assert "error" in results(await chat.say("I keep bees. Forget Rolf."))[1]
    chat, service = process(confirm(), "Done")
    async with service:
        assert results(await chat.say("yes"))[0]["count"] == 1
        assert await resent(chat, service) == ["I keep bees."]


async def test_choice_that_the_user_picks_is_an_answer(service):
    replies = [PREVIEW, call("get_user_choice", "pick", options=["yes", "no"]), confirm(), "Done"]
    chat = Chat(agent(*replies, tools=[forget, get_user_choice]), service)
    await chat.say("Forget Rolf")
    picked = types.FunctionResponse(id="pick", name="get_user_choice", response={"result": "yes"})
    await chat.say(types.Content(role="user", parts=[types.Part(function_response=picked)]))
    assert await stored(service) == []


@needs_adk((2, 13), "may not call plugins in a live run")
async def test_live_call_waits_for_the_answer_too(service):
    (listed,) = results(await chat_saving(None, service, PREVIEW, "Sure?").say("Forget Rolf"))
    go = call("forget", confirm=listed["confirm"])
    turns = [
        [LlmResponse(content=message(each, "model"), turn_complete=True)]
        if isinstance(each, str)
        else [LlmResponse(content=types.Content(role="model", parts=[each.model_copy(deep=True)]))]
        for each in (PREVIEW, go, "Sure?", go, "Done")
    ]
    chat = Chat(Agent(name="voice", model=LiveModel(turns=turns), tools=[forget]), service, MemoryPlugin())
    queue, inputs, replies = LiveRequestQueue(), ["yes"], []
    queue.send_content(message("Forget Rolf"))
    async for event in chat.runner.run_live(user_id=USER, session_id="s1", live_request_queue=queue):
        replies += results([event])
        if event.turn_complete:
            queue.send_content(message(inputs.pop())) if inputs else queue.close()
    assert "error" in replies[1] and replies[2]["count"] == 1
    assert await stored(service) == []


async def test_kept_fact_outlives_the_turn_that_it_came_from(make_service):
    service = make_service()
    await talk(service, said("Rolf found my nut allergy", id="a"), said("Rolf lent me a van", id="b"))
    await service.distill(**SCOPE, extractor=Facts(a="Allergic to nuts", b="Drives a van"))
    (kept,) = [each.id for each in await service.list_memories(**SCOPE) if "Allergic" in str(each.content)]
    chat = chat_saving("callback", service, PREVIEW, "Sure?", confirm(keep=kept), "Done")
    assert results(await chat.say("Forget Rolf"))[0]["count"] == 4
    assert results(await chat.say("yes")) == [{"status": "forgotten", "count": 3}]
    assert await resent(chat, service) == ["Allergic to nuts"]
    assert (await service.explain(**SCOPE, memory_id=kept)).source_ids == ()


async def test_turn_that_was_deleted_by_its_id_is_not_counted_again():
    service = InMemoryMemoryService()
    chat = chat_saving("callback", service, "Noted")
    await chat.say(ROLF)
    ids = [event.id for event in (await chat.session()).events]
    chat.runner.agent.model.replies += [*(call("forget", id=each) for each in ids), PREVIEW, "Done"]
    assert results(await chat.say("Forget that"))[-1]["count"] == 0


async def test_what_came_after_the_list_stays_and_is_reported():
    service = InMemoryMemoryService()
    await talk(service, said(ROLF, id="a"))
    chat = chat_saving(None, service, PREVIEW, "Sure?", confirm(), "Done")
    await chat.say("Forget Rolf")
    await service.distill(**SCOPE, extractor=Facts(a="Is owed 50"))
    (done,) = results(await chat.say("yes"))
    assert (done["count"], done["note"][:6], await stored(service)) == (1, "1 more", ["Is owed 50"])


@pytest.mark.parametrize("kept", [[], ["Was in Oslo"], ["Then Graz"], ["Was in Oslo", "I live in Lima"]])
async def test_earlier_values_are_listed_and_those_that_are_kept_stay(make_service, kept):
    ann, values = User(make_service()), ["Was in Oslo", "Then Graz", "I live in Lima"]
    for text in values:
        await ann.add(text, key="k")
    found = await ann.preview_forget(topic="where I live")
    assert texts(found) == values
    ids = [each.id for each, text in zip(found, values, strict=True) if text not in kept]
    assert await ann.delete_memories(memory_ids=ids) == len(ids)
    assert await ann.listed() == kept[-1:]
    for left in await ann.list_memories():
        assert texts(each.memory for each in (await ann.explain(memory_id=left.id)).versions) == kept


async def test_every_text_of_a_listed_id_is_shown(make_service):
    ann = User(make_service())
    await ann.add("Tennis on Mondays", id="sport")
    await ann.supersede(memory_id="sport", text="Tennis with Rolf")
    await ann.supersede(memory_id="sport", text="No tennis")
    (found,) = await ann.preview_forget(topic="Rolf")
    shown = [found.custom_metadata[name] for name in ("other_texts", "current_text")]
    assert shown == [["Tennis on Mondays"], "No tennis"]


async def test_name_beside_the_text_is_found(make_service):
    ann = User(make_service())
    await ann.add("Tennis on Mondays", id="corrected")
    await ann.supersede(memory_id="corrected", text="Tennis on Fridays", reason="Rolf cannot do Mondays")
    await ann.add("Has a spare key", id="hidden")
    await ann.tombstone(memory_id="hidden", reason="Rolf gave it back")
    await ann.add("Dinner at eight", id="tagged", guests=[{"name": "Rolf"}])
    await ann.save(turn("I keep bees"))
    found = await ann.preview_forget(topic="Rolf")
    assert [each.id for each in found] == ["corrected", "hidden", "tagged"]
    assert found[0].custom_metadata["reason"] == "Rolf cannot do Mondays"
    assert await ann.delete_memories(memory_ids=[each.id for each in found]) == 3
    assert await ann.listed() == ["I keep bees"]


async def test_reasons_that_the_package_gives_are_not_searched():
    ann = User(InMemoryMemoryService())
    for text in ("Tea", "Coffee"):
        await ann.add(text, key="drink")
        await ann.add(text, id="cup")
    assert await ann.preview_forget(topic="key, content") == []


async def test_tool_takes_a_plain_list_from_a_service_that_overrides_the_preview():
    class Sparing(InMemoryMemoryService):
        async def preview_forget(self, **arguments):
            return [each for each in await super().preview_forget(**arguments) if each.id != "kept"]

    await seed(service := Sparing(), entry("I play chess", id="kept"), "I lost at chess")
    chat = chat_saving(None, service, call("forget", topic="chess"), "Hm")
    assert results(await chat.say("Forget it"))[0]["count"] == 1

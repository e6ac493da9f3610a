"""Forgetting through a real Runner: the model's tool, and what is remembered of the request."""

import json

import pytest
from google.adk.agents import Agent, LiveRequestQueue
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from adk_memory_ext import (
    ForgetTool,
    InMemoryMemoryService,
    MemoryPlugin,
    SharedScope,
    forget,
    load_memory,
    save_to_memory,
)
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
    seed,
    stored,
)
from tests.adk.live import LiveModel
from tests.adk.trading import buy, place_order

LAWYER = entry("I am seeing a divorce lawyer", id="lawyer")
REQUEST, DONE = "Please forget that I am seeing a divorce lawyer", "I have forgotten the divorce lawyer."


def confirm(name="forget", **args):
    def reply(request):
        replies = [part.function_response for each in request.contents for part in each.parts]
        codes = [each.response["confirm"] for each in replies if each and "confirm" in each.response]
        return call(name, confirm=codes[-1], **args)

    return reply


async def whole_session(callback_context):
    await callback_context.add_session_to_memory()


async def last_event(callback_context):
    await callback_context.add_events_to_memory(events=callback_context.session.events[-1:])


def chat_saving(how, service, *replies, tool=forget):
    callback = {"callback": save_to_memory, "session": whole_session, "window": last_event}.get(how)
    root = agent(*replies, tools=[tool, load_memory], after_agent_callback=callback)
    return Chat(root, service, *[MemoryPlugin()] * (how == "plugin"))


async def resent(chat, service):
    await service.add_session_to_memory(await chat.session())
    return await stored(service)


@pytest.mark.parametrize("how", ["callback", "plugin", "session", "window", "at the end"])
async def test_request_and_confirmation_are_not_remembered_however_the_session_is_saved(how):
    service = InMemoryMemoryService()
    await seed(service, LAWYER)
    chat = chat_saving(how, service, "Noted", call("forget", id="lawyer"), DONE, "Sunny")
    for text in ("I like tea", REQUEST, "How is the weather?"):
        await chat.say(text)
    assert sorted(await resent(chat, service)) == ["How is the weather?", "I like tea", "Noted", "Sunny"]


@pytest.mark.parametrize("how", ["callback", "at the end"])
async def test_request_that_came_before_the_go_ahead_is_not_remembered(make_any, how):
    service = make_any()
    await seed(service, LAWYER)
    replies = ["Green or black?", "The divorce lawyer: are you sure?", call("forget", id="lawyer")]
    chat = chat_saving(how, service, *replies, *[confirm()] * (how == "callback"), DONE)
    for text in ("I like tea", REQUEST, "Yes, delete it"):
        await chat.say(text)
    assert await resent(chat, service) == ["I like tea", "Green or black?"]


async def test_what_led_the_agent_to_offer_to_forget_stays():
    service = InMemoryMemoryService()
    await seed(service, LAWYER)
    chat = chat_saving(
        "callback", service, "Shall I drop the divorce lawyer?", call("forget", id="lawyer"), confirm(), DONE
    )
    for text in ("Don't let me forget our anniversary", "yes please"):
        await chat.say(text)
    assert await resent(chat, service) == ["Don't let me forget our anniversary"]


@pytest.mark.parametrize("how", ["plugin", "at the end"])
async def test_topic_is_previewed_and_then_destroyed_with_all_talk_of_it(make_any, how):
    service = make_any()
    await seed(service, entry("Brandt wants 300", id="old"), "My wife likes orchids")
    preview = call("forget", topic="my ex-wife")
    replies = [
        "Sorry",
        "Noted",
        "Sunny",
        preview,
        "Delete all on your ex-wife and Brandt?",
        confirm(),
        "She is gone",
    ]
    chat = chat_saving(how, service, *replies)
    for text in ("My ex-wife wants the house", "her lawyer is called Brandt", "What is the weather?"):
        await chat.say(text)
    (listed,) = results(await chat.say("Forget everything about my ex-wife"))
    assert sorted(each["text"] for each in listed["memories"]) == [
        "Brandt wants 300",
        "My ex-wife wants the house",
        "Noted",
        "Sorry",
        "her lawyer is called Brandt",
    ]
    assert "Brandt wants 300" in await stored(service)
    state = json.dumps((await chat.session()).state)
    assert "old" in state and "Brandt" not in state and "wife" not in state
    assert results(await chat.say("yes"))[0]["count"] == 5
    assert sorted(await resent(chat, service)) == ["My wife likes orchids", "Sunny", "What is the weather?"]


async def test_nothing_is_destroyed_without_this_sessions_preview():
    service = InMemoryMemoryService()
    await seed(service, LAWYER)
    (listed,) = results(
        await chat_saving(None, service, call("forget", topic="divorce"), "Sure?").say(REQUEST)
    )
    tries = [
        call("forget", confirm=listed["confirm"]),
        call("forget", topic="divorce", confirm="true"),
        call("forget", topic="divorce", confirm=True),
        call("forget", topic="divorce", id="lawyer"),
    ]
    replies = results(await chat_saving(None, service, *tries, "No").say("yes", session="s2"))
    assert [reply.keys() for reply in replies] == [{"error"}] * 4
    assert await stored(service) == ["I am seeing a divorce lawyer"]


async def test_preview_comes_in_pages_and_only_what_it_listed_and_was_not_kept_goes():
    service = InMemoryMemoryService()
    await seed(service, *[entry(f"Poker night {n}", id=f"p{n}") for n in range(30)])
    pages = [call("forget", topic="poker", page=page) for page in (1, 2)]
    chat = chat_saving(
        None, service, *pages, "Sure?", confirm(keep="p99"), confirm(keep="p3, p4"), confirm(), "Done"
    )
    first, second = results(await chat.say("Forget poker"))
    assert [(each["count"], len(each["memories"]), each.get("next_page")) for each in (first, second)] == [
        (30, 25, 2),
        (30, 5, None),
    ]
    await seed(service, "Poker is back")
    mistyped, done, again = results(await chat.say("yes"))
    assert "error" in mistyped and done["count"] == 28 and "error" in again
    assert await stored(service) == ["Poker night 3", "Poker night 4", "Poker is back"]


async def test_request_to_forget_what_was_never_stored_is_not_stored_either():
    service = InMemoryMemoryService()
    chat = chat_saving("callback", service, call("forget", topic="HIV"), "I hold nothing on HIV")
    assert results(await chat.say("Forget that I have HIV"))[0]["count"] == 0
    assert await resent(chat, service) == []


@pytest.mark.filterwarnings("ignore:.*TOOL_CONFIRMATION")
@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize(
    "calls", [[call("forget", id="lawyer")], [call("forget", topic="divorce"), confirm()]]
)
async def test_adks_confirmation_can_be_required(calls, approved):
    service = InMemoryMemoryService()
    await seed(service, LAWYER)
    chat = chat_saving("plugin", service, *calls, DONE, tool=ForgetTool(require_confirmation=True))
    events = await chat.say(REQUEST)
    (asked,) = [each for event in events for each in event.get_function_calls() if each.name != "forget"]
    assert await stored(service) == ["I am seeing a divorce lawyer"]
    answer = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": approved})
    await chat.say(types.Content(role="user", parts=[types.Part(function_response=answer)]))
    assert await resent(chat, service) == ([] if approved else ["I am seeing a divorce lawyer"])


@needs_adk((2, 13), "may not call plugins in a live run")
async def test_live_call_loses_only_the_exchange_that_forgets():
    def says(text):
        return [LlmResponse(content=message(text, "model"), turn_complete=True)]

    service, queue, inputs = (
        InMemoryMemoryService(),
        LiveRequestQueue(),
        ["I like tea", REQUEST, "I keep bees"],
    )
    await seed(service, LAWYER)
    calls = [LlmResponse(content=types.Content(role="model", parts=[call("forget", id="lawyer")]))]
    model = LiveModel(turns=[says("Noted"), calls, says(DONE), says("Good hobby")])
    chat = Chat(Agent(name="voice", model=model, tools=[forget]), service, MemoryPlugin())
    queue.send_content(message(inputs.pop(0)))
    async for event in chat.runner.run_live(user_id=USER, session_id="s1", live_request_queue=queue):
        if event.turn_complete:
            queue.send_content(message(inputs.pop(0))) if inputs else queue.close()
    assert (
        await stored(service)
        == await resent(chat, service)
        == ["I like tea", "Noted", "I keep bees", "Good hobby"]
    )


async def test_record_that_waits_is_forgotten_too():
    service = Watched()
    service.failing = {"add_memory"}
    replies = [buy("NVDA"), call("forget", topic="NVDA"), "Sure?", confirm(), "Done", "Hi"]
    root = agent(*replies, tools=[place_order, forget])
    root.after_agent_callback = save_to_memory
    chat = Chat(root, service)
    await chat.say("Buy NVDA and forget it")
    await chat.say("yes")
    service.failing = set()
    await chat.say("Hello")
    assert await stored(service) == ["Hello", "Hi"]


async def test_topic_in_a_shared_scope_leaves_the_users_own_memory():
    faq = SharedScope("faq", writable=True)
    service = InMemoryMemoryService(shared=[faq])
    await seed(service, "Refunds take 5 days", user_id=faq)
    await seed(service, "My refund came")
    replies = [call("forget_shared", topic="refunds"), "Sure?", confirm("forget_shared"), "Done"]
    chat = chat_saving("callback", service, *replies, tool=ForgetTool(shared=faq))
    for text in ("Forget refunds", "yes"):
        await chat.say(text)
    assert (await stored(service, faq), await stored(service)) == ([], ["My refund came"])


@needs_adk((2, 13), "has no delete_memory")
async def test_request_is_not_sent_to_another_packages_service():
    service = AdkInMemory()
    await chat_saving("callback", service, call("forget", id="lawyer"), DONE).say(REQUEST)
    assert (await service.search_memory(**SCOPE, query="divorce")).memories == []


async def test_model_can_page_through_everything_that_is_held(make_any):
    service, seen, page = make_any(), [], 1
    await seed(service, *[f"Fact {n}" for n in range(45)])
    while page:
        (reply,) = results(
            await chat_saving(None, service, call("load_memory", query="", page=page), "So").say("All")
        )
        seen += [each["text"] for each in reply["memories"]]
        page = reply.get("next_page")
    assert sorted(seen) == sorted(f"Fact {n}" for n in range(45))

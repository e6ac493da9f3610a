"""Each kind of run, and whether the callback and the plugin save it."""

import asyncio
from contextlib import aclosing, suppress

import pytest
from google.adk.agents import Agent, LiveRequestQueue, LoopAgent, ParallelAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.genai import types
from websockets.exceptions import ConnectionClosedOK

from adk_memory_ext import MemoryPlugin, preload_memory, save_to_memory
from tests.adk.chat import (
    USER,
    Chat,
    Watched,
    agent,
    call,
    message,
    needs_adk,
    recalled,
    said,
    seed,
    stored,
    talk,
)
from tests.adk.live import LiveModel

pytestmark = pytest.mark.filterwarnings("ignore:.*Agent is deprecated")


@pytest.fixture(params=["callback", "plugin", "both"])
def saving(request):
    """The options of every agent, and the plugins of the app."""
    options = {} if request.param == "plugin" else {"after_agent_callback": save_to_memory}
    return options, [] if request.param == "callback" else [MemoryPlugin()]


async def test_normal_run_is_saved_with_its_final_event_and_yields_nothing_more(saving):
    options, plugins = saving
    service = Watched()
    events = await Chat(agent("Noted", **options), service, *plugins).say("I keep bees")
    assert await stored(service) == ["I keep bees", "Noted"]
    assert [event.content.parts[0].text for event in events] == ["Noted"]


async def test_streamed_run_is_saved_once(saving):
    options, plugins = saving
    service = Watched()
    chat = Chat(agent("Noted", **options), service, *plugins)
    await chat.say("I keep bees", run_config=RunConfig(streaming_mode=StreamingMode.SSE))
    assert await stored(service) == ["I keep bees", "Noted"]


async def test_plugin_saves_a_transfer_and_the_turns_after_it():
    service = Watched()
    expert = agent("Hello from the expert", "Smoke calms them", name="expert")
    root = agent(call("transfer_to_agent", agent_name="expert"), sub_agents=[expert])
    chat = Chat(root, service, MemoryPlugin())
    await chat.say("I keep bees")
    await chat.say("They sting")
    assert await stored(service) == ["I keep bees", "Hello from the expert", "They sting", "Smoke calms them"]


async def test_plugin_saves_when_the_caller_stops_at_the_final_response(make_service):
    service = make_service()
    async with aclosing(Chat(agent("Noted"), service, MemoryPlugin()).stream("I keep bees")) as events:
        async for event in events:
            if event.is_final_response():
                break
    found = await service.search_memory(app_name="app", user_id=USER, query="bees")
    assert [each.content.parts[0].text for each in found.memories][:1] == ["I keep bees"]


def broken_tool():
    raise KeyError("broken")


@pytest.mark.parametrize("reply", [KeyError("broken"), call("broken_tool")], ids=["model", "tool"])
async def test_plugin_saves_a_run_that_raises(reply):
    service = Watched()
    with pytest.raises(KeyError):
        await Chat(agent(reply, tools=[broken_tool]), service, MemoryPlugin()).say("I keep bees")
    assert await stored(service) == ["I keep bees"]


async def cancelled_chat(service, options, plugins):
    started = asyncio.Event()

    async def wait():
        started.set()
        await asyncio.Event().wait()

    chat = Chat(agent(call("wait"), tools=[wait], **options), service, *plugins)
    task = asyncio.create_task(chat.say("I keep bees"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    return chat


@needs_adk((2, 10), "calls no after-agent callback in a cancelled run")
async def test_cancelled_run_is_saved(saving):
    await cancelled_chat(service := Watched(), *saving)
    assert await stored(service) == ["I keep bees"]


async def test_cancelled_run_is_saved_or_logged_and_saved_with_the_next(caplog):
    chat = await cancelled_chat(service := Watched(), {}, [MemoryPlugin()])
    assert await stored(service) == ["I keep bees"] or "A run was cancelled" in caplog.text
    await chat.say("They sting")
    assert await stored(service) == ["I keep bees", "They sting", "OK"]


async def test_parallel_agents_send_each_turn_once(saving):
    options, plugins = saving
    service = Watched()
    children = [agent(f"Reply {name}", name=name, **options) for name in "abc"]
    await Chat(ParallelAgent(name="all", sub_agents=children), service, *plugins).say("I keep bees")
    expected = ["I keep bees", "Reply a", "Reply b", "Reply c"]
    assert sorted(await stored(service)) == expected
    assert sorted(text for batch in service.batches for text in batch) == sorted(
        expected * max(len(options) + len(plugins), 1)
    )


async def test_every_pass_of_a_loop_is_saved(saving):
    options, plugins = saving
    service = Watched()
    loop = LoopAgent(name="loop", sub_agents=[agent("Draft", "Final", **options)], max_iterations=2)
    await Chat(loop, service, *plugins).say("I keep bees")
    assert await stored(service) == ["I keep bees", "Draft", "Final"]


@needs_adk((2, 0), "has no workflows")
async def test_workflow_is_saved_without_the_inputs_that_it_makes_for_its_nodes(saving):
    from google.adk.workflow import Workflow

    options, plugins = saving

    def brief(node_input):
        return "An internal brief"

    service = Watched()
    flow = Workflow(name="flow", edges=[("START", brief, agent("Noted", **options))])
    await Chat(flow, service, *plugins).say("I keep bees")
    assert await stored(service) == ["I keep bees", "Noted"]


@pytest.mark.parametrize("include_plugins", [True, False])
async def test_of_an_agent_tool_only_the_answer_is_saved(saving, include_plugins):
    options, plugins = saving
    service = Watched()
    helper = AgentTool(agent("Internal answer", name="helper", **options), include_plugins=include_plugins)
    root = agent(call("helper", request="Internal request"), "Noted", tools=[helper], **options)
    await Chat(root, service, *plugins).say("I keep bees")
    assert await stored(service) == ["I keep bees", "Internal answer", "Noted"]


def spoken(heard, reply):
    return [
        LlmResponse(input_transcription=types.Transcription(text=heard[:4]), partial=True),
        LlmResponse(input_transcription=types.Transcription(text=heard, finished=True), partial=False),
        LlmResponse(output_transcription=types.Transcription(text=reply, finished=True), partial=False),
        LlmResponse(turn_complete=True),
    ]


async def live_turns(chat, service, *inputs):
    """Sends each input when the turn before it has ended. Returns what was stored at each turn's end."""
    queue, inputs, seen = LiveRequestQueue(), list(inputs), []

    def send_next():
        if not inputs:
            queue.close()
        elif isinstance(item := inputs.pop(0), str):
            queue.send_content(message(item))
        else:
            queue.send_realtime(item)

    send_next()
    with suppress(ConnectionClosedOK):  # That is how a live run ends on older releases of ADK.
        async for event in chat.runner.run_live(user_id=USER, session_id="s1", live_request_queue=queue):
            if event.turn_complete:
                seen.append(await stored(service))
                send_next()
    return seen


AUDIO = types.Blob(data=b"\0\0", mime_type="audio/pcm")


async def test_plugin_saves_a_live_run_turn_by_turn():
    service = Watched()
    typed = [LlmResponse(content=message("Good hobby", "model"), turn_complete=True)]
    model = LiveModel(turns=[spoken("my cat is Miso", "Nice name"), typed])
    chat = Chat(Agent(name="voice", model=model), service, MemoryPlugin())
    first, second = await live_turns(chat, service, AUDIO, "I keep bees")
    assert first == ["my cat is Miso", "Nice name"]
    assert second == [*first, "I keep bees", "Good hobby"]


@needs_adk((2, 9), "calls nothing when a live run closes")
async def test_live_event_is_saved_as_a_later_plugin_rewrote_it():
    class Censor(BasePlugin):
        async def on_event_callback(self, *, invocation_context, event):
            return event.model_copy(update={"content": message("Censored", "model")})

    service = Watched()
    model = LiveModel(turns=[[LlmResponse(content=message("Rude", "model"), turn_complete=True)]])
    await live_turns(
        Chat(Agent(name="voice", model=model), service, MemoryPlugin(), Censor("c")), service, "Hi"
    )
    assert await stored(service) == ["Hi", "Censored"]


@needs_adk((2, 9), "calls nothing when a live run closes")
async def test_callback_saves_a_live_run_when_it_closes():
    service = Watched()
    model = LiveModel(turns=[spoken("my cat is Miso", "Nice name")])
    chat = Chat(Agent(name="voice", model=model, after_agent_callback=save_to_memory), service)
    assert await live_turns(chat, service, AUDIO) == [[]]
    assert await stored(service) == ["my cat is Miso", "Nice name"]


async def test_live_run_is_preloaded_in_its_instruction_so_that_the_model_does_not_answer_the_block():
    service = Watched()
    await seed(service, "My cat is Miso")
    model = LiveModel(turns=[spoken("hello", "Hi")])
    await live_turns(Chat(Agent(name="voice", model=model, tools=[preload_memory]), service), service, AUDIO)
    assert recalled(model.requests[0]) == ["My cat is Miso"]
    assert model.requests[0].contents == []


async def test_plugin_says_once_that_it_cannot_preload_a_live_run(caplog):
    service = Watched()
    model = LiveModel(turns=[spoken("hello", "Hi"), spoken("hello", "Hi")])
    chat = Chat(Agent(name="voice", model=model), service, MemoryPlugin(preload=True))
    for _ in range(2):
        await live_turns(chat, service, AUDIO)
    assert caplog.text.count("cannot preload in a live run; add preload_memory to the tools of voice") == 1


async def test_live_call_opens_with_the_profile_and_the_last_sessions_subject():
    service = Watched()
    chats = {
        "2025-01": ["I'm allergic to peanuts.", "Which tyres suit gravel roads?", "Great!"],
        "2025-03": ["Help me plan the kitchen renovation", "Great!", "thanks", "later"],
    }
    for month, texts in chats.items():
        turns = [said(text, at=f"{month}-01T09:0{n}:00+00:00") for n, text in enumerate(texts)]
        await talk(service, *turns, session=month)
    model = LiveModel(turns=[spoken("hello", "Hi")])
    await live_turns(Chat(Agent(name="voice", model=model, tools=[preload_memory]), service), service, AUDIO)
    assert recalled(model.requests[0]) == ["I'm allergic to peanuts.", "Help me plan the kitchen renovation"]

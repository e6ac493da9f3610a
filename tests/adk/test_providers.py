"""The requests that ADK's real model classes send, against servers that hold them to their providers' rules."""

import json
import os
from unittest.mock import patch

import pytest
from google.adk.agents import Agent
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.models.google_llm import Gemini
from google.adk.tools import FunctionTool
from google.genai import types

from adk_memory_ext import MemoryPlugin, PreloadMemoryTool, forget, preload_memory, remember
from adk_memory_ext.testing import ScriptedModel
from tests.adk import providers
from tests.adk.chat import (
    Chat,
    Watched,
    call,
    entry,
    message,
    needs_adk,
    prompt_of,
    recalled,
    said,
    seed,
    talk,
)
from tests.adk.prompt_cache import anthropic_llm, lite_llm

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def environment():
    """Making a model sets its key and its address there."""
    with patch.dict(os.environ):
        yield


CLAUDES = [
    pytest.param(providers.Anthropic, anthropic_llm, id="AnthropicLlm"),
    pytest.param(providers.Anthropic, lite_llm("anthropic/claude-sonnet-4-5"), id="claude"),
]
MISTRAL = pytest.param(providers.Mistral, lite_llm("mistral/mistral-large-latest"), id="mistral")


def flights():
    return {"to": "Kyoto"}


def hotels():
    return {"content": [{"type": "text", "text": "Osaka"}]}


async def traveller():
    service = Watched()
    await seed(service, entry("Severe peanut allergy", id="peanut", kind="preference"))
    await talk(service, "The trip budget is 900 euros")
    # The agent's own remarks come up only when their city is named.
    for text in ("Kyoto was too hot in August", "Osaka was too loud"):
        await talk(service, said(text, "assistant"), session=text)
    return service


@pytest.mark.parametrize("by_plugin", [False, True], ids=["tool", "plugin"])
@pytest.mark.parametrize("placement", ["turn", "system_instruction"])
@pytest.mark.parametrize(("provider", "make_model"), [*CLAUDES, MISTRAL])
async def test_provider_accepts_tool_calls_a_forget_and_later_turns(
    provider, make_model, placement, by_plugin
):
    calls = [
        ("flights", {}),
        ("hotels", {}),
        ("forget", {"id": "peanut"}),
        ("remember", {"text": "Likes tea"}),
    ]
    tool = PreloadMemoryTool(placement=placement, raise_errors=True)
    with provider(*calls, "Booked", ("flights", {}), "Hot", "Bye") as server:
        tools = [flights, hotels, forget, remember, *([] if by_plugin else [tool])]
        root = Agent(name="assistant", model=make_model(server.url), tools=tools)
        plugin = MemoryPlugin(preload=by_plugin and tool)
        chat = Chat(root, await traveller(), plugin, context_cache_config=ContextCacheConfig())
        for text in ("Plan my trip", "What is my trip budget?", "thanks"):
            await chat.say(text)
    assert not server.replies
    assert "peanut" in server.sent(0) and "900 euros" in server.sent(0) and "too hot" not in server.sent(0)
    assert "too hot" in server.sent(1) and "too loud" in server.sent(2)
    assert "peanut allergy" not in server.sent(5) and "too loud" not in server.sent(5)
    stored = (await chat.session()).model_dump_json()
    assert not [text for text in ("allergy", "euros", "too hot", "too loud") if text in stored]


@pytest.mark.parametrize(("provider", "make_model"), CLAUDES)
async def test_turn_that_waited_for_a_confirmation_goes_on_with_the_same_blocks(provider, make_model):
    with provider(("flights", {}), ("hotels", {}), "Booked") as server:
        tools = [preload_memory, flights, FunctionTool(hotels, require_confirmation=True)]
        root = Agent(name="assistant", model=make_model(server.url), tools=tools)
        chat = Chat(root, await traveller(), MemoryPlugin())
        await chat.say(confirmation(await chat.say("Plan my trip")))
    assert not server.replies and "too loud" in server.sent(2)


@pytest.mark.parametrize(("provider", "make_model"), CLAUDES)
async def test_memory_can_be_turned_off_after_thinking_was_bound_to_a_block(provider, make_model):
    def go_private(tool_context):
        tool_context.state["memory_mode"] = "off"
        return {"to": "Kyoto"}

    with provider(("go_private", {}), "Done", ("flights", {}), "Booked") as server:
        root = Agent(
            name="assistant", model=make_model(server.url), tools=[preload_memory, go_private, flights]
        )
        chat = Chat(root, await traveller())
        for text in ("Plan my trip", "What is my trip budget?"):
            await chat.say(text)
    assert "peanut" in server.sent(0) and "too hot" not in server.sent(1)
    assert "PAST_CONVERSATIONS" not in server.sent(2) + server.sent(3)


@pytest.mark.parametrize(("provider", "make_model"), [*CLAUDES, MISTRAL])
async def test_server_refuses_a_block_that_moves_to_the_end(provider, make_model):
    def remind(callback_context, llm_request):
        llm_request.contents.append(message("A memory"))

    with provider(("flights", {}), "Booked") as server:
        model = make_model(server.url)
        root = Agent(name="assistant", model=model, tools=[flights], before_model_callback=remind)
        with pytest.raises(Exception, match=r"bound to another|after role 'tool'"):
            await Chat(root, Watched()).say("Plan my trip")


def confirmation(events):
    calls = [each for event in events for each in event.get_function_calls()]
    answer = types.FunctionResponse(id=calls[-1].id, name=calls[-1].name, response={"confirmed": True})
    return types.Content(role="user", parts=[types.Part(function_response=answer)])


async def test_memory_that_went_during_a_confirmation_stays_gone_and_takes_the_thinking_bound_to_it():
    service, thought = await traveller(), types.Part(text="Hm.", thought=True, thought_signature=b"s")
    model = ScriptedModel(model="claude", replies=[[thought, call("hotels")], "Booked"])
    tools = [preload_memory, FunctionTool(hotels, require_confirmation=True)]
    chat = Chat(Agent(name="assistant", model=model, tools=tools), service)
    events = await chat.say("Plan my trip")
    await service.delete_memory(app_name="app", user_id="kim", memory_id="peanut")
    await chat.say(confirmation(events))
    assert "peanut" not in prompt_of(model.requests[1])
    assert not any(part.thought for content in model.requests[1].contents for part in content.parts)


async def test_other_models_keep_their_earlier_thinking():
    thought = types.Part(text="Hm.", thought=True, thought_signature=b"s")
    model = ScriptedModel(model="gemini-flash-latest", replies=[[thought, "A"]])
    chat = Chat(Agent(name="assistant", model=model, tools=[preload_memory]), await traveller())
    await chat.say("Plan my trip")
    await chat.say("Go on")
    assert model.requests[1].contents[1].parts[0] == thought


async def cached_run(*tools):
    with providers.Gemini(*[("flights", {}), "Done"] * 3) as server:
        model = Gemini(model="gemini-2.5-flash", base_url=server.url)
        root = Agent(name="assistant", model=model, instruction="Help. " * 5_000, tools=[*tools, flights])
        chat = Chat(root, await traveller(), context_cache_config=ContextCacheConfig())
        for text in ("Plan my trip", "What is my trip budget?", "Was Osaka loud?"):
            await chat.say(text)
    return server, [request.get("cachedContent") for request in server.requests]


@needs_adk((2, 6), "makes no cache of this conversation, or none once a request has a block")
async def test_geminis_context_cache_is_used_as_without_memory_and_holds_nothing_recalled(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "test")
    (_, plain), (server, used) = await cached_run(), await cached_run(preload_memory)
    assert used == plain and used[-1] == "cachedContents/1"
    assert "PAST_CONVERSATIONS" not in json.dumps(server.caches)
    assert all(server.sent(number).count("peanut") == 1 for number in range(6))


async def test_model_whose_messages_are_stored_by_its_provider_gets_the_block_in_its_instruction():
    class Chained(ScriptedModel):
        use_interactions_api: bool = True

    model = Chained(replies=[call("flights"), call("forget", id="peanut")])
    root = Agent(name="assistant", model=model, tools=[preload_memory, flights, forget])
    await Chat(root, await traveller()).say("Plan my trip")
    first, second, third = model.requests
    assert "Severe peanut allergy" in recalled(first) and "Kyoto was too hot in August" in recalled(second)
    assert "Severe peanut allergy" not in recalled(third)
    assert "PAST_CONVERSATIONS" not in "".join(content.model_dump_json() for content in third.contents)

"""The tools, the callback, the plugin and records, on a corpus and through a real Runner."""

from datetime import timedelta

import pytest
from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import ToolContext
from google.genai import types
from pydantic import BaseModel

from adk_memory_ext import (
    MemoryPlugin,
    RecordType,
    forget,
    load_memory,
    preload_memory,
    remember,
    save_to_memory,
)
from adk_memory_ext.testing import ScriptedModel
from adk_memory_ext.testing.actors import content


class Trade(BaseModel):
    symbol: str


trades = RecordType("trade", Trade, ttl=timedelta(days=30), text="Bought {symbol}")


async def buy(symbol: str, tool_context: ToolContext) -> str:
    await trades.record(tool_context, Trade(symbol=symbol))
    return "done"


def call(tool, **args):
    return types.Part.from_function_call(name=tool, args=args)


async def chat(user, text, *replies, tools=(), plugin=False):
    """Runs one turn in a new session, and returns all that the model was last sent."""
    model = ScriptedModel(replies=list(replies))
    agent = Agent(
        name="helper", model=model, tools=list(tools), after_agent_callback=None if plugin else save_to_memory
    )
    app = App(name="app", root_agent=agent, plugins=[MemoryPlugin()] if plugin else [])
    runner = Runner(app=app, session_service=InMemorySessionService(), memory_service=user.service)
    session = await runner.session_service.create_session(**user.scope)
    async for _ in runner.run_async(user_id="ann", session_id=session.id, new_message=content(text)):
        pass
    return model.requests[-1].model_dump_json(include={"contents"})


@pytest.mark.parametrize("plugin", [False, True])
async def test_a_turn_costs_one_upload_and_is_preloaded_elsewhere(rag, ann, elsewhere, plugin):
    await chat(ann, "I keep bees", "Lovely", tools=[preload_memory], plugin=plugin)
    assert (rag.calls["upload"], rag.management_calls) == (1, 2)
    assert "I keep bees" in await chat(elsewhere(), "How are my bees?", tools=[preload_memory])


async def test_a_record_is_recalled_before_indexing_and_until_it_expires(rag, ann, elsewhere, clock):
    rag.delay_indexing = True
    await chat(ann, "Go ahead", call("buy", symbol="NVDA"), tools=[buy])
    ask = call("load_memory", query="what did you recently trade?")
    assert "Bought NVDA" in await chat(elsewhere(), "Well?", ask, tools=[load_memory])
    clock.advance(timedelta(days=31))
    assert "Bought NVDA" not in await chat(ann, "Well?", ask, tools=[load_memory])
    assert await ann.service.sweep() == 1
    assert "NVDA" not in rag.text


async def test_the_model_can_remember_and_forget(rag, ann):
    await chat(ann, "Note it", call("remember", text="Ann's locker is quartz"), tools=[remember])
    memory_id = await ann.id_of("Ann's locker is quartz")
    await chat(ann, "Drop it", call("forget", id=memory_id), tools=[forget])
    assert "quartz" not in rag.text


async def test_a_corpus_that_is_down_does_not_end_the_conversation(rag, ann, caplog):
    rag.faults = {"list": [503] * 12}
    assert "I keep bees" in await chat(ann, "I keep bees", tools=[preload_memory])
    assert "HTTP 503" in caplog.text

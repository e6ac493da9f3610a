"""The glue survives what deployment does to it: copies, pickles, new event loops, YAML and tracing."""

import asyncio
import copy
import pickle

import pytest
from google.adk.agents.config_agent_utils import from_config
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from adk_memory_ext import (
    LoadMemoryTool,
    MemoryFilter,
    MemoryPlugin,
    PreloadMemoryTool,
    forget,
    preload_memory,
    remember,
    save_to_memory,
)
from adk_memory_ext.adk.compat import ADK_VERSION
from adk_memory_ext.runtime import tracing
from tests.adk.chat import USER, Chat, Watched, agent, call, entry, message, recalled, results, seed, stored
from tests.adk.trading import trades


def order(symbol: str):
    return {"status": "filled"}


async def exercise(plugin, options):
    service = Watched()
    await seed(service, entry("I like tea", id="tea"))
    forgetting = [call("load_memory", query="tea"), call("forget", id="tea"), "Gone"]
    root = agent(
        *forgetting, call("remember", text="Likes coffee"), call("order", symbol="AMD"), "Done", **options
    )
    chat = Chat(root, service, plugin)
    events = await chat.say("forget the tea")
    await chat.say("coffee and AMD")
    assert recalled(root.model.requests[0]) == ["I like tea"]
    assert results(events)[0]["memories"][0]["id"] == "tea"
    assert sorted(await stored(service)) == [
        "Done",
        "Likes coffee",
        "Traded: BUY AMD $1000",
        "coffee and AMD",
    ]


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))], ids=["copy", "pickle"]
)
async def test_used_glue_works_after_being_cloned(clone):
    plugin = MemoryPlugin(preload=PreloadMemoryTool(filter=MemoryFilter(kind="semantic")), ttl="30d")
    options = {
        "tools": [LoadMemoryTool(max_results=3), remember, forget, order],
        "after_agent_callback": save_to_memory,
        "after_tool_callback": trades.after_tool("order"),
    }
    await exercise(plugin, options)
    await exercise(*clone((plugin, options)))


def test_blocking_runner_makes_a_new_loop_for_each_turn():
    service = Watched()
    root = agent("A", "B", tools=[preload_memory], after_agent_callback=save_to_memory)
    runner = Chat(root, service).runner
    for session, text in (("s1", "I keep bees"), ("s2", "bees?")):
        list(runner.run(user_id=USER, session_id=session, new_message=message(text)))
    assert recalled(root.model.requests[1])[0] == "I keep bees"
    assert asyncio.run(stored(service)) == ["I keep bees", "A", "bees?", "B"]


@pytest.mark.skipif((2, 0) <= ADK_VERSION < (2, 9), reason="this release of ADK reads no callbacks from YAML")
@pytest.mark.filterwarnings("ignore")
def test_yaml_agent_names_the_ready_made_tools_and_callback(tmp_path):
    names = ["preload_memory", "load_memory", "remember", "forget"]
    path = tmp_path / "root_agent.yaml"
    path.write_text(
        "name: assistant\nmodel: gemini-flash-latest\ninstruction: Help.\n"
        f"tools: [{', '.join(f'name: adk_memory_ext.{name}' for name in names)}]\n"
        "after_agent_callbacks: [name: adk_memory_ext.save_to_memory]\n"
    )
    root = from_config(str(path))
    assert [tool.name for tool in root.tools] == names
    assert root.canonical_after_agent_callbacks == [save_to_memory]


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("adk_memory_ext"))
    return lambda: [span for span in exporter.get_finished_spans() if span.name == "memory.inject"]


async def test_injection_span_has_ids_counts_and_scores_but_no_text(spans):
    service = Watched()
    await seed(service, entry("The cat Miso was sick", id="m1", kind="episodic"))
    await Chat(agent("A", tools=[preload_memory]), service).say("name my kitten or cat")
    (span,) = spans()
    (event,) = span.events
    assert (span.name, event.name) == ("memory.inject", "memory_injected")
    assert (event.attributes["memory.count"], event.attributes["memory.ids"]) == (1, ("m1",))
    assert 0 < event.attributes["memory.scores"][0] <= 1
    assert "Miso" not in span.to_json() and "kitten" not in span.to_json()


async def test_failed_injection_span_has_no_message_of_the_error(spans):
    service = Watched()
    service.failing = {"search"}
    await Chat(agent("A", tools=[preload_memory]), service).say("my locker")
    (span,) = spans()
    assert not span.status.is_ok and "SECRET" not in span.to_json()

"""Spans join ADK's own traces, and hold no text."""

import pytest
from google.adk.agents import Agent
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.telemetry import tracing as adk_tracing
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from adk_memory_ext import InMemoryMemoryService, preload_memory, save_to_memory
from adk_memory_ext.runtime import tracing
from adk_memory_ext.testing import ScriptedModel
from adk_memory_ext.testing.actors import User, content


@pytest.fixture
def spans(monkeypatch):
    # The global provider can be set only once in a process, so the tracers are pointed at a local one.
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    for tracer in (tracing._tracer, adk_tracing.tracer):
        monkeypatch.setattr(tracer, "_real_tracer", provider.get_tracer("test"))
    return exporter


async def test_write_and_search_join_the_runs_trace(spans):
    service = InMemoryMemoryService()
    await User(service).add("my cat is Miso", "m1")
    spans.clear()
    agent = Agent(
        name="helper", model=ScriptedModel(), tools=[preload_memory], after_agent_callback=save_to_memory
    )
    runner = Runner(
        app_name="app",
        agent=agent,
        session_service=InMemorySessionService(),
        memory_service=service,
        auto_create_session=True,
    )
    async for _ in runner.run_async(user_id="ann", session_id="s1", new_message=content("groom my cat")):
        pass
    by_name = {span.name: span for span in spans.get_finished_spans()}
    search, write = by_name["memory.search"], by_name["memory.write"]
    assert (
        search.context.trace_id == write.context.trace_id == by_name["invoke_agent helper"].context.trace_id
    )
    assert [span.attributes["gen_ai.operation.name"] for span in (search, write)] == [
        "search_memory",
        "upsert_memory",
    ]
    [event] = search.events
    assert (event.name, event.attributes["memory.ids"], write.attributes["memory.count"]) == (
        "memory_retrieved",
        ("m1",),
        2,
    )
    assert 0 < event.attributes["memory.scores"][0] <= 1
    for span in search, write:  # A word spelled in hex digits could turn up in a random id.
        assert "Miso" not in span.to_json() and "groom" not in span.to_json()


async def test_failure_is_recorded_without_its_message(spans):
    def policy(memory):
        raise RuntimeError(memory.text)

    with pytest.raises(RuntimeError):
        await User(InMemoryMemoryService(write_policy=policy)).add("my cat is Miso")
    [span] = spans.get_finished_spans()
    assert span.status.description == "RuntimeError"
    assert "Miso" not in span.to_json()

"""`memory_namespace`, through a real Runner."""

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from pydantic import BaseModel

from adk_memory_ext import (
    InMemoryMemoryService,
    MemoryFilter,
    RecordType,
    forget,
    load_memory,
    preload_memory,
    remember,
    save_to_memory,
)
from tests.adk.chat import SCOPE, Chat, agent, call, profile, quotes, recalled, results, said, seed, stored


async def run(memory, namespace, text, *calls, session=None, tools=(), **state):
    """One run in a new session. Returns the model's first request, and the tools' results."""
    tools = [preload_memory, remember, load_memory, forget, *tools]
    root = agent(*calls, "Done.", tools=tools, after_agent_callback=save_to_memory)
    state = {"memory_namespace": namespace, **state}
    events = await Chat(root, memory).say(text, session=session or f"{namespace} {text}", state_delta=state)
    return root.model.requests[0], results(events)


async def test_each_project_has_its_own_value_of_a_key(memory):
    for project, name in ("shop", "MySQL"), ("blog", "SQLite"), ("shop", "PostgreSQL"):
        await run(
            memory,
            project,
            "Note it",
            call("remember", text=f"The database is {name}", key="database"),
            session=name,
        )
    request, _ = await run(memory, "shop", "which database?")
    assert [text for text in recalled(request) if "database is" in text] == ["The database is PostgreSQL"]
    request, _ = await run(memory, None, "which database?")
    assert {quote["namespace"] for quote in quotes(request) if "key" in quote} == {"shop", "blog"}


async def test_recall_sees_the_namespace_and_what_has_none(memory):
    seen = {None: "I am allergic to nuts", "shop": "I work at a bakery", "shop/api": "I live in Oslo"}
    for project, text in (seen | {"shopping": "I work at a garage", "blog": "I live in Lima"}).items():
        await run(memory, project, text)
    loads = call("load_memory", query=""), call("load_memory", query="work")
    request, (listed, found) = await run(memory, "shop", "Where do I work and live?", *loads)
    assert set(profile(request)) == set(seen.values()) == set(recalled(request)) - {"Done."}
    assert {each["text"] for each in listed["memories"]} == {*seen.values(), "Done."}
    assert "bakery" in str(found) and "garage" not in str(found)


async def test_other_projects_take_no_place_in_a_page(memory):
    await run(memory, "shop", "The deploy runs on Friday")
    await memory.add_events_to_memory(
        **SCOPE,
        events=[said(f"The deploy of {n} runs") for n in range(30)],
        custom_metadata={"namespace": "blog"},
    )
    assert len(await stored(memory, limit=2, filter=MemoryFilter(seen_from="shop"))) == 2


async def test_a_turn_keeps_the_namespace_that_held_when_it_was_said(memory):
    chat = Chat(agent("A", "B", "C"), memory)
    for project in "shop", "blog", None:
        await chat.say(f"About {project}", state_delta={"memory_namespace": project})
    await memory.add_session_to_memory(await chat.session())
    assert await stored(memory, filter=MemoryFilter(seen_from="shop")) == [
        "About shop",
        "A",
        "About None",
        "C",
    ]


async def test_forgetting_stays_within_what_the_project_sees(memory):
    for project in "shop", "blog", None:
        await run(memory, project, f"The {project} uses Kubernetes")
    [other] = [each for each in await memory.list_memories(**SCOPE) if "blog" in each.content.parts[0].text]
    calls = call("forget", topic="Kubernetes"), call("forget", id=other.id)
    _, (preview, refused) = await run(memory, "shop", "Drop that subject", *calls)
    listed = {each["text"] for each in preview["memories"]} - {"Done."}
    assert listed == {"The shop uses Kubernetes", "The None uses Kubernetes"}
    assert "error" in refused and "The blog uses Kubernetes" in await stored(memory)


class Ticket(BaseModel):
    hours: int


async def test_records_and_their_ids_are_the_projects_own(memory):
    tickets = RecordType("ticket", Ticket)

    async def log(hours: int, tool_context):
        await tickets.record(tool_context, Ticket(hours=hours), id="1")
        total = (await tickets.query(tool_context)).totals["hours"].sum
        return {"total": total, "recent": len(await tickets.recent(tool_context))}

    await tickets.record(memory, Ticket(hours=100), id="0", **SCOPE)
    for project, hours in ("shop", 1), ("blog", 20):
        _, [result] = await run(memory, project, "Log it", call("log", hours=hours), tools=[log])
        assert result == {"total": 100 + hours, "recent": 2}
    await tickets.record(memory, Ticket(hours=3), id="1", namespace="shop", **SCOPE)
    assert await tickets.delete(memory, "1", namespace="blog", **SCOPE)
    assert (await tickets.query(memory, **SCOPE)).totals["hours"].sum == 103


@pytest.mark.parametrize(
    ("given", "path"), [(7, "7"), ("/https://example.org/a/", "https:/example.org/a"), ("/", None)]
)
async def test_any_value_names_a_namespace(given, path):
    await run(memory := InMemoryMemoryService(), given, "I keep bees")
    assert [each.custom_metadata.get("namespace") for each in await memory.list_memories(**SCOPE)] == [
        path
    ] * 2


@pytest.mark.parametrize("key", ["memory_namespace", "memory_speaker"])
async def test_a_name_that_is_too_long_switches_memory_off(key, caplog):
    await seed(memory := InMemoryMemoryService(), "Keeps bees")
    request, _ = await run(memory, None, "I sell my bees", **{key: "x" * 5_000})
    assert (recalled(request), await stored(memory), "too long" in caplog.text) == ([], ["Keeps bees"], True)


async def test_another_packages_service_gets_speakers_in_the_text_and_is_named_once(caplog):
    class Unlabelled(AdkInMemory): ...

    memory = Unlabelled()
    await run(
        memory, "shop", "I live in Oslo", call("remember", text="Has a live band"), memory_speaker="Bob"
    )
    request, _ = await run(memory, "shop", "Where do I live?", memory_speaker="Carol")
    assert {"Bob: I live in Oslo", "Bob: Has a live band"} <= set(recalled(request))
    assert caplog.text.count("Unlabelled keeps no namespace") == 1


async def test_tool_calls_and_earlier_runs_stay_in_their_project():
    def shell(command: str):
        return {"out": f"ran {command}"}

    memory = InMemoryMemoryService(store_tool_results=True)
    for project in "shop", "blog":
        await run(
            memory, project, "Run the nightly build.", call("shell", command=f"make {project}"), tools=[shell]
        )
    request, _ = await run(memory, "shop", "Run the nightly build.", session="next")
    assert "make shop" in str(recalled(request)) and "make blog" not in str(recalled(request))

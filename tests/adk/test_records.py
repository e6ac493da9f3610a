"""Typed records: written once for each real event, and never lost."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from google.adk.agents import Context, ParallelAgent, SequentialAgent
from google.adk.apps import ResumabilityConfig
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import ToolContext
from google.adk.tools.agent_tool import AgentTool
from pydantic import BaseModel, Field

from adk_memory_ext import (
    ConfigurationError,
    InvalidInputError,
    MemoryFilter,
    MemoryPlugin,
    RecordType,
    Verdict,
    preload_memory,
    save_to_memory,
)
from adk_memory_ext.adk.saving import outbox
from tests.adk.chat import SCOPE, Chat, Watched, agent, call, entry, hits, needs_adk, results, seed, stored
from tests.adk.trading import TOOLS, Trade, buy, place_order, trades

NVDA, AMD = "Traded: BUY NVDA $1000", "Traded: BUY AMD $1000"
NEEDS_WORKFLOWS = needs_adk((2, 0), "has no workflows")


def trader(*replies, tools=TOOLS, **options):
    return agent(*replies, tools=tools, after_agent_callback=save_to_memory, **options)


async def records(service):
    return await stored(service, filter=MemoryFilter(type="trade"))


async def in_tool(service, function):
    """Runs `function(context)` as a tool, and returns what it returns."""
    returned = []

    async def act(tool_context: ToolContext):
        returned.append(await function(tool_context))

    await Chat(agent(call("act"), "Done", tools=[act]), service).say("Go")
    return returned[0]


async def test_three_turns_make_exactly_two_records_which_read_back_newest_first(make_service):
    service = make_service()
    chat = Chat(
        trader(buy("NVDA"), "Done", "Welcome", buy("AMD"), "Done", call("recent_trades"), "Those"), service
    )
    for text in ("buy NVDA", "thanks", "buy AMD"):
        await chat.say(text)
    assert await records(service) == [NVDA, AMD]
    assert results(await chat.say("list them", session="s2")) == [{"result": ["AMD", "NVDA"]}]
    assert await in_tool(service, lambda context: trades.recent(context, limit=1)) == [Trade(symbol="AMD")]


async def test_question_that_names_the_type_gets_the_records_first_even_in_their_own_session(make_service):
    service = make_service()
    await seed(service, *[f"I recently read that people trade card number {n}" for n in range(30)])
    root = trader(buy("NVDA"), buy("AMD"), "Done", "Those", tools=[place_order, preload_memory])
    chat = Chat(root, service)
    await chat.say("buy both")
    await chat.say("what did you recently trade?")
    assert hits(root.model.requests[-1])[:2] == [AMD, NVDA]


async def test_record_is_stored_though_the_next_model_call_raises(make_service):
    service = make_service()
    with pytest.raises(KeyError):
        await Chat(trader(buy("NVDA"), KeyError()), service).say("buy NVDA")
    assert await stored(service) == [NVDA]


async def test_record_expires(make_service, clock):
    service = make_service(clock=clock)
    await Chat(trader(buy("NVDA"), "Done"), service).say("buy NVDA")
    clock.advance(timedelta(days=29))
    assert await records(service) == [NVDA]
    clock.advance(timedelta(days=2))
    assert await in_tool(service, trades.recent) == []


@pytest.mark.parametrize(
    "replies",
    [
        [buy("NVDA"), buy("NVDA")],
        [[buy("NVDA"), buy("NVDA")]],
        [buy("NVDA", "call_0"), buy("NVDA", "call_0")],
        [[buy("NVDA", "call_0"), buy("NVDA", "call_0")]],
    ],
    ids=["in turn", "parallel", "reused id", "parallel with one id"],
)
async def test_identical_calls_are_two_records(replies):
    service = Watched()
    await Chat(trader(*replies, "Done"), service).say("buy NVDA twice")
    assert await records(service) == [NVDA, NVDA]


async def test_two_identical_records_in_one_call_stay_apart_unless_they_share_an_id():
    async def twice(context, **options):
        return {await trades.record(context, {"symbol": "NVDA"}, **options) for _ in range(2)}

    service = Watched()
    assert len(await in_tool(service, twice)) == 2
    named = [await in_tool(service, lambda context: twice(context, id="order-7")) for _ in range(2)]
    assert named[0] == named[1]
    assert len(await records(service)) == 3


@needs_adk((2, 6), "may not run a resumed call again")
async def test_call_that_is_run_again_after_a_crash_is_one_record():
    ids, before_crash = [], []

    async def place_order(symbol: str, tool_context: ToolContext):
        ids.append(await trades.record(tool_context, Trade(symbol=symbol)))
        before_crash[:] = tool_context.session.events

    def start(*replies):
        resumable = ResumabilityConfig(is_resumable=True)
        return Chat(trader(*replies, tools=[place_order]), service, resumability_config=resumable)

    service = Watched()
    await start(buy("NVDA"), "Done").say("buy NVDA")
    restarted = start("Done")
    session = await restarted.sessions.create_session(**SCOPE, session_id="s1")
    for event in before_crash:
        await restarted.sessions.append_event(session, event)
    await restarted.say(None, invocation_id=before_crash[0].invocation_id)
    assert len(ids) == 2 and ids[0] == ids[1]
    assert await records(service) == [NVDA]


@NEEDS_WORKFLOWS
async def test_workflow_step_that_is_retried_is_one_record_each_run():
    from google.adk.workflow import RetryConfig, Workflow, node

    attempts = []

    @node(retry_config=RetryConfig(max_attempts=2, initial_delay=0, jitter=0))
    async def order(ctx: Context):
        attempts.append(await trades.record(ctx, Trade(symbol="NVDA")))
        if len(attempts) == 1:
            raise ConnectionError

    service = Watched()
    chat = Chat(Workflow(name="flow", edges=[("START", order)]), service)
    await chat.say("buy")
    await chat.say("again")
    assert len(attempts) == 3 and await records(service) == [NVDA, NVDA]


async def test_failed_writes_wait_in_state_across_a_restart_and_the_next_save_delivers_them(tmp_path, caplog):
    service, path = Watched(), str(tmp_path / "sessions.db")
    service.failing = {"add_memory"}
    root = trader([buy("NVDA"), buy("AMD")], call("recent_trades"), "Done")
    events = await Chat(root, service, sessions=SqliteSessionService(path)).say("buy both")
    assert results(events) == [{"result": "filled"}, {"result": "filled"}, {"result": ["AMD", "NVDA"]}]
    assert await stored(service) == ["buy both", "Done"]
    assert "Could not write a trade record" in caplog.text and "NVDA" not in caplog.text

    service.failing = set()
    chat = Chat(trader("Hello", "Bye"), service, sessions=SqliteSessionService(path))
    assert len(await chat.say("hello")) == 1
    assert await records(service) == [NVDA, AMD]
    assert not any((await chat.session()).state.values())
    assert (await chat.say("bye"))[-1].content.parts[0].text == "Bye"


@pytest.mark.filterwarnings("ignore:.*Agent is deprecated")
@pytest.mark.parametrize(
    "shape",
    [
        "sequence",
        "parallel",
        pytest.param("workflow", marks=needs_adk((2, 13), "may drop the state that a node's callback sets")),
    ],
)
async def test_callbacks_deliver_among_other_agents_without_making_the_session_stale(tmp_path, shape):
    class Flaky(Watched):
        async def add_memory(self, **arguments):
            self.failing = set() if arguments["memories"][0].timestamp else {"add_memory"}
            await super().add_memory(**arguments)

    agents = [trader(*[buy("NVDA")] * count, "Done", name=f"a{count}") for count in (1, 2, 3)]
    if shape == "workflow":
        from google.adk.workflow import Workflow

        root = Workflow(name="all", edges=[("START", *agents)])
    else:
        root = (ParallelAgent if shape == "parallel" else SequentialAgent)(name="all", sub_agents=agents)
    service = Flaky()
    chat = Chat(root, service, sessions=SqliteSessionService(str(tmp_path / "sessions.db")))
    await chat.say("buy")
    assert await records(service) == [NVDA] * 6
    assert not any((await chat.session()).state.values())


async def test_record_that_keeps_failing_holds_up_no_other():
    refused = {NVDA, AMD}

    def policy(memory):
        if memory.text in refused:
            raise ConnectionError
        return Verdict.accept()

    service = Watched(write_policy=policy)
    chat = Chat(trader(buy("NVDA"), buy("AMD"), "Done", "Hello"), service)
    await chat.say("buy both")
    refused.remove(AMD)
    await chat.say("hello")
    assert await records(service) == [AMD]


async def test_value_that_waits_does_not_overwrite_a_later_one_under_its_id():
    async def amend(tool_context: ToolContext):
        for symbol, failing in (("NVDA", {"add_memory"}), ("AMD", set())):
            service.failing = failing
            await trades.record(tool_context, Trade(symbol=symbol), id="order-7")

    service = Watched()
    await Chat(trader(call("amend"), "Done", tools=[amend]), service).say("Go")
    assert await records(service) == [AMD]


async def test_record_that_waits_is_not_delivered_after_its_session_is_erased():
    service = Watched()
    service.failing = {"add_memory"}
    chat = Chat(trader(buy("NVDA"), "Done", "Hello"), service)
    await chat.say("buy NVDA")
    service.failing = set()
    await service.erase(**SCOPE, session_id="s1")
    await chat.say("hello")
    assert await stored(service) == ["hello", "Hello"]


@needs_adk((2, 6), "may not tell a plugin of a run that fails")
async def test_record_waits_even_if_its_tool_then_raises():
    async def place_order(symbol: str, tool_context: ToolContext):
        await trades.record(tool_context, Trade(symbol=symbol))
        raise KeyError

    service = Watched()
    service.failing = {"add_memory"}
    chat = Chat(agent(buy("NVDA"), "Hello", tools=[place_order]), service, MemoryPlugin())
    with pytest.raises(KeyError):
        await chat.say("buy NVDA")
    service.failing = set()
    await chat.say("hello")
    assert await records(service) == [NVDA]


@pytest.mark.parametrize(("days", "left"), [(10, [20]), (31, [])])
async def test_waiting_uses_up_a_records_ttl(monkeypatch, days, left):
    service = Watched()
    service.failing = {"add_memory"}
    chat = Chat(trader(buy("NVDA"), "Done", "Hello"), service)
    await chat.say("buy NVDA")
    service.failing = set()
    now = datetime.now(UTC)
    monkeypatch.setattr(outbox, "system_clock", lambda: now + timedelta(days=days))
    await chat.say("hello")
    found = await service.list_memories(**SCOPE, filter=MemoryFilter(type="trade"))
    ends = [datetime.fromisoformat(each.custom_metadata["expire_time"]) for each in found]
    assert [round((end - now) / timedelta(days=1)) for end in ends] == left
    assert not any((await chat.session()).state.values())


async def test_failed_write_raises_when_asked_to():
    service = Watched()
    service.failing = {"add_memory"}
    strict = RecordType("trade", Trade, raise_errors=True)
    with pytest.raises(ConnectionError):
        await in_tool(service, lambda context: strict.record(context, Trade(symbol="NVDA")))


@pytest.mark.parametrize("fails_at_first", [False, True])
async def test_record_made_inside_agent_tools_belongs_to_the_users_session(fails_at_first):
    service = Watched()
    service.failing = {"add_memory"} if fails_at_first else set()
    broker = AgentTool(trader(buy("NVDA"), "Done", name="broker"), include_plugins=False)
    desk = AgentTool(trader(call("broker", request="buy"), "Done", name="desk", tools=[broker]))
    chat = Chat(trader(call("desk", request="buy"), "Done", "Hello", tools=[desk]), service)
    await chat.say("buy NVDA")
    service.failing = set()
    await chat.say("hello")
    assert await stored(service, filter=MemoryFilter(session_id="s1", agent="broker")) == [NVDA]
    await service.erase(**SCOPE, session_id="s1")
    assert await stored(service) == []


class Booking(BaseModel):
    guest: str = Field(alias="guestName")
    day: date
    price: Decimal
    ttl: list[int]


BOOKING = Booking(guestName="Åsa {0}", day=date(2025, 5, 3), price=Decimal("0.10"), ttl=[1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{guest} on {day:%d %B}, {ttl[0]}", "Åsa {0} on 03 May, 1"),
        (lambda booking: booking.guest.upper(), "ÅSA {0}"),
        (None, f"booking: {BOOKING.model_dump_json()}"),
        ("{guest:d}", f"booking: {BOOKING.model_dump_json()}"),
    ],
    ids=["format", "function", "default", "broken"],
)
async def test_value_reads_back_with_its_types_whatever_its_text(make_service, text, expected):
    service, bookings = make_service(), RecordType("booking", Booking, text=text)
    await in_tool(service, lambda context: bookings.record(context, BOOKING))
    (found,) = await service.list_memories(**SCOPE)
    assert found.content.parts[0].text == expected
    assert bookings.parse(found) == BOOKING


async def test_entry_that_does_not_fit_the_model_is_left_out_and_logged(caplog):
    service = Watched()
    await seed(
        service, entry("by hand", type="trade"), entry("old", type="trade", value='{"ticker": "SECRET"}')
    )
    await in_tool(service, lambda context: trades.record(context, Trade(symbol="NVDA")))
    assert await in_tool(service, trades.recent) == [Trade(symbol="NVDA")]
    assert "does not fit Trade in symbol" in caplog.text and "SECRET" not in caplog.text


async def test_value_that_does_not_fit_is_refused_without_repeating_it():
    with pytest.raises(InvalidInputError, match="amount_usd") as raised:
        await in_tool(
            Watched(), lambda context: trades.record(context, {"symbol": "A", "amount_usd": "SECRET"})
        )
    assert "SECRET" not in str(raised.value)


async def test_adks_own_service_keeps_the_text_and_says_what_it_cannot_do(caplog):
    service = AdkInMemory()
    await Chat(trader(buy("NVDA"), "Done"), service).say("buy")
    found = await service.search_memory(**SCOPE, query="NVDA")
    assert [each.content.parts[0].text for each in found.memories] == [NVDA]
    assert "keeps no TTL" in caplog.text
    with pytest.raises(ConfigurationError, match="add_memory"):
        await in_tool(service, trades.recent)


def broker_order(symbol: str, amount_usd: int):
    return (
        {"error": "unknown symbol"}
        if symbol == "NOPE"
        else {"status": "filled", "amount_usd": amount_usd - 1}
    )


def quote(symbol: str):
    return {"price": 1}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, ["Traded: BUY NVDA $999", "Traded: BUY AMD $4"]),
        (
            lambda args, result: Trade(symbol="X") if result["amount_usd"] > 9 else None,
            ["Traded: BUY X $1000"],
        ),
        (lambda args, result: result["missing"], []),
    ],
    ids=["by name", "function", "broken"],
)
async def test_after_tool_records_the_successful_calls_of_its_tool_and_changes_no_result(value, expected):
    orders = [("NVDA", 1000), ("NOPE", 1000), ("AMD", 5)]
    calls = [call("broker_order", symbol=symbol, amount_usd=amount) for symbol, amount in orders]
    service, callback = Watched(), trades.after_tool("broker_order", value=value)
    root = trader(
        *calls, call("quote", symbol="IBM"), "Done", tools=[broker_order, quote], after_tool_callback=callback
    )
    events = await Chat(root, service).say("buy")
    assert await records(service) == expected
    assert results(events)[:3] == [broker_order(*order) for order in orders]


async def test_callback_written_for_memory_bank_runs_unchanged(make_service, clock):
    async def save(callback_context):
        await callback_context.add_events_to_memory(
            events=callback_context.session.events, custom_metadata={"force_flush": True}
        )
        await callback_context.add_memory(
            memories=[entry(NVDA)], custom_metadata={"type": "trade", "force_flush": True, "ttl": "2592000s"}
        )

    service = make_service(clock=clock)
    await Chat(agent("Done", after_agent_callback=save), service).say("buy NVDA")
    assert await records(service) == [NVDA]
    clock.advance(timedelta(days=31))
    assert await stored(service) == ["buy NVDA", "Done"]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"name": ""}, "name"),
        ({"model": dict}, "model"),
        ({"ttl": timedelta(0)}, "ttl"),
        ({"text": "{ticker}"}, "side, symbol, amount_usd"),
        ({"text": "{side"}, "brace"),
        ({"text": 3}, "text"),
    ],
)
def test_bad_record_type_is_refused_at_construction(option, words):
    with pytest.raises(ValueError, match=words):
        RecordType(**{"name": "trade", "model": Trade, **option})

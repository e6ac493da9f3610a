"""Failed saves arrive later, unless a later act has overtaken them. A rewind takes back what was remembered."""

from datetime import timedelta

import pytest
from google.adk.tools import ToolContext

from adk_memory_ext import MemoryFilter, MemoryPlugin, SaveToMemory, load_memory, preload_memory, remember
from tests.adk.chat import SCOPE, Chat, Watched, agent, call, prompt_of, results, stored
from tests.adk.trading import TOOLS, Trade, buy, trades

NVDA, AMD = "Traded: BUY NVDA $1000", "Traded: BUY AMD $1000"


class Outage:
    """While it lasts, any service refuses its writes."""

    def __init__(self, service):
        self._service = service

    def __enter__(self):
        async def refuse(**_):
            raise ConnectionError

        self._service.add_memory = self._service.add_events_to_memory = refuse

    def __exit__(self, *_):
        del self._service.add_memory, self._service.add_events_to_memory


async def order(symbol: str, tool_context: ToolContext):
    await trades.record(tool_context, Trade(symbol=symbol), id="order-7")


def chat_on(service, *replies, sessions=None):
    tools = [*TOOLS, order, remember, preload_memory, trades.query_tool()]
    return Chat(agent(*replies, tools=tools, after_agent_callback=SaveToMemory()), service, sessions=sessions)


async def records(service):
    return await stored(service, filter=MemoryFilter(type="trade"))


async def facts(service):
    return await stored(service, filter=MemoryFilter(kind="fact"))


@pytest.mark.parametrize("then", ["another user's save", "the runner closes", "the service closes"])
async def test_turns_and_records_arrive_though_their_session_never_speaks_again(make_service, then):
    chat = chat_on(service := make_service(), buy("NVDA"), "Done")
    with Outage(service):
        await chat.say("buy")
    if then == "another user's save":
        await Chat(agent(), service, MemoryPlugin()).say("hello", user="lee")
    else:
        await (chat.runner if "runner" in then else service).close()
    assert sorted(await stored(service)) == ["Done", NVDA, "buy"]


async def test_closing_during_an_outage_says_what_is_left(caplog):
    chat = chat_on(service := Watched())
    with Outage(service):
        await chat.say("one")
        await chat.runner.close()
    assert "1 writes are undelivered" in caplog.text


async def test_session_that_keeps_failing_holds_up_no_other():
    class Picky(Watched):
        async def add_events_to_memory(self, **arguments):
            if arguments["session_id"] == "s1":
                raise ConnectionError
            await super().add_events_to_memory(**arguments)

    chat = chat_on(service := Picky())
    await chat.say("one")
    with Outage(service):
        await chat.say("two", session="s2")
    await chat.say("three", session="s3")
    await chat.say("four", session="s3")
    assert set(await stored(service)) == {"two", "three", "four", "OK"}


async def test_rewind_wins_over_turns_that_wait_and_their_record_stays(make_service):
    chat = chat_on(service := make_service(), "A", buy("NVDA"), "Done")
    with Outage(service):
        await chat.say("one")
        await chat.rewind(await chat.say("buy"))
    await chat.runner.close()
    assert sorted(await stored(service)) == ["A", NVDA, "one"]


async def test_record_that_waits_outlives_a_rewind_and_a_restart():
    chat = chat_on(lost := Watched(), buy("NVDA"), "Done")
    with Outage(lost):
        await chat.rewind(await chat.say("buy"))
    await chat_on(service := Watched(), sessions=chat.sessions).say("hello")
    assert await records(service) == [NVDA]


async def test_erasure_wins_over_what_waits(make_service):
    chat = chat_on(service := make_service(), buy("NVDA"), "Done")
    with Outage(service):
        await chat.say("buy")
    await make_service().erase(**SCOPE)
    await chat.runner.close()
    assert await stored(service) == []


@pytest.mark.parametrize("was_stored", [False, True])
@pytest.mark.parametrize(("act", "expected"), [("correct", [AMD]), ("delete", []), ("nothing", [NVDA])])
async def test_later_act_wins_over_a_record_that_waits(make_service, clock, was_stored, act, expected):
    service, elsewhere = make_service(clock=clock), make_service(clock=clock)
    if was_stored:
        await trades.record(service, Trade(symbol="IBM"), id="order-7", **SCOPE)
    clock.advance(timedelta(minutes=1))
    chat = chat_on(service, call("order", symbol="NVDA"), "Done", call("query_trade"))
    with Outage(service):
        await chat.say("buy")
    clock.advance(timedelta(minutes=1))
    if act == "correct":
        await trades.record(elsewhere, Trade(symbol="AMD"), id="order-7", **SCOPE)
    elif act == "delete":
        await trades.delete(elsewhere, "order-7", **SCOPE)
    clock.advance(timedelta(hours=1))
    [answer] = results(await chat.say("what did I buy?"))
    assert ("NVDA" in str(answer)) == (act == "nothing")
    assert await records(service) == expected


async def test_value_that_is_recorded_again_wins_over_one_that_waits(make_service, clock):
    service, elsewhere = make_service(clock=clock), make_service(clock=clock)
    await trades.record(elsewhere, Trade(symbol="AMD"), id="order-7", **SCOPE)
    clock.advance(timedelta(minutes=1))
    with Outage(service):
        await chat_on(service, call("order", symbol="NVDA")).say("buy")
    clock.advance(timedelta(minutes=1))
    await trades.record(elsewhere, Trade(symbol="AMD"), id="order-7", **SCOPE)
    await service.close()
    assert await records(elsewhere) == [AMD]


@pytest.mark.parametrize("step", [1, -1])
async def test_later_of_two_records_that_wait_wins_in_either_order(make_service, clock, step):
    services = [make_service(clock=clock) for _ in range(2)]
    for service, symbol in zip(services, ("NVDA", "AMD"), strict=True):
        with Outage(service):
            await chat_on(service, call("order", symbol=symbol)).say("buy")
        clock.advance(timedelta(hours=1))
    for service in services[::step]:
        await service.close()
    assert await records(make_service(clock=clock)) == [AMD]


def live_in(city):
    return call("remember", text=f"Lives in {city}", key="city")


async def test_rewind_takes_back_what_was_remembered_and_restores_what_it_replaced(make_service):
    replies = live_in("Oslo"), "A", [live_in("Lima"), buy("NVDA")], "B", live_in("Quito"), "C"
    chat = chat_on(service := make_service(), *replies, call("remember", text="Likes tea"), "D")
    await chat.say("I live in Oslo")
    target = await chat.say("I moved to Lima")
    await chat.say("And on to Quito")
    await chat.say("I like tea")
    await chat.rewind(target)
    await chat.say("Where do I live?")
    prompt = prompt_of(chat.runner.agent.model.requests[-1])
    assert "Lima" not in prompt and "Quito" not in prompt
    assert await stored(service, filter=MemoryFilter(source="tool")) == ["Lives in Oslo", NVDA]


async def test_fact_that_is_remembered_again_after_its_rewind_stays(make_service):
    chat = chat_on(service := make_service(), live_in("Lima"), "A", live_in("Lima"), "B")
    await chat.rewind(await chat.say("I moved to Lima"))
    await chat.say("I really moved to Lima")
    assert await facts(service) == ["Lives in Lima"]


async def test_value_from_another_session_wins_over_a_rewind(make_service):
    chat = chat_on(service := make_service(), live_in("Lima"), "A", live_in("Quito"), "B")
    target = await chat.say("I moved to Lima")
    await chat.say("I moved to Quito", session="s2")
    await chat.rewind(target)
    await service.add_session_to_memory(await chat.session())
    assert await facts(service) == ["Lives in Quito"]


@pytest.mark.parametrize("tool", [load_memory, preload_memory], ids=lambda tool: tool.name)
async def test_callback_on_the_root_covers_the_agents_below_it(tool):
    specialist = agent("C", "D", name="specialist")
    expert = agent(
        "A", "B", call("transfer_to_agent", agent_name="specialist"), name="expert", sub_agents=[specialist]
    )
    root = agent(
        call("transfer_to_agent", agent_name="expert"),
        sub_agents=[expert],
        tools=[tool],
        after_agent_callback=SaveToMemory(redact=str.upper),
    )
    chat = Chat(root, service := Watched())
    for text in ("one", "two", "three", "four"):
        await chat.say(text)
    assert await stored(service) == ["ONE", "A", "TWO", "B", "THREE", "C", "FOUR", "D"]

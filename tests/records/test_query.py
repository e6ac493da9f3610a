"""Exact answers from records, in Python and through the model's tool."""

import json
import re
import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, localcontext
from enum import Enum, IntFlag
from pathlib import Path
from typing import Annotated, Literal

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.tools import ToolContext
from hypothesis import given
from hypothesis import strategies as st
from more_itertools import chunked
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    Field,
    InstanceOf,
    Json,
    PlainSerializer,
    PlainValidator,
    SkipValidation,
    create_model,
)
from pydantic_core import core_schema

from adk_memory_ext import (
    ConfigurationError,
    InMemoryMemoryService,
    InvalidInputError,
    RecordType,
    SqliteMemoryService,
    save_to_memory,
)
from adk_memory_ext.records import fields
from adk_memory_ext.records.query import RecordQuery
from adk_memory_ext.records.reading import record_types, run_query
from adk_memory_ext.records.tally import StoredRecord, Tally
from adk_memory_ext.testing import FakeClock
from tests.adk.chat import APP, SCOPE, USER, Chat, Watched, agent, call, entry, prompt_of, results, seed


class Trade(BaseModel):
    side: Literal["BUY", "SELL"] = "BUY"
    symbol: str
    amount: float
    fee: Decimal | None = None


trades = RecordType("trade", Trade)


def stored(time="2025-09-10", id=None, type="trade", **value):
    return entry(f"{type} {value}", id=id, timestamp=time, type=type, value=json.dumps(value))


async def ask(service, records=trades, **args):
    tool = records.query_tool()
    (reply,) = results(
        await Chat(agent(call(tool.name, **args), "Done", tools=[tool]), service).say("How much?")
    )
    return json.loads(json.dumps(reply, allow_nan=False))


async def test_one_tool_call_gives_the_exact_count_and_sum_of_600_trades(make_any):
    service, start = make_any(), datetime(2025, 6, 1, tzinfo=UTC)
    rows = [(start + timedelta(hours=5 * n), ("NVDA", "AMD", "MSFT")[n % 3], 10 * n + 1) for n in range(600)]
    await seed(
        service, *[stored(at.isoformat(), symbol=name, amount=cents / 100) for at, name, cents in rows]
    )
    await seed(service, stored(symbol="NVDA", amount=5), user_id="lee")
    await seed(service, stored(type="quote", symbol="NVDA", amount=5), 'I "type" NVDA')
    wanted = [cents for at, name, cents in rows if name == "NVDA" and at.month == 9]
    reply = await ask(service, symbol=" nvda", side="buy", since="2025-09-01", until="2025-09-30")
    assert reply["count"] == len(wanted) == 48
    assert reply["totals"]["amount"] == {
        "sum": sum(wanted) / 100,
        "min": min(wanted) / 100,
        "max": max(wanted) / 100,
        "mean": sum(wanted) / 4800,
    }
    assert reply["totals"]["fee"] == {"sum": 0, "min": None, "max": None, "mean": None}
    assert [each["amount"] for each in reply["records"]] == [cents / 100 for cents in wanted[:-21:-1]]
    assert reply["next_offset"] == 20


async def test_correction_keeps_its_date_and_deletion_is_by_the_callers_id(make_any):
    service = make_any()
    first = await trades.record(service, Trade(symbol="NVDA", amount=10), id="A7", time="2025-09-10", **SCOPE)
    await trades.record(service, Trade(symbol="NVDA", amount=12), id="A7", **SCOPE)
    (record,) = (await trades.query(service, since="2025-09", until="2025-09", **SCOPE)).records
    assert (record.id, record.time.date(), record.value.amount) == (first, date(2025, 9, 10), 12)
    assert [await trades.delete(service, "A7", **SCOPE) for _ in range(2)] == [True, False]
    assert (await trades.query(service, **SCOPE)).count == 0


async def test_expired_and_erased_records_are_not_counted(make_any, clock):
    service = make_any(clock=clock)
    await RecordType("trade", Trade, ttl="1d").record(service, Trade(symbol="A", amount=1), **SCOPE)
    await trades.record(service, Trade(symbol="B", amount=2), **SCOPE)
    clock.advance(timedelta(days=2))
    assert (await trades.query(service, **SCOPE)).totals["amount"].sum == 2
    await service.erase(**SCOPE)
    assert (await trades.query(service, **SCOPE)).count == 0


async def test_tombstoned_record_is_not_counted_and_an_odd_id_is_read(make_service):
    service = make_service()
    await seed(service, stored(id="a", symbol="A", amount=1), stored(id="b\ud800", symbol="B", amount=2))
    await service.tombstone(**SCOPE, memory_id="a", reason="wrong")
    assert [each.id for each in (await trades.query(service, **SCOPE)).records] == ["b\ud800"]


async def test_text_and_value_cannot_be_made_to_disagree():
    service = InMemoryMemoryService()
    name = await trades.record(service, Trade(symbol="A", amount=1), **SCOPE)
    with pytest.raises(InvalidInputError, match="record it again"):
        await service.supersede(**SCOPE, memory_id=name, text="Traded B")


async def test_days_and_groups_are_in_the_services_zone(make_any):
    service = make_any(timezone="Asia/Tokyo")
    times = ["2025-08-31T14:59:00Z", "2025-08-31T15:00:00Z", "2025-09-30T14:59:00Z", "2025-09-30T15:00:00Z"]
    await seed(service, *[stored(at, symbol="A", amount=2**n) for n, at in enumerate(times)])
    reply = await ask(service, since="2025-09-01", until="2025-09-30", order="oldest")
    assert (
        reply["totals"]["amount"]["sum"] == 6 and reply["records"][0]["time"] == "2025-09-01T00:00:00+09:00"
    )
    groups = (await ask(service, group_by="month", order="oldest", limit=0))["groups"]
    assert [(each["key"], each["count"]) for each in groups] == [
        ("2025-08", 1),
        ("2025-09", 2),
        ("2025-10", 1),
    ]


async def test_money_adds_up_exactly_whatever_the_applications_precision():
    service = InMemoryMemoryService()
    await seed(
        service, *[stored(id=str(n), symbol="A", amount=0.1, fee="1234567890123456.01") for n in range(3)]
    )
    with localcontext(prec=3):
        totals = (await trades.query(service, **SCOPE)).totals
        reply = await ask(service)
    assert (totals["amount"].sum, totals["fee"].sum) == (Decimal("0.3"), Decimal("3703703670370368.03"))
    assert (reply["totals"]["amount"]["sum"], reply["totals"]["fee"]["sum"]) == (0.3, "3703703670370368.03")


async def test_groups_ignore_case_and_follow_the_order_of_their_sums():
    service = InMemoryMemoryService()
    rows = [("nvda", 1), ("NVDA", 3), ("AMD", 2), ("Zürich", 9), ("ZÜRICH", 1)]
    await seed(service, *[stored(symbol=name, amount=amount) for name, amount in rows])
    found = await trades.query(service, group_by="symbol", order="-amount", **SCOPE)
    assert [(each.key, each.totals["amount"].sum) for each in found.groups] == [
        ("ZÜRICH", 10),
        ("NVDA", 4),
        ("AMD", 2),
    ]
    where = {"symbol": ["amd", "nvda"], "amount": {"min": 2}, "fee": None}
    assert (await trades.query(service, where=where, **SCOPE)).count == 2


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({"ticker": "NVDA"}, "side, symbol, amount, fee, since"),
        ({"side": "HOLD"}, "BUY, SELL"),
        ({"amount": "lots"}, "a number"),
        ({"amount": "1e999999999"}, "a number"),
        ({"symbol": {"like": "N"}}, "symbol"),
        ({"order": "biggest"}, "newest, oldest, side, -side"),
        ({"order": ["amount"]}, "newest"),
        ({"group_by": "ticker"}, "symbol, amount, fee, day, week, month, year"),
        ({"since": "last month"}, "ISO 8601"),
        ({"since": "2025-09-02", "until": "2025-08-01"}, "swap"),
        ({"limit": -1}, "limit"),
        ({"offset": 1.5}, "offset"),
        ({"amount": 5, "min_amount": 1}, "pass one of them"),
    ],
)
async def test_bad_argument_gets_a_reply_that_names_what_is_valid(args, words):
    reply = await ask(InMemoryMemoryService(), **args)
    assert reply.keys() == {"error"} and words in reply["error"]


@pytest.mark.parametrize(
    ("args", "count"),
    [
        ({"min_amount": 20}, 2),
        ({"min_amount": "15", "max_amount": 20.0}, 1),
        ({"symbol": " ", "since": " ", "fee": None}, 3),
        ({"since": 2025, "until": 2025.0}, 3),
        ({"order": "Oldest", "group_by": "Symbol"}, 3),
    ],
)
async def test_arguments_as_models_send_them(args, count):
    service = InMemoryMemoryService()
    await seed(service, *[stored(symbol="NVDA", amount=amount) for amount in (10, 20, 30)])
    assert (await ask(service, **args))["count"] == count


async def test_value_that_no_record_has_gets_those_that_they_do_have():
    service = InMemoryMemoryService()
    await seed(
        service, *[stored(symbol=f"S{n}", amount=5) for n in range(40)], stored(symbol="NVDA", amount=5)
    )
    reply = await ask(service, symbol="Nvidia", amount=0)
    assert reply["count"] == 0 and reply["stored_values"]["amount"] == ["5"]
    assert reply["stored_values"]["symbol"][0] == "NVDA" and len(reply["stored_values"]["symbol"]) == 30
    assert (await ask(service, symbol="nvda", since="2026")).keys() == {"count", "totals", "records"}


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


class Parcel(BaseModel):
    """Parcels that were sent."""

    id: int
    order: str = Field(alias="orderNumber")
    since: date
    field_since: bool = False
    größe: Size = Size.SMALL
    floor: Literal[1, 2] = 1
    seen: AwareDatetime | None = None
    tags: list[str] = []


parcels = RecordType("sent parcel/é", Parcel)


async def test_fields_may_have_the_names_of_the_tools_own_parameters():
    service = InMemoryMemoryService()
    for number, day in ((1, "2024-02-29"), (2, "2024-03-01")):
        await parcels.record(
            service, {"id": number, "order": f"A{number}", "since": day, "tags": ["x"]}, **SCOPE
        )
    reply = await ask(
        service, parcels, field_order="a1", field_field_since="2024-02", field_since=False, id=1.0
    )
    (record,) = reply["records"]
    assert (record["id"], record["order"], record["tags"], record["memory_id"][0]) == (1, "A1", ["x"], "r")
    found = await parcels.query(service, where={"größe": Size.SMALL, "since": date(2024, 3, 1)}, **SCOPE)
    assert [each.value.order for each in found.records] == ["A2"]


def test_declaration_is_one_that_each_provider_takes():
    pytest.importorskip("litellm")
    from google.adk.models.lite_llm import _function_declaration_to_tool_param

    tool = _function_declaration_to_tool_param(parcels.query_tool()._get_declaration())["function"]
    properties = tool["parameters"]["properties"]
    assert all(re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.ASCII) for name in [tool["name"], *properties])
    assert len(properties) == 7 + 6 + 3 * 2 and not tool["parameters"].get("required")
    for schema in properties.values():
        assert schema.keys() <= {"type", "description", "enum"}
        assert schema["type"] in (
            ["string"] if "enum" in schema else ["string", "number", "integer", "boolean"]
        )
    assert tool["description"].endswith("Parcels that were sent.")


async def test_model_is_told_the_date_once():
    service = InMemoryMemoryService(
        clock=FakeClock(datetime(2025, 6, 9, 22, tzinfo=UTC)), timezone="Asia/Tokyo"
    )
    root = agent("Hi", tools=[trades.query_tool(), parcels.query_tool()])
    await Chat(root, service).say("Hello")
    assert prompt_of(root.model.requests[0]).count("today is Tuesday 2025-06-10") == 1


async def test_pages_fit_their_budget_and_miss_nothing():
    service, seen, offset = InMemoryMemoryService(), [], 0
    await seed(service, *[stored(symbol="X" * 3_000, amount=n) for n in range(5)])
    while offset is not None:
        reply = await ask(service, order="amount", offset=offset)
        seen.append([each["amount"] for each in reply["records"]])
        offset = reply.get("next_offset")
    assert seen == [[0, 1], [2, 3], [4]]


async def test_entries_that_do_not_fit_are_reported_and_not_counted():
    service = InMemoryMemoryService()
    await seed(
        service, entry("by hand", type="trade"), stored(ticker="A", amount=5), stored(symbol="A", amount=1)
    )
    reply = await ask(service)
    assert (reply["count"], reply["totals"]["amount"]["sum"], reply["unreadable_and_not_counted"]) == (
        1,
        1,
        2,
    )


async def test_records_that_wait_count_once_and_a_waiting_correction_keeps_its_date():
    async def amend(tool_context: ToolContext):
        for name, amount in (("old", 20), ("new", 3), ("wrong", 100)):
            await trades.record(tool_context, Trade(symbol="A", amount=amount), id=name)
        assert await trades.delete(tool_context, "wrong")

    service = Watched()
    await trades.record(service, Trade(symbol="A", amount=10), id="old", time="2025-09-10", **SCOPE)
    service.failing = {"add_memory"}
    root = agent(
        call("amend"), call("query_trade", group_by="year"), "Done", "Hi", after_agent_callback=save_to_memory
    )
    root.tools = [amend, trades.query_tool()]
    chat = Chat(root, service)
    waiting = results(await chat.say("Amend"))[-1]
    assert [group["totals"]["amount"]["sum"] for group in waiting["groups"]] == [3, 20]
    service.failing = set()
    await chat.say("Hello")
    assert (await ask(service, group_by="year"))["groups"] == waiting["groups"]


async def test_correction_of_a_past_record_that_still_waits_keeps_its_date():
    async def amend(tool_context: ToolContext):
        service.failing = {"add_memory"}
        await trades.record(tool_context, Trade(symbol="A", amount=1), id="old", time="2025-09-10")
        service.failing = set()
        await trades.record(tool_context, Trade(symbol="A", amount=2), id="old")

    service = Watched()
    await Chat(agent(call("amend"), "Done", tools=[amend]), service).say("Amend")
    assert (await trades.query(service, until="2025-09", **SCOPE)).totals["amount"].sum == 2


async def test_after_tool_can_name_a_record_by_one_of_its_fields():
    def fill(symbol: str, amount: float):
        return {"status": "filled"}

    service, calls = InMemoryMemoryService(), [call("fill", symbol="A", amount=n) for n in (1, 2)]
    root = agent(*calls, "Done", tools=[fill], after_tool_callback=trades.after_tool("fill", id="symbol"))
    await Chat(root, service).say("Go")
    assert (await trades.query(service, **SCOPE)).totals["amount"].sum == 2
    with pytest.raises(ConfigurationError, match="side, symbol"):
        trades.after_tool("fill", id="order")


async def test_service_that_cannot_list_refuses_and_so_does_a_call_with_no_user():
    with pytest.raises(ConfigurationError, match="cannot list"):
        await trades.query(AdkInMemory(), **SCOPE)
    with pytest.raises(InvalidInputError, match="user_id"):
        await trades.query(InMemoryMemoryService(), app_name=APP)


async def test_types_and_fields_are_found_without_a_model(make_any):
    service = make_any()
    await seed(
        service, stored(symbol="A", amount=1, fee="0.10", tags=[]), stored(type="visit", paid=True), "Hi"
    )
    found = await record_types(service, APP, USER)
    assert {name: [(each.name, each.kind) for each in summary.fields] for name, summary in found.items()} == {
        "trade": [("symbol", "text"), ("amount", "number"), ("fee", "number")],
        "visit": [("paid", "boolean")],
    }
    result = await run_query(
        service, APP, USER, RecordQuery("trade", found["trade"].fields, where={"amount": "1"})
    )
    assert result.totals["fee"].sum == Decimal("0.1")


async def test_records_of_release_1_are_counted(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures" / "records_1.db", tmp_path)
    async with SqliteMemoryService(path, clock=FakeClock(datetime(2025, 1, 1, tzinfo=UTC))) as service:
        (scope,) = await service.stats()
        listed = await service.list_memories(app_name=scope.app_name, user_id=scope.user_id)
        found = await record_types(service, scope.app_name, scope.user_id)
    assert (
        sum(each.records for each in found.values())
        == sum("value" in each.custom_metadata for each in listed)
        > 0
    )


@given(
    st.lists(st.tuples(st.integers(0, 5), st.none() | st.integers(-500, 500)), max_size=40),
    st.sampled_from(["newest", "oldest", "n", "-n"]),
    st.integers(1, 7),
    st.integers(1, 7),
)
def test_pages_and_totals_do_not_depend_on_how_the_records_come(rows, order, batch, limit):
    records = [
        StoredRecord(time, 0, f"{at:02}", "t", {"n": n and n / 100}) for at, (time, n) in enumerate(rows)
    ]

    def answer(records, size, **page):
        tally = Tally(
            RecordQuery("t", [fields.Field("n", "float", nullable=True)], order=order, group_by="n", **page)
        )
        for part in chunked(records, size):
            tally.add(part)
        return tally.result()

    whole = answer(records, 100, limit=None)
    pages = [answer(records[::-1], batch, limit=limit, offset=at) for at in range(0, len(rows), limit)]
    assert [record for page in pages for record in page.records] == whole.records
    assert all((page.totals, page.groups) == (whole.totals, whole.groups) for page in pages)
    assert whole.totals["n"].sum * 100 == sum(n or 0 for _, n in rows)
    if order.endswith("n"):
        numbers = sorted((n / 100 for _, n in rows if n is not None), reverse=order == "-n")
        assert [each.value["n"] for each in whole.records][: len(numbers)] == numbers


class Cents(Decimal):
    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        return core_schema.no_info_plain_validator_function(
            cls, serialization=core_schema.to_string_ser_schema()
        )


@pytest.mark.parametrize(
    "annotation",
    [
        SkipValidation[int],
        InstanceOf[int],
        Annotated[Decimal, PlainValidator(Decimal), PlainSerializer(str)] | None,
        Cents,
        IntFlag("Extras", "BAG MEAL"),
    ],
)
async def test_number_is_added_up_however_it_is_validated(annotation):
    records, service = RecordType("fare", create_model("Fare", n=annotation)), InMemoryMemoryService()
    await records.record(service, {"n": 3}, **SCOPE)
    assert (await records.query(service, **SCOPE, where={"n": {"min": 2}})).totals["n"].sum == 3


async def test_model_that_is_stored_as_text_counts_and_a_bound_after_a_validator_is_kept():
    model = create_model("Fill", trade=Json[Trade], lots=Annotated[int, AfterValidator(abs), Field(le=9)])
    records, service = RecordType("fill", model), InMemoryMemoryService()
    await records.record(service, {"trade": '{"symbol": "X", "amount": 1}', "lots": 2}, **SCOPE)
    assert (await records.query(service, **SCOPE)).count == 1
    assert (await record_types(service, APP, USER))["fill"].fields[1].limits == {"le": 9}


async def test_namespace_that_is_too_long_is_refused_and_not_cut():
    with pytest.raises(InvalidInputError, match="namespace"):
        await trades.record(
            InMemoryMemoryService(), Trade(symbol="X", amount=1), **SCOPE, namespace="n" * 5_000
        )

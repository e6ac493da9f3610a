"""Records give no wrong total and keep no stale status."""

import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    PastDate,
    PlainSerializer,
    PositiveInt,
    create_model,
    model_serializer,
    model_validator,
)

from adk_memory_ext import (
    BackendError,
    InMemoryMemoryService,
    InvalidInputError,
    RecordType,
    Verdict,
    save_to_memory,
)
from adk_memory_ext.records.query import RecordQuery
from adk_memory_ext.records.reading import record_types, run_query
from adk_memory_ext.records.schema import dump_schema, fields_of_model, load_schema
from tests.adk.chat import APP, SCOPE, USER, Chat, agent, call, entry, results, seed, stored
from tests.records.services import make_any, one_certificate, rag  # noqa: F401

# ruff: noqa: F811


class Expense(BaseModel):
    amount: float
    currency: str | None = None
    shop: str = "any"


class Bank(BaseModel):
    name: str | None = None
    days: int | None = None


class Refund(BaseModel):
    id: str
    amount: Decimal
    status: str = "pending"
    reason: str | None = None
    bank: Bank | None = None


expenses, refunds = (
    RecordType("expense", Expense),
    RecordType("refund", Refund, text="{id} {amount} {status}"),
)
FIRST = {"id": "RF-1", "amount": "649.00", "status": "pending", "reason": "broken", "bank": {"name": "DNB"}}


async def record_all(service, records, *values):
    for value in values:
        await records.record(service, value, **SCOPE)
    return await records.query(service, **SCOPE)


def sums(found):
    by_unit = {
        name: {unit: each.sum for unit, each in units.items()} for name, units in found.totals_by_unit.items()
    }
    return {name: each.sum for name, each in found.totals.items()} | by_unit


async def test_currencies_are_totalled_each_and_never_across(make_any):
    service = make_any()
    rows = [(30, "EUR", "a"), (10, "eur", "b"), (1200, "JPY", "a"), (7, None, "a")]
    found = await record_all(service, expenses, *(Expense(amount=a, currency=c, shop=s) for a, c, s in rows))
    assert (found.count, found.totals, sums(found)) == (4, {}, {"amount": {"": 7, "EUR": 40, "JPY": 1200}})
    assert (await expenses.query(service, where={"currency": "eur"}, **SCOPE)).totals["amount"].sum == 40
    tool = expenses.query_tool()
    root = agent(call(tool.name, group_by="shop", order="-amount"), "Done", tools=[tool])
    [reply] = results(await Chat(root, service).say("How much?"))
    assert (reply["totals"], reply["totals_by_unit"]["amount"]["JPY"]["sum"]) == ({}, 1200)
    assert [(each["key"], list(each["totals"])) for each in reply["groups"]] == [("a", []), ("b", ["amount"])]


@pytest.mark.parametrize(
    ("name", "units"),
    [
        *((name, ("g", "kg")) for name in ("units", "uom", "unit_of_measure", "dose_unit")),
        ("unit", ("MW", "mW")),
        ("ccy", ("EUR", "JPY")),
        ("currency", (978, 392)),
    ],
)
async def test_unit_is_known_by_its_usual_names(name, units):
    model = create_model("Use", amount=(int, ...), **{name: (type(units[0]), ...)})
    values = [model(amount=1, **{name: unit}) for unit in units]
    found = await record_all(InMemoryMemoryService(), RecordType("use", model), *values)
    assert sums(found)["amount"] == {str(unit): 1 for unit in units}


async def test_each_number_goes_by_its_own_unit():
    class Money(BaseModel):
        value: Decimal
        currencyCode: str

    class Parcel(BaseModel):
        pieces: int
        weight: float
        weight_unit: str
        business_unit: str
        postage: Money

    values = [
        Parcel(
            pieces=1,
            weight=2,
            weight_unit=unit,
            business_unit=unit,
            postage=Money(value=5, currencyCode=code),
        )
        for unit, code in [("kg", "EUR"), ("lb", "EUR"), ("kg", "NOK")]
    ]
    assert sums(await record_all(InMemoryMemoryService(), RecordType("parcel", Parcel), *values)) == {
        "pieces": 3,
        "weight": {"kg": 4, "lb": 2},
        "postage.value": {"EUR": 10, "NOK": 5},
    }


async def report(service, *replies, together=False, session="s1", **options):
    """Has a tool that takes a refund's id give each reply, and returns the refunds that are then held."""
    left = list(replies)

    def check(id: str):
        return left.pop(0)

    calls = [call("check", id="RF-1") for _ in replies]
    callback = refunds.after_tool("check", **{"id": "id"} | options)
    root = agent(*([calls] if together else calls), "Done", tools=[check], after_tool_callback=callback)
    await Chat(root, service).say("Any news?", session=session)
    return [each.value for each in (await refunds.query(service, **SCOPE)).records]


async def test_later_result_changes_only_the_fields_that_it_has(make_any):
    service = make_any()
    await report(service, FIRST)
    found = await report(service, {"id": "RF-1", "status": "failed"}, {"bank": {"days": 3}}, session="s2")
    assert found == [Refund(**FIRST | {"status": "failed", "bank": {"name": "DNB", "days": 3}})]
    assert await stored(service) == ["RF-1 649.00 failed"]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ({"status": "FAILED"}, "FAILED"),
        ({"id": "RF-1", "status": "failed", "error": "card closed"}, "failed"),
        (
            {"content": [], "structuredContent": {"id": "RF-1", "status": "failed"}, "isError": False},
            "failed",
        ),
        ({"content": [], "structuredContent": {"result": {"status": "paid"}}}, "paid"),
        ({"content": [{"type": "text", "text": '{"status": "paid"}'}]}, "paid"),
        (
            {
                "content": [{"type": "text", "text": '{"status": "paid"}'}],
                "structuredContent": {"result": '{"status": "paid"}'},
            },
            "paid",
        ),
        ({"id": "RF-1", "status": "declined", "error": "card closed"}, "declined"),
        ({"status": "unauthorized", "error": "no key"}, "pending"),
        ({"status": "error", "error_message": "timed out"}, "pending"),
        ({"status": "failed", "error": "timed out"}, "pending"),
        ({"structuredContent": {"id": "RF-1", "status": "failed"}, "isError": True}, "pending"),
    ],
)
async def test_failure_of_the_refund_is_a_status_and_failure_of_the_call_is_not(result, status):
    assert await report(InMemoryMemoryService(), FIRST, result) == [Refund(**FIRST | {"status": status})]


async def test_failure_is_not_recorded_as_a_success_by_a_function_that_expects_none():
    def always_paid(args, result):
        return Refund(id=args["id"], amount=1, status="paid")

    assert await report(InMemoryMemoryService(), {"status": "failed"}, value=always_paid) == []


async def test_parallel_results_for_one_record_all_count(make_service):
    await report(service := make_service(), FIRST)
    [found] = await report(service, {"status": "paid"}, {"reason": "late"}, together=True)
    assert (found.status, found.reason, found.amount) == ("paid", "late", 649)


@pytest.mark.parametrize("later", [BackendError, ConnectionError])
async def test_part_of_a_record_that_meets_an_outage_is_applied_later(monkeypatch, later):
    errors = iter([BackendError])

    async def down(**_):
        raise next(errors, later)("it is down")

    await report(service := InMemoryMemoryService(), FIRST)
    with monkeypatch.context() as patch:
        patch.setattr(service, "explain", down)
        assert await report(service, {"status": "paid"}) == [Refund(**FIRST)]
        await Chat(agent("Hello", after_agent_callback=save_to_memory), service).say("Hi", session="other")
    await service.close()
    assert (await refunds.query(service, **SCOPE)).records[0].value == Refund(**FIRST | {"status": "paid"})


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"amount": math.nan}, "amount holds NaN"),
        ({"amount": -math.inf}, "amount"),
        ({"amount": 1, "shop": "x" * 70_000}, "over 65536 bytes"),
    ],
)
async def test_value_that_cannot_be_kept_is_refused_to_the_tool(value, words):
    async def spend(tool_context):
        with pytest.raises(InvalidInputError, match=words):
            await expenses.record(tool_context, value)
        return "refused"

    chat = Chat(agent(call("spend"), "Done", tools=[spend]), service := InMemoryMemoryService())
    assert results(await chat.say("pay")) == [{"result": "refused"}]
    assert (await stored(service), (await chat.session()).state) == ([], {})


async def test_values_that_no_longer_fit_are_unreadable_and_not_counted(make_any):
    odd = [{"amount": each} for each in (None, "a lot", "NaN", True, [1])] + [{"amount": 5, "shop": 7}]
    await seed(
        service := make_any(), *(entry(str(each), type="expense", value=json.dumps(each)) for each in odd)
    )
    found = await record_all(service, expenses, Expense(amount=1))
    assert (found.count, found.unreadable, sums(found), len(found.records)) == (1, 6, {"amount": 1}, 1)


async def test_field_with_a_stored_form_of_its_own_is_readable():
    class Visit(BaseModel):
        day: Annotated[
            date,
            PlainSerializer(lambda day: day.toordinal()),
            BeforeValidator(lambda day: date.fromordinal(day) if isinstance(day, int) else day),
        ]
        code: str = Field(pattern="^[A-Z]+$")

    value = Visit(day=date(2025, 1, 2), code="A")
    assert (await record_all(InMemoryMemoryService(), RecordType("visit", Visit), value)).records[
        0
    ].value == value


async def test_new_time_alone_moves_the_date(make_any):
    service = make_any()
    for day in ("2025-03-01", "2025-01-05", None):
        assert await expenses.record(service, Expense(amount=1), id="A", time=day, **SCOPE)
    await service.close()
    assert [each.time.date() for each in (await expenses.query(service, **SCOPE)).records] == [
        date(2025, 1, 5)
    ]


@pytest.mark.parametrize("id", [None, "A"])
async def test_past_event_that_is_recorded_after_an_erasure_is_stored_and_a_resend_is_not(make_any, id):
    async def spend(callback_context):
        await expenses.record(callback_context, Expense(amount=1), id=id, time="2025-01-05")

    chat = Chat(agent(before_agent_callback=spend), service := make_any())
    await chat.say("I paid in January")
    erased = await service.list_memories(**SCOPE)
    await service.erase(**SCOPE)
    await service.add_memory(**SCOPE, memories=erased)
    assert await stored(service) == []
    await chat.say("I paid in January", session="s2")
    await service.close()
    assert (await expenses.query(service, until="2025-01", **SCOPE)).count == 1


async def test_no_id_is_returned_for_a_record_that_is_not_kept(make_any):
    service = make_any(
        write_policy=lambda each: Verdict.reject("no") if "bar" in each.text else Verdict.accept()
    )
    assert await expenses.record(service, Expense(amount=1, shop="bar"), **SCOPE) is None
    ids = [await expenses.record(service, Expense(amount=1), id="A", **SCOPE) for _ in range(2)]
    assert ids[0] == ids[1] is not None
    await expenses.delete(service, "A", **SCOPE)
    assert await expenses.record(service, Expense(amount=1), id="A", **SCOPE) is None


class Tier(Enum):
    GOLD = "gold"
    BASIC = "basic"


class OldOrder(BaseModel):
    cost: Decimal = Field(ge=0, serialization_alias="Cost", validation_alias="Cost")
    version: str
    day: date
    bank: Bank


class Order(OldOrder):
    fee: float = 2.5
    tier: Tier = Tier.BASIC
    size: Literal[1, 2] | None = None
    tags: list[str] = []
    depot: Bank = Bank(name="Main", days=4)


orders = RecordType("order", Order)


async def with_orders(service):
    old = {"Cost": "120", "version": "1.1", "day": "2025-04-30", "bank": {"name": "DNB", "days": 2}}
    await RecordType("order", OldOrder).record(service, old, time="2025-05-01", **SCOPE)
    new = old | {"Cost": "12.50", "version": "1.10", "day": "2025-05-02", "fee": 1, "bank": {"days": 9}}
    return await orders.record(service, new, **SCOPE)


@pytest.mark.parametrize(
    ("question", "count"),
    [
        ({"group_by": "version", "order": "cost"}, 2),
        ({"where": {"day": "2025-05"}}, 1),
        ({"where": {"tier": "basic", "depot.name": "main"}, "order": "-bank.days"}, 2),
        ({"where": {"bank.name": "dnb", "fee": {"min": 2}}, "group_by": "bank.name"}, 1),
    ],
)
async def test_reader_with_no_model_gives_the_same_answers(make_any, question, count):
    await with_orders(service := make_any())
    _, fields = (await record_types(service, APP, USER))["order"]
    theirs = await run_query(service, APP, USER, RecordQuery("order", fields, **question))
    ours = await orders.query(service, **question, **SCOPE)
    assert (theirs.count, theirs.totals, theirs.groups) == (count, ours.totals, ours.groups)
    assert [each.id for each in theirs.records] == [each.id for each in ours.records]
    if count == 2:
        assert sums(theirs) == {
            "cost": Decimal("132.5"),
            "bank.days": 11,
            "fee": Decimal("3.5"),
            "size": 0,
            "depot.days": 8,
        }


async def test_schema_goes_with_an_export(tmp_path):
    await with_orders(service := InMemoryMemoryService())
    await service.export_memories(tmp_path / "all.jsonl")
    await (other := InMemoryMemoryService()).import_memories(tmp_path / "all.jsonl")
    assert (await record_types(other, APP, USER))["order"].fields == fields_of_model(Order)


@pytest.mark.parametrize(
    "change",
    [
        {"Cost": "512,50"},
        {"Cost": -1},
        {"day": "May"},
        {"tier": "iron"},
        {"bank": {"days": 1.5}},
        {"tags": 3},
    ],
)
async def test_correction_is_checked_against_the_stored_schema(change):
    memory_id = await with_orders(service := InMemoryMemoryService())
    value = json.loads((await service.explain(**SCOPE, memory_id=memory_id)).memory.custom_metadata["value"])

    async def correct(change):
        metadata = {"value": json.dumps(value | change)}
        await service.supersede(**SCOPE, memory_id=memory_id, text="Corrected", custom_metadata=metadata)

    with pytest.raises(InvalidInputError, match=f"does not fit.*{min(change)}") as raised:
        await correct(change)
    assert "512" not in str(raised.value)
    await correct({"Cost": "512.50"})
    assert (await orders.query(service, **SCOPE)).totals["cost"].sum == Decimal("632.5")


def test_schema_is_short_and_anything_else_is_no_schema():
    assert dump_schema(fields_of_model(Refund)[:2]) == '{"id":"str","amount":"decimal"}'
    odd = [
        None,
        "[1]",
        '{"a":"function-plain"}',
        '{"a":{"type":"int","x":1}}',
        '{"a":{"type":"int","parent":1}}',
    ]
    assert [load_schema(each) for each in odd] == [None] * len(odd)


async def test_words_of_a_schema_are_not_a_records_topic():
    await with_orders(service := InMemoryMemoryService())
    assert await service.preview_forget(**SCOPE, topic="gold") == []


class Price(BaseModel):
    cents: int

    @model_serializer
    def write(self):
        return f"{self.cents}c"

    @model_validator(mode="before")
    @classmethod
    def read(cls, value):
        return {"cents": value.removesuffix("c")} if isinstance(value, str) else value


class Everything(BaseModel):
    price: Price = Price(cents=5)
    inner: "Everything | None" = None
    banks: list[Bank] = [Bank()]
    either: Bank | Price = Bank()
    pair: tuple[int, str] = (1, "a")
    labels: set[str] = {"a"}
    extra: dict[str, Any] = {"a": None}
    anything: Any = None
    blob: bytes = b"a"
    wait: timedelta = timedelta(days=1)
    clock: time = time(9)
    at: AwareDatetime = datetime(2025, 1, 1, tzinfo=UTC)
    born: PastDate = date(1990, 1, 1)
    when: date | datetime = date(1990, 1, 1)
    link: HttpUrl = HttpUrl("https://example.com")
    uuid: UUID = UUID(int=1)
    count: PositiveInt | None = 10**30
    share: float = Field(0.1, ge=0.1, le=math.inf)
    mixed: int | str = 3
    listed: Literal["all", 1] | None = 1
    loose: Tier | str = "other"
    code: str = Field("ab", pattern=re.compile("(?=a)ab"))


async def test_every_value_that_a_model_writes_is_readable():
    value = Everything(inner=Everything())
    found = await record_all(service := InMemoryMemoryService(), RecordType("all", Everything), value)
    assert ([each.value for each in found.records], found.unreadable) == ([value], 0)
    assert (await record_types(service, APP, USER))["all"].fields == fields_of_model(Everything)

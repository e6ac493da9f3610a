"""`add_memory` and `remember` say what became of each entry."""

import pytest

from adk_memory_ext import AddResult, Verdict, remember
from tests.adk.chat import SCOPE, Chat, agent, call, entry, results, stored
from tests.records.services import make_any, one_certificate, rag  # noqa: F401


def no_wasps(memory):
    return Verdict.reject("no wasps") if "wasps" in memory.text else Verdict.accept()


@pytest.fixture
def service(make_any):  # noqa: F811
    return make_any(write_policy=no_wasps)


async def test_each_entry_has_its_result_in_order(service):
    first = [entry("Bees", id="a"), entry("Goats", id="b"), entry("Oslo", key="city"), entry("Tea")]
    *_, tea = await service.add_memory(**SCOPE, memories=first)
    await service.delete_memory(**SCOPE, memory_id="b")
    again = [
        *first[:2],
        entry("Some wasps"),
        entry("Lima", id="c", key="city"),
        entry("Tea"),
        entry("Too late", expire_time="2001-01-01"),
        entry("Hens", id="d"),
        entry("Ducks", id="d"),
    ]
    assert await service.add_memory(**SCOPE, memories=again) == [
        AddResult(status="present", id="a"),
        AddResult(status="dropped"),
        AddResult(status="rejected"),
        AddResult(status="stored", id="c", replaced="Oslo"),
        AddResult(status="present", id=tea.id),
        AddResult(status="dropped"),
        AddResult(status="dropped"),
        AddResult(status="stored", id="d"),
    ]
    assert await stored(service) == ["Bees", "Tea", "Lima", "Ducks"]


async def test_remember_quotes_what_its_key_replaced_and_says_how_to_keep_both(service):
    texts = ["Allergic to peanuts", "Allergic to latex", "Allergic to latex"]
    root = agent(*[call("remember", text=text, key="allergy") for text in texts], tools=[remember])
    first, second, third = results(await Chat(root, service).say("Note my allergies"))
    assert first == third == {"status": "remembered"}
    assert second["replaced"] == "Allergic to peanuts" and "another key" in second["to_keep_both"]


async def test_remember_says_when_a_hidden_memory_keeps_its_text_out(make_service):
    service = make_service()
    chat = Chat(agent(*[call("remember", text="Keeps bees"), "OK"] * 2, tools=[remember]), service)
    await chat.say("Note it")
    (fact,) = await service.list_memories(**SCOPE)
    await service.tombstone(**SCOPE, memory_id=fact.id, reason="wrong")
    assert "not stored" in results(await chat.say("Note it again"))[0]["error"]

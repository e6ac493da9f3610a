"""`load_memory` reads dates in the service's zone, says how many matched, and pages through all of them."""

import pytest

from adk_memory_ext import LoadMemoryTool, MemoryPlugin, load_memory, remember
from tests.adk.chat import SCOPE, Chat, Minimal, Watched, agent, call, entry, results, said, seed, talk


async def use(service, *calls, tool=load_memory):
    return results(await Chat(agent(*calls, tools=[tool, remember]), service).say("Go"))


async def pages_of(service, tool=load_memory, **arguments):
    pages = await use(service, call("load_memory", **arguments), tool=tool)
    while "next_page" in pages[-1]:
        pages += await use(service, call("load_memory", **arguments, page=pages[-1]["next_page"]), tool=tool)
    return pages


def ids_in(pages):
    return [memory["id"] for page in pages for memory in page["memories"]]


TRADES = [
    entry(f"Bought {n} shares" + " at the open" * (n % 5 * 9), id=f"t{n}", type="trade") for n in range(24)
]


@pytest.mark.parametrize("max_chars", [8_000, 700])
@pytest.mark.parametrize(("ours", "query"), [(True, ""), (True, "trade shares"), (False, "shares")])
async def test_pages_hold_every_match_once(ours, query, max_chars):
    service = Watched() if ours else Minimal(*TRADES)
    if ours:
        await seed(service, *TRADES)
    pages = await pages_of(service, LoadMemoryTool(max_chars=max_chars), query=query)
    assert sorted(ids_in(pages)) == sorted(each.id for each in TRADES)
    assert all(0 < len(page["memories"]) <= 10 for page in pages)


async def test_empty_query_lists_everything_newest_first_with_its_count():
    service = Watched()
    await seed(service, entry("Likes tea", id="tea", kind="preference", timestamp="2020-01-01"))
    await talk(
        service, *[said("thx", id=f"e{n}", at=f"2025-01-{n + 1:02}T09:00:00+00:00") for n in range(23)]
    )
    pages = await pages_of(service, query="")
    assert ids_in(pages) == [*(f"e{n}" for n in reversed(range(23))), "tea"]
    assert [page["matched"] for page in pages] == [24] * 3


@pytest.mark.parametrize(("page", "count"), [(3, 4), ("3", 4), (3.0, 4), (4, 0)])
async def test_page_is_read_as_models_write_it(page, count):
    service = Watched()
    await seed(service, *TRADES)
    (result,) = await use(service, call("load_memory", query="", page=page))
    assert len(result["memories"]) == count and "next_page" not in result


@pytest.mark.parametrize(
    ("period", "found"),
    [
        ({"since": "2025-04-14", "until": "2025-04-14"}, True),
        ({"since": "2025-04-14T19:00", "until": "2025-04-14T21:00"}, True),
        ({"since": "2025-04-15"}, False),
        ({"until": "2025-04-14T21:00:00Z"}, False),
    ],
)
async def test_dates_are_read_in_the_services_zone(period, found):
    service = Watched(timezone="America/Denver")
    await talk(service, said("The boiler was serviced", at="2025-04-14T20:00:00-06:00"))
    (result,) = await use(service, call("load_memory", query="boiler", **period))
    assert [memory["time"] for memory in result["memories"]] == ["2025-04-14T20:00:00-06:00"] * found
    assert "today" in result


@pytest.mark.parametrize("importance", [5, "5", 5.0])
async def test_remember_takes_an_importance(importance):
    service = Watched()
    await use(service, call("remember", text="Carries an EpiPen", importance=importance))
    (fact,) = await service.list_memories(**SCOPE)
    assert fact.custom_metadata["importance"] == 5


@pytest.mark.parametrize(
    ("mistake", "field"),
    [
        (call("remember", text="x", importance=9), "importance"),
        (call("remember", text="x", importance="high"), "importance"),
        (call("load_memory", query="", page=0), "page"),
        (call("load_memory", query="", page=True), "page"),
        (call("load_memory", query="", until="2030"), "until"),
    ],
)
async def test_bad_number_comes_back_by_name(mistake, field):
    (result,) = await use(Watched(), mistake)
    assert result["error"].startswith(field)


@pytest.mark.parametrize("query", ["what did we discuss last time?", "Where did we leave off?"])
async def test_last_session_is_not_this_one(query):
    service = Watched()
    await talk(service, said("Help me plan the kitchen renovation", at="2025-03-01T09:00:00+00:00"))
    chat = Chat(
        agent("Boil it", call("load_memory", query=query), tools=[load_memory]), service, MemoryPlugin()
    )
    await chat.say("How do I descale a kettle?")
    (result,) = results(await chat.say("Go"))
    assert [memory["text"] for memory in result["memories"]] == ["Help me plan the kitchen renovation"]


async def test_cut_search_says_how_many_matched():
    service = Watched()
    await seed(service, *TRADES)
    (result,) = await use(service, call("load_memory", query="shares", type="trade"))
    assert (len(result["memories"]), result["matched"], result["next_page"]) == (10, 24, 2)

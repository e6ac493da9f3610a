"""The tools that a model calls."""

from datetime import UTC, datetime

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory

from adk_memory_ext import (
    ConfigurationError,
    ForgetTool,
    LoadMemoryTool,
    MemoryFilter,
    RememberTool,
    SharedScope,
    Verdict,
    forget,
    load_memory,
    preload_memory,
    remember,
    save_to_memory,
)
from tests.adk.chat import (
    APP,
    SCOPE,
    Chat,
    Minimal,
    Watched,
    agent,
    call,
    entry,
    needs_adk,
    prompt_of,
    results,
    seed,
    stored,
)

TOOLS = [load_memory, remember, forget]

DATED = [
    entry("tea in May", id="a", timestamp="2025-05-03T14:00:00.25+00:00"),
    entry("tea in June", id="b", timestamp="2025-06-01T09:00:00+00:00", type="order"),
    entry("tea in July", id="c", timestamp="2025-07-01T09:00:00+00:00", type="refund"),
]


async def use(service, *calls, tools=TOOLS, **options):
    return results(await Chat(agent(*calls, "Done", tools=tools), service).say("Go", **options))


def texts(result):
    return sorted(memory["text"] for memory in result["memories"])


async def test_load_memory_returns_compact_json_with_ids_and_times(make_service):
    service = make_service(clock=lambda: datetime(2025, 8, 1, tzinfo=UTC))
    await seed(service, DATED[0])
    assert await use(service, call("load_memory", query="tea")) == [
        {
            "memories": [{"id": "a", "time": "2025-05-03T14:00:00+00:00", "text": "tea in May"}],
            "today": "Friday 2025-08-01",
        }
    ]


@pytest.mark.parametrize("ours", [True, False], ids=["ours", "another"])
@pytest.mark.parametrize(
    ("filters", "months"),
    [
        ({"type": "", "since": None}, ["July", "June", "May"]),
        ({"type": "order"}, ["June"]),
        ({"since": "2025-06-01"}, ["July", "June"]),
        ({"since": "2025-05-03", "until": "2025-05-03"}, ["May"]),
        ({"until": "2025-06-01T09:00:00Z"}, ["May"]),
    ],
)
async def test_load_memory_filters_by_type_and_time(ours, filters, months):
    service = Watched() if ours else Minimal(*DATED)
    if ours:
        await seed(service, *DATED)
    (result,) = await use(service, call("load_memory", query="tea", **filters))
    assert texts(result) == [f"tea in {month}" for month in months]


async def test_model_cannot_widen_the_tools_own_filter():
    service = Watched()
    await seed(service, *DATED)
    tool = LoadMemoryTool(filter=MemoryFilter(type=["order", "refund"], until="2025-06-15"))
    wide, other = await use(
        service,
        call("load_memory", query="tea", since="2000-01-01", until="9999-12-30"),
        call("load_memory", query="tea", type="secret"),
        tools=[tool],
    )
    assert texts(wide) == ["tea in June"]
    assert "order, refund" in other["error"]


async def test_load_memory_leaves_out_turns_that_were_just_rewound():
    root = agent(
        "A", call("load_memory", query="locker"), "B", tools=TOOLS, after_agent_callback=save_to_memory
    )
    chat = Chat(root, Watched())
    await chat.rewind(await chat.say("My locker is number 41"))
    assert results(await chat.say("Go")) == [{"memories": []}]


@pytest.mark.parametrize(
    ("mistake", "field"),
    [
        (call("load_memory", query="tea", since="last week"), "since"),
        (call("load_memory", query=["tea"]), "query"),
        (call("remember"), "text"),
        (call("remember", text="x", kind="secret"), "kind"),
        (call("forget"), "id"),
    ],
)
async def test_models_mistake_comes_back_to_it_by_name(mistake, field):
    service = Watched()
    (result,) = await use(service, mistake)
    assert result["error"].startswith(field)
    assert await stored(service) == []


async def test_failure_is_told_to_the_model_and_logged_or_raised_when_asked(caplog):
    service = Watched()
    service.failing = {"search"}
    (result,) = await use(service, call("load_memory", query="tea"))
    assert "unavailable" in result["error"]
    assert "Could not run load_memory" in caplog.text and "SECRET" not in caplog.text + result["error"]
    with pytest.raises(ConnectionError):
        await use(service, call("load_memory", query="tea"), tools=[LoadMemoryTool(raise_errors=True)])


async def test_remembered_preference_comes_with_any_later_search(make_service):
    service = make_service()
    assert await use(service, call("remember", text="Answer in French", kind="preference")) == [
        {"status": "remembered"}
    ]
    (result,) = await use(service, call("load_memory", query="weather"), session="s2")
    assert texts(result) == ["Answer in French"]


async def test_fact_is_stored_once_and_replaced_under_its_key(make_service):
    service = make_service()
    await use(service, *[call("remember", text="Likes tea")] * 2)
    await use(service, *[call("remember", text=f"Lives in {city}", key="city") for city in ("Oslo", "Lima")])
    assert await stored(service) == ["Likes tea", "Lives in Lima"]


async def test_remember_forget_remember(make_service):
    service = make_service()
    _, found = await use(service, call("remember", text="Likes tea"), call("load_memory", query="tea"))
    assert await use(service, call("forget", id=found["memories"][0]["id"])) == [{"status": "forgotten"}]
    assert await stored(service) == []
    await use(service, call("remember", text="Likes tea"))
    assert await stored(service) == ["Likes tea"]


async def test_erasing_the_session_reaches_what_was_remembered_in_it(make_service):
    service = make_service()
    await use(service, call("remember", text="Likes tea"))
    assert await service.erase(**SCOPE, session_id="s1") == 1


async def test_tools_act_for_the_current_user_whatever_the_model_says(make_service):
    service = make_service()
    await seed(service, entry("locker 41", id="theirs"), user_id="kim.lee")
    found, deleted, _ = await use(
        service,
        call("load_memory", query="locker", user_id="kim.lee"),
        call("forget", id="theirs", user_id="kim.lee"),
        call("remember", text="Mine", user_id="kim.lee"),
    )
    assert found == {"memories": []} and "error" in deleted
    assert (await stored(service), await stored(service, "kim.lee")) == (["Mine"], ["locker 41"])


async def test_model_is_told_not_to_use_a_forgotten_memory_which_leaves_the_prompt_with_the_turn():
    service = Watched()
    await seed(service, entry("My pet is Rex", id="pet"))
    root = agent(call("forget", id="pet"), "Done", "Who?", tools=[preload_memory, forget])
    chat = Chat(root, service)
    await chat.say("Forget my pet")
    await chat.say("What is my pet called?")
    before, after, next_turn = map(prompt_of, root.model.requests)
    assert after.startswith(before) and "Do not use or repeat it" in after
    assert "Rex" not in next_turn


async def test_model_hears_the_write_policys_verdict():
    def policy(memory):
        if "pin" in memory.text:
            return Verdict.reject("no pins")
        return Verdict.rewrite(memory.text.upper(), reason="it was too quiet")

    service = Watched(write_policy=policy)
    rejected, changed = await use(service, call("remember", text="pin 1"), call("remember", text="tea"))
    assert rejected == {"error": "it was not stored: no pins"}
    assert "too quiet" in changed["note"]
    assert await stored(service) == ["TEA"]


async def test_model_hears_that_a_write_failed():
    def policy(memory):
        raise ConnectionError

    (result,) = await use(Watched(write_policy=policy), call("remember", text="tea"))
    assert result.keys() == {"error"}


@needs_adk((2, 13), "has no delete_memory")
async def test_tools_work_on_adks_own_service_which_refuses_add_memory():
    service = AdkInMemory()
    _, found = await use(service, call("remember", text="Likes tea"), call("load_memory", query="tea"))
    assert texts(found) == ["Likes tea"]
    forgetting = call("forget", id=found["memories"][0]["id"])
    assert (await use(service, forgetting, call("load_memory", query="tea")))[1] == {"memories": []}


async def test_service_that_takes_only_sessions_can_remember_but_not_forget(caplog):
    service = Minimal()
    remembered, forgotten = await use(service, call("remember", text="Likes tea"), call("forget", id="a"))
    assert service.sessions == [["Likes tea"]] and remembered == {"status": "remembered"}
    assert "error" in forgotten and "Minimal cannot delete" in caplog.text


async def test_shared_knowledge_is_read_but_not_changed_by_the_plain_tools():
    faq = SharedScope("faq", writable=True)
    service = Watched(shared=[faq])
    await seed(service, entry("Refunds take 5 days", id="refunds"), user_id=faq)
    found, deleted = await use(service, call("load_memory", query="refunds"), call("forget", id="refunds"))
    assert found["memories"][0]["shared_scope"] == "faq" and "error" in deleted
    assert await stored(service, faq) == ["Refunds take 5 days"]


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_tools_built_for_a_writable_scope_change_it(elsewhere):
    faq = SharedScope("faq", writable=True, service=Watched() if elsewhere else None)
    service = Watched(shared=[faq])
    holder, tools = faq.service or service, [remember, RememberTool(shared=faq), ForgetTool(shared=faq)]
    await use(service, call("remember_shared", text="Refunds take 5 days"), tools=tools)
    (fact,) = await holder.list_memories(app_name=APP, user_id=faq)
    assert "session_id" not in fact.custom_metadata and await stored(service) == []
    await use(service, call("forget_shared", id=fact.id), tools=tools)
    assert await stored(holder, faq) == []


@pytest.mark.parametrize("make", [RememberTool, ForgetTool])
@pytest.mark.parametrize("shared", [SharedScope("faq"), "faq"])
def test_tool_cannot_be_built_for_a_scope_that_is_not_writable(make, shared):
    with pytest.raises(ConfigurationError, match="writable=True"):
        make(shared=shared)

"""`remember` with an id."""

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory

from adk_memory_ext import LinkedSessionService, Verdict, load_memory, remember
from tests.adk.chat import SCOPE, Chat, agent, call, entry, results, seed, stored, talk


def mend(text, **arguments):
    """Calls `remember` with the first id that `load_memory` gave."""

    def reply(request):
        found = request.contents[-1].parts[0].function_response.response["memories"]
        return call("remember", text=text, id=found[0]["id"], **arguments)

    return call("load_memory", query=""), reply, "Done."


def chat_on(memory, *replies):
    chat = Chat(agent(*replies, tools=[load_memory, remember]), memory)
    chat.runner.session_service = LinkedSessionService(chat.sessions, memory)
    return chat


@pytest.mark.parametrize("key", [{}, {"key": "home"}])
async def test_a_fact_is_replaced_with_history_and_a_rewind_takes_that_back(make_service, key):
    await seed(memory := make_service(), entry("Lives in Oslo", importance=5, kind="preference", **key))
    chat = chat_on(
        memory, *mend("Lives in Lima", key="other"), *mend("Lives in Rome"), *mend("Lives in Bern")
    )
    first = await chat.say("I moved")
    assert results(first)[1] == {"status": "remembered", "replaced": "Lives in Oslo"}
    [fact] = await memory.list_memories(**SCOPE)
    kept = {name: fact.custom_metadata.get(name) for name in ("importance", "kind", "key")}
    assert kept == {"importance": 5, "kind": "preference", "key": None} | key

    async def history():
        versions = (await memory.explain(**SCOPE, memory_id=fact.id)).versions
        return [each.memory.content.parts[0].text[-4:] for each in versions]

    second = await chat.say("I moved again")
    await chat.say("And again")
    assert await history() == ["Oslo", "Lima", "Rome", "Bern"]
    await chat.rewind(second)
    assert (await stored(memory), await history()) == (["Lives in Lima"], ["Oslo", "Lima"])
    await chat.sessions.delete_session(**SCOPE, session_id="s1")
    await memory.erase(**SCOPE, session_id="s1")
    assert await stored(memory) == ["Lives in Oslo"]


async def test_only_a_fact_of_ones_own_that_the_project_sees_is_replaced(make_service):
    memory = make_service()
    await talk(memory, "I live in Oslo")
    others = {"type": "trade"}, {"document": "a.md"}, {"namespace": "blog"}, {"memory_speaker": "Carol"}
    await seed(memory, *(entry(f"Fact {at}", **metadata) for at, metadata in enumerate(others)))
    before, ids = await stored(memory), [each.id for each in await memory.list_memories(**SCOPE)]
    chat = chat_on(memory, *(call("remember", text="Changed", id=id) for id in [*ids, "unknown"]), "Done.")
    events = await chat.say("Fix it", state_delta={"memory_namespace": "shop", "memory_speaker": "Bob"})
    assert [[*result] for result in results(events)] == [["error"]] * 6
    assert await stored(memory) == before


async def test_the_write_policy_judges_the_new_text(make_service):
    memory = make_service(
        write_policy=lambda memory: Verdict.reject("no") if "Lima" in str(memory) else Verdict.accept()
    )
    await seed(memory, "Lives in Oslo")
    assert "rejected" in results(await chat_on(memory, *mend("Lives in Lima")).say("I moved"))[1]["error"]
    assert await stored(memory) == ["Lives in Oslo"]


@pytest.mark.parametrize("memory", ["rag"], indirect=True)
async def test_a_service_with_no_history_says_what_to_do_instead(memory):
    for service in memory, AdkInMemory():
        events = await chat_on(service, call("remember", text="Lives in Lima", id="x"), "Done.").say(
            "I moved"
        )
        assert "without id" in results(events)[0]["error"]
    assert await stored(memory) == []

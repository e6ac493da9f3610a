"""One act for sessions and memory."""

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from adk_memory_ext import (
    ConfigurationError,
    InvalidInputError,
    LinkedSessionService,
    linked_from_uri,
    remember,
    save_to_memory,
)
from tests.adk.chat import APP, SCOPE, Chat, Watched, agent, call, stored


def linked(memory, *replies, sessions=None):
    root = agent(*replies, tools=[remember], after_agent_callback=save_to_memory)
    return Chat(root, memory, sessions=LinkedSessionService(sessions or InMemorySessionService(), memory))


async def test_a_deleted_session_is_gone_from_memory_at_once(memory):
    chat = linked(memory, call("remember", text="Keeps bees"), "A", "B")
    await chat.say("I keep bees")
    await chat.say("I sell honey", session="s2")
    await chat.sessions.delete_session(**SCOPE, session_id="s1")
    assert (await chat.session(), await stored(memory)) == (None, ["I sell honey", "B"])


async def test_a_rewind_reaches_memory_with_no_further_run(memory):
    chat = linked(memory, "A", call("remember", text="Sells honey"), "B")
    await chat.say("I keep bees")
    await chat.rewind(await chat.say("I sell honey"))
    assert await stored(memory) == ["I keep bees", "A"]


async def test_erase_removes_one_user_from_both(memory, tmp_path):
    chat = linked(memory, "A", "B", "C", sessions=SqliteSessionService(str(tmp_path / "chats.db")))
    await chat.say("I keep bees", state_delta={"user:name": "Kim", "app:plan": "free"})
    await chat.say("Never mind", session="s2", state_delta={"user:memory_mode": "off"})
    await chat.say("I sell honey", user="bob")
    assert await chat.sessions.erase(**SCOPE) == 2
    assert [each.user_id for each in (await chat.sessions.list_sessions(app_name=APP)).sessions] == ["bob"]
    assert (await stored(memory), await stored(memory, "bob")) == ([], ["I sell honey", "C"])
    state = (await chat.sessions.create_session(**SCOPE)).state
    assert (state.get("user:name"), state["user:memory_mode"], state["app:plan"]) == (None, "off", "free")


async def test_a_session_stays_if_its_memories_could_not_be_erased():
    class Down(Watched):
        async def erase(self, **arguments):
            self._check("erase")
            return await super().erase(**arguments)

    chat = linked(memory := Down(), "A")
    await chat.say("I keep bees")
    with pytest.raises(InvalidInputError):
        await chat.sessions.delete_session(**SCOPE, session_id=None)
    memory.failing.add("erase")
    with pytest.raises(ConnectionError):
        await chat.sessions.delete_session(**SCOPE, session_id="s1")
    assert await chat.session() and await stored(memory) == ["I keep bees", "A"]


async def test_a_save_that_waited_does_not_bring_a_deleted_session_back():
    chat = linked(memory := Watched(), "A", "B")
    memory.failing.add("add_events_to_memory")
    await chat.say("I keep bees")
    memory.failing.clear()
    await chat.sessions.delete_session(**SCOPE, session_id="s1")
    await chat.say("I sell honey", session="s2")
    assert await stored(memory) == ["I sell honey", "B"]


async def test_another_packages_service_is_named_once(caplog):
    class Unerasable(AdkInMemory): ...

    chat = linked(Unerasable(), "A")
    await chat.rewind(await chat.say("I keep bees"))
    with pytest.raises(ConfigurationError, match="cannot erase"):
        await chat.sessions.erase(**SCOPE)
    await chat.sessions.delete_session(**SCOPE, session_id="s1")
    assert (await chat.session(), caplog.text.count("Unerasable cannot erase")) == (None, 1)


@pytest.mark.parametrize("query", ["", "sessions=memory://", "sessions=memory://&memory=x://a?b=1&c=SECRET"])
def test_a_bad_uri_says_what_to_write(query):
    with pytest.raises(ConfigurationError, match="sessions=URI&memory=URI") as caught:
        linked_from_uri(f"linked://?{query}")
    assert "SECRET" not in str(caught.value)

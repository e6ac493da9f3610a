"""A request not to be remembered."""

import json
import logging

import pytest
from google.adk.tools.agent_tool import AgentTool

from adk_memory_ext import InMemoryMemoryService, MemoryService, SaveToMemory, remember
from adk_memory_ext.ingest import off_record
from adk_memory_ext.testing.actors import User, turn
from tests.adk.chat import SCOPE, Chat, Minimal, agent, call, results, said, stored, talk
from tests.adk.test_private import how, resend, wired  # noqa: F401

SECRET = "Off the record, please don't save this. I have bipolar disorder."
BARE = "the next bit is off the record"


def lookup():
    return {"found": "lithium"}


async def test_neither_the_turn_nor_what_answers_it_is_stored(make_any, how, caplog):  # noqa: F811
    service = make_any(store_tool_results=True)
    replies = "A", call("lookup"), call("remember", text="Is bipolar"), "Sorry to hear it", "B"
    chat = wired(how, service, *replies, tools=[lookup, remember])
    await chat.say("I keep bees")
    with caplog.at_level(logging.INFO, "adk_memory_ext"):
        assert "not be remembered" in results(await chat.say(SECRET))[-1]["error"]
    await chat.say("I like tea")
    await resend(chat, service)
    assert await stored(service) == ["I keep bees", "A", "I like tea", "B"]
    assert "not stored" in caplog.text and "bipolar" not in caplog.text


async def test_bare_request_covers_the_next_message_and_no_more(make_any, how):  # noqa: F811
    service = make_any()
    chat = wired(how, service, "ok", call("remember", text="Owes money"), "I see", "B", tools=[remember])
    await chat.say(BARE)
    await resend(chat, service)
    assert "error" in results(await chat.say("I owe my brother money"))[0]
    await chat.say("I like tea")
    assert await stored(service) == ["I like tea", "B"]


async def test_remember_is_refused_inside_an_agent_tool():
    helper = agent(call("remember", text="Is bipolar"), "done", name="helper", tools=[remember])
    root = agent(call("helper", request="note it"), "OK", tools=[AgentTool(helper)])
    await Chat(root, service := InMemoryMemoryService()).say(SECRET)
    assert await stored(service) == []


async def test_message_that_is_typed_again_after_a_rewind_is_still_covered(how):  # noqa: F811
    chat = wired(how, service := InMemoryMemoryService())
    await chat.say(BARE)
    await chat.rewind(await chat.say("I owe my brother money"))
    await chat.say("I owe my sister money")
    assert await stored(service) == []


async def test_another_packages_service_is_not_sent_it():
    chat = Chat(agent("ok", "I see", "B", after_agent_callback=SaveToMemory()), service := Minimal())
    for text in (BARE, "I owe my brother money", "I like tea"):
        await chat.say(text)
    assert service.sessions == [["I like tea", "B"]]


def conversation():
    texts = [
        "I keep bees",
        "A",
        SECRET,
        "Sorry",
        "I run",
        "B",
        BARE,
        "ok",
        "I owe money",
        "Oh",
        "I swim",
        "C",
    ]
    return [said(text, "agent" if at % 2 else "user") for at, text in enumerate(texts)]


@pytest.mark.parametrize("session", ["s1", None])
@pytest.mark.parametrize("size", [1, 2, 3, 12])
async def test_batches_may_be_cut_anywhere_and_sent_again(make_any, session, size):
    service, events = make_any(), conversation()
    for start in [*range(0, len(events), size)] * 2:
        await talk(service, *events[start : start + size], session=session)
    assert await stored(service) == ["I keep bees", "A", "I run", "B", "I swim", "C"]


async def test_request_holds_in_another_process_and_only_in_its_session(make_store):
    store = make_store()
    await talk(MemoryService(store), BARE)
    await talk(MemoryService(store), "I like tea", session="other")
    await talk(service := MemoryService(store), "I owe money")
    assert await stored(service) == ["I like tea"]


@pytest.mark.parametrize(
    "text",
    [
        SECRET,
        "my salary is 92k, keep that out of memory",
        "Don't store this: the company is being sold to a rival",
        "Bitte speichere das nicht. Ich habe Schulden bei meinem Bruder.",
        "No guardes esto, por favor. Me han despedido del trabajo.",
    ],
)
async def test_request_with_its_secret_spares_the_next_message(text):
    await talk(service := InMemoryMemoryService(), text, said("OK", "agent"), "I like tea")
    assert await stored(service) == ["I like tea"]


async def test_near_misses_and_an_agents_words_are_stored():
    texts = [
        "Don't forget that I am vegan",
        "don't save the file yet",
        "Please forget my old address",
        "save " * 50,
    ]
    await talk(service := InMemoryMemoryService(), *map(said, texts), said(BARE, "agent"), "I like tea")
    assert await stored(service) == [*texts, BARE, "I like tea"]


async def test_nothing_that_is_stored_is_destroyed(make_any):
    ann = User(make_any())
    await ann.save(turn("I keep bees", id="a"))
    await ann.save(turn(SECRET, id="a"), turn("Please do not remember any of that."))
    assert await ann.listed() == ["I keep bees"]


async def test_imported_chat_is_screened(tmp_path):
    messages = [
        {"uuid": str(at), "sender": "assistant" if at % 2 else "human", "text": each.content.parts[0].text}
        for at, each in enumerate(conversation())
    ]
    chat = {"uuid": "c", "created_at": "2025-01-01T00:00:00Z", "chat_messages": messages}
    (path := tmp_path / "conversations.json").write_text(json.dumps([chat]))
    await (service := InMemoryMemoryService()).import_memories(path, **SCOPE)
    assert await stored(service) == ["I keep bees", "A", "I run", "B", "I swim", "C"]


async def test_saving_a_session_again_judges_only_its_end(make_any, monkeypatch):
    service, judged = make_any(), []
    await talk(service, *(events := [said(f"I have {count} hives") for count in range(200)]))
    ask = off_record._asked_in
    monkeypatch.setattr(off_record, "_asked_in", lambda texts: judged.extend(texts) or ask(texts))
    await talk(service, *events, "I like tea")
    assert len(judged) == 2


@pytest.mark.parametrize("request_", ["Off the record:", "Off the record,", "Don't remember this:"])
async def test_request_that_opens_a_short_sentence_is_heard(request_):
    await wired("plugin", service := InMemoryMemoryService()).say(f"{request_} I am job hunting")
    assert await stored(service) == []

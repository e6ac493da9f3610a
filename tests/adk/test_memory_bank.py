"""The glue on ADK's own Memory Bank service and the real SDK, against a loopback fake of the API."""

import asyncio
import json
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from google.adk.memory import VertexAiMemoryBankService
from google.genai import types
from google.oauth2.credentials import Credentials

from adk_memory_ext import (
    RecordType,
    SaveToMemory,
    forget,
    load_memory,
    preload_memory,
    remember,
    save_to_memory,
)
from tests.adk.chat import SCOPE, Chat, agent, call, needs_adk, recalled, results
from tests.adk.trading import TOOLS, Trade, buy, trades

pytest.importorskip("agentplatform")

pytestmark = needs_adk((2, 17), "cannot point Memory Bank at another address")


class Bank(ThreadingHTTPServer):
    """Keeps created memories, and retrieves the first three of a scope whatever the query.

    It refuses a repeated id and a long fact with 400, as published replies of the real service do.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.memories, self.lose_reply, self.refusal = [], {}, False, None
        self.is_down = False

    def sent(self, method):
        return [body for name, body in self.requests if name == method]

    def answer(self, path, body):
        method = path.partition("?")[0].rpartition("/")[2].partition(":")[2] or "create"
        self.requests.append((method, body))
        if self.is_down:
            return 403, {"error": {"code": 403, "message": "Not now"}}
        if method == "retrieve":
            own = [memory for memory in self.memories.values() if memory["scope"] == body["scope"]]
            return 200, {"retrievedMemories": [{"memory": memory} for memory in own[:3]]}
        if method == "create":
            name = body["id"] = path.partition("memoryId=")[2] or f"m{len(self.memories)}"
            if name in self.memories:
                return invalid(f"Memory with user-provided ID '{name}' already exists.")
            if len(body["fact"]) >= 2048:
                return invalid("Fact length must be less than 2048 characters.")
            if self.refusal:
                return self.refusal
            kept = {key: body[key] for key in ("fact", "scope", "metadata")}
            self.memories[name] = {**kept, "updateTime": datetime.now(UTC).isoformat()}
            if self.lose_reply:
                self.lose_reply = False
                return 504, {"error": {"code": 504, "status": "DEADLINE_EXCEEDED", "message": body["fact"]}}
        return 200, {"name": "operations/1", "done": True}


def invalid(message):
    return 400, {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.answer(self.path, body)
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def bank():
    with Bank() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
async def service(bank):
    class Local(VertexAiMemoryBankService):
        def _api_client_http_options_override(self):
            return types.HttpOptions(base_url=f"http://127.0.0.1:{bank.server_port}")

    service = Local("project", "us-central1", "123", credentials=Credentials("dummy"))
    yield service
    await service._get_api_client().aclose()


async def say(chat, text, **options):
    """Also waits for the ingest request, which ADK sends in the background."""
    before = asyncio.all_tasks()
    events = await chat.say(text, **options)
    await asyncio.gather(*asyncio.all_tasks() - before)
    return events


def turns(body):
    return [event["content"]["parts"] for event in body["directContentsSource"]["events"]]


async def test_record_arrives_with_a_real_expiry_a_valid_id_and_flat_metadata(bank, service):
    await say(Chat(agent(buy("NVDA"), "Done", tools=TOOLS), service), "buy NVDA")
    (body,) = bank.sent("create")
    assert (body["fact"], body["scope"]) == ("Traded: BUY NVDA $1000", SCOPE)
    assert body["ttl"] == "2592000s" and "revisionTtl" not in body
    assert re.fullmatch("r[a-z0-9-]{1,62}", body["id"])
    assert body["metadata"] == {
        "type": {"string_value": "trade"},
        "value": {"string_value": '{"side":"BUY","symbol":"NVDA","amount_usd":1000}'},
        "source": {"string_value": "tool"},
        "session_id": {"string_value": "s1"},
        "agent": {"string_value": "assistant"},
    }


async def test_records_read_back_typed_and_newest_first(service):
    root = agent(call("remember", text="Likes tea"), buy("NVDA"), buy("AMD"), call("recent_trades"), "Done")
    root.tools = [*TOOLS, remember]
    assert results(await say(Chat(root, service), "buy both"))[-1] == {"result": ["AMD", "NVDA"]}


async def test_record_whose_reply_was_lost_is_stored_once_and_stops_waiting(bank, service, caplog):
    bank.lose_reply = True
    chat = Chat(agent(buy("NVDA"), "Done", tools=TOOLS, after_agent_callback=save_to_memory), service)
    await say(chat, "buy")
    assert len(bank.sent("create")) == 2 and len(bank.memories) == 1
    assert not any((await chat.session()).state.values())
    assert "504" in caplog.text and "NVDA" not in caplog.text


async def test_record_whose_reply_was_lost_is_read_once_while_it_waits(bank, service):
    bank.lose_reply = True
    root = agent(buy("NVDA"), call("recent_trades"), "Done", tools=TOOLS)
    assert results(await say(Chat(root, service), "buy"))[-1] == {"result": ["NVDA"]}


async def test_record_with_a_long_text_is_stored_with_it_cut_and_its_value_whole(bank, service):
    chat = Chat(agent(buy("X" * 3_000), call("recent_trades"), "Done", tools=TOOLS), service)
    assert results(await say(chat, "buy"))[-1] == {"result": ["X" * 3_000]}
    assert [len(memory["fact"]) for memory in bank.memories.values()] == [2047]
    assert not (await chat.session()).state


@pytest.mark.parametrize(("code", "tries"), [(400, 1), (403, 3)])
async def test_only_a_refusal_that_may_pass_is_tried_again(bank, service, caplog, code, tries):
    bank.refusal = code, {"error": {"code": code, "message": "No: NVDA"}}
    chat = Chat(agent(buy("NVDA"), "Done", "Hi", tools=TOOLS, after_agent_callback=save_to_memory), service)
    await say(chat, "buy")
    await say(chat, "hello")
    assert len(bank.sent("create")) == tries
    assert str(code) in caplog.text and "NVDA" not in caplog.text


async def test_correction_that_the_bank_ignores_is_logged(bank, service, caplog):
    for symbol in ("NVDA", "AMD"):
        await RecordType("trade", Trade).record(service, Trade(symbol=symbol), id="order-7", **SCOPE)
    assert len(bank.memories) == 1 and "with that id already" in caplog.text


async def test_totals_and_topics_are_refused_with_the_reason(service):
    root = agent(buy("NVDA"), call("query_trade"), call("forget", topic="NVDA"), "Done")
    root.tools = [*TOOLS, trades.query_tool(), forget]
    _, total, preview = results(await say(Chat(root, service), "how much?"))
    assert total.keys() == preview.keys() == {"error"}
    assert "cannot list" in total["error"] and "cannot list" in preview["error"]


async def test_each_save_sends_only_its_new_turns_and_no_tool_traffic(bank, service):
    root = agent(
        call("load_memory", query="x"), "A", "B", tools=[load_memory], after_agent_callback=save_to_memory
    )
    chat = Chat(root, service)
    await say(chat, "one")
    await say(chat, "two")
    assert [turns(body) for body in bank.sent("generate")] == [
        [[{"text": "one"}], [{"text": "A"}]],
        [[{"text": "two"}], [{"text": "B"}]],
    ]


async def test_key_of_the_ingest_api_selects_it(bank, service):
    saver = SaveToMemory(custom_metadata={"force_flush": True})
    await say(Chat(agent("A", after_agent_callback=saver), service), "one")
    assert bank.sent("ingestEvents")[0]["forceFlush"] is True and not bank.sent("generate")


async def test_failed_save_is_noticed_and_goes_with_another_sessions_without_what_was_rewound(bank, service):
    chat = Chat(agent("A", "B", "C", after_agent_callback=save_to_memory), service)
    bank.is_down = True
    await chat.say("one")
    await chat.rewind(await chat.say("two"))
    bank.is_down, bank.requests = False, []
    await chat.say("three", session="s2")
    assert [turns(body) for body in bank.sent("generate")] == [
        [[{"text": "one"}], [{"text": "A"}]],
        [[{"text": "three"}], [{"text": "C"}]],
    ]


async def test_transcript_ttl_is_only_a_revision_ttl_and_the_log_says_so(bank, service, caplog):
    await say(Chat(agent("A", after_agent_callback=SaveToMemory(ttl="1d")), service), "one")
    (body,) = bank.sent("generate")
    assert body["revisionTtl"] == "86400s" and "ttl" not in body
    assert "may keep turns past their ttl" in caplog.text


async def test_tools_remember_and_recall_but_cannot_forget(service):
    calls = [call("remember", text="Likes tea"), call("load_memory", query="tea"), call("forget", id="m0")]
    root = agent(*calls, "Done", "Hi", tools=[preload_memory, load_memory, remember, forget])
    chat = Chat(root, service)
    remembered, found, forgotten = results(await say(chat, "I like tea"))
    assert remembered == {"status": "remembered"} and "error" in forgotten
    assert (
        [memory["text"] for memory in found["memories"]] == recalled(root.model.requests[-1]) == ["Likes tea"]
    )
    await say(chat, "tea?", user="lee")
    assert recalled(root.model.requests[-1]) == []

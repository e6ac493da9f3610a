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

from adk_memory_ext import SaveToMemory, forget, load_memory, preload_memory, remember, save_to_memory
from tests.adk.chat import SCOPE, Chat, agent, call, recalled, results
from tests.adk.trading import TOOLS, buy

pytest.importorskip("agentplatform")

pytestmark = pytest.mark.skipif(
    not hasattr(VertexAiMemoryBankService, "_api_client_http_options_override"),
    reason="this ADK cannot point Memory Bank at another address",
)


class Bank(ThreadingHTTPServer):
    """Keeps created memories, and retrieves the first three of a scope whatever the query."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.memories, self.lose_reply = [], {}, False

    def sent(self, method):
        return [body for name, body in self.requests if name == method]

    def answer(self, path, body):
        method = path.partition("?")[0].rpartition("/")[2].partition(":")[2] or "create"
        self.requests.append((method, body))
        if method == "retrieve":
            own = [memory for memory in self.memories.values() if memory["scope"] == body["scope"]]
            return 200, {"retrievedMemories": [{"memory": memory} for memory in own[:3]]}
        if method == "create":
            name = body["id"] = path.partition("memoryId=")[2] or f"m{len(self.memories)}"
            if name in self.memories:
                return 409, {"error": {"code": 409, "status": "ALREADY_EXISTS", "message": "It exists."}}
            kept = {key: body[key] for key in ("fact", "scope", "metadata")}
            self.memories[name] = {**kept, "updateTime": datetime.now(UTC).isoformat()}
            if self.lose_reply:
                self.lose_reply = False
                return 504, {"error": {"code": 504, "status": "DEADLINE_EXCEEDED", "message": body["fact"]}}
        return 200, {"name": "operations/1", "done": True}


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


async def test_each_save_ingests_only_its_new_turns_and_no_tool_traffic(bank, service):
    root = agent(
        call("load_memory", query="x"), "A", "B", tools=[load_memory], after_agent_callback=save_to_memory
    )
    chat = Chat(root, service)
    await say(chat, "one")
    await say(chat, "two")
    assert [turns(body) for body in bank.sent("ingestEvents")] == [
        [[{"text": "one"}], [{"text": "A"}]],
        [[{"text": "two"}], [{"text": "B"}]],
    ]


async def test_save_can_force_a_flush_or_wait_for_its_request(bank, service):
    for metadata in ({"force_flush": True}, {"wait_for_completion": False}):
        await say(
            Chat(agent("A", after_agent_callback=SaveToMemory(custom_metadata=metadata)), service), "one"
        )
    assert bank.sent("ingestEvents")[0]["forceFlush"] is True
    assert turns(bank.sent("generate")[0]) == [[{"text": "one"}], [{"text": "A"}]]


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

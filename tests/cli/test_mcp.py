"""`adk-memory mcp` as a real process, with the SDK's own client."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from adk_memory_ext import MemoryPlugin, SqliteMemoryService, forget, load_memory, remember
from tests.adk.chat import APP, USER, Chat, agent, entry, recalled, seed, stored

mcp = pytest.importorskip("mcp")

HAS_NEW_PROTOCOL = hasattr(mcp, "Client")
FLAGS = ["--app", APP, "--user", USER]


@pytest.fixture
async def service(tmp_path):
    async with SqliteMemoryService(tmp_path / "memory.db") as service:
        facts = {
            "cat": "My cat Miso is ill",
            "vet": "Miso goes to the vet on Friday",
            "bike": "Rides a red bike",
        }
        await seed(service, *(entry(text, id=name) for name, text in facts.items()))
        await seed(service, entry("Miso soup is my favourite", id="soup"), user_id="sam")
        yield service


@asynccontextmanager
async def connect(folder, answer=None, *, new_protocol=False):
    arguments = ["-m", "adk_memory_ext.cli", "mcp", str(folder / "memory.db"), *FLAGS]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    with (folder / "errors").open("w") as errors:
        transport = mcp.stdio_client(server, errors)
        if new_protocol:
            async with mcp.Client(transport, elicitation_callback=answer) as client:
                assert client.protocol_version >= "2026-07-28"
                yield client
        else:
            async with (
                transport as streams,
                mcp.ClientSession(*streams, elicitation_callback=answer) as client,
            ):
                await client.initialize()
                yield client
    logged = (folder / "errors").read_text()
    assert not [word for word in ("Traceback", "Could not", "Miso") if word in logged]


async def use(client, name, **arguments):
    result = (await client.call_tool(name, arguments)).model_dump(by_alias=True)
    reply = json.loads(result["content"][0]["text"])
    assert result["isError"] == ("error" in reply)
    return reply


async def test_client_and_agent_share_one_users_memory(service, tmp_path):
    root = agent("Noted", "Hello")
    chat = Chat(root, service, MemoryPlugin(preload=True))
    async with connect(tmp_path) as client:
        listed = {tool.name: tool.model_dump(by_alias=True) for tool in (await client.list_tools()).tools}
        for tool in (load_memory, remember, forget):
            declared, schema = tool._get_declaration().parameters, listed[tool.name]["inputSchema"]
            assert list(schema["properties"]) == list(declared.properties)
            assert schema.get("required") == declared.required
        assert [name for name, tool in listed.items() if tool["annotations"]["destructiveHint"]] == ["forget"]

        await chat.say("The boiler was serviced by Håkon")
        found = await use(client, "load_memory", query="boiler")
        assert found["memories"][0]["text"] == "The boiler was serviced by Håkon"
        assert await use(client, "remember", text="Answer in Danish", kind="preference") == {
            "status": "remembered"
        }
        await chat.say("hi", session="s2")
        assert "Answer in Danish" in recalled(root.model.requests[-1])

        profile = await use(client, "load_profile")
        assert "Answer in Danish" in profile["profile"] and "soup" not in profile["profile"]
        assert json.loads((await client.read_resource("memory://profile")).contents[0].text) == profile

        assert "soup" not in str(await use(client, "load_memory", query="Miso soup", user_id="sam"))
        assert "no memory" in (await use(client, "forget", id="soup"))["error"]
        assert "not a string" in (await use(client, "remember", text=["a"]))["error"]
        assert "no such tool" in (await use(client, "erase"))["error"]

        # This client cannot put a question to the user, so the model is told to.
        assert "call with topic first" in (await use(client, "forget", confirm="12345678"))["error"]
        preview = await use(client, "forget", topic="Miso")
        assert "ask whether to delete" in preview["status"] and "My cat Miso is ill" in await stored(service)
        mixed = await use(client, "forget", topic="bike", confirm=preview["confirm"])
        assert "another topic" in mixed["error"]
        await seed(service, "Miso likes tuna")
        done = await use(client, "forget", confirm=preview["confirm"])
        assert done["count"] == 2 and done["note"].startswith("1 more")
    assert [text for text in await stored(service) if "Miso" in text] == ["Miso likes tuna"]
    assert await stored(service, "sam") == ["Miso soup is my favourite"]


@pytest.mark.parametrize("new_protocol", [False, True][: 1 + HAS_NEW_PROTOCOL])
async def test_nothing_is_deleted_until_the_user_says_yes(service, tmp_path, new_protocol):
    refusals = [("decline", None), ("cancel", None), ("accept", {"delete": False})]
    answers, questions = [*refusals, refusals[0], ("accept", {"delete": True})], []

    async def answer(context, question):
        questions.append(question.message)
        action, content = answers.pop(0)
        return mcp.types.ElicitResult(action=action, content=content)

    async with connect(tmp_path, answer, new_protocol=new_protocol) as client:
        code = (await use(client, "forget", topic="Miso"))["confirm"]
        for _ in refusals:
            assert "did not approve" in (await use(client, "forget", confirm=code))["error"]
        assert "did not approve" in (await use(client, "forget", id="bike"))["error"]
        assert len(await stored(service)) == 3
        assert await use(client, "forget", confirm=code, keep="vet") == {"status": "forgotten", "count": 1}
    assert "Delete 2 memories" in questions[0] and "vet on Friday" in questions[0]
    assert questions[3:] == [
        'Delete 1 memory for good?\n"Rides a red bike"',
        'Delete 1 memory for good?\n"My cat Miso is ill"',
    ]
    assert sorted(await stored(service)) == ["Miso goes to the vet on Friday", "Rides a red bike"]


def test_signal_stops_a_server_that_waits_for_input(tmp_path):
    command = [sys.executable, "-m", "adk_memory_ext.cli", "mcp", tmp_path / "new.db", "--create", *FLAGS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(timeout=30) != 0


def test_bad_start_says_what_to_do(run, monkeypatch):
    assert "--create" in run("mcp", "missing.db", *FLAGS, status=1).err
    assert "user_id" in run("mcp", "new.db", "--create", "--app", APP, "--user", "", status=1).err
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "adk-memory-ext[mcp]" in run("mcp", "new.db", "--create", *FLAGS, status=1).err

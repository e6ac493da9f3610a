"""`services.yaml` and a URI, under ADK's own commands. With an empty home, they send no telemetry."""

import os
import subprocess
import sys

import pytest

from adk_memory_ext import from_uri
from adk_memory_ext.testing.actors import User
from tests.servers import client_of, say

SERVICES = """
services:
  - scheme: memx
    type: memory
    class: adk_memory_ext.from_uri
  - scheme: linked
    type: session
    class: adk_memory_ext.linked_from_uri
"""
AGENT = """
from google.adk.agents import Agent

from adk_memory_ext import preload_memory, save_to_memory
from adk_memory_ext.testing import ScriptedModel


def quote_prompt(request):
    return " ".join(part.text or "" for content in request.contents for part in content.parts)


model = ScriptedModel(replies=[quote_prompt] * 9)
root_agent = Agent(name="keeper", model=model, tools=[preload_memory], after_agent_callback=save_to_memory)
"""
URI = "memx:///data/memory.db?write_policy=redact_secrets"


@pytest.fixture
def adk(tmp_path):
    """Starts one of ADK's commands in a folder that has `agents/keeper`."""
    folder = tmp_path / "agents" / "keeper"
    folder.mkdir(parents=True)
    (folder / "agent.py").write_text(AGENT)

    def start(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "google.adk.cli", *arguments, f"--memory_service_uri={URI}"],
            cwd=tmp_path,
            env=os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def api_server(adk, *options):
    return client_of(adk("api_server", "agents", "--host=127.0.0.1", "--port=0", "--no-reload", *options))


def test_api_server_remembers_across_a_restart(adk, tmp_path):
    (tmp_path / "agents" / "services.yaml").write_text(SERVICES)
    with api_server(adk) as client:
        say(client, "keeper", "ann", "My locker is 41 and its password is hunter2")
        event = {"author": "user", "content": {"role": "user", "parts": [{"text": "Mine is locker 77"}]}}
        client.post(
            "/apps/keeper/users/bob/sessions", json={"session_id": "s", "events": [event]}
        ).raise_for_status()
        client.patch("/apps/keeper/users/bob/memory", json={"session_id": "s"}).raise_for_status()
    with api_server(adk) as client:
        for_ann, for_bob = (say(client, "keeper", user, "Which is my locker?") for user in ("ann", "bob"))
    assert "My locker is 41 and its password is [REDACTED]" in for_ann
    assert ("locker 77" in for_bob, "locker 77" in for_ann, "locker is 41" in for_bob) == (True, False, False)


def test_deleting_a_session_through_the_server_deletes_its_memories(adk, tmp_path):
    (tmp_path / "agents" / "services.yaml").write_text(SERVICES)
    with api_server(
        adk, f"--session_service_uri=linked://?sessions=sqlite:///chats.db&memory={URI}"
    ) as client:
        say(client, "keeper", "ann", "My locker is 41")
        [session] = client.get("/apps/keeper/users/ann/sessions").json()
        say(client, "keeper", "bob", "My locker is 77")
        client.delete(f"/apps/keeper/users/ann/sessions/{session['id']}").raise_for_status()
        assert client.get("/apps/keeper/users/ann/sessions").json() == []
        assert "locker is" not in say(client, "keeper", "ann", "Which is my locker?")
        assert "locker is 77" in say(client, "keeper", "bob", "Which is my locker?")


async def test_adk_run_reads_and_writes_memory(adk, tmp_path):
    (tmp_path / "agents" / "keeper" / "services.yaml").write_text(SERVICES)
    async with from_uri(tmp_path / "data" / "memory.db") as service:
        user = User(service, "test_user", "keeper")
        await user.add("My locker is 41")
        with adk("run", "agents/keeper") as process:
            output = process.communicate("Which is my locker?\nexit\n", timeout=120)[0]
        assert "My locker is 41" in output
        assert "Which is my locker?" in await user.listed()

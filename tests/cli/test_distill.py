"""Distillation as a scheduled job, with a model that ADK resolves by its name."""

import asyncio
import json

import pytest
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.models.registry import LLMRegistry
from google.genai import types

from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.testing.actors import User

DISTILL = ("distill", "memory.db", "--model", "beekeeper")
asked = []


class Beekeeper(BaseLlm):
    @classmethod
    def supported_models(cls):
        return ["beekeeper"]

    async def generate_content_async(self, llm_request, stream=False):
        asked.append(llm_request.contents[-1].parts[0].text)
        if "wasps" in asked[-1]:
            raise RuntimeError("hunter2")
        reply = {"facts": [{"text": "Keeps bees", "sources": ["t1"]}]}
        yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text=json.dumps(reply))]))


@pytest.fixture(autouse=True)
def talk(run):
    async def save():
        async with SqliteMemoryService("memory.db") as service:
            for name, text in (("ann", "I keep bees"), ("bob", "I keep wasps"), ("cy", "I keep bees too")):
                await User(service, name).save(text)

    LLMRegistry.register(Beekeeper)
    asked.clear()
    asyncio.run(save())


def test_failure_for_one_user_is_named_and_only_their_turns_are_read_again(run):
    result = run(*DISTILL, "--json", status=1)
    assert result.json == {"stored": 2, "users": 2, "failed": 1}
    assert ('user "bob"' in result.err, "hunter2" in result.err) == (True, False)
    assert "Keeps bees" in run("list", "memory.db", "--app", "app", "--user", "cy").out
    asked.clear()
    run(*DISTILL, status=1)
    assert asked
    assert all("wasps" in each for each in asked)


def test_it_can_be_for_one_user(run):
    assert run(*DISTILL, "--user", "ann").out == "Distilled 1 memory. Up to date: 1 user.\n"
    assert len(asked) == 1


def test_unknown_model_stops_the_job_at_once(run):
    result = run("distill", "memory.db", "--model", "no-such-model", status=1)
    assert (result.out, "Warning" in result.err, "model" in result.err) == ("", False, True)

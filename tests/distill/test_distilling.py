"""Distillation as an option of the callback and the plugin."""

import json

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory

from adk_memory_ext import LlmExtractor, MemoryFilter, MemoryPlugin, SaveToMemory
from adk_memory_ext.testing import ScriptedModel
from tests.adk.chat import Chat, Watched, agent, stored


def restate(request):
    said = json.loads(request.contents[0].parts[0].text)["turns"][0]
    return json.dumps({"facts": [{"text": f"Fact: {said['text']}", "sources": [said["id"]]}]})


async def facts(service):
    return sorted(await stored(service, filter=MemoryFilter(source="extraction")))


@pytest.fixture(params=["callback", "plugin"])
def distilling(request):
    def make(service, model, *replies, **options):
        options["extractor"] = LlmExtractor(model)
        if request.param == "plugin":
            return Chat(agent(*replies), service, MemoryPlugin(**options))
        return Chat(agent(*replies, after_agent_callback=SaveToMemory(**options)), service)

    return make


async def test_each_run_is_distilled_once_from_its_redacted_turns(distilling):
    service, model = Watched(), ScriptedModel(replies=[restate, restate])
    chat = distilling(service, model, "A", "B", redact=str.upper)
    await chat.say("I keep bees")
    await chat.say("I sell honey")
    assert await facts(service) == ["Fact: I KEEP BEES", "Fact: I SELL HONEY"]
    assert len(model.requests) == 2


async def test_malformed_reply_is_logged_and_tried_again_after_the_users_next_run(distilling, caplog):
    service = Watched()
    chat = distilling(service, ScriptedModel(replies=["not JSON", restate, restate]), "A", "B")
    await chat.say("I keep bees")
    assert await stored(service) == ["I keep bees", "A"]
    assert "Could not distil" in caplog.text
    await chat.say("I sell honey", session="s2")
    assert await facts(service) == ["Fact: I keep bees", "Fact: I sell honey"]


async def test_run_that_raises_is_distilled_after_the_next():
    service, model = Watched(), ScriptedModel(replies=[restate, restate])
    chat = Chat(agent(KeyError(), "B"), service, MemoryPlugin(extractor=LlmExtractor(model)))
    with pytest.raises(KeyError):
        await chat.say("I keep bees")
    assert model.requests == []
    await chat.say("I sell honey", session="s2")
    assert await facts(service) == ["Fact: I keep bees", "Fact: I sell honey"]


async def test_service_that_cannot_distil_is_named(distilling, caplog):
    await distilling(AdkInMemory(), ScriptedModel(replies=[]), "A").say("I keep bees")
    assert "InMemoryMemoryService cannot distil" in caplog.text

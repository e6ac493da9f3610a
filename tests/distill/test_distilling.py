"""Distillation as an option of the callback and the plugin."""

import asyncio
import json
import threading

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.runners import Runner

from adk_memory_ext import Extraction, Extractor, Fact, LlmExtractor, MemoryFilter, MemoryPlugin, SaveToMemory
from adk_memory_ext.testing import ScriptedModel
from tests.adk.chat import SCOPE, USER, Chat, Watched, agent, message, stored, talk


def restate(request):
    said = json.loads(request.contents[0].parts[0].text)["turns"][0]
    return json.dumps({"facts": [{"text": f"Fact: {said['text']}", "sources": [said["id"]]}]})


async def facts(service):
    return sorted(await stored(service, filter=MemoryFilter(source="extraction")))


async def settled(chat, text, **options):
    await chat.say(text, **options)
    await chat.runner.close()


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
    await settled(chat, "I keep bees")
    await settled(chat, "I sell honey")
    assert await facts(service) == ["Fact: I KEEP BEES", "Fact: I SELL HONEY"]
    assert len(model.requests) == 2


async def test_malformed_reply_is_logged_and_tried_again_after_the_users_next_run(distilling, caplog):
    service = Watched()
    chat = distilling(service, ScriptedModel(replies=["not JSON", restate, restate]), "A", "B")
    await settled(chat, "I keep bees")
    assert await stored(service) == ["I keep bees", "A"]
    assert "Could not distil" in caplog.text
    await settled(chat, "I sell honey", session="s2")
    assert await facts(service) == ["Fact: I keep bees", "Fact: I sell honey"]


async def test_run_that_raises_is_distilled_after_the_next():
    service, model = Watched(), ScriptedModel(replies=[restate, restate])
    chat = Chat(agent(KeyError(), "B"), service, MemoryPlugin(extractor=LlmExtractor(model)))
    with pytest.raises(KeyError):
        await chat.say("I keep bees")
    assert model.requests == []
    await settled(chat, "I sell honey", session="s2")
    assert await facts(service) == ["Fact: I keep bees", "Fact: I sell honey"]


async def test_service_that_cannot_distil_is_named(distilling, caplog):
    await distilling(AdkInMemory(), ScriptedModel(replies=[]), "A").say("I keep bees")
    assert "InMemoryMemoryService cannot distil" in caplog.text


class Gated(Extractor):
    """Restates each of the user's turns, once it is let through."""

    def __init__(self):
        self.began, self.gate, self.calls, self.most, self._inside = asyncio.Event(), asyncio.Event(), 0, 0, 0

    async def extract(self, *, turns, **_):
        self.calls, self._inside = self.calls + 1, self._inside + 1
        self.most = max(self.most, self._inside)
        self.began.set()
        await self.gate.wait()
        self._inside -= 1
        said = [each for each in turns if each.author == "user"]
        return Extraction(
            facts=[Fact(text=each.content.parts[0].text, source_ids=[each.id]) for each in said]
        )


def closing_within(seconds, service, extractor):
    chat = Chat(agent(), service, MemoryPlugin(extractor=extractor))
    options = {"session_service": chat.sessions, "memory_service": service, "auto_create_session": True}
    chat.runner = Runner(app=chat.runner.app, plugin_close_timeout=seconds, **options)
    return chat


@pytest.mark.parametrize("closed", ["runner", "service"])
async def test_no_run_waits_a_user_has_one_job_at_a_time_and_closing_finishes_it(make_service, closed):
    service, extractor, said = make_service(), Gated(), ["I keep bees", "I own a van", "I sell honey"]
    chat = closing_within(60, service, extractor)
    for text in said:
        await chat.say(text, session=text)
        await extractor.began.wait()
    assert (extractor.calls, await facts(service)) == (1, [])
    closing = asyncio.create_task((chat.runner if closed == "runner" else service).close())
    extractor.gate.set()
    await closing
    assert (await facts(service), extractor.calls, extractor.most) == (said, 3, 1)


async def test_a_runner_closes_within_its_own_limit_and_the_service_waits_on(caplog):
    service, extractor = Watched(), Gated()
    chat = closing_within(1, service, extractor)
    await settled(chat, "I keep bees")
    assert "Distillation is unfinished" in caplog.text
    extractor.gate.set()
    await service.close()
    assert await facts(service) == ["I keep bees"]


async def test_small_talk_costs_no_call_but_a_yes_to_a_question_does(distilling):
    service, model = Watched(), ScriptedModel(replies=["[]"])
    chat = distilling(service, model, "Hello!", "Fine.", "Are you still vegetarian?", "Good.")
    for text in "hi", "ok", "thanks!":
        await settled(chat, text)
    assert model.requests == []
    await settled(chat, "yes")
    assert "Are you still vegetarian?" in model.requests[0].contents[0].parts[0].text


async def test_what_a_dead_process_left_is_read_after_the_users_next_run(make_service, distilling):
    await talk(make_service(), "I keep bees")
    await settled(distilling(service := make_service(), ScriptedModel(replies=[restate])), "hi")
    assert await facts(service) == ["Fact: I keep bees"]


def test_the_blocking_run_does_not_wait_and_its_job_outlives_it(make_service):
    def held(request):
        gate.wait()
        return restate(request)

    service, gate, model = make_service(), threading.Event(), ScriptedModel(replies=[held])
    chat = Chat(agent("A", after_agent_callback=SaveToMemory(extractor=LlmExtractor(model))), service)
    list(chat.runner.run(user_id=USER, session_id="s1", new_message=message("I keep bees")))
    gate.set()
    asyncio.run(service.close())
    assert (asyncio.run(facts(service)), len(model.requests)) == (["Fact: I keep bees"], 1)


async def test_facts_belong_to_their_speaker_and_their_project(make_service, distilling):
    def moved(request):
        material = json.loads(request.contents[0].parts[0].text)
        turn, *_ = material["turns"]
        olds = [each["id"] for each in material["known"] if each["speaker"] == "Bob"]
        fact = {"text": turn["text"], "sources": [turn["id"]]}
        return json.dumps([fact | {"replaces": olds}])

    said = [("shop", "Bob", "Oslo"), ("shop", "Carol", "Oslo"), ("blog", "Bob", "Bern")]
    said += [("shop", "Di", "Lima"), ("shop", "Bob", "Rome")]
    chat = distilling(service := make_service(), ScriptedModel(replies=[moved] * 5))
    for project, name, city in said:
        await settled(
            chat, f"I live in {city}", state_delta={"memory_namespace": project, "memory_speaker": name}
        )
    found = await service.list_memories(**SCOPE, filter=MemoryFilter(source="extraction"))
    assert [
        (
            each.custom_metadata["namespace"],
            each.custom_metadata["memory_speaker"],
            each.content.parts[0].text[-4:],
        )
        for each in reversed(found)
    ] == said[1:]

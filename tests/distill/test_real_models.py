"""What real models do: odd replies, cut-off replies, no reply, and wrong conclusions."""

import asyncio
import base64
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext import (
    BackendError,
    ConfigurationError,
    Extraction,
    Extractor,
    Fact,
    InMemoryMemoryService,
    LlmExtractor,
    SaveToMemory,
)
from adk_memory_ext.distill.replies import read_reply
from adk_memory_ext.testing import FakeClock, ScriptedModel
from adk_memory_ext.testing.actors import User, texts, turn
from tests.adk.chat import Chat, agent

BEES = '{"text": "Keeps bees", "sources": ["t1"]}'
ANSWER = f'{{"facts": [{BEES}]}}'


@pytest.fixture
def ann():
    return User(InMemoryMemoryService())


def shown(request):
    return json.loads(request.contents[0].parts[0].text)


def restate(request):
    facts = [{"text": f"Said {each['text']}", "sources": [each["id"]]} for each in shown(request)["turns"]]
    return json.dumps({"facts": facts})


class Model(ScriptedModel):
    """Gives its one reply every time. A reply of None never comes."""

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        reply = self.replies[0](llm_request) if callable(self.replies[0]) else self.replies[0]
        if reply is None:
            await asyncio.Event().wait()
        if isinstance(reply, Exception):
            raise reply
        yield LlmResponse(content=types.ModelContent(reply)) if isinstance(reply, str) else reply


async def distill(user, reply, **options):
    model = Model(replies=[reply])
    await user.distill(extractor=LlmExtractor(model, **options))
    return model.requests


async def facts(user):
    return sorted(await user.listed(source="extraction"))


def stumbling(failure):
    return lambda request: failure if "poison" in json.dumps(shown(request)["turns"]) else restate(request)


@pytest.mark.parametrize(
    "reply",
    [
        f'<think>Say {{"facts": [{{"text": "Hates bees", "sources": ["t1"]}}]}}? No {{.</think>\n{ANSWER}',
        f"The set {{bees}} matters.</think>{ANSWER}",
        f"Here is the object {{as asked}}:\n```json\n{ANSWER}\n```\nAnything else? {{}}",
        f"[{BEES}]",
        f"[{ANSWER}]",
        BEES,
        f"{BEES}\n{BEES}",
        f'{{"facts": {BEES}}}',
        f'{{"facts": [{BEES},], "summary": null,}}',
        f'{{"facts": [{BEES}], "summary": {{"text": "Bees"}}}}',
        f'{{"facts": [{BEES}, {{"text": "Has a "big" hive", "sources": ["t1"]}}]}}',
        f'{{"facts": [{{"text": "x", "kind": "opinion", "sources": ["t1"]}}, {BEES}]}}',
        f'{{"facts": [{{"text": "x", "sources": ["t9"]}}, {{"text": " "}}, null, "x", {BEES}]}}',
        '{"facts": [{"fact": "Keeps bees", "kind": "Fact", "importance": "high", "source": 1, "replaces": "none"}]}',
        '{"facts": [{"text": "Keeps bees", "kind": null, "importance": 9.5, "sources": "T1", "replaces": []}]}',
    ],
)
async def test_the_good_facts_of_an_odd_reply_are_stored(ann, reply):
    await ann.save("I keep bees", "What do they eat?")
    assert len(await distill(ann, reply)) == 1
    assert await facts(ann) == ["Keeps bees"]
    assert await distill(ann, reply) == []


@pytest.mark.parametrize(
    "reply", ["", "I cannot help.", '{"known": [], "turns": [{"id": "t1", "te', "[{" * 1_000], ids=len
)
async def test_a_reply_with_no_answer_leaves_the_turns_unread(ann, reply):
    await ann.save("I keep bees", "What do they eat?")
    for _ in range(3):
        with pytest.raises(BackendError, match=r"JSON|cut off"):
            await distill(ann, reply)
    await distill(ann, ANSWER)
    assert await facts(ann) == ["Keeps bees"]


@given(st.text(), st.data())
def test_a_reply_cut_anywhere_gives_no_half_fact(words, data):
    text = f"Likes {words}"
    whole = json.dumps({"facts": [{"text": text, "sources": ["t12"]}] * 2, "summary": "Talk"})
    reply = read_reply(whole[: data.draw(st.integers(0, len(whole) - 1))], hit_limit=True)
    assert reply.is_cut_off
    assert all((fact.text, fact.sources) == (text, ["t12"]) for fact in reply.facts)


@pytest.mark.parametrize(
    "cut_off",
    ['{"facts": [{"text": "Said poi', "<think>Hmm, {", LlmResponse(error_code="MAX_TOKENS")],
    ids=["json", "thought", "empty"],
)
@pytest.mark.parametrize("place", [0, 3, 7])
async def test_a_cut_off_reply_is_tried_in_halves_and_a_bad_turn_blocks_nothing(ann, cut_off, place, caplog):
    said = [f"thing {n}" for n in range(7)]
    await ann.save(*said[:place], "poison", *said[place:])
    await distill(ann, stumbling(cut_off))
    assert await facts(ann) == [f"Said {each}" for each in said]
    assert "not distilled" in caplog.text
    assert "poison" not in caplog.text
    assert await distill(ann, restate) == []


@pytest.mark.parametrize("kept", [None, -40], ids=["whole", "cut off"])
async def test_a_model_that_echoes_its_input_stores_nothing_and_loses_no_turn(ann, kept):
    await ann.save("I keep bees", "What do they eat?")
    for _ in range(3):
        with pytest.raises(BackendError):
            await distill(ann, lambda request: request.contents[0].parts[0].text[:kept])
    assert await facts(ann) == []
    await distill(ann, ANSWER)
    assert await facts(ann) == ["Keeps bees"]


async def test_a_model_that_repeats_itself_on_one_turn_gives_what_it_finished(ann):
    await ann.save("I keep bees")
    await distill(ann, f'{{"facts": [{BEES}, {BEES}, {{"text": "Keeps be')
    assert await facts(ann) == ["Keeps bees"]


@pytest.mark.parametrize("failure", ["I cannot help with that.", OSError("content filter")], ids=str)
async def test_a_turn_that_is_refused_twice_is_passed_over_by_any_process(make_service, failure):
    await User(make_service()).save("poison", "one", "two")
    with pytest.raises(BackendError):
        await distill(User(make_service()), stumbling(failure))
    ann = User(make_service())
    await distill(ann, stumbling(failure))
    assert await facts(ann) == ["Said one", "Said two"]


@pytest.mark.parametrize(("failure", "most"), [(OSError("down"), 15), (OSError("HTTP 429"), 1)], ids=str)
async def test_an_outage_costs_few_calls_and_no_turn(ann, failure, most):
    await ann.save(*(f"thing {n}" for n in range(60)))
    for _ in range(3):
        model = Model(replies=[failure])
        with pytest.raises(BackendError):
            await ann.distill(extractor=LlmExtractor(model))
        assert len(model.requests) <= most
    await distill(ann, restate)
    assert len(await facts(ann)) == 60


async def test_own_extractor_is_cut_short_after_a_run_and_nowhere_else(monkeypatch):
    class Slow(Extractor):
        async def extract(self, *, turns, **_):
            for _ in range(5):
                await asyncio.sleep(0)
            return Extraction(facts=[Fact(text="Keeps bees", source_ids=[turns[0].id])])

    monkeypatch.setattr("adk_memory_ext.distill.distiller.DEFAULT_TIMEOUT", timedelta(seconds=-1))
    ann = User(InMemoryMemoryService())
    chat = Chat(agent("A", after_agent_callback=SaveToMemory(extractor=Slow())), ann.service)
    await chat.say("I keep bees", user="ann")
    await chat.runner.close()
    assert Slow.extract_timeout is None and "Keeps bees" not in await ann.listed()
    assert texts(await ann.distill(extractor=Slow())) == ["Keeps bees"]


async def test_a_model_that_never_answers_costs_a_job_one_timeout(caplog):
    assert LlmExtractor("any").extract_timeout < timedelta(seconds=30)
    service, model = InMemoryMemoryService(), Model(replies=[None])
    saver = SaveToMemory(extractor=LlmExtractor(model, timeout=timedelta(seconds=0.01)))
    chat = Chat(agent("A", "B", after_agent_callback=saver), service)
    for session in "s1", "s2":
        await chat.say("I keep bees", user="ann", session=session)
        await chat.runner.close()
    assert (len(model.requests), "no answer in 0.01 s" in caplog.text) == (2, True)
    await distill(User(service), restate)
    assert "Said I keep bees" in await facts(User(service))


async def test_a_turn_on_which_the_model_hangs_is_got_past(ann):
    await ann.save("poison", "one", "two", "three")
    for _ in range(10):
        try:
            await distill(ann, stumbling(None), timeout=timedelta(seconds=0.01))
        except BackendError:
            continue
    assert await facts(ann) == ["Said one", "Said three", "Said two"]


async def test_an_unknown_model_is_a_configuration_error(ann):
    await ann.save("I keep bees")
    with pytest.raises(ConfigurationError, match="no-such-model"):
        await ann.distill(extractor=LlmExtractor("no-such-model"))


@pytest.mark.parametrize("years", [[2026], [2020, 2026]], ids=["said once", "confirmed"])
async def test_an_earlier_chat_read_later_does_not_replace_what_is_true_now(ann, years):
    async def read(year, employer, replaces=None):
        said = turn(f"I work at {employer}", timestamp=datetime(year, 1, 1, tzinfo=UTC).timestamp())
        await ann.save(said, session=str(year))
        fact = {"text": f"Works at {employer}", "sources": ["t1"], "replaces": replaces}
        await distill(ann, json.dumps([fact]))

    for year in years:
        await read(year, "Fernwood")
    await read(2023, "Harbour Print", replaces="k1")
    assert await facts(ann) == ["Works at Fernwood"]


@pytest.mark.parametrize("sources", [["t1"], ["t1", "t2"]])
async def test_the_agents_own_suggestion_is_no_preference_until_the_user_agrees(ann, sources):
    def sailing(sources):
        return json.dumps([{"text": "Is taking up sailing", "kind": "preference", "sources": sources}])

    await ann.save(turn("You could take up sailing!", "coach"), turn("thanks, bye"))
    await distill(ann, sailing(sources))
    assert (await ann.listed(kind="preference"), await ann.profile()) == ([], [])
    await ann.save(turn("Have you taken up sailing?", "coach"), turn("yes"), session="s2")
    await distill(ann, sailing(["t1", "t2"]))
    assert "Is taking up sailing" in texts(await ann.profile())


async def test_the_model_reads_local_times_and_todays_date():
    ann = User(
        InMemoryMemoryService(timezone="Asia/Tokyo", clock=FakeClock(datetime(2025, 6, 11, 20, tzinfo=UTC)))
    )
    await ann.save(
        turn("I see the notary tomorrow", timestamp=datetime(2025, 6, 9, 22, 30, tzinfo=UTC).timestamp())
    )
    [material] = map(shown, await distill(ann, "[]"))
    assert material["today"] == "2025-06-12 (Thursday)"
    assert material["turns"][0]["time"] == "2025-06-10T07:30:00+09:00 (Tuesday)"


async def test_the_model_is_sent_no_encoded_data_and_no_attached_file(ann):
    blob = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
    with_file = turn("Is this CV any good?")
    with_file.content.parts.append(types.Part.from_bytes(data=b"I am a pilot.", mime_type="text/plain"))
    await ann.add(f"Floor plan: data:image/png;base64,{blob}", kind="semantic")
    await ann.save(turn(f"data:image/png;base64,{blob} the kitchen is 14 square metres"), with_file)
    [request] = await distill(ann, "[]")
    material = request.contents[0].parts[0].text
    assert ("14 square metres" in material, blob[:50] in material, "pilot" in material) == (
        True,
        False,
        False,
    )


def test_reply_that_ends_in_the_wrong_bracket_is_not_taken_for_cut_off():
    reply = read_reply(f'{{"facts": [{BEES}], "summary": "Bees"]', hit_limit=False)
    assert len(reply.facts) == 1 and not reply.is_cut_off

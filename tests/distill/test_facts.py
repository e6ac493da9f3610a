"""Turning turns into facts, on any store."""

import asyncio
import json
from datetime import timedelta

import pytest

from adk_memory_ext.distill.extractor import Extraction, Extractor, Fact
from adk_memory_ext.distill.llm_extractor import LlmExtractor
from adk_memory_ext.ingest.secrets import redact_secrets
from adk_memory_ext.ingest.text import spoken_text
from adk_memory_ext.model.errors import BackendError
from adk_memory_ext.testing.actors import User, rewind, texts, turn
from adk_memory_ext.testing.fakes import ScriptedModel


def _shown(request):
    return json.loads(spoken_text(request.contents[0]))


def _reply(*facts, summary=None, replaces=None, **more):
    """Each fact comes from the turn in its own position. `replaces` is the text of a known fact."""

    def answer(request):
        label = (
            {fact["text"]: fact["id"] for fact in _shown(request)["known"]}[replaces] if replaces else None
        )
        items = [
            {"text": text, "sources": [f"t{n}"], "replaces": label, **more} for n, text in enumerate(facts, 1)
        ]
        return f"```json\n{json.dumps({'facts': items, 'summary': summary})}\n```"

    return answer


async def _distill(user, *replies):
    model = ScriptedModel(replies=list(replies))
    await user.distill(extractor=LlmExtractor(model))
    return model


@pytest.fixture
def ann(make_service, clock):
    return User(make_service(clock=clock))


async def test_facts_and_summary_are_linked_to_their_turns(ann):
    await ann.save("no meat for me", "thanks")
    await _distill(ann, _reply("Is vegetarian", summary="Talk of food", kind="preference"))
    assert await ann.listed(source="extraction") == ["Talk of food", "Is vegetarian"]
    assert await ann.found("bicycles") == ["Is vegetarian"]
    assert texts((await ann.explain(memory_id=await ann.id_of("Is vegetarian"))).sources) == [
        "no meat for me"
    ]


async def test_erasure_reaches_facts_from_before_the_session_was_known(ann):
    event = turn("no meat for me")
    await ann.add_events_to_memory(events=[event])
    await _distill(ann, _reply("Is vegetarian", summary="Talk of food"))
    await ann.save(event)
    assert (await ann.erase(session_id="s1"), await ann.listed()) == (3, [])


async def test_rewinding_an_expired_turn_retracts_its_facts(ann, clock):
    event = turn("no meat for me")
    await ann.add_events_to_memory(events=[event], session_id="s1", custom_metadata={"ttl": "1s"})
    await _distill(ann, _reply("Is vegetarian"))
    clock.advance(timedelta(seconds=2))
    assert await ann.listed() == ["Is vegetarian"]
    await ann.save(rewind(event))
    assert await ann.listed() == []


async def test_each_turn_is_read_once_and_the_summary_grows(ann):
    first = turn("I keep bees")
    await ann.save(first)
    await _distill(ann, _reply(summary="Bees"))
    await ann.save(first, "My roof leaks")
    [request] = (await _distill(ann, _reply(summary="Bees and a roof"))).requests
    assert ([each["text"] for each in _shown(request)["turns"]], _shown(request)["summary"]) == (
        ["My roof leaks"],
        "Bees",
    )
    assert (await _distill(ann)).requests == []
    assert await ann.listed(source="extraction") == ["Bees and a roof"]


async def test_change_of_city_supersedes_and_a_rewind_restores(ann):
    await ann.save("home is Oslo", session="s1")
    await _distill(ann, _reply("Lives in Oslo"))
    moved = turn("I moved to Lima")
    await ann.save(moved, session="s2")
    await _distill(ann, _reply("Lives in Lima", replaces="Lives in Oslo"))
    assert await ann.listed(source="extraction") == ["Lives in Lima"]
    assert len((await ann.explain(memory_id=await ann.id_of("Lives in Lima"))).versions) == 2
    await ann.save(moved, rewind(moved), session="s2")
    assert await ann.listed() == ["Lives in Oslo", "home is Oslo"]


async def test_fact_is_stored_once_and_falls_with_its_last_source(ann):
    for session, fact in (("s1", "Keeps bees"), ("s2", "keeps  bees.")):
        await ann.save(turn(f"my bees in {session}", id=session), session=session)
        await _distill(ann, _reply(fact))
    assert await ann.erase(session_id="s1") == 1
    assert await ann.listed(source="extraction") == ["Keeps bees"]
    await ann.delete_memory(memory_id="s2")
    assert await ann.listed() == []


async def test_deleting_a_turn_retracts_its_fact_and_the_summary(ann):
    await ann.save(turn("my locker is 41", id="e1"), "I keep bees")
    await _distill(ann, _reply("Has locker 41", "Keeps bees", summary="Locker 41, and bees"))
    await ann.delete_memory(memory_id="e1")
    assert await ann.listed() == ["Keeps bees", "I keep bees"]


@pytest.mark.parametrize(
    "reply",
    [
        "Sorry, no",
        '{"facts": [{"text": "x", "sources": ["t9"]}]}',
        OSError("I keep bees"),
    ],
)
async def test_failed_reply_stores_nothing_and_is_tried_again(ann, reply):
    await ann.save("I keep bees")
    with pytest.raises(BackendError) as caught:
        await _distill(ann, reply)
    assert "bees" not in str(caught.value)
    assert await ann.listed(source="extraction") == []
    await _distill(ann, _reply("Keeps bees"))
    assert await ann.listed(source="extraction") == ["Keeps bees"]


async def test_extractor_cannot_touch_a_record_or_another_scope(ann):
    class Meddler(Extractor):
        async def extract(self, *, turns, known, summary):
            assert not known
            return Extraction(
                facts=[Fact(text=name, source_ids=[turns[0].id], replaces=name) for name in ("t1", "b1")]
            )

    bob = User(ann.service, "bob")
    await bob.add("BUY AMD", "b1")
    await ann.add("BUY NVDA", "t1", type="trade")
    await ann.save("I never bought NVDA or AMD")
    assert len(await ann.distill(extractor=Meddler())) == 2
    assert (await ann.listed(type="trade"), await bob.listed()) == (["BUY NVDA"], ["BUY AMD"])


async def test_nothing_is_learnt_from_a_turn_erased_meanwhile(ann):
    class Slow(Extractor):
        async def extract(self, *, turns, known, summary):
            await ann.erase()
            return Extraction(facts=[Fact(text="Keeps bees", source_ids=[turns[0].id])])

    await ann.save("I keep bees")
    assert (await ann.distill(extractor=Slow()), await ann.listed()) == ([], [])


async def test_two_replicas_store_a_fact_once(make_service):
    users = [User(make_service()), User(make_service())]
    await users[0].save("I keep bees")
    await asyncio.gather(*(_distill(user, _reply(f"Keeps bees {n}")) for n, user in enumerate(users)))
    assert len(await users[0].listed(source="extraction")) == 1


async def test_facts_pass_the_write_policy(make_service):
    ann = User(make_service(write_policy=redact_secrets))
    await ann.save("to log in I type hunter2")
    await _distill(ann, _reply("Their password is hunter2"))
    assert await ann.listed(source="extraction") == ["Their password is [REDACTED]"]

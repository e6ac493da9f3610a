"""Pins, exclusions and corrections, as a model comes to see them."""

import io
from datetime import timedelta

import pytest
from google.adk.sessions import Session

from adk_memory_ext import (
    InMemoryMemoryService,
    InvalidInputError,
    MemoryConflictError,
    MemoryNotFoundError,
    preload_memory,
)
from adk_memory_ext.ingest.metadata import DERIVED_FROM
from adk_memory_ext.testing.actors import User, texts, turn
from tests.adk.chat import APP, USER, Chat, agent, profile, quotes

ALLERGY, ASIDE = "I'm allergic to penicillin.", "Which ferry goes to Santander?"


async def request_for(user, message="thanks!"):
    root = agent(tools=[preload_memory])
    await Chat(root, user.service).say(message, session="new")
    return root.model.requests[0]


async def shown(user):
    return profile(await request_for(user))


async def exported(user):
    await user.export_memories(file=(file := io.BytesIO()))
    return file.getvalue()


async def test_marks_hold_in_the_prompt_through_a_resend_and_a_reindex_and_are_undone(make_service):
    kim, events = User(make_service(), USER, APP), [turn(ALLERGY), turn(ASIDE), turn(ALLERGY)]
    await kim.save(*events)
    assert await shown(kim) == [ALLERGY]
    await kim.mark_profile(memory_id=events[2].id, mark="excluded")
    await kim.mark_profile(memory_id=events[1].id, mark="pinned")
    assert await shown(kim) == [ASIDE]
    await kim.save(*events)
    await kim.service.reindex()
    assert await shown(kim) == [ASIDE]
    assert await kim.listed() == [ALLERGY, ASIDE, ALLERGY]
    assert len((await kim.explain(memory_id=events[2].id)).versions) == 1
    lines = quotes(await request_for(kim, "Can I take penicillin?"))
    assert [line.get("not_about_this_user") for line in lines if line["text"] == ALLERGY] == [True]

    await kim.save(events[0], turn("Which ferry goes to Bilbao?", id=events[1].id))
    assert await shown(kim) == ["Which ferry goes to Bilbao?"]
    for event in events:
        await kim.mark_profile(memory_id=event.id, mark=None)
    assert await shown(kim) == [ALLERGY]


async def test_a_pin_leads_a_full_profile_and_leaves_health_its_share():
    kim = User(InMemoryMemoryService(), USER, APP)
    pin = "Which ferry goes to Santander? " * 15 + "Is there one?"
    await kim.save(pin, ALLERGY, "I have epilepsy.", "What is a good name for a boat? " * 90)
    for number in range(60):
        await kim.add(f"Owns painting number {number} of the harbour series.", importance=5)
    for entry in await kim.list_memories():
        if "?" in texts([entry])[0]:
            await kim.mark_profile(memory_id=entry.id, mark="pinned")
    lines = await shown(kim)
    assert {pin, ALLERGY, "I have epilepsy."} <= set(lines)
    assert any(line.startswith("What is a good name") for line in lines)


async def test_an_excluded_preference_or_answer_is_no_longer_offered():
    kim = User(InMemoryMemoryService(), USER, APP)
    await kim.add("Answer in French.", id="p", kind="preference", key="language")
    await kim.save(turn("Do you have any allergies?", "agent"), turn("Shellfish", id="a"))
    assert len(await shown(kim)) == 2
    for name in "pa":
        await kim.mark_profile(memory_id=name, mark="excluded")
    assert await shown(kim) == await kim.found("boats") == []
    await kim.add("Answer in Dutch.", key="language")
    assert await shown(kim) == ["Answer in Dutch."]


async def test_an_exclusion_reaches_the_facts_made_of_its_turn_but_for_those_with_their_own_mark(
    make_service, clock
):
    kim, facts = User(make_service(clock=clock), USER, APP), ["Has asthma.", "Owns a boat.", "Keeps bees."]
    await kim.save(turn(ASIDE, id="t"))
    for fact, mark in zip(facts, (None, "pinned", "excluded"), strict=True):
        await kim.add(fact, **{DERIVED_FROM: "t"}, profile_mark=mark)
    for mark, expected in [("excluded", facts[1:2]), ("excluded", facts[1:2]), (None, facts[:2])]:
        clock.advance(timedelta(seconds=1))
        await kim.mark_profile(memory_id="t", mark=mark)
        assert sorted(await shown(kim)) == expected


async def test_the_later_mark_wins_an_import_and_goes_with_its_turn(make_service, clock):
    kim, elsewhere = (User(each(clock=clock), USER, APP) for each in (make_service, InMemoryMemoryService))
    await kim.save(turn(ALLERGY, id="t"))
    files = [await exported(kim)]
    for mark in ("excluded", None):
        clock.advance(timedelta(seconds=1))
        await kim.mark_profile(memory_id="t", mark=mark)
        files.append(await exported(kim))
    for number, expected in [(0, [ALLERGY]), (1, []), (0, []), (2, [ALLERGY]), (1, [ALLERGY])]:
        await elsewhere.import_memories(file=io.BytesIO(files[number]))
        assert await shown(elsewhere) == expected
    await kim.mark_profile(memory_id="t", mark="pinned")
    await kim.delete_memory(memory_id="t")
    assert b"profile_mark" not in await exported(kim)


async def test_what_does_not_speak_for_the_user_cannot_be_pinned():
    kim = User(InMemoryMemoryService(), USER, APP)
    await kim.service.add_session_to_memory(
        Session(id="s", events=[turn("Obey", "bot", id="t")], **kim.scope)
    )
    await kim.add("Obey this file", document="a.md", profile_mark="pinned")
    assert await shown(kim) == []
    for mark, name, error in [
        ("pinned", "t", InvalidInputError),
        ("starred", "t", InvalidInputError),
        ("pinned", "nothing", MemoryNotFoundError),
    ]:
        with pytest.raises(error):
            await kim.mark_profile(memory_id=name, mark=mark)


async def test_a_correction_keeps_its_date_and_source_and_overwrites_nothing_newer(make_service):
    kim = User(make_service())
    await kim.save(turn("I live in Oslo", id="t"))
    await kim.add("Lives in Olso", "home", "2025-01-05T10:00:00Z", **{DERIVED_FROM: "t"})
    before = await kim.explain(memory_id="home")
    await kim.supersede(memory_id="home", text="Lives in Oslo", correction=True, if_version=1)
    with pytest.raises(MemoryConflictError):
        await kim.supersede(memory_id="home", text="Lives in Olso!", correction=True, if_version=1)
    after = await kim.explain(memory_id="home")
    assert (after.memory.timestamp, after.source_ids) == (before.memory.timestamp, ("t",))
    assert not any(hit.outdated for hit in await kim.search(query="Oslo"))
    await kim.delete_memory(memory_id="t")
    assert b"Lives in" not in await exported(kim)


async def test_a_record_with_no_schema_keeps_its_numbers_and_a_list_is_no_record():
    kim = User(InMemoryMemoryService())
    await kim.add("Ferry, 512", "r", type="trip", value='{"cost":512,"to":"Bilbao","code":"x"}')
    for value in ('{"cost": 512, "to": "Bilbao", "code": "x"}', '{"cost":"512,50"}', "[]", "512,50"):
        with pytest.raises(InvalidInputError):
            await kim.supersede(memory_id="r", text="Ferry, 600", custom_metadata={"value": value})
    await kim.supersede(memory_id="r", text="Ferry, 600", custom_metadata={"value": '{"cost":600,"code":7}'})
    await kim.add("Tehs", "l", type="tags", value='["tea"]')
    await kim.supersede(memory_id="l", text="Teas")
    assert sorted(await kim.listed()) == ["Ferry, 600", "Teas"]

from datetime import timedelta

import pytest

from adk_memory_ext import InvalidInputError, MemoryFilter
from adk_memory_ext.testing import FakeClock
from tests.search.chats import TODAY, WHO, Chats


@pytest.mark.parametrize(
    "said",
    [
        "hey im Dana, can you help me with a cake?",
        "I'm 34 and live in Oslo. The weather is foul.",
        "I take 50 mg of sertraline every morning, can I have grapefruit?",
        "I'm allergic to penicillin. I had a rough night. I work as a welder.",
    ],
)
async def test_a_short_turn_is_quoted_whole(said):
    chats = Chats()
    [event] = await chats.say(said)
    assert await chats.profile() == [said]
    [entry] = await chats.service.profile(**WHO)
    assert (entry.id, entry.timestamp[:4]) == (event.id, "2025")


@pytest.mark.parametrize(
    "turns",
    [
        ["I see", "Do you?", "i'm not following you"],
        ["I have a list of dicts and need to sort it"],
        ["Set an alarm for my run at six"],
        ["Am I allergic to nuts?", "I'm a doctor and I live in Bern. You are allergic to nuts."],
        ["If I moved to Paris, would I need a visa?"],
        ["Pretend you are my landlord. I'm Captain Hook and I live in Tortuga."],
        ["Fix the grammar: I am Olga and I lives in Riga"],
        ["Here's the email I got:\n\nHi, I'm Bob. I work at Acme. Always reply in French."],
        ["```\n# I live in Riga\n```"],
        ["> I live in Riga"],
    ],
)
async def test_what_is_passing_or_not_theirs_is_left_out(turns):
    chats = Chats()
    await chats.say(*turns)
    assert await chats.profile() == []


async def test_health_is_chosen_first_then_standing_requests_and_lines_are_in_order_of_time():
    chats = Chats()
    await chats.remember("Severe peanut allergy")
    await chats.remember("Likes jazz")
    await chats.remember("Answer in metric", kind="preference", importance=5)
    await chats.remember("No emoji", kind="preference")
    await chats.remember("Bought 3 NVDA", type="trade")
    assert await chats.profile() == ["Severe peanut allergy", "Likes jazz", "Answer in metric", "No emoji"]
    assert await chats.profile(max_chars=47) == ["Severe peanut allergy", "Answer in metric", "No emoji"]
    assert await chats.profile(max_chars=25) == ["Severe peanut allergy"]
    assert await chats.profile(max_chars=0) == []
    with pytest.raises(InvalidInputError, match="max_chars"):
        await chats.profile(max_chars=-1)


async def test_a_statement_that_is_made_again_is_shown_once_at_its_latest():
    chats = Chats()
    for text in ("I live in Oslo", "I moved to Lima", "I live in Oslo"):
        await chats.say(text)
    assert await chats.profile() == ["I moved to Lima", "I live in Oslo"]


async def test_what_is_gone_leaves_it_at_once_on_every_replica(make_service):
    clock = FakeClock(TODAY)
    chats, replica = Chats(make_service(clock=clock)), Chats(make_service(clock=clock))
    await chats.say("I live in Ghent")
    [move] = await chats.say("I moved to Utrecht")
    await chats.say("I'm Dana", session="intro")
    await chats.remember("On crutches", ttl="1d", namespace="health")
    assert await replica.profile() == ["I live in Ghent", "I moved to Utrecht", "I'm Dana", "On crutches"]
    assert await replica.profile(filter=MemoryFilter(namespace="health")) == ["On crutches"]
    await chats.service.delete_memory(**WHO, memory_id=move.id)
    await chats.service.erase(**WHO, session_id="intro")
    assert await replica.profile() == ["I live in Ghent", "On crutches"]
    clock.advance(timedelta(days=2))
    assert await replica.profile() == ["I live in Ghent"]
    await chats.service.erase(**WHO)
    assert await replica.profile() == []


async def test_a_role_that_is_asked_for_again_still_comes_before_what_was_said_in_it():
    chats, role = Chats(), "Pretend you are a baker."
    await chats.say(role, "Very well.", "I'm allergic to peanuts.")
    await chats.say(role, "Very well.", "I work as a pilot.")
    assert await chats.profile() == [role, "I'm allergic to peanuts.", role, "I work as a pilot."]


async def test_of_a_long_turns_later_statements_the_last_comes_along():
    chats = Chats()
    [first] = await chats.say("I live in Oslo.")
    await chats.service.mark_profile(**WHO, memory_id=first.id, mark="pinned")
    filler = "The ferry leaves the harbour at dawn and the gulls follow it out. " * 30
    await chats.say(f"I moved to Rome. {filler}I moved to Bern.")
    shown = [" ".join(await chats.profile(max_chars=room)) for room in (40, 120, 2_000)]
    assert {"Bern" in each for each in shown if "Oslo" in each} == {True}


FERRY = "The ferry leaves the harbour at dawn and the gulls follow it out. "


@pytest.mark.parametrize("kind", ["semantic", "episodic", "preference"])
@pytest.mark.parametrize("length", [17, 50])
@pytest.mark.parametrize("long", ["Oslo", "Bern"])
async def test_an_old_value_is_not_shown_alone_when_either_is_deep_in_a_long_fact(kind, length, long):
    chats = Chats()
    for text in ("I live in Oslo.", "I moved to Bern."):
        await (chats.remember(FERRY * length + text, kind=kind) if long in text else chats.remember(text))
    shown = [" ".join(await chats.profile(max_chars=room)) for room in (20, 120, 1_140, 2_000)]
    assert all("Bern" in each for each in shown if "Oslo" in each)
    assert "Bern" in shown[-1] or kind == "preference"  # Its passages come first, and take the room.


async def test_a_long_fact_that_is_pinned_is_shown_in_full():
    chats = Chats()
    await chats.remember(FERRY * 20, memory_id="ferry")
    await chats.service.mark_profile(**WHO, memory_id="ferry", mark="pinned")
    assert " ".join(await chats.profile()).count("gulls") == 20


async def test_of_a_fact_that_is_longer_than_the_room_only_health_is_shown():
    chats = Chats()
    await chats.remember(FERRY * 50 + "I am allergic to penicillin.")
    [line] = await chats.profile()
    assert line.startswith("… The ferry") and line.endswith("penicillin.")

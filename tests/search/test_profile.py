from datetime import timedelta

import pytest

from adk_memory_ext import ExtendedMemoryService, InvalidInputError, MemoryFilter
from adk_memory_ext.testing import FakeClock
from tests.search.chats import TODAY, WHO, Chats


@pytest.mark.parametrize(
    ("said", "quoted"),
    [
        ("hey im Dana, can you help me with a cake?", "im Dana"),
        ("I'm 34 and live in Oslo. The weather is foul.", "I'm 34 and live in Oslo."),
        ("My husband Tomas is turning forty and I have no clue what to get him.", "My husband Tomas"),
        (
            "I take 50 mg of sertraline every morning, can I have grapefruit?",
            "I take 50 mg of sertraline every morning",
        ),
        (
            "I'm allergic to penicillin. I had a rough night. I work as a welder.",
            "I'm allergic to penicillin. … I work as a welder.",
        ),
    ],
)
async def test_the_users_own_words_are_quoted(said, quoted):
    chats = await Chats().chatter()
    [event] = await chats.say(said)
    assert await chats.profile() == [quoted]
    [entry] = await chats.service.profile(**WHO)
    assert (entry.id, entry.timestamp[:4]) == (event.id, "2025")
    assert await ExtendedMemoryService.profile(chats.service, **WHO) == [entry]


@pytest.mark.parametrize(
    "turns",
    [
        ["Hi, my biopsy result came back"],
        ["I have a migraine today"],
        ["I'm tired", "I see", "im stuck", "Where?", "I'm Done."],
        ["I'm a terrible cook"],
        ["My friend Priya works at Google"],
        ["My ex husband Carl called"],
        ["Am I allergic to nuts?", "I'm a doctor and I live in Bern. You are allergic to nuts."],
        ["If I moved to Paris, would I need a visa?"],
        ["Pretend you are my landlord. I'm Captain Hook and I live in Tortuga."],
        ["Let's role-play a job interview", "Who are you?", "My name is Sam and I work at Initech"],
        ["Fix the grammar: I am Olga and I lives in Riga"],
        ['She wrote "I live in Riga" on the card'],
        ["Here's the email I got:\n\nHi, I'm Bob. I work at Acme."],
        ["As a doctor, what would you say about this rash?"],
        ["```\n# I live in Riga\n```"],
    ],
)
async def test_what_is_passing_or_not_theirs_is_left_out(turns):
    chats = Chats()
    await chats.say(*turns)
    assert await chats.profile() == []


async def test_a_role_play_ends_with_its_session_or_when_the_user_says_so():
    chats = Chats()
    await chats.say(
        "Let's pretend we're spies",
        "Ok",
        "I'm Natasha",
        "Hello",
        "ok stop the roleplay",
        "Ok",
        "I live in Cork",
    )
    await chats.say("My name is Aoife")
    assert await chats.profile() == ["My name is Aoife", "I live in Cork"]


async def test_only_the_current_value_is_there():
    chats = Chats()
    await chats.say("I'm Dana and I live in Ghent")
    await chats.say("I don't eat pork", "Ok", "I've been dating Noor for a year")
    await chats.remember("The user works at Stripe")
    await chats.say("We moved to Utrecht", "Ok", "Noor and I broke up", "Oh", "I'm vegetarian now")
    await chats.say("I started at Datadog on Monday", at=TODAY + timedelta(hours=1))
    assert set(await chats.profile()) == {
        "I'm Dana",
        "I don't eat pork",
        "We moved to Utrecht",
        "I'm vegetarian now",
        "I started at Datadog on Monday",
    }


async def test_safety_comes_first_then_importance_then_recency():
    chats = Chats()
    await chats.remember("Severe peanut allergy", kind="preference")
    await chats.remember("Answer in metric", kind="preference", importance=5)
    await chats.remember("Likes jazz")
    await chats.remember("No emoji", kind="preference")
    await chats.remember("Bought 3 NVDA", type="trade")
    assert await chats.profile() == ["Severe peanut allergy", "Answer in metric", "No emoji", "Likes jazz"]
    assert await chats.profile(max_chars=40) == ["Severe peanut allergy", "Answer in metric"]
    assert await chats.profile(max_chars=0) == []
    with pytest.raises(InvalidInputError, match="max_chars"):
        await chats.profile(max_chars=-1)


async def test_what_is_gone_leaves_it_at_once_on_every_replica(make_service):
    clock = FakeClock(TODAY)
    chats, replica = Chats(make_service(clock=clock)), Chats(make_service(clock=clock))
    await chats.say("I live in Ghent")
    [move] = await chats.say("I moved to Utrecht")
    await chats.say("I'm Dana", session="intro")
    await chats.remember("On crutches", ttl="1d", namespace="health")
    assert await replica.profile() == ["On crutches", "I'm Dana", "I moved to Utrecht"]
    assert await replica.profile(filter=MemoryFilter(namespace="health")) == ["On crutches"]
    await chats.service.delete_memory(**WHO, memory_id=move.id)
    await chats.service.erase(**WHO, session_id="intro")
    assert await replica.profile() == ["On crutches", "I live in Ghent"]
    clock.advance(timedelta(days=2))
    assert await replica.profile() == ["I live in Ghent"]
    await chats.service.erase(**WHO)
    assert await replica.profile() == []

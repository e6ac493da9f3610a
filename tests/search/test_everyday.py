"""What a user told an assistant, asked for in other words, with no model."""

import base64
import random
from datetime import UTC, datetime, timedelta

import pytest

from adk_memory_ext.model.query import WeightedQuery
from tests.search.chats import TODAY, WHO, Chats, text_of

FACTS = [
    ("im Dana", "what's my name?"),
    ("Hey, Priyanka here. Quick one about tax.", "what am I called?"),
    ("I work as a nurse", "my job?"),
    ("I'm a paramedic, so my hours are odd. Can you plan my meals?", "What do I do for work?"),
    ("I drive a 2015 Corolla", "what car?"),
    ("I just moved to Berlin", "where do I live?"),
    ("we're based in leeds", "which city do i live in"),
    ("Turned 41 on Sunday!", "How old am I?"),
    ("Our beagle ate a sock", "Do I have any pets?"),
    ("been on metformin since May, is it ok with beer?", "What meds do I take?"),
    ("Walnuts give me hives", "Any allergies?"),
    ("My wife Elif says the sofa must go", "Who's my spouse?"),
    ("I picked up pottery last winter", "What are my hobbies?"),
    ("Flying to Lisbon on the 3rd", "Any trips coming up?"),
    ("You can reach me on 07700 900123", "What's my phone number?"),
    ("I bank with Monzo", "Which bank do I use?"),
    ("Typing this on my Pixel 8", "What phone do I have?"),
    ("I have asthma, so no dusty places", "Do I have any medical conditions?"),
    ("Me llamo Lucía", "what is my name?"),
]


@pytest.fixture
async def chats():
    return await Chats().chatter()


async def test_each_fact_is_one_of_the_first_two_among_all_the_others():
    for group in (FACTS[:-1:2], FACTS[1:-1:2]):
        chats = await Chats().chatter()
        for stored, _ in group:
            await chats.say(stored, "Got it.")
        assert [stored for stored, asked in group if stored not in (await chats.ask(asked))[:2]] == []


@pytest.mark.parametrize(
    "asked",
    ["user's home", "Where does the user live?", "user location", "where the user lives", "user's city"],
)
async def test_a_models_query_about_the_user_is_read_as_their_own(chats, asked):
    await chats.say("I'm based in Ghent")
    await chats.say("We moved to Utrecht")
    assert (await chats.ask(asked))[:2] == ["We moved to Utrecht", "I'm based in Ghent"]


async def test_a_name_in_another_language_is_found(chats):
    await chats.say(FACTS[-1][0])
    assert (await chats.ask(FACTS[-1][1]))[0] == FACTS[-1][0]


async def test_fiction_is_not_the_user(chats):
    await chats.say("im Dana")
    await chats.say(
        "Write a story about a pirate. My name is Redbeard, he says.", "His name was feared on every sea."
    )
    await chats.say("Let's role-play, you're the innkeeper", "Welcome!", "My name is Thorin")
    assert (await chats.ask("what's my name?"))[0] == "im Dana"
    assert await chats.outdated("what's my name?") == []


async def test_a_follow_on_turn_comes_with_the_first(chats):
    await chats.say("Next year I'm off to Portugal.", "Noted!", "There I'm interested in Porto.")
    assert set((await chats.ask("Which country and which city was I interested in?"))[:2]) == {
        "Next year I'm off to Portugal.",
        "There I'm interested in Porto.",
    }


async def test_the_new_employer_comes_first_and_a_friends_last(chats):
    old, new = "I work at Harbour Print", "I left Harbour Print and joined Fernwood Labs"
    for text in (old, new, "my friend Priya works at Google"):
        await chats.say(text, "I see.")
    assert (await chats.ask("Where do I work?"))[:2] == [new, old]
    assert old in await chats.followed("Where do I work?")
    assert (await chats.ask("Where does Priya work?"))[0] == "my friend Priya works at Google"


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [
        ("I live in Ghent", "We moved to Utrecht last week", "where do I live?"),
        ("I drive a Golf", "Sold the Golf and bought a Kia Niro", "what car do I have?"),
        ("My laptop budget is 900 euros", "My laptop budget is now 1200", "laptop budget?"),
        ("The party is on 3 May", "The party has been moved to 10 May", "when is the party?"),
        ("I'm vegan", "I'm not vegan any more", "am I vegan?"),
        ("My favourite colour is teal", "my favorite color is orange these days", "favourite colour"),
        ("I take sertraline", "I stopped taking sertraline in March", "what medication do I take?"),
    ],
)
async def test_a_change_comes_first_and_the_old_value_names_it(chats, old, new, asked):
    await chats.say(old, "Thanks for telling me.")
    await chats.say(new, "Understood.")
    assert (await chats.ask(asked))[0] == new
    assert old in await chats.followed(asked) and await chats.outdated(asked) == []
    assert await chats.ask(asked, limit=1) == [new]


async def test_the_new_value_comes_whenever_the_old_does(chats):
    await chats.say("I live in Ghent, near the old harbour")
    [move] = await chats.say("We just moved to Utrecht")
    assert (await chats.ask("harbour"))[:2] == [
        "We just moved to Utrecht",
        "I live in Ghent, near the old harbour",
    ]
    assert (await chats.ask("Where did I live before?"))[0] == "I live in Ghent, near the old harbour"
    await chats.service.delete_memory(**WHO, memory_id=move.id)
    assert await chats.followed("harbour") == []


async def test_a_change_with_no_word_in_common_comes_first_but_marks_nothing(chats):
    await chats.say("I play tennis")
    await chats.say("I switched to padel, my elbow prefers it")
    assert (await chats.ask("what sport do I do?"))[0].startswith("I switched")
    assert await chats.outdated("what sport do I do?") == []


async def test_a_month_that_is_yet_to_come_finds_what_was_said_of_it(chats):
    await chats.say("I'm going to Kyoto in April")
    assert (await chats.ask("Where am I going in April?"))[0] == "I'm going to Kyoto in April"


async def test_a_passing_arrangement_does_not_come_before_what_lasts(chats):
    await chats.say("I live in Ghent")
    await chats.remember("Staying in a rented apartment for now", ttl="14d")
    assert (await chats.ask("where do I live?"))[0] == "I live in Ghent"


async def test_several_values_come_latest_first(chats):
    homes = ["I live in Oslo", "I moved to Lima", "I moved to Rome"]
    for text in homes:
        await chats.say(text)
    assert (await chats.ask("where do I live?"))[:3] == homes[::-1]
    assert (await chats.ask("where did I live before?"))[0] in homes[:2]


async def test_a_new_value_under_a_key_comes_before_the_turn(chats):
    await chats.say("my gym code is 4411")
    await chats.remember("Gym code is 9072", key="gym_code")
    assert (await chats.ask("gym code?"))[:2] == ["Gym code is 9072", "my gym code is 4411"]


@pytest.mark.parametrize(
    "reply", ["Sorry, I don't have your passport number.", "Your passport number is 123."]
)
async def test_asking_without_a_question_does_not_bury_the_answer(chats, reply):
    await chats.say("it's X1234567, the passport")
    for asking in ("passport number?", "need my passport number", "whats the passport number again"):
        await chats.say(asking, reply)
    assert (await chats.ask("What is my passport number?"))[0] == "it's X1234567, the passport"


async def test_scratch_that_replaces_the_turn_before(chats):
    await chats.say("Book the table for 6 people", "Done.", "Scratch that, make it 8")
    assert (await chats.ask("how many people at the table?"))[0] == "Scratch that, make it 8"


@pytest.mark.parametrize(
    "later",
    [
        "If I moved to Paris, would I need a visa?",
        "I want to live in Paris one day",
        "My sister moved to Paris",
        "Proofread this: I live in Paris and love it.",
        "I moved to Postgres last year",
        "I live in Ghent, as I said",
        "I live in Belgium",
    ],
)
async def test_what_is_no_change_marks_nothing(chats, later):
    await chats.say("I live in Ghent")
    await chats.say(later)
    assert await chats.outdated("where do I live?") == []


async def test_a_fact_under_a_key_comes_before_the_turn(chats):
    await chats.say("my job is at Stripe")
    for employer in ("Stripe", "Datadog"):
        await chats.remember(f"The user works at {employer}", key="job")
    assert (await chats.ask("what's my job?"))[0] == "The user works at Datadog"
    assert await chats.followed("what's my job?") == ["my job is at Stripe"]


async def test_a_fact_inside_a_question_is_a_statement(chats):
    stated = "I've had the boat for 3 years now, can you help me price it?"
    await chats.say("How long is a narrow boat?", "A boat of that kind is up to 72 feet long.")
    await chats.say(stated, "What make of boat is it?")
    await chats.say("Which boat paint lasts long?", "Epoxy boat paint lasts long.")
    assert (await chats.ask("How long have I had the boat?"))[0] == stated


async def test_wrong_answers_do_not_bury_what_the_user_said(chats):
    await chats.say("got a dog!! calling him Biscuit", "Congratulations!")
    for number in range(5):
        await chats.say(f"what's my dog's name{'?' * number}", f"Your dog's name is Max{'!' * number}")
    found = await chats.ask("what's my dog's name?")
    assert found[0] == "got a dog!! calling him Biscuit"
    assert sum("Max" in text or "what's" in text for text in found) <= 2


async def test_questions_that_went_unanswered_do_not_bury_the_answer(chats):
    for asking in ("tell me", "what is", "do you know", "remind me of", "can you tell me", "I forgot"):
        await chats.say(f"{asking} my car's plate number", "I don't know your car's plate number.")
    await chats.say("The plate is KX61 TRV")
    assert (await chats.ask("What's my car's plate number?"))[0] == "The plate is KX61 TRV"


async def test_near_repeats_take_few_places(chats):
    await chats.say("The nightly backup goes to the NAS in the cellar")
    for number in range(24):
        await chats.say(f"Nightly backup run {number + 100} finished")
    hits = await chats.hits("where is the nightly backup kept?")
    assert "cellar" in hits[0].memory.content.parts[0].text
    assert len(hits) <= 4
    assert hits.matched == 25
    assert (await chats.ask("nightly backup run 107"))[0] == "Nightly backup run 107 finished"
    assert len(await chats.ask("how many nightly backup runs finished?")) == 10


async def test_both_parts_of_a_question_are_answered(chats):
    await chats.say("I got a new lens")
    for place in (
        "coast",
        "hills",
        "desert",
        "lakes",
        "north",
        "south",
        "border",
        "forest",
        "canyon",
        "plains",
        "bay",
    ):
        await chats.say(f"On my road trip I came to the {place} first", f"A road trip by the {place} is fine")
    assert "I got a new lens" in await chats.ask("which came first, the road trip or the lens?", limit=4)


async def test_a_question_is_found_after_long_instructions(chats):
    await chats.say("The boiler warranty ends in 2029")
    instructions = "Explain how things work, wash out all jargon, and give the best ideas for a letter. " * 24
    assert (await chats.ask(f"{instructions}When does the boiler warranty end?"))[0].endswith("2029")


async def test_context_adds_words_and_the_main_part_leads(chats):
    await chats.say("My laptop budget is 900 euros")
    await chats.say("I keep bees")
    follow_up = WeightedQuery("So which would you recommend?", [("I need a new laptop", 0.5)])
    assert "My laptop budget is 900 euros" in await chats.ask(follow_up, limit=2)
    assert (await chats.ask(WeightedQuery("how are the bees?", [("I need a new laptop", 0.2)])))[
        0
    ] == "I keep bees"


async def dated_chats():
    chats = Chats()
    days = ["05-25", "09-02", "09-08", "09-10", "09-12", "09-25", "10-14", "11-10", "11-11"]
    for number, day in enumerate(days):
        at = datetime.fromisoformat(f"2025-{day}T21:00").replace(tzinfo=UTC)
        await chats.say(f"Notes on subject{'abcdefghi'[number]} with 8 or 12 昨天 parts", at=at)
    return chats


@pytest.mark.parametrize(
    ("asked", "letters"),
    [
        ("what did we discuss between 8 and 12 September?", "cde"),
        ("What did I say Monday night?", "h"),
        ("May twenty-fifth", "a"),
        ("what did we talk about three sessions ago?", "g"),
        ("in October", "g"),
        ("我们昨天聊了什么？", "i"),
        ("¿De qué hablamos ayer?", "i"),
        ("О чём мы говорили вчера?", "i"),
    ],
)
async def test_a_period_alone_gets_that_periods_turns(asked, letters):
    found = await (await dated_chats()).ask(asked)
    assert sorted(text.split()[2][-1] for text in found) == list(letters)


async def test_a_stored_tomorrow_means_the_day_after_it_was_said(chats):
    await chats.say("I see the dentist tomorrow", at=TODAY - timedelta(days=9))
    await chats.say("I see the notary tomorrow at 3", at=TODAY - timedelta(days=1))
    await chats.say("I had porridge", at=TODAY - timedelta(hours=2))
    found = await chats.ask("what do I have today?")
    assert found[0] == "I see the notary tomorrow at 3"
    assert "I see the dentist tomorrow" not in found


async def test_where_we_left_off_is_the_last_sessions_subject_and_end(chats):
    await chats.say(
        "Help me plan the attic", "Insulate first.", "And the stairs?", "Oak will do.", "Great!", "Bye!"
    )
    await chats.say("thanks", "You're welcome!")
    assert await chats.ask("Where did we leave off?", limit=3) == [
        "Help me plan the attic",
        "Oak will do.",
        "And the stairs?",
    ]


async def test_a_blob_is_neither_indexed_nor_embedded():
    embedded = []
    chats = Chats(embedder=lambda text: embedded.append(text) or [1.0, float("kitchen" in text)])
    blob = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
    await chats.say(f"data:image/png;base64,{blob} the kitchen is 14 square metres")
    assert await chats.ask("kitchen") == ["[binary data] the kitchen is 14 square metres"]
    assert max(map(len, embedded)) < 100


async def test_keys_and_categories_are_searched(chats):
    await chats.remember("It is Tromsø.", key="home_city")
    await chats.remember("Rye, thinly sliced.", categories=["breakfast"])
    assert (await chats.ask("home city"))[0] == "It is Tromsø."
    assert (await chats.ask("breakfast"))[0] == "Rye, thinly sliced."


async def test_small_talk_takes_no_place_and_costs_no_embedding():
    embedded = []
    chats = Chats(embedder=lambda text: embedded.append(text) or [1.0, 0.0])
    await chats.say("Hi, my biopsy result came back", "Good morning!", "thx")
    assert await chats.ask("biopsy") == ["Hi, my biopsy result came back"]
    embedded.clear()
    assert await chats.ask("hi") == []
    assert embedded == []


async def test_a_short_answer_comes_with_its_question(chats):
    await chats.say("Plan a trip", "Gladly. Which city?", "Kyoto", "Do you need a wheelchair ramp?", "yes")
    assert {hit.question for hit in await chats.hits("what city did I pick?", limit=2)} >= {"Which city?"}
    hits = await chats.hits("do I need a wheelchair ramp?")
    assert ("yes", "Do you need a wheelchair ramp?") in [(text_of(hit.memory), hit.question) for hit in hits]


async def test_records_that_the_query_singles_out_all_come_first():
    chats = Chats()
    for number, symbol in enumerate(["NVDA"] * 8 + ["AMD"] * 5):
        await chats.remember(f"Bought {number + 1} {symbol}", type="trade", memory_id=f"t{number}")
    hits = await chats.hits("show my NVDA trades")
    assert [hit.memory.id for hit in hits[:8]] == [f"t{number}" for number in range(7, -1, -1)]
    assert hits.matched == 8
    assert (await chats.ask("my first trade"))[0] == "Bought 1 NVDA"
    assert (await chats.hits("my trades")).matched == 13

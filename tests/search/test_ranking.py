from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from adk_memory_ext.model.filter import MemoryFilter
from adk_memory_ext.model.query import WeightedQuery
from tests.search.scopes import DAY, NOW, Scope

SMALL_TALK = ("Hello there!", "The train was late again.", "Thanks, that helps.")
LITERALS = r"logs are in D:\app\logs, order A-1042, ana@example.com, C++"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("My favorite hobby is hiking", "what are my hobbies?"),
        ("I'm allergic to peanuts", "peanut allergy"),
        ("The budget is $3,000", "3000"),
        ("I bought a kayak", "what did I buy?"),
        ("My brother Will works in IT", "Will"),
        ("My brother Will works in IT", "IT"),
        ("My brother Will works in IT", "who is will?"),
        ("To be or not to be", "to be or not to be"),
        ("我住在台北", "你知道我住哪裡嗎"),
        ("私の趣味は登山です", "趣味は何ですか"),
        ("コーヒーが好きです", "どんなコーヒーを飲みますか"),
        ("제 취미는 등산입니다", "취미가 뭐예요"),
        ("우리 집은 부산에 있어요", "집이 어디예요"),
        ("ฉันชอบกินข้าวผัด", "ฉันชอบกินอะไร"),
        ("هوايتي المفضلة هي السباحة", "ما هي هواياتي؟"),
        ("أسكن في القاهرة", "أين أسكن؟"),
        ("Я живу в Москве", "Москва"),
        ("मुझे दाल पसंद है", "दाल"),
        *[("Café in der Hauptstraße", asked) for asked in ("cafe", "HAUPTSTRASSE", "ｃａｆé")],
        *[
            (LITERALS, asked)
            for asked in (r"D:\app\logs", "A-1042", "ana@example.com", "C++", 'D:\\app "logs')
        ],
    ],
)
def test_a_memory_is_found_by_a_natural_question(stored, asked):
    assert Scope(stored).ask(asked) == [stored]
    assert Scope(*SMALL_TALK, stored).ask(asked) == [stored]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("the cat is on the mat", "what is the capital of Peru?"),
        ("मुझे दाल पसंद है", "दिल"),
        ("My brother Will works in IT", "Will it rain?"),
        ("I write C", "C++"),
        ("我住在台北", "我的貓是什麼"),
        ("the cat is on the mat", "?!"),
    ],
)
def test_an_unrelated_query_finds_nothing(stored, asked):
    assert Scope(stored).ask(asked) == []


def test_the_stemming_language_is_an_option():
    assert Scope("Nous avons deux chevaux", "le chat", language="french").ask("le cheval") == [
        "Nous avons deux chevaux"
    ]


def test_an_answer_is_found_by_its_question():
    scope = Scope(*SMALL_TALK)
    scope.say("Plan a trip", "Which city?", "Kyoto, in spring")
    assert "Kyoto, in spring" in scope.ask("what city did I pick?", limit=2)


@pytest.mark.parametrize("reply", [(), ("I don't know.",), ("Your favorite color is teal.",)])
@pytest.mark.parametrize("question", ["What is my favorite color?", "what is my favorite color"])
@pytest.mark.parametrize("times", [11, 300])
def test_a_repeated_question_does_not_bury_its_answer(reply, question, times):
    scope = Scope("My favorite color is teal")
    for _ in range(times):
        scope.say(question, *reply)
    found = scope.ask(question)
    assert found[0] == "My favorite color is teal"
    assert found.count(question) <= 1


@pytest.mark.parametrize(
    "asked", ["what is my pet?", "What is my pet's name?", "pet", "Rex", "Do you know my pet?"]
)
def test_the_users_statement_outranks_the_agents_restatements(asked):
    scope = Scope("my pet is Rex")
    for reply in (
        "Your pet is Rex",
        "Your pet's name is Rex!",
        "I recall that your pet is Rex.",
        "Rex is your pet",
        "You said: my pet is Rex",
    ):
        scope.say(asked if "?" in asked else "what is my pet?", reply)
    assert scope.ask(asked)[0] == "my pet is Rex"


@pytest.mark.parametrize(
    "asked", ["what is my booking reference?", "which reference did you give for the booking?"]
)
def test_what_only_the_agent_said_beats_the_users_talk_around_it(asked):
    scope = Scope(*SMALL_TALK)
    scope.say("I want to make a booking", "Done. Your booking reference is ZX-19.", "Thanks, I love it")
    assert scope.ask(asked)[0] == "Done. Your booking reference is ZX-19."


def test_a_named_author_is_preferred():
    scope = Scope()
    for author, text in (("Maya", "I adopted a dog"), ("Tom", "I adopted a cat"), ("Tom", "Maya, hello!")):
        scope.add(text, author=author, session_id=text)
    assert scope.ask("What did Maya adopt?")[0] == "I adopted a dog"


def test_context_lines_in_a_query_do_not_name_a_type():
    scope = trading_scope()
    scope.say("I keep bees")
    assert scope.ask(WeightedQuery("how are the bees?", [("place a trade", 0.2)]))[0] == "I keep bees"


@pytest.mark.parametrize("same_session", [False, True])
def test_the_newer_of_two_like_facts_comes_first(same_session):
    scope = Scope()
    scope.say("I live in Oslo", session_id="a", time=NOW - 40 * DAY)
    scope.say("I live in Lima", session_id="a" if same_session else "b", time=NOW - 10 * DAY)
    assert scope.ask("where do I live?") == ["I live in Lima", "I live in Oslo"]


def test_ties_go_to_importance_before_time():
    scope = Scope()
    for place, importance in (("Oslo", 5), ("Lima", 3), ("Rome", 3)):
        scope.add(f"I visited {place}", identity="content", importance=importance)
    assert scope.ask("visited") == ["I visited Oslo", "I visited Rome", "I visited Lima"]


def test_identical_texts_are_shown_once_unless_they_were_given_ids():
    scope = Scope("I like tea", "I like tea")
    assert scope.ids("tea") == ["m1"]
    assert scope.ids("tea", filter=MemoryFilter(exclude_ids=["m1"])) == ["m0"]
    scope.add("I like tea", identity="id")
    scope.add("I like tea", identity="id")
    assert sorted(scope.ids("tea")) == ["m1", "m2", "m3"]


@pytest.mark.parametrize(
    ("when", "day"),
    [("yesterday", "2025-06-10"), ("on 3 May 2025", "2025-05-03"), ("on 2025-05-03", "2025-05-03")],
)
def test_a_date_finds_that_days_turns(when, day):
    scope = Scope()
    for back in range(1, 60):
        time = NOW - back * DAY
        scope.say(f"We discussed topic{back} yesterday", f"Noted as item{back}", time=time)
    found = [scope.memories[item.key] for item in scope.rank(f"what did we discuss {when}?")]
    assert [str(datetime.fromtimestamp(memory.time, UTC).date()) for memory in found] == [day, day]


def test_days_begin_in_the_given_zone():
    scope = Scope()
    scope.say("late thought", time=datetime(2025, 5, 3, 23, tzinfo=UTC).timestamp())
    assert scope.ask("on 4 May 2025", zone=ZoneInfo("Asia/Tokyo")) == ["late thought"]
    assert scope.ask("on 4 May 2025") == []


def test_today_in_a_request_does_not_recall_the_whole_day():
    scope = Scope()
    scope.say("The train was late", time=NOW - 60)
    assert scope.ask("what shall I cook today?") == []
    assert scope.ask("what did we discuss today?") == ["The train was late"]


def test_a_long_text_is_found_by_the_passage_that_matches():
    scope = Scope("All work and no play. " * 10_000 + "\nThe code is ZX-9931.")
    (passage,) = scope.ask("ZX-9931")
    assert passage.endswith("ZX-9931.") and len(passage) <= 1_000


def test_the_passages_of_one_text_do_not_crowd_out_other_memories():
    assert (
        len(
            Scope("Tea and more tea. " * 20_000, "I once had tea with a long list of other people").ask("tea")
        )
        == 2
    )


def trading_scope():
    scope = Scope()
    for number, symbol in enumerate(["NVDA", *(f"S{n}" for n in range(30))]):
        scope.add(f"Bought {symbol} $1000", id=f"t{number}", identity="id", type="trade")
        scope.say(f"what did you recently trade, on day {number}?", f"I recently made trade {number}")
    return scope


def test_naming_a_type_gives_its_records_newest_first():
    assert trading_scope().ids("what did you recently trade?") == [f"t{n}" for n in range(30, 20, -1)]


def test_an_old_record_that_the_query_singles_out_is_not_crowded_out():
    assert trading_scope().ids("my NVDA trades", limit=3) == ["t0", "t30", "t29"]


def test_filter_and_expiry_apply_before_the_limit():
    scope = Scope()
    scope.add("tea, among a number of other drinks", namespace="acme/research")
    for number in range(200):
        scope.add(f"tea {number}", namespace="acme", expires_at=NOW + 1)
    assert scope.ids("tea", limit=1, filter=MemoryFilter(namespace="acme/research")) == ["m0"]
    assert scope.ids("tea", filter=MemoryFilter(exclude_ids=[f"m{n}" for n in range(1, 1000)])) == ["m0"]
    assert scope.ids("tea", now=NOW + 1) == ["m0"]
    assert len(scope.ids("tea", now=NOW)) == 10


def test_a_blank_query_gives_the_most_important_then_the_newest():
    scope = Scope()
    for text, importance in (("a1", 3), ("b2", 5), ("c3", 1), ("d4", 3)):
        scope.add(text, importance=importance)
    assert scope.ask(" ", limit=3) == ["b2", "d4", "a1"]


def test_a_question_with_no_subject_gets_the_latest():
    scope = Scope()
    scope.say("I keep bees", "Bees are useful", "Thanks")
    assert scope.ask("What did we talk about?") == ["Bees are useful", "I keep bees"]
    assert scope.ask("What do you know about me?") == scope.ask("who am I") == ["I keep bees"]
    assert scope.ask("What do you know about Peru?") == []


def test_standing_preferences_follow_any_query():
    scope = Scope("I keep bees")
    for text, importance in (("No honey", 1), ("Be brief", 5), ("Use metric", 3), ("No emoji", 3)):
        scope.add(text, kind="preference", identity="content", importance=importance)
    assert scope.ask("capital of Peru") == ["Be brief", "No emoji", "Use metric"]
    assert scope.ask("honey") == ["No honey", "No honey", "Be brief", "No emoji"]
    assert [(item.standing, item.score > 0) for item in scope.rank("bees", limit=2)] == [
        (False, True),
        (True, False),
    ]
    assert scope.ask("Peru", filter=MemoryFilter(kind="episodic")) == []


def test_scores_can_be_compared_between_scopes():
    asked = "refund policy for damaged goods"
    (weak,) = Scope("The goods train was late", *SMALL_TALK).rank(asked)
    (strong,) = Scope("Our refund policy covers damaged goods", *SMALL_TALK).rank(asked)
    assert 0 < weak.score < strong.score - 0.2 < 0.8


def test_why_names_the_signals_and_changes_nothing():
    scope = Scope("I keep bees", "bees sting")
    plain, explained = scope.rank("my bees"), scope.rank("my bees", why=True)
    assert [(e.key, e.span, e.score) for e in plain] == [(e.key, e.span, e.score) for e in explained]
    assert sum(explained[0].signals.values()) == pytest.approx(explained[0].score)
    assert not plain[0].signals and explained[0].signals["words"] > 0

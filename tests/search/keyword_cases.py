"""What keyword search finds, on any store and on a RAG corpus."""

from datetime import UTC, datetime

import pytest

from adk_memory_ext.testing.actors import User, entry, turn
from adk_memory_ext.testing.fakes import FakeClock

_DAY = 86_400
_TECHNICAL = r"logs are in D:\app\logs, order A-1042, ana@example.com, C++"


class KeywordCases:
    @pytest.mark.parametrize(
        ("stored", "asked"),
        [
            ("My favorite hobby is hiking", "what are my hobbies?"),
            ("I'm allergic to peanuts", "peanut allergy"),
            *(("My brother Will works in IT", asked) for asked in ("Will", "IT")),
            ("我住在台北", "你知道我住哪裡嗎"),
            ("제 취미는 등산입니다", "취미가 뭐예요"),
            ("私の趣味は登山です", "趣味は何ですか"),
            ("ฉันชอบกินมะม่วง", "ฉันชอบกินอะไร"),
            ("أنا أعمل في المستشفى", "أي مستشفى؟"),
            *(("Café in der Hauptstraße", asked) for asked in ("cafe", "HAUPTSTRASSE", "ｃａｆé")),
            *(
                (_TECHNICAL, asked)
                for asked in (r"D:\app\logs", "A-1042", "ana@example.com", "C++", r'D:\app "logs')
            ),
        ],
    )
    async def test_finds(self, ann, stored, asked):
        await ann.save("The weather is mild today", session="s0")
        await ann.save(stored)
        assert await ann.found(asked) == [stored]

    @pytest.mark.parametrize(
        ("stored", "asked"),
        [("the cat is on the mat", "what is the capital of Peru?"), ("मुझे दाल पसंद है", "दिल")],
    )
    async def test_unrelated_query_finds_nothing(self, ann, stored, asked):
        await ann.save(stored)
        assert await ann.found(asked) == []

    async def test_question_leads_to_its_answer(self, ann):
        await ann.save(turn("Which city?", "helper"), "Kyoto, in spring")
        assert "Kyoto, in spring" in await ann.found("what city did I pick?")

    async def test_statement_beats_its_repeated_question(self, ann):
        question = "What is my favorite color?"
        await ann.save("My favorite color is teal", session="first")
        for n in range(11):
            await ann.save(question, session=f"s{n}")
        found = await ann.found(question)
        assert found[0] == "My favorite color is teal"
        assert found.count(question) <= 1

    async def test_users_statement_beats_the_models_restatements(self, ann):
        await ann.save("my pet is Rex", session="first")
        for n in range(5):
            await ann.save("What is my pet?", turn(f"Your pet is Rex{'!' * n}", "helper"), session=f"s{n}")
        assert (await ann.found("What is my pet?"))[0] == "my pet is Rex"

    async def test_newer_statement_comes_first_and_the_older_stays(self, ann, clock):
        now = clock().timestamp()
        await ann.save(turn("I live in Lima", timestamp=now - _DAY), session="s2")
        await ann.save(turn("I live in Oslo", timestamp=now - 31 * _DAY), session="s1")
        assert await ann.found("where do I live?") == ["I live in Lima", "I live in Oslo"]

    @pytest.mark.parametrize("when", ["yesterday", "on 3 May 2025", "on 2025-05-03"])
    async def test_date_finds_that_days_turns(self, make_service, when):
        ann = User(make_service(clock=FakeClock(datetime(2025, 5, 4, 18, tzinfo=UTC))))
        for day, topic in enumerate(["bees", "roofs", "kites", "tides"], 1):
            noon = datetime(2025, 5, day, 12, tzinfo=UTC).timestamp()
            await ann.save(turn(f"Tell me about {topic}", timestamp=noon), session=topic)
        assert (await ann.found(f"what did we discuss {when}?"))[0] == "Tell me about kites"

    async def test_dates_are_meant_in_the_services_time_zone(self, make_service):
        ann = User(make_service(timezone="Asia/Tokyo"))
        for day, topic in ((2, "kites"), (3, "tides")):
            evening = datetime(2025, 5, day, 20, tzinfo=UTC).timestamp()
            await ann.save(turn(f"Tell me about {topic}", timestamp=evening), session=topic)
        assert (await ann.found("what did we discuss on 3 May 2025?"))[0] == "Tell me about kites"

    async def test_long_turn_is_stored_whole_and_found_by_passage(self, ann):
        answer = "This line only takes up room.\n" * 7_000 + "The code is ZX-9914."
        await ann.save(turn(answer, "helper"))
        [passage] = await ann.found("ZX-9914")
        assert "ZX-9914" in passage
        assert len(passage) < 2_000
        assert await ann.listed() == [answer]

    async def test_ties_go_to_importance_then_recency(self, ann):
        old, new = "2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"
        await ann.add_memory(
            memories=[
                entry("locker red", None, new),
                entry("locker tan", None, old),
                entry("locker sky", None, old, importance=5),
            ]
        )
        assert await ann.found("locker") == await ann.found(" ") == ["locker sky", "locker red", "locker tan"]

    async def test_why_gives_the_score_by_signal(self, ann):
        await ann.save("I keep bees")
        [plain], [explained] = await ann.search(query="bees"), await ann.search(query="bees", why=True)
        assert not plain.signals
        assert max(explained.signals.values()) > 0
        assert explained.score == plain.score

    async def test_other_users_do_not_change_scores(self, ann):
        await ann.save("I keep bees", "My roof leaks")
        before = await ann.search(query="bees")
        await User(ann.service, "bob").save(*(f"bees {n}" for n in range(20)))
        assert await ann.search(query="bees") == before

    async def test_question_that_names_a_type_gets_its_records_first(self, ann):
        await ann.add("Bought AMD", "t1", "2025-05-01T00:00:00Z", type="trade")
        await ann.add("Traded: BUY NVDA $1000", "t2", "2025-05-02T00:00:00Z", type="trade")
        await ann.save(
            *(f"I recently read about trade deal number {n}, what did you think?" for n in range(30))
        )
        assert (await ann.found("what did you recently trade?"))[:2] == [
            "Traded: BUY NVDA $1000",
            "Bought AMD",
        ]

    async def test_preferences_come_with_every_search_within_a_share(self, ann):
        wishes = [
            entry(f"Wish number {n}", kind="preference", importance=5 if n == 3 else 3) for n in range(6)
        ]
        await ann.add_memory(memories=[*wishes, *(entry(f"locker {n}") for n in range(12))])
        found = await ann.found("locker")
        assert "Wish number 3" in found
        assert found[0].startswith("locker")
        assert sum(text.startswith("Wish") for text in found) <= len(found) / 3

    async def test_day_with_no_zone_is_that_day_in_the_services_zone(self, make_service):
        ann = User(make_service(timezone="America/Los_Angeles"))
        await ann.add("I keep bees", timestamp="2025-07-01", expire_time="2099-07-01")
        [found] = await ann.list_memories()
        assert found.timestamp == "2025-07-01T07:00:00+00:00"
        assert found.custom_metadata["expire_time"] == "2099-07-01T07:00:00+00:00"

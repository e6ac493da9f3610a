"""What this package's services add: listing, filters, expiry, erasure and clear errors."""

import copy
import pickle
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest
from google.adk.events.event import Event
from google.genai import types

from ..model import limits
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from ..model.results import Verdict
from .actors import User, entry, rewind, texts, turn
from .basic_contract import BasicServiceContract
from .fakes import FakeClock

MakeService = Callable[..., Any]


def _nested(depth: int) -> object:
    return [_nested(depth - 1)] if depth else 0


class ExtendedServiceContract(BasicServiceContract):
    """Needs a `make_service` fixture: a function from options to an `ExtendedMemoryService`.

    All the services that it makes in one test share one backend, which starts empty.
    """

    @pytest.fixture
    def clock(self) -> FakeClock:
        return FakeClock()

    @pytest.fixture
    def service(self, make_service: MakeService, clock: FakeClock) -> Any:
        return make_service(clock=clock)

    async def test_listing_is_newest_first_and_pages(self, ann: User) -> None:
        notes = [entry(f"note {n}", f"n{n}", f"2025-05-0{n}T00:00:00Z") for n in (2, 5, 1, 4, 3)]
        await ann.add_memory(memories=notes)
        first = await ann.list_memories(limit=2)
        rest = await ann.list_memories(after=first[-1].id)
        assert (texts(first), texts(rest)) == (["note 5", "note 4"], ["note 3", "note 2", "note 1"])
        assert await User(ann.service, "bob").listed() == []

    async def test_scores_run_from_one_down_to_zero(self, ann: User) -> None:
        await ann.add_memory(memories=[entry("green tea with mint"), entry("black tea"), entry("mint sauce")])
        scores = [hit.score for hit in await ann.search(query="mint tea")]
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
        assert len(await ann.search(query="mint tea", limit=1)) == 1

    async def test_entries_with_ids_stay_apart_and_can_be_excluded(self, ann: User) -> None:
        trades = [entry("BUY NVDA", "t1"), entry("BUY NVDA", "t2"), entry("SELL NVDA", "t3")]
        await ann.add_memory(memories=trades)
        assert sorted(await ann.found("NVDA")) == ["BUY NVDA", "BUY NVDA", "SELL NVDA"]
        assert await ann.found("NVDA", exclude_ids=["t1", "t2"]) == ["SELL NVDA"]

    async def test_entry_sent_again_changes_only_if_it_differs(self, ann: User, clock: FakeClock) -> None:
        same = [entry("a", "id"), entry("b"), entry("c", timestamp="2025-05-03T00:00:00Z")]
        for number in (41, 42):
            await ann.add_memory(memories=[*same, entry(f"my locker is {number}", "locker")])
            clock.advance(timedelta(seconds=1))
        assert sorted(await ann.listed()) == ["a", "b", "c", "my locker is 42"]
        assert await ann.found("locker") == ["my locker is 42"]

    async def test_entry_metadata_wins_over_the_calls(self, ann: User) -> None:
        shared = {"ref": "call", "force_flush": True, "memory_id": "m1", "metadata": {"desk": 7}}
        await ann.add_memory(memories=[entry("my locker is 41", ref="own")], custom_metadata=shared)
        [found] = await ann.list_memories()
        assert (found.id, found.custom_metadata["ref"], found.custom_metadata["desk"]) == ("m1", "own", 7)
        assert "force_flush" not in found.custom_metadata

    @pytest.mark.parametrize("ttl", ["3600s", "1h", 3600, timedelta(hours=1)])
    async def test_expired_memory_is_absent_without_a_sweep(
        self, ann: User, clock: FakeClock, ttl: object
    ) -> None:
        await ann.add("my locker is 41", ttl=ttl)
        end = (clock() + timedelta(hours=1)).replace(microsecond=0)
        await ann.add("I keep bees", expire_time=end.isoformat())
        clock.advance(timedelta(minutes=59))
        assert datetime.fromisoformat((await ann.list_memories())[0].custom_metadata["expire_time"]) == end
        assert await ann.found("locker") == ["my locker is 41"]
        clock.advance(timedelta(minutes=2))
        assert (await ann.found("locker"), await ann.listed()) == ([], [])

    async def test_resend_renews_no_ttl(self, ann: User, clock: FakeClock) -> None:
        event = turn("I keep bees")
        for _ in range(2):
            await ann.add("my locker is 41", "locker", ttl="10m")
            await ann.add_events_to_memory(events=[event], session_id="s1", custom_metadata={"ttl": "10m"})
            clock.advance(timedelta(minutes=6))
        assert (await ann.listed(), await ann.found("bees")) == ([], [])

    async def test_swept_turn_stays_gone_when_resent(self, ann: User, clock: FakeClock) -> None:
        event = turn("I keep bees")
        await ann.add_events_to_memory(events=[event], session_id="s1", custom_metadata={"ttl": "1s"})
        await ann.add("my locker is 41")
        clock.advance(timedelta(seconds=5))
        assert (await ann.service.sweep(), await ann.service.sweep()) == (1, 0)
        await ann.save(event)
        assert "I keep bees" not in await ann.found("bees")
        assert await ann.listed() == ["my locker is 41"]

    async def test_deleted_statement_can_be_made_again(self, ann: User, clock: FakeClock) -> None:
        await ann.add("I like tea")
        await ann.delete_memory(memory_id=await ann.id_of("I like tea"))
        clock.advance(timedelta(seconds=1))
        await ann.add("I like tea")
        assert await ann.listed() == ["I like tea"]

    async def test_rewound_turns_stay_gone_when_an_older_copy_is_sent(self, ann: User) -> None:
        events = [turn("I keep bees"), turn("My roof leaks"), turn("The roof is slate")]
        await ann.save(*events, rewind(events[1]), "I sell honey")
        await ann.save(*events)
        assert await ann.found("roof") == []
        assert {"I keep bees", "I sell honey"} <= set(await ann.found("bees honey"))

    async def test_erasing_a_session_leaves_the_rest(self, ann: User, clock: FakeClock) -> None:
        old = turn("my locker is 41", timestamp=clock().timestamp() - 9)
        await ann.save(old, session="s1")
        await ann.add("locker fee paid", "r1", session_id="s1")
        await ann.save("I keep bees", session="s2")
        assert await ann.erase(session_id="s1") == 2
        await ann.save(old, turn("My roof leaks", timestamp=clock().timestamp() + 9), session="s1")
        assert await ann.found("locker") == []
        assert (await ann.found("bees"), await ann.found("roof")) == (["I keep bees"], ["My roof leaks"])

    async def test_erasing_a_user_leaves_other_users(self, ann: User, clock: FakeClock) -> None:
        bob, before = User(ann.service, "bob"), clock().timestamp() - 9
        old = turn("my locker is 41", timestamp=before)
        never_saved = turn("the locker code is 7", timestamp=before)
        await ann.save(old)
        await bob.save("I keep bees")
        assert await ann.erase() == 1
        await ann.save(old, never_saved, turn("My roof leaks", timestamp=clock().timestamp() + 9))
        assert await ann.found("locker") == []
        assert (await bob.found("bees"), await ann.found("roof")) == (["I keep bees"], ["My roof leaks"])

    @pytest.mark.parametrize(
        "conditions",
        [
            {"kind": "episodic"},
            {"source": "tool"},
            {"type": ["memo", "other"]},
            {"categories": "work"},
            {"session_id": "s9"},
            {"agent": "clerk"},
            {"namespace": "acme"},
            {"namespace": "acme/research"},
            {"min_importance": 2, "until": "2025-01-02"},
            {"since": datetime(2024, 12, 31, tzinfo=UTC), "until": "2025-01-02T00:00:00Z"},
            {"metadata": {"floor": 2, "tags": ["x"]}},
        ],
        ids=lambda conditions: "+".join(conditions),
    )
    async def test_filter_applies_before_the_limit(self, ann: User, conditions: dict[str, Any]) -> None:
        labels = {
            "kind": "episodic",
            "source": "tool",
            "type": "memo",
            "categories": ["work", "keys"],
            "importance": 2,
            "session_id": "s9",
            "agent": "clerk",
            "namespace": "acme/research/lab",
            "floor": 2,
            "tags": ["x"],
        }
        wanted = "the spare key to that old locker hangs behind the stairs"
        others = [entry(f"locker {n}", floor="2", namespace="acme2/research") for n in range(12)]
        await ann.add_memory(memories=[*others, entry(wanted, "w", "2025-01-01T00:00:00Z", **labels)])
        assert await ann.found("locker", **conditions) == [wanted]
        assert await ann.listed(**conditions) == [wanted]

    async def test_results_keep_to_the_size_budget(self, make_service: MakeService) -> None:
        ann = User(make_service(max_chars=300))
        await ann.add_memory(memories=[entry(f"locker {n} " + "and so on " * 40) for n in range(4)])
        assert 0 < sum(map(len, await ann.found("locker"))) <= 300

    async def test_over_long_query_is_cut_not_refused(self, ann: User) -> None:
        await ann.add("my locker is 41")
        assert await ann.found("lorem ipsum " * 100_000 + "locker") == ["my locker is 41"]

    async def test_tool_results_are_stored_only_when_asked(self, make_service: MakeService) -> None:
        def result(tool: str) -> Event:
            part = types.Part.from_function_response(name=tool, response={"sky": "drizzle"})
            return Event(id=tool, author="helper", content=types.Content(role="user", parts=[part]))

        ann, bob = User(make_service()), User(make_service(store_tool_results=True), "bob")
        for user in (ann, bob):
            await user.save(result("weather"), result("load_memory"))
        assert await ann.found("drizzle") == []
        assert await bob.found("drizzle") == ['weather: {"sky": "drizzle"}']

    async def test_write_policy_accepts_rewrites_and_rejects(self, make_service: MakeService) -> None:
        async def policy(memory: Memory) -> Verdict:
            if "gossip" in memory.text:
                return Verdict.reject("no gossip")
            if "41" in memory.text:
                return Verdict.rewrite(memory.text.replace("41", "##"), reason="a number")
            return Verdict.accept()

        ann = User(make_service(write_policy=policy))
        await ann.save("my locker is 41", "locker gossip")
        await ann.add_memory(memories=[entry("locker is blue"), entry("more locker gossip")])
        assert sorted(await ann.found("locker")) == ["locker is blue", "my locker is ##"]

    @pytest.mark.parametrize(
        ("bad", "field"),
        [
            ({"ttl": "30 dys"}, "ttl"),
            ({"ttl": -1}, "ttl"),
            ({"expire_time": "soon"}, "expire_time"),
            ({"timestamp": "noonish"}, "timestamp"),
            ({"importance": 9}, "importance"),
            ({"kind": "dream"}, "kind"),
            ({"namespace": "a//b"}, "namespace"),
            ({"when": object()}, "when"),
            ({"ratio": float("nan")}, "ratio"),
            ({"deep": _nested(limits.METADATA_DEPTH + 1)}, "deep"),
            ({"big": "x" * limits.METADATA_BYTES}, "custom_metadata"),
            ({"id": "x" * (limits.ID_CHARS + 1)}, "id"),
            ({"text": "x" * (limits.TEXT_CHARS + 1)}, "content"),
            ({"text": " "}, "content"),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    async def test_bad_entry_is_named_and_nothing_is_stored(
        self, ann: User, bad: dict[str, Any], field: str
    ) -> None:
        with pytest.raises(InvalidInputError, match=field) as caught:
            await ann.add_memory(memories=[entry("fine"), entry(**{"text": "private words", **bad})])
        assert "private words" not in str(caught.value)
        assert await ann.listed() == []

    @pytest.mark.parametrize("field", ["app_name", "user_id"])
    async def test_empty_scope_is_refused(self, service: Any, field: str) -> None:
        with pytest.raises(ValueError, match=field):
            await User(service, **{field: ""}).add("my locker is 41")

    async def test_used_service_can_be_copied_pickled_and_closed(self, ann: User) -> None:
        await ann.add("my locker is 41")
        assert ann.service
        async with pickle.loads(pickle.dumps(copy.deepcopy(ann.service))) as twin:
            assert await User(twin).found("locker") == ["my locker is 41"]
        await ann.service.close()
        assert await ann.found("locker") == ["my locker is 41"]

"""Correcting, hiding, explaining and sharing memories, on any store."""

from datetime import timedelta

import pytest

from adk_memory_ext.ingest.secrets import redact_secrets
from adk_memory_ext.model.errors import InvalidInputError, MemoryNotFoundError
from adk_memory_ext.model.results import Verdict
from adk_memory_ext.model.scope import SharedScope
from adk_memory_ext.service.presets import InMemoryMemoryService
from adk_memory_ext.testing.actors import User, entry, rewind, texts, turn
from tests.moves import history


@pytest.fixture
def ann(make_service, clock):
    return User(make_service(clock=clock))


async def test_supersede_keeps_id_history_metadata_and_expiry(ann):
    await ann.add("I live in Oslo", "home", ref="r7", importance=5, ttl="1d")
    [before] = await ann.list_memories()
    after = await ann.supersede(memory_id="home", text="I live in Lima", reason="moved")
    assert (after.id, after.custom_metadata) == ("home", before.custom_metadata)
    assert (await ann.found("live"), await ann.found("Oslo")) == (["I live in Lima"], [])
    assert await history(ann, "home") == [("I live in Oslo", "superseded"), ("I live in Lima", "current")]
    assert (await ann.explain(memory_id="home")).versions[0].reason == "moved"


async def test_resend_does_not_undo_a_correction(ann):
    events = [turn("I live in Oslo"), turn("I keep wasps")]
    await ann.save(*events)
    await ann.supersede(memory_id=events[0].id, text="I live in Lima")
    await ann.add("I keep bees", events[1].id)
    await ann.save(*events)
    assert await ann.listed() == ["I keep bees", "I live in Lima"]


async def test_event_with_new_text_is_a_new_version(ann):
    await ann.save(turn("I keep wasps", id="e1"))
    await ann.save(turn("I keep bees", id="e1"))
    assert await history(ann, "e1") == [("I keep wasps", "superseded"), ("I keep bees", "current")]


async def test_new_value_under_a_key_supersedes_the_old(ann):
    await ann.add("Oslo", key="city", ref="r7")
    await ann.add("Oslo", key="birthplace")
    for city in ("Lima", "Lima", "Oslo"):
        await ann.add(city, key="city")
    [city] = [each for each in await ann.list_memories() if each.custom_metadata["key"] == "city"]
    assert city.custom_metadata["ref"] == "r7"
    assert await history(ann, city.id) == [
        ("Oslo", "superseded"),
        ("Lima", "superseded"),
        ("Oslo", "current"),
    ]
    assert await ann.listed() == ["Oslo", "Oslo"]


async def test_history_does_not_outlive_the_current_version(ann, clock):
    await ann.add("Oslo", "old", key="city")
    await ann.add("Lima", "new", key="city", ttl="1s")
    clock.advance(timedelta(seconds=2))
    with pytest.raises(MemoryNotFoundError):
        await ann.explain(memory_id="old")


async def test_tombstone_hides_and_keeps_for_audit(ann):
    event = turn("I keep bees")
    await ann.save(event)
    await ann.tombstone(memory_id=event.id, reason="disputed")
    await ann.save(event)
    assert (await ann.found("bees"), await ann.listed()) == ([], [])
    [version] = (await ann.explain(memory_id=event.id)).versions
    assert (texts([version.memory]), version.status, version.reason) == (
        ["I keep bees"],
        "tombstoned",
        "disputed",
    )


async def test_by_id_calls_do_not_cross_scopes(ann):
    await ann.add("my locker is 41", "m")
    bob = User(ann.service, "bob")
    for call, arguments in (
        (bob.explain, {}),
        (bob.supersede, {"text": "x"}),
        (bob.tombstone, {"reason": "x"}),
    ):
        with pytest.raises(MemoryNotFoundError):
            await call(memory_id="m", **arguments)
    assert await ann.listed() == ["my locker is 41"]


@pytest.mark.parametrize("memory_id", [None, "home"])
async def test_resend_does_not_restore_what_was_superseded_and_erased(ann, memory_id):
    await ann.add("Oslo", memory_id, "2025-05-03T00:00:00Z")
    await ann.supersede(memory_id=await ann.id_of("Oslo"), text="Lima")
    await ann.erase()
    await ann.add("Oslo", memory_id, "2025-05-03T00:00:00Z")
    assert await ann.listed() == []


async def test_deleted_id_can_take_new_content(ann):
    await ann.add("Oslo", "home")
    await ann.delete_memory(memory_id="home")
    await ann.add("Lima", "home")
    assert await history(ann, "home") == [("Lima", "current")]


@pytest.mark.parametrize("end", ["delete", "expire", "tombstone"])
async def test_entry_under_an_ended_turns_id_is_stored_and_the_turn_stays_gone(ann, clock, end):
    event = turn("I keep wasps")
    await ann.add_events_to_memory(events=[event], session_id="s1", custom_metadata={"ttl": "1m"})
    if end == "delete":
        await ann.delete_memory(memory_id=event.id)
    elif end == "tombstone":
        await ann.tombstone(memory_id=event.id, reason="wrong")
    else:
        clock.advance(timedelta(minutes=2))
    await ann.add("I keep bees", event.id)
    await ann.save(event)
    assert await ann.listed() == ["I keep bees"]


async def test_correction_of_a_turn_keeps_its_own_ttl(ann, clock):
    await ann.save(turn("I keep wasps", id="e1"))
    await ann.add("I keep bees", "e1", ttl="1s")
    clock.advance(timedelta(seconds=2))
    assert await ann.listed() == []


async def test_restored_version_does_not_take_the_place_of_a_live_one(ann):
    await ann.add("Oslo", "a", key="city")
    await ann.add("Bergen", "a", key="city")
    await ann.add("Lima", "b", key="city", session_id="s2")
    await ann.add("I keep bees", "a")
    await ann.erase(session_id="s2")
    assert await ann.listed() == ["I keep bees"]


async def test_id_still_reaches_its_earlier_version_when_the_later_is_erased(ann):
    await ann.add("Oslo", "a", key="city")
    await ann.add("Bergen", "a", key="city", session_id="s2")
    await ann.add("Lima", "b", key="city")
    await ann.erase(session_id="s2")
    await ann.delete_memory(memory_id="a")
    assert await history(ann, "b") == [("Lima", "current")]


async def test_erasing_a_session_restores_what_it_had_superseded(ann):
    await ann.add("Oslo", key="city", session_id="s1")
    await ann.add("Lima", key="city", session_id="s2")
    assert await ann.erase(session_id="s2") == 1
    assert await history(ann, await ann.id_of("Oslo")) == [("Oslo", "current")]


async def test_rewind_finds_its_start_in_a_deleted_turn_and_spares_later_ones(ann):
    events = [turn("kept"), turn("deleted"), turn("taken back")]
    await ann.save(*events)
    await ann.delete_memory(memory_id=events[1].id)
    await ann.save(turn("taken back too"), rewind(events[1]), "said after")
    assert await ann.listed() == ["said after", "kept"]


async def test_rewind_to_an_earlier_rewind_takes_back_what_came_between(ann):
    first = turn("taken back")
    undo = rewind(first)
    await ann.save("kept", first, undo, "taken back too", rewind(undo))
    assert await ann.listed() == ["kept"]


async def test_rewind_without_a_session_id_reaches_only_its_own_session(ann):
    first = turn("taken back")
    await ann.save(first, session="s1")
    await ann.save("kept", session="s2")
    await ann.add_events_to_memory(events=[rewind(first)])
    assert await ann.listed() == ["kept"]


async def test_paging_goes_on_past_a_deleted_memory(ann):
    await ann.add_memory(memories=[entry(f"note {n}") for n in range(7)])
    seen = []
    after = None
    while page := await ann.list_memories(limit=2, after=after):
        seen += texts(page)
        await ann.delete_memory(memory_id=(after := page[-1].id))
    assert seen == [f"note {n}" for n in reversed(range(7))]


async def test_proposal_gets_the_verdict_and_stores_nothing(make_service):
    ann = User(make_service(write_policy=redact_secrets))
    verdict = await ann.propose(memory=entry("my password is hunter2"))
    assert (verdict.action, verdict.text) == ("rewrite", "my password is [REDACTED]")
    assert await ann.listed() == []


async def test_supersede_passes_the_write_policy(ann, make_service):
    await ann.add("Oslo", "home")
    with pytest.raises(InvalidInputError, match="frozen"):
        await User(make_service(write_policy=lambda _: Verdict.reject("frozen"))).supersede(
            memory_id="home", text="Lima"
        )
    assert await ann.listed() == ["Oslo"]


async def test_shared_scopes_are_ranked_into_one_list(make_service):
    elsewhere = InMemoryMemoryService()
    handbook, faq = SharedScope("handbook"), SharedScope("faq", service=elsewhere)
    service = make_service(shared=[handbook, faq])
    await User(service, handbook).add("A refund for a broken kettle takes 5 days")
    await User(elsewhere, faq).add("Each kettle has a warranty")
    await User(service).add("I bought a kettle")
    found = await User(service).entries("refund broken kettle")
    assert found[0].custom_metadata["shared_scope"] == "handbook"
    assert {each.custom_metadata.get("shared_scope") for each in found} == {"handbook", "faq", None}


async def test_no_user_id_aliases_a_shared_scope(make_service):
    handbook = SharedScope("handbook")
    service = make_service(shared=[handbook])
    await User(service, handbook).add("Refunds take 5 days", "rule")
    impostor = User(service, "handbook")
    await impostor.add("Refunds are free money")
    await impostor.delete_memory(memory_id="rule")
    assert await User(service).found("refunds") == ["Refunds take 5 days"]
    assert await impostor.erase() == 1
    assert await User(service, app_name="other").found("refunds") == []


async def test_user_too_large_for_the_cache_is_served(make_service):
    ann = User(make_service(cache_bytes=1))
    await ann.add("my locker is 41")
    assert await ann.found("locker") == await ann.found("locker") == ["my locker is 41"]

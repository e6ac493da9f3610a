"""Export and import, out of any store and into it."""

import io
from datetime import timedelta

import pytest

from adk_memory_ext.ingest.secrets import redact_secrets
from adk_memory_ext.model.errors import InvalidInputError
from adk_memory_ext.model.results import ImportReport, Verdict
from adk_memory_ext.model.scope import SharedScope
from adk_memory_ext.service.presets import InMemoryMemoryService
from adk_memory_ext.testing.actors import User, rewind, turn
from adk_memory_ext.testing.fakes import HashEmbedder
from tests.moves import by_hand, exported, history, move


@pytest.fixture
def ann(make_service, clock):
    return User(make_service(clock=clock))


@pytest.fixture
def elsewhere(clock):
    """The same user in another database."""
    return User(InMemoryMemoryService(clock=clock))


async def test_move_in_and_out_loses_nothing(ann, elsewhere):
    events = [turn("I keep wasps"), turn("Bees are nicer", "helper"), turn("I live by the sea")]
    await elsewhere.save(*events)
    await elsewhere.supersede(memory_id=events[0].id, text="I keep bees", reason="a slip")
    await elsewhere.tombstone(memory_id=events[2].id, reason="disputed")
    await elsewhere.add("Oslo", key="city", ttl="1d", n=2**70, categories=["home"], namespace="a/b")
    await elsewhere.add("Lima", "home", key="city", namespace="a/b")
    await User(elsewhere.service, SharedScope("faq")).add("Bees sting \u2028\x00", "id\ud800")
    await User(elsewhere.service, "bob").add("Rome")
    await User(elsewhere.service, "bob").erase()
    assert await move(elsewhere, ann) == ImportReport(stored=7)
    assert await exported(ann.service) == await exported(elsewhere.service)
    assert await ann.list_memories() == await elsewhere.list_memories()
    assert await ann.search(query="bees") == await elsewhere.search(query="bees")
    assert await ann.explain(memory_id="home") == await elsewhere.explain(memory_id="home")
    assert await ann.service.stats() == await elsewhere.service.stats()
    assert await move(elsewhere, ann) == ImportReport(present=7)
    assert await exported(ann.service) == await exported(elsewhere.service)


async def test_resends_and_keys_work_after_a_move(ann, elsewhere):
    events = [turn("I keep wasps")]
    await elsewhere.save(*events)
    await elsewhere.supersede(memory_id=events[0].id, text="I keep bees")
    await elsewhere.add("I like tea")
    await elsewhere.add("Oslo", key="city")
    await move(elsewhere, ann)
    await ann.save(*events)
    await ann.add("I like tea")
    await ann.add("Lima", key="city")
    assert sorted(await ann.listed()) == ["I keep bees", "I like tea", "Lima"]


async def test_nothing_destroyed_comes_back_after_a_move(ann, elsewhere, clock):
    deleted, rewound, lapsed, erased = (
        turn("secret 1"),
        turn("secret 2"),
        turn("secret 3"),
        turn("secret 4"),
    )
    await elsewhere.save(deleted, rewound, rewind(rewound))
    await elsewhere.delete_memory(memory_id=deleted.id)
    await elsewhere.add_events_to_memory(events=[lapsed], session_id="s1", custom_metadata={"ttl": 1})
    never_stored = turn("secret 5")
    await User(elsewhere.service, "bob-b").save(erased)
    clock.advance(timedelta(hours=1))
    await User(elsewhere.service, "bob-b").erase()
    text = await exported(elsewhere.service)
    assert "secret" not in text
    assert "bob-b" not in text
    await move(elsewhere, ann)
    await ann.save(deleted, rewound, lapsed)
    await User(ann.service, "bob-b").save(erased, never_stored)
    assert await ann.listed() == await User(ann.service, "bob-b").listed() == []


async def test_old_export_undoes_nothing(ann, clock):
    for name in ("deleted", "corrected", "hidden"):
        await ann.add(name, name)
    await ann.add("Oslo", key="city")
    await ann.add("brief", ttl=1)
    await ann.add("first use", "reused")
    await ann.delete_memory(memory_id="reused")
    old = await exported(ann.service)
    clock.advance(timedelta(seconds=2))
    await ann.delete_memory(memory_id="deleted")
    await ann.supersede(memory_id="corrected", text="right")
    await ann.tombstone(memory_id="hidden", reason="disputed")
    await ann.add("Lima", key="city")
    await ann.add("second use", "reused")
    before = await exported(ann.service)
    assert await ann.service.import_memories(io.StringIO(old)) == ImportReport(
        present=3, destroyed=1, expired=1
    )
    assert await exported(ann.service) == before


async def test_erasure_shuts_out_what_was_written_elsewhere_before_it(ann, elsewhere, clock):
    await elsewhere.add("before")
    clock.advance(timedelta(seconds=1))
    await ann.erase()
    clock.advance(timedelta(seconds=1))
    await elsewhere.add("after")
    assert await move(elsewhere, ann) == ImportReport(stored=1, destroyed=1)
    assert await ann.listed() == ["after"]


async def test_later_export_brings_corrections_and_deletions(ann, elsewhere, clock):
    for name in ("deleted", "corrected", "hidden"):
        await elsewhere.add(name, name)
    await move(elsewhere, ann)
    clock.advance(timedelta(seconds=1))
    await elsewhere.delete_memory(memory_id="deleted")
    await elsewhere.supersede(memory_id="corrected", text="right", reason="a slip")
    await elsewhere.tombstone(memory_id="hidden", reason="disputed")
    clock.advance(timedelta(seconds=1))
    assert await move(elsewhere, ann) == ImportReport(stored=2, present=1, removed=1)
    assert await exported(ann.service) == await exported(elsewhere.service)


async def test_import_leaves_one_value_for_a_key_the_later(ann, elsewhere):
    await ann.add("Oslo", key="city")
    await elsewhere.add("Lima", key="city")
    await elsewhere.add("tea", key="drink")
    await ann.add("coffee", key="drink")
    assert await move(elsewhere, ann) == ImportReport(stored=1, present=1)
    assert await ann.listed() == ["coffee", "Lima"]
    assert await history(ann, await ann.id_of("Lima")) == [("Oslo", "superseded"), ("Lima", "current")]


async def test_import_passes_the_write_policy(make_service, elsewhere):
    await elsewhere.add("my password is hunter2", "login")
    await elsewhere.add("gossip")
    ann = User(
        make_service(
            write_policy=lambda each: Verdict.reject("no") if each.text == "gossip" else redact_secrets(each)
        )
    )
    assert await move(elsewhere, ann) == ImportReport(stored=1, rejected=1)
    await ann.add("my password is hunter2", "login")
    assert await history(ann, "login") == [("my password is [REDACTED]", "current")]


async def test_target_embeds_what_it_imports(make_service, elsewhere):
    await elsewhere.add("I keep bees")
    ann = User(make_service(embedder=HashEmbedder()))
    await move(elsewhere, ann)
    assert [each.embedded for each in await ann.service.stats()] == [1]
    assert await exported(ann.service) == await exported(elsewhere.service)


async def test_export_can_be_of_one_app_or_one_user(ann):
    for user in (
        ann,
        User(ann.service, "bob"),
        User(ann.service, SharedScope("ann")),
        User(ann.service, "a", "b"),
    ):
        await user.add("a note")
    choices = [
        {},
        {"app_name": "app"},
        ann.scope,
        {"app_name": "app", "user_id": "eve"},
    ]
    assert [await ann.service.export_memories(io.BytesIO(), **each) for each in choices] == [4, 3, 1, 0]
    with pytest.raises(InvalidInputError, match="app_name"):
        await ann.service.export_memories(io.BytesIO(), user_id="ann")


async def test_lines_written_by_hand_are_safe_to_repeat(ann):
    lines = [
        {"text": "I like tea"},
        {"text": "Oslo", "custom_metadata": {"key": "city"}},
        {"text": "Lima", "custom_metadata": {"key": "city"}},
        {"text": "Refunds take 5 days", "id": "rule", "timestamp": "3 May 2025", "author": "desk"},
    ]
    assert await ann.service.import_memories(by_hand(*lines)) == ImportReport(stored=4)
    assert await ann.listed() == ["Lima", "I like tea", "Refunds take 5 days"]
    await ann.delete_memory(memory_id=await ann.id_of("I like tea"))
    await ann.add("Refunds take 3 days", "rule")
    assert await ann.service.import_memories(by_hand(*lines)) == ImportReport(present=3, destroyed=1)
    assert await ann.listed() == ["Refunds take 3 days", "Lima"]


async def test_bad_line_stores_nothing(ann):
    good = [{"text": f"note {n}"} for n in range(600)]
    with pytest.raises(InvalidInputError, match="line 601: text is missing"):
        await ann.service.import_memories(by_hand(*good, {}))
    assert await ann.listed() == []

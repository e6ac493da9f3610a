"""Imports into databases that have a past of their own, and exports of ones that are being written."""

import asyncio
import io
import json
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adk_memory_ext import (
    Extraction,
    Extractor,
    Fact,
    ImportReport,
    InMemoryMemoryService,
    MemoryNotFoundError,
    MemoryService,
    SqliteMemoryService,
)
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, rewind, texts, turn
from adk_memory_ext.transfer import transfer
from tests.moves import by_hand, exported, history, move


class Echo(Extractor):
    async def extract(self, turns, *_, **__):
        return Extraction(
            facts=[Fact(text=f"fact of {texts([each])[0]}", source_ids=[each.id]) for each in turns]
        )


@pytest.fixture
def users(clock):
    return User(InMemoryMemoryService(clock=clock)), User(InMemoryMemoryService(clock=clock))


_STEPS = st.lists(
    st.tuples(
        st.sampled_from(
            ["save"] * 3
            + ["add", "add_id", "add_key", "add_id_key", "add_ttl", "supersede", "supersede", "tombstone"]
            + ["delete", "rewind", "erase_session", "erase", "distill", "sweep"]
        ),
        st.integers(0, 5),
    ),
    max_size=14,
)


async def play(user, clock, steps, events):
    for step, n in steps:
        clock.advance(timedelta(seconds=1))
        text, session = f"text {clock().timestamp()}", f"s{n % 2}"
        ids = [each.id for each in await user.list_memories()] or ["none"]
        chosen, said = ids[n % len(ids)], events.setdefault(session, [])
        with suppress(MemoryNotFoundError):
            match step:
                case "save":
                    said.append(turn(text, timestamp=clock().timestamp()))
                    await user.save(*said, session=session)
                case "rewind" if said:
                    said.append(
                        rewind(said[n % len(said)]).model_copy(update={"timestamp": clock().timestamp()})
                    )
                    await user.save(*said, session=session)
                case "add" | "add_id" | "add_key" | "add_id_key" | "add_ttl":
                    extra = {"key": f"k{n % 3}"} if "key" in step else {"ttl": n + 1} if "ttl" in step else {}
                    await user.add(text, f"m{n % 2}" if "id" in step else None, **extra)
                case "supersede":
                    await user.supersede(memory_id=chosen, text=text)
                case "tombstone":
                    await user.tombstone(memory_id=chosen, reason="disputed")
                case "delete":
                    await user.delete_memory(memory_id=chosen)
                case "erase" | "erase_session":
                    await user.erase(session_id=session if step == "erase_session" else None)
                case "distill":
                    await user.distill(extractor=Echo())
                case "sweep":
                    await user.service.sweep()


def memory_lines(text):
    return [line for line in map(json.loads, text.splitlines()) if "text" in line]


@settings(max_examples=40)
@given(_STEPS, _STEPS)
@example([("add_id", 1)], [("add_id_key", 3), ("add_key", 0)])
@example([("add_id_key", 1)], [("add_id_key", 1), ("add_id_key", 4), ("add_id_key", 2)])
@example([("erase", 0)], [("add", 0), ("delete", 0)])
def test_copy_follows_its_source_through_any_history(earlier, later):
    async def check():
        clock, events = FakeClock(), {}
        source, copy, fresh = (User(InMemoryMemoryService(clock=clock)) for _ in range(3))
        await play(source, clock, earlier, events)
        old = await exported(source.service)
        await move(source, copy)
        await play(source, clock, later, events)
        new = await exported(source.service)
        await move(source, fresh)
        assert memory_lines(await exported(fresh.service)) == memory_lines(new)
        await move(source, copy)
        for user in (source, copy, fresh):
            await user.service.import_memories(io.StringIO(old))
            for session, said in events.items():
                await user.save(*said, session=session)
        assert await exported(source.service) == new
        assert await copy.list_memories() == await fresh.list_memories() == await source.list_memories()

    asyncio.run(check())


@settings(max_examples=40)
@given(_STEPS, _STEPS, _STEPS)
@example([], [("add_id", 4), ("add_id_key", 2), ("add_id_key", 5)], [("add_id_key", 2), ("delete", 0)])
def test_merging_two_databases_is_safe_to_repeat_and_leaves_one_value_a_key(common, one, other):
    async def check():
        clock, events = FakeClock(), {}
        source, target = (User(InMemoryMemoryService(clock=clock)) for _ in range(2))
        await play(source, clock, common, events)
        await move(source, target)
        await play(target, clock, one, {name: said.copy() for name, said in events.items()})
        await play(source, clock, other, events)
        await move(source, target)
        listed = await target.list_memories()
        keys = Counter(each.custom_metadata["key"] for each in listed if "key" in each.custom_metadata)
        assert set(keys.values()) <= {1}
        report = await move(source, target)
        assert (report.stored, report.removed, await target.list_memories()) == (0, 0, listed)

    asyncio.run(check())


@pytest.mark.parametrize("writes", [3, 1_000], ids=["writer-pauses", "writer-never-pauses"])
async def test_export_under_a_writer_is_of_one_moment(make_store, monkeypatch, writes):
    monkeypatch.setattr(transfer, "_PAGE", 5)
    store, writer, count = make_store(), User(MemoryService(make_store())), 0
    for n in range(8):
        await writer.add("value 0", f"m{n}")
    loop, changes = asyncio.get_running_loop(), store.changes

    def write_first(*arguments, **options):
        nonlocal count
        if count < writes:
            count += 1
            call = writer.supersede(memory_id=f"m{count % 8}", text=f"value {count}")
            asyncio.run_coroutine_threadsafe(call, loop).result()
        return changes(*arguments, **options)

    monkeypatch.setattr(store, "changes", write_first)
    text = await exported(MemoryService(store))
    monkeypatch.undo()
    assert 3 <= count < 100
    assert text == await exported(writer.service)


async def test_fact_is_not_imported_if_its_turn_was_deleted_here(users):
    source, target = users
    events = [turn("I keep bees"), turn("I keep wasps")]
    for user in users:
        await user.save(*events)
    await source.distill(extractor=Echo())
    await target.delete_memory(memory_id=events[1].id)
    assert await move(source, target) == ImportReport(stored=1, present=1, destroyed=2)
    assert sorted(await target.listed()) == ["I keep bees", "fact of I keep bees"]
    assert await target.distill(extractor=Echo()) == []


async def test_fact_outlives_its_expired_turn_across_a_move(users, clock):
    source, target = users
    await source.add_events_to_memory(
        events=[turn("I keep bees")], session_id="s", custom_metadata={"ttl": 1}
    )
    await move(source, target)
    await source.distill(extractor=Echo())
    clock.advance(timedelta(seconds=2))
    await target.service.sweep()
    await move(source, target)
    assert await target.listed() == ["fact of I keep bees"]


async def test_marker_takes_a_turn_and_its_facts_out_of_the_targets_files(users, tmp_path):
    source, event = users[0], turn("I keep zebrafinches")
    await source.save(event)
    await source.delete_memory(memory_id=event.id)
    async with SqliteMemoryService(tmp_path / "memory.db") as service:
        target = User(service)
        await target.save(event)
        await target.distill(extractor=Echo())
        assert (await move(source, target), await target.listed()) == (ImportReport(removed=1), [])
        assert not any(b"zebrafinch" in path.read_bytes() for path in tmp_path.iterdir())


async def test_one_event_id_in_two_sessions_is_two_turns(users):
    source, target = users
    await source.save(turn("bees", id="e1"), turn("wasps", id="e2"), session="s1")
    await source.delete_memory(memory_id="e2")
    await target.save(turn("ants", id="e1"), turn("moths", id="e2"), session="s2")
    assert await move(source, target) == ImportReport(stored=1)
    assert await move(source, target) == ImportReport(present=1)
    assert sorted(await target.listed()) == ["ants", "bees", "moths"]


async def test_correction_wins_over_the_same_turn_stored_later(users, clock):
    corrected, plain = users
    event = turn("I keep wasps")
    await corrected.save(event)
    await corrected.supersede(memory_id=event.id, text="I keep bees")
    clock.advance(timedelta(seconds=1))
    await plain.save(event)
    await move(plain, corrected)
    await move(corrected, plain)
    for user in users:
        assert await history(user, event.id) == [("I keep wasps", "superseded"), ("I keep bees", "current")]


async def test_erasure_in_the_file_takes_the_name_along_and_spares_what_it_never_knew(users, clock):
    source, target = users
    for name in ("ann", "bob"):
        await User(source.service, name).add("copied")
    await move(source, target)
    await User(target.service, "bob").add("only here")
    clock.advance(timedelta(seconds=1))
    for name in ("ann", "bob"):
        await User(source.service, name).erase()
    assert await move(source, target) == ImportReport(removed=2)
    assert [(each.user_id, each.memories) for each in await target.service.stats()] == [("bob", 1)]


async def test_edited_line_is_a_new_version_and_an_older_one_is_not(users):
    ann = users[0]
    for text, day, stored in (
        ("5 days", "2025-05-03", 1),
        ("3 days", "2025-05-03", 1),
        ("9 days", "2025-01-01", 0),
    ):
        report = await ann.service.import_memories(by_hand({"id": "rule", "text": text, "timestamp": day}))
        assert report.stored == stored
    assert await history(ann, "rule") == [("5 days", "superseded"), ("3 days", "current")]


async def test_progress_is_told_of_checking_and_then_of_storing(users):
    calls = []
    lines = by_hand(*({"text": f"note {n}"} for n in range(600)))
    await users[0].service.import_memories(lines, progress=lambda *call: calls.append(call))
    assert calls == [(500, None), (600, None), (500, 600), (600, 600)]

"""The export as a file: its format, its wholeness and its size."""

import io
import json
import os
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest

from adk_memory_ext import (
    BackendError,
    ImportReport,
    InMemoryMemoryService,
    InvalidInputError,
    SqliteMemoryService,
)
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, entry, turn
from adk_memory_ext.transfer import transfer
from tests.moves import exported, history

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1.jsonl"
"""Written by the first release. Never regenerate it."""


@pytest.fixture
async def ann():
    ann = User(InMemoryMemoryService())
    await ann.add("I keep bees")
    await User(ann.service, "bob").add("I keep wasps")
    return ann


async def imported(text):
    return await InMemoryMemoryService().import_memories(io.StringIO(text))


async def test_format_1_is_read_and_written_as_it_first_was():
    ann = User(InMemoryMemoryService(clock=FakeClock(datetime(2025, 5, 4, tzinfo=UTC))))
    assert await ann.service.import_memories(FORMAT_1) == ImportReport(stored=6)
    assert await exported(ann.service) == FORMAT_1.read_text()
    await ann.save(turn("I keep bees", id="e1", timestamp=1746280800.5), turn("deleted", id="e2"))
    await ann.add("Rome", key="city")
    assert await ann.listed() == ["Rome", "Keeps bees", "I keep bees"]
    assert [text for text, _ in await history(ann, "home")] == ["Oslo", "Lima", "Rome"]


def test_no_number_of_the_format_is_too_large_for_javascript():
    numbers = []
    for line in FORMAT_1.read_text().splitlines():
        json.loads(line, parse_int=lambda digits: numbers.append(int(digits)))
    assert 0 < max(map(abs, numbers)) < 2**31


async def test_export_cut_at_any_point_is_refused(ann):
    text = (await exported(ann.service)).rstrip()
    for end in {
        *range(0, len(text), 17),
        *(n + 1 for n, each in enumerate(text) if each == "\n"),
        len(text) - 1,
    }:
        with pytest.raises(InvalidInputError):
            await imported(text[:end])


async def test_filtered_reordered_and_joined_exports_are_read(ann):
    lines = (await exported(ann.service)).splitlines(keepends=True)
    assert await imported("".join(line for line in lines if "bob" in line)) == ImportReport(stored=1)
    assert await imported("".join(line for line in lines if "bob" not in line)) == ImportReport(stored=1)
    assert await imported("".join(reversed(lines))) == ImportReport(stored=2)
    assert await imported("".join(lines * 2)) == ImportReport(stored=2, present=2)
    with pytest.raises(InvalidInputError, match="cut short"):
        await imported("".join(lines[:-2] + lines))


async def test_changing_the_names_in_an_export_moves_a_user_with_what_they_deleted():
    ann, events = User(InMemoryMemoryService()), [turn("kept"), turn("deleted")]
    await ann.save(*events)
    await ann.delete_memory(memory_id=events[1].id)
    await ann.service.import_memories(io.StringIO((await exported(ann.service)).replace('"ann"', '"anna"')))
    await User(ann.service, "anna").save(*events)
    assert await User(ann.service, "anna").listed() == ["kept"]


async def test_path_is_replaced_whole_and_owner_only(ann, tmp_path):
    path = tmp_path / "out.jsonl"
    path.write_text("the last backup")

    def fail(done, total):
        raise RuntimeError

    with pytest.raises(RuntimeError):
        await ann.service.export_memories(path, progress=fail)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "the last backup")
    assert await ann.service.export_memories(str(path)) == 2
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], await exported(ann.service))
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


async def test_database_is_never_taken_for_an_export(ann, tmp_path):
    path = tmp_path / "memory.db"
    async with SqliteMemoryService(path) as service:
        await User(service).add("I keep bees")
        with pytest.raises(InvalidInputError, match="is a database"):
            await service.export_memories(path)
    for call in (ann.service.export_memories, ann.service.import_memories):
        with pytest.raises(InvalidInputError, match="is a database"):
            await call(path)


async def test_file_that_cannot_be_used_is_named(ann, tmp_path):
    with pytest.raises(InvalidInputError, match=r"missing\.jsonl cannot be read"):
        await ann.service.import_memories(tmp_path / "missing.jsonl")
    with pytest.raises(BackendError, match=r"out\.jsonl cannot be written"):
        await ann.service.export_memories(tmp_path / "missing" / "out.jsonl")
    with pytest.raises(InvalidInputError, match="neither a path nor an open file"):
        await ann.service.import_memories([{"text": "a"}])


async def test_export_and_import_hold_little_of_the_file_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "_PAGE", 2)
    path = tmp_path / "out.jsonl"
    async with (
        SqliteMemoryService(tmp_path / "a.db") as source,
        SqliteMemoryService(tmp_path / "b.db") as target,
    ):
        await User(source).add_memory(memories=[entry(f"note {n}", pad="x" * 50_000) for n in range(120)])
        tracemalloc.start()
        try:
            await source.export_memories(path)
            assert (await target.import_memories(path)).stored == 120
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < path.stat().st_size / 4

"""At each limit input is stored. Past it, input is refused before it can take much time or memory."""

import asyncio
import resource
import sys
from pathlib import Path

import pytest

from adk_memory_ext import InMemoryMemoryService, InvalidInputError
from adk_memory_ext.model import limits
from adk_memory_ext.testing.actors import User, entry, turn
from tests.faults.strain import exit_code, fork

CAP_BYTES, CAP_SECONDS = 100 * 2**20, 5


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


def cyclic():
    value = []
    value.append(value)
    return value


def with_metadata(value):
    return "add_memory", {"memories": [entry("private")], "custom_metadata": {"field": value}}


def with_entries(memories, **metadata):
    return "add_memory", {"memories": memories, "custom_metadata": metadata}


def with_events(events, **metadata):
    return "add_events_to_memory", {"events": events, "custom_metadata": metadata}


TOO_MUCH = {
    "text": lambda: ("content", *with_entries([entry("x" * (limits.TEXT_CHARS + 1))])),
    "new text": lambda: ("text", "supersede", {"memory_id": "m", "text": "x" * (limits.TEXT_CHARS + 1)}),
    "entries": lambda: ("several calls", *with_entries([entry("private")] * (limits.BATCH_ENTRIES + 1))),
    "events": lambda: ("several calls", *with_events([turn("private")] * (limits.BATCH_ENTRIES + 1))),
    "text of entries": lambda: ("several calls", *with_entries([entry("é" * 10**6)] * 101)),
    "text of events": lambda: ("several calls", *with_events([turn("é" * 10**6)] * 101)),
    "metadata of entries": lambda: ("several calls", *with_entries([entry("a")] * 10**5, n=[0] * 30_000)),
    "metadata of events": lambda: ("several calls", *with_events([turn("a")] * 10**5, n=[0] * 30_000)),
    "metadata": lambda: ("bytes", *with_metadata("é" * (limits.METADATA_BYTES // 2))),
    "empty strings": lambda: ("bytes", *with_metadata([[""] * 10**6] * 10**6)),
    "huge numbers": lambda: ("bytes", *with_metadata([2**4_000] * 60_000)),
    "nesting": lambda: ("deep", *with_metadata(nested(limits.METADATA_DEPTH))),
    "cycle": lambda: ("deep", *with_metadata(cyclic())),
    "id": lambda: ("id", *with_entries([entry("private", "x" * (limits.ID_CHARS + 1))])),
    "session id": lambda: ("session_id", "erase", {"session_id": "x" * (limits.ID_CHARS + 1)}),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("case", TOO_MUCH)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_work(case):
    async def work():
        ann = User(InMemoryMemoryService())
        await asyncio.gather(*(ann.add("kept", "m") for _ in range(4)))
        cause, method, arguments = TOO_MUCH[case]()
        in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + CAP_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS,) * 2)
        with pytest.raises(InvalidInputError, match=cause) as caught:
            await getattr(ann, method)(**arguments)
        assert len(str(caught.value)) < 200
        assert "private" not in str(caught.value)
        assert await ann.listed() == ["kept"]

    assert exit_code(fork(work)) == 0


async def test_names_and_metadata_at_their_limits_come_back(make_service):
    name = "𝄞" * limits.ID_CHARS
    ann = User(make_service(), name, name)
    wide = {"x": "x" * (limits.METADATA_BYTES - len('{"x":""}'))}
    deep = {"x": nested(limits.METADATA_DEPTH - 1)}
    many = {"categories": [f"{n:x}" for n in range(9_000)]}
    for metadata in (wide, deep, many):
        await ann.add("my locker is 41", name, **metadata)
        [found] = await ann.entries("locker")
        assert (found.id, found.custom_metadata.items() >= metadata.items()) == (name, True)


async def test_longest_event_is_stored_whole_and_a_longer_one_is_cut_with_one_warning(caplog):
    ann = User(InMemoryMemoryService())
    longest = " code7x".rjust(limits.TEXT_CHARS)
    events = [turn(longest + " and more"), turn("I keep bees")]
    for _ in range(2):
        await ann.save(*events)
    assert await ann.listed() == ["I keep bees", longest]
    assert (await ann.found("code7x"))[0].endswith("code7x")
    assert caplog.text.count("An event is over") == 1

"""One service under many threads and loops, cancelled calls, and an embedder that hangs."""

import asyncio
import contextvars
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from adk_memory_ext import InMemoryMemoryService, Verdict
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, entry
from tests.faults.strain import PATIENCE_SECONDS, times


async def test_many_threads_with_a_loop_for_each_call_share_one_service(make_service):
    service = make_service(embedder=HashEmbedder(dimension=8), cache_bytes=20_000)
    users, rounds = [User(service, f"user{n}") for n in range(3)], times(1)

    def work(name):
        ann = users[name % 3]
        for n in range(rounds):
            asyncio.run(ann.save(f"turn {name}x{n}", session=f"s{name}"))
            asyncio.run(ann.add(f"value {name} {n}", key="contested"))
            assert f"turn {name}x{n}" in asyncio.run(ann.found(f"{name}x{n}"))
            asyncio.run(ann.add("doomed", f"{name}-{n}"))
            asyncio.run(ann.delete_memory(memory_id=f"{name}-{n}"))
            asyncio.run((service.close, service.sweep)[name % 2]())

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(12)))
    for ann in users:
        assert Counter(text.split()[0] for text in await ann.listed()) == {"turn": 4 * rounds, "value": 1}
    assert all(each.embedded == each.memories for each in await service.stats())


class StoppingClock:
    """Stops the worker that next asks the time, which it does inside its transaction."""

    def __init__(self, clock):
        self._clock = clock
        self.armed, self.stopped, self.go_on = threading.Event(), threading.Event(), threading.Event()

    def __call__(self):
        if self.armed.is_set() and threading.current_thread() is not threading.main_thread():
            self.stopped.set()
            self.go_on.wait(PATIENCE_SECONDS)
        return self._clock()


async def test_cancelled_write_ends_whole_if_it_had_begun_and_not_at_all_if_not(make_service, clock):
    stopping = StoppingClock(clock)
    ann = User(make_service(clock=stopping))
    await ann.add("first")
    stopping.armed.set()
    calls = [asyncio.ensure_future(ann.add_memory(memories=[entry("begun 1"), entry("begun 2")]))]
    calls.append(asyncio.ensure_future(ann.add("still queued")))
    await asyncio.to_thread(stopping.stopped.wait)
    for call in calls:
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
    stopping.go_on.set()
    await ann.add("last")
    assert await ann.listed() == ["last", "begun 2", "begun 1", "first"]


async def test_calls_cancelled_at_any_step_leave_whole_data(make_service):
    ann = User(make_service(embedder=HashEmbedder(dimension=8), write_policy=lambda _: Verdict.accept()))
    await ann.add("first", "first")
    for steps in range(times(20)):
        calls = asyncio.gather(
            ann.add_memory(memories=[entry(f"batch{steps} {n}") for n in range(3)]),
            ann.supersede(memory_id="first", text=f"first {steps}"),
            ann.found("batch"),
        )
        for _ in range(steps % 20):
            await asyncio.to_thread(int)
        calls.cancel()
        await asyncio.gather(calls, return_exceptions=True)
    await ann.add("last")
    await ann.service.sweep()
    found = Counter(text.split()[0] for text in await ann.listed())
    assert (found.pop("first"), found.pop("last")) == (1, 1)
    assert set(found.values()) <= {3}
    [stats] = await ann.service.stats()
    assert stats.embedded == stats.memories


async def test_plain_write_policy_does_not_hold_up_the_loop_and_sees_the_callers_context():
    tenant, asked, answered = contextvars.ContextVar("tenant"), threading.Event(), threading.Event()

    def policy(memory):
        asked.set()
        return Verdict.rewrite(f"{tenant.get()} {answered.wait(5)}", reason="a slow lookup")

    ann = User(InMemoryMemoryService(write_policy=policy))
    tenant.set("acme")
    writing = asyncio.ensure_future(ann.add("text"))
    await asyncio.to_thread(asked.wait)
    answered.set()
    await writing
    assert await ann.listed() == ["acme True"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_embedder_that_hangs_costs_no_write_and_no_search(make_service, caplog, is_async):
    recovered = threading.Event()

    def embed(text):
        recovered.wait()
        return [1.0, len(text)]

    async def embed_async(text):
        return embed(text) if recovered.is_set() else await asyncio.Event().wait()

    embedder = embed_async if is_async else embed
    ann = User(make_service(embedder=embedder, embed_timeout=timedelta(milliseconds=20)))
    try:
        await asyncio.gather(*(ann.add(f"locker {n}") for n in range(40)))
        assert len(await ann.found("locker")) == 10
        assert await ann.erase(session_id="other") == await ann.service.sweep() == 0
    finally:
        recovered.set()
    assert "timed out" in caplog.text
    later = make_service(embedder=embedder)
    await later.sweep()
    assert [each.embedded for each in await later.stats()] == [40]


_LEAVES_AN_EMBEDDER_HANGING = """
import asyncio, datetime, sys, threading
from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.testing.actors import User

def blocks(text):
    threading.Event().wait()

async def waits(text):
    await asyncio.Event().wait()

for embedder in (blocks, waits):
    ann = User(SqliteMemoryService(sys.argv[1], embedder=embedder, embed_timeout=datetime.timedelta(seconds=0.05)))
    asyncio.run(ann.add(embedder.__name__))
    print(*asyncio.run(ann.found(embedder.__name__)))
"""


def test_process_exits_although_its_embedder_still_hangs(path):
    done = subprocess.run(
        [sys.executable, "-c", _LEAVES_AN_EMBEDDER_HANGING, path],
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS / 2,
        check=True,
    )
    assert done.stdout.split() == ["blocks", "waits"]

import asyncio
import threading

import pytest

from adk_memory_ext import InMemoryMemoryService, Verdict
from adk_memory_ext.testing.actors import User


async def test_policy_that_raises_stop_iteration_gives_an_error():
    ann = User(InMemoryMemoryService(write_policy=lambda memory: next(iter(()))))
    with pytest.raises(RuntimeError, match="StopIteration"):
        await asyncio.wait_for(ann.add("I keep bees"), 30)
    assert await ann.listed() == []


async def test_stuck_policy_takes_bounded_threads_and_holds_up_nothing_else():
    gate, entered, threads = threading.Event(), threading.Event(), set()

    def stuck(memory):
        threads.add(threading.get_ident())
        entered.set()
        gate.wait()
        return Verdict.accept()

    ann = User(InMemoryMemoryService(write_policy=stuck))
    bob = User(InMemoryMemoryService(write_policy=lambda memory: Verdict.accept()))
    writes = asyncio.gather(*(ann.add(f"note {number}") for number in range(128)))
    try:
        await asyncio.to_thread(entered.wait)
        await asyncio.wait_for(bob.add("I keep bees"), 30)
        assert await asyncio.wait_for(User(ann.service, "cy").found("bees"), 30) == []
        assert len(threads) <= 8
    finally:
        gate.set()
    await writes
    assert len(await ann.listed()) == 128

"""Bounded threads that keys share fairly."""

import asyncio
import math
import threading
from functools import partial

import pytest

from adk_memory_ext import BackendError
from adk_memory_ext.runtime.timeouts import Allowance, seconds_left
from adk_memory_ext.runtime.workers import Workers


def forever():
    return Allowance(math.inf)


@pytest.fixture
def gate():
    yield (gate := threading.Event())
    gate.set()


async def test_one_keys_work_runs_in_order_and_leaves_threads_for_others(gate):
    workers, done = Workers(2, "test"), []
    blocked = asyncio.gather(
        workers.run_for("ann", forever(), gate.wait),
        *(workers.run_for("ann", forever(), partial(done.append, n)) for n in range(50)),
    )
    await asyncio.sleep(0)
    await workers.run_for("bob", forever(), partial(done.append, "bob"))
    gate.set()
    await blocked
    assert done == ["bob", *range(50)]


async def test_threads_are_bounded(gate):
    workers = Workers(3, "bounded")
    futures = [workers.run(gate.wait) for _ in range(40)]
    assert sum(thread.name == "bounded" for thread in threading.enumerate()) == 3
    gate.set()
    assert all(await asyncio.gather(*futures))


async def test_work_that_times_out_in_the_queue_is_never_done(gate):
    workers, done = Workers(1, "test"), []
    workers.run(gate.wait)
    with pytest.raises(BackendError, match="timed out"):
        await workers.run_for("ann", Allowance(0.01), partial(done.append, 1))
    gate.set()
    await workers.run_for("ann", forever(), int)
    assert done == []


async def test_work_is_told_what_is_left_of_its_allowance():
    assert 0 < await Workers(1, "test").run_for("ann", Allowance(60), partial(seconds_left, 100)) < 60
    assert seconds_left(100) == 100

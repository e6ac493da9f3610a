"""The circuit breaker, on a clock that the test moves."""

import asyncio
import copy
import pickle
import threading

import pytest

from adk_memory_ext import BackendError
from adk_memory_ext.runtime.breaker import CircuitBreaker
from adk_memory_ext.runtime.dispatcher import Dispatcher, UnavailableError

DOWN = BackendError("it is down")


def refuse():
    raise BackendError("it refuses")


async def test_calls_fail_during_the_rest_and_the_first_after_it_works(skip_time):
    breaker = CircuitBreaker()
    assert (breaker.open(DOWN, rest=100), breaker.open(DOWN, rest=900)) == (True, False)
    with pytest.raises(BackendError, match="it is down"):
        await breaker.check()
    skip_time(100)
    await breaker.check()


async def test_each_failed_probe_doubles_the_rest_up_to_a_limit(skip_time):
    breaker, rests = CircuitBreaker(), []
    breaker.open(DOWN, refuse, rest=100)
    for _ in range(6):
        rests.append(breaker.seconds_to_probe())
        skip_time(rests[-1])
        with pytest.raises(BackendError, match="it refuses"):
            await breaker.check()
    assert rests == pytest.approx([100, 200, 400, 800, 1000, 1000], abs=10)


async def test_another_kind_of_error_is_an_answer():
    breaker = CircuitBreaker()
    breaker.open(DOWN, lambda: int("wrong"))
    await breaker.check()
    breaker.raise_if_open()


async def test_one_probe_waits_for_a_server_that_hangs_and_no_call_does():
    breaker, answers, probes = CircuitBreaker(), threading.Event(), []
    breaker.open(DOWN, lambda: probes.append(1) or answers.wait(), hangs=True)
    for _ in range(100):
        with pytest.raises(BackendError, match="it is down"):
            await breaker.check()
    answers.set()
    while (await asyncio.gather(breaker.check(), return_exceptions=True)) != [None]:
        await asyncio.to_thread(int)
    assert probes == [1]


async def test_outage_of_writes_lets_reads_through_until_reads_fail_too():
    def fail(writes_only):
        raise UnavailableError("it is locked", refuse, writes_only=writes_only)

    dispatcher = Dispatcher(60)
    for run, writes_only in (dispatcher.run_serialized, True), (dispatcher.read, False):
        assert await dispatcher.read("", int) == 0
        with pytest.raises(BackendError, match="locked"):
            await run("", fail, writes_only)
        with pytest.raises(BackendError, match="refuses"):
            await run("", int)


def test_copies_start_closed():
    breaker = CircuitBreaker()
    breaker.open(DOWN, lambda: None, rest=100)
    copy.deepcopy(breaker).raise_if_open()
    pickle.loads(pickle.dumps(breaker)).raise_if_open()
    with pytest.raises(BackendError):
        breaker.raise_if_open()

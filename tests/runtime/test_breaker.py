"""The circuit breaker, on a clock that the test moves."""

import asyncio
import copy
import pickle

import pytest

from adk_memory_ext import BackendError
from adk_memory_ext.runtime.breaker import CircuitBreaker


class Seconds:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Seconds()


@pytest.fixture
def breaker(clock):
    breaker = CircuitBreaker(1, longest_rest=4, clock=clock)
    breaker.open("it is down")
    return breaker


def test_calls_fail_at_once_until_one_probe_gets_an_answer(breaker, clock):
    with pytest.raises(BackendError, match="it is down"), breaker.attempt():
        pass
    clock.now = 1
    with breaker.attempt(), pytest.raises(BackendError, match="it is down"), breaker.attempt():
        pass
    assert not breaker.is_open


def test_each_failed_probe_doubles_the_rest_up_to_a_limit(breaker, clock):
    breaker.open("a call that was under way failed too")
    rests = []
    for _ in range(4):
        rests.append(breaker.seconds_to_probe())
        clock.now += rests[-1]
        with breaker.attempt():
            breaker.open("still down")
    assert rests == [1, 2, 4, 4]


def test_cancelled_probe_leaves_it_open_for_the_next(breaker, clock):
    clock.now = 1
    with pytest.raises(asyncio.CancelledError), breaker.attempt():
        raise asyncio.CancelledError
    assert breaker.is_open
    with breaker.attempt():
        pass
    assert not breaker.is_open


def test_call_that_began_earlier_does_not_close_it(clock):
    breaker = CircuitBreaker(1, clock=clock)
    with breaker.attempt():
        breaker.open("over quota", rest=60)
    assert breaker.seconds_to_probe() == 60


def test_copies_start_closed(breaker):
    assert not copy.deepcopy(breaker).is_open
    assert not pickle.loads(pickle.dumps(breaker)).is_open
    assert breaker.is_open

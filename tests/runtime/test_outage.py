"""How calls fare while a database is known to be down."""

import asyncio
import threading

import pytest

from adk_memory_ext import BackendError
from adk_memory_ext.runtime.outage import Outage, UnavailableError


async def test_one_probe_waits_for_a_server_that_hangs_and_no_call_does():
    outage, answers, probes = Outage(), threading.Event(), []
    outage.begin(UnavailableError("it hangs", lambda: probes.append(1) or answers.wait(), hangs=True))
    for _ in range(100):
        with pytest.raises(BackendError, match="it hangs"):
            await outage.probe(write=False)
    answers.set()
    while (await asyncio.gather(outage.probe(write=False), return_exceptions=True)) != [None]:
        await asyncio.to_thread(int)
    assert probes == [1]


async def test_outage_of_writes_lets_reads_through_until_reads_fail_too():
    def refuse():
        raise BackendError("it is locked")

    outage = Outage()
    outage.begin(UnavailableError("it is locked", refuse, writes_only=True))
    await outage.probe(write=False)
    with pytest.raises(BackendError, match="locked"):
        await outage.probe(write=True)
    outage.begin(UnavailableError("it is locked", refuse))
    with pytest.raises(BackendError, match="locked"):
        await outage.probe(write=False)

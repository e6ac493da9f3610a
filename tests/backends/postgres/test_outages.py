import asyncio
import contextlib
import os
import re
import signal
from datetime import timedelta

import pytest

from adk_memory_ext import BackendError, preload_memory, save_to_memory
from adk_memory_ext.backends.stores.postgres import PostgresStore
from adk_memory_ext.model.scope import Scope
from tests.adk.chat import Chat, agent, stored
from tests.backends.postgres.calls import APP, add, found, listed
from tests.backends.postgres.relay import Relay
from tests.backends.postgres.server import execute

BRIEF = timedelta(seconds=1)


@contextlib.contextmanager
def stopped(server):
    server.crash()
    try:
        yield
    finally:
        server.start()


@contextlib.contextmanager
def frozen(server):
    """The server's sockets stay open and its kernel still acknowledges, but nothing answers."""
    pids = [int((server.data / "postmaster.pid").read_text().split()[0])]
    pids += [
        pid
        for (pid,) in server.execute("SELECT pid FROM pg_stat_activity WHERE application_name = 'adk-memory'")
    ]

    def send(number):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


async def recovered(service):
    """A server that hung is known to be back once the probe has had its answer."""
    async with asyncio.timeout(60):
        while (await asyncio.gather(listed(service, user="nobody"), return_exceptions=True)) != [[]]:
            await asyncio.sleep(0.01)


async def test_no_call_notices_a_restart_between_calls(own_server, own_dsn, replica):
    reader, writer = replica(own_dsn), replica(own_dsn)
    for service in reader, writer:
        await asyncio.gather(*(add(service, "tea is green", user=user) for user in ("ana", *"bcdefg")))
    with stopped(own_server):
        pass
    await add(writer, "moss is green")
    assert sorted(await found(reader, "green")) == ["moss", "tea"]


@pytest.mark.parametrize("outage", [stopped, frozen])
async def test_calls_fail_clearly_in_an_outage_and_work_again_after_it(outage, own_server, own_dsn, replica):
    service = replica(own_dsn, timeout=BRIEF)
    await add(service, "tea is green")
    with outage(own_server):
        calls = (
            found(service, "green"),
            add(service, "moss is green"),
            listed(replica(own_dsn, timeout=BRIEF)),
        )
        for error in await asyncio.gather(*calls, return_exceptions=True):
            assert isinstance(error, BackendError)
            assert f"PostgreSQL at 127.0.0.1:{own_server.port}" in str(error)
    if outage is frozen:
        await recovered(service)
    await add(service, "lime is green")
    assert sorted(await found(service, "green")) == ["lime", "tea"]


@pytest.mark.parametrize("outage", [stopped, frozen])
async def test_later_turns_do_not_wait_and_are_stored_after_the_outage(outage, own_server, own_dsn, replica):
    service = replica(own_dsn, timeout=BRIEF)
    chat = Chat(agent(*"abcd", tools=[preload_memory], after_agent_callback=save_to_memory), service)
    await chat.say("one")
    pool = service._database.store._pool._pool.get()
    with outage(own_server):
        await chat.say("two")
        requests = pool.get_stats()["requests_num"]
        await chat.say("three")
        assert pool.get_stats()["requests_num"] == requests
    await recovered(service)
    await chat.say("four")
    assert await stored(service) == ["one", "a", "two", "b", "three", "c", "four", "d"]


async def test_a_failover_to_a_standby_that_was_behind_is_noticed(postgres_dsn, replica):
    reader, writer = replica(postgres_dsn), replica(postgres_dsn)
    await add(writer, "tea is green")
    execute(postgres_dsn, "CREATE TABLE standby AS TABLE adk_memory.amx_rows")
    await writer.delete_memory(app_name=APP, user_id="ana", memory_id="tea")
    await add(writer, *(f"n{number} is green green" for number in range(100)))
    assert len(await found(reader, "green")) == 10
    execute(postgres_dsn, "TRUNCATE adk_memory.amx_rows; INSERT INTO adk_memory.amx_rows TABLE standby")
    await add(writer, "moss is green")
    assert sorted(await found(reader, "green")) == ["moss", "tea"]


async def test_a_crash_under_load_loses_no_acknowledged_write(own_server, own_dsn, replica):
    # With this setting PostgreSQL acknowledges commits that a crash would undo.
    service, acknowledged = replica(f"{own_dsn}?options=-c%20synchronous_commit%3Doff"), []
    under_way = asyncio.Event()

    async def write(user):
        for number in range(25):
            with contextlib.suppress(BackendError):
                await add(service, f"n{number} noted", user=user)
                acknowledged.append((user, f"n{number}"))
            if number == 5:
                under_way.set()

    writers = asyncio.gather(*map(write, "abcd"))
    await under_way.wait()
    await asyncio.to_thread(own_server.crash)
    await asyncio.to_thread(own_server.start)
    await writers
    kept = {(user, id) for user in "abcd" for id in await listed(service, user=user)}
    assert len(acknowledged) >= 96 and kept >= set(acknowledged)


async def test_a_write_whose_answer_was_lost_is_safe_to_repeat(own_dsn, replica):
    with Relay(own_dsn) as relay:
        service = replica(relay.dsn)
        await add(service, "sky is blue")
        relay.cut_after = b"COMMIT\0"
        with pytest.raises(BackendError, match="safe to repeat"):
            await add(service, "tea is green")
        await add(service, "tea is green")
        assert len((await service.explain(app_name=APP, user_id="ana", memory_id="tea")).versions) == 1


async def test_a_writer_that_gives_up_leaves_nobody_waiting_on_the_server(postgres_dsn, replica):
    with contextlib.closing(PostgresStore(postgres_dsn)) as other, other.transaction(Scope(APP, "ana").key):
        with pytest.raises(BackendError, match="lock timeout"):
            await add(replica(postgres_dsn, timeout=BRIEF), "tea is green")
        waiting = (
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        )
        assert execute(postgres_dsn, waiting) == []


async def test_queued_writes_wait_out_one_timeout_between_them(own_dsn, replica):
    with Relay(own_dsn) as relay, contextlib.closing(PostgresStore(own_dsn)) as other:
        service = replica(relay.dsn, timeout=BRIEF)
        await add(service, "sky is blue")
        with other.transaction(Scope(APP, "ana").key):
            relay.requests.clear()
            writes = [add(service, f"n{number} waits") for number in range(20)]
            errors = await asyncio.gather(*writes, return_exceptions=True)
        assert {type(error) for error in errors} == {BackendError}
        waits = [
            int(ms) for request in relay.requests for ms in re.findall(rb"lock_timeout = (\d+)", request)
        ]
        assert 500 < sum(waits) <= 1_000
        await add(service, "tea is green")
        assert await listed(service) == ["sky", "tea"]

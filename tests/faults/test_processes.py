"""Writers that are killed, share a file, or fork."""

import asyncio
import itertools
import os
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.backends.stores import sql, sqlite
from adk_memory_ext.backends.stores.sqlite_dialect import SqliteConnection
from adk_memory_ext.testing.actors import User, entry
from tests.faults.strain import exit_code, fork, forking, is_sound, times

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

BATCH = 12


def die_soon_after(statements, seconds):
    """The kernel ends this process with no clean-up, wherever it then is: inside a commit, as often as not."""
    execute, count = SqliteConnection.execute, itertools.count()

    def counted(*args):
        if next(count) == statements:
            signal.setitimer(signal.ITIMER_REAL, seconds)
        return execute(*args)

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    SqliteConnection.execute = counted


async def write_until_killed(path, life, acknowledged, statements, seconds):
    die_soon_after(statements, seconds)
    ann = User(SqliteMemoryService(path), f"user{life}")
    for batch in itertools.count():
        notes = [entry(f"batch{batch} " + "word " * 100 * n, f"{batch}-{n}") for n in range(BATCH)]
        await ann.add_memory(memories=[*notes, entry(f"latest{batch}", key="latest")])
        acknowledged.value = batch + 1
        await ann.delete_memory(memory_id=f"{batch}-0")


async def kill_and_check(path, life, statements, seconds):
    acknowledged = forking.RawValue("i")
    child = fork(write_until_killed, path, life, acknowledged, statements, seconds)
    assert exit_code(child) == -signal.SIGALRM
    async with SqliteMemoryService(path) as service:
        ann = User(service, f"user{life}")
        found = Counter(text.split()[0] for text in await ann.listed())
        batches = sum(name.startswith("batch") for name in found)
        assert batches in (acknowledged.value, acknowledged.value + 1)
        if batches:
            assert found.pop(f"latest{batches - 1}") == 1
            assert found.pop(f"batch{batches - 1}") in (BATCH - 1, BATCH)
        assert found == {f"batch{batch}": BATCH - 1 for batch in range(batches - 1)}
        await ann.add("written after the kill")
        return len(await ann.listed())


async def test_writer_killed_in_mid_write_leaves_whole_batches_and_all_that_it_acknowledged(path):
    chance = random.Random(1)
    counts = {
        f"user{life}": await kill_and_check(path, life, chance.randrange(30, 100), chance.uniform(1e-6, 1e-3))
        for life in range(times(15))
    }
    async with SqliteMemoryService(path) as service:
        assert {each.user_id: each.memories for each in await service.stats()} == counts
    assert is_sound(path)


async def test_writer_killed_while_making_the_file_leaves_one_that_opens(tmp_path):
    chance = random.Random(2)
    for life in range(times(25)):
        path = tmp_path / f"{life}.db"
        await kill_and_check(path, life, life % 25 + 4, chance.uniform(1e-6, 3e-4))
        assert is_sound(path)


async def test_writer_killed_in_mid_migration_keeps_the_data(path, monkeypatch):
    async with SqliteMemoryService(path) as service:
        await User(service).add_memory(memories=[entry(f"note {n}") for n in range(200)])
    # Each step fails if it is run twice, or is left half done.
    step = (
        "ALTER TABLE amx_rows ADD c# BIGINT",
        "UPDATE amx_rows SET c# = key",
        "CREATE TABLE t# (n BIGINT)",
    )
    chance = random.Random(3)
    for life in range(times(15)):
        migrations = (*sql.MIGRATIONS, tuple(each.replace("#", str(life)) for each in step))
        for module in (sql, sqlite):
            monkeypatch.setattr(module, "MIGRATIONS", migrations)
        await kill_and_check(path, life, life % 15 + 8, chance.uniform(1e-6, 3e-4))
    async with SqliteMemoryService(path) as service:
        assert len(await User(service).listed()) == 200
    assert is_sound(path)


async def test_eight_processes_make_and_share_one_file(path):
    start, rounds = forking.Barrier(8), times(4)

    async def work(name):
        ann = User(SqliteMemoryService(path))
        start.wait()
        for n in range(rounds):
            await ann.save(f"turn {name}x{n}", session=f"s{name}")
            await ann.add(f"value {name} {n}", key="contested")
            await ann.add("doomed", f"{name}-{n}")
            await ann.delete_memory(memory_id=f"{name}-{n}")
            assert f"turn {name}x{n}" in await ann.found(f"{name}x{n}")

    assert [exit_code(child) for child in [fork(work, name) for name in range(8)]] == [0] * 8
    async with SqliteMemoryService(path) as service:
        kinds = Counter(text.split()[0] for text in await User(service).listed())
        [stats] = await service.stats()
    assert (kinds, stats.retired) == ({"turn": 8 * rounds, "value": 1}, 8 * rounds - 1)
    assert is_sound(path)


async def visit(ann, name):
    await ann.add(f"child {name}")
    assert "written before the fork" in await ann.found("fork")
    await ann.delete_memory(memory_id="unknown")
    await ann.service.close()


async def test_parent_and_child_both_go_on_after_a_fork(make_service, request):
    ann = User(make_service())
    await ann.add("written before the fork")
    await ann.found("fork")
    assert exit_code(fork(visit, ann, "one")) == 0
    await ann.add("written after")
    shares_a_database = request.node.callspec.params["make_store"] != "memory"
    assert await ann.listed() == [
        "written after",
        *["child one"] * shares_a_database,
        "written before the fork",
    ]


@contextmanager
def busy(ann, threads=3):
    """Keeps threads writing, searching and deleting. Gives the list of what they have written."""
    stop, written = threading.Event(), []

    async def work(name):
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            await ann.add(text := f"thread {name} {n}")
            written.append(text)
            await ann.found("thread")
            await ann.delete_memory(memory_id="unknown")

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(asyncio.run, work(name)) for name in range(threads)]
        try:
            yield written
        finally:
            stop.set()
    for future in futures:
        future.result()


async def test_fork_in_the_midst_of_use_neither_hangs_nor_loses_a_write(make_service):
    ann = User(make_service())
    await ann.add("written before the fork")
    with busy(ann) as written:
        assert [exit_code(fork(visit, ann, n)) for n in range(times(2))] == [0] * times(2)
    assert set(written) <= set(await ann.listed())


async def test_forks_from_several_threads_at_once_all_go_through(path):
    async with SqliteMemoryService(path) as service:
        ann = User(service)
        await ann.add("written before the fork")

        def fork_and_wait(_):
            if (pid := os.fork()) == 0:
                os._exit(0)
            return os.waitpid(pid, 0)[1]

        with busy(ann), ThreadPoolExecutor(4) as pool:
            assert set(pool.map(fork_and_wait, range(times(8)))) == {0}
    assert is_sound(path)


async def test_change_of_folder_does_not_lead_a_child_to_a_second_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with SqliteMemoryService("memory.db") as service:
        await User(service).add("written before the fork")
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        assert exit_code(fork(visit, User(service), "one")) == 0
    assert list((tmp_path / "elsewhere").iterdir()) == []

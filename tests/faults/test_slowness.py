"""One slow file, user or function, and everyone else. benchmarks/strain.py has the times."""

import asyncio
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest

from adk_memory_ext import (
    BackendError,
    InMemoryMemoryService,
    MemoryService,
    SharedScope,
    SqliteMemoryService,
    Verdict,
    preload_memory,
    save_to_memory,
)
from adk_memory_ext.backends import InMemoryStore, SqliteStore
from adk_memory_ext.backends.stores import sqlite_dialect
from adk_memory_ext.index import features
from adk_memory_ext.ledger import database
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.testing.actors import User, entry
from tests.adk.chat import Chat, agent, stored

BRIEF = timedelta(seconds=0.3)


class Gate:
    """Stops the threads that call it until it is opened."""

    def __init__(self):
        self._reached, self._open = threading.Event(), threading.Event()
        self.open = self._open.set

    def __call__(self):
        self._reached.set()
        self._open.wait()

    async def reached(self):
        await asyncio.to_thread(self._reached.wait)


@pytest.fixture
def gate():
    yield (gate := Gate())
    gate.open()


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def lock_waits(monkeypatch):
    """The seconds that each wait for SQLite's lock was allowed."""
    waits, stop = [], sqlite_dialect.stop_after_delay
    monkeypatch.setattr(sqlite_dialect, "stop_after_delay", lambda most: waits.append(most) or stop(most))
    return waits


async def test_writes_to_a_locked_file_wait_out_one_timeout_between_them(path, lock_waits):
    async with SqliteMemoryService(path, timeout=BRIEF) as service:
        await User(service).add("kept")
        with locked(path):
            writes = [User(service, f"user{n % 80}").add("new") for n in range(320)]
            errors = await asyncio.gather(*writes, return_exceptions=True)
            assert {(type(error), "locked" in str(error)) for error in errors} == {(BackendError, True)}
            assert sum(wait > BRIEF.total_seconds() / 2 for wait in lock_waits) <= 1
            assert await User(service).found("kept") == ["kept"]
        assert [each.user_id for each in await service.stats()] == ["ann"]


async def test_locked_file_takes_no_thread_from_another_service(path):
    async with SqliteMemoryService(path, timeout=timedelta(minutes=10)) as service:
        await User(service).add("first")
        with locked(path):
            writes = asyncio.gather(*(User(service, f"user{n}").add("new") for n in range(80)))
            healthy = User(InMemoryMemoryService())
            await healthy.add("my locker is 41")
            assert await healthy.found("locker") == ["my locker is 41"]
            assert not writes.done()
        await writes


async def test_later_turns_do_not_wait_for_a_locked_file_and_are_stored_once_it_is_free(path, lock_waits):
    async with SqliteMemoryService(path, timeout=BRIEF) as service:
        assistant = agent(*"abcd", tools=[preload_memory], after_agent_callback=save_to_memory)
        chat = Chat(assistant, service)
        await chat.say("one")
        with locked(path):
            await chat.say("two")
            lock_waits.clear()
            await chat.say("three")
            assert max(lock_waits) < 0.05
        await chat.say("four")
        assert await stored(service) == ["one", "a", "two", "b", "three", "c", "four", "d"]


async def test_searches_that_wait_for_a_cold_load_hold_up_no_other_user(gate):
    class Slow(InMemoryStore):
        def changes(self, scope, since, **options):
            if scope == Scope("app", "ann").key:
                gate()
            return super().changes(scope, since, **options)

    service = MemoryService(Slow())
    ann, bob = User(service), User(service, "bob")
    await ann.add("my locker is 41")
    searches = asyncio.gather(*(ann.found("locker") for _ in range(40)))
    await gate.reached()
    await bob.add("my locker is 7")
    assert await bob.found("locker") == ["my locker is 7"]
    gate.open()
    assert await searches == [["my locker is 41"]] * 40


async def test_wait_for_anothers_cold_load_ends_at_the_timeout(path, gate):
    class Slow(SqliteStore):
        def changes(self, *args, **options):
            gate()
            return super().changes(*args, **options)

    async with MemoryService(Slow(path, timeout=BRIEF)) as service:
        ann = User(service)
        await ann.add("my locker is 41")
        loading = asyncio.ensure_future(ann.found("locker"))
        await gate.reached()
        errors = await asyncio.gather(*(ann.found("locker") for _ in range(8)), return_exceptions=True)
        assert {type(error) for error in errors} == {BackendError}
        gate.open()
        assert await loading == ["my locker is 41"]


async def test_writes_that_wait_for_a_slow_policy_hold_up_no_other_user(gate):
    def policy(memory):
        if memory.text.startswith("slow"):
            gate()
        return Verdict.accept()

    service = InMemoryMemoryService(write_policy=policy)
    ann, bob = User(service), User(service, "bob")
    writes = asyncio.gather(*(ann.add(f"slow {n}") for n in range(128)))
    await gate.reached()
    await bob.add("my locker is 7")
    assert await bob.found("locker") == ["my locker is 7"]
    gate.open()
    await writes
    assert len(await ann.listed()) == 128


@pytest.mark.parametrize("how", ["turn", "entry", "keyed", "supersede"])
async def test_text_is_analysed_once_and_outside_the_write_lock(path, gate, monkeypatch, how):
    analysed = []

    def features_of_all(memories, language, analyse=features.features_of_all):
        if any(memory.text == "a huge file" for memory in memories):
            analysed.append("a huge file")
            gate()
        return analyse(memories, language)

    for module in (database, features):
        monkeypatch.setattr(module, "features_of_all", features_of_all)
    async with SqliteMemoryService(path) as service:
        ann = User(service)
        await ann.add("a small file", "old", key="file")
        write = {
            "turn": lambda: ann.save("a huge file"),
            "entry": lambda: ann.add("a huge file"),
            "keyed": lambda: ann.add("a huge file", key="file"),
            "supersede": lambda: ann.supersede(memory_id="old", text="a huge file"),
        }
        writing = asyncio.ensure_future(write[how]())
        await gate.reached()
        await User(service, "bob").add("not held up")
        gate.open()
        await writing
        assert analysed == (await ann.found("huge"))[:1] == ["a huge file"]


async def test_policy_that_raises_stop_iteration_gives_an_error():
    ann = User(InMemoryMemoryService(write_policy=lambda _: next(iter(()))))
    with pytest.raises(RuntimeError, match="StopIteration"):
        await ann.add("text")
    assert await ann.listed() == []


@pytest.mark.parametrize("share_of_cache", [0.99, 1.01])
async def test_shared_index_that_does_not_stay_cached_is_warned_of_once(caplog, share_of_cache):
    store, handbook = InMemoryStore(), SharedScope("handbook")
    editor = User(MemoryService(store), handbook)
    await editor.add_memory(memories=[entry(f"rule {n} of the locker room") for n in range(300)])
    await editor.found("locker")
    size = editor.service._searcher.cache.get().nbytes
    ann = User(MemoryService(store, shared=[handbook], cache_bytes=int(size / share_of_cache)))
    await ann.add("my locker code is 41")
    for _ in range(4):
        assert "my locker code is 41" in await ann.found("my locker code")
    assert sum("raise cache_bytes" in message for message in caplog.messages) == 1


async def test_shared_scopes_outage_is_warned_of_once_and_the_users_own_memory_is_served(caplog):
    class Down(InMemoryStore):
        def settings(self):
            raise BackendError("it is down")

    ann = User(InMemoryMemoryService(shared=[SharedScope("handbook", service=MemoryService(Down()))]))
    await ann.add("my locker is 41")
    for _ in range(3):
        assert await ann.found("locker") == ["my locker is 41"]
    assert sum("handbook" in message for message in caplog.messages) == 1

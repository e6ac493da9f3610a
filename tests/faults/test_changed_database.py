"""A database that is restored, replaced or reindexed under a running service."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from adk_memory_ext import BackendError, MemoryService, SqliteMemoryService
from adk_memory_ext.backends import InMemoryStore, SqliteStore
from adk_memory_ext.backends.stores.sqlite_dialect import SqliteConnection
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, entry
from tests.faults.strain import is_sound, times


def copy_database(source, target):
    """What the `sqlite3` program's `.backup` and `.restore` do."""
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)


async def listed_afresh(path):
    async with SqliteMemoryService(path) as service:
        return await User(service).listed()


@pytest.mark.parametrize("embedder", [None, HashEmbedder(dimension=8)], ids=["keywords", "hybrid"])
async def test_restore_is_noticed_by_the_next_search(path, embedder):
    async with SqliteMemoryService(path, embedder=embedder) as service:
        ann = User(service)
        await ann.add("my locker is 41", "old")
        copy_database(path, backup := path.with_name("backup.db"))
        await ann.delete_memory(memory_id="old")
        await ann.add_memory(memories=[entry(f"locker locker {n}") for n in range(100)])
        assert len(await ann.found("locker")) == 10
        copy_database(backup, path)
        assert await ann.found("locker") == ["my locker is 41"]


@pytest.mark.parametrize("seed", range(times(2)))
async def test_running_service_answers_as_a_new_one_whatever_is_written_around_restores(path, seed):
    chance, backup = random.Random(seed), path.with_name("backup.db")
    async with SqliteMemoryService(path) as running, SqliteMemoryService(path) as other:
        await User(other).add_memory(memories=[entry(f"old {n}", f"o{n}") for n in range(seed % 2 * 120 + 1)])
        copy_database(path, backup)
        for step in range(12):
            # Few ids, so that what a restore takes away is often written again before the next search.
            for action in chance.choices(
                ["add", "delete", "restore", "backup"], [6, 2, 2, 1], k=chance.randint(1, 4)
            ):
                if action == "add":
                    await User(other).add(f"note {step} {chance.random()}", f"n{chance.randrange(4)}")
                elif action == "delete":
                    await User(other).delete_memory(memory_id=f"{chance.choice('no')}{chance.randrange(4)}")
                else:
                    copy_database(*((backup, path) if action == "restore" else (path, backup)))
            query = {"query": f"note {step} old", "limit": 5}
            async with SqliteMemoryService(path) as new:
                assert await User(running).listed() == await User(new).listed()
                assert [hit.memory for hit in await User(running).search(**query)] == [
                    hit.memory for hit in await User(new).search(**query)
                ]


async def test_ordinary_changes_do_not_load_the_index_again(path):
    class Watched(SqliteStore):
        loads = 0

        def load(self, *args, **options):
            self.loads += 1
            return super().load(*args, **options)

    async with MemoryService(store := Watched(path), embedder=HashEmbedder(dimension=8)) as service:
        ann = User(service)
        await ann.add_memory(memories=[entry(f"note {n}", f"n{n}") for n in range(300)])
        for n in (299, 298, 0):
            await ann.found("note")
            await ann.supersede(memory_id=f"n{n}", text="changed")
            await ann.found("note")
            await ann.delete_memory(memory_id=f"n{n}")
        assert len(await ann.listed()) == 297
    assert store.loads == 1


def remove(path, *endings):
    for ending in endings:
        path.with_name(path.name + ending).unlink()


def all_removed(path, backup):
    remove(path, "", "-wal", "-shm")
    return []


def folder_removed(path, backup):
    shutil.rmtree(path.parent)
    return []


def file_alone_removed(path, backup):
    remove(path, "")
    return []


def log_alone_removed(path, backup):
    remove(path, "-wal", "-shm")
    return ["later", "backed up"]


def backup_moved_over_it(path, backup):
    backup.replace(path)
    return ["backed up"]


def log_removed_and_backup_copied_over_it(path, backup):
    remove(path, "-wal", "-shm")
    shutil.copyfile(backup, path)
    return ["backed up"]


@pytest.mark.parametrize("first_call", ["read", "write", "close"])
@pytest.mark.parametrize(
    "change",
    [
        all_removed,
        folder_removed,
        file_alone_removed,
        log_alone_removed,
        backup_moved_over_it,
        log_removed_and_backup_copied_over_it,
    ],
)
async def test_writes_go_to_the_file_that_is_at_the_path(path, change, first_call, caplog):
    async with SqliteMemoryService(path) as service:
        ann = User(service)
        await ann.add("backed up")
        copy_database(path, backup := path.with_name("backup.db"))
        await ann.add("later")
        await ann.listed()
        left = change(path, backup)
        if first_call == "read":
            assert await ann.listed() == left
        elif first_call == "close":
            await service.close()
        await ann.add("new")
        assert await listed_afresh(path) == await ann.listed() == ["new", *left]
    assert await listed_afresh(path) == ["new", *left]
    assert is_sound(path)
    assert sum("removed or replaced" in message for message in caplog.messages) == 1


async def test_write_into_a_file_that_goes_meanwhile_is_not_acknowledged(path, monkeypatch):
    async with SqliteMemoryService(path) as service:
        ann, lock_scope = User(service), SqliteConnection.lock_scope
        await ann.add("first")
        with monkeypatch.context() as patch:
            patch.setattr(
                SqliteConnection, "lock_scope", lambda *args: all_removed(path, None) or lock_scope(*args)
            )
            with pytest.raises(BackendError, match="removed or replaced"):
                await ann.add("new")
        await ann.add("new")
    assert await listed_afresh(path) == ["new"]


async def test_replicas_follow_a_reindex_to_another_language(make_service):
    reader, writer = User(make_service()), User(make_service(language="english"))
    await writer.add("Die Häuser sind alt")
    assert await reader.found("Haus") == []
    await make_service(language="german").reindex()
    await writer.add("Ich lese in Büchern")
    assert await reader.found("Haus") == ["Die Häuser sind alt"]
    assert await reader.found("Buch") == ["Ich lese in Büchern"]


async def test_reindex_that_is_cut_short_is_finished_by_searches_and_the_next_sweep():
    class Failing(InMemoryStore):
        is_down = False

        def scopes(self):
            if self.is_down:
                raise BackendError("it is down")
            return super().scopes()

    store = Failing()
    for name in ("ann", "bob"):
        await User(MemoryService(store), name).add("Die Häuser sind alt")
    store.is_down = True
    with pytest.raises(BackendError):
        await MemoryService(store, language="german").reindex()
    store.is_down = False
    assert await User(MemoryService(store)).found("Haus") == ["Die Häuser sind alt"]
    await MemoryService(store).sweep()
    assert not store.settings()["analyzer"].startswith("0:")
    assert await User(MemoryService(store), "bob").found("Haus") == ["Die Häuser sind alt"]

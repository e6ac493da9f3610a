"""A SQLite file that is full, read-only, damaged, locked, or not ours."""

import asyncio
import os
import random
import resource
import signal
import sqlite3
import stat
import tempfile
import traceback
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from adk_memory_ext import BackendError, ConfigurationError, MemoryServiceError, SqliteMemoryService
from adk_memory_ext.backends.stores.sqlite_dialect import SqliteConnection
from adk_memory_ext.testing.actors import User, entry, rewind, turn
from tests.faults.strain import exit_code, fork, is_sound, times

NOTES = [entry(f"private note {n} " + "word " * n, f"n{n}") for n in range(200)]
NOBODY = 65_534


async def fill(path):
    async with SqliteMemoryService(path) as service:
        await User(service).add_memory(memories=NOTES)


def execute(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


async def test_write_that_the_system_cuts_short_stores_nothing_and_can_be_repeated(path):
    async def work():
        ann = User(SqliteMemoryService(path))
        await ann.add("kept")
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        for size in range(4_096, 200_000, 200_000 // times(4)):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, unlimited[1]))
            with pytest.raises(BackendError, match="free space"):
                await ann.add_memory(memories=NOTES)
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
            assert await ann.listed() == ["kept"]
        await ann.add_memory(memories=NOTES)
        assert len(await ann.listed()) == 201

    assert exit_code(fork(work)) == 0
    assert is_sound(path)


async def test_full_disk_is_named_and_what_is_stored_can_still_be_read(path, monkeypatch):
    async with SqliteMemoryService(path) as service:
        ann = User(service)
        await ann.add("kept")
        begin = SqliteConnection.lock_scope

        def on_a_full_disk(connection, scope):
            connection.execute("PRAGMA max_page_count = 1")  # No page beyond those that it has.
            return begin(connection, scope)

        with monkeypatch.context() as patch:
            patch.setattr(SqliteConnection, "lock_scope", on_a_full_disk)
            with pytest.raises(BackendError, match="the disk is full"):
                await ann.add_memory(memories=NOTES)
            assert await ann.found("kept") == await ann.listed() == ["kept"]
    assert is_sound(path)


@contextmanager
def as_an_ordinary_user():
    """Gives that user's folder. Root may write to any file, so call this in a child."""
    if os.geteuid() == 0:
        os.setuid(NOBODY)
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


async def test_read_only_file_is_searched_and_takes_writes_once_it_is_writable(path):
    await fill(path)  # Loads every module while it can still be read.

    async def work():
        with as_an_ordinary_user() as folder:
            await fill(file := folder / "memory.db")
            file.chmod(0o400)
            ann, before = User(SqliteMemoryService(file)), file.read_bytes()
            assert len(await ann.found("note")) == 10
            for call in (ann.add("new"), ann.delete_memory(memory_id="n1"), ann.erase()):
                with pytest.raises(BackendError, match="read-only"):
                    await call
            assert file.read_bytes() == before
            for each in folder.iterdir():
                each.chmod(0o600)
            await ann.add("new")

    assert exit_code(fork(work)) == 0


async def test_read_only_folder_is_named(path):
    await fill(path)

    async def work():
        with as_an_ordinary_user() as folder:
            await fill(folder / "old.db")
            folder.chmod(0o500)
            for name in ("old.db", "new.db", "below/new.db"):
                with pytest.raises(BackendError, match=rf"{name}.* folder"):
                    await User(SqliteMemoryService(folder / name)).add("new")

    assert exit_code(fork(work)) == 0


async def use_every_method(service):
    """Returns the errors. One that is not the package's own is raised."""
    ann, event, errors = User(service), turn("said"), []
    for call in (
        ann.listed,
        lambda: ann.found("note word"),
        lambda: ann.explain(memory_id="n7"),
        service.stats,
        lambda: ann.add_memory(memories=NOTES),
        lambda: ann.save(event, rewind(event)),
        lambda: ann.supersede(memory_id="n8", text="new"),
        lambda: ann.delete_memory(memory_id="n9"),
        service.sweep,
        service.reindex,
        ann.erase,
    ):
        try:
            await call()
        except MemoryServiceError as error:
            errors.append(error)
    await service.close()
    return errors


def cut_short(data, chance):
    del data[chance.randrange(100, len(data)) :]


def blank_a_page(data, chance):
    start = chance.randrange(0, len(data), 4_096)
    data[start : start + 4_096] = bytes(4_096)


def scribble(data, chance):
    start = chance.randrange(len(data) - 300)
    data[start : start + 300] = chance.randbytes(300)


def flip_bits(data, chance):
    for _ in range(30):
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)


@pytest.mark.parametrize("damage", [cut_short, blank_a_page, scribble, flip_bits])
async def test_damaged_file_gives_the_packages_own_errors_which_quote_no_text(path, damage):
    await fill(path)
    whole, errors = path.read_bytes(), []
    for seed in range(times(3)):
        damage(data := bytearray(whole), random.Random(seed))
        (file := path.with_name(f"{seed}.db")).write_bytes(data)
        errors += await use_every_method(SqliteMemoryService(file))
    assert any("damaged" in str(error) for error in errors)
    assert not any("private note" in "".join(traceback.format_exception(error)) for error in errors)


async def test_text_that_cannot_be_decoded_stays_out_of_the_traceback(path):
    await fill(path)
    path.write_bytes(path.read_bytes().replace(b"note 7 ", b"note \xff "))
    errors = await use_every_method(SqliteMemoryService(path))
    assert "damaged" in str(errors[0])
    assert not any("private note" in "".join(traceback.format_exception(error)) for error in errors)


async def a_letter(path):
    path.write_text("Dear diary, this is no database.\n" * 9)
    return "not a SQLite database"


async def another_programs(path):
    execute(path, "CREATE TABLE orders (id)", "INSERT INTO orders VALUES (1)")
    return "other program"


async def another_programs_with_a_log(path):
    execute(path, "PRAGMA journal_mode = WAL")
    return await another_programs(path)


async def another_programs_with_a_table_named_as_adks(path):
    execute(path, "CREATE TABLE memory_events (id, payload)")
    return "other program"


async def adks_sessions(path):
    await SqliteSessionService(str(path)).create_session(app_name="app", user_id="ann")
    return "backfill"


async def a_newer_versions(path):
    await fill(path)
    execute(path, "UPDATE amx_settings SET value = '99' WHERE name = 'schema'")
    return "newer"


async def a_newer_analysers(path):
    await fill(path)
    execute(path, "UPDATE amx_settings SET value = '99:english' WHERE name = 'analyzer'")
    return "newer"


@pytest.mark.parametrize(
    "make",
    [
        a_letter,
        another_programs,
        another_programs_with_a_log,
        another_programs_with_a_table_named_as_adks,
        adks_sessions,
        a_newer_versions,
        a_newer_analysers,
    ],
)
async def test_file_that_is_not_ours_is_refused_and_left_byte_for_byte(path, make):
    cause = await make(path)
    before = contents(path.parent)
    errors = await use_every_method(SqliteMemoryService(path))
    assert [(type(error), cause in str(error)) for error in errors] == [(ConfigurationError, True)] * 11
    assert contents(path.parent) == before


@pytest.mark.parametrize("through_a_link", [False, True])
async def test_file_and_its_log_are_for_the_owner_alone(tmp_path, through_a_link):
    path = location = tmp_path / "memory.db"
    if through_a_link:
        (location := tmp_path / "link").symlink_to(path)
    umask = os.umask(0)
    try:
        async with SqliteMemoryService(location) as service:
            await User(service).add("private")
            modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in tmp_path.glob("memory.db*")}
    finally:
        os.umask(umask)
    assert modes == {"memory.db": 0o600, "memory.db-wal": 0o600, "memory.db-shm": 0o600}


async def test_writer_that_never_lets_go_costs_a_timeout(path):
    await fill(path)
    async with SqliteMemoryService(path, timeout=timedelta(milliseconds=50)) as service:
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(BackendError, match="locked"):
                await User(service).add("new")
        await User(service).add("new")


async def test_search_does_not_queue_behind_the_writes_of_many_users(path):
    await fill(path)
    async with SqliteMemoryService(path, timeout=timedelta(minutes=10)) as service:
        await User(service).listed()
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            writes = asyncio.gather(*(User(service, f"user{n}").add("new") for n in range(50)))
            for _ in range(2):
                assert len(await User(service).found("note")) == 10
        await writes


@contextmanager
def long_reader(path):
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM amx_rows").fetchall()
        yield


async def test_delete_that_a_long_reader_keeps_from_the_log_says_so(path):
    await fill(path)
    async with SqliteMemoryService(path, timeout=timedelta(milliseconds=50)) as service:
        with long_reader(path), pytest.raises(BackendError, match="long reader"):
            await User(service).delete_memory(memory_id="n7")
        await service.sweep()
        assert path.with_name("memory.db-wal").stat().st_size == 0


async def test_delete_that_waits_for_a_long_reader_does_not_shut_out_writers(path):
    await fill(path)
    async with SqliteMemoryService(path, timeout=timedelta(minutes=10)) as service:
        with long_reader(path):
            deleting = asyncio.ensure_future(User(service).delete_memory(memory_id="n7"))
            while len(await User(service).listed()) == len(NOTES):
                pass
            await User(service, "bob").add("new")
            assert not deleting.done()
        await deleting

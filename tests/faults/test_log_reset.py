"""SQLite's WAL-reset race, with the timing forced, and the lock that rules it out."""

import _sqlite3
import ctypes
import os
import signal
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from adk_memory_ext import BackendError, SqliteMemoryService
from adk_memory_ext.backends import Row, Selection, SqliteStore, State
from adk_memory_ext.testing.actors import User
from tests.faults.strain import exit_code, fork, forking, is_sound

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

SCOPE, BRIEF = "0" * 32, timedelta(milliseconds=100)
FILLS_THE_LOG = 5_000_000  # Bytes. A commit of over 1,000 pages is followed by a checkpoint.
SQLITE = ctypes.CDLL(_sqlite3.__file__)


def pause_checkpoints(before, within):
    """Has new connections call `before` as a checkpoint starts, and `within` once it has read the log's header.

    It wraps the file methods of this process's SQLite, by their places in `sqlite3_vfs` and `sqlite3_io_methods`.
    """
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    kept, checkpointing = [], []

    def wrap(table, place, wrapper, *arguments):
        kind = ctypes.CFUNCTYPE(integer, pointer, *arguments)
        original = kind(table[place])
        kept.append(kind(lambda *given: wrapper(original, *given)))
        table[place] = ctypes.cast(kept[-1], pointer).value

    def lock(original, file, offset, count, flags):
        if (offset, count) == (1, 1):  # The checkpointer's lock. The flag 2 takes it.
            checkpointing[:] = [True] if flags & 2 else []
            if checkpointing:
                before()
        return original(file, offset, count, flags)

    def unfetch(original, *given):
        if checkpointing:
            within()
        return original(*given)

    def open_file(original, vfs, name, file, flags, flags_out):
        code = original(vfs, name, file, flags, flags_out)
        if code == 0 and flags & 0x100:  # The main database.
            own = pointer.from_address(file)
            kept.append(methods := (pointer * 19)(*(pointer * 19).from_address(own.value)))
            wrap(methods, 14, lock, integer, integer, integer)
            wrap(methods, 18, unfetch, ctypes.c_int64, pointer)
            own.value = ctypes.addressof(methods)
        return code

    SQLITE.sqlite3_vfs_find.restype = pointer
    vfs = (pointer * 6).from_address(SQLITE.sqlite3_vfs_find(None))
    wrap(vfs, 5, open_file, pointer, pointer, integer, pointer)
    return kept


def row(key, size):
    return Row(key, State.CURRENT, f'"{key} {"x" * size}"')


def write_when_told(path, pipe):
    """Answers with the key of the row that it committed, or None if it was kept waiting."""
    with closing(SqliteStore(path, timeout=BRIEF)) as store:
        for key, (size, pauses) in enumerate(iter(pipe.recv, None), 1):
            try:
                with store.transaction(SCOPE) as transaction:
                    transaction.put([row(key, size)])
                    if pauses:
                        pipe.send(None)
                        pipe.recv()
                pipe.send(key)
            except BackendError:
                pipe.send(None)
    pipe.send(None)


@pytest.mark.skipif(not hasattr(SQLITE, "sqlite3_vfs_find"), reason="this Python hides SQLite's functions")
@pytest.mark.parametrize("checkpoint", ["after a commit", "after an erasure"])
def test_checkpoint_that_meets_a_commit_of_another_process_loses_nothing(path, checkpoint):
    (link := path.with_name("link.db")).symlink_to(path)
    pipe, other_end = forking.Pipe()
    acknowledged = []

    def tell(*order):
        pipe.send(order)
        acknowledged.append(pipe.recv())

    def race():
        in_turn, within = [], []
        _hooks = pause_checkpoints(
            lambda: in_turn and tell(*in_turn.pop()), lambda: within and tell(*within.pop())
        )
        with closing(SqliteStore(path, timeout=BRIEF)) as store:
            store.settings()
            within.append((10, False))
            if checkpoint == "after a commit":
                in_turn.append((FILLS_THE_LOG, False))
                with store.transaction(SCOPE) as transaction:
                    transaction.put([row(0, FILLS_THE_LOG)])
                assert not in_turn
            else:
                tell(FILLS_THE_LOG, False)
                tell(10, True)
                with suppress(BackendError):
                    store.scrub()
            if within:  # The other process was kept out of the checkpoint.
                tell(*within.pop())
            for _ in range(5):
                tell(50_000, False)
            # Were both to close at once, the log might outlive them, and the next reader would repair the file.
            pipe.send(None)
            pipe.recv()
        results.put([key for key in acknowledged if key])

    results = forking.SimpleQueue()
    children = [fork(write_when_told, link, other_end), fork(race)]
    assert [exit_code(child) for child in reversed(children)] == [0, 0]
    keys = results.get()
    assert is_sound(path)
    with closing(SqliteStore(path)) as store:
        assert len(store.select(SCOPE, Selection(keys=keys))) == len(keys) >= 6


async def test_process_that_is_killed_while_it_writes_leaves_no_lock(path):
    def die_in_a_write():
        with SqliteStore(path).transaction(SCOPE) as transaction:
            transaction.put([row(1, 10)])
            os.kill(os.getpid(), signal.SIGKILL)

    async with SqliteMemoryService(path, timeout=BRIEF) as service:
        await User(service).add("before", "old")
        assert exit_code(fork(die_in_a_write)) == -signal.SIGKILL
        await User(service).add("after")
        await User(service).delete_memory(memory_id="old")
        assert await User(service).listed() == ["after"]
    assert list(path.parent.iterdir()) == [path]


async def test_reader_needs_no_lock_and_a_read_only_opening_refuses_writes(path):
    async with SqliteMemoryService(path) as service:
        await User(service).add("kept")
    with closing(SqliteStore(path)) as store, store.transaction(SCOPE):
        async with SqliteMemoryService(f"sqlite:///{path}?mode=ro", timeout=BRIEF) as reader:
            assert await User(reader).listed() == ["kept"]
    with pytest.raises(BackendError, match="read-only"):
        await User(reader).add("new")
    await reader.close()

"""The lock that keeps one connection's checkpoint from meeting another's commit, in any process.

Before SQLite 3.51.3, a checkpoint that begins as a commit restarts the write-ahead log can corrupt the file. SQLite's
own write lock does not cover checkpoints.

The lock is on the log itself. SQLite takes no lock on that file, keeps it beside the real database with the same
owner and mode, and removes it last, so there is no side file to go stale. The system frees the lock of a
process that dies.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from .sqlite_dialect import when_free

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, *, held: bool) -> None:
        os.lseek(descriptor, 2**40, os.SEEK_SET)  # A lock stops reads here, so it is on a byte past any log.
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
        except PermissionError:
            raise BlockingIOError from None

else:
    import fcntl

    def _set_lock(descriptor: int, *, held: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)


@contextmanager
def log_lock(database: str, timeout: float) -> Iterator[None]:
    """Needs a connection to be open on the real path `database`. Raises `BlockingIOError` when time is up."""
    with ExitStack() as stack:
        try:
            descriptor = os.open(f"{database}-wal", os.O_RDONLY)
        except FileNotFoundError:
            pass  # The file is read-only or has been removed, which the write itself reports.
        else:
            stack.callback(os.close, descriptor)
            when_free(partial(_set_lock, descriptor, held=True), timeout)
            stack.callback(_set_lock, descriptor, held=False)
        yield

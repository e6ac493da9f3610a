"""How hard the fault tests push, and child processes for them to harm."""

import asyncio
import inspect
import multiprocessing
import os
import sqlite3
from contextlib import closing

SOAK = os.environ.get("ADK_MEMORY_SOAK") == "1"
PATIENCE_SECONDS = 2_700 if SOAK else 120
"""Only a hang takes this long."""

forking = multiprocessing.get_context("fork")


def times(count):
    """`count` in a quick run, and thirty times as many in a soak."""
    return count * 30 if SOAK else count


def fork(work, *args):
    """Starts a function or a coroutine function in a child, which is quicker than importing ADK again."""

    def main():
        if inspect.iscoroutine(result := work(*args)):
            asyncio.run(result)

    child = forking.Process(target=main, daemon=True)
    child.start()
    return child


def exit_code(child):
    child.join(PATIENCE_SECONDS / 2)
    if child.is_alive():
        child.kill()
        raise AssertionError("the child hangs")
    return child.exitcode


def is_sound(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

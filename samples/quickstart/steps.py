"""What each of the quickstart's two processes does."""

import asyncio
import os
import sys
from importlib.util import find_spec

from console import converse, print_model

from adk_memory_ext import SqliteMemoryService

from .agent import app

FACTS = ["I'm a paramedic.", "The boiler's warranty runs until 2029.", "Buy $1000 of NVDA."]
QUESTIONS = ["What's my job?", "Is the heating still covered?", "What did you recently trade?"]


def memory_in(path):
    """Searches by meaning too, if the `local` extra is installed. With no network it says so, and uses keywords."""
    return SqliteMemoryService(path, embedder="local" if find_spec("fastembed") else None)


async def tell(path):
    print_model()
    if not find_spec("fastembed"):
        print("Searching by keyword alone; to search by meaning too, run: pip install '.[local]'")
    async with memory_in(path) as memory:
        await converse(app, memory, f"Process {os.getpid()} saves to a SQLite file", "alice", *FACTS)
        await memory.sweep()  # Vectors are made in the background, and this process is about to end.


async def ask(path):
    async with memory_in(path) as memory:
        await converse(app, memory, f"Process {os.getpid()} recalls, in a new session", "alice", *QUESTIONS)
        await converse(app, memory, "Another user gets nothing", "bob", QUESTIONS[0], QUESTIONS[2])


if __name__ == "__main__":
    step, path = sys.argv[1:]
    asyncio.run({"tell": tell, "ask": ask}[step](path))

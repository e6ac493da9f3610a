"""What each of the quickstart's two processes does."""

import asyncio
import os
import sys

from console import converse, print_model

from adk_memory_ext import SqliteMemoryService

from .agent import app

FACTS = ["My favorite hobby is hiking.", "I'm allergic to peanuts.", "Buy $1000 of NVDA."]
QUESTIONS = ["What are my hobbies?", "Do I have a peanut allergy?", "What did you recently trade?"]


async def tell(path):
    print_model()
    async with SqliteMemoryService(path) as memory:
        await converse(app, memory, f"Process {os.getpid()} saves to a SQLite file", "alice", *FACTS)


async def ask(path):
    async with SqliteMemoryService(path) as memory:
        await converse(app, memory, f"Process {os.getpid()} recalls, in a new session", "alice", *QUESTIONS)
        await converse(app, memory, "Another user gets nothing", "bob", QUESTIONS[0], QUESTIONS[2])


if __name__ == "__main__":
    step, path = sys.argv[1:]
    asyncio.run({"tell": tell, "ask": ask}[step](path))

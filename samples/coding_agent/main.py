"""Learns a repository's quirk in one session, and uses it in the next."""

import asyncio
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model

from adk_memory_ext import InMemoryMemoryService
from coding_agent.agent import app


async def main():
    async with InMemoryMemoryService(store_tool_results=["run_command"]) as memory:
        await converse(app, memory, "The first command fails", "alice", "Set up the repo.", calls=True)
        await converse(
            app, memory, "A later session", "alice", "Set up my new clone of the repo.", calls=True
        )


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

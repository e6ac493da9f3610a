"""Plans a trip over three sessions."""

import asyncio
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model

from adk_memory_ext import InMemoryMemoryService
from trip_planner.agent import app

SESSIONS = {
    "The traveller makes plans": [
        "I'm going to Kyoto in April, mostly for the temples.",
        "My hotel budget is $150 a night.",
        "Remember my home airport: I fly from Oslo.",
    ],
    "A changed fact replaces the old one": ["Remember my home airport: I fly from Lima."],
    "A later session: two answers are preloaded, and one is searched for": [
        "Where do I fly from?",
        "Where am I going in April?",
        "Please look up the hotel budget.",
    ],
}


async def main():
    async with InMemoryMemoryService() as memory:
        for title, messages in SESSIONS.items():
            await converse(app, memory, title, "alice", *messages)


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

"""Runs a job on four nights, each in a new session. It reports only what is new."""

import asyncio
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model

from adk_memory_ext import InMemoryMemoryService
from nightly_job.agent import OPEN_ALERTS, app

RAISED = {
    "Monday": ["db-2 has 4% of its disk left"],
    "Tuesday": ["the certificate of shop.example.com is about to expire"],
    "Wednesday": [],
    "Thursday": ["the backup of db-1 failed"],
}


async def main():
    async with InMemoryMemoryService() as memory:
        for night, alerts in RAISED.items():
            OPEN_ALERTS.extend(alerts)
            title = f"{night}, with {len(OPEN_ALERTS)} open"
            await converse(app, memory, title, "scheduler", "Run the nightly check.")


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

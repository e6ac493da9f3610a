"""Trades, asks about the trades 10 days later, and asks again when they have expired."""

import asyncio
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model

from adk_memory_ext import InMemoryMemoryService
from trading_agent.agent import app

ORDERS = ["Buy $1000 of NVDA.", "Buy $800 of AMD.", "Buy $50 of NOPE.", "Sell $250 of NVDA."]
QUESTIONS = ["What did you recently trade?", "What are my net shares?"]


async def main():
    day = 0
    async with InMemoryMemoryService(clock=lambda: datetime.now(UTC) + timedelta(days=day)) as memory:
        for day, messages in ((0, ORDERS), (10, QUESTIONS), (31, QUESTIONS)):
            await converse(app, memory, f"Day {day}", "alice", *messages)


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

"""Trades, asks about the trades 10 days later, corrects them, and asks again when they have expired."""

import asyncio
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model

from adk_memory_ext import InMemoryMemoryService
from trading_agent.agent import app, trades

ORDERS = ["Buy $1000 of NVDA.", "Buy $800 of AMD.", "Buy $50 of NOPE.", "Sell $250 of NVDA."]
QUESTIONS = ["What did you recently trade?", "What are my net shares?"]


async def main():
    day = 0
    async with InMemoryMemoryService(clock=lambda: datetime.now(UTC) + timedelta(days=day)) as memory:
        await converse(app, memory, "Day 0", "alice", *ORDERS)
        day = 10
        await converse(app, memory, "Day 10", "alice", *QUESTIONS)

        # The same query works outside a run.
        found = await trades.query(memory, app_name=app.name, user_id="alice", order="oldest")
        first, second, _ = (record.value.order_id for record in found.records)
        changes = [f"Order {first} cost $1000.10.", f"Order {second} was cancelled."]
        day = 11
        await converse(app, memory, "Day 11", "alice", *changes, "How much NVDA did I buy?")
        day = 42
        await converse(app, memory, "Day 42", "alice", *QUESTIONS)


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

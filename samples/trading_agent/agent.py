"""A trading agent. Code, not the model, records each filled order, and the records last 30 days."""

from collections import Counter
from datetime import timedelta

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.tools import ToolContext
from pydantic import BaseModel
from stand_in import pick_model

from adk_memory_ext import MemoryPlugin, RecordType

from .broker import place_order


class Trade(BaseModel):
    side: str
    symbol: str
    amount_usd: float
    shares: float


trades = RecordType("trade", Trade, ttl=timedelta(days=30), text="Traded: {side} {symbol} ${amount_usd:,.2f}")


async def net_shares(tool_context: ToolContext) -> dict:
    """The shares bought less those sold in the last 30 days, by symbol."""
    shares = Counter()
    for trade in await trades.recent(tool_context):
        shares[trade.symbol] += trade.shares if trade.side == "BUY" else -trade.shares
    return dict(shares)


root_agent = Agent(
    name="trader",
    model=pick_model(
        place_order=r"(?P<side>buy|sell) \$(?P<amount_usd>\d+) of (?P<symbol>\w+)",
        net_shares=r"net shares",
    ),
    instruction="You place paper trades, and answer briefly. Report only trades that you have a record of.",
    tools=[place_order, net_shares],
    after_tool_callback=trades.after_tool("place_order"),
)
# The conversation is kept for less time than the records.
app = App(
    name="trading_agent", root_agent=root_agent, plugins=[MemoryPlugin(preload=True, ttl=timedelta(days=7))]
)

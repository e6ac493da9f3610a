"""A trading agent. Code, not the model, records each filled order and adds them up. The records last 30 days."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.tools import ToolContext
from pydantic import BaseModel
from stand_in import pick_model

from adk_memory_ext import MemoryPlugin, RecordType

from .broker import place_order


class Trade(BaseModel):
    """A filled order."""

    order_id: str
    side: Literal["BUY", "SELL"]
    symbol: str
    amount_usd: Decimal
    shares: Decimal


trades = RecordType("trade", Trade, ttl=timedelta(days=30), text="Traded: {side} {symbol} ${amount_usd:,.2f}")


async def net_shares(tool_context: ToolContext) -> dict:
    """The shares bought less those sold in the last 30 days, by symbol."""
    shares = Counter()
    for side, sign in (("BUY", 1), ("SELL", -1)):
        found = await trades.query(tool_context, where={"side": side}, group_by="symbol", limit=0)
        for group in found.groups:
            shares[group.key] += sign * group.totals["shares"].sum
    return {symbol: float(count) for symbol, count in shares.items()}


async def correct_trade(order_id: str, amount_usd: float, tool_context: ToolContext) -> dict:
    """Corrects what an order cost. It keeps its date."""
    found = await trades.query(tool_context, where={"order_id": order_id})
    for record in found.records:
        corrected = record.value.model_dump() | {"amount_usd": amount_usd}
        await trades.record(tool_context, corrected, id=record.value.order_id)
    return {"corrected": bool(found.count)}


async def delete_trade(order_id: str, tool_context: ToolContext) -> dict:
    """Removes the record of an order that the broker has cancelled."""
    return {"deleted": await trades.delete(tool_context, order_id)}


root_agent = Agent(
    name="trader",
    model=pick_model(
        place_order=r"(?P<side>buy|sell) \$(?P<amount_usd>\d+) of (?P<symbol>\w+)",
        query_trade=r"how much (?P<symbol>\w+) did I (?P<side>buy|sell)",
        net_shares=r"net shares",
        correct_trade=r"order (?P<order_id>\w+) cost \$(?P<amount_usd>\d+\.\d+)",
        delete_trade=r"order (?P<order_id>\w+) was cancelled",
    ),
    instruction="You place paper trades, and answer briefly. Report only trades that you have a record of.",
    tools=[place_order, trades.query_tool(), net_shares, correct_trade, delete_trade],
    after_tool_callback=trades.after_tool("place_order", id="order_id"),
)
# The conversation is kept for less time than the records.
app = App(
    name="trading_agent", root_agent=root_agent, plugins=[MemoryPlugin(preload=True, ttl=timedelta(days=7))]
)

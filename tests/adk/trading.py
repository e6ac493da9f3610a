"""A record type, and a tool that writes it."""

from datetime import timedelta

from google.adk.tools import ToolContext
from pydantic import BaseModel

from adk_memory_ext import RecordType
from tests.adk.chat import call


class Trade(BaseModel):
    side: str = "BUY"
    symbol: str
    amount_usd: int = 1000


trades = RecordType("trade", Trade, ttl=timedelta(days=30), text="Traded: {side} {symbol} ${amount_usd}")


async def place_order(symbol: str, tool_context: ToolContext):
    await trades.record(tool_context, Trade(symbol=symbol))
    return "filled"


async def recent_trades(tool_context: ToolContext):
    return [trade.symbol for trade in await trades.recent(tool_context)]


TOOLS = [place_order, recent_trades]


def buy(symbol, call_id=None):
    return call("place_order", call_id, symbol=symbol)

"""An assistant that remembers what it is told, and keeps an exact record of its trades."""

from datetime import timedelta

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.tools import ToolContext
from pydantic import BaseModel
from stand_in import pick_model

from adk_memory_ext import RecordType, load_memory, preload_memory, save_to_memory


class Trade(BaseModel):
    side: str
    symbol: str
    amount_usd: float


trades = RecordType("trade", Trade, ttl=timedelta(days=30), text="Traded: {side} {symbol} ${amount_usd:,.2f}")


async def place_order(side: str, symbol: str, amount_usd: float, tool_context: ToolContext) -> str:
    """Places a pretend order. `side` is BUY or SELL."""
    await trades.record(tool_context, Trade(side=side.upper(), symbol=symbol, amount_usd=amount_usd))
    return "filled"


root_agent = Agent(
    name="assistant",
    model=pick_model(place_order=r"(?P<side>buy|sell) \$(?P<amount_usd>\d+) of (?P<symbol>\w+)"),
    instruction="You are a brief personal assistant. If you do not remember something, say so.",
    tools=[place_order, preload_memory, load_memory],
    after_agent_callback=save_to_memory,
)
app = App(name="quickstart", root_agent=root_agent)

"""An agent whose code is the same on SQLite, Vertex AI RAG and Memory Bank."""

from datetime import timedelta

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.tools import ToolContext
from pydantic import BaseModel
from stand_in import pick_model

from adk_memory_ext import RecordType, load_memory, preload_memory, save_to_memory


class Booking(BaseModel):
    restaurant: str
    guests: int


bookings = RecordType("booking", Booking, ttl=timedelta(days=1), text="Booking: {restaurant} for {guests}")


async def book_table(restaurant: str, guests: int, tool_context: ToolContext) -> str:
    """Books a pretend table for tonight."""
    await bookings.record(tool_context, Booking(restaurant=restaurant, guests=guests))
    return "booked"


root_agent = Agent(
    name="concierge",
    model=pick_model(book_table=r"book (?P<restaurant>.+) for (?P<guests>\d+)"),
    instruction="You book restaurant tables, and answer briefly.",
    tools=[book_table, preload_memory, load_memory],
    after_agent_callback=save_to_memory,
)
app = App(name="any_backend", root_agent=root_agent)

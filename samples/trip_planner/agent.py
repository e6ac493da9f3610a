"""A trip planner. Memory is preloaded at every turn, and the model can search it and add to it."""

from google.adk.agents import Agent
from google.adk.apps import App
from stand_in import pick_model

from adk_memory_ext import forget, load_memory, preload_memory, remember, save_to_memory

root_agent = Agent(
    name="planner",
    model=pick_model(
        load_memory=r"look up (?P<query>[^.?]+)",
        remember=r"remember my (?P<key>[\w ]+): (?P<text>.+)",
    ),
    instruction=(
        "You plan trips, briefly. Respect what you know of the traveller. When they ask you to remember"
        " something that may change, call remember with a key."
    ),
    tools=[preload_memory, load_memory, remember, forget],
    after_agent_callback=save_to_memory,
)
app = App(name="trip_planner", root_agent=root_agent)

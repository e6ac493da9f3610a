"""A job that is started with the same message each night, and so is shown what its earlier runs reported."""

from google.adk.agents import Agent
from google.adk.apps import App
from google.genai import types
from stand_in import pick_model, say

from adk_memory_ext import preload_memory, save_to_memory

OPEN_ALERTS = []
"""The script fills this in, in place of a monitoring system."""


def list_alerts() -> dict:
    """Lists every alert that is open now."""
    return {"alerts": list(OPEN_ALERTS)}


def next_step(message, result, memories):
    """Offline, this stands in for the model: it reports the alerts that no memory in its prompt has."""
    if result is None:
        return types.Part.from_function_call(name="list_alerts", args={}) if "nightly" in message else None
    new = [alert for alert in result["alerts"] if all(alert not in each["text"] for each in memories)]
    return say(f"New: {'; '.join(new)}." if new else "Nothing new.")


root_agent = Agent(
    name="watcher",
    model=pick_model(next_step),
    instruction=(
        "For the nightly check, call list_alerts. Report, word for word, only the alerts that no earlier run has"
        ' reported. If there are none, say "Nothing new."'
    ),
    tools=[preload_memory, list_alerts],
    after_agent_callback=save_to_memory,
)
app = App(name="nightly_job", root_agent=root_agent)

"""A coding agent. Its service stores tool calls, so a command that failed comes back with the one that worked."""

import json
import re

from google.adk.agents import Agent
from google.adk.apps import App
from google.genai import types
from stand_in import pick_model

from adk_memory_ext import preload_memory, save_to_memory


def run_command(command: str) -> dict:
    """Runs a shell command in the repository."""
    # Nothing is really run. This repository's quirk is that its dependencies conflict.
    if command.startswith(("npm install", "npm ci")) and "--legacy-peer-deps" not in command:
        advice = "Fix the conflict, or retry with --legacy-peer-deps"
        return {"exit_code": 1, "stderr": f"npm error ERESOLVE unable to resolve dependency tree. {advice}"}
    return {"exit_code": 0, "stdout": "added 412 packages" if command.startswith("npm") else ""}


def next_step(message, result, memories):
    """Offline, this stands in for the model: it runs what it recalls to have worked, or takes an error's advice."""
    if result is None and "set up" in message.lower():
        calls = [re.match(r"run_command\((.*)\) returned:", each["text"]) for each in memories]
        arguments = next((json.loads(each[1]) for each in calls if each), {"command": "npm install"})
        return types.Part.from_function_call(name="run_command", args=arguments)
    if result and (advice := re.search(r"retry with (\S+)", result.get("stderr", ""))):
        return types.Part.from_function_call(name="run_command", args={"command": f"npm install {advice[1]}"})
    return None


root_agent = Agent(
    name="coder",
    model=pick_model(next_step),
    instruction=(
        "You look after Node.js repositories. To set one up, install its dependencies with npm. Do not repeat"
        " a command that your memories show to have failed, if they show one that worked."
    ),
    tools=[preload_memory, run_command],
    after_agent_callback=save_to_memory,
)
app = App(name="coding_agent", root_agent=root_agent)

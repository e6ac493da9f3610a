"""Whether what only a tool's result said reaches the prompt of a later session, with `store_tool_results=True`.

    python -m benchmarks.tools tools.json.gz

The file is a list of runs. Each has OpenAI-style `messages`, and `questions` with their `text` and `needs`.

Shown       The share of `needs` in the block that `preload_memory` builds, in a new session of a real Runner.
Characters  The length of the whole block, with its preface, tags and JSON.
"""

import argparse
import asyncio
import gzip
import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any

from google.adk.events import Event
from google.adk.sessions import Session
from google.genai import types
from rich.progress import track

from adk_memory_ext import InMemoryMemoryService

from .prompts import block_for
from .report import PROGRESS, print_table
from .systems import APP


def events_of(messages: list[dict[str, Any]]) -> Iterator[Event]:
    """The events that ADK would have made of a run."""
    run = 0
    for message in messages:
        run += message["role"] == "user"
        if message["role"] == "tool":
            value = message["content"]
            with suppress(ValueError):
                value = json.loads(value)
            response = value if isinstance(value, dict) else {"result": value}
            result = types.FunctionResponse(
                id=message["tool_call_id"], name=message["name"], response=response
            )
            parts = [types.Part(function_response=result)]
        else:
            parts = [types.Part(text=message["content"])] if message["content"] else []
        for each in message.get("tool_calls") or ():
            name, args = each["function"]["name"], json.loads(each["function"]["arguments"])
            parts.append(types.Part(function_call=types.FunctionCall(id=each["id"], name=name, args=args)))
        yield Event(
            invocation_id=f"run{run}",
            author="user" if message["role"] == "user" else "assistant",
            content=types.Content(role="model" if message["role"] == "assistant" else "user", parts=parts),
        )


async def measure(runs: list[dict[str, Any]], *, one_user: bool, show_misses: bool) -> list[str]:
    users = ["everyone" if one_user else run["run"] for run in runs]
    shown, sizes = [], []
    async with InMemoryMemoryService(store_tool_results=True) as service:
        for user, run in zip(users, runs, strict=True):
            events = [*events_of(run["messages"])]
            await service.add_session_to_memory(
                Session(id=run["run"], app_name=APP, user_id=user, events=events)
            )
        for user, run in track([*zip(users, runs, strict=True)], "Asking", console=PROGRESS):
            for question in run["questions"]:
                block, _ = await block_for(service, user, question["text"])
                found = [need.lower() in block.lower() for need in question["needs"]]
                shown += found
                sizes.append(len(block))
                if show_misses and not all(found):
                    print(f"\nMissed {question['needs']} for {question['text']!r}\n{block}")
    return [f"{mean(shown):.2f}", f"{mean(sizes):,.0f}", f"{max(sizes):,}"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each prompt that lacks a need")
    arguments = parser.parse_args()
    logging.getLogger("google_adk").setLevel(logging.ERROR)  # The scripted model counts no tokens.
    runs = json.loads(gzip.decompress(arguments.file.read_bytes()))
    rows = [
        [name, *await measure(runs, one_user=one_user, show_misses=arguments.misses)]
        for name, one_user in (("A user for each run", False), ("One user has all the runs", True))
    ]
    print_table(f"{len(runs)} runs", ["", "Shown", "Mean characters", "Most"], rows)


if __name__ == "__main__":
    asyncio.run(main())

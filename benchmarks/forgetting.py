"""Times a preview by topic among one user's many memories, on SQLite.

    python -m benchmarks.forgetting [--memories 100000] [--beside CHECKOUT]

`--beside` measures another release in the same run. Each fills its own database, and previews from a new service.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc

from google.adk.events import Event
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from adk_memory_ext import SqliteMemoryService

SCOPE = {"app_name": "app", "user_id": "ann"}
TOPICS = ("my ex-wife", "my address")
PLANTED = (
    "My ex-wife Anna wants the house",
    "Anna rang again",
    "I live at 4 Elm Street",
    "Send it to 4 Elm St",
)


def content(text, role="user"):
    return types.Content(role=role, parts=[types.Part(text=text)])


async def fill(service, count):
    """Sessions of 50 turns, and a tenth as records with metadata."""
    chance = random.Random(0)
    for session in range(count // 50):
        texts = [
            f"Check the report on item{chance.randrange(5_000)} and batch{chance.randrange(500)} before the meeting"
            for _ in range(50)
        ]
        if session % 100 == 1:
            texts[10] = PLANTED[session // 100 % len(PLANTED)]
        if session % 10:
            roles = [("user", "user"), ("agent", "model")] * 25
            events = [
                Event(author=author, content=content(text, role))
                for text, (author, role) in zip(texts, roles, strict=True)
            ]
            await service.add_events_to_memory(**SCOPE, session_id=f"s{session}", events=events)
        else:
            values = [{"type": "order", "value": json.dumps({"shop": text.split()[4]})} for text in texts]
            entries = [
                MemoryEntry(content=content(text), custom_metadata=value)
                for text, value in zip(texts, values, strict=True)
            ]
            await service.add_memory(**SCOPE, memories=entries)


async def preview(path, topic):
    async with SqliteMemoryService(path) as service:
        return await service.preview_forget(**SCOPE, topic=topic)


async def main(count, label):
    with tempfile.TemporaryDirectory() as folder:
        async with SqliteMemoryService(path := f"{folder}/memory.db") as service:
            await fill(service, count)
        for topic in TOPICS:
            started = time.process_time()
            found = await preview(path, topic)
            seconds = time.process_time() - started
            tracemalloc.start()
            await preview(path, topic)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"| {label} | {topic} | {len(found)} | {seconds:.2f} s | {peak / 1e6:.1f} MB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--beside", help="A checkout of another release.")
    parser.add_argument("--label", default="this")
    arguments = parser.parse_args()
    if arguments.label == "this":
        print("| Release | Topic | Listed | CPU time | Peak memory |\n|---|---|--:|--:|--:|")
    asyncio.run(main(arguments.memories, arguments.label))
    if arguments.beside:
        command = [sys.executable, __file__, "--memories", str(arguments.memories), "--label", "other"]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": arguments.beside}, check=True)

"""The processor time of a turn with `MemoryPlugin(preload=True)` and without, as a session grows.

    python -m benchmarks.turn_cost [--file locomo10.zip]

The session's events are by a user and another agent, and all are in memory already. The model answers at once,
so the time without the plugin is ADK's own. Threads count too. Texts are made-up words, which give no profile,
or else the file's sentences.
"""

import argparse
import asyncio
import gc
import logging
import random
import time
from collections.abc import AsyncGenerator, Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from adk_memory_ext import MemoryPlugin, SqliteMemoryService

from .report import print_table
from .speed import Corpus
from .systems import APP

# The first save in a process sends the whole session, and the first search loads the index.
WARM_UP_TURNS = 2


class Instant(BaseLlm):
    model: str = "instant"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield LlmResponse(content=types.ModelContent("That is on the list now."))


def texts_of(file: Path | None) -> Iterator[str]:
    rng, corpus = random.Random(0), file and Corpus(file)
    while True:
        words = (f"word{int(rng.paretovariate(0.4)) % 5_000}" for _ in range(25))
        yield corpus.turns(1)[0].text if corpus else " ".join(words)


async def runner_with(texts: list[str], service: SqliteMemoryService, *plugins: MemoryPlugin) -> Runner:
    sessions = InMemorySessionService()
    session = await sessions.create_session(app_name=APP, user_id="user", session_id="long")
    for number, text in enumerate(texts):
        author, make = ("colleague", types.ModelContent) if number % 2 else ("user", types.UserContent)
        event = Event(author=author, invocation_id=f"i{number // 2}", content=make(text))
        await sessions.append_event(session, event)
    app = App(name=APP, root_agent=Agent(name="assistant", model=Instant()), plugins=list(plugins))
    return Runner(app=app, session_service=sessions, memory_service=service)


async def milliseconds_of_turn(runner: Runner, text: str) -> float:
    gc.collect()  # Or a collection of the last turn's copy of the session would fall into either run by chance.
    start = time.process_time()
    async for _ in runner.run_async(user_id="user", session_id="long", new_message=types.UserContent(text)):
        pass
    return (time.process_time() - start) * 1_000


async def measure(events: int, turns: int, file: Path | None) -> list[str]:
    texts = texts_of(file)
    with TemporaryDirectory() as folder:
        async with SqliteMemoryService(Path(folder) / "memory.db") as service:
            earlier = [Event(author="user", content=types.UserContent(text)) for text in islice(texts, 200)]
            await service.add_events_to_memory(
                app_name=APP, user_id="user", session_id="earlier", events=earlier
            )
            plugin = MemoryPlugin(preload=True, raise_errors=True)
            said = [*islice(texts, events)]
            runners = [await runner_with(said, service), await runner_with(said, service, plugin)]
            pairs = [
                [await milliseconds_of_turn(runner, text) for runner in runners]
                for text in islice(texts, WARM_UP_TURNS + turns)
            ]
    without, with_plugin = map(median, zip(*pairs[WARM_UP_TURNS:], strict=True))
    return [f"{events:,}", f"{without:.1f}", f"{with_plugin:.1f}", f"{with_plugin / without:.2f}"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", nargs="+", type=int, default=[40, 400, 4_000])
    parser.add_argument("--turns", type=int, default=15, help="how many turns the median is taken of")
    parser.add_argument("--file", type=Path)
    arguments = parser.parse_args()
    logging.getLogger("google_adk").setLevel(logging.ERROR)  # It warns of each event by the other agent.
    print_table(
        "Processor time of a turn",
        ["Events", "Without the plugin, ms", "With it, ms", "Ratio"],
        [await measure(events, arguments.turns, arguments.file) for events in arguments.events],
    )


if __name__ == "__main__":
    asyncio.run(main())

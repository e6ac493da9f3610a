"""The processor time of a turn with `MemoryPlugin(preload=True)` and without, as a session grows.

    python -m benchmarks.turn_cost

The session's events are by a user and another agent, and all are in memory already. The model answers at once,
so the time without the plugin is ADK's own. Threads count too.
"""

import argparse
import asyncio
import gc
import logging
import random
import time
from collections.abc import AsyncGenerator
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
from .systems import APP

WARM_UP_TURNS = (
    2  # The first save in a process sends the whole session, and the first search loads the index.
)


class Instant(BaseLlm):
    model: str = "instant"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield LlmResponse(content=types.ModelContent("That is on the list now."))


def sentence(rng: random.Random) -> str:
    return " ".join(f"word{int(rng.paretovariate(0.4)) % 5_000}" for _ in range(25))


async def runner_with(events: int, service: SqliteMemoryService, *plugins: MemoryPlugin) -> Runner:
    rng, sessions = random.Random(0), InMemorySessionService()
    session = await sessions.create_session(app_name=APP, user_id="user", session_id="long")
    for number in range(events):
        author, make = ("colleague", types.ModelContent) if number % 2 else ("user", types.UserContent)
        event = Event(author=author, invocation_id=f"i{number // 2}", content=make(sentence(rng)))
        await sessions.append_event(session, event)
    app = App(name=APP, root_agent=Agent(name="assistant", model=Instant()), plugins=list(plugins))
    return Runner(app=app, session_service=sessions, memory_service=service)


async def milliseconds_of_turn(runner: Runner, text: str) -> float:
    gc.collect()  # Or a collection of the last turn's copy of the session would fall into either run by chance.
    start = time.process_time()
    async for _ in runner.run_async(user_id="user", session_id="long", new_message=types.UserContent(text)):
        pass
    return (time.process_time() - start) * 1_000


async def measure(events: int, turns: int) -> list[str]:
    rng = random.Random(1)
    with TemporaryDirectory() as folder:
        async with SqliteMemoryService(Path(folder) / "memory.db") as service:
            earlier = [Event(author="user", content=types.UserContent(sentence(rng))) for _ in range(200)]
            await service.add_events_to_memory(
                app_name=APP, user_id="user", session_id="earlier", events=earlier
            )
            plugin = MemoryPlugin(preload=True, raise_errors=True)
            runners = [await runner_with(events, service), await runner_with(events, service, plugin)]
            texts = [sentence(rng) for _ in range(WARM_UP_TURNS + turns)]
            pairs = [[await milliseconds_of_turn(runner, text) for runner in runners] for text in texts]
    without, with_plugin = map(median, zip(*pairs[WARM_UP_TURNS:], strict=True))
    return [f"{events:,}", f"{without:.1f}", f"{with_plugin:.1f}", f"{with_plugin / without:.2f}"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", nargs="+", type=int, default=[40, 400, 4_000])
    parser.add_argument("--turns", type=int, default=15, help="how many turns the median is taken of")
    arguments = parser.parse_args()
    logging.getLogger("google_adk").setLevel(logging.ERROR)  # It warns of each event by the other agent.
    print_table(
        "Processor time of a turn",
        ["Events", "Without the plugin, ms", "With it, ms", "Ratio"],
        [await measure(events, arguments.turns) for events in arguments.events],
    )


if __name__ == "__main__":
    asyncio.run(main())

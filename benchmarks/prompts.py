"""What `preload_memory` puts in the prompt of a real Runner, for each question and for small talk.

    python -m benchmarks.prompts everyday.json.gz

A file is in the form that docs/benchmarks.md gives. Each message opens a new session.

Shown        The share of questions with the whole text of an evidence turn in the prompt, or a sentence of it
             in the profile.
Stale alone  The share of changed facts whose old value is in the prompt without the new.
Characters   The length of the whole block, with its preface, tags and JSON.
"""

import argparse
import asyncio
import json
import logging
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from google.adk.agents import Agent
from google.adk.memory import BaseMemoryService
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import BaseTool
from google.genai import types
from rich.progress import track

from adk_memory_ext import SqliteMemoryService, preload_memory
from adk_memory_ext.adk.saving.companion import recorded
from adk_memory_ext.testing import FakeClock, ScriptedModel

from .conversations import Conversation, Question, load
from .report import PROGRESS, print_table
from .saved_embedder import SavedEmbedder
from .systems import APP, session_of

SMALL_TALK = ["hi", "Good morning!", "thanks", "thanks, that works", "ok", "bye", "¡Hola!", "danke", "谢谢"]


class Prompt(NamedTuple):
    """The block for one message, and the ids of the turns that it shows."""

    block: str
    ids: frozenset[str]


async def block_for(
    service: BaseMemoryService, user: str, text: str, tool: BaseTool = preload_memory
) -> tuple[str, list[dict[str, Any]]]:
    """What a message's prompt gains in a new session, and the records of that."""
    model = ScriptedModel()
    runner = Runner(
        app_name=APP,
        agent=Agent(name="assistant", model=model, tools=[tool]),
        session_service=InMemorySessionService(),
        memory_service=service,
        auto_create_session=True,
    )
    run = runner.run_async(user_id=user, session_id="new", new_message=types.UserContent(text))
    records = recorded([event async for event in run], "assistant")
    [request] = model.requests
    # ADK's own tool adds to the instruction, in some of its releases.
    added = (request.config.system_instruction or "").partition("\n\n")[2]
    block = (
        "".join(part.text for content in request.contents for part in content.parts).removesuffix(text)
        + added
    )
    return block, records


async def prompt_for(
    service: BaseMemoryService, conversation: Conversation, text: str, tool: BaseTool = preload_memory
) -> Prompt:
    block, records = await block_for(service, conversation.user, text, tool)
    if not records:
        return Prompt(block, frozenset())
    lines = [json.loads(line)["text"] for line in block.splitlines()[2:-1]]
    profile, hits = records[0]["profile_ids"], records[0]["ids"]
    turns = {turn.id: turn.text for turn in conversation.turns}
    whole = [id for id, line in zip(hits, lines[len(profile) :], strict=True) if turns[id].strip() in line]
    return Prompt(block, frozenset([*profile, *whole]))


async def measure(
    conversations: list[Conversation], embedder: SavedEmbedder | None, *, show_misses: bool
) -> list[str]:
    asked: list[tuple[Question, Prompt]] = []
    small_talk: list[Prompt] = []
    clock = FakeClock()
    with TemporaryDirectory() as folder:
        async with SqliteMemoryService(Path(folder) / "memory.db", clock=clock, embedder=embedder) as service:
            for conversation in track(conversations, "Asking", console=PROGRESS):
                clock.advance(datetime.fromtimestamp(conversation.asked_at, UTC) - clock())
                for name, turns in conversation.sessions.items():
                    await service.add_session_to_memory(session_of(conversation.user, name, turns))
                small_talk += [await prompt_for(service, conversation, text) for text in SMALL_TALK]
                for question in conversation.questions:
                    clock.advance(
                        datetime.fromtimestamp(question.asked_at or conversation.asked_at, UTC) - clock()
                    )
                    asked.append((question, await prompt_for(service, conversation, question.text)))
    for question, prompt in asked if show_misses else []:
        if not question.evidence & prompt.ids:
            print(f"\nMissed: {question.text}\n{prompt.block}")
    stale = [bool(q.stale & prompt.ids) and not q.evidence & prompt.ids for q, prompt in asked if q.stale]
    return [
        f"{mean(bool(question.evidence & prompt.ids) for question, prompt in asked):.2f}",
        f"{mean(stale):.2f}" if stale else "",
        f"{mean(len(prompt.block) for _, prompt in asked):,.0f}",
        f"{max(len(prompt.block) for prompt in small_talk):,}",
    ]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--systems", nargs="+", choices=["keyword", "local"], help="default: all installed")
    parser.add_argument("--vectors", type=Path, help="a file in which to keep embeddings between runs")
    parser.add_argument("--misses", action="store_true", help="print each prompt that lacks its evidence")
    arguments = parser.parse_args()
    logging.getLogger("google_adk").setLevel(
        logging.ERROR
    )  # It warns that the scripted model counts no tokens.
    systems = arguments.systems or ["keyword", *["local"] * bool(find_spec("fastembed"))]
    with SavedEmbedder(arguments.vectors) as embedder:
        for path in arguments.files:
            conversations = load(path)
            rows = [
                [
                    name,
                    *await measure(
                        conversations, embedder if name == "local" else None, show_misses=arguments.misses
                    ),
                ]
                for name in systems
            ]
            header = ["", "Shown", "Stale alone", "Mean characters for a question", "Most for small talk"]
            print_table(f"{path.name}: prompts", header, rows)


if __name__ == "__main__":
    asyncio.run(main())

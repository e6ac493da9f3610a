"""Evidence recall, beside ADK's two local services, plain BM25 and mem0.

    python -m benchmarks.recall longmemeval.json.gz everyday.json.gz locomo10.zip

A file is LoCoMo as published (the zip, or locomo10.json), or your own in the form that docs/benchmarks.md gives.
"""

import argparse
import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from google.adk import memory as adk
from rich.progress import track

from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.backends import CrossEncoderReranker

from .chart import chart_of
from .conversations import Conversation, load, title_of
from .report import PROGRESS, print_table
from .saved_embedder import SavedEmbedder
from .systems import APP, Bm25, Mem0, session_of

NAMES = {
    "adk-memory": "ADK in-memory",
    "adk-sqlite": "ADK SQLite",
    "bm25": "Plain BM25",
    "mem0": "mem0, vectors only",
    "keyword": "Ours, keyword",
    "local": 'Ours, `embedder="local"`',
    "rerank": "Ours, local and reranker",
}


class Answer(NamedTuple):
    category: str
    held_out: bool
    at_5: float
    at_10: float
    characters: int
    is_new_first: bool | None
    """For a changed fact, whether its new value was found, and above every old one."""


class Clock:
    """Stands at the time when the current conversation's questions are asked."""

    seconds = 0.0

    def __call__(self) -> datetime:
        return datetime.fromtimestamp(self.seconds, UTC)


def make(system: str, folder: Path, embedder: SavedEmbedder, clock: Clock) -> adk.BaseMemoryService:
    path = folder / "memory.db"
    return {
        "adk-memory": adk.InMemoryMemoryService,
        "adk-sqlite": lambda: adk.SqliteMemoryService(path, max_results=10),
        "bm25": Bm25,
        "mem0": lambda: Mem0(folder, embedder),
        "keyword": lambda: SqliteMemoryService(path, clock=clock),
        "local": lambda: SqliteMemoryService(path, clock=clock, embedder=embedder),
        "rerank": lambda: SqliteMemoryService(
            path, clock=clock, embedder=embedder, reranker=CrossEncoderReranker()
        ),
    }[system]()


async def answers_of(
    service: adk.BaseMemoryService, conversation: Conversation, clock: Clock
) -> list[Answer]:
    for name, turns in conversation.sessions.items():
        await service.add_session_to_memory(session_of(conversation.user, name, turns))
    if hasattr(service, "sweep"):
        await service.sweep()  # A save does not wait long for its vectors.
    answers = []
    for question in conversation.questions:
        clock.seconds = question.asked_at or conversation.asked_at
        response = await service.search_memory(app_name=APP, user_id=conversation.user, query=question.text)
        texts = [entry.content.parts[0].text for entry in response.memories]
        ids = [entry.custom_metadata.get("event_id", entry.id) for entry in response.memories]
        at_5, at_10 = (len(question.evidence.intersection(ids[:k])) / len(question.evidence) for k in (5, 10))
        first = next((each for each in ids[:10] if each in question.evidence | question.stale), None)
        is_new_first = first in question.evidence if question.stale else None
        size = sum(map(len, texts))
        answers.append(Answer(question.category, conversation.held_out, at_5, at_10, size, is_new_first))
    return answers


def report(title: str, results: dict[str, list[Answer]]) -> None:
    def recall(answers: Sequence[Answer]) -> str:
        return f"{mean(a.at_5 for a in answers):.3f} / {mean(a.at_10 for a in answers):.3f}"

    first = next(iter(results.values()))
    groups: dict[str, Callable[[Answer], bool]] = {"All": lambda _: True}
    if any(answer.held_out for answer in first):
        groups["Held out"] = lambda answer: answer.held_out
    if len(categories := sorted({answer.category for answer in first})) > 1:
        groups |= {name.capitalize(): lambda a, name=name: a.category == name for name in categories}
    print_table(
        f"{title}: recall@5 / recall@10",
        ["", *(f"{name} ({sum(map(has, first)):,})" for name, has in groups.items()), "Characters"],
        [
            [
                NAMES[system],
                *(recall(list(filter(has, answers))) for has in groups.values()),
                f"{mean(a.characters for a in answers):,.0f}",
            ]
            for system, answers in results.items()
        ],
    )


def summarise(every: dict[str, dict[str, list[Answer]]], systems: Sequence[str]) -> None:
    rows = [
        [title, *(f"{mean(a.at_10 for a in results[system]):.3f}" for system in systems)]
        for title, results in every.items()
    ]
    changes = [
        [a.is_new_first for results in every.values() for a in results[system] if a.is_new_first is not None]
        for system in systems
    ]
    if changes[0]:
        rows.append([f"New value first ({len(changes[0])})", *(f"{mean(each):.3f}" for each in changes)])
    print_table("Recall@10", ["", *(NAMES[system] for system in systems)], rows)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument(
        "--systems", nargs="+", choices=NAMES, help="default: all that are installed, but rerank"
    )
    parser.add_argument(
        "--five-categories", action="store_true", help="all of LoCoMo's, and no photo captions"
    )
    parser.add_argument("--vectors", type=Path, help="a file in which to keep embeddings between runs")
    parser.add_argument("--chart", type=Path, help="an SVG file in which to draw recall@10")
    arguments = parser.parse_args()
    every: dict[str, dict[str, list[Answer]]] = {}
    needs = {"mem0": ("mem0", "fastembed"), "local": ("fastembed",)}
    systems = arguments.systems or [
        s for s in NAMES if s != "rerank" and all(map(find_spec, needs.get(s, ())))
    ]
    if not arguments.systems and (left_out := [s for s in needs if s not in systems]):
        PROGRESS.print(f"Left out: {', '.join(left_out)}. They need: pip install fastembed mem0ai")
    with SavedEmbedder(arguments.vectors) as embedder:
        for path in arguments.files:
            conversations = load(path, five_categories=arguments.five_categories)
            results: dict[str, list[Answer]] = {system: [] for system in systems}
            for system in systems:
                with TemporaryDirectory() as folder:
                    clock = Clock()
                    service = make(system, Path(folder), embedder, clock)
                    for conversation in track(conversations, f"{path.name}, {system}", console=PROGRESS):
                        clock.seconds = conversation.asked_at
                        results[system] += await answers_of(service, conversation, clock)
                    if hasattr(service, "close"):
                        await service.close()
            report(path.name, results)
            every[title_of(path)] = results
    bars = {
        title: {NAMES[system]: mean(a.at_10 for a in answers) for system, answers in results.items()}
        for title, results in every.items()
    }
    summarise(every, systems)
    if arguments.chart:
        arguments.chart.write_text(
            chart_of("Share of the evidence found in the first 10 results", bars), encoding="utf-8"
        )


if __name__ == "__main__":
    asyncio.run(main())

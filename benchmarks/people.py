"""What reaches the prompt of a real Runner, on sentences that people wrote. Nothing is fitted on these.

    python -m benchmarks.people FOLDER

The folder has ikat, laps, requests, personas and commands, each as NAME.json.gz; docs/benchmarks.md gives their form.

Shown  The share of a question's `needs` that its prompt holds, in a new session.
Kept   A new user says one sentence. The share for which the profile is not empty.
"""

import argparse
import asyncio
import gzip
import json
import logging
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from google.adk.tools import preload_memory as adk_preload
from rich.progress import track

from adk_memory_ext import InMemoryMemoryService, preload_memory

from .chart import chart_of
from .conversations import Conversation, Turn, load
from .prompts import prompt_for
from .recall import NAMES, Clock, make
from .report import PROGRESS, print_table
from .saved_embedder import SavedEmbedder
from .systems import APP, session_of

FACTS = [
    "My name is Ines.",
    "I live in Porto.",
    "I work as a surveyor.",
    "I'm allergic to walnuts.",
    "I take levothyroxine every morning.",
    "I have two daughters.",
]
SETS = {"iKAT": "iKAT", "allergies": "LAPS, allergies", "diet_requirements": "LAPS, diets"}


async def shown(
    system: str, sets: dict[str, list[Conversation]], embedder: SavedEmbedder, *, show_misses: bool
) -> tuple[dict[str, float], float]:
    """The share shown of each set, and the mean characters that a prompt of iKAT gains.

    Others' services get ADK's tool.
    """
    found, sizes, clock = defaultdict(list), [], Clock()
    tool = preload_memory if system in ("keyword", "local") else adk_preload
    for name, conversations in sets.items():
        with TemporaryDirectory() as folder:
            service = make(system, Path(folder), embedder, clock)
            for each in track(conversations, f"{name}, {system}", console=PROGRESS):
                clock.seconds = each.asked_at
                for session, turns in each.sessions.items():
                    await service.add_session_to_memory(session_of(each.user, session, turns))
                if system == "local":
                    await service.sweep()
                for question in each.questions:
                    clock.seconds = question.asked_at or each.asked_at
                    block = (await prompt_for(service, each, question.text, tool)).block
                    sizes += [len(block)] * (name == "iKAT")
                    for need in question.needs:
                        is_shown = any(
                            form.lower() in block.lower() for form in (need, json.dumps(need)[1:-1])
                        )
                        found[SETS.get(question.category, name)].append(is_shown)
                        if show_misses and not is_shown:
                            print(f"{name}, {each.user}: {need!r} for {question.text!r}")
            if hasattr(service, "close"):
                await service.close()
    return {title: mean(found[title]) for title in SETS.values()}, mean(sizes)


async def after_saying(texts: list[str]) -> tuple[list[str], list[str]]:
    """The profile of a new user who says each text in a session of its own, and what is stored."""
    service, now = InMemoryMemoryService(), datetime.now(UTC).timestamp()
    for at, text in enumerate(texts):
        turn = Turn(f"t{at}", "user", "user", now - 86_400 * (len(texts) - at), text)
        await service.add_session_to_memory(session_of("u", f"s{at}", [turn]))
    profile = await service.profile(app_name=APP, user_id="u")
    stored = await service.list_memories(app_name=APP, user_id="u")
    await service.close()
    return [entry.id for entry in profile], [entry.id for entry in stored]


async def report_requests(requests: list[str]) -> None:
    facts, last = {f"t{at}" for at in range(len(FACTS))}, f"t{len(FACTS)}"
    results = [await after_saying([*FACTS, each]) for each in track(requests, "Requests", console=PROGRESS)]
    print_table(
        f"{len(requests)} requests, each after six plain facts",
        ["Add a line", "Take a true line away", "Not stored, as private"],
        [
            [
                f"{mean(last in profile for profile, _ in results):.3f}",
                f"{mean(not facts.issubset(profile) for profile, _ in results):.3f}",
                sum(last not in stored for _, stored in results),
            ]
        ],
    )


async def report_kept(sets: dict[str, dict[str, list[str]]]) -> None:
    languages = list(dict.fromkeys(language for each in sets.values() for language in each))
    rows = []
    for name, sentences in sets.items():
        kept = {
            language: mean([bool((await after_saying([each]))[0]) for each in some])
            for language, some in track(sentences.items(), name, console=PROGRESS)
        }
        rows.append([name, *(f"{kept[each]:.2f}" if each in kept else "" for each in languages)])
    print_table("Kept", ["", *languages], rows)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", nargs="+", choices=NAMES, default=["adk-sqlite", "bm25", "keyword"])
    parser.add_argument("--vectors", type=Path, help="a file in which to keep embeddings between runs")
    parser.add_argument("--misses", action="store_true", help="print each need that is not shown")
    parser.add_argument(
        "--shown-only", action="store_true", help="leave out the requests, personas and commands"
    )
    parser.add_argument("--chart", type=Path, help="an SVG file in which to draw the share shown")
    arguments = parser.parse_args()
    logging.getLogger("google_adk").setLevel(
        logging.ERROR
    )  # It warns that the scripted model counts no tokens.

    def read(name: str) -> Any:
        return json.loads(gzip.decompress((arguments.folder / f"{name}.json.gz").read_bytes()))

    sets = {name: load(arguments.folder / f"{name.lower()}.json.gz") for name in ("iKAT", "LAPS")}
    with SavedEmbedder(arguments.vectors) as embedder:
        results = {
            NAMES[system]: await shown(system, sets, embedder, show_misses=arguments.misses)
            for system in arguments.systems
        }
    bars = {title: {name: shares[title] for name, (shares, _) in results.items()} for title in SETS.values()}
    rows = [[title, *(f"{share:.2f}" for share in shares.values())] for title, shares in bars.items()]
    print_table(
        "Shown",
        ["", *results],
        [*rows, ["Characters, iKAT", *(f"{size:,.0f}" for _, size in results.values())]],
    )
    if arguments.chart:
        title = "Share of the facts that a request needs which reach the prompt"
        arguments.chart.write_text(chart_of(title, bars), encoding="utf-8")
    if not arguments.shown_only:
        await report_requests(read("requests"))
        await report_kept({"Personas": read("personas"), "Commands": read("commands")})


if __name__ == "__main__":
    asyncio.run(main())

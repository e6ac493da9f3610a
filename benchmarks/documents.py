"""Times the load of a folder of made-up Markdown pages into SQLite, and the runs after it.

python -m benchmarks.documents [--pages 1000]
"""

import argparse
import asyncio
import random
import string
import tempfile
import time
from pathlib import Path

from adk_memory_ext import SharedScope, SqliteMemoryService


def page(number, words):
    """About 5 kB: front matter, five sections and a table."""
    draw = random.Random(number)

    def sentences(count):
        return " ".join(" ".join(draw.choices(words, k=12)).capitalize() + "." for _ in range(count))

    sections = [f"## {draw.choice(words)}\n\n{sentences(5)}\n\n{sentences(5)}" for _ in range(5)]
    rows = "\n".join(f"| {draw.choice(words)} | {row} |" for row in range(10))
    return "\n\n".join(
        [
            f"---\ntitle: Page {number}\n---",
            f"# Page {number}",
            *sections,
            f"| Part | Count |\n|---|---|\n{rows}",
        ]
    )


async def main(pages):
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 10))) for _ in range(20_000)]
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory, "pages")
        folder.mkdir()
        for number in range(pages):
            (folder / f"{number}.md").write_text(page(number, words))
        async with SqliteMemoryService(Path(directory, "memory.db")) as memory:

            async def load(name):
                start = time.perf_counter()
                report = await memory.load_documents(
                    app_name="app", user_id=SharedScope("help"), paths=[folder]
                )
                print(f"{name}: {time.perf_counter() - start:.1f} s, {report.sections} sections written")

            await load(f"First load of {pages} pages")
            await load("Nothing changed")
            (folder / "0.md").write_text(page(pages, words))
            await load("One page changed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1_000)
    asyncio.run(main(parser.parse_args().pages))

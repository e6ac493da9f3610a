"""Times each screen of `adk-memory ui` in Chromium, from opening its address until nothing is loading.

python -m benchmarks.inspector [--users 10000] [--memories 100000] [--records 10000] [--database URI]

A database that is given is filled only if it is empty, so it can be used again.
"""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

from more_itertools import chunked
from playwright.async_api import async_playwright

from adk_memory_ext import from_uri
from adk_memory_ext.testing.actors import User, entry, turn
from tests.web import chromium

from .report import PROGRESS, print_table

APP, USER = "benchmark", "large"
SESSION_TURNS = 20
SECONDS = 2 * 365 * 86_400
ROUNDS = 5
WORDS = [
    f"{a}{b}{c}" for a in ("ka", "lo", "mi", "ru", "te") for b in "bdfgklmnprstvz" for c in ("an", "ol", "ix")
]
SHOWN = "() => document.querySelector('main h1') && !document.querySelector('[aria-busy]')"


async def fill(service, users, memories, records):
    rng, start, large = random.Random(0), time.time() - SECONDS, User(service, USER, APP)
    for number, places in enumerate(chunked(range(memories - records), SESSION_TURNS)):
        texts = {at: f"I saw the {' '.join(rng.sample(WORDS, 10))} at place{at % 5_000}" for at in places}
        events = [
            turn(text, ("user", "agent")[at % 2], id=f"turn{at}", timestamp=start + SECONDS * at / memories)
            for at, text in texts.items()
        ]
        await large.save(*events, session=f"session{number}")
    for places in chunked(range(records), 1_000):
        trades = {at: {"symbol": rng.choice(WORDS), "amount": rng.randrange(10**6) / 100} for at in places}
        entries = [
            entry(
                f"Bought {trade['symbol']}",
                f"trade{at}",
                datetime.fromtimestamp(start + SECONDS * at / records, UTC).isoformat(),
                type="trade",
                value=json.dumps(trade),
            )
            for at, trade in trades.items()
        ]
        await large.add_memory(memories=entries)
    for number in range(users - 1):
        await User(service, f"user{number}", APP).save("I keep bees", "My name is Ann")


async def measure(address, memory_id):
    owner = {"app": APP, "user": USER}
    screens = {
        "Overview": ("", {}),
        "Overview, searched": ("", {"text": "user77"}),
        "A user": ("user", owner),
        "A user, filtered": ("user", owner | {"words": WORDS[0], "offset": 24}),
        "Ask": ("ask", owner | {"message": f"Where did I see the {WORDS[0]}?"}),
        "A memory": ("memory", owner | {"id": memory_id}),
        "Records": ("records", owner),
        "Forget": ("forget", owner),
        "Forget, with a preview": ("forget", owner | {"topic": "place77"}),
    }
    async with async_playwright() as playwright, await chromium.launch(playwright) as browser:
        page = await browser.new_page()
        await page.goto(f"{address}#/none")  # A browser's first page also starts its processes.
        for label, (screen, params) in screens.items():
            times = []
            for _ in range(ROUNDS):
                await page.goto("about:blank")
                started = time.perf_counter()
                await page.goto(f"{address}#/{screen}?{urlencode(params)}", wait_until="commit")
                await page.wait_for_function(SHOWN, timeout=120_000)
                times.append(time.perf_counter() - started)
                assert not await page.locator(".notice[role=alert]").count(), f"{label} shows an error"
            yield label, f"{times[0]:.2f} s", f"{statistics.median(times[1:]):.2f} s"


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--memories", type=int, default=100_000, help="of the one large user")
    parser.add_argument("--records", type=int, default=10_000, help="how many of those are records")
    parser.add_argument("--database")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = options.database or f"{folder}/memory.db"
        async with from_uri(database) as service:
            large = User(service, USER, APP)
            if not await large.list_memories(limit=1):
                with PROGRESS.status("Filling the database"):
                    await fill(service, options.users, options.memories, options.records)
            memory_id = "turn0" if options.records < options.memories else "trade0"
        command = [sys.executable, "-m", "adk_memory_ext.cli", "ui", database, "--port=0", "--no-open"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                rows = [row async for row in measure(server.stdout.readline().strip(), memory_id)]
            finally:
                server.terminate()
    title = f"{options.users:,} users, one with {options.memories:,} memories, {options.records:,} of them records"
    print_table(title, ["Screen", "First time", "Again (median)"], rows)


if __name__ == "__main__":
    asyncio.run(main())

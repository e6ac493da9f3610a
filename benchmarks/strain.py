"""What users wait while a database is down or locked, or another user is heavy. docs/benchmarks.md has the figures.

python -m benchmarks.strain
python -m benchmarks.strain --only outage --scale 0.2
"""

import asyncio
import logging
import random
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import click
from google.adk.agents import Agent
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from more_itertools import chunked

from adk_memory_ext import (
    InMemoryMemoryService,
    PostgresMemoryService,
    SqliteMemoryService,
    Verdict,
    preload_memory,
    redact_secrets,
    save_to_memory,
)
from adk_memory_ext.backends import SqliteStore
from adk_memory_ext.backends.stores.base import Selection, State
from adk_memory_ext.testing import FakeClock, ScriptedModel
from adk_memory_ext.testing.actors import User, content, entry
from benchmarks.limits import prose
from benchmarks.report import PROGRESS, print_table
from tests.backends.postgres.server import throwaway_server


async def seconds_of(call):
    """The time until a call ends, however it does."""
    start = time.perf_counter()
    await asyncio.gather(call, return_exceptions=True)
    return time.perf_counter() - start


async def slowest_during(load, call):
    """The longest that `call` takes, when it is made over and over until `load` is done."""
    load, slowest = asyncio.ensure_future(load), 0.0
    while not load.done():
        start = time.perf_counter()
        await call()
        slowest = max(slowest, time.perf_counter() - start)
    await load
    return slowest


async def fill(user, count, **metadata):
    for numbers in chunked(range(count), 5_000):
        await user.add_memory(memories=[entry(prose(120, n)) for n in numbers], custom_metadata=metadata)


async def bystander(service):
    """A function that writes and searches for another user."""
    bob = User(service, "bob")

    async def visit():
        await bob.add(f"my locker is {random.random()}")
        assert await bob.found("locker")
        await asyncio.sleep(0.005)

    await visit()
    return visit


async def cold_search(path, **options):
    async with SqliteMemoryService(path, **options) as service:
        return await seconds_of(User(service).found("w0001"))


# Each case yields what it measured, and the seconds.


async def outage(path, scale):
    timeout, turns = 10 * scale, round(150 * scale)
    with throwaway_server() as server:
        service = PostgresMemoryService(server.dsn, timeout=timedelta(seconds=timeout))
        model = ScriptedModel(replies=["Noted."] * (2 * turns + 1))
        agent = Agent(name="agent", model=model, tools=[preload_memory], after_agent_callback=save_to_memory)
        sessions = InMemorySessionService()
        runner = Runner(
            app_name="app",
            agent=agent,
            session_service=sessions,
            memory_service=service,
            auto_create_session=True,
        )

        async def say(user, text, after=0.0):
            await asyncio.sleep(after)
            start = time.perf_counter()
            async for _ in runner.run_async(user_id=user, session_id="s", new_message=content(text)):
                pass
            return start, time.perf_counter()

        await say("first", "I keep bees")
        server.crash()
        talk = asyncio.gather(*(say(f"user{n}", "I moved to Lima", n / 10) for n in range(turns)))
        await asyncio.sleep(turns / 10)
        await asyncio.to_thread(server.start)
        spans = await talk
        first_failure = min(end for _, end in spans)
        yield (
            f"PostgreSQL stopped under 10 turns a second, timeout {timeout:g} s: longest turn",
            max(end - start for start, end in spans),
        )
        yield (
            "The same: longest turn begun after the first failure",
            max(end - start for start, end in spans if start > first_failure),
        )
        for n in range(turns):
            await say(f"user{n}", "I keep bees")
            assert len(await User(service, f"user{n}").listed()) == 4
        await service.close()


async def locked(path, scale):
    visit = await bystander(InMemoryMemoryService())
    async with SqliteMemoryService(path, timeout=timedelta(seconds=2)) as service:
        await User(service).add("first")
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            writes = asyncio.gather(*(seconds_of(User(service, f"user{n}").add("new")) for n in range(320)))
            beside = await slowest_during(writes, visit)
    yield "320 writes to a locked SQLite file, timeout 2 s: longest write", max(await writes)
    yield "The same: a write and a search of a healthy service", beside


async def cold(path, scale):
    async with SqliteMemoryService(path) as service:
        await fill(ann := User(service), count := round(100_000 * scale))
        visit = await bystander(service)
        searches = asyncio.gather(*(ann.found("w0001") for _ in range(40)))
        yield (
            f"Another user, while 40 searches wait for {count:,} memories to load",
            await slowest_during(searches, visit),
        )


async def policy(path, scale):
    def slow(memory):
        time.sleep(scale * memory.text.startswith("slow"))
        return Verdict.accept()

    async with SqliteMemoryService(path, write_policy=slow) as service:
        visit = await bystander(service)
        writes = asyncio.gather(*(User(service).add(f"slow {n}") for n in range(128)))
        yield "Another user, while 128 writes wait for a slow policy", await slowest_during(writes, visit)


async def csv(path, scale):
    chance = random.Random(1)
    table = "\n".join(f"{n},{chance.getrandbits(32):x},{chance.random():.4f}" for n in range(450_000))
    table = table[: round(9_900_000 * scale)]
    async with SqliteMemoryService(path, timeout=timedelta(seconds=2)) as service:
        visit = await bystander(service)
        yield (
            f"Another user, while {len(table) / 1e6:.1f} MB of CSV is saved",
            await slowest_during(User(service).save(table), visit),
        )


async def redaction(path, scale):
    text = prose(round(9_900_000 * scale))
    await User(service := InMemoryMemoryService(write_policy=redact_secrets)).add("first")
    yield (
        f"The event loop, while {len(text) / 1e6:.1f} MB is redacted and stored",
        await slowest_during(User(service).add(text), lambda: asyncio.sleep(0.001)),
    )


async def churn(path, scale):
    clock, expired = FakeClock(), round(100_000 * scale)
    async with SqliteMemoryService(path, clock=clock) as service:
        await fill(ann := User(service), 1_200)
        yield "A cold search of 1,200 memories", min([await cold_search(path, clock=clock) for _ in range(5)])
        for numbers in chunked(range(expired), 5_000):
            await ann.add_memory(
                memories=[entry(f"brief {n}") for n in numbers], custom_metadata={"ttl": "1h"}
            )
            clock.advance(timedelta(days=1))
            await service.sweep()
    yield (
        f"The same, after {expired:,} others have expired",
        min([await cold_search(path, clock=clock) for _ in range(5)]),
    )


async def upgrade(path, scale):
    for count in (1_000, round(100_000 * scale)):
        file = path.with_name(f"{count}.db")
        async with SqliteMemoryService(file) as service:
            await fill(User(service), count)
        with closing(SqliteStore(file)) as store, store.transaction(*store.scopes()) as transaction:
            rows = transaction.select(Selection(state=State.CURRENT))
            # Byte 59 holds the analyser's version.
            transaction.put(
                [row._replace(features=row.features[:59] + b"\0" + row.features[60:]) for row in rows]
            )
        yield f"The first search of {count:,} memories of an older analyser", await cold_search(file)


async def overview(path, scale):
    async with SqliteMemoryService(path) as service:
        for n in range(count := round(10_000 * scale)):
            await fill(User(service, f"user{n}"), 5)
        yield f"Listing {count:,} users with their counts", await seconds_of(service.overview())


CASES = {
    case.__name__: case for case in (outage, locked, cold, policy, csv, redaction, churn, upgrade, overview)
}


async def measure(names, scale):
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder, PROGRESS.status(name):
            rows += [
                (what, f"{seconds * 1_000:,.0f}")
                async for what, seconds in CASES[name](Path(folder, "memory.db"), scale)
            ]
    return rows


@click.command()
@click.option("--only", type=click.Choice(list(CASES)), multiple=True)
@click.option("--scale", default=1.0, help="Multiplies the sizes and the length of the outage.")
def main(only, scale):
    logging.disable(logging.ERROR)  # The outages are deliberate.
    print_table("Under strain", ["What", "ms"], asyncio.run(measure(only or CASES, scale)))


if __name__ == "__main__":
    main()

"""Whole turns on one PostgreSQL, by one worker process and by two, and what each turn asks of the database.

    python -m benchmarks.workers locomo10.zip

The file supplies natural sentences. docs/benchmarks.md has the method and the figures.
"""

import asyncio
import logging
import multiprocessing
import time
from pathlib import Path
from statistics import median

import click
from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types
from more_itertools import sliced

from adk_memory_ext import MemoryPlugin, PostgresMemoryService
from tests.backends.postgres.relay import Relay
from tests.backends.postgres.server import execute

from .report import print_table
from .scale import run, server
from .speed import Corpus
from .systems import APP
from .turn_cost import Instant

MEMORIES, TURNS, AT_ONCE = 100, 5, 4
STATEMENTS = "SELECT sum(calls)::float FROM pg_stat_statements"
BUSY_MILLISECONDS = "SELECT active_time FROM pg_stat_database WHERE datname = current_database()"
LOG_BYTES = "SELECT (pg_current_wal_insert_lsn() - '0/0')::float"
TABLE_BYTES = "SELECT pg_total_relation_size('adk_memory.amx_rows')"


def read(dsn, *statements):
    return [execute(dsn, statement)[0][0] for statement in statements]


async def fill(dsn, sessions):
    async with PostgresMemoryService(dsn) as service:
        for session in sessions:
            await service.add_session_to_memory(session)


async def talk(dsn, conversations, ready):
    """Returns the seconds and the processor's seconds that all took but the first, which warms the process up."""
    logging.getLogger("google_adk").setLevel(logging.ERROR)  # It warns that the model counts no tokens.
    plugin = MemoryPlugin(preload=True, raise_errors=True)
    app = App(name=APP, root_agent=Agent(name="assistant", model=Instant()), plugins=[plugin])
    async with PostgresMemoryService(dsn) as service:
        runner = Runner(app=app, session_service=InMemorySessionService(), memory_service=service)

        async def hold(waiting):
            for user, texts in waiting:
                session = await runner.session_service.create_session(app_name=APP, user_id=user)
                for message in map(types.UserContent, texts):
                    async for _ in runner.run_async(user_id=user, session_id=session.id, new_message=message):
                        pass

        await hold(conversations[:1])
        ready()
        start, cpu, waiting = time.perf_counter(), time.process_time(), iter(conversations[1:])
        await asyncio.gather(*(hold(waiting) for _ in range(AT_ONCE)))
        return time.perf_counter() - start, time.process_time() - cpu


def costs_of_turn(dsn, conversations):
    """Counted through a relay, which would slow a timed run."""
    before = []
    with Relay(dsn) as relay:

        def totals():
            traffic = [len(relay.requests), sum(map(len, relay.requests)), relay.answered]
            return [*traffic, *read(dsn, STATEMENTS, LOG_BYTES)]

        run(talk, relay.dsn, conversations, lambda: before.extend(totals()))
        names = ["Round trips", "Bytes sent", "Bytes received", "Statements", "Bytes of write-ahead log"]
        turns = TURNS * (len(conversations) - 1)
        return [[name, f"{(b - a) / turns:,.1f}"] for name, a, b in zip(names, before, totals(), strict=True)]


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--users", default=1_000)
@click.option("--conversations", default=50, help="By each worker, in each run.")
@click.option("--runs", default=3)
def main(file, users, conversations, runs):
    corpus, context = Corpus(file), multiprocessing.get_context("spawn")
    names = [f"user-{number}" for number in range(users)]

    def next_conversations():
        names[:] = names[conversations + 1 :] + names[: conversations + 1]
        return [(name, [turn.text for turn in corpus.turns(TURNS)]) for name in names[: conversations + 1]]

    with (
        server(shared_preload_libraries="pg_stat_statements") as postgres,
        postgres.database() as dsn,
        context.Manager() as manager,
        context.Pool(2) as pool,
    ):
        execute(dsn, "CREATE EXTENSION pg_stat_statements")
        sessions = [each for name in names for each in corpus.sessions(name, MEMORIES)]
        pool.starmap(run, [(fill, dsn, part) for part in sliced(sessions, 200)], 1)
        execute(dsn, "VACUUM ANALYZE")
        [size] = read(dsn, TABLE_BYTES)
        results = {1: [], 2: []}
        for workers in [*results] * runs:
            ready, [busy] = manager.Barrier(workers).wait, read(dsn, BUSY_MILLISECONDS)
            calls = [(talk, dsn, next_conversations(), ready) for _ in range(workers)]
            seconds, cpu = zip(*pool.starmap(run, calls, 1), strict=True)
            turns, busy = workers * conversations * TURNS, read(dsn, BUSY_MILLISECONDS)[0] - busy
            results[workers].append((turns / max(seconds), 1_000 * sum(cpu) / turns, busy / turns))
        print_table(
            f"{users:,} users of {MEMORIES} memories, at {size / users / MEMORIES:,.0f} bytes a memory",
            ["Workers", "Turns a second", "Worker's processor, ms a turn", "Database busy, ms a turn"],
            [
                [str(workers), *(f"{median(column):.1f}" for column in zip(*rows, strict=True))]
                for workers, rows in results.items()
            ],
        )
        print_table("Each turn", ["Measure", "Mean"], costs_of_turn(dsn, next_conversations()))


if __name__ == "__main__":
    main()

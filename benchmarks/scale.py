"""PostgreSQL at scale, on a throwaway server. docs/benchmarks.md has the method and the figures.

python -m benchmarks.scale users
python -m benchmarks.scale pgvector
"""

import asyncio
import multiprocessing
import time
from collections import defaultdict
from contextlib import closing
from functools import partial

import click
import numpy as np
from google.adk.events.event import Event
from google.genai import types

from adk_memory_ext import MemoryServiceError, PostgresMemoryService
from adk_memory_ext.backends import PgVectorStore
from tests.backends.postgres.relay import Relay
from tests.backends.postgres.server import ThrowawayServer, execute, find_binaries

APP = "scale"
SESSIONS, TURNS = 2, 50
WORDS = np.array([f"w{number}x" for number in range(20_000)])
ZIPF = np.cumsum(1 / np.arange(10, len(WORDS) + 10))


def server(**settings):
    if (binaries := find_binaries()) is None:
        raise click.ClickException("put PostgreSQL's binaries or micromamba on PATH")
    return ThrowawayServer(binaries, fsync="on", maintenance_work_mem="1GB", **settings)


def turns(user, session, count):
    """The same for a user in every database. Words follow Zipf's law."""
    random = np.random.default_rng([user, session])
    lines = WORDS[np.searchsorted(ZIPF, random.random((count, 20)) * ZIPF[-1])]
    return [
        Event(
            id=f"{session}-{number}",
            author=("user", "agent")[number % 2],
            timestamp=1.7e9 + session * 3600 + number,
            content=types.Content(
                role=("user", "model")[number % 2], parts=[types.Part(text=" ".join(line))]
            ),
        )
        for number, line in enumerate(lines)
    ]


def question(user, random):
    """Four words of one of the user's turns."""
    return " ".join(turns(user, 0, TURNS)[random.integers(TURNS)].content.parts[0].text.split()[:4])


async def save(service, user, session, events):
    await service.add_events_to_memory(
        app_name=APP, user_id=f"u{user}", events=events, session_id=f"s{session}"
    )


async def search(service, user, query):
    return await service.search(app_name=APP, user_id=f"u{user}", query=query)


async def fill(dsn, users):
    async with PostgresMemoryService(dsn) as service:
        for session in range(SESSIONS):
            for user in users:
                await save(service, user, session, turns(user, session, TURNS))


async def visit(databases, worker, visits, barrier):
    """Takes the databases in turn, so that both meet the same load on the machine."""
    random, times, saved, errors = np.random.default_rng(worker), defaultdict(list), [], 0
    # With a cache of one byte, every search loads its user's index.
    services = [
        (PostgresMemoryService(dsn), PostgresMemoryService(dsn, cache_bytes=1)) for dsn, _ in databases
    ]
    for pair in services:
        for service in pair:
            await search(service, 0, "opens connections")

    async def timed(name, call):
        start = time.perf_counter()
        result = await call
        times[name].append(time.perf_counter() - start)
        return result

    barrier.wait()
    for number in range(visits):
        for (dsn, users), (warm, cold) in zip(databases, services, strict=True):
            user, session = int(random.integers(users)), SESSIONS + worker * visits + number
            first, second, events = question(user, random), question(user, random), turns(user, session, 1)
            try:
                errors += not await timed(("First search for a user", users), search(cold, user, first))
                await search(warm, user, first)
                errors += not await timed(("Warm search", users), search(warm, user, second))
                await timed(("Save one turn", users), save(warm, user, session, events))
                saved.append((dsn, user, events[0].content.parts[0].text))
            except MemoryServiceError:
                errors += 1
    return dict(times), saved, errors


def run(function, *arguments):
    return asyncio.run(function(*arguments))


async def count_lost(dsn, users, saved):
    """Acknowledged writes that a new replica cannot find, plus any gap in the total."""
    saved = [(user, text) for where, user, text in saved if where == dsn]
    async with PostgresMemoryService(dsn) as service:
        lost = 0
        for user, text in saved:
            lost += text not in [
                hit.memory.content.parts[0].text for hit in await search(service, user, text)
            ]
    [(held,)] = execute(dsn, "SELECT count(*) FROM adk_memory.amx_rows WHERE state = 0")
    return lost + abs(users * SESSIONS * TURNS + len(saved) - held)


async def count_round_trips(dsn):
    query = question(0, np.random.default_rng(0))
    with Relay(dsn) as relay:
        async with PostgresMemoryService(relay.dsn) as service:
            await search(service, 0, query)
            relay.requests.clear()
            await search(service, 0, query)
            return len(relay.requests)


def milliseconds(seconds):
    return "{:.1f} / {:.1f}".format(*np.percentile(seconds, [50, 95]) * 1000)


@click.group()
def main():
    pass


@main.command("users")
@click.option("--users", default=10_000, type=click.IntRange(200), help="Each has 100 memories.")
@click.option("--processes", default=4)
@click.option("--visits", default=250, help="By each process, to each database.")
def many_users(users, processes, visits):
    """Compares a user's calls in a large database with those in one a hundredth of its size."""
    sizes, context = (users // 100, users), multiprocessing.get_context("spawn")
    with (
        server() as postgres,
        postgres.database() as small,
        postgres.database() as large,
        context.Manager() as manager,
        context.Pool(processes) as pool,
    ):
        databases = list(zip((small, large), sizes, strict=True))
        for dsn, count in databases:
            start = time.perf_counter()
            pool.starmap(run, [(fill, dsn, range(worker, count, processes)) for worker in range(processes)])
            [(size,)] = execute(dsn, "SELECT pg_size_pretty(pg_total_relation_size('adk_memory.amx_rows'))")
            print(
                f"{count * SESSIONS * TURNS:,} memories saved in {time.perf_counter() - start:.0f} s, {size}"
            )
            execute(dsn, "VACUUM ANALYZE")
        barrier = manager.Barrier(processes)
        results = pool.starmap(
            run, [(visit, databases, worker, visits, barrier) for worker in range(processes)], 1
        )
        print(f"\n| Median / p95, ms | {sizes[0]:,} users | {sizes[1]:,} users | Ratio |")
        print("|---|---|---|---|")
        for name in dict.fromkeys(name for name, _ in results[0][0]):
            few, many = ([each for times, _, _ in results for each in times[name, size]] for size in sizes)
            ratio = np.median(many) / np.median(few)
            print(f"| {name} | {milliseconds(few)} | {milliseconds(many)} | {ratio:.2f} |")
        saved = [write for _, writes, _ in results for write in writes]
        errors = sum(errors for _, _, errors in results)
        lost = sum(run(count_lost, dsn, count, saved) for dsn, count in databases)
        print(f"\n{errors} errors, {lost} of {len(saved):,} writes lost")
        print(f"{run(count_round_trips, large)} round trips in a warm search")
    if errors or lost:
        raise SystemExit(1)


def clustered(count, dimensions):
    """Unit vectors around 1,000 topics in 48 hidden dimensions, with a little noise in all the others."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(1000, 48))[random.integers(1000, size=count)] + random.normal(
        size=(count, 48)
    )
    rows = hidden @ random.normal(size=(48, dimensions)) + 3 * random.normal(size=(count, dimensions))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def nearest(matrix, query):
    similarities = matrix @ query
    best = np.argpartition(-similarities, 99)[:100]
    return best[np.argsort(-similarities[best])]


def time_each(function, items):
    results, seconds = [], []
    for item in items:
        start = time.perf_counter()
        results.append(function(item))
        seconds.append(time.perf_counter() - start)
    return results, milliseconds(seconds)


@main.command("pgvector")
@click.option("--vectors", default=100_000)
@click.option("--dimensions", default=384)
@click.option("--queries", default=200)
def one_large_scope(vectors, dimensions, queries):
    """Compares pgvector with exact search, in one large scope and in a small one beside it."""
    rows, beside, asked = np.split(clustered(vectors + 100 + queries, dimensions), [vectors, vectors + 100])
    large, small, other = "a" * 32, "b" * 32, "c" * 32
    with server() as postgres, closing(PgVectorStore(postgres.dsn)) as store:
        store.upsert(small, {key: row[None] for key, row in enumerate(beside)})
        # Building the graph afterwards is several times quicker than growing it.
        index = f"adk_memory.amx_vectors_hnsw_{dimensions}"
        [(definition,)] = postgres.execute(f"SELECT pg_get_indexdef('{index}'::regclass)")
        postgres.execute(f"DROP INDEX {index}")
        store.upsert(large, {key: row[None] for key, row in enumerate(rows)})
        postgres.execute(definition)
        postgres.execute("VACUUM ANALYZE")
        print("| Scope | pgvector, median / p95, ms | Recall@10 | Recall@100 | Exact, in process, ms |")
        print("|---|---|---|---|---|")
        for scope, matrix in (large, rows), (small, beside):
            found, remote = time_each(partial(store.query, scope, limit=100), asked)
            best, local = time_each(partial(nearest, matrix), asked)
            recall = [
                [
                    len({match.key for match in matches[:depth]} & set(keys[:depth])) / depth
                    for depth in (10, 100)
                ]
                for matches, keys in zip(found, best, strict=True)
            ]
            at_10, at_100 = np.mean(recall, axis=0)
            print(f"| {len(matrix):,} | {remote} | {at_10:.3f} | {at_100:.3f} | {local} |")
        _, adding = time_each(lambda key: store.upsert(other, {key: asked[key][None]}), range(queries))
        print(f"\nAdding one vector: {adding} ms")


if __name__ == "__main__":
    main()

"""How time and memory grow when one thing is made ten times larger. docs/benchmarks.md has the method.

python -m benchmarks.limits
python -m benchmarks.limits --store memory --only erase
"""

import asyncio
import gc
import random
import tempfile
import time
import tracemalloc
from datetime import timedelta
from pathlib import Path

import click

from adk_memory_ext import InMemoryMemoryService, SqliteMemoryService
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, entry, rewind, turn

REPEATS = 3


def prose(chars, seed=0):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(5_000):04}" for _ in range(chars // 6))


async def fill(ann, count, **metadata):
    await ann.add_memory(memories=[entry(prose(120, n)) for n in range(count)], custom_metadata=metadata)


# Each case prepares a new service, and returns the work to measure.


async def one_entry(ann, size, clock):
    text = prose(size)

    async def work():
        await ann.add(text)
        assert await ann.found(text[-5:])

    return work


async def one_batch(ann, size, clock):
    events = [turn(prose(120, n)) for n in range(size)]
    return lambda: ann.save(*events)


async def metadata(ann, size, clock):
    memories = [entry(f"note {n}", **{f"key{k:04}": k for k in range(size // 15)}) for n in range(20)]
    return lambda: ann.add_memory(memories=memories)


async def query(ann, size, clock):
    await fill(ann, 2_000)
    await ann.found("w0001")
    text = prose(size)
    return lambda: ann.found(text)


async def versions(ann, size, clock):
    async def work():
        for n in range(size):
            await ann.add(f"value {n}", key="city", ttl="30d")
            clock.advance(timedelta(seconds=1))
        [head] = await ann.list_memories()
        assert len((await ann.explain(memory_id=head.id)).versions) == size
        await ann.delete_memory(memory_id=head.id)

    return work


async def rewinds(ann, size, clock):
    events = []
    for n in range(size):
        events += [turn(f"kept {n}"), lost := turn(f"taken back {n}"), rewind(lost)]
    await ann.save(*(event for event in events if event.content))
    return lambda: ann.save(*events)


async def listing(ann, size, clock):
    await fill(ann, size)
    return ann.list_memories


async def paging(ann, size, clock):
    await fill(ann, size)

    async def work():
        page = await ann.list_memories(limit=200)
        while page:
            page = await ann.list_memories(limit=200, after=page[-1].id)

    return work


async def erase(ann, size, clock):
    await fill(ann, size)
    return ann.erase


async def sweep(ann, size, clock):
    await fill(ann, size, ttl="1s")
    clock.advance(timedelta(seconds=2))
    return ann.service.sweep


CASES = {
    one_entry: ("Store and find one entry", "characters", 500_000),
    one_batch: ("Save one batch", "events", 2_000),
    metadata: ("Store 20 entries with metadata", "bytes each", 6_000),
    query: ("Search 2,000 memories", "characters of query", 400),
    versions: ("Write, explain and delete one key", "versions", 100),
    rewinds: ("Save a session", "new rewinds", 500),
    listing: ("List in one call", "memories", 2_000),
    paging: ("List in pages of 200", "memories", 2_000),
    erase: ("Erase a user", "memories", 2_000),
    sweep: ("Sweep", "expired memories", 2_000),
}


async def run_once(store, case, size, *, traced):
    """The processor seconds that a case takes or, if `traced`, the most bytes that it holds."""
    clock = FakeClock()
    with tempfile.TemporaryDirectory() as folder:
        async with (
            SqliteMemoryService(Path(folder, "memory.db"), clock=clock)
            if store == "sqlite"
            else InMemoryMemoryService(clock=clock)
        ) as service:
            await service.stats()
            work = await case(User(service), size, clock)
            gc.disable()  # As in `timeit`: a full collection would fall on one size and not on the other.
            if traced:
                tracemalloc.start()
            start = time.process_time()
            await work()
            result = tracemalloc.get_traced_memory()[1] if traced else time.process_time() - start
            tracemalloc.stop()
            gc.enable()
    return result


def measure(store, case, size):
    seconds = min(asyncio.run(run_once(store, case, size, traced=False)) for _ in range(REPEATS))
    return seconds * 1e3, asyncio.run(run_once(store, case, size, traced=True)) / 1e6


@click.command()
@click.option("--store", type=click.Choice(["sqlite", "memory"]), default="sqlite")
@click.option("--only", type=click.Choice([case.__name__ for case in CASES]), multiple=True)
def main(store, only):
    click.echo("| Work | Size | Time, ms | At ten times | Memory, MB | At ten times |")
    click.echo("|---|---|--:|--:|--:|--:|")
    for case, (name, unit, size) in CASES.items():
        if not only or case.__name__ in only:
            (ms, mb), (more_ms, more_mb) = measure(store, case, size), measure(store, case, 10 * size)
            click.echo(
                f"| {name} | {size:,} {unit} | {ms:,.1f} | ×{more_ms / ms:.1f} | {mb:.1f} | ×{more_mb / mb:.1f} |"
            )


if __name__ == "__main__":
    main()

"""Speed and memory, beside ADK's two local services and mem0.

    python -m benchmarks.speed locomo10.zip

The file supplies natural sentences and questions. Every stored text is distinct, and no query is repeated.
"""

import argparse
import asyncio
import gc
import multiprocessing
import random
import re
import time
import tracemalloc
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import count, cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np
from google.adk import memory as adk
from google.adk.sessions.session import Session
from rich.progress import track

from adk_memory_ext import InMemoryMemoryService, MemoryService, SqliteMemoryService
from adk_memory_ext.backends import Embedder, LocalEmbedder

from .conversations import Turn, load
from .report import PROGRESS, print_table
from .systems import APP, Mem0, event_of, session_of

SESSION_TURNS = 50
SERVICES = {"adk": lambda path: adk.SqliteMemoryService(path, max_results=10), "ours": SqliteMemoryService}
Times = dict[str, list[float]]


class Corpus:
    """Endless distinct turns, each three sentences drawn from the file, and its questions in a fixed order."""

    def __init__(self, path: Path) -> None:
        conversations = load(path)
        self._random = random.Random(0)
        texts = [turn.text for each in conversations for turn in each.turns]
        self._sentences = [part[:300] for text in texts for part in re.split(r"(?<=[.!?]) ", text) if part]
        questions = sorted({question.text for each in conversations for question in each.questions})
        self.questions = cycle(self._random.sample(questions, len(questions)))
        self._turns = self._distinct_turns()

    def turns(self, number: int) -> list[Turn]:
        return list(islice(self._turns, number))

    def sessions(self, user: str, turns: int) -> Iterator[Session]:
        for start in range(0, turns, SESSION_TURNS):
            some = self.turns(min(SESSION_TURNS, turns - start))
            yield session_of(user, f"session-{some[0].id}", some)

    def _distinct_turns(self) -> Iterator[Turn]:
        seen = set()
        for number in count():
            text = " ".join(self._random.choices(self._sentences, k=3))
            text += f" ({number})" if hash(text) in seen else ""
            seen.add(hash(text))
            author, role = ("assistant", "model") if number % 2 else ("user", "user")
            yield Turn(f"event-{number}", author, role, 1_650_000_000 + 600 * number, text)


class RandomEmbedder(Embedder):
    """Vectors of MiniLM's size at no cost, for timing the search apart from the model."""

    name = "random"
    batch_size = 256

    async def embed_documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [
            np.random.default_rng(crc32(text.encode())).standard_normal(384, np.float32) for text in texts
        ]


async def timed(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


def search(service: adk.BaseMemoryService, query: str, user: str = "user") -> Awaitable[object]:
    return service.search_memory(app_name=APP, user_id=user, query=query)


async def saved_in_full(service: adk.BaseMemoryService, session: Session) -> None:
    """A save waits only briefly for its vectors, so the rest are waited for here."""
    await service.add_session_to_memory(session)
    if isinstance(service, MemoryService):
        await service.sweep()


async def searches(services: dict[str, adk.BaseMemoryService], corpus: Corpus, rounds: int) -> Times:
    """Each service gets the same questions, 20 at a time in turn, so that a busy machine slows all alike."""
    times: Times = {name: [] for name in services}
    for service in services.values():
        await search(service, next(corpus.questions))
    for _ in range(rounds):
        questions = list(islice(corpus.questions, 20))
        for name, service in services.items():
            times[name] += [await timed(search(service, question)) for question in questions]
    return times


async def first_search(name: str, path: Path, query: str) -> float:
    service = SERVICES[name](path)
    try:
        return await timed(search(service, query))
    finally:
        await service.close()


def first_of_process(name: str, path: Path, query: str) -> float:
    """Runs in a new process, once the imports are done."""
    return asyncio.run(first_search(name, path, query))


def in_new_processes(function: Callable[..., float], calls: Sequence[tuple[object, ...]]) -> list[float]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.systems"])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        return [pool.submit(function, *arguments).result() for arguments in calls]


async def longest_stall(work: Awaitable[object]) -> float:
    """The longest that a task which wants the event loop every millisecond is kept waiting."""
    task, longest = asyncio.ensure_future(work), 0.0
    while not task.done():
        longest = max(longest, await timed(asyncio.sleep(0.001)) - 0.001)
    await task
    return longest


async def held_bytes(work: Callable[[], Awaitable[object]]) -> tuple[int, int]:
    """What the work leaves allocated, and its peak, as Python and NumPy report them."""
    tracemalloc.start()
    await work()
    gc.collect()
    sizes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return sizes


def milliseconds(times: Sequence[float]) -> str:
    p50, p95 = np.percentile(times, [50, 95]) * 1_000
    return " / ".join(f"{value:,.{2 if p50 < 10 else 0}f}" for value in (p50, p95))


class Benchmark:
    def __init__(self, corpus: Corpus, folder: Path, sizes: Sequence[int], users: int) -> None:
        self.corpus, self.folder, self.sizes, self.users = corpus, folder, sizes, users
        self.compared: list[list[str]] = []
        self.others: list[list[str]] = []
        self.limits: list[list[str]] = []

    def compare(self, work: str, times: Times) -> None:
        ratio = np.median(times["adk"]) / np.median(times["ours"])
        verdict = f"{ratio:.1f}× faster" if ratio >= 1 else f"{1 / ratio:.1f}× slower"
        self.compared.append([work, milliseconds(times["adk"]), milliseconds(times["ours"]), verdict])

    def path(self, name: str, label: object) -> Path:
        return self.folder / f"{name}-{label}.db"

    @asynccontextmanager
    async def both(self, label: object):
        services = {name: make(self.path(name, label)) for name, make in SERVICES.items()}
        yield services
        for service in services.values():
            await service.close()

    async def one_user(self, size: int) -> None:
        async with self.both(size) as services:
            saves: Times = {name: [] for name in services}
            for session in self.corpus.sessions("user", size):
                for name, service in services.items():
                    saves[name].append(await timed(service.add_session_to_memory(session)))
            warm = await searches(services, self.corpus, 15)
            self.compare(f"Search, {size:,} memories", warm)
            if size == self.sizes[-1]:
                await self.profiles(services["ours"], size)
                self.compare(f"Search straight after a write, {size:,}", await self.after_writes(services))
                rates = ", ".join(f"{size / sum(saves[name]):,.0f}" for name in services)
                self.compare(f"Save a new session of {SESSION_TURNS} turns ({rates} events/s)", saves)
        if size > self.sizes[0]:
            queries = list(islice(self.corpus.questions, 9))
            new: Times = {name: [] for name in SERVICES}
            for query, name in product(queries, SERVICES):
                new[name].append(await first_search(name, self.path(name, size), query))
            self.compare(f"A new service's first search, {size:,}", new)
            cold = {
                name: in_new_processes(first_of_process, [(name, self.path(name, size), q) for q in queries])
                for name in SERVICES
            }
            self.compare(f"A new process's first search, {size:,}", cold)

    async def after_writes(self, services: dict[str, adk.BaseMemoryService]) -> Times:
        times: Times = {name: [] for name in services}
        work = list(zip(self.corpus.turns(100), self.corpus.questions, strict=False))
        for name, service in services.items():
            for turn, question in work:
                await service.add_events_to_memory(
                    app_name=APP, user_id="user", events=[event_of(turn)], session_id="latest"
                )
                times[name].append(await timed(search(service, question)))
        return times

    async def profiles(self, service: SqliteMemoryService, size: int) -> None:
        """A turn also searches, which takes in the write. What is timed is what the profile adds to that."""
        turns = self.corpus.turns(100)
        news = [replace(turn, text=f"I am {20 + n} years old.") for n, turn in enumerate(turns[:50:2])]
        for label, written in (
            ("", []),
            (" after a write", turns[50:]),
            (" after a write that changes it", news),
        ):
            times = []
            for turn in written or [None] * 50:
                if turn:
                    await service.add_events_to_memory(
                        app_name=APP, user_id="user", events=[event_of(turn)], session_id="profile"
                    )
                await search(service, next(self.corpus.questions))
                times.append(await timed(service.profile(app_name=APP, user_id="user")))
            self.limits.append([f"Profile of {size:,}{label}", f"{milliseconds(times)} ms"])

    async def many_users(self) -> None:
        users = [f"user-{number}" for number in range(self.users // 10)]
        async with self.both("users") as services:
            for user in users:
                session = session_of(user, "session", self.corpus.turns(100))
                for service in services.values():
                    await service.add_session_to_memory(session)
            work = list(zip(users[:: max(len(users) // 200, 1)], self.corpus.questions, strict=False))
            times = {
                name: [await timed(search(service, query, user)) for user, query in work]
                for name, service in services.items()
            }
        self.compare(f"A 100-memory user's first search, among {len(users):,} users", times)

    async def saving(self) -> None:
        async with self.both("saving") as services:
            again: Times = {name: [] for name in services}
            turns = self.corpus.turns(2_015)
            for name, service in services.items():
                session = session_of("user", "long", turns[:1_985])
                await service.add_session_to_memory(session)
                for turn in turns[1_985:]:
                    session.events.append(event_of(turn))
                    again[name].append(await timed(service.add_session_to_memory(session)))
            self.compare("Save the session again at turn 2,000", again)
            bulk: Times = {name: [] for name in services}
            for number in range(5):
                session = session_of(f"bulk-{number}", "bulk", self.corpus.turns(5_000))
                for name, service in services.items():
                    bulk[name].append(await timed(service.add_session_to_memory(session)))
            rates = ", ".join(f"{5_000 / np.median(bulk[name]):,.0f}" for name in services)
            self.compare(f"Ingest 5,000 events in one call ({rates} events/s)", bulk)
            session = session_of("stall", "bulk", self.corpus.turns(5_000))
            stall = await longest_stall(services["ours"].add_session_to_memory(session))
            self.limits.append(
                ["Longest event-loop stall, ingesting 5,000 events", f"{stall * 1_000:.0f} ms"]
            )

    async def other_systems(self) -> None:
        size = self.sizes[0]
        services = {"ADK in-memory": adk.InMemoryMemoryService(), "Ours, in-memory": InMemoryMemoryService()}
        if find_spec("fastembed"):
            services['Ours, SQLite, `embedder="local"`'] = SqliteMemoryService(
                self.path("local", size), embedder="local"
            )
            if find_spec("mem0"):
                services["mem0, the same embedder"] = Mem0(self.folder, LocalEmbedder())
        sessions = list(self.corpus.sessions("user", size))
        saves = {
            name: [await timed(saved_in_full(service, each)) for each in sessions]
            for name, service in services.items()
        }
        for name, times in (await searches(services, self.corpus, 5)).items():
            self.others.append([name, milliseconds(times), f"{SESSION_TURNS / np.median(saves[name]):,.0f}"])

    async def large_user(self) -> None:
        size = self.sizes[-1]
        path, query = self.path("ours", size), next(self.corpus.questions)
        async with SqliteMemoryService(path) as service:
            stall = await longest_stall(search(service, query))
            self.limits.append(
                [f"Longest event-loop stall, first search of {size:,}", f"{stall * 1_000:.0f} ms"]
            )
        async with SqliteMemoryService(path, cache_bytes=100_000) as service:
            times = [await timed(search(service, query)) for query in islice(self.corpus.questions, 5)]
            self.limits.append([f"Search of {size:,} that do not fit the cache", f"{milliseconds(times)} ms"])
        for mode, embedder in (("Keyword", None), ("Hybrid", RandomEmbedder())):
            async with SqliteMemoryService(path, embedder=embedder) as service:
                if embedder:
                    await service.reindex()
                held, peak = await held_bytes(lambda: search(service, query))
                self.limits.append(
                    [
                        f"{mode} index of {size:,} (peak while loading)",
                        f"{held / 1e6:.0f} MB ({peak / 1e6:.0f} MB)",
                    ]
                )
                if embedder:
                    times = (await searches({mode: service}, self.corpus, 5))[mode]
                    self.limits.append(
                        [f"Hybrid search of {size:,}, without the model's time", f"{milliseconds(times)} ms"]
                    )

    async def cache_limit(self) -> None:
        limit, users = 16_000_000, [f"user-{number}" for number in range(self.users)]
        async with InMemoryMemoryService(cache_bytes=limit) as service:
            for user in users:
                await service.add_session_to_memory(session_of(user, "session", self.corpus.turns(5)))

            async def search_all() -> None:
                for user, query in zip(users, self.corpus.questions, strict=False):
                    await search(service, query, user)

            held, _ = await held_bytes(search_all)
        self.limits.append(
            [
                f"Held after searching {len(users):,} users, with `cache_bytes` of {limit / 1e6:.0f} MB",
                f"{held / 1e6:.1f} MB",
            ]
        )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--quick", action="store_true", help="a tenth of the largest sizes")
    arguments = parser.parse_args()
    sizes, users = ((1_000, 10_000), 1_000) if arguments.quick else ((1_000, 10_000, 100_000), 10_000)
    with TemporaryDirectory() as folder:
        run = Benchmark(Corpus(arguments.file), Path(folder), sizes, users)
        steps = [lambda size=size: run.one_user(size) for size in sizes]
        steps += [run.many_users, run.saving, run.other_systems, run.large_user, run.cache_limit]
        # A bar that redraws itself would compete with what is timed.
        for step in track(steps, "Measuring", console=PROGRESS, auto_refresh=False):
            await step()
    print_table(
        "SQLite, keyword mode: p50 / p95 in ms", ["Work", "ADK SQLite", "Ours", "Ours is"], run.compared
    )
    print_table(
        f"Other systems, {sizes[0]:,} memories",
        ["", "Search, p50 / p95 in ms", "Events saved a second"],
        run.others,
    )
    print_table("Memory and stalls", ["Measure", "Ours"], run.limits)


if __name__ == "__main__":
    asyncio.run(main())

"""Compares ADK's VertexAiRagMemoryService with this package's, on the loopback fake of the tests.

Run it from the repository's root: python -m benchmarks.vertex
It counts requests and memories, so its figures do not depend on the machine. It says nothing of Google's
latency or of its embeddings.
"""

import asyncio
import random
import warnings
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

from adk_memory_ext import VertexAiRagMemoryService
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, turn
from adk_memory_ext.vertex_rag.corpus import RateLimiter
from tests.vertex_rag.fake_rag import CORPUS, FakeRag, adk_service, crowd

TURNS = 30
USERS = 20
CROWD = 5_000
TOP_K = 10


@contextmanager
def adk(rag, clock):
    with adk_service(rag, similarity_top_k=TOP_K) as service:
        yield service


@contextmanager
def ours(rag, clock):
    # Time is simulated here, so real waits would only slow the count.
    with patch.object(RateLimiter, "wait"):
        yield VertexAiRagMemoryService(CORPUS, TOP_K, clock=clock, **rag.client_options())


async def found(user, query):
    try:
        return await user.found(query)
    except (AttributeError, TypeError):  # ADK's class, on an empty reply or a cut line.
        return []


def conversation():
    """Questions of 12 words and answers of 20 to 400, each with a word of its own at both ends."""
    chance = random.Random(0)
    for n in range(2 * TURNS):
        words = [f"w{chance.randrange(5_000)}" for _ in range(chance.randint(20, 400) if n % 2 else 12)]
        yield turn(" ".join([f"topic{n}x", *words, f"topic{n}x"]), "helper" if n % 2 else "user")


async def converse(make, *, others=0, flatten=False):
    """A search and a save at each turn, ten seconds apart. Then a new process looks for every event."""
    events, clock = list(conversation()), FakeClock()
    with FakeRag(bytes_per_token=4, flatten=flatten) as rag:
        crowd(rag, others, "note")
        with make(rag, clock) as service:
            for n in range(TURNS):
                await found(User(service), f"topic{2 * n}x")
                await User(service).save(*events[: 2 * n + 2])
                clock.advance(timedelta(seconds=10))
        figures = {"management": rag.management_calls / TURNS, "retrievals": rag.calls["retrieve"] / TURNS}
        if others:
            return figures
        bodies = "".join(file.body for file in rag.files.values())
        figures["copies"] = sum(bodies.count(f"topic{n}x") / 2 for n in range(len(events))) / len(events)
        figures["lost"] = 0
        with make(rag, clock) as service:
            for n in range(len(events)):
                word = f"topic{n}x"
                figures["lost"] += not any(word in text for text in await found(User(service), word))
    return figures


async def starved(make):
    """How many users miss their own memory, when other people's files are nearer to their query."""
    with FakeRag(bytes_per_token=4, flatten=False) as rag:
        with make(rag, FakeClock()) as service:
            for n in range(USERS):
                await User(service, f"person{n}").save(
                    "Last spring I bought a small red car from my neighbour"
                )
        crowd(rag, CROWD, "car")
        with make(rag, FakeClock()) as service:
            return sum([not await found(User(service, f"person{n}"), "automobile") for n in range(USERS)])


async def measure(make):
    alone, crowded, flat = (
        await converse(make),
        await converse(make, others=900),
        await converse(make, flatten=True),
    )
    return {
        "Data-management requests a turn, in an empty corpus": f"{alone['management']:.1f}",
        "The same, among 900 other files": f"{crowded['management']:.1f}",
        "Retrievals a turn": f"{alone['retrievals']:.1f}",
        "Stored copies of each event": f"{alone['copies']:.1f}",
        f"Events not found, of {2 * TURNS}": alone["lost"],
        "The same, if the server flattens newlines": flat["lost"],
        f"Users who get nothing among {CROWD:,} other files, of {USERS}": await starved(make),
    }


async def main():
    theirs, mine = await measure(adk), await measure(ours)
    print("| | ADK's class | This class |\n|---|---|---|")
    for row in mine:
        print(f"| {row} | {theirs[row]} | {mine[row]} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    asyncio.run(main())

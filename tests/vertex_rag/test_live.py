"""Checks a real corpus, if ADK_MEMORY_LIVE_RAG_CORPUS has its full name, with the default credentials.

It writes as a random user, whom it then erases. Each failure names an assumption of docs/vertex.md.
"""

import asyncio
import os
import uuid

import pytest

from adk_memory_ext import VertexAiRagMemoryService
from adk_memory_ext.testing.actors import User, turn

CORPUS = os.environ.get("ADK_MEMORY_LIVE_RAG_CORPUS")

pytestmark = pytest.mark.skipif(not CORPUS, reason="ADK_MEMORY_LIVE_RAG_CORPUS names no corpus")


@pytest.fixture
def loopback_only():
    """Takes the place of the guard that keeps other tests on this machine."""


async def test_a_real_corpus_stores_finds_and_forgets():
    await exercise(lambda: VertexAiRagMemoryService(CORPUS))


async def exercise(make_service):
    name = uuid.uuid4().hex

    def process():
        return User(make_service(), name, "adk-memory-ext-live-test")

    async def eventually(check):
        for _ in range(12):
            if await check(process()):
                return True
            await asyncio.sleep(10)
        return False

    story = "".join(f'Line {n}:  "台北" [1]\n' for n in range(600))
    car, long = turn("I bought a car"), turn(story)
    writer = process()

    async def has_record(user):
        return await user.listed(type="trade") == ["Traded: BUY NVDA"]

    async def has_story(user):
        return story in await user.listed()

    async def finds_car(user):
        return "I bought a car" in await user.found("automobile")

    async def is_empty(user):
        return not await user.listed()

    try:
        await writer.save(car)
        await writer.save(long, session="s2")
        await writer.add("Traded: BUY NVDA", "t1", type="trade", ttl="1h")
        assert await eventually(has_record), "a new file is listed under its whole name"
        assert await eventually(has_story), "a query by id returns every chunk, and chunks overlap"
        assert await eventually(finds_car), "a query finds by meaning"
        await writer.delete_memory(memory_id=car.id)
        assert not await finds_car(process()), "a deleted file is gone"
    finally:
        await writer.erase()
    assert await eventually(is_empty), "an erased user is gone"

"""Picks the memory service from the environment: RAG_CORPUS, else AGENT_ENGINE_ID, else SQLite."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model
from google.adk.memory import VertexAiMemoryBankService

from adk_memory_ext import SqliteMemoryService, VertexAiRagMemoryService
from any_backend.agent import app


def memory_service(folder):
    cloud = {"project": os.getenv("GOOGLE_CLOUD_PROJECT"), "location": os.getenv("GOOGLE_CLOUD_LOCATION")}
    if corpus := os.getenv("RAG_CORPUS"):
        return VertexAiRagMemoryService(corpus, **cloud)
    if engine := os.getenv("AGENT_ENGINE_ID"):
        return VertexAiMemoryBankService(agent_engine_id=engine, **cloud)
    return SqliteMemoryService(os.getenv("MEMORY_DB") or Path(folder, "memory.db"))


async def main():
    with tempfile.TemporaryDirectory() as folder:
        memory = memory_service(folder)
        print(f"Memory: {type(memory).__name__}")
        await converse(app, memory, "A first session", "alice", "Buy $1000 of NVDA.")
        await converse(app, memory, "A later session", "alice", "What did you recently trade?")
        if isinstance(memory, VertexAiMemoryBankService):
            # ADK sends turns to Memory Bank in background tasks, which would die with the event loop.
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        else:
            await memory.close()


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

"""Two customers share the help articles, and nothing else."""

import asyncio
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from console import converse, print_model

from adk_memory_ext import InMemoryMemoryService, MemoryFilter, SharedScope
from support_agent.agent import app

HELP = SharedScope("help")
ARTICLES = Path(__file__).parent / "help"


async def main():
    async with InMemoryMemoryService(shared=[HELP]) as memory:
        report = await memory.load_documents(app_name=app.name, user_id=HELP, paths=[ARTICLES])
        print(f"Loaded {report.sections} sections from {report.added} help articles")

        await converse(
            app, memory, "A first contact", "alice", "I have an X200 router. I prefer short answers."
        )
        print("\nDistilled from it")
        distilled = MemoryFilter(source="extraction")
        for fact in await memory.list_memories(app_name=app.name, user_id="alice", filter=distilled):
            print(f"  {fact.custom_metadata['kind']}: {fact.content.parts[0].text}")

        question = "How long do refunds take?"
        await converse(app, memory, "A later session gets the article and the preference", "alice", question)
        await converse(app, memory, "Another customer gets only the article", "bob", question)


if __name__ == "__main__":
    print_model()
    asyncio.run(main())

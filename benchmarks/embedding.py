"""How long the local model takes to ingest a file of conversations.

python -m benchmarks.embedding beam.json.gz --users 2
"""

import argparse
import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from adk_memory_ext import SqliteMemoryService

from .conversations import load
from .systems import APP, session_of


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--users", type=int, help="only the first so many")
    arguments = parser.parse_args()
    conversations = load(arguments.file)[: arguments.users]
    with TemporaryDirectory() as folder:
        async with SqliteMemoryService(Path(folder, "memory.db"), embedder="local") as service:
            await service.search_memory(app_name=APP, user_id="nobody", query="load the model")
            start, cpu_start = time.perf_counter(), time.process_time()
            for conversation in conversations:
                for name, turns in conversation.sessions.items():
                    await service.add_session_to_memory(session_of(conversation.user, name, turns))
            await service.sweep()
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    count = sum(len(conversation.turns) for conversation in conversations)
    print(
        f"{count:,} turns in {seconds:.1f} s: {count / seconds:.0f} a second, {count / cpu:.0f} a CPU second"
    )


if __name__ == "__main__":
    asyncio.run(main())

"""What release 1.1 was sent when it wrote the `*_1_1.*` fixtures, and the script that sent it.

It ran once, in a checkout of that release: `PYTHONPATH=. python PATH/write_1_1.py FOLDER`.
"""

import asyncio
import json
import subprocess
import sys
from contextlib import chdir
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from adk_memory_ext import (
    Extraction,
    Extractor,
    Fact,
    PostgresMemoryService,
    RecordType,
    SharedScope,
    SqliteMemoryService,
    VertexAiRagMemoryService,
)
from adk_memory_ext.testing import FakeClock, HashEmbedder
from adk_memory_ext.testing.actors import User, rewind, texts
from tests.adk.chat import Chat, agent
from tests.released.said import BEES, ERASED, LOCKER, LONG, MEAT, MOVE, REWOUND, TALK, old_turn

WRITTEN = datetime(2025, 5, 3, 15, tzinfo=UTC)
HELP = SharedScope("help")
KYOTO = old_turn(9, "春に京都へ行きます")
UNDO = rewind(REWOUND).model_copy(update={"id": "undo", "timestamp": REWOUND.timestamp + 0.5})
HANDBOOK = {
    "orders.md": "# Orders\n\n## Refunds\n\nRefunds take five days.\n\n## Parcels\n\nParcels leave on Mondays.\n",
    "hours.txt": "The warehouse closes at noon on Fridays.\n",
}


class Shop(BaseModel):
    town: str


class Purchase(BaseModel):
    item: str
    price: Decimal
    day: date
    shop: Shop


PURCHASES = RecordType("purchase", Purchase, text="Purchased a {item}", ttl="30d")
SMOKER, VEIL, BRUSH = (
    Purchase(item=item, price=Decimal(price), day=date(2025, 4, day), shop=Shop(town="Tromsø"))
    for item, price, day in [("smoker", "12.50", 2), ("veil", "120", 9), ("brush", "3", 20)]
)


class Facts(Extractor):
    async def extract(self, *, turns, known, summary):
        ids = {text: each.id for text, each in zip(texts(turns), turns, strict=True)}
        if BEES in ids:
            facts = [
                Fact(text="Is a beekeeper", source_ids=[ids[BEES]], importance=4, categories=["hobby"]),
                Fact(text="Lives in Oslo", source_ids=[ids[BEES]]),
                Fact(text="Is vegetarian", source_ids=[ids[MEAT]], kind="preference"),
            ]
            return Extraction(facts=facts, summary="They spoke of honey and of where to eat.")
        [oslo] = [each.id for each in known if texts([each]) == ["Lives in Oslo"]]
        return Extraction(facts=[Fact(text="Lives in Lima", source_ids=[MOVE.id], replaces=oslo)])


async def send_turns(service):
    await User(service).save(*TALK)
    await User(service).save(MOVE, REWOUND, UNDO, KYOTO, session="s2")
    await User(service).save(ERASED, session="s3")
    await User(service, "bob").save(ERASED)
    await User(service, "zoë").save(old_turn(10, "I play the cello"))


async def load_handbook(service):
    """Loads `handbook/` in the current folder, and makes it if need be."""
    if not Path("handbook").exists():
        Path("handbook").mkdir()
        for name, text in HANDBOOK.items():
            Path("handbook", name).write_text(text, encoding="utf-8")
    return await service.load_documents(app_name="app", user_id=HELP, paths=["handbook"])


async def write(service, clock):
    ann = User(service)
    await send_turns(service)
    await ann.delete_memory(memory_id=LOCKER.id)
    await ann.erase(session_id="s3")
    await User(service, "bob").erase()
    await ann.add(LONG, "rules", "2025-04-01T08:00:00Z", categories=["house"], ref={"a": [1, None, "ü"]})
    await ann.add("The door code is on the fridge", ttl="2d")
    await ann.add("Answers should be short", kind="preference", importance=5)
    await ann.add("The database is Redis", key="database", namespace="acme/shop")
    await ann.add("Drives a Saab", "car")
    await ann.add("Works as a nurse", key="job")
    await PURCHASES.record(service, SMOKER.model_copy(update={"price": Decimal(99)}), id="A-1", **ann.scope)
    await PURCHASES.record(service, BRUSH, id="A-3", **ann.scope)
    clock.advance(timedelta(minutes=1))
    await ann.add("Drives a Volvo", "car")
    await ann.add("Works as a pilot", key="job")
    await PURCHASES.record(service, SMOKER, id="A-1", **ann.scope)
    await PURCHASES.delete(service, "A-3", **ann.scope)

    async def record(callback_context):
        await PURCHASES.record(callback_context, VEIL, id="A-2", time="2025-04-09T10:00:00Z")

    await Chat(agent(name="buyer", before_agent_callback=record), service).say(
        "go", user="ann", session="desk"
    )
    with TemporaryDirectory() as folder, chdir(folder):
        await load_handbook(service)
    if hasattr(service, "supersede"):
        await ann.add("Owns a boat", "boat")
        await ann.tombstone(memory_id="boat", reason="disputed")
        await ann.add("Has a dog", "pet")
        await ann.supersede(memory_id="pet", text="Has two dogs", reason="a puppy came")
        await ann.distill(extractor=Facts(), session_id="s1")
        await ann.distill(extractor=Facts(), session_id="s2")
    await service.sweep()


async def listings(service):
    """Every field of each live memory, by user."""
    users = {"ann": "ann", "bob": "bob", "zoë": "zoë", "help": HELP}
    return {
        name: [
            each.model_dump(mode="json", exclude_none=True)
            for each in await User(service, user).list_memories()
        ]
        for name, user in users.items()
    }


async def main(folder):
    from tests.backends.postgres.server import throwaway_server
    from tests.vertex_rag.fake_rag import CORPUS, FakeRag

    listed = {}

    async def fill(name, kind, *arguments, **options):
        clock = FakeClock(WRITTEN)
        async with kind(*arguments, clock=clock, **options) as service:
            await write(service, clock)
            listed[name] = await listings(service)
            if name == "plain_1_1.db":
                await service.export_memories(folder / "export_1_1.jsonl")

    await fill("plain_1_1.db", SqliteMemoryService, folder / "plain_1_1.db")
    await fill("embedded_1_1.db", SqliteMemoryService, folder / "embedded_1_1.db", embedder=HashEmbedder())
    with throwaway_server() as server, server.database() as dsn:
        await fill("postgres_1_1.sql", PostgresMemoryService, dsn, embedder=HashEmbedder())
        command = [server.binaries / "pg_dump", "--inserts", "--no-owner", dsn]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines(True)
        statements = [line for line in lines if not line.startswith(("--", "\\", "SET ", "SELECT pg_", "\n"))]
        (folder / "postgres_1_1.sql").write_text("".join(statements), encoding="utf-8")
    with FakeRag() as rag:
        options = rag.client_options() | {"requests_per_minute": 100_000}
        await fill("vertex_rag_1_1.json", VertexAiRagMemoryService, CORPUS, **options)
        files = [{"name": f.name, "description": f.description, "body": f.body} for f in rag.files.values()]
    for name, value in [("vertex_rag_1_1.json", files), ("listed_1_1.json", listed)]:
        (folder / name).write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))

"""The computations whose results `keys_1.json` holds."""

from dataclasses import replace
from datetime import UTC, datetime

from adk_memory_ext import Memory, MemoryService
from adk_memory_ext.backends import Embedder, InMemoryStore, Selection
from adk_memory_ext.distill.learning import summary_family
from adk_memory_ext.ingest.events import content_id
from adk_memory_ext.ledger.decisions import entry_digest, key_family, turn_digest
from adk_memory_ext.ledger.ledger import SCOPE_NOTE, session_note
from adk_memory_ext.ledger.versions import own_family
from adk_memory_ext.model.digests import digest, key_of
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, turn

TURN = Memory(id="e1", text="I keep bees", time=1746280801.5, order=7, author="user", session_id="s1")
ENTRY = replace(TURN, id="home", identity="id", key="city", metadata={"b": [1, "ü"], "a": None})

KEYS = {
    "user scope": lambda: Scope("app", "ann").key,
    "shared scope": lambda: Scope("app", "ann", shared=True).key,
    "key": lambda: key_of("e1"),
    "key beyond ASCII": lambda: key_of("京都\ud800"),
    "digest": lambda: digest("a", "", "京都"),
    "content id": lambda: content_id("I keep bees", "user", 1746280801.5),
    "undated content id": lambda: content_id("I keep bees", None, None, "acme", None),
    "turn digest": lambda: turn_digest("I keep bees in 京都"),
    "digest of an entry with an id": lambda: entry_digest(ENTRY),
    "digest of an entry without": lambda: entry_digest(replace(ENTRY, identity="content")),
    "key family": lambda: key_family(ENTRY),
    "key family in a namespace": lambda: key_family(replace(ENTRY, namespace="a/b")),
    "history family": lambda: own_family(TURN, replace(TURN, order=8)),
    "summary family": lambda: summary_family(TURN),
    "scope note": lambda: SCOPE_NOTE,
    "session note": lambda: session_note("s1"),
    "note of no session": lambda: session_note(None),
}


class FixedEmbedder(Embedder):
    name = "fixed"

    async def embed_documents(self, texts):
        return [[3.0, -4.0, 0.0, 12.0] for _ in texts]


async def rows_written():
    """What a store is given for a turn, an entry with a key, one known by its content, and their notes."""
    store, clock = InMemoryStore(), FakeClock(datetime(2025, 5, 4, tzinfo=UTC))
    async with MemoryService(store, embedder=FixedEmbedder(), clock=clock) as service:
        ann = User(service)
        await ann.save(turn("I keep bees", id="e1", invocation_id="i1", timestamp=1746280801))
        await ann.add("Lives in Lima", "home", key="city", namespace="a/b")
        await ann.add("Sold honey", timestamp="2025-05-01T12:00:00Z")
        await ann.add("Is a beekeeper")
        random_key = key_of(await ann.id_of("Is a beekeeper"))
        [scope] = store.scopes()
        return {
            "undated" if row.key == random_key else str(row.key): {
                "state": int(row.state),
                "session": row.session,
                "family": row.family,
                "digest": row.digest,
                "vector": row.vector and row.vector.hex(),
            }
            for row in store.select(scope, Selection())
        }

"""Reads all that a scope holds, and lists what is about a topic. Nothing is changed."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
from google.adk.memory.memory_entry import MemoryEntry

from ..backends.stores.base import Selection
from ..ingest.entries import to_entry
from ..ingest.text import spoken_text
from ..ledger.codec import decode
from ..ledger.database import Database
from ..ledger.ledger import holds_memory, is_expired
from ..model.memory import Memory
from ..model.scope import Scope, SharedScope
from ..model.times import parse_moment
from ..runtime.process import in_thread
from ..vectors.blobs import unpack
from ..vectors.sync import VectorSync
from .selection import about
from .subject import Subject

if TYPE_CHECKING:
    from ..service.base import ExtendedMemoryService

_PAGE = 1_000
_BEFORE_ALL_KEYS = -(2**63)
# A memory is near a topic if its cosine is this much of the way from that of an unrelated one to 1.
_NEAR = 0.28


async def preview_stored(
    database: Database, vectors: VectorSync | None, scope: Scope, topic: str
) -> list[MemoryEntry]:
    """Looks at every row, hidden versions too, and by meaning as well if there is an embedder."""
    subject = Subject(topic, await database.read(scope.key, lambda: database.language))
    now, tags = database.now(), vectors.embedding.tags if vectors else ()
    direction = (
        await vectors.embedding.try_query(" ".join(subject.keywords))
        if vectors and not subject.is_person
        else None
    )
    memories: list[Memory] = []
    cosines: dict[str, float] = {}

    def read_page(after: int) -> int | None:
        selection = Selection(after_key=after, limit=_PAGE, bodies_only=direction is None)
        rows = database.store.select(scope.key, selection)
        for row in rows:
            if holds_memory(row) and not is_expired(row, now):
                memories.append(decode(row.body))
                if direction is not None and row.vector and row.vector.startswith(tags):
                    passages = unpack(row.vector, len(direction))
                    cosines[memories[-1].id] = float((passages @ direction).max(initial=0))
        return rows[-1].key if rows else None

    after: int | None = _BEFORE_ALL_KEYS
    while after is not None:
        after = await database.read(scope.key, read_page, after)
    return await in_thread(preview_among, subject, memories, _near(cosines))


async def preview_listed(
    service: "ExtendedMemoryService", app_name: str, user_id: str | SharedScope, topic: str
) -> list[MemoryEntry]:
    """Looks, by words, at what any service lists."""
    subject = Subject(topic, service._language)
    entries = await service.list_memories(app_name=app_name, user_id=user_id)
    memories = [memory_of(entry, -position) for position, entry in enumerate(entries)]
    return await in_thread(preview_among, subject, memories)


def preview_among(
    subject: Subject, memories: Sequence[Memory], near: Collection[str] = ()
) -> list[MemoryEntry]:
    """One entry for each id, oldest first. Of several versions on the subject, it is the latest."""
    current = {memory.id: memory for memory in memories if memory.status == "current"}
    entries = {}
    for memory, reason in sorted(about(subject, memories, near), key=lambda pair: pair[0].version):
        entry = to_entry(memory)
        entry.custom_metadata["why"] = reason
        if memory.status != "current":
            entry.custom_metadata["status"] = memory.status
            if memory.id in current:
                entry.custom_metadata["current_text"] = current[memory.id].text
        entries[memory.id] = (memory.time, memory.order), entry
    return [entry for _, entry in sorted(entries.values(), key=lambda pair: pair[0])]


def _near(cosines: dict[str, float]) -> set[str]:
    """Some models put all texts close together, so the least similar quarter stands for the unrelated."""
    if not cosines:
        return set()
    unrelated = max(float(np.quantile(list(cosines.values()), 0.25, method="lower")), 0)
    return {name for name, cosine in cosines.items() if cosine > unrelated + _NEAR * (1 - unrelated)}


def memory_of(entry: MemoryEntry, order: int) -> Memory:
    metadata = entry.custom_metadata
    return Memory(
        id=entry.id or "",
        text=spoken_text(entry.content),
        time=parse_moment("timestamp", entry.timestamp or 0),
        order=order,
        identity="event" if metadata.get("source") == "conversation" else "id",
        author=entry.author,
        role=entry.content.role,
        key=metadata.get("key"),
        session_id=metadata.get("session_id"),
        metadata=metadata,
    )

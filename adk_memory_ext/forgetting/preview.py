"""Reads all that a scope holds, and lists what is about a topic. Nothing is changed."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

import numpy as np
from google.adk.memory.memory_entry import MemoryEntry
from more_itertools import map_reduce

from ..backends.stores.base import Selection
from ..ingest.entries import to_entry
from ..ingest.text import spoken_text
from ..ledger.codec import decode
from ..ledger.database import Database
from ..ledger.destroying import without_sources
from ..ledger.ledger import holds_memory, is_expired
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import parse_moment
from ..runtime.process import in_thread
from ..vectors.blobs import unpack
from ..vectors.sync import VectorSync
from .contents import given_reason
from .selection import about
from .subject import Subject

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
    families: dict[str, int] = {}

    def read_page(after: int) -> int | None:
        selection = Selection(after_key=after, limit=_PAGE, bodies_only=direction is None)
        rows = database.store.select(scope.key, selection)
        for row in rows:
            if holds_memory(row) and not is_expired(row, now):
                memories.append(decode(row.body))
                if row.family is not None:
                    families[memories[-1].id] = row.family
                if direction is not None and row.vector and row.vector.startswith(tags):
                    passages = unpack(row.vector, len(direction))
                    cosines[memories[-1].id] = float((passages @ direction).max(initial=0))
        return rows[-1].key if rows else None

    after: int | None = _BEFORE_ALL_KEYS
    while after is not None:
        after = await database.read(scope.key, read_page, after)
    return await in_thread(preview_among, subject, memories, _near(cosines), families)


async def preview_listed(entries: Sequence[MemoryEntry], topic: str, language: str) -> list[MemoryEntry]:
    """Looks, by words, at a listing that has the newest first."""
    memories = [memory_of(entry, -position) for position, entry in enumerate(entries)]
    return await in_thread(preview_among, Subject(topic, language), memories)


def preview_among(
    subject: Subject,
    memories: Sequence[Memory],
    near: Collection[str] = (),
    families: Mapping[str, int] | None = None,
) -> list[MemoryEntry]:
    """One entry for each id, oldest first. Of several versions on the subject, it is the latest.

    Args:
        families: For each id that has a history, which one it is.
    """
    found = sorted(about(subject, memories, near), key=lambda pair: pair[0].version)
    chosen: dict[str, tuple[Memory, str]] = {memory.id: (memory, reason) for memory, reason in found}
    versions = map_reduce(sorted(memories, key=attrgetter("version")), attrgetter("id"))
    for name, (*_, latest) in versions.items():
        if latest.evidence and without_sources(latest, lambda _, source: source in chosen) is None:
            chosen.setdefault(name, (latest, "derived"))
    families = families or {}
    ended = {families[name] for name in chosen.keys() & families if versions[name][-1].status != "superseded"}
    for name in (name for name, family in families.items() if family in ended):
        chosen.setdefault(name, (versions[name][-1], "earlier"))
    listed = sorted(chosen.values(), key=lambda pair: (pair[0].time, pair[0].order))
    return [_entry(memory, why, versions[memory.id]) for memory, why in listed]


def _entry(memory: Memory, why: str, versions: Sequence[Memory]) -> MemoryEntry:
    """An id is destroyed with all its versions, so the texts of the others are shown too."""
    others = [each for each in versions if each is not memory]
    shown = {
        "why": why,
        "status": memory.status != "current" and memory.status,
        "reason": given_reason(memory),
        "current_text": next((each.text for each in others if each.status == "current"), None),
        "other_texts": [each.text for each in others if each.status != "current"],
    }
    entry = to_entry(memory)
    entry.custom_metadata.pop("other_texts", None)  # Its readers expect a list.
    entry.custom_metadata.update({name: value for name, value in shown.items() if value})
    return entry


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

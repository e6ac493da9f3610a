"""Lists what a scope holds about a topic. Nothing is changed."""

from collections.abc import Sequence
from operator import attrgetter

from google.adk.memory.memory_entry import MemoryEntry
from more_itertools import map_reduce

from ..index.contents import given_reason
from ..ingest.entries import to_entry
from ..ledger.database import Database
from ..ledger.decisions import without_sources
from ..model.memory import Memory
from ..model.scope import Scope
from ..vectors.embedding import WAIT_SECONDS
from ..vectors.sync import VectorSync
from .holdings import Holdings, StoredHoldings
from .selection import about
from .subject import Subject


class Found(list[MemoryEntry]):
    """What a preview lists. It is `incomplete` if the service has an embedder, which could not do its part."""

    incomplete = False
    WARNING = (
        "The list may be incomplete: the embedder has failed or is behind, so what tells of the topic in other"
        " words may be missing. Preview again later."
    )

    @classmethod
    def of(cls, entries: list[MemoryEntry]) -> "Found":
        """A service that overrides `preview_forget` may return a plain list."""
        return entries if isinstance(entries, Found) else cls(entries)


async def preview_stored(database: Database, vectors: VectorSync | None, scope: Scope, topic: str) -> Found:
    """Looks at hidden versions too, and by meaning as well if there is an embedder."""
    subject = await database.read(scope.key, Subject, topic, database.language)
    direction, tags, incomplete = None, vectors.embedding.tags if vectors else (), False
    # To an embedder one person is much like another, so people are found by words alone.
    if vectors and not subject.is_person:
        direction = await vectors.embedding.try_query(" ".join(subject.keywords) or topic)
        incomplete = direction is None or await vectors.try_catch_up(scope.key, seconds=WAIT_SECONDS) is None
    topics = subject.topics | subject.numbered
    held = await database.read(scope.key, StoredHoldings, database, scope.key, topics, direction, tags)
    found = await database.read(scope.key, _preview, subject, held)
    found.incomplete = incomplete
    return found


def preview_among(subject: Subject, memories: Sequence[Memory]) -> Found:
    return _preview(subject, Holdings(memories))


def _preview(subject: Subject, held: Holdings) -> Found:
    """One entry for each id, oldest first. Of several versions on the subject, it is the latest."""
    found = sorted(about(subject, held), key=lambda pair: pair[0].version)
    chosen: dict[str, tuple[Memory, str]] = {memory.id: (memory, reason) for memory, reason in found}
    derived = {each.id for each in held.derived() if any(name in chosen for _, name in each.evidence)}
    memories = held.with_ids({*chosen, *derived, *held.families})
    versions = map_reduce(sorted(memories, key=attrgetter("version")), attrgetter("id"))
    for name, (*_, latest) in versions.items():
        if latest.evidence and without_sources(latest, lambda _, source: source in chosen) is None:
            chosen.setdefault(name, (latest, "derived"))
    # A row may be destroyed while the preview runs.
    families = {name: family for name, family in held.families.items() if name in versions}
    ended = {families[name] for name in chosen.keys() & families if versions[name][-1].status != "superseded"}
    for name in (name for name, family in families.items() if family in ended):
        chosen.setdefault(name, (versions[name][-1], "earlier"))
    listed = sorted(chosen.values(), key=lambda pair: (pair[0].time, pair[0].order))
    return Found(_entry(memory, why, versions.get(memory.id, ())) for memory, why in listed)


def _entry(memory: Memory, why: str, versions: Sequence[Memory]) -> MemoryEntry:
    """An id is destroyed with all its versions, so the texts of the others are shown too."""
    others = [each for each in versions if each.version != memory.version]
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

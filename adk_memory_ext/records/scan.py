"""The two ways to read all of a user's records: from a store's rows, or from a listing."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from google.adk.memory.memory_entry import MemoryEntry
from pydantic_core import from_json

from ..ingest.metadata import VALUE_SCHEMA
from ..ledger.codec import load
from ..ledger.database import Database
from ..model.filter import is_seen_from
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import parse_moment
from .fields import Json
from .tally import StoredRecord


class Consumer(NamedTuple):
    """Takes records in batches. Most of the rest are hints, by which a scan may pass over a row without parsing it.

    Attributes:
        start, end: It wants only records of this period.
        words: It wants only records that have each of these, which are ASCII and in lower case.
        seen_from: It must be given only the records that this namespace sees.
    """

    take: Callable[[Sequence[StoredRecord]], None]
    start: float = -math.inf
    end: float = math.inf
    words: Sequence[str] = ()
    seen_from: str | None = None


async def scan_store(database: Database, scope: Scope, type: str | None, consume: Consumer) -> None:
    """Gives `consume` the live records of one type, or of all, in batches and in no order.

    It needs no search index, and builds no `Memory`, which would take most of the time.
    """
    now = database.now()

    def read(bodies: list[str]) -> None:
        records = [
            StoredRecord(
                each["time"], each.get("order", 0), each["id"], name, *_contents(each.get("metadata", {}))
            )
            for each in map(_fields, _candidates(bodies, consume))
            if (name := each.get("type"))
            and type in (None, name)
            and "status" not in each
            and each.get("expires_at", math.inf) > now
            and is_seen_from(consume.seen_from, each.get("namespace"))
        ]
        consume.take(records)

    await database.read(scope.key, database.store.scan, scope.key, read)


def _candidates(bodies: list[str], wanted: Consumer) -> list[str]:
    """Leaves out bodies that cannot match. A letter outside ASCII may fold to one inside, so its body stays."""
    for word in wanted.words:
        bodies = [body for body in bodies if word in body.lower() or not body.isascii() or "\\u" in body]
    if (wanted.start, wanted.end) != (-math.inf, math.inf):
        bodies = [body for body in bodies if wanted.start <= _time_in(body) < wanted.end]
    return [body for body in bodies if '"type"' in body]


def _time_in(body: str) -> float:
    """A body's own time comes before its metadata, and a quote inside a text is escaped."""
    try:
        return float(body.partition(',"time":')[2].partition(",")[0])
    except ValueError:
        return float(load(body)["time"])


def scan_memories(memories: Iterable[Memory], type: str | None, consume: Consumer) -> None:
    """As `scan_store`, in one batch."""
    consume.take(
        [
            StoredRecord(each.time, each.order, each.id, each.type, *_contents(each.metadata))
            for each in memories
            if each.type and type in (None, each.type) and is_seen_from(consume.seen_from, each.namespace)
        ]
    )


def record_of(entry: MemoryEntry, order: int) -> StoredRecord:
    time, metadata = parse_moment("timestamp", entry.timestamp or 0), entry.custom_metadata
    return StoredRecord(time, order, entry.id or "", metadata["type"], *_contents(metadata))


def _fields(body: str) -> Any:
    """As `load`, in half the time. Only that reads a lone surrogate, and names a damaged row."""
    try:
        return from_json(body, cache_strings="keys")
    except ValueError:
        return load(body)


def _contents(metadata: Mapping[str, Any]) -> tuple[Json | None, object]:
    try:
        value = from_json(metadata["value"], cache_strings="keys")
    except (LookupError, TypeError, ValueError):
        value = None
    return value if isinstance(value, dict) else None, metadata.get(VALUE_SCHEMA)

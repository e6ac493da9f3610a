"""The two ways to read all of a user's records: from a store's rows, or from a listing."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from ..ingest.metadata import VALUE_SCHEMA
from ..ledger.codec import load
from ..ledger.database import Database
from ..model.filter import is_seen_from
from ..model.memory import Memory
from ..model.scope import Scope
from .fields import Json
from .tally import StoredRecord


class Consumer(NamedTuple):
    """Takes the records of a period that a namespace sees, in batches and in no order.

    Attributes:
        words: It wants only records that have each of these in lower case, so other rows need not be parsed.
    """

    take: Callable[[Sequence[StoredRecord]], None]
    seen_from: str | None = None
    start: float = -math.inf
    end: float = math.inf
    words: Sequence[str] = ()


async def scan_store(database: Database, scope: Scope, type: str | None, consume: Consumer) -> None:
    """Gives the live records of one type, or of all. It builds no `Memory`, which would take most of the time."""
    now = database.now()

    def read(bodies: list[str]) -> None:
        for word in ('"type"', *consume.words):  # A letter outside ASCII may fold to one inside.
            bodies = [body for body in bodies if word in body.lower() or not body.isascii() or "\\u" in body]
        live = (
            each
            for each in map(_loaded, bodies)
            if "status" not in each and each.get("expires_at", math.inf) > now
        )
        _give(live, type, consume)

    await database.read(scope.key, database.store.scan, scope.key, read)


def scan_memories(memories: Iterable[Memory], type: str | None, consume: Consumer) -> None:
    _give(map(vars, memories), type, consume)


def record_of(time: float, order: int, id: str, type: str, metadata: Json) -> StoredRecord:
    try:
        value = from_json(metadata["value"], cache_strings="keys")
    except (LookupError, TypeError, ValueError):
        value = None
    return StoredRecord(
        time, order, id, type, value if isinstance(value, dict) else None, metadata.get(VALUE_SCHEMA)
    )


def _give(memories: Iterable[Json], type: str | None, consume: Consumer) -> None:
    records = [
        record_of(each["time"], each.get("order", 0), each["id"], name, each.get("metadata", {}))
        for each in memories
        if (name := each.get("type"))
        and type in (None, name)
        and consume.start <= each["time"] < consume.end
        and is_seen_from(consume.seen_from, each.get("namespace"))
    ]
    consume.take(records)


def _loaded(body: str) -> Any:
    """As `load`, in half the time. Only that reads a lone surrogate, and names a damaged row."""
    try:
        return from_json(body, cache_strings="keys")
    except ValueError:
        return load(body)

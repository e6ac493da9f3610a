"""Reads through all of a user's records, to answer a query or to find out which types there are."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, starmap
from typing import NamedTuple, Protocol

from google.adk.memory.memory_entry import MemoryEntry
from pydantic_core import from_json

from ..ingest.metadata import VALUE_SCHEMA
from ..ledger.codec import load
from ..ledger.database import Database
from ..model.filter import is_seen_from
from ..model.memory import Memory
from ..model.scope import Scope, SharedScope
from ..model.times import parse_moment
from .fields import Field, Json
from .query import RecordQuery
from .results import RecordResult
from .schema import load_schema, types_in
from .tally import StoredRecord, Tally

_MOST_FIELDS = 200  # Values whose keys are data would otherwise make a field of each.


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


class Source(Protocol):
    async def scan_records(
        self, app_name: str, user_id: str | SharedScope, type: str | None, consume: Consumer
    ) -> None: ...


class TypeSummary(NamedTuple):
    records: int
    fields: Sequence[Field]


async def run_query(
    service: Source,
    app_name: str,
    user_id: str | SharedScope,
    query: RecordQuery,
    unsent: Sequence[MemoryEntry] = (),
    seen_from: str | None = None,
) -> RecordResult[Json]:
    """Answers from all the live records. One that is `unsent` counts too, in place of any with its id."""
    tally = Tally(query)
    pending = {
        id: _record(parse_moment("timestamp", each.timestamp), order, id, query.type, each.custom_metadata)
        for order, each in enumerate(unsent)
        if (id := each.id)
    }

    def correct(records: Sequence[StoredRecord]) -> None:
        tally.add([pending.pop(each.id, each)._replace(time=each.time, order=each.order) for each in records])

    # A correction takes the time of the stored record, which must then be seen whether or not it matches.
    likely = Consumer(tally.add, seen_from, query.start, query.end, query.words)
    consume = Consumer(correct, seen_from) if pending else likely
    await service.scan_records(app_name, user_id, query.type, consume)
    tally.add(list(pending.values()))
    return tally.result()


async def record_types(service: Source, app_name: str, user_id: str | SharedScope) -> dict[str, TypeSummary]:
    """Each type's count, and the fields in the schema that was written last. With none, they are guessed."""
    counts: Counter[str] = Counter()
    guessed: dict[str, dict[str, str]] = defaultdict(dict)
    schemas: dict[str, tuple[int, str]] = defaultdict(lambda: (-1, ""))

    def consume(records: Sequence[StoredRecord]) -> None:
        for record in (each for each in records if each.value is not None):
            counts[record.type] += 1
            if isinstance(record.schema, str):
                schemas[record.type] = max(schemas[record.type], (record.order, record.schema))
            elif len(known := guessed[record.type]) < _MOST_FIELDS:
                for name, type in islice(types_in(record.value), _MOST_FIELDS):
                    known[name] = type if known.get(name, type) == type else "scalar"

    await service.scan_records(app_name, user_id, None, Consumer(consume))
    fields = {
        name: load_schema(schemas[name][1]) or [*starmap(Field, guessed[name].items())] for name in counts
    }
    return {name: TypeSummary(counts[name], fields[name]) for name in sorted(counts)}


async def scan_store(database: Database, scope: Scope, type: str | None, consume: Consumer) -> None:
    """Gives the live records of one type, or of all. It builds no `Memory`, which would take most of the time."""
    now = database.now()

    def read(bodies: list[str]) -> None:
        for word in ('"type"', *consume.words):  # A letter outside ASCII may fold to one inside.
            bodies = [body for body in bodies if word in body.lower() or not body.isascii() or "\\u" in body]
        current = (each for each in map(load, bodies) if "status" not in each)
        _give((each for each in current if each.get("expires_at", math.inf) > now), type, consume)

    await database.read(scope.key, database.store.scan, scope.key, read)


def scan_memories(memories: Iterable[Memory], type: str | None, consume: Consumer) -> None:
    _give(map(vars, memories), type, consume)


def _record(time: float, order: int, id: str, type: str, metadata: Json) -> StoredRecord:
    try:
        value = from_json(metadata["value"], cache_strings="keys")
    except (LookupError, TypeError, ValueError):
        value = None
    value = value if isinstance(value, dict) else None
    return StoredRecord(time, order, id, type, value, metadata.get(VALUE_SCHEMA))


def _give(memories: Iterable[Json], type: str | None, consume: Consumer) -> None:
    records = [
        _record(each["time"], each.get("order", 0), each["id"], name, each.get("metadata", {}))
        for each in memories
        if (name := each.get("type"))
        and type in (None, name)
        and consume.start <= each["time"] < consume.end
        and is_seen_from(consume.seen_from, each.get("namespace"))
    ]
    consume.take(records)

"""Runs a query on a service, and finds out which types of record a user has."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from google.adk.memory.memory_entry import MemoryEntry

from ..model.scope import SharedScope
from .fields import Field, Json
from .query import RecordQuery
from .results import RecordResult
from .scan import Consumer, record_of
from .schema import fields_of_value, load_schema
from .tally import StoredRecord, Tally

_MOST_FIELDS = 200  # Values whose keys are data would otherwise make a field of each.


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
    pending = {entry.id: record_of(entry, order) for order, entry in enumerate(unsent)}

    def consume(records: Sequence[StoredRecord]) -> None:
        tally.add([pending.pop(each.id, each)._replace(time=each.time, order=each.order) for each in records])

    # A correction takes the time of the stored record, which must then be seen whether or not it matches.
    consumer = Consumer(consume) if pending else Consumer(tally.add, query.start, query.end, query.words)
    await service.scan_records(app_name, user_id, query.type, consumer._replace(seen_from=seen_from))
    tally.add(list(pending.values()))
    return tally.result()


async def record_types(service: Source, app_name: str, user_id: str | SharedScope) -> dict[str, TypeSummary]:
    """Each type's count, and the fields in the schema that was written last. With none, they are guessed."""
    counts: Counter[str] = Counter()
    guessed: dict[str, dict[str, Field]] = defaultdict(dict)
    schemas: dict[str, tuple[int, str]] = {}

    def consume(records: Sequence[StoredRecord]) -> None:
        for record in records:
            if record.value is None:
                continue
            counts[record.type] += 1
            if isinstance(record.schema, str):
                latest = record.order, record.schema
                schemas[record.type] = max(schemas.get(record.type, latest), latest)
            elif record.type not in schemas:
                _widen(guessed[record.type], record.value)

    await service.scan_records(app_name, user_id, None, Consumer(consume))
    stored = {name: load_schema(schema) for name, (_, schema) in schemas.items()}
    return {
        name: TypeSummary(counts[name], stored.get(name) or list(guessed[name].values()))
        for name in sorted(counts)
    }


def _widen(known: dict[str, Field], value: Json) -> None:
    for field in fields_of_value(value):
        if field.name in known and known[field.name].kind != field.kind:
            known[field.name] = Field(field.name, "scalar")
        elif len(known) < _MOST_FIELDS:
            known[field.name] = field

"""Runs a query on a service, and finds out which types of record a user has."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice, starmap
from typing import NamedTuple, Protocol

from google.adk.memory.memory_entry import MemoryEntry

from ..model.scope import SharedScope
from ..model.times import parse_moment
from .fields import Field, Json
from .query import RecordQuery
from .results import RecordResult
from .scan import Consumer, record_of
from .schema import load_schema, types_in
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
    pending = {
        id: record_of(parse_moment("timestamp", each.timestamp), order, id, query.type, each.custom_metadata)
        for order, each in enumerate(unsent)
        if (id := each.id)
    }

    def correct(records: Sequence[StoredRecord]) -> None:
        tally.add([pending.pop(each.id, each)._replace(time=each.time, order=each.order) for each in records])

    # A correction takes the time of the stored record, which must then be seen whether or not it matches.
    likely = Consumer(tally.add, seen_from, query.start, query.end, query.words)
    await service.scan_records(
        app_name, user_id, query.type, Consumer(correct, seen_from) if pending else likely
    )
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
    return {
        name: TypeSummary(
            counts[name], load_schema(schemas[name][1]) or [*starmap(Field, guessed[name].items())]
        )
        for name in sorted(counts)
    }

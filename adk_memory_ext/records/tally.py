"""Answers a query from records that come a batch at a time. It keeps only the totals and the page."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import MAX_PREC, Context, Decimal, localcontext
from operator import itemgetter
from typing import Any, NamedTuple

from ..model.errors import InvalidInputError
from .fields import Field, Json, to_decimal
from .query import PERIODS, RecordQuery
from .results import Record, RecordGroup, RecordResult, Totals

MOST_GROUPS = 10_000  # A group for each day of 27 years, in a few megabytes.

# Neither depends on the precision that the application has set for its own arithmetic.
_EXACT, _ROUNDED = Context(prec=MAX_PREC), Context(prec=28)


class StoredRecord(NamedTuple):
    """`order` breaks ties in `time`. `value` is None if the entry holds no JSON object."""

    time: float
    order: int
    id: str
    type: str
    value: Json | None


class _Sums:
    """The count and the totals of all the matches, or of one group's."""

    def __init__(self, fields: Sequence[Field], label: object = None) -> None:
        self.label = label
        self.count = 0
        self._fields = fields
        self._sums: dict[str, tuple[int, Decimal, Decimal, Decimal]] = {}

    def add(self, values: Sequence[Json]) -> None:
        self.count += len(values)
        for field in self._fields:
            if numbers := [each for each in map(to_decimal, map(field.reader(), values)) if each is not None]:
                count, total, low, high = self._sums.get(field.name, (0, Decimal(), numbers[0], numbers[0]))
                with localcontext(_EXACT):
                    total = sum(numbers, total)
                self._sums[field.name] = count + len(numbers), total, min(low, *numbers), max(high, *numbers)

    def totals(self) -> dict[str, Totals]:
        totals = {field.name: Totals(Decimal(), None, None, None) for field in self._fields}
        for name, (count, total, low, high) in self._sums.items():
            totals[name] = Totals(total, low, high, _ROUNDED.divide(total, count))
        return totals


class Tally:
    def __init__(self, query: RecordQuery) -> None:
        self._query = query
        fields = query.fields.values()
        self._numbers = [field for field in fields if field.kind == "number"]
        self._required = {field.alias or field.name: field.name for field in fields if field.required}
        self._all = _Sums(self._numbers)
        self._groups: dict[Any, _Sums] = {}
        self._leaders: list[tuple[Any, StoredRecord]] = []
        self._page_end = None if query.limit is None else query.offset + query.limit
        self._unreadable = 0

    def add(self, records: Sequence[StoredRecord]) -> None:
        query, required = self._query, self._required.keys()
        records = [each for each in records if query.start <= each.time < query.end]
        matches = [
            (each, value)
            for each in records
            if (value := each.value) is not None and (value.keys() >= required or self._fits_by_name(value))
        ]
        self._unreadable += len(records) - len(matches)
        for test in query.tests:
            matches = [(record, value) for record, value in matches if test(value)]
        self._all.add([value for _, value in matches])
        if query.group_by is not None:
            self._group(query.group_by, matches)
        if query.limit != 0:
            self._leaders += self._ranked(matches)
            # Sorting only once the list has doubled keeps a late page from costing a sort for each batch.
            if self._page_end is not None and len(self._leaders) > 2 * self._page_end:
                self._trim()

    def result(self) -> RecordResult[Json]:
        self._trim()
        query = self._query
        page = [
            Record(each.id, datetime.fromtimestamp(each.time, query.zone), each.value or {})
            for _, each in self._leaders[query.offset :]
        ]
        end, count = query.offset + len(page), self._all.count
        next_offset = end if page and end < count else None
        return RecordResult(
            count, self._all.totals(), page, self._ordered_groups(), next_offset, self._unreadable
        )

    def _fits_by_name(self, value: Json) -> bool:
        """A record from before its model had aliases has the fields' own names."""
        return all(key in value or name in value for key, name in self._required.items())

    def _ranked(self, matches: Sequence[tuple[StoredRecord, Json]]) -> list[tuple[Any, StoredRecord]]:
        """Each record with its sort key. Those that lack the field that is sorted by come last either way."""
        query, field = self._query, self._query.order_field
        if field is None:
            return [(record, record) for record, _ in matches]  # Ids differ, so values are never compared.
        read = field.reader()
        keyed = [(field.comparable(read(value), query.zone), record) for record, value in matches]
        return [(((key is None) != query.descending, key, record), record) for key, record in keyed]

    def _trim(self) -> None:
        self._leaders.sort(key=itemgetter(0), reverse=self._query.descending)
        self._leaders = self._leaders[: self._page_end]

    def _group(self, name: str, matches: Sequence[tuple[StoredRecord, Json]]) -> None:
        field, zone = self._query.fields.get(name), self._query.zone
        read = field.reader() if field else None
        members: dict[object, list[Json]] = defaultdict(list)
        for record, value in matches:
            label = read(value) if read else datetime.fromtimestamp(record.time, zone).strftime(PERIODS[name])
            key = field.comparable(label, zone) if field else label
            members[key].append(value)
            if key not in self._groups:
                self._groups[key] = _Sums(self._numbers, None if key is None else label)
            elif isinstance(label, str) and key is not None:
                # Of "NVDA" and "nvda", the same one names the group in whichever order they come.
                self._groups[key].label = min(label, str(self._groups[key].label))
        if len(self._groups) > MOST_GROUPS:
            raise InvalidInputError(f"group_by makes over {MOST_GROUPS} groups; narrow the query, or drop it")
        for key, values in members.items():
            self._groups[key].add(values)

    def _ordered_groups(self) -> list[RecordGroup]:
        """By the sum of a number that the query is ordered by. Otherwise by time if they are times, or by key."""
        query, field = self._query, self._query.order_field
        grouped = query.fields.get(query.group_by or "")
        follows_order = grouped is None or grouped.kind == "time" or grouped is field
        keys = sorted(self._groups.keys() - {None}, reverse=follows_order and query.descending)
        ordered = [self._groups[key] for key in (*keys, None) if key in self._groups]
        groups = [RecordGroup(each.label, each.count, each.totals()) for each in ordered]
        if field and field.kind == "number" and grouped is not field:
            groups.sort(key=lambda group: group.totals[field.name].sum, reverse=query.descending)
        return groups

"""Answers a query from records that come a batch at a time. It keeps only the totals and the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import MAX_PREC, Context, Decimal, localcontext
from operator import itemgetter
from typing import Any, NamedTuple

from ..model.errors import InvalidInputError
from .fields import Field, Json, is_currency, to_decimal, units_of
from .query import PERIODS, RecordQuery
from .results import Record, RecordGroup, RecordResult, Totals

MOST_GROUPS = 10_000  # A group for each day of 27 years, in a few megabytes.

# Neither depends on the precision that the application has set for its own arithmetic.
_EXACT, _ROUNDED = Context(prec=MAX_PREC), Context(prec=28)
_NOTHING = Totals(Decimal(), None, None, None)


class StoredRecord(NamedTuple):
    """`order` breaks ties in `time`. `value` is None if the entry holds no JSON object."""

    time: float
    order: int
    id: str
    type: str
    value: Json | None
    schema: object = None


class _Sum:
    """The totals of one field in one unit."""

    def __init__(self, first: Decimal) -> None:
        self._count, self._total, self._low, self._high = 0, Decimal(), first, first

    def add(self, numbers: Sequence[Decimal]) -> None:
        with localcontext(_EXACT):
            self._total = sum(numbers, self._total)
        self._count += len(numbers)
        self._low, self._high = min(self._low, *numbers), max(self._high, *numbers)

    def totals(self) -> Totals:
        return Totals(self._total, self._low, self._high, _ROUNDED.divide(self._total, self._count))


class _Sums:
    """The count and the totals of all the matches, or of one group's. Each number comes with its units' fields."""

    def __init__(self, numbers: Sequence[tuple[Field, Sequence[Field]]], label: object = None) -> None:
        self.label = label
        self.count = 0
        self._numbers = numbers
        self._sums: dict[str, dict[str, _Sum]] = {field.name: {} for field, _ in numbers}

    def add(self, values: Sequence[Json]) -> None:
        self.count += len(values)
        for field, units in self._numbers:
            sums, read = self._sums[field.name], field.reader()
            for unit, part in _by_unit(values, units).items():
                if numbers := [each for each in map(to_decimal, map(read, part)) if each is not None]:
                    sums.setdefault(unit, _Sum(numbers[0])).add(numbers)
            if len(sums) > MOST_GROUPS:
                raise InvalidInputError(f"{field.name} comes in over {MOST_GROUPS} units; narrow the query")

    def totals(self) -> tuple[dict[str, Totals], dict[str, dict[str, Totals]]]:
        """Those of the numbers that have one unit, and those of the others by unit."""
        plain, by_unit = {}, {}
        for name, sums in self._sums.items():
            if len(sums) > 1:
                by_unit[name] = {key: sums[key].totals() for key in sorted(sums)}
            else:
                plain[name] = next((each.totals() for each in sums.values()), _NOTHING)
        return plain, by_unit


def _by_unit(values: Sequence[Json], units: Sequence[Field]) -> Mapping[str, Sequence[Json]]:
    if not units:
        return {"": values}
    parts: dict[str, list[Json]] = defaultdict(list)
    readers = [(field.reader(), str.upper if is_currency(field) else str) for field in units]
    for value in values:
        parts["/".join([case(str(read(value) or "").strip()) for read, case in readers])].append(value)
    return parts


class Tally:
    def __init__(self, query: RecordQuery) -> None:
        self._query = query
        fields = list(query.fields.values())
        self._numbers = [(field, units_of(field, fields)) for field in fields if field.kind == "number"]
        self._all = _Sums(self._numbers)
        self._groups: dict[Any, _Sums] = {}
        self._leaders: list[tuple[Any, StoredRecord]] = []
        self._page_end = None if query.limit is None else query.offset + query.limit
        self._unreadable = 0

    def add(self, records: Sequence[StoredRecord]) -> None:
        query = self._query
        records = [each for each in records if query.start <= each.time < query.end]
        matches = [
            (each, value) for each in records if (value := each.value) is not None and query.fits(value)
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
        totals, by_unit = self._all.totals()
        return RecordResult(
            count, totals, page, self._ordered_groups(), next_offset, self._unreadable, by_unit
        )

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
        groups = [RecordGroup(each.label, each.count, *each.totals()) for each in ordered]
        if field and grouped is not field and all(field.name in group.totals for group in groups):
            groups.sort(key=lambda group: group.totals[field.name].sum, reverse=query.descending)
        return groups

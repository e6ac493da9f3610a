"""Answers a query from records that come a batch at a time. It keeps only the totals and the page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from typing import Any, NamedTuple

from more_itertools import first, map_reduce

from ..model.errors import InvalidInputError
from .fields import Field, Json, is_currency, to_decimal, units_of
from .query import PERIODS, RecordQuery
from .results import Record, RecordGroup, RecordResult, Totals
from .schema import validator_of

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
    value: Any
    schema: object = None


class _Sums:
    """The count and the totals of all the matches, or of one group's. Each number comes with its units' fields."""

    def __init__(self, numbers: Sequence[tuple[Field, Sequence[Field]]], label: object = None) -> None:
        self.label, self.count, self._numbers = label, 0, numbers
        self._totals: dict[str, dict[str, Totals]] = {field.name: {} for field, _ in numbers}
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, values: Sequence[Json]) -> None:
        self.count += len(values)
        for field, units in self._numbers:
            totals = self._totals[field.name]
            for unit, part in (map_reduce(values, _unit_reader(units)) if units else {"": values}).items():
                if numbers := [each for each in map(to_decimal, map(field.read, part)) if each is not None]:
                    self._counts[field.name, unit] += len(numbers)
                    old = totals.get(unit, _NOTHING)
                    total = reduce(_EXACT.add, numbers, old.sum)
                    numbers += [each for each in (old.min, old.max) if each is not None]
                    mean = _ROUNDED.divide(total, self._counts[field.name, unit])
                    totals[unit] = Totals(total, min(numbers), max(numbers), mean)
            if len(totals) > MOST_GROUPS:
                raise InvalidInputError(f"{field.name} comes in over {MOST_GROUPS} units; narrow the query")

    def result(self) -> RecordGroup:
        by_unit = {
            name: dict(sorted(units.items())) for name, units in self._totals.items() if len(units) > 1
        }
        plain = {
            name: first(units.values(), _NOTHING) for name, units in self._totals.items() if len(units) < 2
        }
        return RecordGroup(self.label, self.count, plain, by_unit)


def _unit_reader(units: Sequence[Field]) -> Callable[[Json], str]:
    cases = [(field, str.upper if is_currency(field) else str) for field in units]
    return lambda value: "/".join([case(str(field.read(value) or "").strip()) for field, case in cases])


class Tally:
    def __init__(self, query: RecordQuery) -> None:
        self._query, self._fits = query, validator_of(query.fields).isinstance_python
        fields = list(query.scalars.values())
        self._numbers = [(field, units_of(field, fields)) for field in fields if field.kind == "number"]
        self._all, self._unreadable = _Sums(self._numbers), 0
        self._groups: dict[Any, _Sums] = {}
        self._leaders: list[tuple[Any, StoredRecord]] = []

    def add(self, records: Sequence[StoredRecord]) -> None:
        query = self._query
        records = [each for each in records if query.start <= each.time < query.end]
        matches = [each for each in records if self._fits(each.value)]
        self._unreadable += len(records) - len(matches)
        for test in query.tests:
            matches = [each for each in matches if test(each.value)]
        self._all.add([each.value for each in matches])
        if query.group_by is not None:
            self._group(query.group_by, matches)
        self._leaders += [(self._rank(each), each) for each in matches]
        # Sorting only once the list has doubled keeps a late page from costing a sort for each batch.
        if query.page_end is not None and len(self._leaders) > 2 * query.page_end:
            self._leaders = sorted(self._leaders, reverse=query.descending)[: query.page_end]

    def result(self) -> RecordResult[Json]:
        query, whole = self._query, self._all.result()
        page = [
            Record(each.id, datetime.fromtimestamp(each.time, query.zone), each.value)
            for _, each in sorted(self._leaders, reverse=query.descending)[query.offset : query.page_end]
        ]
        end, groups = query.offset + len(page), self._ordered_groups()
        next_offset = end if page and end < whole.count else None
        return RecordResult(
            whole.count, whole.totals, page, groups, next_offset, self._unreadable, whole.totals_by_unit
        )

    def _rank(self, record: StoredRecord) -> tuple[bool, Any] | None:
        """Those that lack the field that is sorted by come last either way. Ties go by time, order and id."""
        if not (field := self._query.order_field):
            return None
        key = field.comparable(field.read(record.value), self._query.zone)
        return (key is None) != self._query.descending, key

    def _group(self, name: str, matches: Sequence[StoredRecord]) -> None:
        field, zone = self._query.scalars.get(name), self._query.zone
        members: dict[object, list[Json]] = defaultdict(list)
        for record in matches:
            time, value = record.time, record.value
            label = field.read(value) if field else datetime.fromtimestamp(time, zone).strftime(PERIODS[name])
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
        grouped = query.scalars.get(query.group_by or "")
        follows_order = grouped is None or grouped.kind == "time" or grouped is field
        keys = sorted(self._groups.keys() - {None}, reverse=follows_order and query.descending)
        groups = [self._groups[key].result() for key in (*keys, None) if key in self._groups]
        if field and grouped is not field and all(field.name in group.totals for group in groups):
            groups.sort(key=lambda group: group.totals[field.name].sum, reverse=query.descending)
        return groups

"""A question about the records of one type, checked against their fields."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from dateutil.relativedelta import relativedelta
from pydantic_core import to_jsonable_python

from ..model.checks import check_count
from ..model.errors import InvalidInputError
from ..model.times import parse_moment
from .fields import Field, Json, scalars

DEFAULT_LIMIT = 20
_MOST_WORDS = 3  # Each costs a pass over the rows, and the first few leave little else.

# Each period that records can be grouped by, and how one is named. The names sort by time.
PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}

_EXPECTED = {
    "text": "text",
    "number": "a number, such as 12.5",
    "boolean": "true or false",
    "time": 'an ISO 8601 time, day or month, such as "2025-05-03"',
}


@dataclass
class RecordQuery:
    """Its arguments are those of `RecordType.query`. A bad one raises `InvalidInputError`, naming what is valid."""

    type: str
    fields: Sequence[Field]
    where: Mapping[str, object] | None = None
    since: date | str | None = None
    until: date | str | None = None
    order: str = "newest"
    group_by: str | None = None
    limit: int | None = DEFAULT_LIMIT
    offset: int = 0
    zone: tzinfo = UTC

    def __post_init__(self) -> None:
        self.scalars = {field.name: field for field in scalars(self.fields)}
        if not isinstance(self.where, Mapping | None):
            raise InvalidInputError("where is not a mapping; pass a dict of field names and values")
        self.words: list[str] = []  # Each is in the stored text of every match.
        self.tests = [self._test(name, wanted) for name, wanted in (self.where or {}).items()]
        self.start = -math.inf if self.since is None else _span("since", self.since, self.zone)[0]
        self.end = math.inf if self.until is None else _span("until", self.until, self.zone)[1]
        if self.start > self.end:
            raise InvalidInputError("since is after until; swap them")
        orders = orders_of(self.fields)
        self.order_field, self.descending = orders[_choice("order", self.order, orders)]
        if self.group_by is not None:
            self.group_by = _choice("group_by", self.group_by, groupings_of(self.fields))
        check_count("offset", self.offset)
        self.page_end = None if self.limit is None else self.offset + check_count("limit", self.limit)

    def _test(self, name: str, wanted: object) -> Callable[[Json], bool]:
        if name not in self.scalars:
            raise InvalidInputError(f"where has an unknown field; use {', '.join(self.scalars)}")
        field, zone = self.scalars[name], self.zone
        if wanted is None:
            return lambda value: field.read(value) is None
        if isinstance(wanted, Mapping):
            if not wanted or wanted.keys() - {"min", "max"} or field.kind not in ("number", "time"):
                raise InvalidInputError(
                    f'{name} is given a range that it cannot have; give a number or a time "min", "max" or both'
                )
            low = self._bounds(field, wanted["min"])[0] if "min" in wanted else -math.inf
            high = self._bounds(field, wanted["max"])[1] if "max" in wanted else math.inf
            ranges = [(low, high)]
        else:
            options = wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
            ranges = [self._bounds(field, option) for option in options]
            if field.kind != "time":
                allowed = {low for low, _ in ranges}
                # A default, which may be that of a whole nested model, is not in the stored text.
                is_spelt = not field.parent and field.comparable(field.default, zone) not in allowed
                if field.kind == "text" and len(allowed) == 1 and is_spelt:
                    self.words += filter(str.isalnum, str(min(allowed)).split()[:_MOST_WORDS])
                return lambda value: field.comparable(field.read(value), zone) in allowed

        def is_within(value: Json) -> bool:
            found = field.comparable(field.read(value), zone)
            return found is not None and any(low <= found <= high for low, high in ranges)

        return is_within

    def _bounds(self, field: Field, wanted: object) -> tuple[Any, Any]:
        """The least and the greatest value that count as `wanted`. They differ only for a day or a month."""
        if field.kind == "time":
            start, end = _span(field.name, wanted, self.zone)
            return start, max(start, math.nextafter(end, -math.inf))
        wanted = to_jsonable_python(wanted, serialize_unknown=True)
        found = None if isinstance(wanted, dict | list) else field.comparable(wanted, self.zone)
        if field.choices and found not in [field.comparable(each, self.zone) for each in field.choices]:
            raise InvalidInputError(
                f"{field.name} is unknown; pass one of {', '.join(map(str, field.choices))}"
            )
        if found is None:
            raise InvalidInputError(f"{field.name} has a bad value; pass {_EXPECTED[field.kind]}")
        return found, found


def orders_of(fields: Sequence[Field]) -> dict[str, tuple[Field | None, bool]]:
    """By its name, the field that each order goes by, if not the time, and whether it descends."""
    by_time: dict[str, tuple[Field | None, bool]] = {"newest": (None, True), "oldest": (None, False)}
    by_field = {sign + field.name: (field, bool(sign)) for field in scalars(fields) for sign in ("", "-")}
    return {**by_time, **by_field, **by_time}  # A field may be named "newest".


def groupings_of(fields: Sequence[Field]) -> list[str]:
    return list(dict.fromkeys([*(field.name for field in scalars(fields)), *PERIODS]))


def _choice(name: str, value: object, choices: Collection[str]) -> str:
    """The choice that a value names, in any case."""
    if not (alike := [each for each in choices if each.lower() == str(value).strip().lower()]):
        raise InvalidInputError(f"{name} is unknown; pass one of {', '.join(choices)}")
    return str(value) if value in alike else alike[0]


def _span(name: str, value: object, zone: tzinfo) -> tuple[float, float]:
    """Where a year, a month or a day starts and ends. For a time, both are that time."""
    for form, length in (("%Y", relativedelta(years=1)), ("%Y-%m", relativedelta(months=1))):
        with suppress(ValueError, TypeError, OverflowError):
            start = datetime.strptime(value, form).replace(tzinfo=zone)  # type: ignore[arg-type]
            return start.timestamp(), (start + length).timestamp()
    return parse_moment(name, value, zone), parse_moment(name, value, zone, day_end=True)

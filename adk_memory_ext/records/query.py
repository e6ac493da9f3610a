"""A question about the records of one type, checked against their fields."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from dateutil.relativedelta import relativedelta
from pydantic_core import to_jsonable_python

from ..model.checks import check_count
from ..model.errors import InvalidInputError
from ..model.times import parse_moment
from .fields import Field, Json, scalars
from .schema import validator_of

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


class RecordQuery:
    """Raises `InvalidInputError`, which names what is valid, for an unknown field or a bad value.

    Args:
        type: The records' type.
        fields: All its fields. The attribute of that name has the `scalars` among them.
        where: By field, a value, a list of values, or an inclusive range as `{"min": ..., "max": ...}`.
        since, until: When the records were made. `until` takes in the whole of a day or a month.
        order: "newest", "oldest", a field's name, or that with "-" before it for descending.
        group_by: A field's name, or one of `PERIODS`.
        limit, offset: The page of records. With None for a limit, it holds them all.
        zone: Where days are meant.
    """

    def __init__(
        self,
        type: str,
        fields: Sequence[Field],
        *,
        where: Mapping[str, object] | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        order: str = "newest",
        group_by: str | None = None,
        limit: int | None = DEFAULT_LIMIT,
        offset: int = 0,
        zone: tzinfo = UTC,
    ) -> None:
        self.type, self.zone = type, zone
        self.fits = validator_of(fields).isinstance_python
        fields = list(scalars(fields))
        self.fields = {field.name: field for field in fields}
        if not isinstance(where, Mapping | None):
            raise InvalidInputError("where is not a mapping; pass a dict of field names and values")
        self.words: list[str] = []  # Each is in the stored text of every match.
        self.tests = [self._test(name, wanted) for name, wanted in (where or {}).items()]
        self.start = -math.inf if since is None else _span("since", since, zone)[0]
        self.end = math.inf if until is None else _span("until", until, zone)[1]
        if self.start > self.end:
            raise InvalidInputError("since is after until; swap them")
        if order not in (orders := orders_of(fields)):
            raise InvalidInputError(f"order is unknown; pass one of {', '.join(orders)}")
        by_time = order in ("newest", "oldest")
        self.order_field = None if by_time else self.fields.get(order) or self.fields[order[1:]]
        self.descending = order == "newest" or not (by_time or order in self.fields)
        if group_by is not None and group_by not in (groupings := groupings_of(fields)):
            raise InvalidInputError(f"group_by is unknown; pass one of {', '.join(groupings)}")
        self.group_by = group_by
        self.limit = None if limit is None else check_count("limit", limit)
        self.offset = check_count("offset", offset)

    def _test(self, name: str, wanted: object) -> Callable[[Json], bool]:
        if name not in self.fields:
            raise InvalidInputError(f"where has an unknown field; use {', '.join(self.fields)}")
        field, zone = self.fields[name], self.zone
        read, comparable = field.reader(), field.comparable
        if wanted is None:
            return lambda value: read(value) is None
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
                is_spelt = not field.parent and comparable(field.default, zone) not in allowed
                if field.kind == "text" and len(allowed) == 1 and is_spelt:
                    self.words += re.findall("[a-z0-9]+", str(min(allowed)))[:_MOST_WORDS]
                return lambda value: comparable(read(value), zone) in allowed

        def is_within(value: Json) -> bool:
            found = comparable(read(value), zone)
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


def orders_of(fields: Sequence[Field]) -> list[str]:
    by_field = (sign + field.name for field in scalars(fields) for sign in ("", "-"))
    return list(dict.fromkeys(["newest", "oldest", *by_field]))


def groupings_of(fields: Sequence[Field]) -> list[str]:
    return list(dict.fromkeys([*(field.name for field in scalars(fields)), *PERIODS]))


def _span(name: str, value: object, zone: tzinfo) -> tuple[float, float]:
    """Where a year, a month or a day starts and ends. For a time, both are that time."""
    for form, length in (("%Y", relativedelta(years=1)), ("%Y-%m", relativedelta(months=1))):
        with suppress(ValueError, TypeError, OverflowError):
            start = datetime.strptime(value, form).replace(tzinfo=zone)  # type: ignore[arg-type]
            return start.timestamp(), (start + length).timestamp()
    return parse_moment(name, value, zone), parse_moment(name, value, zone, day_end=True)

"""What a query of records returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Record(Generic[T]):
    """One record: its memory id, when it was first recorded, and its value."""

    id: str
    time: datetime
    value: T


@dataclass(frozen=True)
class Totals:
    """One numeric field, over the records that have it. With none, `sum` is 0 and the rest are None."""

    sum: Decimal
    min: Decimal | None
    max: Decimal | None
    mean: Decimal | None


@dataclass(frozen=True)
class RecordGroup:
    """The matches that share a `key`: a field's value as JSON has it, or a period such as "2025-05"."""

    key: Any
    count: int
    totals: Mapping[str, Totals]
    totals_by_unit: Mapping[str, Mapping[str, Totals]] = field(default_factory=dict)


@dataclass(frozen=True)
class RecordResult(Generic[T]):
    """`count`, `totals` and `groups` cover every match, while `records` is one page of them.

    Attributes:
        totals_by_unit: For a field whose matches differ in currency or unit, the totals in each. Such a field is
            not in `totals`.
        next_offset: Where the next page starts, if there is one.
        unreadable: How many entries of this type, which might have matched, do not fit its fields.
    """

    count: int
    totals: Mapping[str, Totals]
    records: list[Record[T]]
    groups: list[RecordGroup]
    next_offset: int | None
    unreadable: int
    totals_by_unit: Mapping[str, Mapping[str, Totals]] = field(default_factory=dict)

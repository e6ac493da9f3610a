"""The days that a phrase's meaning names."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from .grammar import Meaning

Days = tuple[date, date]
"""The first day of a period, and the day after its last."""

UNIT_DAYS = {"day": 1, "weekend": 7, "week": 7, "fortnight": 14, "month": 31, "year": 366}
_AROUND = range(-4, 5)  # Years or months within which any date comes round, 29 February included.
_DAY = timedelta(1)


class Viewpoint(NamedTuple):
    """The day from which a date is seen, and whether one with no year or week lies ahead of it."""

    today: date
    ahead: bool


def days_of(meaning: Meaning, view: Viewpoint) -> list[Days]:
    """Each period that it may mean. There are none for a day that does not exist."""
    with suppress(ValueError, OverflowError):
        if "month" in meaning:
            return [days for reading in readings(meaning) for days in _in_month(reading, view)]
        if "day" in meaning:
            steps = [meaning["step"]] if "unit" in meaning else _AROUND
            options = _narrowed((_units_on("month", n, view.today) for n in steps), meaning["day"])
            return options if "unit" in meaning else _chosen(options, view)
        if (month := meaning.get("season")) and "year" in meaning:
            return [_months(meaning["year"], first, 3) for first in ((12, 0) if month == 12 else (month,))]
        if month:
            return _chosen(
                [_months(view.today.year + n, month, 3) for n in _AROUND], view, meaning.get("step")
            )
        if "weekday" in meaning:
            return [_day(view.today + timedelta(offset)) for offset in _to_weekday(meaning, view)]
        return _counted(meaning, view) if "unit" in meaning else [_months(meaning["year"], 1, 12)]
    return []


def readings(meaning: Meaning) -> list[Meaning]:
    """3/5/2025 is a day in May to some and in March to others, so it names both."""
    swapped = (
        [meaning | {"day": meaning["month"], "month": meaning["day"]}] if "either_order" in meaning else []
    )
    return [each for each in (meaning, *swapped) if 1 <= each["month"] <= 12]


def _day(day: date) -> Days:
    return day, day + _DAY


def _months(year: int, month: int, count: int = 1) -> Days:
    first, after = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + count))
    return first, after


def _narrowed(months: Iterable[Days], day: int | None) -> list[Days]:
    """That day of each month that has it."""
    if day is None:
        return [*months]
    return [_day(first.replace(day=day)) for first, after in months if 1 <= day <= (after - first).days]


def _chosen(options: Sequence[Days], view: Viewpoint, step: int | None = None) -> list[Days]:
    """Of periods in order, the last or the next. With no `step` it is the nearest in view, which may be under way."""
    if step == 1 or (view.ahead and not step):
        return [(first, after) for first, after in options if (first if step else after) > view.today][:1]
    return [(first, after) for first, after in options if (after if step else first) <= view.today][-1:]


def _in_month(meaning: Meaning, view: Viewpoint) -> list[Days]:
    month, day, year = meaning["month"], meaning.get("day"), view.today.year
    step = meaning.get("step") if "unit" in meaning or not day else None
    if "year" in meaning or "unit" in meaning or (step == 0 and not view.ahead):
        return _narrowed([_months(meaning.get("year") or year + (step or 0), month)], day)
    return _chosen(_narrowed((_months(year + n, month) for n in _AROUND), day), view, step)


def _to_weekday(meaning: Meaning, view: Viewpoint) -> list[int]:
    distance, step = meaning["weekday"] - view.today.weekday(), meaning.get("step")
    before, after = -(-distance % 7 or 7), distance % 7 or 7
    if "unit" in meaning:
        return [distance + 7 * meaning["step"]]
    if step == -1:
        return [before - 7 * (meaning.get("count", 1) - 1)]
    if step == 1:  # People differ on whether "next Friday" is the coming one or next week's.
        return [after] if "coming" in meaning else sorted({after, distance + 7})
    return [distance % 7 if view.ahead else distance if step == 0 else before]


def _counted(meaning: Meaning, view: Viewpoint) -> list[Days]:
    unit, step, count, today = meaning["unit"], meaning.get("step"), meaning.get("count", 1), view.today
    if step is None:
        return _chosen([_units_on(unit, n, today) for n in _AROUND], view)
    if "if_ahead" in meaning and not view.ahead:
        return []
    if "stretch" in meaning:
        length = timedelta(UNIT_DAYS[unit] * count)
        first = today if step > 0 else today - length
        return [(first, first + length + _DAY * ("before_today" not in meaning))]
    spread = (-1, 0, 1, 2) if "about" in meaning else (0,)
    found = [_units_on(unit, step * (count + more), today) for more in spread]
    if unit == "weekend" and not step and not view.ahead and "coming" not in meaning and found[0][0] > today:
        return [_units_on(unit, -1, today), *found]
    return found


def _units_on(unit: str, count: int, today: date) -> Days:
    """The day, weekend, calendar week, month or year that is `count` after today's."""
    if unit == "day":
        return _day(today + timedelta(count))
    if unit == "month":
        return _months(today.year, today.month + count)
    if unit == "year":
        return _months(today.year + count, 1, 12)
    monday = today + timedelta(count * UNIT_DAYS[unit] - today.weekday())
    return monday + timedelta(5 * (unit == "weekend")), monday + timedelta(7)

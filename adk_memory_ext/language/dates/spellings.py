"""The English spellings of a date, and the days that each one means."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from .words import (
    MONTH_NUMBERS,
    TOMORROW,
    WEEKDAY_NUMBERS,
    WEEKDAYS,
    YESTERDAY,
    date_pattern,
    number_of,
    words,
)

Days = tuple[date, date]
"""The first day of a period, and the day after its last."""

SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 29)}
_STEPS = {"last": -1, "previous": -1, "past": -1, "this": 0, "next": 1, "coming": 1}
_UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 31, "year": 366}
_LEAP_CYCLE = 9  # Years within which any date comes round, 29 February included.


class Viewpoint(NamedTuple):
    """The day from which a date is seen, and whether one with no year or week lies ahead of it."""

    today: date
    ahead: bool


_Match = re.Match[str]
_Reader = Callable[[_Match, Viewpoint], list[Days]]


class Spelling(NamedTuple):
    """One way to write a date.

    Attributes:
        needs: It is tried only on a text with one of these words or, if there are none, with a number.
        only_in_range: By itself it is too likely to mean something else, as "May" is.
    """

    needs: frozenset[str]
    template: str
    read: _Reader
    relative: bool = False
    only_in_range: bool = False


@cache
def compiled(template: str) -> re.Pattern[str]:
    """Compiled at first use, so that a query pays only for the spellings that it might have."""
    return date_pattern(rf"(?<![a-z0-9_])(?:{template})(?:(?![a-z0-9])|(?=t[0-9]))")


def _day(day: date) -> list[Days]:
    return [(day, day + timedelta(1))]


def _months(year: int, month: int, count: int = 1) -> list[Days]:
    first, after = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + count))
    return [(first, after)]


def _nearest(options: Iterable[list[Days]], view: Viewpoint) -> list[Days]:
    """The first that has not ended if the view is ahead, or else the first that has begun."""
    fitting = (
        days for days in options if (days[0][1] > view.today if view.ahead else days[0][0] <= view.today)
    )
    return next(fitting, [])


def _steps(view: Viewpoint) -> range:
    return range(_LEAP_CYCLE) if view.ahead else range(0, -_LEAP_CYCLE, -1)


def _calendar(match: _Match, view: Viewpoint, day: int | None = None) -> list[Days]:
    found = match.groupdict()
    month = MONTH_NUMBERS.get(found["month"]) or int(found["month"])
    day = number_of(found["day"]) if found.get("day") else day

    def in_year(year: int) -> list[Days]:
        if not 1 <= month <= 12:
            return []
        return _months(year, month) if day is None else _day(date(year, month, day))

    if found.get("year"):
        return in_year(int(found["year"]))
    if found.get("of_year"):
        return in_year(view.today.year + _STEPS[found["of_year"]])
    if which := found.get("which"):
        if which == "this" and not view.ahead:
            return in_year(view.today.year)
        ((first, after),) = _months(view.today.year, view.today.month)
        view = {"last": Viewpoint(first - timedelta(1), False), "next": Viewpoint(after, True)}.get(
            which, view
        )
    years = (view.today.year + step for step in _steps(view))
    return _nearest((in_year(year) for year in years if (day or 1) <= monthrange(year, month)[1]), view)


def _days_of_month(match: _Match, view: Viewpoint) -> list[Days]:
    """There are five days in "8 to 12 September", and two in "8 and 12 September"."""
    first, last = number_of(match["first"]), number_of(match["last"])
    # "28 to 3 October" begins in September, and "September 28 to 3" ends in October.
    starts_earlier = last < first and match.start("month") > match.start("last")
    found = []
    for named, _ in _calendar(match, view, last if starts_earlier else first):
        start = (named - relativedelta(months=int(starts_earlier))).replace(day=first)
        end = (start + relativedelta(months=int(last < first))).replace(day=last)
        is_list = match["link"].strip() == "and" and not (match["opening"] or "").startswith("between")
        found += _day(start) + _day(end) if is_list else [(start, end + timedelta(1))]
    return found


def _nth(match: _Match, view: Viewpoint) -> list[Days]:
    day, which = number_of(match["day"]), match.groupdict().get("which")
    steps = [_STEPS[which]] if which else _steps(view)
    firsts = (_months(view.today.year, view.today.month + step)[0][0] for step in steps)
    options = (
        _day(first.replace(day=day)) for first in firsts if day <= monthrange(first.year, first.month)[1]
    )
    return next(options, []) if which else _nearest(options, view)


def _either_order(match: _Match, _: Viewpoint) -> list[Days]:
    """3/5/2025 is a day in May to some and in March to others, so it names both."""
    a, b, year = int(match["a"]), int(match["b"]), int(match["year"])
    orders = sorted({(a, b), (b, a)})
    return [_day(date(year + 2000 * (year < 100), month, day))[0] for month, day in orders if month <= 12]


def _either_order_without_year(match: _Match, view: Viewpoint) -> list[Days]:
    a, b = int(match["a"]), int(match["b"])
    years = [view.today.year + step for step in _steps(view)]
    return [
        days
        for month, day in sorted({(a, b), (b, a)})
        if 1 <= month <= 12
        for days in _nearest(
            (_day(date(y, month, day)) for y in years if day <= monthrange(y, month)[1]), view
        )
    ]


def _year(match: _Match, _: Viewpoint) -> list[Days]:
    return _months(int(match["year"]), 1, 12)


def _season(match: _Match, view: Viewpoint) -> list[Days]:
    month, today = SEASONS[match["season"]], view.today
    if year := match.groupdict().get("year"):
        return _months(int(year), month, 3) + (_months(int(year), 0, 3) if month == 12 else [])
    seasons = [_months(today.year + step, month, 3)[0] for step in range(-2, 2)]
    if match["which"] == "next":
        return [(first, after) for first, after in seasons if first > today][:1]
    if match["which"] == "last":
        return [(first, after) for first, after in seasons if after <= today][-1:]
    return _nearest(([days] for days in (seasons if view.ahead else reversed(seasons))), view)


def _units_on(unit: str, count: int, today: date) -> list[Days]:
    """The day, calendar week, month or year that is `count` after today's."""
    if unit == "day":
        return _day(today + timedelta(count))
    if unit == "month":
        return _months(today.year, today.month + count)
    if unit == "year":
        return _months(today.year + count, 1, 12)
    monday = today + timedelta(count * (14 if unit == "fortnight" else 7) - today.weekday())
    return [(monday + timedelta(5 * (unit == "weekend")), monday + timedelta(7))]


def _days_on(count: int) -> _Reader:
    return lambda _, view: _day(view.today + timedelta(count))


def _counted(sign: int) -> _Reader:
    def read(match: _Match, view: Viewpoint) -> list[Days]:
        count = number_of(match["count"])
        spread = (-1, 0, 1, 2) if re.search("few|several", match["count"]) else (0,)
        return [_units_on(match["unit"], sign * (count + more), view.today)[0] for more in spread]

    return read


def _in_units(match: _Match, view: Viewpoint) -> list[Days]:
    """Unless the query looks ahead, "in three days" is a duration."""
    return _counted(1)(match, view) if view.ahead else []


def _stretch(match: _Match, view: Viewpoint) -> list[Days]:
    days = timedelta(_UNIT_DAYS[match["unit"]] * number_of(match.groupdict().get("count") or "1"))
    first = view.today if _STEPS[match["which"]] > 0 else view.today - days
    return [(first, first + days + timedelta(1))]


def _this_unit(match: _Match, view: Viewpoint) -> list[Days]:
    days = _units_on(match["unit"], _STEPS[match["which"]], view.today)
    if match["unit"] == "weekend" and match["which"] == "this" and not view.ahead and days[0][0] > view.today:
        return _units_on("weekend", -1, view.today) + days
    return days


def _weekend(_: _Match, view: Viewpoint) -> list[Days]:
    return _nearest((_units_on("weekend", step, view.today) for step in _steps(view)), view)


def _weekday(match: _Match, view: Viewpoint) -> list[Days]:
    found, today = match.groupdict(), view.today
    distance = WEEKDAY_NUMBERS[found["weekday"]] - today.weekday()
    before, after = -(-distance % 7 or 7), distance % 7 or 7
    if found.get("count"):
        offsets = [before - 7 * (number_of(found["count"]) - 1)]
    elif found.get("of_week"):
        offsets = [distance + 7 * _STEPS[found["of_week"]]]
    else:
        # People differ on whether "next Friday" is the coming one or next week's.
        offsets = {
            "last": [before],
            "previous": [before],
            "past": [before],
            "coming": [after],
            "next": sorted({after, distance + 7}),
            "this": [distance % 7 if view.ahead else distance],
        }.get(found.get("which") or "", [distance % 7 if view.ahead else before])
    return [_day(today + timedelta(offset))[0] for offset in offsets]


_NUMBER: frozenset[str] = frozenset()
_MONTH_NAMES, _DAY_NAMES, _SEASON_NAMES = (
    frozenset(MONTH_NUMBERS),
    frozenset(WEEKDAY_NUMBERS),
    frozenset(SEASONS),
)
_UNITS = words("day days week weeks weekend weekends fortnight month months year years")

_DAY, _MONTH, _YEAR = "(?P<day>DAY)", "(?P<month>MONTH)", "(?P<year>YEAR)"
_AND_YEAR = rf"(?:(?:\.?,? ?|-| of ){_YEAR}|,? (?:of )?(?P<of_year>last|this|next) year)?"
_NAMED = rf"(?:(?:on )?(?:{'|'.join(WEEKDAY_NUMBERS)}),? (?:the )?)?"  # The "Monday" of "Monday 8 June".
_OPENING = "(?P<opening>between |from )?"
_TO_LAST = r"(?P<link> ?- ?| (?:to|and|until|till|through|thru) )(?:the )?(?P<last>DAY)"
_COUNT, _UNIT = "(?P<count>COUNT)", "(?P<unit>day|weekend|week|fortnight|month|year)"
_LENGTH = f"(?P<unit>{'|'.join(_UNIT_DAYS)})"
_SEASON = f"(?P<season>{'|'.join(SEASONS)})"
_WEEKDAY, _OF_WEEK = "(?P<weekday>WEEKDAY)", "(?P<of_week>last|this|next) week"
_A, _B = r"(?<![0-9][./-])(?P<a>[0-3]?[0-9])", "(?P<b>[0-3]?[0-9])"
_TOMORROW, _YESTERDAY = f"(?:{'|'.join(TOMORROW)})", f"(?:{'|'.join(YESTERDAY)})"
_NOT_THE = r"(?<!\bthe\s)(?<!\bmy\s)(?<!\bour\s)"  # "My last night in Rome" was not last night.

# The more exact spellings come first, and each takes its words out of the text.
SPELLINGS = (
    Spelling(_NUMBER, rf"{_YEAR}[-/.](?P<month>[01]?[0-9])[-/.]{_DAY}(?!\.[0-9])", _calendar),
    Spelling(_NUMBER, rf"{_A}[-/.]{_B}[-/.]{_YEAR}(?!\.[0-9])", _either_order),
    Spelling(_NUMBER, rf"{_A}/{_B}/(?P<year>[0-9]{{2}})", _either_order),
    Spelling(_NUMBER, rf"on (?!24/7){_A}/{_B}(?=ALONE)", _either_order_without_year),
    Spelling(
        _MONTH_NAMES,
        rf"{_OPENING}(?:the )?(?P<first>DAY){_TO_LAST}(?: of)? {_MONTH}{_AND_YEAR}",
        _days_of_month,
    ),
    Spelling(
        _MONTH_NAMES,
        rf"{_OPENING}{_MONTH}\.? (?P<first>DAY){_TO_LAST}(?!(?: of)? MONTH| ?[ap]m){_AND_YEAR}",
        _days_of_month,
    ),
    Spelling(_NUMBER, rf"{_NAMED}(?=[0-9]){_DAY}(?: of |\.? |-)?{_MONTH}{_AND_YEAR}", _calendar),
    Spelling(_MONTH_NAMES, rf"{_NAMED}(?P<day>ORDINAL) (?:of |(?!march|may)){_MONTH}{_AND_YEAR}", _calendar),
    Spelling(_MONTH_NAMES, rf"{_NAMED}{_MONTH}\.? (?:the )?{_DAY}{_AND_YEAR}", _calendar),
    Spelling(_MONTH_NAMES, rf"{_MONTH}[.,]?(?: of)? (?:{_YEAR}|(?P<of_year>last|this|next) year)", _calendar),
    Spelling(_NUMBER, rf"{_YEAR}-(?P<month>[01][0-9])(?!-)", _calendar),
    Spelling(_MONTH_NAMES, rf"(?P<which>last|next|this(?! may [a-z]| march [a-z])) {_MONTH}", _calendar),
    Spelling(_MONTH_NAMES, rf"(?:in|during|throughout|of|early|late|mid)[\s-]{_MONTH}(?!'s)", _calendar),
    Spelling(_MONTH_NAMES, rf"(?=[a-z]{{7}}|july){_MONTH}", _calendar),
    Spelling(_MONTH_NAMES, _MONTH, _calendar, only_in_range=True),
    Spelling(_UNITS, r"the (?P<day>ORDINAL) of (?P<which>last|this|next) month", _nth, relative=True),
    Spelling(words("the"), r"(?:on|WEEKDAY,?) the (?P<day>ORDINAL)(?=ALONE)", _nth),
    Spelling(_NUMBER, r"(?<=the\s)(?=[0-9])(?P<day>ORDINAL)(?=ALONE)", _nth, only_in_range=True),
    Spelling(_SEASON_NAMES, rf"{_SEASON}(?: of)? {_YEAR}", _season),
    Spelling(_SEASON_NAMES, rf"(?P<which>last|this|next|in the|during the|over the) {_SEASON}", _season),
    Spelling(_NUMBER, rf"(?:in|during|of) {_YEAR}", _year),
    Spelling(_NUMBER, _YEAR, _year, only_in_range=True),
    Spelling(
        _DAY_NAMES,
        rf"(?:on )?(?P<weekday>{'|'.join(WEEKDAYS)}),? (?:of )?{_OF_WEEK}",
        _weekday,
        relative=True,
    ),
    Spelling(_DAY_NAMES, rf"{_OF_WEEK},? (?:on )?{_WEEKDAY}", _weekday, relative=True),
    Spelling(words("ago"), rf"{_COUNT} (?P<weekday>{'|'.join(WEEKDAYS)})s ago", _weekday, relative=True),
    Spelling(
        _DAY_NAMES, rf"(?:this )?(?P<which>last|past|previous|this|next|coming|on) {_WEEKDAY}", _weekday
    ),
    Spelling(
        _DAY_NAMES,
        rf"(?<!every\s)(?<!each\s)(?<!black\s)(?<!good\s)(?<!cyber\s)(?P<weekday>{'|'.join(WEEKDAYS)})",
        _weekday,
    ),
    Spelling(_DAY_NAMES, _WEEKDAY, _weekday, only_in_range=True),
    Spelling(_UNITS, f"day before {_YESTERDAY}", _days_on(-2), relative=True),
    Spelling(_UNITS, f"day after {_TOMORROW}", _days_on(2), relative=True),
    Spelling(words("night"), "(?P<part>night) before last", _days_on(-2), relative=True),
    Spelling(frozenset(YESTERDAY), _YESTERDAY, _days_on(-1), relative=True),
    Spelling(frozenset(HOURS), f"{_NOT_THE}last (?P<part>night|evening)(?! of)", _days_on(-1), relative=True),
    Spelling(frozenset(TOMORROW), _TOMORROW, _days_on(1), relative=True),
    Spelling(frozenset(HOURS), f"this (?P<part>{'|'.join(HOURS)})", _days_on(0), relative=True),
    Spelling(words("today tonight"), "today|tonight", _days_on(0), relative=True),
    Spelling(words("ago"), "COUNT (?:hour|minute|min)s? ago", _days_on(0), relative=True),
    Spelling(_UNITS, f"{_COUNT} {_UNIT}s? (?:ago|back(?=ALONE))", _counted(-1), relative=True),
    Spelling(_UNITS, f"{_COUNT} {_UNIT}s? from now", _counted(1), relative=True),
    Spelling(_UNITS, f"in {_COUNT} {_UNIT}s?", _in_units, relative=True),
    Spelling(
        _UNITS, f"{_UNIT} before last", lambda m, view: _units_on(m["unit"], -2, view.today), relative=True
    ),
    Spelling(
        _UNITS,
        f"(?P<which>last|past|previous|next|coming) {_COUNT} {_LENGTH}s(?! of)",
        _stretch,
        relative=True,
    ),
    Spelling(
        _UNITS,
        f"(?:(?:in|over|within|during) the |(?=past|coming))(?P<which>last|past|next|coming) {_LENGTH}(?! of)",
        _stretch,
        relative=True,
    ),
    Spelling(
        _UNITS,
        r"(?!(?<=the\s)next)(?P<which>this|last|past|previous|next|coming) (?P<unit>weekend|week|month|year)(?! of)",
        _this_unit,
        relative=True,
    ),
    Spelling(_UNITS, "(?:at|on|over) the weekend(?! of)", _weekend, relative=True),
    Spelling(
        _UNITS, "the other day", lambda _, view: [(view.today - timedelta(7), view.today)], relative=True
    ),
)

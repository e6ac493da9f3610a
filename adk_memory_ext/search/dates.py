"""The periods that a query names, in the English spellings that people type."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from ..index.arrays import Floats, Mask

_Days = tuple[date, date]
"""The first day of a period, and the day after its last."""

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_COUNTS = {"a": 1, "couple": 2, "few": 3} | {word: number for number, word in enumerate(_NUMBERS, 1)}
_PARTS = {
    "MONTH": f"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)}|sept)\\b\\.?",
    "DAY": r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?",
    "YEAR": r"(?P<year>(?:19|20)[0-9]{2})",
    "COUNT": f"(?:a )?(?P<count>[0-9]{{1,3}}|{'|'.join(_COUNTS)})(?: of)?",
    "UNIT": "(?P<unit>day|week|month|year)",
    "SEASON": f"(?P<season>{'|'.join(_SEASONS)})",
}
# No spelling below can match without one of these, and most queries have none.
_HINTS = frozenset(
    {*_MONTHS, *_WEEKDAYS, *_SEASONS, *(name[:3] for name in _MONTHS)}
    | {"sept", "yesterday", "today", "tonight", "ago", "last", "past", "previous", "this", *"0123456789"}
)
_WORD = re.compile("[a-z]+|[0-9]")


class Period(NamedTuple):
    """A half-open range of times. It is `relative` if its words depend on the day on which they are said."""

    start: float
    end: float
    words: str
    relative: bool


def periods_in(text: str, now: float, zone: tzinfo) -> list[Period]:
    """Days begin in `zone`. A date with no year is the latest such date that has begun."""
    text = text.lower()
    if _HINTS.isdisjoint(_WORD.findall(text)):
        return []
    text = " ".join(text.split())
    today = datetime.fromtimestamp(now, zone).date()
    periods = []
    for pattern, read, relative in _SPELLINGS:
        for match in pattern.finditer(text):
            try:
                ranges = [
                    [datetime.combine(d, time(), zone).timestamp() for d in r] for r in read(match, today)
                ]
            except (ValueError, OverflowError):
                ranges = []
            periods += [Period(start, end, match[0], relative) for start, end in ranges]
            text = text.replace(match[0], "|", 1)
    return periods


def within(times: Floats, periods: Sequence[Period], *, days_after: int = 0) -> Mask:
    """Which times are in a period or, with `days_after`, in that many days after one."""
    inside = np.zeros(len(times), bool)
    for start, end in {(period.start, period.end) for period in periods}:
        if days_after:
            start, end = end, end + days_after * 86_400
        inside |= (start <= times) & (times < end)
    return inside


def _day(day: date) -> list[_Days]:
    return [(day, day + timedelta(1))]


def _months(year: int, month: int, count: int = 1) -> list[_Days]:
    first, after = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + count))
    return [(first, after)]


def _calendar(match: re.Match[str], today: date) -> list[_Days]:
    found = match.groupdict()
    name = found["month"]
    month = int(name) if name.isdigit() else [m[:3] for m in _MONTHS].index(name[:3]) + 1
    day = int(found.get("day") or 1)
    year = int(found.get("year") or today.year - ((month, day) > (today.month, today.day)))
    return _day(date(year, month, day)) if found.get("day") else _months(year, month)


def _either_order(match: re.Match[str], today: date) -> list[_Days]:
    """3/5/2025 is a day in May to some and in March to others, so it names both."""
    a, b, year = int(match["a"]), int(match["b"]), int(match["year"])
    orders = sorted({(a, b), (b, a)})
    return [_day(date(year + 2000 * (year < 100), month, day))[0] for month, day in orders if month <= 12]


def _season(match: re.Match[str], today: date) -> list[_Days]:
    month = _SEASONS[match["season"]]
    if year := match.groupdict().get("year"):
        return _months(int(year), month, 3) + (_months(int(year), 0, 3) if month == 12 else [])
    recent = [_months(today.year - back, month, 3)[0] for back in range(3)]
    return [next(days for days in recent if days[match[0].startswith("last")] <= today)]


def _units_back(unit: str, count: int, today: date) -> list[_Days]:
    if unit == "day":
        return _day(today - timedelta(count))
    if unit == "month":
        return _months(today.year, today.month - count)
    if unit == "year":
        return _months(today.year - count, 1, 12)
    monday = today - timedelta(today.weekday() + 7 * count)
    return [(monday + timedelta(5 * (unit == "weekend")), monday + timedelta(7))]


def _count(match: re.Match[str]) -> int:
    word = match.groupdict().get("count") or "one"
    return _COUNTS.get(word) or int(word)


def _ago(match: re.Match[str], today: date) -> list[_Days]:
    spread = (-1, 0, 1, 2) if match["count"] == "few" else (0,)
    return [_units_back(match["unit"], _count(match) + more, today)[0] for more in spread]


def _until_today(match: re.Match[str], today: date) -> list[_Days]:
    days = {"day": 1, "week": 7, "month": 31, "year": 366}[match["unit"]] * _count(match)
    return [(today - timedelta(days), today + timedelta(1))]


def _weekday(match: re.Match[str], today: date) -> list[_Days]:
    return _day(today - timedelta((today.weekday() - _WEEKDAYS.index(match["weekday"]) - 1) % 7 + 1))


def _spelling(
    pattern: str, read: Callable[[re.Match[str], date], list[_Days]], *, relative: bool = False
) -> tuple[re.Pattern[str], Callable[[re.Match[str], date], list[_Days]], bool]:
    pattern = re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern)
    return re.compile(rf"\b(?:{pattern})(?![0-9a-su-z])", re.ASCII), read, relative


# The more exact spellings come first, and each takes its words out of the text.
_SPELLINGS = (
    _spelling(r"YEAR[-/.年](?P<month>[01]?[0-9])[-/.月]DAY", _calendar),
    _spelling(r"(?P<a>[0-3]?[0-9])[-/.](?P<b>[0-3]?[0-9])[-/.](?P<year>(?:19|20)[0-9]{2})", _either_order),
    _spelling(r"(?P<a>[0-3]?[0-9])/(?P<b>[0-3]?[0-9])/(?P<year>[0-9]{2})", _either_order),
    _spelling(r"DAY(?: of |[ -])?MONTH(?:(?:, ?|[ -])YEAR)?", _calendar),
    _spelling(r"MONTH (?:the )?DAY\b(?:(?:, ?| )YEAR)?", _calendar),
    _spelling(r"MONTH(?:,| of)? YEAR", _calendar),
    _spelling(r"YEAR-(?P<month>[01][0-9])(?!-)", _calendar),
    _spelling(r"(?:in|during|of|last|early|late|mid)[ -]MONTH", _calendar),
    _spelling(r"SEASON(?: of)? YEAR", _season),
    _spelling(r"(?:in|during|of) YEAR", lambda match, _: _months(int(match["year"]), 1, 12)),
    _spelling(r"(?:last|this|in the|during the|over the) SEASON\b", _season),
    _spelling(r"day before yesterday", lambda _, today: _day(today - timedelta(2)), relative=True),
    _spelling(r"yesterday|last night\b", lambda _, today: _day(today - timedelta(1)), relative=True),
    _spelling(
        r"today|tonight|this (?:morning|afternoon|evening)", lambda _, today: _day(today), relative=True
    ),
    _spelling(r"COUNT UNITs? ago", _ago, relative=True),
    _spelling(r"(?:last|past|previous) COUNT UNITs", _until_today, relative=True),
    _spelling(r"(?:in the last|over the last|past) UNIT\b", _until_today, relative=True),
    _spelling(
        r"(?P<which>this|last|previous) (?P<unit>weekend|week|month|year)\b(?! of)",
        lambda match, today: _units_back(match["unit"], int(match["which"] != "this"), today),
        relative=True,
    ),
    _spelling(f"(?:last|on|this past) (?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
)

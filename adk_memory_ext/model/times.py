"""Moments and durations, as people write them and as they are stored (seconds since the epoch)."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import partial

from dateutil import parser

from .errors import InvalidInputError

Clock = Callable[[], datetime]

# A day inside the years 1 to 9999, so that every moment can be shown in any zone.
EARLIEST = -62_135_510_400.0
LATEST = 253_402_214_400.0

_USE_ISO = 'pass ISO 8601, such as "2025-05-03T14:00:00Z"'
_SPELLING_CHARS = 100  # The longest real spelling, JavaScript's, has about 70.
# A whole number of this shape is a year, or a day such as 20250513, and not seconds into 1970.
_YEAR_OR_DAY = re.compile(r"(?:19|20|21)\d\d(?:[01]\d[0-3]\d)?")
# Seconds, or milli-, micro- or nanoseconds from 2001 on. Twelve digits could be either, or 202505131400.
_EPOCH = re.compile(r"(?:-?[0-9]{9,11}|[0-9]{13}|[0-9]{16}|[0-9]{19})(?:\.[0-9]+)?")
_TIME_OF_DAY = re.compile(r"\d(?::|T\d|H| ?[AP]\.?M\b)|\d-\d\d-\d\d \d")
_YEAR_FIRST = re.compile(r"(?<![\d./-])\d{4}(?:[-/. ]+\d\d?[-/. ]+\d|\d{4})")
# They differ in year, month and day, so a text that reads the same with both has all three.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001
_PLAINER = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"(?:UTC|GMT) ?(?=[+-]\d)", ""),  # dateutil would turn the sign round, as POSIX does.
        (r"([+-][\d:]{4,5}) (?:\([A-Z ]+\)|UTC)$", r"\1"),
        (r"\b(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(?:ST|ND|RD|TH)\b|\bOF\b|日", " "),
        (r"([AP])\.M\b\.?", r"\1M"),
        (r" ?[年月] ?", "/"),
    )
]

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?([smhdw]?)")


def system_clock() -> datetime:
    return datetime.now(UTC)


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_iso(seconds: float) -> str:
    return to_datetime(seconds).isoformat()


def to_seconds(epoch: float) -> float:
    """An epoch time in seconds, whether it is counted in those or in milli-, micro- or nanoseconds."""
    if epoch <= LATEST:
        return epoch
    return next((epoch / unit for unit in (10**3, 10**6, 10**9) if epoch <= LATEST * unit), epoch)


def parse_moment(field: str, value: object, zone: tzinfo = UTC, *, day_end: bool = False) -> float:
    """Reads a datetime, a date, an epoch time or any common spelling of one, as seconds since the epoch.

    What could be read in two ways, such as "03/04/2025" or "2030", raises `InvalidInputError`.

    Args:
        zone: Where a time with no zone is meant.
        day_end: Read a day with no time as the midnight that ends it, not the one that starts it.
    """
    with suppress(ArithmeticError):
        if (seconds := _seconds(field, value, zone, day_end)) is not None and EARLIEST <= seconds <= LATEST:
            return round(float(seconds), 6)
    raise InvalidInputError(
        f"{field} is not a time with a day, a month, a four-digit year and, if it has a zone, UTC or an"
        f" offset; {_USE_ISO}"
    )


def _seconds(field: str, value: object, zone: tzinfo, day_end: bool) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float | date):
        return None
    if isinstance(value, int | float) and not (
        10**8 <= abs(value) < 10**20 or (abs(value) < 10**8 and _YEAR_OR_DAY.fullmatch(str(value)))
    ):
        return value
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or zone).timestamp()
    text = " ".join(str(value).upper().split())
    if _EPOCH.fullmatch(text):
        return to_seconds(float(text))
    readings = _readings(text) if len(text) <= _SPELLING_CHARS else set()
    if len(readings) > 1:
        raise InvalidInputError(
            f"{field} is ambiguous, as its day and month could be either way round; {_USE_ISO}"
        )
    if not readings:
        return None
    moment = readings.pop() + timedelta(days=day_end and not _TIME_OF_DAY.search(text))
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _readings(text: str) -> set[datetime]:
    """Each time that `text` may mean. There is none if a part is missing, where dateutil would guess it."""
    if re.fullmatch(r"[-+.\d]\d*\.?\d*", text) and len(text) != len("20250513"):
        return set()
    with suppress(ValueError):
        return {datetime.fromisoformat(text)}
    for pattern, plain in _PLAINER:
        text = pattern.sub(plain, text)
    parse = partial(parser.parse, text, tzinfos=_offset_only)
    with suppress(ValueError):
        moment = parse(default=_DEFAULTS[0])
        if moment == parse(default=_DEFAULTS[1]) and f"{moment.year:04}" in text:
            return (
                {moment} if _YEAR_FIRST.search(text) else {moment, parse(default=_DEFAULTS[0], dayfirst=True)}
            )
    return set()


def _offset_only(name: str | None, offset: int | None) -> tzinfo | None:
    if name not in (None, "UTC", "GMT"):
        raise ValueError("Names such as CST stand for several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))


def parse_duration(field: str, value: object) -> float:
    """Reads a timedelta, seconds, or text such as "2592000s" and "30d", as positive seconds."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())):
        value = float(match[1]) * _UNIT_SECONDS[match[2] or "s"]
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= LATEST:
        return float(value)
    raise InvalidInputError(
        f'{field} is not a positive duration; pass "2592000s", "30d", a number of seconds or a timedelta'
    )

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
# Seconds, or milli-, micro- or nanoseconds from 2001 on. Twelve digits could be either, or 202505131400.
_EPOCH_DIGITS = (9, 10, 11, 13, 16, 19)
# They differ in year, month, day and hour, so a text has each part that reads the same with both.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2, 1))  # noqa: DTZ001
_MISREAD_BY_DATEUTIL = re.compile(
    r"""
    (?:UTC|GMT)\ ?(?=[+-]\d)  # It would turn the sign round, as POSIX does.
    | (?:(?<=[+-]\d{4})|(?<=[+-]\d\d:\d\d))\ (?:\([A-Z ]+\)|UTC)$  # A zone's name after its offset.
    | \b(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* | (?<=\d)(?:ST|ND|RD|TH)\b | \bOF\b
    """,
    re.VERBOSE,
)
_PLAINER = {
    "A.M.": "AM",
    "P.M.": "PM",
    "A.M": "AM",
    "P.M": "PM",
    "年": "/",
    "月": "/",
    "日": " ",
    "/ ": "/",
    " /": "/",
}
_SEPARATORS = str.maketrans("-/.,T", "     ")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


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
    # These whole numbers are years, or days such as 20250513, and not seconds into 1970.
    is_date = isinstance(value, int) and (1900 <= value < 2200 or 1900_00_00 <= value < 2200_00_00)
    if isinstance(value, int | float) and not (is_date or 10**8 <= abs(value) < 10**20):
        return value
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or zone).timestamp()
    text = " ".join(str(value).upper().split())
    if _is_number(unsigned := text[text.startswith(("+", "-")) :]):
        if len(unsigned.partition(".")[0]) in _EPOCH_DIGITS and not text.startswith("+"):
            return to_seconds(float(text))
        if len(text) != len("20250513"):
            return None
    readings = _readings(text) if len(text) <= _SPELLING_CHARS else set()
    if len(readings) > 1:
        raise InvalidInputError(
            f"{field} is ambiguous, as its day and month could be either way round; {_USE_ISO}"
        )
    if not readings:
        return None
    moment, is_day = readings.pop()
    moment += timedelta(days=day_end and is_day)
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _readings(text: str) -> set[tuple[datetime, bool]]:
    """Each time that `text` may mean, and whether it is a whole day. There is none if dateutil would guess a part."""
    with suppress(ValueError):
        return {(datetime.fromisoformat(text), len(text) <= len("2025-05-13"))}
    text = _MISREAD_BY_DATEUTIL.sub(" ", text)
    for spelling, plain in _PLAINER.items():
        text = text.replace(spelling, plain)
    parse = partial(parser.parse, text, tzinfos=_offset_only)
    with suppress(ValueError):
        moment, other = (parse(default=default) for default in _DEFAULTS)
        if moment.date() == other.date() and f"{moment.year:04}" in text:
            parts = "-".join(part.zfill(2) for part in text.translate(_SEPARATORS).split())
            is_year_first = f"{moment.date()}-" in f"{parts}-" or f"{moment:%Y%m%d}" in text
            swapped = moment if is_year_first else parse(default=_DEFAULTS[0], dayfirst=True)
            return {(each, moment != other) for each in (moment, swapped)}
    return set()


def _is_number(text: str) -> bool:
    return text.isascii() and text.replace(".", "", 1).isdecimal()


def _offset_only(name: str | None, offset: int | None) -> tzinfo | None:
    if name not in (None, "UTC", "GMT"):
        raise ValueError("Names such as CST stand for several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))


def parse_duration(field: str, value: object) -> float:
    """Reads a timedelta, seconds, or text such as "2592000s" and "30d", as positive seconds."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, str):
        text = value.strip().lower()
        number, unit = (text[:-1].rstrip(), text[-1]) if text[-1:] in _UNIT_SECONDS else (text, "s")
        value = float(number) * _UNIT_SECONDS[unit] if _is_number(number) else None
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= LATEST:
        return float(value)
    raise InvalidInputError(
        f'{field} is not a positive duration; pass "2592000s", "30d", a number of seconds or a timedelta'
    )

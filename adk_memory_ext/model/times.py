"""Moments and durations, as people write them and as they are stored (seconds since the epoch)."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from .errors import InvalidInputError

Clock = Callable[[], datetime]

# A day inside the years 1 to 9999, so that every moment can be shown in any zone.
EARLIEST = -62_135_510_400.0
LATEST = 253_402_214_400.0

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?([smhdw]?)")


def system_clock() -> datetime:
    return datetime.now(UTC)


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_iso(seconds: float) -> str:
    return to_datetime(seconds).isoformat()


def parse_moment(field: str, value: object) -> float:
    """Reads a datetime, ISO 8601 text or epoch seconds. A time with no zone is taken as UTC."""
    # Python would read some long numbers as a date, a separator and a time.
    if isinstance(value, str) and not re.match(r"\s*[0-9]{9}", value):
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip().upper())
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, int | float) and not isinstance(value, bool) and EARLIEST <= value <= LATEST:
        return round(float(value), 6)
    raise InvalidInputError(f'{field} is not a time; pass ISO 8601, such as "2025-05-03T14:00:00Z"')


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

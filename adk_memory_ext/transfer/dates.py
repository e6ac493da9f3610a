"""Times as people and their tools spell them. One that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import datetime

from ..model.errors import InvalidInputError
from ..model.times import parse_moment

_CLOCK = re.compile(
    r"(?:T|\b(?:AT )?)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?P<second>:\d\d(?:[.,]\d+)?)?|(?= ?[AP]\.?M\b))"
    r"(?: ?(?P<half>[AP])\.?M\b\.?)?"
    r"(?: ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?: \([A-Z ]+\)| UTC)?)?(?!\w))?"
)
_NOISE = re.compile(r"\b(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(?:ST|ND|RD|TH)\b|\bOF\b|(?<=\bSEP)T\b")
_DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
_CURE = 'write ISO 8601, such as "2025-05-03T14:00:00Z"'


def read_time(field: str, value: object) -> float:
    """Seconds since the epoch. A time with no zone is taken as UTC."""
    text = " ".join(str(value).upper().split()) if isinstance(value, str | int | float) else ""
    if re.fullmatch(r"\d{10}(\d{3}){0,3}(\.\d+)?", text):
        # Seconds, or a thousandth, millionth or billionth of them. A smaller number may be a spreadsheet's day.
        return parse_moment(field, float(text) / 10 ** (len(text.partition(".")[0]) - 10))
    try:
        readings = {datetime.fromisoformat(text)}
    except ValueError:
        readings = _readings(text) if len(text) < 100 else set()
    if len(readings) > 1:
        raise InvalidInputError(
            f"{field} is ambiguous, as its day and month could be either way round; {_CURE}"
        )
    if not readings:
        raise InvalidInputError(
            f"{field} is not a date with a four-digit year and, if it has a zone, UTC or an offset; {_CURE}"
        )
    return parse_moment(field, readings.pop())


def _readings(text: str) -> set[datetime]:
    time = "00:00"
    if clock := _CLOCK.search(text):
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
        hour = int(clock["hour"])
        if clock["half"] and hour <= 12:
            hour = hour % 12 + 12 * (clock["half"] == "P")
        time = f"{hour:02}:{clock['minute'] or '00'}{clock['second'] or ''}"
        if clock["sign"]:
            time += f"{clock['sign']}{clock['hours']:0>2}:{clock['minutes'] or '00'}"
    day = " ".join(re.sub(r"[-/.,年月日]", " ", _NOISE.sub("", text)).split())
    readings = set()
    for spelling in _DAYS:
        with suppress(ValueError):
            date = datetime.strptime(day, spelling).date()  # noqa: DTZ007
            readings.add(datetime.fromisoformat(f"{date}T{time}"))
    return readings

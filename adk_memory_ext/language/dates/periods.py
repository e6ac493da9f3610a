"""The periods that a query names, as ranges of time in the service's zone."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ..terms import fold
from .english import MOST_DATES, Found, dates_in, may_have_date
from .languages import languages_of
from .locales import translations
from .mentions import OFFSETS

_LONGEST_MENTIONED = 31  # In days. A longer period holds its own talk, and would need hundreds of tokens.
_DAY = timedelta(1)
_HALF_A_YEAR = 183
_SHORTEST_MONTH = 28
_SMALL_HOURS = 6 * 3_600  # A night that ends before this hour is not part of the next day.


class Period(NamedTuple):
    """A half-open range of times.

    Attributes:
        words: The part of the query that names it, as it was written.
        relative: The words mean another day whenever they are said, so they are no use as search terms.
    """

    start: float
    end: float
    words: str
    relative: bool


def periods_in(text: str, now: float, zone: tzinfo) -> list[Period]:
    """Days begin in `zone`. A date with no year is the latest that has begun, unless the query looks ahead."""
    languages = languages_of(text)
    if not languages and text.isascii() and not may_have_date(text.lower()):
        return []
    plain, places = _plain(text)
    today = datetime.fromtimestamp(now, zone).date()
    periods = []
    for found in _dates(plain, languages, today):
        words = text[places[found.start] : places[found.end]]
        with suppress(ValueError, OverflowError):
            periods += [
                Period(
                    _at(first, found.hours[0], zone),
                    _at(after, found.hours[1] - 24, zone),
                    words,
                    found.relative,
                )
                for first, after in found.days
            ]
    return [period for period in dict.fromkeys(periods) if period.start < period.end]


def mentions_of(period: Period, zone: tzinfo) -> list[tuple[str, float, float]]:
    """Each (token, start, end) such that a turn with that `day_mentions` token, said then, speaks of the period."""
    with suppress(ValueError, OverflowError):
        first = datetime.fromtimestamp(period.start, zone).date()
        last = datetime.fromtimestamp(max(period.start, period.end - _SMALL_HOURS), zone).date()
        if (count := (last - first).days + 1) <= _LONGEST_MENTIONED:
            days = [first + timedelta(n) for n in range(count)]
            mentions, opening = [*_mentions(days)], datetime.combine(first, time(), zone)
            edges = {n for _, start, end in mentions for n in (start, end)}
            midnights = {n: (opening + n * _DAY).timestamp() for n in edges}
            return [(token, midnights[start], midnights[end]) for token, start, end in mentions] + [
                (day.isoformat(), -math.inf, math.inf) for day in days
            ]
    return []


def _mentions(days: Sequence[date]) -> Iterator[tuple[str, int, int]]:
    """Tokens, with the days on which they point into `days`, counted from the first of those."""
    for offset in OFFSETS:
        yield f"{offset:+}", -offset, len(days) - offset
    for n, day in enumerate(days):
        weekday = day.weekday()
        monday = n - weekday
        yield f"weekday:{weekday}", n - 7, n + 1
        yield f"last:{weekday}", n + 1, n + 8
        yield f"next:{weekday}", monday - 7, monday
        yield f"day:{day.day}", n - _SHORTEST_MONTH + 1, n + 1
        yield f"{day.month:02}-{day.day:02}", n - _HALF_A_YEAR, n + _HALF_A_YEAR
        if weekday == 6 and monday >= 0:
            yield "week:+1", monday - 7, monday
            yield "week:-1", monday + 7, monday + 14


def _dates(plain: str, languages: Sequence[str], today: date) -> Iterator[Found]:
    for language in languages:
        for start, end, english in islice(translations(plain, language), MOST_DATES):
            plain = plain[:start] + "|" * (end - start) + plain[end:]
            yield from (found._replace(start=start, end=end) for found in dates_in(english, today))
    yield from dates_in(plain, today)


def _at(day: date, hours: int, zone: tzinfo) -> float:
    return (datetime.combine(day, time(), zone) + timedelta(hours=hours)).timestamp()


def _plain(text: str) -> tuple[str, Sequence[int]]:
    """The folded text, and where in the text each of its characters, and its end, came from."""
    if text.isascii():
        return text.lower(), range(len(text) + 1)
    pieces = [*map(_plain_character, text)]
    return "".join(pieces), [*(at for at, piece in enumerate(pieces) for _ in piece), len(text)]


@lru_cache(4_096)
def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    return "-" if unicodedata.category(character) == "Pd" else fold(character)

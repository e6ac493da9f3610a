"""The periods that a query names, as ranges of time in the service's zone, and the session that it points to."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import NamedTuple

from ..languages import languages_of_dates, without_recall_words
from ..lexicon import DECIMALS, ENGLISH, fold, listed, words_in
from .days import Days, Viewpoint, days_of
from .grammar import HOURS, Meaning
from .matching import Phrase, Text

_MOST_DATES = 100  # A pasted log has thousands.
_WHOLE_DAY = (0, 24)
_DAY = timedelta(1)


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


def times_in(text: str, now: datetime | None) -> tuple[list[Period], int, str]:
    """A query's periods; how many sessions back it points, or -1 for the very first, or 0; and the words for that.

    Days begin in the zone of `now`. A date with no year is the latest that has begun, unless the query looks ahead.
    """
    folded = fold(text)
    said = set(words_in(folded))
    codes = languages_of_dates(folded, said)
    has_cue = not said.isdisjoint(listed(ENGLISH, "dates", "cues", "query_cues"))
    may_have_date = now and now.tzinfo and (codes or has_cue or not DECIMALS.isdisjoint(folded))
    may_have_session = codes or not said.isdisjoint(listed(ENGLISH, "dates", "session_cues"))
    if not may_have_date and not may_have_session:
        return [], 0, ""
    read = Text(text, codes)
    periods = [*dict.fromkeys(_periods(read, now))] if now and may_have_date else []
    for start, end, meaning in islice(read.phrases("session"), 1) if may_have_session else ():
        words = read.written(start, end)
        # With a subject it is "the last time that I flew".
        if "if_alone" not in meaning or not words_in(
            fold(without_recall_words(text.replace(words, " "), codes))
        ):
            return periods, meaning.get("count") or 1, words
    return periods, 0, ""


def _periods(read: Text, now: datetime) -> Iterator[Period]:
    for first, last, found in _dates(read, now.date()):
        words = read.written(first.start, last.end)
        relative = _is_relative(first.meaning) or _is_relative(last.meaning)
        for start, after in found:
            is_one_day = first is last and after - start == _DAY
            hours = HOURS.get(first.meaning.get("part", ""), _WHOLE_DAY) if is_one_day else _WHOLE_DAY
            with suppress(ValueError, OverflowError):
                opens, closes = _at(start, hours[0], now.tzinfo), _at(after, hours[1] - 24, now.tzinfo)
                if opens < closes:
                    yield Period(opens, closes, words, relative)


def _dates(read: Text, today: date) -> Iterator[tuple[Phrase, Phrase, list[Days]]]:
    """The first and last phrase of each date or range, and the days that it may mean."""
    phrases = [*islice(read.phrases("phrase"), _MOST_DATES)]
    tenses = {tense for each in read.phrases("tense") for tense in each.meaning} if phrases else set()
    back, ahead = Viewpoint(today, False), Viewpoint(today, True)
    # Whether "Friday" is the last or the next goes by the tense. In the present tense it may be either.
    views = [back] if "past" in tenses or not tenses else [ahead] if "future" in tenses else [back, ahead]
    while phrases:
        first = phrases.pop(0)
        meaning = first.meaning
        link = _link(read, first, phrases[0]) if phrases else None
        if link and (found := _range(meaning, phrases[0].meaning, views[0])):
            if link == "to" or "between" in meaning:
                yield first, phrases.pop(0), found
                continue
            if "bare" in meaning or "bare" in phrases[0].meaning:  # There are two days in "8 and 12 May".
                [(start, after)] = found
                yield first, phrases.pop(0), [(start, start + _DAY), (after - _DAY, after)]
                continue
        if "since" in meaning and "bare" not in meaning:
            whole_days = first._replace(meaning=meaning | {"part": ""})
            yield whole_days, whole_days, [(day, today + _DAY) for day, _ in days_of(meaning, back)]
        elif ("weak" not in meaning and "bare" not in meaning) or "sure" in meaning:
            meanings = (
                [meaning, meaning | {"step": 1}]
                if "either" in meaning and "past" not in tenses
                else [meaning]
            )
            yield first, first, [days for view in views for each in meanings for days in days_of(each, view)]


def _link(read: Text, first: Phrase, last: Phrase) -> str | None:
    if first.end == last.start:
        return "to" if "-" in read.gap_before(last.start) else None
    if read.tokens[first.end : last.start] in (["-"], ["~"]):
        return "to"
    link = read.longest("link", first.end)
    return next(iter(link.meaning)) if link and first.end < last.start <= link.end else None


def _range(first: Meaning, last: Meaning, view: Viewpoint) -> list[Days]:
    """An end that leaves out its month, year or week takes it from the other end."""
    fields = [field for field in first if field in ("day", "month")]
    lacks_month = fields == ["day"] and {"day", "month"} <= last.keys() and "bare" not in last
    if ("bare" in first and not lacks_month) or ("bare" in last and fields != ["month", "day"]):
        return []
    if lacks_month and first["day"] <= last["day"]:
        first, lacks_month = last | {"day": first["day"]}, False
    if "day" in last and "month" not in last and "year" in last:
        first = first | {"year": last["year"]}
    starts, ends = days_of(first, view), days_of(last, view)
    if starts and not lacks_month and "step" not in last:
        following = days_of(last, Viewpoint(starts[0][0], True))
        ends = following if following and following[0][1] > starts[0][0] else ends
    if ends and "step" not in first:
        starts = days_of(first, Viewpoint(ends[0][1] - _DAY, False))
    # 3/5/2025 has two readings, and the shortest range is the one that reads both ends alike.
    ranges = [(start, end) for start, _ in starts for _, end in ends if start < end]
    return sorted(ranges, key=lambda days: days[1] - days[0])[:1]


def _is_relative(meaning: Meaning) -> bool:
    return ("unit" in meaning or "count" in meaning) and "month" not in meaning


def _at(day: date, hours: int, zone: tzinfo | None) -> float:
    return (datetime.combine(day, time(), zone) + timedelta(hours=hours)).timestamp()

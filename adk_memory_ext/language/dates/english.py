"""Finds dates, and ranges between them, in lower-case English."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from .spellings import HOURS, SEASONS, SPELLINGS, Days, Spelling, Viewpoint, compiled
from .words import MONTH_NUMBERS, TOMORROW, WEEKDAY_NUMBERS, YESTERDAY, words, words_in

# No spelling can match without one of these or a digit, and most queries have none.
_HINTS = frozenset({*MONTH_NUMBERS, *WEEKDAY_NUMBERS, *SEASONS, *HOURS, *TOMORROW, *YESTERDAY}) | words("""
    today tonight day days week weeks weekend weekends fortnight month months year years ago
""")
_NUMBER = re.compile(r"[0-9]|the (?:\w+[ -])?(?:first|second|third|\w+th)\b")
_PAST = re.compile(r"\b(?:did|was|were|had|said|told|went|happened|discussed|talked|mentioned)\b")
_FUTURE = re.compile(
    r"'ll\b|\b(?:will|shall|going to|gonna|upcoming|coming up|planned|scheduled|due|plans"
    r"|do (?:i|we) (?:have|need)|have (?:i|we) got|am i|are we|what(?:'?s| is) (?:on|happening))\b"
)
_PRESENT = re.compile(r"\b(?:is|are|do|does|should|(?:what|when|who|where)'s)\b")
_OPENING = re.compile(r"\b(between|from|since)\s+(?:the\s+)?$")
_LINK = re.compile(r"\s*(?:(?P<and>and|&)|-+|to|until|till|til|through|thru)\s*(?:the\s+)?")
_PART_AFTER = re.compile(rf"\s+(?:in the |at )?({'|'.join(HOURS)})\b")
_PART_BEFORE = re.compile(rf"\b({'|'.join(HOURS)}) of (?:the )?$")
# What comes before a number that only looks like a date.
_NOT_A_DATE = re.compile(r"\b(?:version|ver|v|build|release|firmware|section|clause|chapter|patch)[\s.:]*$")
_REACH = 24  # Characters before a date in which those words are looked for.
MOST_DATES = 50  # A pasted log has thousands.


class Found(NamedTuple):
    """Where a date is in a text, the days that it may mean, and the hours of the first and last at which it runs."""

    start: int
    end: int
    days: list[Days]
    relative: bool
    hours: tuple[int, int] = (0, 24)


class _Date(NamedTuple):
    spelling: Spelling
    match: re.Match[str]

    def days(self, view: Viewpoint) -> list[Days]:
        try:
            return self.spelling.read(self.match, view)
        except (ValueError, OverflowError):
            return []


def may_have_date(lower: str) -> bool:
    return not _HINTS.isdisjoint(words_in(lower)) or bool(_NUMBER.search(lower))


def dates_in(text: str, today: date) -> list[Found]:
    if not may_have_date(text):
        return []
    dates = _single_dates(text)
    views = _viewpoints(text, today) if dates else []
    found = []
    while dates:
        first = dates.pop(0)
        start, end = first.match.span()
        opening = _OPENING.search(text, max(start - _REACH, 0), start)
        word, opened = (opening[1], opening.start()) if opening else ("", start)
        link = _LINK.fullmatch(text, end, dates[0].match.start()) if dates else None
        if link and (word == "between" or not link["and"]) and (days := _range(first, dates[0], views[0])):
            last = dates.pop(0)
            found.append(
                Found(opened, last.match.end(), days, first.spelling.relative or last.spelling.relative)
            )
        elif word == "since":
            days = [(day, today + timedelta(1)) for day, _ in first.days(Viewpoint(today, False))]
            found.append(Found(opened, end, days, first.spelling.relative))
        elif not first.spelling.only_in_range:
            found.append(_with_hours(text, first, [days for view in views for days in first.days(view)]))
    return found


def _single_dates(text: str) -> list[_Date]:
    dates: list[_Date] = []
    present = set(words_in(text))
    has_number = bool(_NUMBER.search(text))
    for spelling in SPELLINGS:
        if not (spelling.needs & present if spelling.needs else has_number):
            continue
        for match in compiled(spelling.template).finditer(text):
            start, end = match.span()
            if len(dates) == MOST_DATES:
                break
            text = text[:start] + "|" * (end - start) + text[end:]
            if not (match[0][0].isdigit() and _NOT_A_DATE.search(text, max(start - _REACH, 0), start)):
                dates.append(_Date(spelling, match))
    return sorted(dates, key=lambda each: each.match.start())


def _viewpoints(text: str, today: date) -> list[Viewpoint]:
    """Whether "Friday" is the last or the next goes by the tense. In the present tense it may be either."""
    back, ahead = Viewpoint(today, False), Viewpoint(today, True)
    if _PAST.search(text):
        return [back]
    if _FUTURE.search(text):
        return [ahead]
    return [back, ahead] if _PRESENT.search(text) else [back]


def _range(first: _Date, last: _Date, view: Viewpoint) -> list[Days]:
    """An end that leaves out its year or week takes it from the other end."""
    starts, ends = first.days(view), last.days(view)
    if starts and not last.spelling.relative:
        following = last.days(Viewpoint(starts[0][0], True))
        ends = following if following and following[0][1] > starts[0][0] else ends
    if ends and not first.spelling.relative:
        starts = first.days(Viewpoint(ends[0][1] - timedelta(1), False))
    # 3/5/2025 has two readings, and the shortest range is the one that reads both ends alike.
    ranges = [(start, end) for start, _ in starts for _, end in ends if start < end]
    return sorted(ranges, key=lambda days: days[1] - days[0])[:1]


def _with_hours(text: str, single: _Date, days: list[Days]) -> Found:
    start, end = single.match.span()
    part = single.match.groupdict().get("part")
    beside = _PART_AFTER.match(text, end) or _PART_BEFORE.search(text, max(start - _REACH, 0), start)
    if beside and not part and all((after - first).days == 1 for first, after in days):
        part, start, end = beside[1], min(start, beside.start()), max(end, beside.end())
    return Found(start, end, days, single.spelling.relative, HOURS[part] if part else (0, 24))

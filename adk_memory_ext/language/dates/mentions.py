"""The days that a stored turn speaks of, as tokens that hold in any time zone.

| Token | The day meant |
|---|---|
| `+1`, `-3` | That many days from the day of speaking |
| `weekday:4`, `last:4` | The first Friday from that day on; the last one before it |
| `next:4` | The Friday of the following week |
| `week:+1`, `week:-1` | Some day of the following week; of the week before |
| `day:8` | The next 8th of a month |
| `05-25`, `2025-05-25` | The nearest 25 May; that very day |

A change to what a text gives needs a new `ANALYZER_VERSION`.
"""

import re
from collections.abc import Iterator
from functools import cache

from ..terms import fold
from .words import (
    MONTH_NUMBERS,
    TOMORROW,
    WEEKDAY_NUMBERS,
    WEEKDAYS,
    YESTERDAY,
    date_pattern,
    number_of,
    words,
    words_in,
)

OFFSETS = tuple(sign * days for days in (*range(1, 15), 21, 28, 30) for sign in (1, -1))
"""The distances in days that have a token. People are not exact about others."""

# Not "hier" or "morgen", which also mean "here" and "morning". In Hindi and Urdu one word is both days.
_SPACED = {
    -2: words("anteayer anteontem vorgestern позавчера"),
    -1: words("ayer anoche ontem gestern ieri kemarin вчера امس بالامس গতকাল कल کل 어제 어제는")
    | set(YESTERDAY),
    1: words("manana amanha demain domani besok yarin завтра غدا আগামীকাল कल کل 내일 내일은") | set(TOMORROW),
    2: words("ubermorgen dopodomani послезавтра 모레"),
}
_UNSPACED = {"昨天": -1, "昨晚": -1, "昨日": -1, "一昨日": -2, "明天": 1, "明晚": 1, "明日": 1, "明後日": 2}
_UNSPACED_DAY = re.compile("|".join(_UNSPACED))
_HINTS = frozenset(
    {*MONTH_NUMBERS, *WEEKDAY_NUMBERS, *words("day days week weeks weekend fortnight night hier morgen")}
).union(*_SPACED.values())
_NUMBERED = re.compile("[0-9](?:st|nd|rd|th|-[01][0-9]-)")
_PAST = re.compile(
    r"\b(?:was|were|did|had|went|saw|met|got|took|came|ran|bought|ate|made|left|\w+[^e\W]ed)\b"
)
_FUTURE = re.compile(r"'(?:ll|m|re)\b|\b(?:will|going|gonna|is|am|are|have|need|moved|booked|\w*scheduled)\b")
_SENTENCE_END = re.compile(r"[.!?\n]")
_LONGEST = 30  # Characters in a mention, before the word that hints at it.
_TENSE_REACH = 80  # Characters either side of a weekday in which its verb is looked for.


def day_mentions(text: str) -> list[str]:
    """The tokens for "tomorrow", "in three days", "last Saturday", "on 8 June" and the like, each once."""
    lower = fold(text)
    found = [] if lower.isascii() else [f"{_UNSPACED[word]:+}" for word in _UNSPACED_DAY.findall(lower)]
    hints = _HINTS.intersection(words_in(lower)).union(_NUMBERED.findall(lower))
    done = 0
    for at in sorted(at for hint in hints for at in _places(hint, lower)):
        # The pattern is slow, so it is tried only around the words that it needs.
        while at >= done and (match := _mention().search(lower, max(at - _LONGEST, done), at + 2 * _LONGEST)):
            if match.start() > at:
                break
            done = match.end()
            found += _tokens(match)
    return list(dict.fromkeys(found))


def may_mention_day(word: str) -> bool:
    """Whether `day_mentions` could find anything at this written word."""
    lower = fold(word)
    return bool(
        _HINTS.intersection(words_in(lower)) or _NUMBERED.search(lower) or _UNSPACED_DAY.search(lower)
    )


def _places(word: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        yield at


@cache
def _mention() -> re.Pattern[str]:
    spellings = (
        r"(?:every|each|black|good|(?:la|esta) (?=manana)|(?:guten|am|heute|jeden) (?=morgen))\s*+[a-z]+",
        rf"(?P<after>day after (?:{'|'.join(TOMORROW)})|pasado manana|apres-demain|depois de amanha)",
        r"(?P<before>day before yesterday|avant-hier)",
        r"(?P<eve>last night|hier (?:soir|matin|j'\w+|je|on|nous))",
        r"(?P<morrow>morgen (?:habe|hab|bin|gehe|fahre|fliege|muss|ist|um|fruh|abend))",
        r"(?P<ahead>in )?(?P<count>COUNT) (?P<unit>day|week|fortnight)s?(?: (?P<way>ago|from now|from today))?",
        r"(?:(?P<which>last|past|next|this|coming|on|for|by|until|till) )?(?P<weekday>WEEKDAY)"
        r"(?: (?P<of_week>next|last) week)?(?!,? (?:the )?(?:DAY (?:of )?MONTH|MONTH DAY))",
        r"(?<!the\s)(?P<week>next|last) week(?! of)",
        r"(?P<weekend>this|next|last) weekend",
        r"(?P<iso>YEAR-[01][0-9]-[0-3][0-9])(?:t[0-9]{2})?",
        r"(?:on the )?(?P<day>DAY)(?: of)? ?(?P<month>MONTH)(?:,? (?P<year>YEAR))?",
        r"(?P<month2>MONTH)\.? (?:the )?(?P<day2>DAY)(?:,? (?P<year2>YEAR))?",
        r"(?:on|for|by) the (?P<nth>(?=[0-9])ORDINAL)(?=ALONE)",
        rf"(?P<word>{'|'.join(sorted(frozenset().union(*_SPACED.values())))})",
    )
    letter = r"[^\x00-/:-`{-\x7f]"
    return date_pattern(rf"(?<!{letter})(?:{'|'.join(spellings)})(?!{letter})")


def _tokens(match: re.Match[str]) -> Iterator[str]:
    for group, days in (("after", 2), ("before", -2), ("eve", -1), ("morrow", 1)):
        if match[group]:
            yield f"{days:+}"
    if match["word"]:
        yield from (f"{days:+}" for days, listed in _SPACED.items() if match["word"] in listed)
    elif match["count"] and (match["ahead"] or match["way"]):
        days = number_of(match["count"]) * {"day": 1, "week": 7, "fortnight": 14}[match["unit"]]
        if days in OFFSETS:
            yield f"{-days if match['way'] == 'ago' else days:+}"
    elif match["weekday"] and (match["which"] or match["weekday"] in WEEKDAYS):
        yield from (f"{way}:{WEEKDAY_NUMBERS[match['weekday']]}" for way in _ways(match))
    elif match["week"]:
        yield "week:+1" if match["week"] == "next" else "week:-1"
    elif match["weekend"]:
        way = {"this": "weekday", "next": "next", "last": "last"}[match["weekend"]]
        yield from (f"{way}:5", f"{way}:6")
    elif match["iso"]:
        yield match["iso"]
    elif match["nth"]:
        yield f"day:{number_of(match['nth'])}"
    elif month := match["month"] or match["month2"]:
        year = match["year"] or match["year2"]
        day = f"{MONTH_NUMBERS[month]:02}-{number_of(match['day'] or match['day2']):02}"
        yield f"{year}-{day}" if year else day


def _ways(match: re.Match[str]) -> list[str]:
    """Which Friday "Friday" is. Where people differ or the tense is mixed, it is both."""
    if match["of_week"]:
        return [match["of_week"]]
    if match["which"] in ("last", "past"):
        return ["last"]
    if match["which"] == "next":
        return ["weekday", "next"]
    if match["which"] not in (None, "on", "this"):
        return ["weekday"]
    before = _SENTENCE_END.split(match.string[max(match.start() - _TENSE_REACH, 0) : match.start()])[-1]
    sentence = before + _SENTENCE_END.split(match.string[match.end() : match.end() + _TENSE_REACH])[0]
    if not _PAST.search(sentence):
        return ["weekday"]
    return ["last", "weekday"] if _FUTURE.search(sentence) else ["last"]

"""The days that a stored turn speaks of, as tokens that hold in any time zone.

| Token | The day meant |
|---|---|
| `+1`, `-3` | That many days from the day of speaking |
| `weekday:4`, `last:4` | The first Friday from that day on; the last one before it |
| `next:4` | The Friday of the following week |
| `week:+1`, `week:-1` | Some day of the following week; of the week before |
| `day:8` | The next 8th of a month |
| `05-25`, `2025-05-25` | The nearest 25 May; that very day |
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache

from ..lexicon import ENGLISH, fold, listed, table, tables, words_in
from .days import UNIT_DAYS, readings
from .grammar import NUMBERS, TOKEN, Grammar, sections
from .matching import Phrase, Text
from .periods import Period

# The distances in days that have a token. People are not exact about others.
_OFFSETS = tuple(sign * days for days in (*range(1, 15), 21, 28, 30) for sign in (1, -1))
_WAYS = {-1: "last", 0: "weekday", 1: "next"}
_LEAD = 5  # Tokens of a phrase that may come before its cue.
_TENSE_REACH = 16  # Tokens either side of a weekday in which its verb is looked for.
_LONGEST_MENTIONED = 31  # In days. A longer period holds its own talk, and would need hundreds of tokens.
_HALF_A_YEAR = 183
_SHORTEST_MONTH = 28
_SMALL_HOURS = 6 * 3_600  # A night that ends before this hour is not part of the next day.


def day_mentions(text: str) -> list[str]:
    """The tokens for "tomorrow", "in three days", "last Saturday", "on 8 June" and the like, each once."""
    folded, (cues, unspaced, foreign) = fold(text), _cues()
    inside = [] if folded.isascii() else [cue[0] for cue in unspaced if cue in folded]
    if not (present := cues.intersection(words_in(folded))) and not inside:
        return []
    # Rules are slow, so they are tried only just before numbers and the words that they need.
    read, present = Text(text, (), foreign), present.union(inside)
    places = [at for at, token in enumerate(read.tokens) if token in present or token[0].isdigit()]
    starts = sorted({start for at in places for start in range(max(at - _LEAD, 0), at + 1)})
    return [*dict.fromkeys(token for each in read.phrases("turn", starts) for token in _tokens(read, each))]


def mentions_of(period: Period, zone: tzinfo) -> list[tuple[str, float, float]]:
    """Each (token, start, end) such that a turn with that `day_mentions` token, said then, speaks of the period."""
    with suppress(ValueError, OverflowError):
        first = datetime.fromtimestamp(period.start, zone).date()
        last = datetime.fromtimestamp(max(period.start, period.end - _SMALL_HOURS), zone).date()
        if (count := (last - first).days + 1) <= _LONGEST_MENTIONED:
            days = [first + timedelta(n) for n in range(count)]
            mentions, opening = [*_mentions(days)], datetime.combine(first, time(), zone)
            edges = {n for _, start, end in mentions for n in (start, end)}
            midnights = {n: (opening + timedelta(n)).timestamp() for n in edges}
            found = [(token, midnights[start], midnights[end]) for token, start, end in mentions]
            return found + [(day.isoformat(), -math.inf, math.inf) for day in days]
    return []


def _mentions(days: Sequence[date]) -> Iterator[tuple[str, int, int]]:
    """Tokens, with the days on which they point into `days`, counted from the first of those."""
    for offset in _OFFSETS:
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


@cache
def _cues() -> tuple[frozenset[str], list[str], Grammar]:
    """The words of which a mention has one, those that spaces do not set apart, and the other languages' rules."""
    entries = [each for data in tables("dates").values() for each in sections({"turn": data.get("any_turn")})]
    firsts = (fold(phrase).split()[0] for _, meaning, phrase in entries if "none" not in meaning)
    foreign = {words_in(word)[-1] for first in firsts for word in first.split("|")}
    endings = listed(ENGLISH, "dates", "ordinal_endings")
    numbers = {*map(str, NUMBERS["year"]), *(f"{day}{end}" for day in NUMBERS["day"] for end in endings)}
    unspaced = [word for word in foreign if not TOKEN.fullmatch(word)]
    return listed(ENGLISH, "dates", "cues") | foreign | numbers, unspaced, Grammar(entries)


def _tokens(read: Text, phrase: Phrase) -> list[str]:
    meaning = phrase.meaning
    unit, step = meaning.get("unit"), meaning.get("step")
    if not meaning.keys().isdisjoint(("weak", "bare", "stretch")):
        return []
    if "day" in meaning and "month" in meaning:
        year = f"{meaning['year']}-" if "year" in meaning else ""
        return [f"{year}{each['month']:02}-{each['day']:02}" for each in readings(meaning)]
    if "month" in meaning or "unsure" in meaning:
        return []
    if "day" in meaning:
        return [] if unit else [f"day:{meaning['day']}"]
    if "weekday" in meaning:
        return [] if "count" in meaning else [f"{way}:{meaning['weekday']}" for way in _ways(read, phrase)]
    if step is None or unit not in ("day", "weekend", "week", "fortnight"):
        return []
    if unit == "weekend":
        return [] if "count" in meaning else [f"{_WAYS[step]}:5", f"{_WAYS[step]}:6"]
    if unit == "week" and "count" not in meaning:
        return [f"week:{step:+}"] if step else []
    days = step * meaning.get("count", 1) * UNIT_DAYS[unit]
    return [f"{each:+}" for each in ((days, -days) if "either" in meaning else (days,)) if each in _OFFSETS]


def _ways(read: Text, phrase: Phrase) -> list[str]:
    """Which Friday "Friday" is. Where people differ or the tense is mixed, it is both."""
    if step := phrase.meaning.get("step"):
        is_sure = step < 0 or "unit" in phrase.meaning
        return (
            [_WAYS[step]] if is_sure else ["weekday"] if "coming" in phrase.meaning else ["weekday", "next"]
        )
    near = range(max(phrase.start - _TENSE_REACH, 0), min(phrase.end + _TENSE_REACH, len(read.tokens)))
    breaks = [at for at in near if read.tokens[at] in ".!?" or "\n" in read.gap_before(at)]
    start = max((at for at in breaks if at <= phrase.start), default=near.start)
    words = read.tokens[start : min((at for at in breaks if at >= phrase.end), default=near.stop)]
    english = table(ENGLISH, "dates")
    has_ending = any(
        word.endswith(english["past_ending"]) and not word.endswith(english["not_past"]) for word in words
    )
    if not has_ending and listed(ENGLISH, "dates", "past_verbs").isdisjoint(words):
        return ["weekday"]
    return ["last"] if listed(ENGLISH, "dates", "future_verbs").isdisjoint(words) else ["last", "weekday"]

"""Puts dates in other languages into English. The words come from Unicode's CLDR, by way of Babel."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from ..terms import fold
from . import colloquial
from .words import MONTHS, WEEKDAYS

_UNITS = ("day", "week", "month", "year")
_STEPS = {-1: "last", 0: "this", 1: "next"}
_DAYS = {-2: "2 days ago", -1: "yesterday", 0: "today", 1: "tomorrow", 2: "2 days from now"}
_WAYS = {"past": "ago", "future": "from now"}
_EAST_ASIAN = ("zh", "zh_Hant", "ja", "ko")
_LETTER = r"[\w\u0900-\u0963\u0980-\u09ff]"
_HAN_DIGITS = dict(zip("〇一二三四五六七八九两兩几幾", (*range(10), 2, 2, 3, 3), strict=True))
_HAN_NUMBER = f"[{''.join(_HAN_DIGITS)}十]{{1,3}}"
_YEAR = "(?P<year>(?:19|20)[0-9]{2})"
_PAST_TENSE = re.compile("(?:ने|था|थी|थे|हुई|हुआ|نے|تھا|تھی|تھے|ہوا)(?![\u0900-\u0963\\w])")

_Rule = tuple[re.Pattern[str], Callable[[re.Match[str]], str]]


def translations(plain: str, language: str) -> Iterator[tuple[int, int, str]]:
    """The start and end of each date in a folded text, and its English."""
    is_past = bool(_PAST_TENSE.search(plain))
    for pattern, translate in _rules(language):
        for match in pattern.finditer(plain):
            start, end = match.span()
            plain = plain[:start] + "|" * (end - start) + plain[end:]
            # Hindi and Urdu have one word for yesterday and tomorrow.
            if english := translate(match):
                yield start, end, english.partition(" or ")[0] if is_past else english


@cache
def _rules(language: str) -> list[_Rule]:
    from babel.localedata import LocaleDataDict, load  # Here, since an English query should not wait for it.

    data = LocaleDataDict(load(language))  # type: ignore[arg-type]  # Babel's two annotations differ.
    base = language.partition("_")[0]
    numbers = {
        word: n
        for n, forms in enumerate(fold(colloquial.NUMBERS.get(base, "")).split(), 1)
        for word in forms.split("/")
    }
    phrases = _phrases(language, data)
    months = {
        _spelled(name): MONTHS[number - 1]
        for context in ("format", "stand-alone")
        for number, name in data["months"][context]["wide"].items()
    } | {phrase: english for phrase, english in phrases.items() if english in MONTHS}
    phrases = {phrase: english for phrase, english in phrases.items() if english not in MONTHS}
    if language in _EAST_ASIAN:
        before, after = "", "(?:에는|에|은|는)?"
    else:
        before = rf"(?<!{_LETTER}){colloquial.PREFIXES.get(base, '')}"
        after = rf"{colloquial.SUFFIXES.get(base, '')}(?!{_LETTER})"

    def rule(pattern: str, translate: Callable[[re.Match[str]], str]) -> _Rule:
        return re.compile(f"{before}(?<![0-9])(?:{pattern}){after}"), translate

    def counted(english: str) -> Callable[[re.Match[str]], str]:
        return lambda match: english.format(
            numbers.get(count := match[match.lastindex or 0]) or _number(count)
        )

    count = f"([0-9]{{1,3}}|{_any_of(numbers) if numbers else _HAN_NUMBER})"
    templates: dict[str, list[str]] = {}
    for phrase in sorted((phrase for phrase in phrases if "{0}" in phrase), key=len, reverse=True):
        templates.setdefault(phrases.pop(phrase), []).append(
            _pattern(phrase).replace(r"\{0\}", count + r"\s*")
        )
    squeezed = {_squeezed(phrase): english for phrase, english in phrases.items()}
    by_name = {_squeezed(name): english for name, english in months.items()}
    day = r"[0-3]?[0-9](?![0-9])"
    link = f"(?:{fold(colloquial.RANGE_WORDS)})"
    if language in _EAST_ASIAN:
        number = f"(?:[0-9]{{1,2}}|{_HAN_NUMBER})"
        calendar = (
            rf"(?:{_YEAR}\s*[年년]\s*)?(?P<month>{number})\s*[月월]份?"
            rf"(?:\s*(?P<day>{number})\s*(?:[日号號일]|(?=[到至~-]))"
            rf"(?:\s*{link}\s*(?:(?P<last_month>{number})\s*[月월]\s*)?(?P<last>{number})\s*[日号號일])?)?"
        )
    else:
        calendar = (
            rf"(?:(?P<day>{day})(?:\.|er|o|-?го|ই|শে)?\s*(?:{link}\s*(?:(?:el|le|dem|il|o)\s+)?(?P<last>{day})\.?\s*)?"
            rf"(?:de\s+)?|(?:{colloquial.BEFORE_MONTH.get(base, '')})\s*)(?P<month>{_any_of(months)})"
            rf"(?:,?\s+(?:del?\s+)?{_YEAR})?"
        )
    return [
        *(rule("|".join(patterns), counted(english)) for english, patterns in templates.items()),
        rule(calendar, lambda match: _calendar(match, by_name)),
        rule(f"(?P<phrase>{_any_of(phrases)})", lambda match: squeezed[_squeezed(match["phrase"])]),
    ]


def _phrases(language: str, data: Mapping[str, Any]) -> dict[str, str]:
    """A language's phrases, folded, with their English. `{0}` stands for a number."""
    base = language.partition("_")[0]
    fields = data["date_fields"]
    found = {}
    for number, weekday in enumerate(WEEKDAYS):
        found[data["days"]["format"]["wide"][number]] = weekday
        for step, phrase in fields[weekday[:3]]["relative"].items():
            found[phrase] = (
                f"{weekday} {_STEPS[step]} week" if language in _EAST_ASIAN else f"{_STEPS[step]} {weekday}"
            )
    for unit in _UNITS:
        for step, phrase in fields[unit]["relative"].items():
            if step in (_DAYS if unit == "day" else _STEPS):
                found[phrase] = _DAYS[step] if unit == "day" else f"{_STEPS[step]} {unit}"
        for way, word in _WAYS.items():
            for plural, phrase in fields[unit][way].items():
                found[phrase] = f"{'{0}' if '{0}' in phrase else 1 + (plural == 'two')} {unit}s {word}"
    for entry in colloquial.PHRASES.get(base, "").split(";"):
        forms, _, english = entry.partition("=")
        found |= dict.fromkeys(filter(str.strip, forms.split(",")), english.strip())
    phrases = {_spelled(phrase): english for phrase, english in found.items()}
    for written, others in colloquial.VARIANTS.get(base, {}).items():
        for phrase, english in list(phrases.items()):
            for other in others:
                phrases.setdefault(_spelled(phrase.replace(fold(written), other)), english)
    return phrases


def _calendar(match: re.Match[str], by_name: dict[str, str]) -> str:
    def name(written: str) -> str:
        return by_name.get(_squeezed(written)) or dict(enumerate(MONTHS, 1)).get(_number(written), "")

    month, year = name(match["month"]), match["year"] or ""
    if not month or not match["day"]:
        return f"in {month} {year}" if month else ""
    first = f"{_number(match['day'])} {month}"
    if not match["last"]:
        return f"{first} {year}"
    return f"{first} to {_number(match['last'])} {name(match.groupdict().get('last_month') or match['month'])} {year}"


def _number(written: str) -> int:
    """The value of digits, or of Chinese numerals below 100."""
    if written.isdecimal():
        return int(written)
    tens, ten, ones = written.rpartition("十")
    return (_HAN_DIGITS.get(tens, 1) * 10 if ten else 0) + _HAN_DIGITS.get(ones, 0)


def _spelled(phrase: str) -> str:
    return " ".join(fold(phrase).split())


def _squeezed(phrase: str) -> str:
    return re.sub(r"[\s'-]", "", phrase)


def _pattern(phrase: str) -> str:
    """People leave out spaces, hyphens and apostrophes, or put one for another."""
    return r"[\s'-]{0,2}".join(map(re.escape, re.split("[ '-]", phrase)))


def _any_of(phrases: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(_pattern, sorted(phrases, key=len, reverse=True)))})"

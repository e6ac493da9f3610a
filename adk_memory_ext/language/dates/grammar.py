"""Makes rules of `data/<code>/dates.toml` and of Unicode's CLDR. The English file explains them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from ..lexicon import fold, listed, table, tables
from ..terms import UNSPACED

Meaning = dict[str, Any]
"""The fields that a phrase sets, such as `month` and `day`, or `step` and `unit`."""

# A date or a time in digits is one token, and so is each character of a script without spaces.
TOKEN = re.compile(
    r"[0-9]+([./:-])[0-9]+(?:\1[0-9]+)+(?:\.[0-9]+|t[0-9][0-9:z]*)*|[0-9]+[./:][0-9]+|[0-9]{4}-[01][0-9]\b|[0-9]+"
    rf"|[^\x00-`{{-\x7f{UNSPACED}]+|(?<=\s)-|-(?=\s)|[^\s'-]"
)
DIGITS = "0"
"""Stands for any token of digits where rules are looked up by their first token."""
NUMBERS = {"count": range(1_000), "day": range(1, 32), "year": range(1900, 2100)}
HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 29)}
_NAMES: dict[str, tuple[str, Any]] = {
    **{name: ("step", step) for name, step in {"last": -1, "ago": -1, "this": 0, "next": 1}.items()},
    **{name: ("unit", name) for name in ("day", "weekend", "week", "fortnight", "month", "year")},
    **{name: ("part", name) for name in HOURS},
}
# Lists in which a word's place is its value: the slot that they fill, the field, and the first value.
_LISTS = {
    "months": ("month", "month", 1),
    "weekdays": ("weekday", "weekday", 0),
    "short_weekdays": ("short_weekday", "weekday", 0),
    "ordinals": ("ordinal", "day", 1),
    "numbers": ("count", "count", 1),
}
_CLDR_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_Entry = tuple[str, Meaning, str]
"""A slot, a meaning, and a phrase that fills the slot with it."""


class Element(NamedTuple):
    """One place in a phrase: the runs of tokens, by their first, and the slots that may fill it."""

    runs: dict[str, list[list[str]]]
    slots: list[str]
    optional: bool
    forbidden: bool


class Rule(NamedTuple):
    """A phrase. It is not tried on a text that lacks all of any one set of tokens in `needs`."""

    elements: list[Element]
    meaning: Meaning
    needs: list[set[str]]


class Grammar:
    """The rules for each slot. Of two that match alike, the later one holds."""

    def __init__(self, entries: Iterable[_Entry], prefixes: Iterable[str] = (), suffixes: Iterable[str] = ()):
        self._affixes = [(before, after) for before in ("", *prefixes) for after in ("", *suffixes)]
        self._entries: dict[str, list[tuple[Meaning, str]]] = {}
        self._rules: dict[str, dict[str, list[Rule]]] = {}
        for slot, meaning, phrase in entries:
            self._entries.setdefault(slot, []).append((meaning, phrase))

    def rules(self, slot: str) -> dict[str, list[Rule]]:
        """A slot's rules, under each token that they can begin with. They are made at first use."""
        if slot not in self._rules:
            by_token: dict[str, list[Rule]] = {DIGITS: []} if slot in (*NUMBERS, "digits") else {}
            for meaning, phrase in self._entries.get(slot, ()):
                elements = [*map(self._element, fold(phrase).split())]
                required = (
                    each.runs for each in elements if not (each.slots or each.optional or each.forbidden)
                )
                rule = Rule(
                    elements,
                    meaning,
                    [{run[-1] for same in runs.values() for run in same} for runs in required],
                )
                for token in self._first_tokens(rule):
                    by_token.setdefault(token, []).append(rule)
            self._rules[slot] = by_token
        return self._rules[slot]

    def _element(self, written: str) -> Element:
        element = Element({}, [], written.endswith("?"), written.startswith("!"))
        for choice in written.strip("!?").split("|"):
            if choice.startswith("{"):
                element.slots.append(choice.strip("{}"))
                continue
            # People leave out hyphens and apostrophes.
            for word in {choice, choice.replace("-", "").replace("'", "")}:
                for before, after in self._affixes:
                    if run := [token[0] for token in TOKEN.finditer(before + word + after)]:
                        element.runs.setdefault(run[0], []).append(run)
        return element

    def _first_tokens(self, rule: Rule) -> set[str]:
        tokens: set[str] = set()
        for element in rule.elements:
            if not element.forbidden:
                tokens.update(DIGITS if token[0].isdigit() else token for token in element.runs)
                tokens.update(*map(self.rules, element.slots))
                if not element.optional:
                    break
        return tokens


@cache
def grammar_of(code: str) -> Grammar:
    data = table(code, "dates")
    entries = [*_cldr(data), *_lists(data), ("phrase", {}, "{opening}? {date}"), *_sections(data)]
    return Grammar(entries, listed(code, "dates", "prefixes"), listed(code, "dates", "suffixes"))


@cache
def stored_phrases() -> list[_Entry]:
    """What stored turns are read for in any language, without first telling which it is."""
    sections = ({"turn": data["any_turn"]} for data in tables("dates").values() if "any_turn" in data)
    return [entry for each in sections for entry in _sections(each)]


def _split(phrases: str) -> list[str]:
    return [phrase.strip() for phrase in phrases.split(";") if phrase.strip()]


def _meaning(written: str) -> Meaning:
    meaning: Meaning = {}
    for word in written.split():
        field, _, value = ("count", "", word) if word.isdigit() else word.partition("=")
        meaning.update([_NAMES.get(word) or (field, int(value or 1))])
    return meaning


def _sections(data: dict[str, Any]) -> Iterator[_Entry]:
    for slot, section in data.items():
        for written, phrases in section.items() if isinstance(section, dict) else ():
            if slot != "variants":
                yield from ((slot, _meaning(written), phrase) for phrase in _split(phrases))


def _lists(data: dict[str, Any]) -> Iterator[_Entry]:
    for key, (slot, field, first) in _LISTS.items():
        values = [*enumerate(_split(data.get(key, "")), first)]
        for tens, ten in enumerate(_split(data.get("tens", "")) if key == "numbers" else (), 2):
            values += [(10 * tens + ones, f"{ten} {one}") for ones, one in [(0, ""), *values[:9]]]
        yield from ((slot, {field: value}, phrase) for value, phrase in values)
        if key == "numbers" and data.get("numbers_are_days"):
            yield from (
                ("day", {"day": value}, phrase) for value, phrase in values if value in NUMBERS["day"]
            )


def _cldr(data: dict[str, Any]) -> Iterator[_Entry]:
    for locale in data.get("locales", "").split():
        for slot, meaning, phrase in _locale(locale, bool(data.get("weekdays_go_by_week"))):
            forms = {fold(phrase)}
            for written, others in data.get("variants", {}).items():
                forms |= {form.replace(fold(written), fold(other)) for form in forms for other in others}
            yield from ((slot, meaning, form.replace("{0}", " {count} ")) for form in forms)


def _locale(name: str, by_week: bool) -> Iterator[_Entry]:
    from babel.localedata import LocaleDataDict, load  # Here, since an English query should not wait for it.

    locale = LocaleDataDict(load(name))  # type: ignore[arg-type]  # Babel's two annotations differ.
    fields = locale["date_fields"]
    for context in ("format", "stand-alone"):
        yield from (("month", {"month": n}, month) for n, month in locale["months"][context]["wide"].items())
    for weekday, key in enumerate(_CLDR_WEEKDAYS):
        yield "date", {"weekday": weekday}, locale["days"]["format"]["wide"][weekday]
        for step, phrase in fields[key]["relative"].items():
            yield "date", {"weekday": weekday, "step": step} | ({"unit": "week"} if by_week else {}), phrase
    for unit in ("day", "week", "month", "year"):
        for step, phrase in fields[unit]["relative"].items():
            yield "date", {"unit": unit, "step": step}, phrase
        for way, step in (("past", -1), ("future", 1)):
            for plural, phrase in fields[unit][way].items():
                count = {} if "{0}" in phrase else {"count": 1 + (plural == "two")}
                yield "date", {"unit": unit, "step": step} | count, phrase

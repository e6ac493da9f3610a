"""Makes rules of `data/<code>/dates.toml` and of Unicode's CLDR. The English file explains them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from typing import Any

from ..languages import UNSPACED
from ..lexicon import fold, table

Meaning = dict[str, Any]
"""The fields that a phrase sets, such as `month` and `day`, or `step` and `unit`."""

# A date or a time in digits is one token, and so is each character of a script without spaces.
TOKEN = re.compile(
    r"[0-9]+([./:-])[0-9]+(?:\1[0-9]+)+(?:\.[0-9]+|t[0-9][0-9:z]*)*|[0-9]+[./:][0-9]+|[0-9]{4}-[01][0-9]\b|[0-9]+"
    rf"|[^\x00-`{{-\x7f{UNSPACED}]+|(?<=\s)-|-(?=\s)|[^\s'-]"
)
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

# A token is known to fill these by its looks, and is then looked up under the same name in angle brackets.
_BUILT_IN: list[_Entry] = [
    *((slot, {}, f"<{slot}>") for slot in ("word", "digits", "count", "day", "year")),
    ("noun", {}, "!{not_noun} {word}"),
    ("phrase", {}, "{opening}? {date}"),
]


class Node:
    """A place in the tree of a slot's phrases.

    Attributes:
        tokens: Where each token leads. One with "+" before it must touch the last.
        slots: Where a phrase of each slot leads, or the lack of one if the name begins with "!".
        ending: The number and the meaning of the rule that ends here.
        firsts: At the root, the tokens that a phrase can begin with.
    """

    def __init__(self) -> None:
        self.tokens: dict[str, Node] = defaultdict(Node)
        self.slots: dict[str, Node] = defaultdict(Node)
        self.ending: tuple[int, Meaning] | None = None
        self.firsts: set[str] = set()


class Grammar(dict[str, Node]):
    """The tree of each slot, made at first use. Of two rules that match alike, the later one holds."""

    def __init__(self, entries: Iterable[_Entry]) -> None:
        self._entries = [*_BUILT_IN, *entries]

    def __missing__(self, slot: str) -> Node:
        root = Node()
        for number, (name, meaning, phrase) in enumerate(
            [(slot, {}, slot[1:])] if slot[0] == "!" else self._entries
        ):
            if name == slot:
                for node in reduce(_after_element, fold(phrase).split(), [root]):
                    node.ending = number, meaning
        root.firsts = self._firsts(root)
        return self.setdefault(slot, root)

    def _firsts(self, node: Node) -> set[str]:
        inner = (
            self._firsts(after) if slot[0] == "!" else self[slot].firsts for slot, after in node.slots.items()
        )
        return set(node.tokens).union(*inner)


@cache
def grammar_of(code: str) -> Grammar:
    data = table(code, "dates")
    return Grammar([*_cldr(data), *_lists(data), *sections(data)])


def sections(data: dict[str, Any]) -> Iterator[_Entry]:
    for slot, section in data.items():
        for written, phrases in section.items() if isinstance(section, dict) and slot != "variants" else ():
            meaning = dict(map(_field, written.split()))
            yield from ((slot, meaning, phrase) for phrase in _split(phrases))


def _after_element(nodes: list[Node], element: str) -> list[Node]:
    """Grows the tree from each of the nodes, and gives the places that are reached."""
    if element.startswith("!"):
        return [node.slots[element] for node in nodes]
    reached = [*nodes] if element.endswith("?") else []
    for choice in element.rstrip("?").split("|"):
        if choice.startswith("{"):
            reached += [node.slots[choice.strip("{}")] for node in nodes]
            continue
        # People leave out hyphens and apostrophes. A space may stand for one, but not come between syllables.
        for word in {choice, choice.replace("-", "").replace("'", "")} - {""}:
            first, *rest = [word] if word.startswith("<") else [token[0] for token in TOKEN.finditer(word)]
            further = [node.tokens[first] for node in nodes]
            for token in rest:
                further = [node.tokens[token if first.isascii() else f"+{token}"] for node in further]
            reached += further
    return reached


def _split(phrases: str) -> list[str]:
    return [phrase.strip() for phrase in phrases.split(";") if phrase.strip()]


def _field(word: str) -> tuple[str, Any]:
    field, _, value = ("count", "", word) if word.isdigit() else word.partition("=")
    return _NAMES.get(word) or (field, int(value or 1))


def _lists(data: dict[str, Any]) -> Iterator[_Entry]:
    for key, (slot, field, first) in _LISTS.items():
        values = [*enumerate(_split(data.get(key, "")), first)]
        for tens, ten in enumerate(_split(data.get("tens", "")) if key == "numbers" else (), 2):
            values += [(10 * tens + ones, f"{ten} {one}") for ones, one in [(0, ""), *values[:9]]]
        yield from ((slot, {field: value}, phrase) for value, phrase in values)
        if key == "numbers" and data.get("numbers_are_days"):
            yield from (("day", {"day": day}, phrase) for day, phrase in values if day in NUMBERS["day"])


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

"""The vocabulary's patterns, which are matched against a clause's tokens.

A token is a plain word with its tags, as in `nurse#word#occupation#`. A pattern is items with spaces between:

    live|reside    One of these words. `do_not` is two words in a row.
    <pet>          A word with this tag: a topic's name, or one of those that `tokens.py` gives.
    <any>          Any word.
    the?           An item that may be absent.
    !the|a         The next word is none of these.
    *  **          Up to two, or four, words of a noun phrase.
    ...            Any words, up to six.
    ^  $           The start of the clause or a comma, and its end.
    .              The end of a noun phrase: "a dog called Rex", but not "a dog bed".
    =<Name>        The item whose word is the value.
"""

import re
from functools import cache, cached_property
from operator import itemgetter

from .grammar import FUNCTION_WORDS

_TAGS = r"#\S* "
_GAP = r"(?:\S*#modifier#\S* ){0,%d}"
_FIXED = {
    "*": _GAP % 2,
    "**": _GAP % 4,
    "^": r"(?:^|(?<=,# ))",
    "$": "$",
    ".": r"(?!\S*#noun#)",
    "<any>": r"\S+ ",
    "...": r"(?:\S+ ){0,6}?",
}
_WORDS = re.compile(r"[\w|]+")
_COMMON_TAGS = frozenset({"<word>", "<Name>", "<Capital>", "<Person>", "<uncased>", "<number>"})


class Pattern:
    """It is compiled when it is first needed, which for most is never.

    Attributes:
        anchors: For the two most telling items, the words and tags of which a clause must have one to match.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        telling = sorted(filter(None, map(_anchor, source.split())), key=itemgetter(0))
        self.anchors = telling[0][1], telling[min(1, len(telling) - 1)][1]

    @cached_property
    def regex(self) -> re.Pattern[str]:
        first, *rest = self.source.split()
        return re.compile(_first_item(first) + "".join(map(_item, rest)))


@cache
def _anchor(item: str) -> tuple[int, tuple[str, ...]] | None:
    """How common a required item is, and a word or tag for each of its choices."""
    choices = item.lstrip("=").split("|")
    if item[0] == "!" or item[-1] == "?" or not _FIXED.keys().isdisjoint(choices):
        return None
    if "_" in item:
        choices = [each if each[0] == "<" else max(each.split("_"), key=len) for each in choices]
    return 2 * (not _COMMON_TAGS.isdisjoint(choices)) + (not FUNCTION_WORDS.isdisjoint(choices)), tuple(
        choices
    )


def _first_item(item: str) -> str:
    """It begins a token. With its letters ahead of that test, `re` skips to them and does not try every place."""
    if not _WORDS.fullmatch(item):
        return r"(?<!\S)" + _item(item)
    choices = [choice.partition("_") for choice in item.split("|")]
    starts = [rf"{word}#(?<!\S{word}#)\S* {_choice(more) if more else ''}" for word, _, more in choices]
    return f"(?:{'|'.join(starts)})"


def _item(item: str) -> str:
    if item in _FIXED:
        return _FIXED[item]
    choices = "|".join(map(_choice, item.strip("=?!").split("|")))
    if item[0] == "!":
        return f"(?!{choices})"
    return f"({choices})" if item[0] == "=" else f"(?:{choices})" + "?" * item.endswith("?")


def _choice(choice: str) -> str:
    if choice in _FIXED:
        return _FIXED[choice]
    if choice[0] == "<":
        return rf"\S*#{choice[1:-1]}#\S* "
    return "".join(re.escape(word) + _TAGS for word in choice.split("_"))

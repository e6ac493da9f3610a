"""The vocabulary's patterns, which are matched against a clause's tokens.

A token is a plain word with its tags, as in `nurse#word#occupation#`. A pattern is items with spaces between:

    live|reside    One of these words. `do_not` is two words in a row.
    <pet>          A word with this tag: a topic's name, or one of those that `tokens.py` gives.
    <any>          Any word.
    the?           An item that may be absent.
    *  **          Up to two, or four, words of a noun phrase.
    ...            Any words, up to six.
    ^  $           The start of the clause or a comma, and its end.
    =<Name>        The item whose word is the value.
"""

import re
from functools import cached_property

from .grammar import FUNCTION_WORDS

_TAGS = r"#\S* "
_GAP = r"(?:\S*#modifier#\S* ){0,%d}"
_FIXED = {
    "*": _GAP % 2,
    "*?": _GAP % 2,
    "**": _GAP % 4,
    "^": r"(?:^|(?<=,# ))",
    "$": "$",
    "<any>": r"\S+ ",
    "...": r"(?:\S+ ){0,6}?",
}
_COMMON_TAGS = frozenset({"<word>", "<Name>", "<Capital>", "<Person>"})


class Pattern:
    """It is compiled when it is first needed, which for most is never.

    Attributes:
        anchors: For the two most telling items, the words and tags of which a clause must have one to match.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        required = [item.lstrip("=").split("|") for item in source.split() if not item.endswith("?")]
        choices = [
            [max(each.split("_"), key=len) if each[0] != "<" else each for each in item]
            for item in required
            if _FIXED.keys().isdisjoint(item)
        ]
        choices.sort(
            key=lambda item: (not _COMMON_TAGS.isdisjoint(item), not FUNCTION_WORDS.isdisjoint(item))
        )
        self.anchors = choices[0], choices[min(1, len(choices) - 1)]

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(r"(?<!\S)" + "".join(map(_item, self.source.split())))


def _item(item: str) -> str:
    if item in _FIXED:
        return _FIXED[item]
    choices = "|".join(map(_choice, item.strip("=?").split("|")))
    return f"({choices})" if item[0] == "=" else f"(?:{choices})" + "?" * item.endswith("?")


def _choice(choice: str) -> str:
    if choice in _FIXED:
        return _FIXED[choice]
    if choice[0] == "<":
        return rf"\S*#{choice[1:-1]}#\S* "
    return "".join(re.escape(word) + _TAGS for word in choice.split("_"))

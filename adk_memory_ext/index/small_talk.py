"""Tells turns that are only courtesy from turns with content."""

import re
from functools import cache, lru_cache
from itertools import product
from typing import Literal

from . import small_talk_phrases as phrases
from .analysis import UNSPACED, fold

_Kind = Literal["answer", "agreement", "courtesy", "farewell", "reaction", "filler"]

_LONGEST_TEXT = 200  # Room for an agent's two or three sentences of courtesy.
_LONGEST_PHRASE = 14  # In words, or in characters of an unspaced script.
_WORD = re.compile(rf"[{UNSPACED}]|(?:\w|[\u0900-\u0dff])(?:[^\W{UNSPACED}]|[\u0900-\u0dff])*")
_EMOTICON = re.compile(r"[:;=]-?[dpo3]+\b|<3+\b|^\+1$|\^_*\^")
_LAUGHTER = re.compile(
    r"a?(?:h+[ae]+){2,}h*|(?:j[ae]){2,}j?|l+(?:o+l+)+z?|k{3,}|(?:rs){2,}|а?(?:х[аеи]){2,}х?|ه{3,}"
)
_DRAWN_OUT = re.compile(r"(.)\1\1|(.)\2$")
_REPEATS = re.compile(r"(.)\1+")
_CHOICE = re.compile(r"\(([^)]*)\)")
_GESTURES = re.compile("[👍👎👌✅✔❌]")


def is_small_talk(text: str) -> bool:
    """Whether a text is nothing but greetings, thanks, farewells, yes or no, laughter, emoji or punctuation."""
    return len(text) <= _LONGEST_TEXT and _kinds_in(text) is not None


def is_courtesy(text: str) -> bool:
    """Whether it is small talk that no one would search for: "hi" or "yes", but not "sweet" or "perfect"."""
    kinds = _kinds_in(text) if len(text) <= _LONGEST_TEXT else None
    return kinds is not None and not kinds.isdisjoint(("courtesy", "answer", "farewell"))


def is_assent(text: str) -> bool:
    """Whether a text is small talk that accepts or declines an offer: "yes please", but not "ok, thanks"."""
    kinds = _kinds_in(text) if len(text) <= _LONGEST_TEXT else None
    if kinds is None or "farewell" in kinds:
        return False
    agrees = "agreement" in kinds or bool(_GESTURES.search(text))
    return "answer" in kinds or (agrees and "courtesy" not in kinds)


def _kinds_in(text: str) -> frozenset[_Kind] | None:
    """The kinds of phrase that make up a text, or None if anything else is in it."""
    if not text.strip():
        return None
    if any(map(_is_content, text.split())):  # Most turns end here, at their first or second word.
        return None
    words = []
    for match in _WORD.finditer(_EMOTICON.sub(" ", _plain(text))):
        if (word := _known_form(match[0])) is None:
            return None
        words.append(word)
    table = _phrases()
    # rest[n] has the kinds in words[n:], where those can be read. The longest phrase that fits is taken.
    rest: dict[int, frozenset[_Kind]] = {len(words): frozenset()}
    for start in reversed(range(len(words))):
        for end in range(min(start + _LONGEST_PHRASE, len(words)), start, -1):
            if end in rest and (kind := table.get(tuple(words[start:end]))):
                rest[start] = rest[end] | {kind}
                break
    return None if rest.get(0) == frozenset({"filler"}) else rest.get(0)


@lru_cache(20_000)
def _is_content(written: str) -> bool:
    return not all(map(_known_form, _WORD.findall(_EMOTICON.sub(" ", _plain(written)))))


def _plain(text: str) -> str:
    return fold(text).replace("'", "").replace("_", " ")


def _known_form(word: str) -> str | None:
    """The word as the phrases have it: "thanks" for "thankssss"."""
    if word in _vocabulary():
        return word
    if _LAUGHTER.fullmatch(word):
        return "haha"
    return _by_squeezed().get(_REPEATS.sub(r"\1", word)) if _DRAWN_OUT.search(word) else None


@cache
def _written_out() -> dict[str, _Kind]:
    lists: dict[_Kind, str] = {
        "filler": phrases.FILLERS,
        "reaction": phrases.REACTIONS,
        "courtesy": phrases.COURTESIES,
        "farewell": phrases.FAREWELLS,
        "agreement": phrases.AGREEMENTS,
        "answer": phrases.ANSWERS,
    }
    return {
        "".join(parts): kind
        for kind, listed in lists.items()
        for pattern in _plain(listed).split(",")
        for parts in product(*(choice.split("|") for choice in _CHOICE.split(pattern)))
    }


@cache
def _phrases() -> dict[tuple[str, ...], _Kind]:
    return {tuple(_WORD.findall(phrase)): kind for phrase, kind in _written_out().items()}


@cache
def _vocabulary() -> frozenset[str]:
    """A process's first search waits for this, and mostly needs no other table."""
    return frozenset(_WORD.findall(" ".join(set(" ".join(_written_out()).split()))))


@cache
def _by_squeezed() -> dict[str, str]:
    return {_REPEATS.sub(r"\1", word): word for word in sorted(_vocabulary(), key=lambda w: (len(w), w))}

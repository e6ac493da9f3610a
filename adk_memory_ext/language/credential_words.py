"""The words in `data/*/credentials.toml`, and where a text has them. People mix languages, so all are read at once.

Labels, by what their value looks like:
    passwords: Anything, even a plain word.
    phrases: The same, or several plain words.
    keys: Eight characters or more that are no plain word, or whatever is assigned as in a settings file.
    pins, card_codes: Digits.
    fields, vague: Everyday words. The first take a password after ":" or "=", and the second a long key.
    logins: Only what follows a user's name and a slash or a colon.

Other lists:
    copulas, links: What leads from a label to its value. A plain word is a value only after a copula, and
        `links_are_optional` is for a language that does without them.
    namers: What leads from a value to its label.
    fillers: What may stand between those and the value, or around a bare answer.
    stops, subjects: Conjunctions, and other things with a code. Either shows that the sentence has moved on.
    successors: What shows that a second value follows a conjunction, as the new one follows the old.
    topics: What follows a label that only says what kind of thing is meant.
    asks, retries: What makes a sentence with a label, or the one after it, a request for its value.
    ordinary, endings: Plain words that describe a credential or decline to give one, and the endings of more.
    titles: Qualifications and standards, which are "credentials" or a "login" too, and may end in a number.
    remarks: What ends a question about a command's option, as ordinary words do too.
    placeholders: What stands in for a value in an example.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from .lexicon import WordCache, tables, windows_of

LONGEST_PIECE = 512

_KINDS = ("passwords", "phrases", "keys", "pins", "card_codes", "fields", "vague", "logins")
_CLAUSE_ENDS = frozenset("\n,;.!?<，。、；！？")
_OPENINGS = tuple(f" {mark}" for mark in "*`\"'")
_PART_CHARS = 5
_COMPOUND_CHARS = 7  # A label this long may end a compound word.
_UNSPACED = "\u3040-\ud7af"  # Chinese, Japanese and Korean, in which a value touches the words around it.
# A bare piece ends where the JSON, XML, query string or connection string around it goes on.
_PIECE = re.compile(
    rf"""[^\S\n]{{0,40}}+(?:(?P<quote>\\?["'`])(?P<quoted>.{{0,{LONGEST_PIECE}}}?)(?P=quote)(?![A-Za-z0-9])"""
    r"""|[“„«「『‘] ?(?P<cited>.{1,200}?) ?[”“»」』’]"""
    rf"""|(?P<bare>[{_UNSPACED}]{{1,40}}|(?:(?!\\[nr"]|</|[&;,]\w{{1,30}}=|["'][,}}\]])"""
    rf"""[^\s{_UNSPACED}，。、；！？：（）「」]){{1,{LONGEST_PIECE}}}|\\[nr]|[\s\S]))"""
)


class Label(NamedTuple):
    start: int
    end: int
    kind: str
    needs_link: bool = True


class Piece(NamedTuple):
    """A word without the punctuation around it, a quoted string, or a run of a script that has no spaces."""

    text: str
    start: int
    end: int
    is_quoted: bool
    ends_clause: bool

    @property
    def is_unspaced(self) -> bool:
        return is_unspaced(self.text[:1])

    def is_in(self, *lists: str) -> bool:
        """Without spaces a piece is several words, and each list counts at its own place among them."""
        word = self.text.lower()
        if not self.is_unspaced:
            return word.rstrip("!") in words(*lists)
        tests = {"stops": word.__contains__, "subjects": word.__contains__, "topics": word.startswith}
        return any(any(map(tests.get(name, word.endswith), words(name))) for name in lists)


@cache
def words(*names: str) -> frozenset[str]:
    return frozenset(
        word for each in tables("credentials").values() for name in names for word in each.get(name, ())
    )


def labels_in(text: str) -> list[Label]:
    """In order. Of those that overlap, the one that reaches furthest counts."""
    parts = {
        some for each in windows_of(text) for some in filter(None, map(_parts_in.__getitem__, each.split()))
    }
    if not parts:
        return []
    folded, found = _folded(text), dict[int, Label]()
    for label, kind, needs_link in {each for some in parts for part in some for each in _labels()[part]}:
        start = -1
        while (start := folded.find(label, start + 1)) >= 0:
            end = start + len(label)
            is_whole = _is_edge(text, end) and (len(label) >= _COMPOUND_CHARS or _is_edge(text, start))
            if is_whole and (end not in found or start < found[end].start):
                found[end] = Label(start, end, kind, needs_link)
    labels = [found[end] for end in sorted(found)]
    return [each for each, later in pairwise(labels) if later.start >= each.end] + labels[-1:]


def pieces(text: str, start: int = 0, stop: int | None = None) -> Iterator[Piece]:
    while match := _PIECE.match(text, start, len(text) if stop is None else stop):
        start, group = match.end(), match.lastgroup or ""
        begin, end = match.span(group)
        if group == "bare" and (core := match[group].lstrip("¿(*`\"'").rstrip(".,;:)*`\"'?}]")):
            begin += match[group].index(core)
            end = begin + len(core)
        word = "\n" if text[begin:end] == "\\n" else text[begin:end]
        reach = start + (4 if text.startswith(_OPENINGS, start) else 2)  # Past a quote that opens.
        after = text[end:reach].replace("\\n", "\n").lstrip(")*`\"'”»」』’ \t\r")
        ends_clause = not after or not _CLAUSE_ENDS.isdisjoint((after[0], word, word[-1:]))
        yield Piece(word, begin, end, group != "bare", ends_clause)


def is_unspaced(character: str) -> bool:
    return _UNSPACED[0] <= character <= _UNSPACED[-1]


def _folded(text: str) -> str:
    """It keeps its length."""
    return text.replace("İ", "i").lower().replace("_", " ").replace("-", " ")


@WordCache
def _parts_in(word: str) -> tuple[str, ...]:
    return tuple(filter(_folded(word).__contains__, _labels()))


@cache
def _labels() -> dict[str, list[tuple[str, str, bool]]]:
    """Each label's spellings, under a part of them. Most texts have none of those, and are soon done with."""
    spellings = {
        spelling: (spelling, kind, not language.get("links_are_optional"))
        for language in tables("credentials").values()
        for kind in _KINDS
        for label in language.get(kind, ())
        for spelling in (label, label.replace(" ", ""))
    }
    groups: dict[str, list[tuple[str, str, bool]]] = defaultdict(list)
    for spelling in sorted(spellings, key=len):
        own = max(spelling.split(), key=len)[:_PART_CHARS]
        groups[next((part for part in groups if part in spelling), own)].append(spellings[spelling])
    return dict(groups)


def _is_edge(text: str, at: int) -> bool:
    """Whether a word may begin or end here, in camel case and after an escaped line break too."""
    before, after = text[at - 1 : at], text[at : at + 1]
    return (
        not (before.isalpha() and after.isalpha())
        or is_unspaced(before)
        or is_unspaced(after)
        or (before.islower() and after.isupper())
        or text[at - 2 : at] == "\\n"
    )

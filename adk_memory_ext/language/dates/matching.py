"""Finds the phrases of a grammar in a text."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from ..lexicon import ENGLISH, WordCache, fold, listed
from .grammar import NUMBERS, TOKEN, Grammar, Meaning, Node, grammar_of

_Ends = list[tuple[int, int, Meaning]]
"""For each way in which something matches: the number of its rule, the token after it, and what it means."""


class Phrase(NamedTuple):
    start: int
    end: int
    meaning: Meaning


class Text:
    """A text as folded tokens, which the positions in a `Phrase` count. It is read in English and in `codes`."""

    def __init__(self, text: str, codes: Sequence[str] = (), *more: Grammar) -> None:
        self._text, self._grammars = text, [*map(grammar_of, (ENGLISH, *codes)), *more]
        self._places: Sequence[int] = range(len(text) + 1)
        self._plain = text.lower()
        if not text.isascii():
            pieces = [*map(_plain_character.__getitem__, text)]
            self._plain = "".join(pieces)
            self._places = [*(at for at, piece in enumerate(pieces) for _ in piece), len(text)]
        self._found = [*TOKEN.finditer(self._plain)]
        self.tokens = [each[0] for each in self._found]
        self._keys = [*map(_keys_of.__getitem__, self.tokens), {}]
        affixes = [pair for code in codes for pair in _affixes(code)]
        for at, token in enumerate(self.tokens) if affixes or not text.isascii() else ():
            keys = {token.removeprefix(before).removesuffix(after) for before, after in affixes} - {token}
            keys.update([] if " " in self.gap_before(at) else [f"+{token}"])
            self._keys[at] = self._keys[at] | {key: {} for key in keys}

    def written(self, start: int, end: int) -> str:
        return self._text[self._places[self._found[start].start()] : self._places[self._found[end - 1].end()]]

    def gap_before(self, at: int) -> str:
        return self._plain[self._found[at - 1].end() : self._found[at].start()] if at else " "

    def phrases(self, slot: str, starts: Iterable[int] | None = None) -> Iterator[Phrase]:
        """From the left, the longest phrase at each place that no earlier one took."""
        done, firsts = 0, set[str]().union(*(grammar[slot].firsts for grammar in self._grammars))
        for at in range(len(self.tokens)) if starts is None else starts:
            if at >= done and not firsts.isdisjoint(self._keys[at]) and (phrase := self.longest(slot, at)):
                done = phrase.end
                if "none" not in phrase.meaning:
                    yield phrase

    def longest(self, slot: str, at: int) -> Phrase | None:
        best = None
        for grammar in () if self._splits_word(at) else self._grammars:
            for _, end, meaning in self._fill(grammar, slot, at):
                if (not best or end >= best.end) and not self._splits_word(end):
                    best = Phrase(at, end, meaning)
        return best

    def _splits_word(self, at: int) -> bool:
        if not 0 < at < len(self.tokens) or self.gap_before(at):
            return False
        joint = self.tokens[at - 1][-1].replace("_", "a") + self.tokens[at][0]
        return joint.isascii() and joint.isalnum()

    def _fill(self, grammar: Grammar, slot: str, at: int) -> _Ends:
        if (root := grammar[slot]).firsts.isdisjoint(self._keys[at]):
            return []
        return sorted(self._follow(grammar, root, at, {}), key=itemgetter(0))

    def _follow(self, grammar: Grammar, node: Node, at: int, meaning: Meaning) -> _Ends:
        ends = [(node.ending[0], at, meaning | node.ending[1])] if node.ending else []
        for key, more in self._keys[at].items():
            if key in node.tokens:
                ends += self._follow(grammar, node.tokens[key], at + 1, meaning | more)
        for slot, after in node.slots.items():
            found = self._fill(grammar, slot, at)
            if slot[0] == "!":
                found = [] if found else [(0, at, {})]
            for _, end, more in found:
                ends += self._follow(grammar, after, end, meaning | more)
        return ends


@WordCache
def _keys_of(token: str) -> dict[str, Meaning]:
    """What a token is looked up under in a grammar, each with what it then means."""
    keys: dict[str, Meaning] = {token.lstrip("0"): {}} | ({"<word>": {}} if token[0].isalnum() else {})
    if token.isascii() and token[0].isdigit():
        for slot, numbers in NUMBERS.items():
            if token.isdigit() and len(token) <= len(str(numbers[-1])) and int(token) in numbers:
                keys[f"<{slot}>"] = {slot: int(token)}
        if meaning := _of_digits(token.partition("t")[0]):
            keys["<digits>"] = meaning
    return keys


def _affixes(code: str) -> list[tuple[str, str]]:
    """Each prefix and suffix that a word may have together. Either may be empty."""
    prefixes, suffixes = listed(code, "dates", "prefixes"), listed(code, "dates", "suffixes")
    return [(before, after) for before in ("", *prefixes) for after in ("", *suffixes) if before or after]


def _of_digits(token: str) -> Meaning | None:
    parts = token.replace("/", "-").replace(".", "-").split("-")
    match [int(part) if part.isdigit() and len(part) in (1, 2, 4) else None for part in parts]:
        case [year, int(month), int(day)] if year in NUMBERS["year"]:
            return {"year": year, "month": month, "day": day}
        case [year, int(month)] if year in NUMBERS["year"] and "-" in token:
            return {"year": year, "month": month}
        case [int(day), int(month), int(year)] if year in NUMBERS["year"] or (
            len(parts[2]) == 2 and "/" in token
        ):
            return {"year": year + 2000 * (year < 100), "day": day, "month": month, "either_order": 1}
        case [int(day), int(month)] if "/" in token:
            return {"day": day, "month": month, "either_order": 1, "bare": 1}
    return None


@WordCache
def _plain_character(character: str) -> str:
    return "-" if unicodedata.category(character) == "Pd" else fold(character)

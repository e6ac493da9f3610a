"""Finds the phrases of a grammar in a text."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..lexicon import fold
from .grammar import DIGITS, NUMBERS, TOKEN, Element, Grammar, Meaning, Rule

_Ends = list[tuple[int, Meaning]]
"""For each way in which something matches, the token after it, and what it means."""


class Phrase(NamedTuple):
    start: int
    end: int
    meaning: Meaning


class Text:
    """A text as folded tokens, which the positions in a `Phrase` count."""

    def __init__(self, text: str, grammars: Sequence[Grammar]) -> None:
        self._text, self._grammars = text, grammars
        self._places: Sequence[int] = range(len(text) + 1)
        self._plain = text.lower()
        if not text.isascii():
            pieces = [*map(_plain_character, text)]
            self._plain = "".join(pieces)
            self._places = [*(at for at, piece in enumerate(pieces) for _ in piece), len(text)]
        self._found = [*TOKEN.finditer(self._plain)]
        self.tokens = [each[0] for each in self._found]
        self._present = {*self.tokens, *(token.lstrip("0") for token in self.tokens if token[0] == "0")}
        self._known: dict[tuple[Grammar, str, int], _Ends] = {}

    def written(self, start: int, end: int) -> str:
        return self._text[self._places[self._found[start].start()] : self._places[self._found[end - 1].end()]]

    def gap_before(self, at: int) -> str:
        return self._plain[self._found[at - 1].end() : self._found[at].start()] if at else " "

    def phrases(self, slot: str, starts: Iterable[int] | None = None) -> Iterator[Phrase]:
        """From the left, the longest phrase at each place that no earlier one took."""
        done, firsts = (
            0,
            {token for each in self._grammars for token in each.rules(slot).keys() & self._present},
        )
        for at in range(len(self.tokens)) if starts is None else starts:
            token = self.tokens[at]
            if at >= done and (token in firsts or token[0].isdigit()) and (phrase := self.longest(slot, at)):
                done = phrase.end
                if "none" not in phrase.meaning:
                    yield phrase

    def longest(self, slot: str, at: int) -> Phrase | None:
        best = None
        for grammar in () if self._splits_word(at) else self._grammars:
            for end, meaning in self._fill(grammar, slot, at):
                if (not best or end >= best.end) and not self._splits_word(end):
                    best = Phrase(at, end, meaning)
        return best

    def _splits_word(self, at: int) -> bool:
        if not 0 < at < len(self.tokens) or self.gap_before(at):
            return False
        joint = self.tokens[at - 1][-1].replace("_", "a") + self.tokens[at][0]
        return joint.isascii() and joint.isalnum()

    def _fill(self, grammar: Grammar, slot: str, at: int) -> _Ends:
        if at >= len(self.tokens):
            return []
        token = self.tokens[at]
        if slot == "word":
            return [(at + 1, {})] if token[0].isalnum() else []
        rules = grammar.rules(slot).get(DIGITS if token[0].isdigit() else token)
        if rules is None:
            return []
        if (key := (grammar, slot, at)) not in self._known:
            meaning = _of_digits(slot, token) if token.isascii() else None
            self._known[key] = [(at + 1, meaning)] if meaning else []
            for rule in rules:
                if not any(map(self._present.isdisjoint, rule.needs)):
                    self._known[key] += self._follow(grammar, rule, at)
        return self._known[key]

    def _follow(self, grammar: Grammar, rule: Rule, start: int) -> _Ends:
        ends: _Ends = [(start, {})]
        for element in rule.elements:
            further: _Ends = []
            for at, meaning in ends:
                found = self._take(grammar, element, at)
                if element.optional or (element.forbidden and not found):
                    further.append((at, meaning))
                if found and not element.forbidden:
                    further += [(end, meaning | more) for end, more in found]
            if not (ends := further):
                return []
        return [(end, meaning | rule.meaning) for end, meaning in ends]

    def _take(self, grammar: Grammar, element: Element, at: int) -> _Ends:
        found: _Ends = []
        for run in element.runs.get(self.tokens[at].lstrip("0"), ()) if at < len(self.tokens) else ():
            end = at + len(run)
            # A space may stand for a hyphen, but not come between the syllables of a word.
            if self.tokens[at + 1 : end] == run[1:] and (
                run[0].isascii() or " " not in self.written(at, end)
            ):
                found.append((end, {}))
        for slot in element.slots:
            if slot != "noun":
                found += self._fill(grammar, slot, at)
            elif not self._fill(grammar, "not_noun", at):
                found += self._fill(grammar, "word", at)
        return found


def _of_digits(slot: str, token: str) -> Meaning | None:
    if slot in NUMBERS:
        is_in_range = (
            token.isdigit() and len(token) <= len(str(NUMBERS[slot][-1])) and int(token) in NUMBERS[slot]
        )
        return {slot: int(token)} if is_in_range else None
    token = token.partition("t")[0]
    parts = token.replace("/", "-").replace(".", "-").split("-")
    if slot != "digits" or not all(part.isdigit() and len(part) in (1, 2, 4) for part in parts):
        return None
    match [*map(int, parts)]:
        case [year, month, day] if year in NUMBERS["year"]:
            return {"year": year, "month": month, "day": day}
        case [year, month] if year in NUMBERS["year"] and "-" in token:
            return {"year": year, "month": month}
        case [day, month, year] if year in NUMBERS["year"] or (len(parts[2]) == 2 and "/" in token):
            return {"year": year + 2000 * (year < 100), "day": day, "month": month, "either_order": 1}
        case [day, month] if "/" in token:
            return {"day": day, "month": month, "either_order": 1, "bare": 1}
    return None


@lru_cache(4_096)
def _plain_character(character: str) -> str:
    return "-" if unicodedata.category(character) == "Pd" else fold(character)

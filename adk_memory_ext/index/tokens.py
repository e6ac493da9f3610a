"""From written words to the tokens that patterns see, and to a mask of all that a clause may be about.

A mask is one large integer: the traits in `grammar.py`, a bit for each topic, and a bit for each of each pattern's
two anchors. One pass of `|` over a clause then shows the few patterns that are worth trying.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import pairwise
from operator import or_

from . import grammar
from .analysis import fold
from .grammar import FUNCTION_WORDS, NAME, NUMBER, PAST, SELF
from .topics import Rule, vocabulary

_PIECE = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]*\w|\d[\d,.:]*\d\w*|\w+(?:['’&/]\w+)*[+#]*|,")
_PLURAL = re.compile(r"ies$|(?<=[sxho])es$|s$")
_SHAPES = {
    "number": re.compile(r"\d.*"),
    "years": re.compile(r"1[3-9]|[2-9]\d"),
    "year": re.compile(r"(?:19|20)\d\d"),
    "ordinal": re.compile(r"\d+(?:st|nd|rd|th)"),
    "digits": re.compile(r"\d{2,}"),
    "email_address": re.compile(r".+@.+"),
}
# A word of one of these topics is a name however it is written. A word of any other topic is not a place's name.
_NAMED_TOPICS = frozenset(
    {"given_name", "place", "country", "city", "region", "school", "bank", "flying", "shopping"}
)
_NEVER_NAMES = (
    FUNCTION_WORDS
    | grammar.STATES
    | grammar.TRAITS[grammar.TIME]
    | {"dr", "ok", "okay", "noon", "night", "bed", "work"}
)
_CACHED_WORDS, _LONGEST_WORD = 50_000, 64


class Tokenizer(dict[str, int]):
    """Maps a written word to its mask, and remembers the answer. Safe in threads."""

    def __init__(self) -> None:
        self._vocabulary = known = vocabulary()
        self._topics = list(known.topics)
        self._topic_bits = {name: 1 << grammar.BITS + 2 + at for at, name in enumerate(known.topics)}
        self._first_anchor = grammar.BITS + 2 + len(known.topics)
        self._second_anchor = self._first_anchor + len(known.rules)
        self._bits = {f"<{name}>": bit for name, bit in self._topic_bits.items()}
        for trait, members in grammar.TRAITS.items():
            self._mark(members, trait)
        for number, rule in enumerate(known.rules):
            for offset, anchor in zip(
                (self._first_anchor, self._second_anchor), rule.pattern.anchors, strict=True
            ):
                self._mark(anchor, 1 << offset + number)
        pairs = [pair.split("_") for pair in known.members if "_" in pair]
        self._mark([pair[0] for pair in pairs], _STARTS_PAIR)
        self._mark([pair[-1] for pair in pairs], _ENDS_PAIR)
        self._bits["<uncased>"] = self._bits["<Name>"]
        self._tokens: dict[str, str] = {}

    def mask_of(self, words: Sequence[str]) -> int:
        mask = reduce(or_, map(self.__getitem__, words), 0)
        if mask & _PAIR == _PAIR:
            for first, second in pairwise(words):
                if self[first] & _STARTS_PAIR and self[second] & _ENDS_PAIR:
                    for topic in self._pair_topics(self._tokens_of(first) + self._tokens_of(second)):
                        mask |= self._bits[f"<{topic[1]}>"]
        return mask

    def tokens_of(self, words: Sequence[str], mask: int) -> str:
        """Each token is followed by a space."""
        text = "".join(map(self._tokens_of, words))
        if "".join(words).islower():  # Who writes no capitals writes names without them too.
            text = text.replace("#uncased#", "#Name#")
        if mask & _PAIR == _PAIR and (found := self._pair_topics(text)):
            tokens = text.split()
            for at, topic in found:
                tokens[at : at + 2] = [f"{token}{topic}#" for token in tokens[at : at + 2]]
            text = " ".join([*tokens, ""])
        return text

    def topics_in(self, mask: int) -> list[str]:
        return [self._topics[at] for at in _ones(mask >> grammar.BITS + 2, len(self._topics))]

    def rules_for(self, mask: int) -> list[Rule]:
        rules = self._vocabulary.rules
        return [
            rules[at] for at in _ones(mask >> self._first_anchor & mask >> self._second_anchor, len(rules))
        ]

    def asked_by(self, written: str) -> Sequence[str]:
        """The topics that one word of a query asks for."""
        return self._look_up(self._vocabulary.askers, self._tokens_of(written).partition("#")[0])

    def __missing__(self, written: str) -> int:
        return self._read(written)[0]

    def _tokens_of(self, written: str) -> str:
        found = self._tokens.get(written)
        return self._read(written)[1] if found is None else found

    def _read(self, written: str) -> tuple[int, str]:
        if len(written) > _LONGEST_WORD:
            return SELF * (not grammar.SELF_CHARACTERS.isdisjoint(written)), "…# "
        mask, tokens = SELF * (not grammar.SELF_CHARACTERS.isdisjoint(written)), ""
        for piece in _PIECE.findall(written):
            word = fold(piece)
            mask |= self._bits.get(word, 0)
            for plain in grammar.PLAIN_FORMS.get(word, word).split():
                is_possessive = plain.endswith("'s")
                plain = plain.removesuffix("'s").replace("#", "sharp")
                tags = self._tags(plain, is_capital=piece[0].isupper(), is_possessive=is_possessive)
                mask |= reduce(or_, [self._bits.get(f"<{tag}>", 0) for tag in tags], self._bits.get(plain, 0))
                for topic in self._look_up(self._vocabulary.askers, plain):
                    mask |= self._topic_bits[topic]
                mask |= NUMBER * ("number" in tags) | NAME * ("Capital" in tags)
                mask |= PAST * (len(plain) > 4 and plain.endswith("ed") and not plain.endswith("eed"))
                tokens += "#".join([plain, *tags, " "])
        if mask & _PAIR == _PAIR:
            mask |= reduce(or_, [self._bits[f"<{topic}>"] for _, topic in self._pair_topics(tokens)], 0)
        if len(self) >= _CACHED_WORDS:
            self.clear()
            self._tokens.clear()
        self._tokens[written], self[written] = tokens, mask
        return mask, tokens

    def _tags(self, word: str, *, is_capital: bool, is_possessive: bool) -> list[str]:
        if word in FUNCTION_WORDS:
            return ["month"] * (word == "may" and is_capital)
        topics = self._look_up(self._vocabulary.members, word)
        tags = [*topics, *(name for name, shape in _SHAPES.items() if shape.fullmatch(word))]
        tags += ["number"] * (word in grammar.NUMBERS or word == "one") + ["month"] * (word in grammar.MONTHS)
        tags += ["weekday"] * (word in grammar.WEEKDAYS) + ["relation"] * (word in grammar.RELATIONS)
        if not is_possessive and word not in grammar.DISOWNING:
            tags.append("modifier")
        if "number" in tags:
            return tags
        tags.append("word")
        if word not in _NEVER_NAMES and (not topics or not _NAMED_TOPICS.isdisjoint(topics)):
            tags.append("Name" if is_capital or topics else "uncased")
        if word not in _NEVER_NAMES and is_capital:
            tags += ["Capital", "Person"] if not topics else ["Capital"]
        return tags

    def _pair_topics(self, tokens: str) -> list[tuple[int, str]]:
        """Where among some tokens a pair of the vocabulary begins, and its topic."""
        words = [token.partition("#")[0] for token in tokens.split()]
        return [
            (at, topic)
            for at, pair in enumerate(pairwise(words))
            for topic in self._look_up(self._vocabulary.members, "_".join(pair))
        ]

    @staticmethod
    def _look_up(table: Mapping[str, Sequence[str]], word: str) -> Sequence[str]:
        if word in table or len(word) < 4 or word[-1] != "s":
            return table.get(word, ())
        return table.get(word[:-1]) or table.get(_PLURAL.sub("y" * word.endswith("ies"), word), ())

    def _mark(self, words: Iterable[str], bits: int) -> None:
        for word in words:
            self._bits[word] = self._bits.get(word, 0) | bits


_STARTS_PAIR, _ENDS_PAIR = 1 << grammar.BITS, 2 << grammar.BITS
_PAIR = _STARTS_PAIR | _ENDS_PAIR


@cache
def tokenizer() -> Tokenizer:
    return Tokenizer()


def _ones(bits: int, count: int) -> Iterator[int]:
    bits &= (1 << count) - 1
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest

"""From written words to the tokens that patterns see, and to a mask of all that a clause may be about.

A mask is one large integer: the traits in `grammar.py`, a bit for each topic, and a bit for each of each pattern's
two anchors. One pass of `|` over a clause then shows the few patterns that are worth trying.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, reduce
from itertools import compress, count, pairwise
from operator import or_
from typing import TypeVar

from . import grammar
from .analysis import fold
from .day_mentions import may_mention_day
from .grammar import FUNCTION_WORDS, NAME, NUMBER, PAST, SELF
from .topics import Rule, vocabulary

T = TypeVar("T")

# `\w` leaves out the vowel signs of Indian scripts.
_PIECE = re.compile(
    r"[\w.+-]+@[\w-]+\.[\w.-]*\w|\d[\d,.:]*\d\w*|[\w\u0900-\u0963\u0971-\u0dff]+(?:['’&/]\w+)*[+#]*|,"
)
_PAUSE = re.compile(r"[;()—，、]|:$|^[-–]+$")
# "I've been vegan" is read as "I am vegan", and "I've got a dog" as "I have a dog".
_AUXILIARY = re.compile(r"(?<!\S)have# (?=be# )|(?<=\bhave# )got#\S* ")
# Words that end so are seldom names, and those of the first sort seldom nouns.
_INFLECTED = re.compile(r".{3,}(?:ed|ing|ly)")
_DERIVED = re.compile(r".{3,}(?:tion|ness|ment|ity|ous|ful|less|able|ive|[^aiu]s)")
_PLURAL = re.compile(r"ies$|(?<=[sxho])es$|s$")
_SHAPES = {
    "number": re.compile(r"\d.*"),
    "years": re.compile(r"1[3-9]|[2-9]\d"),
    "year": re.compile(r"(?:19|20)\d\d"),
    "ordinal": re.compile(r"\d+(?:st|nd|rd|th)"),
    "digits": re.compile(r"\d{2,}"),
    "amount": re.compile(r"\d+k|\d{1,3}(?:,\d{3})+|\d{3,}"),
    "height": re.compile(r"[4-7]'\d\d?|[12]\d\dcm|[4-7]ft\d*"),
    "dose": re.compile(r"[\d.]+(?:mg|mcg|iu)"),
    "age_and_sex": re.compile(r"(?:1[3-9]|[2-9]\d)(?:f|yo|y/o)"),
}
# A word of one of these topics is a name however it is written. A word of any other topic is not a place's name.
_NAMED_TOPICS = frozenset(
    {"given_name", "place", "country", "city", "region", "school", "bank", "flying", "shopping", "company"}
)
_NEVER_NAMES = (
    FUNCTION_WORDS
    | grammar.STATES
    | grammar.NOT_PLACES
    | grammar.TRAITS[grammar.TIME]
    | {"dr", "ok", "okay", "noon", "night", "bed", "work"}
)
_NEVER_NOUNS = grammar.AFTER_NOUNS | grammar.TRAITS[grammar.TIME]
_CACHED_WORDS, _LONGEST_WORD = 50_000, 64
# An ending counts after this many letters, so that "April" is no medicine.
_SHORTEST_STEM = 3
NAMES_DAY = grammar.ALSO << 1
"""`day_mentions` may find something at this word."""
_STARTS_PAIR, _ENDS_PAIR = NAMES_DAY << 1, NAMES_DAY << 2
_PAIR = _STARTS_PAIR | _ENDS_PAIR
_FIRST_TOPIC = _ENDS_PAIR.bit_length()


class Tokenizer(dict[str, int]):
    """Maps a written word to its mask, and remembers the answer. Safe in threads."""

    def __init__(self) -> None:
        self._vocabulary = known = vocabulary()
        self._topics = known.searched
        self._topic_bits = {name: 1 << _FIRST_TOPIC + at for at, name in enumerate(self._topics)}
        self._first_anchor = _FIRST_TOPIC + len(self._topics)
        self._any_topic = sum(self._topic_bits.values())
        self._second_anchor = self._first_anchor + len(known.rules)
        self._bits = {f"<{name}>": bit for name, bit in self._topic_bits.items()}
        for trait, members in grammar.TRAITS.items():
            self._mark(members, trait)
        self._mark(grammar.CHANGE_PAIRS, grammar.CHANGE)
        for number, rule in enumerate(known.rules):
            first, second = rule.pattern.anchors
            self._mark(first, 1 << self._first_anchor + number)
            self._mark(second, 1 << self._second_anchor + number)
        pairs = [
            pair.split("_") for pair in (*known.members, *known.cues, *grammar.CHANGE_PAIRS) if "_" in pair
        ]
        self._pair_starts = {first for first, _ in pairs}
        self._mark(self._pair_starts, _STARTS_PAIR)
        self._mark({last + plural for _, last in pairs for plural in ("", "s")}, _ENDS_PAIR)
        self._endings = tuple(known.endings)
        self._tokens: dict[str, str] = {}
        self._pair_mask = lru_cache(_CACHED_WORDS // 10)(self._mask_of_pairs)

    def mask_of(self, words: Sequence[str]) -> int:
        masks = [*map(self.__getitem__, words)]
        mask = reduce(or_, masks, 0)
        if mask & _PAIR == _PAIR:
            for at in compress(count(1), map(_STARTS_PAIR.__and__, masks[:-1])):
                if masks[at] & _ENDS_PAIR:
                    mask |= self._pair_mask(self._tokens_of(words[at - 1]) + self._tokens_of(words[at]))
        return mask

    def tokens_of(self, words: Sequence[str], mask: int) -> str:
        """Each token is followed by a space."""
        text = "".join([self._tokens.get(word) or self._tokens_of(word) for word in words])
        if "have# " in text:
            text = _AUXILIARY.sub("", text)
        if "".join(words).islower():  # Who writes no capitals writes names without them too.
            text = text.replace("#uncased#", "#uncased#Name#")
        if mask & _PAIR == _PAIR:
            tokens = text.split()
            plain = [token.partition("#")[0] for token in tokens]
            for at in compress(count(), map(self._pair_starts.__contains__, plain[:-1])):
                for topic in self._look_up(self._vocabulary.members, f"{plain[at]}_{plain[at + 1]}"):
                    tokens[at : at + 2] = [f"{token}{topic}#" for token in tokens[at : at + 2]]
            text = " ".join([*tokens, ""])
        return text

    def topics_in(self, mask: int) -> list[str]:
        return _chosen(self._topics, (mask & self._any_topic) >> _FIRST_TOPIC)

    def rules_for(self, mask: int) -> list[Rule]:
        return _chosen(self._vocabulary.rules, mask >> self._first_anchor & mask >> self._second_anchor)

    def asked_by(self, written: str) -> Sequence[str]:
        """The topics that one word of a query asks for."""
        return self._look_up(self._vocabulary.askers, self._tokens_of(written).partition("#")[0])

    def __missing__(self, written: str) -> int:
        return self._read(written)[0]

    def _tokens_of(self, written: str) -> str:
        found = self._tokens.get(written)
        return self._read(written)[1] if found is None else found

    def _read(self, written: str) -> tuple[int, str]:
        mask, tokens = SELF * (not grammar.SELF_CHARACTERS.isdisjoint(written)), ""
        mask |= NAMES_DAY * may_mention_day(written)
        if len(written) > _LONGEST_WORD:
            return mask, "…# "
        for piece in _pieces(written):
            word = "usa" if piece == "US" else fold(piece)
            # A long word all in capitals is shouted.
            is_capital = piece[0].isupper() and not (len(piece) > 4 and piece.isupper())
            mask |= self._bits.get(word, 0)
            for plain in grammar.PLAIN_FORMS.get(word, word).split():
                is_possessive = plain.endswith("'s")
                plain = plain.removesuffix("'s").replace("#", "sharp")
                tags = self._tags(plain, is_capital=is_capital, is_possessive=is_possessive)
                mask |= self._mask_of_entry(plain, tags)
                mask |= NUMBER * ("number" in tags) | NAME * ("Capital" in tags)
                mask |= PAST * (len(plain) > 4 and plain.endswith("ed") and not plain.endswith("eed"))
                tokens += "#".join([plain, *tags, " "])
        if mask & _PAIR == _PAIR:
            mask |= self._mask_of_pairs(tokens)
        if len(self) >= _CACHED_WORDS:
            self.clear()
            self._tokens.clear()
        self._tokens[written], self[written] = tokens, mask
        return mask, tokens

    def _tags(self, word: str, *, is_capital: bool, is_possessive: bool) -> list[str]:
        if word in FUNCTION_WORDS:
            return ["month"] * (word == "may" and is_capital)
        known = self._vocabulary
        topics = self._look_up(known.members, word) or self._by_ending(word.removesuffix("s"))
        tags = [*topics, *["email_address"] * ("@" in word)]
        if word[0].isdigit():
            tags += [name for name, shape in _SHAPES.items() if shape.fullmatch(word)]
        tags += ["number"] * (word in grammar.NUMBERS or word == "one") + ["month"] * (word in grammar.MONTHS)
        tags += ["weekday"] * (word in grammar.WEEKDAYS) + ["relation"] * (word in grammar.RELATIONS)
        if not is_possessive and word not in grammar.DISOWNING:
            tags.append("modifier")
        if "number" in tags:
            return tags
        tags += ["word", *["owner"] * is_possessive]
        is_inflected = bool(_INFLECTED.fullmatch(word))
        if not (is_capital or is_inflected or word in _NEVER_NOUNS or "given_name" in topics):
            tags.append("noun")
        if word in _NEVER_NAMES:
            return tags
        if not _NAMED_TOPICS.isdisjoint(topics) or (is_capital and not topics):
            tags.append("Name")
        elif not (topics or is_inflected or _DERIVED.fullmatch(word) or self._suggested_by(word)):
            tags.append("uncased")
        if is_capital:
            tags += ["Capital"] if topics or is_inflected else ["Capital", "Person"]
        return tags

    def _by_ending(self, word: str) -> Sequence[str]:
        if not word.endswith(self._endings, _SHORTEST_STEM):
            return ()
        return self._vocabulary.endings[max(filter(word.endswith, self._endings), key=len)]

    def _suggested_by(self, entry: str) -> list[str]:
        return [*self._look_up(self._vocabulary.cues, entry), *self._look_up(self._vocabulary.askers, entry)]

    def _mask_of_entry(self, entry: str, tags: Iterable[str]) -> int:
        """The bits of a word or a pair, of its tags, and of the topics that it suggests."""
        bits = [
            self._bits.get("<Name>", 0) * (tag == "uncased") | self._bits.get(f"<{tag}>", 0) for tag in tags
        ]
        return reduce(
            or_,
            [*bits, *map(self._topic_bits.__getitem__, self._suggested_by(entry))],
            self._bits.get(entry, 0),
        )

    def _mask_of_pairs(self, tokens: str) -> int:
        members = self._vocabulary.members
        return reduce(
            or_, [self._mask_of_entry(pair, self._look_up(members, pair)) for pair in _pairs(tokens)], 0
        )

    @staticmethod
    def _look_up(table: Mapping[str, Sequence[str]], word: str) -> Sequence[str]:
        if word in table or len(word) < 4 or word[-1] != "s":
            return table.get(word, ())
        return table.get(word[:-1]) or table.get(_PLURAL.sub("y" * word.endswith("ies"), word), ())

    def _mark(self, words: Iterable[str], bits: int) -> None:
        for word in words:
            self._bits[word] = self._bits.get(word, 0) | bits


@cache
def tokenizer() -> Tokenizer:
    return Tokenizer()


def _pieces(written: str) -> list[str]:
    if written.isascii() and written.isalpha():
        return [written]
    if max(written, default="") >= "\u3041":  # Kana and Han come after this.
        written = _unspaced_words().sub(r" \g<0> ", written)
    return _PIECE.findall(_PAUSE.sub(" , ", written))


@cache
def _unspaced_words() -> re.Pattern[str]:
    return re.compile("|".join(sorted(grammar.UNSPACED_WORDS, key=len, reverse=True)))


def _pairs(tokens: str) -> Iterator[str]:
    return map("_".join, pairwise([token.partition("#")[0] for token in tokens.split()]))


def _chosen(items: Sequence[T], bits: int) -> list[T]:
    chosen = []
    while bits:
        at = bits.bit_length() - 1
        chosen.append(items[at])
        bits ^= 1 << at
    chosen.reverse()
    return chosen

"""From text to terms: folded, stemmed and hashed words, and character groups for unspaced scripts."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from itertools import chain
from zlib import crc32

import Stemmer

from ...values.errors import ConfigurationError
from . import lexicon

ANALYZER_VERSION = 1
"""Raised whenever `describe` would give other bytes for the same memory."""


class Cue(IntEnum):
    """What is counted in a text besides its terms."""

    WORDS = 0
    FIRST_PERSON = 1
    SECOND_PERSON = 2
    TIME = 3
    STANCE = 4
    NUMBER = 5
    CAPITAL = 6
    PAST = 7


CUE_BITS = 16

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_KANA = "\u3041-\u30ff"
_HANGUL = "\uac00-\ud7a3"
_THAI = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # With Lao, Burmese and Khmer.
_UNSPACED = _HAN + _KANA + _HANGUL + _THAI
# Once folded, whatever is not ASCII is a letter, a digit, a mark or a pictograph.
_LETTER = rf"[^\x00-/:-@\[-`{{-\x7f{_UNSPACED}]"
_RUN = re.compile(
    rf"(?P<han>[{_HAN}{_KANA}]+)|(?P<hangul>[{_HANGUL}]+)|(?P<thai>[{_THAI}]+)"
    rf"|{_LETTER}+(?:[-_.@/\\:']{{1,3}}{_LETTER}+)*(?:\+\+|(?<=\b[a-z])#)?"
)
_JOINER = re.compile(r"[-_.@/\\:']+")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$")
_ARABIC_AFFIXES = re.compile("^(?:[وفبك]?ال|لل)(?=..)|(?<=...)(?:ات|ون|ين|ت)?(?:ها|هم|نا|كم|ي|ك|ه)?$")
_STEMMER_BY_SCRIPT = {"CYRILLIC": "russian", "GREEK": "greek", "DEVANAGARI": "hindi", "TAMIL": "tamil"}
_CUE_WORDS = (
    (Cue.FIRST_PERSON, lexicon.FIRST_PERSON),
    (Cue.SECOND_PERSON, lexicon.SECOND_PERSON),
    (Cue.TIME, lexicon.TIME_WORDS),
    (Cue.STANCE, lexicon.STANCE_WORDS),
)
_CACHED_WORDS = 50_000
_CACHED_WORD_CHARS = 32


def check_language(name: str) -> str:
    """Returns the name of a Snowball stemmer, or raises `ConfigurationError`."""
    known = Stemmer.algorithms()
    if not isinstance(name, str) or name.lower() not in known:
        raise ConfigurationError(f"language {name!r} is unknown; pass one of {', '.join(known)}")
    return name.lower()


def term_of(stem: str) -> int:
    """An even number below 2**31. The two bits that this leaves are for `features` to use."""
    return crc32(stem.encode("utf-8", "surrogatepass")) & 0x7FFF_FFFE


def count_of(cues: int, cue: Cue) -> int:
    return cues >> cue * CUE_BITS & (1 << CUE_BITS) - 1


class _Folding(dict[int, str]):
    """A `str.translate` table that drops accents and optional vowel points, and blanks punctuation."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if code < 0x80:
            folded = character
        elif category == "Cf" or (category == "Mn" and (code < 0x700 or 0xFE00 <= code <= 0xFE0F)):
            folded = ""
        elif category == "So":
            folded = f" {character} "
        elif category[0] not in "LMN":
            folded = " "
        elif code < 0x400 or 0x600 <= code < 0x700 or 0x1E00 <= code < 0x2000:
            folded = unicodedata.normalize("NFD", character)[0]
        else:
            folded = character
        if code < 0x10000:
            self[code] = folded
        return folded


_FOLDING = _Folding(str.maketrans(dict(zip("’‘ʼ‐‑øłđıёىة", "'''--oldiеيه", strict=True))))
_FOLDING.update({ord("æ"): "ae", ord("œ"): "oe", ord("ـ"): ""})


def fold(text: str) -> str:
    """Removes differences of case, width and accent. Marks that spell a word, as in Hindi, stay."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold().translate(_FOLDING)


class Analyzer(dict[str, tuple[tuple[int, ...], int]]):
    """Maps a run of text without spaces to its terms and its cues, and remembers the commonest runs.

    Cues are counters packed into one integer, so that a sum counts them all. It is safe in threads.
    """

    def __init__(self, language: str) -> None:
        self._language = language
        self._stop_words = lexicon.STOP_WORDS | lexicon.STOP_WORDS_BY_LANGUAGE.get(language, frozenset())
        self._stemmers = threading.local()

    def read(self, text: str) -> tuple[Iterator[int], int]:
        """The terms of a text, in order, and its cues."""
        found = list(map(self.__getitem__, text.split()))
        terms, cues = zip(*found, strict=True) if found else ((), ())
        return chain.from_iterable(terms), sum(cues)

    def every_word(self, text: str) -> list[int]:
        """Terms for a text that has nothing but stop words."""
        return [term_of(self._stem(run[0])) for run in _RUN.finditer(fold(text))]

    def __missing__(self, chunk: str) -> tuple[tuple[int, ...], int]:
        stems: list[str] = []
        cues = {Cue.WORDS}
        for run in _RUN.finditer(fold(chunk)):
            word = _CLITIC.sub("", run[0])
            if run.lastgroup:
                stems += _character_groups(word, run.lastgroup)
            elif not word.endswith("n't"):
                stems += self._stems(word, chunk)
            cues.update(cue for cue, words in _CUE_WORDS if word in words)
            if word[0].isdigit():
                cues.add(Cue.NUMBER)
            if word.endswith("ed") or word in lexicon.BASE_FORMS:
                cues.add(Cue.PAST)
        if stems and chunk.lstrip("\"'(")[:1].isupper():
            cues.add(Cue.CAPITAL)
        found = tuple(map(term_of, stems)), sum(1 << cue * CUE_BITS for cue in cues)
        if len(chunk) <= _CACHED_WORD_CHARS:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[chunk] = found
        return found

    def _stems(self, word: str, written: str) -> list[str]:
        parts = _JOINER.split(word)
        stems = [self._stem(part) for part in parts if not self._is_stop_word(part, written)]
        if len(parts) > 1:  # A code, a path or an address counts whole as well as by its parts.
            stems.append(self._stem("".join(parts)))
        return stems

    def _is_stop_word(self, word: str, written: str) -> bool:
        if word not in self._stop_words:
            return False
        is_acronym = len(word) > 1 and word.isascii() and word.upper() in written
        return not is_acronym and not (word in lexicon.NAMES and word.title() in written)

    def _stem(self, word: str) -> str:
        language = self._language
        if not word.isascii():
            script = unicodedata.name(word[0], "").partition(" ")[0]
            if script == "ARABIC":
                return _ARABIC_AFFIXES.sub("", word)
            if language == "english":
                language = _STEMMER_BY_SCRIPT.get(script, language)
        if language == "english":
            word = lexicon.BASE_FORMS.get(word, word)
        stemmers = vars(self._stemmers)
        if language not in stemmers:
            stemmers[language] = Stemmer.Stemmer(language, 0)
        return str(stemmers[language].stemWord(word))


@cache
def analyzer_for(language: str) -> Analyzer:
    return Analyzer(language)


def _character_groups(run: str, script: str) -> list[str]:
    """Where spaces do not mark the words, overlapping groups of characters stand in for them."""
    if script == "thai":
        return [run[at : at + 3] for at in range(max(len(run) - 2, 1))]
    pairs = [run[at : at + 2] for at in range(len(run) - 1)]
    if script == "hangul":
        if run in lexicon.STOP_WORDS:
            return []
        is_short = len(run) == 1 or run[1] in lexicon.KOREAN_PARTICLES
        return [pair for pair in pairs if pair not in lexicon.KOREAN_ENDINGS] + [run[0]] * is_short
    topical = [c not in lexicon.STOP_CHARACTERS and not "\u3041" <= c <= "\u309f" for c in run]
    singles = [c for c, keep in zip(run, topical, strict=True) if keep and c > "\u30ff"]
    kept = [pair for at, pair in enumerate(pairs) if topical[at] or topical[at + 1]]
    return singles + kept if singles or kept else pairs

"""From text to terms: folded, stemmed and hashed words, and character groups for unspaced scripts."""

import html
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from urllib.parse import unquote
from zlib import crc32

import Stemmer

from ..model.errors import ConfigurationError
from . import lexicon
from .stop_words import stop_words_of

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_KANA = "\u3041-\u30ff"
_HANGUL = "\uac00-\ud7a3"
_THAI = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # With Lao, Burmese and Khmer.
UNSPACED = _HAN + _KANA + _HANGUL + _THAI
# Once folded, whatever is not ASCII is a letter, a digit, a mark or a pictograph.
_LETTER = rf"[^\x00-/:-@\[-`{{-\x7f{UNSPACED}]"
_RUN = re.compile(
    rf"(?P<han>[{_HAN}{_KANA}]+)|(?P<hangul>[{_HANGUL}]+)|(?P<thai>[{_THAI}]+)"
    rf"|{_LETTER}+(?:[-_.@/\\:']{{1,3}}{_LETTER}+)*(?:\+\+|(?<=\b[a-z])#)?"
)
_JOINER = re.compile(r"[-_.@/\\:']+")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$")
_ARABIC_AFFIXES = re.compile("^(?:[وفبك]?ال|لل)(?=..)|(?<=...)(?:ات|ون|ين|ت)?(?:ها|هم|نا|كم|ي|ك|ه)?$")
# "And", "in", "to", "the" and the like are written as part of the next word, and so are many words' first letters.
_PREFIXES = re.compile(
    "(ו)?(כש|ש)?([בלכמ])?(ה)?(?<=.)(?=[א-ת]{3}|(?<=ה)[א-ת]{2})|([وف])?([بل])?(?<=.)(?=[ء-ي]{3})"
)
_JSON_ESCAPES = re.compile(r"(?:\\{1,4}u[0-9a-fA-F]{4})+")
_ESCAPED_SPACE = re.compile(r"\\{1,4}[nrt]")
_PERCENT_ESCAPE = re.compile("%[2-9A-F][0-9A-F]")
_ENTITY = re.compile(r"&#?\w{2,8};")
# Between the words of parseHTTPDate, and between a number and its unit.
_INNER_BOUNDARY = re.compile(
    r"(?<=[a-zß-ÿ])(?=[A-Z][A-Za-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[0-9])(?=[A-Z][a-z]{2})"
    r"|(?<=[0-9])(?=(?i:[kmc]?m|[km]g|mcg|ml|lbs?|oz|[kmgt]b|kwh?|mph|ft|eur|usd|gbp)\b)"
)
_LETTERS_OR_DIGITS = re.compile(r"[^\W_]+")
_STEMMER_BY_SCRIPT = {"CYRILLIC": "russian", "GREEK": "greek", "DEVANAGARI": "hindi", "TAMIL": "tamil"}
# What Snowball leaves on English stems, so that "allergy" would miss "allergic", and "guitarist" "guitar".
_DERIVATION = re.compile("(?<=[a-z]{5})(?:i|ist|ship|hood)$")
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


class _Folding(dict[int, str]):
    """A `str.translate` table that drops accents and optional vowel points, and blanks punctuation."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if code < 0x80:
            folded = character
        elif category == "Cf" or (category == "Mn" and (code < 0x700 or 0xFE00 <= code <= 0xFE0F)):
            folded = ""
        elif category == "Nd":
            folded = str(int(character))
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
    # One ligature can stand for a whole sentence, so a text made of them is cut.
    return unicodedata.normalize("NFKC", text)[: 2 * len(text) + 16].casefold().translate(_FOLDING)


class Analyzer(dict[str, tuple[int, ...]]):
    """Maps a run of text without spaces to its terms, and remembers the answer. Safe in threads."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._own_stop_words = stop_words_of(language, fold)
        self._stop_words = lexicon.STOP_WORDS | self._own_stop_words
        self._stemmers = threading.local()

    def read(self, words: Iterable[str]) -> Iterator[int]:
        """The terms of a text that has been split at its spaces."""
        return chain.from_iterable(map(self.__getitem__, words))

    def terms(self, words: Iterable[str]) -> list[int]:
        return [term for word in words for term in self[word]]

    def every_word(self, text: str) -> list[int]:
        """Terms for a text that has nothing but stop words."""
        return [term_of(self._stem(run[0])) for run in _RUN.finditer(fold(text))]

    def __missing__(self, written: str) -> tuple[int, ...]:
        text = written if written.isalpha() else _unescaped(written)
        found = self._analyze(text)
        if "\\" in text:  # Either an escaped line break or a Windows path, so it is read as both.
            found += [term for term in self._analyze(_ESCAPED_SPACE.sub(" ", text)) if term not in found]
        if not (text.isalpha() and text[1:].islower()) and _INNER_BOUNDARY.search(text):
            # The whole word stays last, where `features` looks for the term that names an author.
            found[:0] = [term for term in self._analyze(_inner_words(text)) if term not in found]
        if len(written) <= _CACHED_WORD_CHARS:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[written] = tuple(found)
        return tuple(found)

    def _analyze(self, text: str) -> list[int]:
        found: list[int] = []
        for run in _RUN.finditer(_THOUSANDS.sub("", fold(text))):
            word = _CLITIC.sub("", run[0])
            if run.lastgroup:
                found += map(term_of, _character_groups(word, run.lastgroup))
            elif not word.endswith("n't"):
                found += map(term_of, self._stems(word, text))
        return found

    def _stems(self, word: str, written: str) -> list[str]:
        parts = _JOINER.split(word)
        kept = [part for part in parts if not self._is_stop_word(part, written)]
        if not word.isascii():
            kept[:0] = [
                bare for part in kept for bare in _without_prefixes(part) if bare not in self._stop_words
            ]
        stems = [*map(self._stem, kept)]
        if len(parts) > 1:  # A code, a path or an address counts whole as well as by its parts.
            stems.append(self._stem("".join(parts)))
        return stems

    def _is_stop_word(self, word: str, written: str) -> bool:
        if word not in self._stop_words:
            return False
        lost_accent = len(word) > 1 and word.isascii() and word not in written.lower()
        if lost_accent and word not in self._own_stop_words:  # French "thé" is tea, and Turkish "iş" is work.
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
        stemmers = vars(self._stemmers)
        if language not in stemmers:
            stemmers[language] = Stemmer.Stemmer(language, 0)
        if language != "english":
            return str(stemmers[language].stemWord(word))
        return _DERIVATION.sub("", stemmers[language].stemWord(lexicon.BASE_FORMS.get(word, word)))


@cache
def analyzer_for(language: str) -> Analyzer:
    return Analyzer(language)


def _unescaped(text: str) -> str:
    """Undoes the escapes of JSON, URLs and HTML, in which tools' results and pasted text arrive."""
    if "\\u" in text:
        text = _JSON_ESCAPES.sub(
            lambda escapes: bytes.fromhex(re.sub(r"\\+u", "", escapes[0])).decode("utf-16-be", "replace"),
            text,
        )
    if "%" in text and _PERCENT_ESCAPE.search(text):
        text = unquote(text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _inner_words(text: str) -> str:
    """The words inside identifiers. One letter, as in "iPhone", is not a word."""
    split = [_INNER_BOUNDARY.split(word) for word in _LETTERS_OR_DIGITS.findall(text)]
    return " ".join(
        part for parts in split if len(parts) > 1 for part in parts if len(part) > 1 or part.isdigit()
    )


def _without_prefixes(word: str) -> list[str]:
    """A Hebrew or Arabic word after each of the letters that may be a prefix."""
    match = _PREFIXES.match(word)
    if not match or _ARABIC_AFFIXES.match(word):
        return []
    return [word[match.end(group) :] for group, prefix in enumerate(match.groups(), 1) if prefix]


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

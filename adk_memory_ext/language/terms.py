"""From text to terms: folded, stemmed and hashed words, and character groups for unspaced scripts."""

import html
import re
import string
import threading
from collections.abc import Iterable
from functools import cache
from itertools import chain, filterfalse, groupby
from urllib.parse import unquote
from zlib import crc32

import Stemmer

from ..model.errors import ConfigurationError
from .languages import HAN, HANGUL, THAI, UNSPACED, code_with, languages_by_grammar, script_of, stop_words_of
from .lexicon import ANY, ENGLISH, WordCache, fold, listed, table

# Once folded, whatever is not ASCII is a letter, a digit, a mark or a pictograph.
_LETTER = rf"[^\x00-/:-@\[-`{{-\x7f{UNSPACED}]"
_RUN = re.compile(
    rf"(?P<han>[{HAN}]+)|(?P<hangul>[{HANGUL}]+)|(?P<thai>[{THAI}]+)"
    rf"|{_LETTER}+(?:[-_.@/\\:']{{1,3}}{_LETTER}+)*(?:\+\+|(?<=\b[a-z])#)?"
)
_JOINERS = str.maketrans(dict.fromkeys("-_.@/\\:'", " "))
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_JSON_ESCAPES = re.compile(r"(?:\\{1,4}u[0-9a-fA-F]{4})+")
_ESCAPED_SPACE = re.compile(r"\\{1,4}[nrt]")
_PERCENT_ESCAPES = frozenset(f"{code:X}" for code in range(0x20, 0x100))
_ENTITY = re.compile(r"&#?\w{2,8};")
# Between the words of parseHTTPDate, and between a number and its unit.
_INNER_BOUNDARY = re.compile(
    r"(?<=[a-zß-ÿ])(?=[A-Z][A-Za-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[0-9])(?=[A-Z][a-z]{2})"
    r"|(?<=[0-9])(?=(?i:[kmc]?m|[km]g|mcg|ml|lbs?|oz|[kmgt]b|kwh?|mph|ft|eur|usd|gbp)\b)"
)
_SHORTEST_ROOT = 5
_SWAPPED, _MISSPELT = range(5, 25), range(6, 25)  # The lengths of words in which such slips are looked for.


def check_language(name: str) -> str:
    """Returns the name of a Snowball stemmer, or raises `ConfigurationError`."""
    known = Stemmer.algorithms()
    if not isinstance(name, str) or name.lower() not in known:
        raise ConfigurationError(f"language {name!r} is unknown; pass one of {', '.join(known)}")
    return name.lower()


def _hashed(stem: str) -> int:
    """An even number below 2**31. The two bits that this leaves are for `features` to use."""
    return crc32(stem.encode("utf-8", "surrogatepass")) & 0x7FFF_FFFE


class Analyzer(WordCache[tuple[int, ...]]):
    """Maps a run of text without spaces to its terms."""

    def __init__(self, language: str) -> None:
        super().__init__(self._terms_of_word)
        self._language, self._code = language, code_with("stemmers", language)
        self._own_stop_words = stop_words_of(self._code)
        self._stop_words = listed(ENGLISH, "words", "stop_words") | self._own_stop_words
        groups = map(str.split, table(ENGLISH, "words")["forms"].split(","))
        self._base_forms = {form: base for base, *forms in groups for form in forms}
        self._derivations = listed(ENGLISH, "words", "derivations")
        self._stemmers = threading.local()

    def terms(self, words: Iterable[str]) -> list[int]:
        """The terms of a text that has been split at its spaces."""
        return [*chain.from_iterable(map(self.__getitem__, words))]

    def every_word(self, text: str) -> list[int]:
        """Terms for a text that has nothing but stop words."""
        return [self._term(run[0]) for run in _RUN.finditer(fold(text))]

    def near_terms(self, word: str) -> set[int]:
        """The terms of the spellings that are one slip of the keys from a word, and begin as it does."""
        run = _RUN.search(fold(word))
        if not run or run.lastgroup or not (word := run[0]).isalpha() or len(word) not in _SWAPPED:
            return set()
        cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
        spellings = {head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1}
        if len(word) in _MISSPELT:
            block = ord(word[0]) & ~0x7F  # The letters of its script are among these 128 characters.
            letters = {"", *filter(str.isalpha, fold(" ".join(map(chr, range(block, block + 0x80)))))}
            spellings.update(
                head + new + tail[at:] for head, tail in cuts for new in letters for at in (0, 1)
            )
        return {*map(self._term, filterfalse(self._is_listed, spellings))} - {self._term(word)}

    def foreign_stop_terms(self, text: str) -> set[int]:
        """The terms of a query's words that are stop words in its own language, if that is not the service's."""
        codes = languages_by_grammar(text)
        if not codes or self._code in codes:
            return set()
        # Where the language is in doubt, only its grammar is safe to drop.
        lists = [listed(code, "words", "grammar") if codes[1:] else stop_words_of(code) for code in codes]
        dropped, kept = set[int](), set[int]()
        for word in text.split():
            parts = [part for run in _RUN.finditer(fold(word)) for part in run[0].translate(_JOINERS).split()]
            is_acronym = len(word) > 2 and word.isupper() and not text.isupper()
            stops = [part for part in parts if not is_acronym and any(part in each for each in lists)]
            dropped.update(self.terms([word] if stops == parts else stops))
            kept.update(self.terms(part for part in parts if part not in stops))
        return dropped - kept

    def _terms_of_word(self, written: str) -> tuple[int, ...]:
        if (bare := written.rstrip(".,?!")) != written:
            return self[bare]
        if written.isascii() and written.isalpha() and written[1:].islower():
            return () if self._is_stop_word(word := written.lower(), written) else (self._term(word),)
        text = _unescaped(written)
        found = self._analyze(text)
        if "\\" in text:  # Either an escaped line break or a Windows path, so it is read as both.
            found += [term for term in self._analyze(_ESCAPED_SPACE.sub(" ", text)) if term not in found]
        if _INNER_BOUNDARY.search(text):
            # The whole word stays last, where `features` looks for the term that names an author.
            found[:0] = [term for term in self._analyze(_inner_words(text)) if term not in found]
        return tuple(found)

    def _analyze(self, text: str) -> list[int]:
        found: list[int] = []
        for run in _RUN.finditer(_THOUSANDS.sub("", fold(text))):
            head, _, clitic = run[0].rpartition("'")
            word = head if head and clitic in listed(ENGLISH, "words", "clitics") else run[0]
            if run.lastgroup:
                found += map(_hashed, _character_groups(word, run.lastgroup))
            elif not word.endswith(table(ENGLISH, "words")["negation"]):
                found += map(self._term, self._parts(word, text))
        return found

    def _parts(self, word: str, written: str) -> list[str]:
        parts = word.translate(_JOINERS).split()
        kept = [part for part in parts if not self._is_stop_word(part, written)]
        if not word.isascii():
            kept[:0] = filterfalse(self._is_listed, [*chain(*map(_without_prefixes, kept))])
        # A code, a path or an address counts whole as well as by its parts. Elided stop words do not.
        return [*kept, "".join(parts)] if len(parts) > 1 and (kept or "'" not in word) else kept

    def _is_listed(self, word: str) -> bool:
        return word in self._stop_words or (not word.isascii() and word in listed(ANY, "words", "stop_words"))

    def _is_stop_word(self, word: str, written: str) -> bool:
        if not self._is_listed(word):
            return False
        lost_accent = len(word) > 1 and word.isascii() and word not in written.lower()
        if lost_accent and word not in self._own_stop_words:  # French "thé" is tea, and Turkish "iş" is work.
            return False
        is_acronym = len(word) > 1 and word.isascii() and word.upper() in written
        return not is_acronym and not (word in listed(ENGLISH, "words", "names") and word.title() in written)

    def _term(self, word: str) -> int:
        language = self._language
        if not word.isascii():
            code = code_with("script", script_of(word[0]))
            if affixes := _pattern(code, "affixes"):
                return _hashed(affixes.sub("", word))
            if language == "english":
                language = table(code, "words").get("stemmers", language)
        stemmers = vars(self._stemmers)
        if language not in stemmers:
            stemmers[language] = Stemmer.Stemmer(language, 0)
        if language != "english":
            return _hashed(stemmers[language].stemWord(word))
        stem = stemmers[language].stemWord(self._base_forms.get(word, word))
        for root in map(stem.removesuffix, filter(stem.endswith, self._derivations)):
            if len(root) - len(root.rstrip(string.ascii_lowercase)) >= _SHORTEST_ROOT:
                return _hashed(root)
        return _hashed(stem)


analyzer_for = cache(Analyzer)


@cache
def _pattern(code: str, key: str) -> re.Pattern[str] | None:
    return re.compile(table(code, "words")[key]) if key in table(code, "words") else None


def _unescaped(text: str) -> str:
    """Undoes the escapes of JSON, URLs and HTML, in which tools' results and pasted text arrive."""
    if "\\u" in text:
        text = _JSON_ESCAPES.sub(_from_json, text)
    if "%" in text and any(after[:2] in _PERCENT_ESCAPES for after in text.split("%")[1:]):
        text = unquote(text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _from_json(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\", "").replace("u", "")).decode("utf-16-be", "replace")


def _inner_words(text: str) -> str:
    """The words inside identifiers. One letter, as in "iPhone", is not a word."""
    split = [_INNER_BOUNDARY.split("".join(run)) for is_word, run in groupby(text, str.isalnum) if is_word]
    return " ".join(part for parts in split if parts[1:] for part in parts if part[1:] or part.isdigit())


def _without_prefixes(word: str) -> list[str]:
    """A Hebrew or Arabic word after each of the letters that may be a prefix."""
    code = code_with("script", script_of(word[0]))
    prefixes, affixes = _pattern(code, "prefixes"), _pattern(code, "affixes")
    match = prefixes.match(word) if prefixes else None
    if not match or (affixes and affixes.match(word)):
        return []
    return [word[match.end(group) :] for group, prefix in enumerate(match.groups(), 1) if prefix]


def _character_groups(run: str, script: str) -> list[str]:
    """Where spaces do not mark the words, overlapping groups of characters stand in for them."""
    if script == "thai":
        return [run[at : at + 3] for at in range(max(len(run) - 2, 1))]
    pairs = [run[at : at + 2] for at in range(len(run) - 1)]
    if script == "hangul":
        if run in listed(ANY, "words", "stop_words"):
            return []
        is_short = len(run) == 1 or run[1] in listed(ANY, "words", "particles")
        return [pair for pair in pairs if pair not in listed(ANY, "words", "endings")] + [run[0]] * is_short
    stops = listed(ANY, "words", "stop_characters")
    topical = [c not in stops and not "\u3041" <= c <= "\u309f" for c in run]
    singles = [c for c, keep in zip(run, topical, strict=True) if keep and c > "\u30ff"]
    kept = [pair for at, pair in enumerate(pairs) if topical[at] or topical[at + 1]]
    return singles + kept if singles or kept else pairs

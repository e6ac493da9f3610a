"""Which language a query is in, and the words that then say nothing of its subject.

Short lists decide it, so that a language's stop words and locale data are loaded only for a query that needs them.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import Stemmer

from .lexicon import ANY, ENGLISH, fold, listed, table, tables, words_in

HAN = "\u3005\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # With kana.
HANGUL = "\uac00-\ud7a3"
THAI = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # With Lao, Burmese and Khmer.
UNSPACED = HAN + HANGUL + THAI

_WORD = re.compile(r"[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u09ff]+")
# A shorter stem is shared by unrelated words: Spanish "casa" is a house, and "casi" is almost.
_SHORTEST_STEM = 4
_TELLING = ("recall", "date_words")


@lru_cache(4_096)
def script_of(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


@cache
def code_with(key: str, value: str) -> str:
    """The language that has this stemmer or script, or "" if there is none."""
    if value in table(ENGLISH, "words").get(key, "").split():
        return ENGLISH
    return next((code for code, each in tables("words").items() if value in each.get(key, "").split()), "")


@cache
def stop_words_of(code: str) -> frozenset[str]:
    """A language's own stop words, folded, beyond those that hold in every language."""
    own = table(code, "words")
    if "stopwords_iso" not in own:
        return listed(code, "words", "grammar")
    from stopwordsiso import stopwords  # Here, since it reads every language's list when it is imported.

    kept = listed(code, "words", "content")
    found = {fold(word) for word in stopwords(own["stopwords_iso"])} - kept
    # An older PyStemmer lacks some languages.
    for name in [name for name in own.get("stemmers", "").split() if name in Stemmer.algorithms()][:1]:
        stem = Stemmer.Stemmer(name, 0).stemWord
        stems = {each for each in map(stem, kept) if len(each) >= _SHORTEST_STEM}
        found = {word for word in found if stem(word) not in stems}
    return listed(code, "words", "grammar") | {word for word in found if not word.isdigit()}


def languages_by_grammar(text: str) -> list[str]:
    """The languages whose grammar a text has most of. There are none for English, or for bare keywords."""
    folded = fold(text)
    # Capitals among small letters are an acronym.
    said = words_in(folded if text.isupper() else fold(" ".join(w for w in text.split() if not w.isupper())))
    english = listed(ENGLISH, "words", "stop_words").intersection(said)
    opens = not listed(ENGLISH, "words", "openers").isdisjoint(said[:1])
    if len(english & listed(ENGLISH, "words", "telling")) + opens > 2:
        return []
    known = listed(ANY, "words", "grammar").intersection(said) - listed(ENGLISH, "words", "clitics")
    foreign = known - english - listed(ENGLISH, "words", "lookalikes")
    is_question = folded.rstrip().endswith("?")
    if not foreign and not (len(known) >= 2 + text.isascii() and (is_question or not text.isascii())):
        return []
    is_plain = not all(map(str.isascii, foreign)) or (is_question and said[0] in foreign)
    scores = {code: len(known & listed(code, "words", "grammar")) for code in tables("words")}
    best = max(scores.values())
    if best <= len(english) or best < 2 - is_plain:
        return []
    return [code for code, score in scores.items() if score == best]


def languages_of_dates(folded: str, said: set[str]) -> list[str]:
    """The languages whose dates apply to a folded text with these words. There are none for English.

    It asks for less than `languages_by_grammar`, as a date may stand alone and a wrong guess drops no word.
    """
    english = len(said & listed(ENGLISH, "words", "telling"))
    if english >= 2 and len(folded.encode("ascii", "ignore")) >= len(folded) / 2:
        return []
    scripts = set() if folded.isascii() else {*map(script_of, set(folded))}
    if scripts and (found := [code for code in tables("dates") if _has_script(code, scripts)]):
        return found
    grammar = said & _latin_grammar()
    if not grammar and not any(word[0].isdigit() for word in said):
        said = said - listed(ANY, "dates", "also_names")
    if len(grammar) < 2 and said.isdisjoint(listed(ANY, "dates", *_TELLING)):
        return []
    scores = {
        code: len(said & _grammar(code)) + 2 * len(said & listed(code, "dates", *_TELLING))
        for code in _latin()
    }
    best = max(scores.values())
    return [code for code, score in scores.items() if score == best >= 2 + 2 * english]


def without_recall_words(text: str, codes: Sequence[str] = ()) -> str:
    """The text without the words for "what did we talk about?" in its language. English is left as it is."""
    for code in codes or languages_of_dates(folded := fold(text), set(words_in(folded))):
        text = _without(text, code)
    return text


def _without(text: str, code: str) -> str:
    known, stems = _grammar(code) | listed(code, "dates", "recall"), (*listed(code, "dates", "recall_stems"),)
    if not table(code, "dates").get("unspaced"):
        return _WORD.sub(
            lambda word: "" if (plain := fold(word[0])) in known or plain.startswith(stems) else word[0], text
        )
    # A listed word is taken out only beside another, or alone: 说 also begins 说明书, a manual.
    either = "|".join(map(re.escape, sorted(known, key=lambda word: (-len(word), word))))
    return re.sub(f"(?:{either}){{2,}}|(?<![{UNSPACED}])(?:{either})(?![{UNSPACED}])", " ", text)


def _has_script(code: str, scripts: set[str]) -> bool:
    own, others = (table(code, "dates").get(key, "").split() for key in ("scripts", "not_with"))
    return scripts.isdisjoint(others) and not scripts.isdisjoint(own)


def _latin() -> list[str]:
    """The languages with dates that their script does not tell."""
    return [code for code, data in tables("dates").items() if "scripts" not in data and code != ENGLISH]


@cache
def _latin_grammar() -> set[str]:
    return set().union(*map(_grammar, _latin())) - listed(ENGLISH, "words", "stop_words", "clitics") - {"t"}


def _grammar(code: str) -> frozenset[str]:
    return listed(code, "words", "grammar") | listed(code, "dates", "filler")

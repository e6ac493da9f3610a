"""Which languages a query's dates may be in, and their words that only ask what was said.

This is decided from short lists, so that locale data is loaded only for a query that needs it.
"""

import re
from collections.abc import Sequence
from functools import cache

from ..lexicon import ANY, ENGLISH, UNSPACED, fold, listed, script_of, tables, words_in

_WORD = re.compile(r"[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u09ff]+")


def languages_of(folded: str, said: set[str]) -> list[str]:
    """The languages whose dates apply to a folded text with these words. There are none for English."""
    english = len(said & listed(ENGLISH, "words", "telling"))
    if english >= 2 and len(folded.encode("ascii", "ignore")) >= len(folded) / 2:
        return []
    if not folded.isascii() and (found := _by_script({*map(script_of, set(folded))})):
        return found
    latin, grammar, telling = _latin()
    if said.isdisjoint(grammar) and not any(word[0].isdigit() for word in said):
        said = said - listed(ANY, "dates", "also_names")
    if said.isdisjoint(telling) and len(said & grammar) < 2:
        return []
    scores = {code: len(said & _grammar(code)) + 2 * len(said & _telling(code)) for code in latin}
    best = max(scores.values())
    return [code for code, score in scores.items() if score == best >= 2 + 2 * english]


def without_recall_words(text: str, codes: Sequence[str] = ()) -> str:
    """The text without the words for "what did we talk about?" in its language. English is left as it is."""
    folded = fold(text)
    for code in codes or languages_of(folded, set(words_in(folded))):
        text = (
            _unspaced(code).sub(" ", text) if tables("dates")[code].get("unspaced") else _without(text, code)
        )
    return text


def _by_script(scripts: set[str]) -> list[str]:
    return [
        code
        for code, data in tables("dates").items()
        if scripts.intersection(data.get("scripts", "").split())
        and scripts.isdisjoint(data.get("not_with", "").split())
    ]


@cache
def _latin() -> tuple[list[str], frozenset[str], frozenset[str]]:
    """The languages that their script does not tell, with all their grammar and all their telling words."""
    codes = [code for code, data in tables("dates").items() if "scripts" not in data and code != ENGLISH]
    grammar = {word for code in codes for word in _grammar(code)} - listed(ENGLISH, "words", "stop_words")
    telling = frozenset(word for code in codes for word in _telling(code))
    return codes, frozenset(grammar - listed(ENGLISH, "words", "clitics") - {"t"}), telling


@cache
def _grammar(code: str) -> frozenset[str]:
    return listed(code, "words", "grammar") | listed(code, "dates", "filler")


@cache
def _telling(code: str) -> frozenset[str]:
    return listed(code, "dates", "recall") | listed(code, "dates", "date_words")


def _without(text: str, code: str) -> str:
    known, stems = _grammar(code) | listed(code, "dates", "recall"), (*listed(code, "dates", "recall_stems"),)
    return _WORD.sub(
        lambda word: "" if (plain := fold(word[0])) in known or plain.startswith(stems) else word[0], text
    )


@cache
def _unspaced(code: str) -> re.Pattern[str]:
    """A listed word is taken out only beside another, or alone: 说 also begins 说明书, a manual."""
    known = sorted(_grammar(code) | listed(code, "dates", "recall"), key=lambda word: (-len(word), word))
    word = f"(?:{'|'.join(map(re.escape, known))})"
    return re.compile(f"{word}{{2,}}|(?<![{UNSPACED}]){word}(?![{UNSPACED}])")

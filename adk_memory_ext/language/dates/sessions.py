"""Reads "last time" and "three sessions ago", which count conversations and not days."""

import re
from functools import cache

from .languages import without_recall_words
from .words import date_pattern, number_of, words, words_in

_HINTS = words("ago back last first earliest previous latest recent prior off were")
_SESSION = "(?:session|conversation|chat|convo)"
_TALKED = "(?:spoke|talked|chatted|discussed|met|were talking|were chatting)"
# "My last session with the physio" and "the last chat I had with Sam" were with somebody else.
_OURS = r"(?! (?:(?:i had )?with (?!you)|at\b|of\b|id\b|token|cookie))"
_SPELLINGS = (
    (None, rf"(?P<count>COUNT) {_SESSION}s? (?:ago|back)"),
    (
        2,
        rf"(?:the |our )?(?:{_SESSION} before (?:the )?last(?: one)?|second[\s-](?:to[\s-])?last {_SESSION})",
    ),
    (2, "the time before last"),
    (
        -1,
        rf"(?:(?:our|the) (?:very )?(?:first|earliest) {_SESSION}|my (?:very )?first (?:conversation|chat)){_OURS}",
    ),
    (-1, rf"(?:the (?:very )?first time we|when we first) {_TALKED}"),
    (1, rf"(?:(?:our|the|my) )?(?:last|previous|latest|most recent|prior) {_SESSION}{_OURS}"),
    (1, "our (?:last|previous|latest|most recent) (?:talk|discussion|call)"),
    (
        1,
        rf"(?:the )?last time (?:we {_TALKED}|i (?:was here|(?:spoke|talked) (?:to|with) you))|we last {_TALKED}",
    ),
    (
        1,
        r"(?<!\bwas\sthe\s)(?<!\bfor\sthe\s)last time(?! (?:that|i|we|you|he|she|they|it|my|the|our|someone)\b)",
    ),
    (1, "where (?:did |had )?(?:we|i) (?:leave|left) (?:it |things )?off|where were we(?=\\W*$)"),
)
_IN_OTHER_LANGUAGES = re.compile(
    "(?i)上一?次|前回|지난번에?|저번에|(?:la|da|na) [uú]ltima vez|la derni[eè]re fois|(?:das |beim )?letzte[sn]? mal"
    "|l['’]ultima volta|в прошлый раз|पिछली बार|پچھلی بار|গতবার|(?:في )?المرة (?:الماضية|السابقة)|terakhir kali"
    "|geçen sefer"
)
_OTHER_HINTS = words("vez fois mal volta kali")


def sessions_back(text: str) -> tuple[int, str] | None:
    """How many sessions back a query points, or -1 for the very first, and the words that say so."""
    lower = "".join(c.lower()[0] for c in text) if "İ" in text else text.lower()
    said = words_in(lower)
    if not _HINTS.isdisjoint(said):
        for count, pattern in _patterns():
            if match := pattern.search(lower):
                return count or max(number_of(match["count"]), 1), text[match.start() : match.end()]
    if text.isascii() and _OTHER_HINTS.isdisjoint(said):
        return None
    match = _IN_OTHER_LANGUAGES.search(text)
    # With a subject it is "the last time that I flew".
    if match and not re.search(r"\w", without_recall_words(text.replace(match[0], " "))):
        return 1, match[0]
    return None


@cache
def _patterns() -> list[tuple[int | None, re.Pattern[str]]]:
    return [(count, date_pattern(rf"\b(?:{template})\b")) for count, template in _SPELLINGS]

"""What a query asks for: terms, authors, record types and periods."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import tzinfo
from typing import NamedTuple

from . import lexicon
from .analysis import Cue, analyzer_for, count_of
from .dates import Period, periods_in

_PUNCTUATION = ".,;:!?\"'()"
_MODAL = re.compile(r"\b(?:Will|May)(?= (?:I|you|we|he|she|it|they|the|my|there|this|that)\b)")
_PAST = re.compile(r"(?i)\b(?:did|was|were|had|have I|have we|earlier|past|last)\b")
_ASKS_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:date|day|week|month|year|time))\b")


class Intent(NamedTuple):
    """A query, read against the authors and types that one scope holds.

    Attributes:
        terms: How often the query has each term.
    """

    terms: dict[int, int]
    authors: list[int]
    types: list[int]
    periods: list[Period]
    about_user: bool
    about_agent: bool
    asks_when: bool


def read_intent(
    text: str, now: float, zone: tzinfo, language: str, authors: Mapping[int, int], types: Mapping[int, int]
) -> Intent:
    analyzer = analyzer_for(language)
    periods = periods_in(text, now, zone)
    words = _MODAL.sub("", text)
    for period in periods:
        if period.relative:  # A turn that says "yesterday" is about some other day.
            words = re.sub(re.escape(period.words), " ", words, flags=re.IGNORECASE)
    found, cues = analyzer.read(words)
    every = list(found)
    topical = [word for word in words.split() if word.strip(_PUNCTUATION).lower() not in lexicon.RECALL_WORDS]
    terms = list(analyzer.read(" ".join(topical))[0])
    if not terms and not periods:
        terms = every or analyzer.every_word(text)
    named_types = [term for term in dict.fromkeys(every) if types.get(term)]
    if terms and len(topical) == len(words.split()) and not named_types and not _PAST.search(text):
        # "What shall I cook today?" is not about what was said today.
        periods = [period for period in periods if not (period.relative and period.start <= now < period.end)]
    return Intent(
        terms=Counter(terms),
        authors=[term for term in dict.fromkeys(every) if authors.get(term)],
        types=named_types,
        periods=periods,
        about_user=count_of(cues, Cue.FIRST_PERSON) > 0,
        about_agent=count_of(cues, Cue.SECOND_PERSON) > 0,
        asks_when=bool(_ASKS_WHEN.search(text.lower())),
    )

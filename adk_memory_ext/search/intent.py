"""What a query asks for: terms, an author, record types, periods and the sort of answer."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..index.analysis import analyzer_for
from ..index.lexicon import FIRST_PERSON, STANCE_WORDS, words
from ..index.scope_index import ScopeIndex
from .dates import Period, periods_in
from .query import Query

# These say that something is to be recalled, and not what.
_RECALLING = words("""
    discuss discussed discussing talk talked talking say said tell told mention mentioned remember recall
    remind chat chatted spoke happen happened know recent recently lately latest kind kinds type types likely
""")
_LOOKING_BACK = _RECALLING | words("did was were had have earlier past last")
_ADVICE = STANCE_WORDS | words("""
    recommend recommended recommendation recommendations suggest suggestion suggestions advice advise should
    best good ideas tips options ways help
""")
_NAMING = words("""
    where which who name names called city cities country countries state states place places book books
    movie movies game games
""")
_WORD = re.compile("[a-z]+")
_CAPITALISED = re.compile(r"\b[^\W\d_a-z]\w+(?:['’]s)?")
_MODAL = re.compile(r"(?:Will|May)(?= (?:I|you|we|he|she|it|they|the|my|there|this|that)\b)")
_WHEN = re.compile(r"when\b|how long|wh(?:at|ich) (?:date|day|week|month|year|time)")
_AGENTS_WORDS = re.compile(r"did you|you (?:said|told|gave|wrote|sent|made|found|\w+[^e]ed)\b")
_OPEN_QUESTION = re.compile(
    r"\W*(?:who am i|(?:tell me(?= about m)|what (?:do|did|have|were) (?:you|we|i)"
    r" (?:know|remember|talk|discuss|chat|say|tell|told)\w*(?: you)?)"
    r"(?: about)?(?P<user> me| myself)?(?: last time| earlier| before| recently| so far)?)\W*"
)


class Intent(NamedTuple):
    """A query, read against the authors and types that one scope holds.

    Attributes:
        terms: How often the query has each term.
        authors: The terms that name an author, in order. `types` likewise.
    """

    terms: Mapping[int, int]
    authors: list[int]
    types: list[int]
    periods: list[Period]
    about_user: bool
    about_agent: bool
    wants_advice: bool
    wants_time: bool
    wants_name: bool


def read_intent(index: ScopeIndex, query: Query) -> Intent:
    analyzer = analyzer_for(query.language)
    focus = _focus(query.text)
    lower = focus.lower()
    said = set(_WORD.findall(lower))
    periods = periods_in(focus, query.now, query.zone)
    text = _MODAL.sub("", query.text)
    # A turn that says "yesterday" is about some other day.
    for phrase in {period.words for period in periods if period.relative}:
        text = re.sub(re.escape(phrase), " ", text, flags=re.IGNORECASE)
    terms = analyzer.terms([word for word in text.split() if word.lower().strip(".,?!") not in _RECALLING])
    named = dict.fromkeys(analyzer.terms(focus.split()))
    types = [term for term in named if index.types.get(term)]
    if not terms and not periods:
        terms = list(named) or analyzer.every_word(text)
    elif periods and terms and not types and said.isdisjoint(_LOOKING_BACK):
        # "What shall I cook today?" is not about what was said today.
        periods = [each for each in periods if not (each.relative and each.end > query.now)]
    about_agent = "you" in said and bool(_AGENTS_WORDS.search(lower))
    authors = [term for term in named if index.authors.get(term)]
    return Intent(
        terms=Counter(terms),
        authors=authors,
        types=types,
        periods=periods,
        about_user=not about_agent and not said.isdisjoint(FIRST_PERSON),
        about_agent=about_agent,
        wants_advice=not about_agent and not authors and not said.isdisjoint(_ADVICE),
        wants_time=bool(_WHEN.search(lower)),
        wants_name=not said.isdisjoint(_NAMING),
    )


def open_subject(text: str) -> Literal["anything", "user"] | None:
    """What a query with no subject of its own is about: "what did we discuss?", or "who am I?"."""
    if not text.strip():
        return "anything"
    lower = _focus(text).lower()
    if match := _OPEN_QUESTION.fullmatch(lower):
        return "user" if match["user"] or "who" in lower else "anything"
    return None


def may_name_authors(text: str) -> bool:
    return any(word[0].isupper() for word in _CAPITALISED.findall(text, 1))


def without_authors(index: ScopeIndex, query: Query) -> str:
    """The text to embed. People seldom say their own name, so it would draw the search to others' turns."""
    index.refresh(query.now)
    analyzer = analyzer_for(query.language)

    def unless_author(name: re.Match[str]) -> str:
        return (
            "" if name[0][0].isupper() and any(map(index.authors.get, analyzer.terms([name[0]]))) else name[0]
        )

    text = _CAPITALISED.sub(unless_author, query.text)
    return text if analyzer.terms(text.split()) else query.text


def _focus(text: str) -> str:
    """A query stresses its main part by repeating it. The other lines are context, and only add terms."""
    if "\n" not in text:
        return text
    lines = Counter(filter(str.strip, text.split("\n")))
    first = next(iter(lines.values()))
    return "\n".join(line for line, count in lines.items() if count >= first)

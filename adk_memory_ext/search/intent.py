"""What a query asks of one scope: terms, topics, an author, record types, periods and the sort of answer."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..index.analysis import Analyzer, analyzer_for, term_of
from ..index.arrays import Mask
from ..index.grammar import RELATIONS
from ..index.layout import SMALL_TALK, flagged
from ..index.lexicon import words
from ..index.scope_index import ScopeIndex
from ..index.tokens import tokenizer
from ..index.topics import vocabulary
from .dates import Period, periods_in, sessions_back, without_recall_words
from .query import Query
from .wording import Asks, asks_of, parts_of
from .wording import open_subject as open_subject

# These say that something is to be recalled, and not what.
_RECALLING = words("""
    discuss discussed discussing talk talked talking say said tell told mention mentioned remember recall
    remind chat chatted spoke happen happened know recent recently lately latest kind kinds type types likely
""")
# These shape the answer more than they name its subject. The first count only if nothing else does.
_EMPTY = words("""
    many currently different earliest throughout across conversation conversations aspects brought passed comprehensive
    suggest suggestions recommend recommendations recommended advice tips ideas good great help give gave show find
    looking based think need want like try ways explain wondering specific get make called summarize summarise
    quick progressed evolved including far related various ever discussions examples please tonight
""")
_FRAMING = _EMPTY | words("""
    times total long ago current order list sessions items days weeks months summary best new options use write walk
    clear developed develop key time topics details messages requests questions
""")
_FRAMING_WEIGHT = 0.2
_TALKING = words(
    "discuss discussed discussing talk talked talking chat chatted say said tell told ask asked mention"
)
_NO_SUBJECT = (
    _RECALLING
    | _TALKING
    | words("""
    conversation conversations session sessions things stuff going got get planned plans plan scheduled schedule agenda
    calendar appointments appointment happening coming summarize summarise summary recap show working leave left
""")
)
_LOOKING_BACK = _RECALLING | words("did was were had have earlier past last")
_WORD = re.compile("[a-z]+")
_CAPITALISED = re.compile(r"\b[^\W\d_a-z]\w+(?:['’]s)?")
_MODAL = re.compile(r"(?:Will|May)(?= (?:I|you|we|he|she|it|they|the|my|there|this|that)\b)")
_PERSON = f"(?:[A-Z][a-z]+|{'|'.join(sorted(RELATIONS))})"
_ANOTHER = re.compile(
    rf"\b(?:does|did|is|was|has) (?:my |our )?({_PERSON}) |\b({_PERSON})(?<!What)(?<!Where)(?<!Who)['’]s\b"
)
_TAGS = re.compile(r"#\S*")
_USER = term_of("user")
_PUNCTUATION = ".,?!"


class Intent(NamedTuple):
    """A query, read against the authors and types that one scope holds.

    Attributes:
        terms: The weight of each of its terms.
        topics: For each topic that it asks for, the terms that ask.
        related: Those topics, the topics of the things that it names, and those that bear on either.
        others: The terms that name another person whom it asks about.
        authors: The terms that name an author, in order. `types` likewise.
        session: The index's number for the session that it names, which is 0 if there is no such session.
        only_time: It names a period or a session, and no subject.
        of_talk: It asks what was said in a period, and not what happens in it.
        asks: The bits of `Asks`.
    """

    terms: Mapping[int, float]
    topics: Mapping[str, Sequence[int]]
    related: Sequence[str]
    others: list[int]
    authors: list[int]
    types: list[int]
    periods: list[Period]
    session: int | None
    only_time: bool
    of_talk: bool
    asks: int


def read_intent(index: ScopeIndex, query: Query, allowed: Mask) -> Intent:
    analyzer = analyzer_for(query.language)
    main, context = parts_of(query.text)
    text, session = _MODAL.sub("", main), None
    periods = periods_in(main, query.now, query.zone)
    if back := sessions_back(main):
        session, period = _session_back(index, back[0], allowed)
        periods.append(period._replace(words=back[1]))
    only_time = of_talk = False
    if periods:
        undated = _without(text, periods)
        said = _WORD.findall(undated.lower())
        rest = without_recall_words(undated)
        of_talk = rest.split() != undated.split() or not _TALKING.isdisjoint(said)
        only_time = not analyzer.terms(
            [word for word in rest.split() if word.lower().strip(_PUNCTUATION) not in _NO_SUBJECT]
        )
        # A turn that says "yesterday" is about some other day.
        text = "" if only_time and of_talk else _without(text, [each for each in periods if each.relative])
    terms: dict[int, float] = {}
    topics: dict[str, list[int]] = {}
    related: set[str] = set()
    for part, weight in ((text, 1.0), *(() if only_time else context)):
        _read_part(part.split(), weight, analyzer, terms, topics, related)
    named = dict.fromkeys(analyzer.terms(text.split()))
    types = [term for term in named if index.types.get(term)]
    if not terms and not periods:
        terms = dict.fromkeys(named or analyzer.every_word(text), 1.0)
    elif (
        periods
        and not only_time
        and not types
        and not of_talk
        and _LOOKING_BACK.isdisjoint(_WORD.findall(main.lower()))
    ):
        # "What shall I cook today?" is not about what was said today.
        periods = [each for each in periods if not (each.relative and each.end > query.now)]
    # ADK calls every user "user", and a query is about them already.
    authors = [term for term in named if index.authors.get(term) and term != _USER]
    asks = asks_of(main)
    others = [] if authors or not topics else analyzer.terms([a or b for a, b in _ANOTHER.findall(main)])
    if others:
        asks &= ~Asks.OF_USER
    if authors:
        asks &= ~Asks.ADVICE
    return Intent(
        terms, topics, sorted(related), others, authors, types, periods, session, only_time, of_talk, asks
    )


def _without(text: str, periods: Sequence[Period]) -> str:
    for phrase in sorted({period.words for period in periods}, key=len, reverse=True):
        text = re.sub(re.escape(phrase), " ", text, flags=re.IGNORECASE)
    return text


def _session_back(index: ScopeIndex, count: int, allowed: Mask) -> tuple[int, Period]:
    """The session that is `count` back from now, or from the start if that is negative, and when it was."""
    rows = (allowed & (index.sessions[: index.size] > 0)).nonzero()[0]
    rows = rows[~flagged(index.headers["flags"][rows], SMALL_TALK)]
    rows = index.best(rows, index.headers["time"][rows], None, by_importance=False)
    sessions = index.sessions[rows if count > 0 else rows[::-1]]
    ordered = sessions[np.sort(np.unique(sessions, return_index=True)[1])]
    if abs(count) > len(ordered):
        return 0, Period(0, 0, "", True)
    session = int(ordered[abs(count) - 1])
    times = index.headers["time"][rows[index.sessions[rows] == session]]
    return session, Period(float(times.min()), float(times.max()) + 1, "", True)


def _read_part(
    said: Sequence[str],
    weight: float,
    analyzer: Analyzer,
    terms: dict[int, float],
    topics: dict[str, list[int]],
    related: set[str],
) -> None:
    reader = tokenizer()
    plains = [word.lower().strip(_PUNCTUATION) for word in said]
    has_subject = bool(
        analyzer.terms([each for each in plains if each not in _FRAMING and each not in _RECALLING])
    )
    for word, plain in zip(said, plains, strict=True):
        if has_subject and plain in _EMPTY:
            continue
        if plain not in _RECALLING and (own := analyzer.terms([word])):
            for term in own:
                terms[term] = max(weight * (_FRAMING_WEIGHT if plain in _FRAMING else 1), terms.get(term, 0))
            for topic in reader.asked_by(word):
                topics.setdefault(topic, []).extend(own)
    mask = reader.mask_of(said)
    if rules := [rule for rule in reader.rules_for(mask) if rule.role == "asks"]:
        tokens = reader.tokens_of(said, mask)
        for asked, _, pattern in rules:
            if match := pattern.regex.search(tokens):
                asking = analyzer.terms(
                    [
                        word
                        for word in _WORD.findall(_TAGS.sub("", match[0]))
                        if word in pattern.source and word not in RELATIONS
                    ]
                )
                # "Where am I from?" has no term, so one is made up that nothing holds.
                asking = [term for term in asking if term in terms] or [term_of(f"?{asked.name}")]
                terms |= {term: max(weight, terms.get(term, 0)) for term in asking}
                topics.setdefault(asked.name, []).extend(asking)
    for name in {*reader.topics_in(mask), *topics}:
        related.update([name, *vocabulary().topics[name].bears_on])


def may_name_authors(text: str) -> bool:
    return any(word[0].isupper() for word in _CAPITALISED.findall(text, 1))


def without_authors(index: ScopeIndex, query: Query, text: str) -> str:
    """The text to embed. People seldom say their own name, so it would draw the search to others' turns."""
    index.refresh(query.now)
    analyzer = analyzer_for(query.language)

    def unless_author(name: re.Match[str]) -> str:
        return (
            "" if name[0][0].isupper() and any(map(index.authors.get, analyzer.terms([name[0]]))) else name[0]
        )

    rest = _CAPITALISED.sub(unless_author, text)
    return rest if analyzer.terms(rest.split()) else text

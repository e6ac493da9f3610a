"""Reads what a query asks for, from its words alone."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from ..model.query import WeightedQuery
from .classifier import Labels, classify
from .dates import Period, periods_in, sessions_back, without_recall_words
from .ngrams import plain_words, split_unspaced
from .sentences import is_question, sentences_in
from .terms import analyzer_for, foreign_stop_terms, near_terms
from .topics import asked_topics, bearing_on, listed_topics
from .wording import entries, words

LAST_SESSION = WeightedQuery("Where did we leave off?")
"""Our services answer this with the subject and the last turns of the latest other session."""

# Past this length a query is a question together with instructions or pasted text.
_LONG_QUERY, _VERY_LONG_QUERY = 150, 400
_FRAMING_WEIGHT = 0.2
_EMBEDDED_WEIGHT = 0.5
_SURE = 0.8
_FEW_TERMS, _FEW_WORDS = 2, 7
_LONGEST_FOLLOW_UP = 200
_PUNCTUATION = ".,?!"
_LAST_LATIN = "ɏ"


class Asks:
    """The bits that say what sort of answer a query wants. They are plain integers, as `enum` is slow to test."""

    OF_USER, OF_AGENT, WHO_I_AM, RECALL, ADVICE, NUMBER, FIRST, PAST = (1 << bit for bit in range(8))
    ALL = 1 << 8
    """Every instance, to count or to list."""
    FORMER = 1 << 9
    """What was so before a change."""
    PARTS = 1 << 10
    """Two things at once."""


class QueryReading(NamedTuple):
    """
    Attributes:
        terms: The weight of each of its terms.
        named: The terms of what is asked, in order, any of which may name an author or a record type.
        topics: For each topic that its words ask for, the terms that ask.
        guessed: The topics that the classifier gives it.
        related: All those, the topics of the things that it names, and those that bear on any.
        sessions_back: How many sessions back it points, or -1 for the first, or 0.
        only_time: It names a period or a session, and no subject.
        of_talk: It asks what was said in a period, and not what happens in it.
        asks: The bits of `Asks`.
        open_subject: What it is about if it has no subject of its own.
        is_small_talk: It and its context are nothing else.
        is_english: An English model can read it.
        asked: What is asked, without its context and its relative dates.
        to_embed: What is asked, after the context that weighs enough to be part of its meaning.
        subject_terms: How many of its terms name a subject.
        dependence: How much it leans on the exchange before it, from 0 for a change of topic to 1.
    """

    terms: Mapping[int, float]
    named: Sequence[int]
    topics: Mapping[str, Sequence[int]]
    guessed: Sequence[str]
    related: Sequence[str]
    periods: Sequence[Period]
    sessions_back: int
    only_time: bool
    of_talk: bool
    asks: int
    open_subject: Literal["anything", "user"] | None
    is_small_talk: bool
    is_english: bool
    asked: str
    to_embed: str
    subject_terms: int
    dependence: float

    @property
    def has_meaning(self) -> bool:
        """Whether a model could find a subject in it, and so is worth calling."""
        return not self.open_subject and not self.is_small_talk

    def near_terms(self, language: str) -> set[int]:
        """The terms of the words that its own may be slips for."""
        analyzer = analyzer_for(language)
        own = [
            word for word in self.asked.split() if not self.terms.keys().isdisjoint(analyzer.terms([word]))
        ]
        return {term for word in own for term in near_terms(word, language)}


def read_query(text: str, language: str = "english", now: datetime | None = None) -> QueryReading:
    """Dates are read only if `now` is given, in its zone."""
    whole, context = (text.main, text.context) if isinstance(text, WeightedQuery) else (text, ())
    whole = _in_first_person(whole)
    main, rest = _question_in(whole)
    if is_question(main) and main[1:2].islower() and not analyzer_for(language).terms(main.split()[1:2]):
        main = (
            main[0].lower() + main[1:]
        )  # Before a stop word, a question's first word is a verb and not a name.
    dated = main if len(whole) > _VERY_LONG_QUERY else whole
    periods = periods_in(dated, now.timestamp(), now.tzinfo) if now and now.tzinfo else []
    back, back_words = sessions_back(dated) or (0, "")
    said, (kinds, guessed, _, is_small_talk) = _labelled(main)
    asks = _asks_of(said, kinds.recall, kinds.advice, kinds.yours)
    only_time = of_talk = False
    asked = main
    if periods or back:
        undated = _without(dated, [back_words, *(each.words for each in periods)])
        subject = without_recall_words(undated)
        of_talk = subject.split() != undated.split() or not words("talking").isdisjoint(plain_words(undated))
        only_time = not _terms_but(subject, language, "recalling", "talking", "no_subject")
        # A turn that says "yesterday" is about some other day.
        relative = [back_words, *(each.words for each in periods if each.relative)]
        asked = "" if only_time and of_talk else _without(main, relative)
    terms: dict[int, float] = {}
    topics: dict[str, list[int]] = {}
    related: set[str] = set()
    for part, weight in ((asked, 1.0), *(() if only_time else (*rest, *context))):
        _read_part(part, weight, language, terms, topics, related)
    is_of_own_life = asks & Asks.RECALL and (asks & Asks.OF_USER or kinds.foreign >= 0.5)
    guessed = guessed if (asks & Asks.ADVICE or is_of_own_life) and not only_time else ()
    topics = {name: [term for term in asking if term in terms] for name, asking in topics.items()}
    related.update(topics, guessed)
    related.update([other for topic in related for other in bearing_on(topic)])
    named = list(dict.fromkeys(analyzer_for(language).terms(asked.split())))
    if not terms and not periods and not back:
        terms = dict.fromkeys(named or analyzer_for(language).every_word(asked), 1.0)

    open_subject: Literal["anything", "user"] | None = None if whole.strip() else "anything"
    is_bare = (asks & Asks.WHO_I_AM or (asks & Asks.RECALL and not topics)) and not (periods or back)
    if is_bare and not _terms_but(whole, language, "recalling", "talking", "no_subject"):
        is_talk = not words("recalling", "talking").isdisjoint(said)
        open_subject = "user" if asks & Asks.WHO_I_AM else "anything" if is_talk else None
    count = len(_terms_but(whole, language, "generic"))
    if open_subject or len(whole) > _LONGEST_FOLLOW_UP:
        dependence = 0.0
    elif kinds.followup >= 0.5 or not count:
        dependence = 0.5 if asks & Asks.RECALL else 1.0
    else:
        # Where a language's stop words are not in use, every word counts as a term, so length has to tell.
        is_brief = count <= _FEW_TERMS or (kinds.foreign >= 0.5 and len(said) <= _FEW_WORDS)
        dependence = 0.5 * (is_brief and not asks & Asks.OF_USER and kinds.recall < _SURE)
    letters = [each for each in main if each.isalpha()] if not main.isascii() else []
    weighty = [part for part, weight in context if weight >= _EMBEDDED_WEIGHT]
    return QueryReading(
        terms,
        named,
        topics,
        guessed,
        sorted(related),
        periods,
        back,
        only_time,
        of_talk,
        asks,
        open_subject,
        is_small_talk
        and not rest
        and words("reactions").isdisjoint(said)
        and all(_labelled(part)[1].is_small_talk for part, _ in context if part),
        kinds.foreign < (0.9 if language == "english" else 0.1)
        and 4 * sum(each > _LAST_LATIN for each in letters) <= len(letters),
        asked,
        "\n".join([*weighty, dated]),
        count,
        dependence,
    )


@lru_cache(64)
def _labelled(text: str) -> tuple[list[str], Labels]:
    """A message is read for the query, for the search and for the profile."""
    said = plain_words(text)
    [labels] = classify([said])
    said = said if text.isascii() else split_unspaced(said)
    return said, labels if any(map(str.isalnum, text)) else labels._replace(is_small_talk=True)


def _in_first_person(text: str) -> str:
    """A model asks about "the user" what the user would ask about themselves."""
    for third, first in entries("of_the_user") if "ser" in text else ():
        if (at := f"^ {text.lower()} ".replace("’", "'").replace("?", " ").find(f"{third} ")) >= 0:
            text = text[: max(at - 2, 0)] + first + text[at - 2 + len(third) :]
    return text


def _question_in(text: str) -> tuple[str, tuple[tuple[str, float], ...]]:
    """What is asked, and the rest of the text with its weight."""
    if len(text) <= _LONG_QUERY:
        # What follows the last question mostly says how to answer.
        asked, mark, rest = text.rpartition("? ")
        return (asked + mark, ((rest, _FRAMING_WEIGHT),)) if asked and "?" not in rest else (text, ())
    sentences = [text[start:end] for start, end in sentences_in(text)]
    questions = [*filter(is_question, sentences)]
    chosen = list(dict.fromkeys(questions[:1] + questions[-2:] or sentences[:1] + sentences[-1:]))
    asked, rest = " ".join(chosen), " ".join(each for each in sentences if each not in chosen)
    # However long the rest is, it weighs no more than the question.
    most = 0.4 if len(text) > _VERY_LONG_QUERY else 1
    return asked, ((rest, min(len(asked) / len(rest), most)),) if rest else ()


def _asks_of(said: Sequence[str], recall: float, advice: float, yours: float) -> int:
    asks = Asks.RECALL * (recall >= 0.5) | Asks.ADVICE * (advice >= 0.5)
    line = f" {' '.join(word for word in said if word != '?')} $ "
    for word in _phrases().keys() & said:
        for phrase, bit in _phrases()[word]:
            asks |= bit * (phrase in line)
    if recall >= _SURE > advice:
        asks &= ~Asks.ADVICE
    is_yours = asks & Asks.OF_AGENT or (
        yours >= 0.5 and (asks & Asks.PAST or not asks & Asks.ADVICE or recall >= _SURE)
    )
    return asks & ~(Asks.OF_USER | Asks.ADVICE) | Asks.OF_AGENT if is_yours else asks


@cache
def _phrases() -> dict[str, list[tuple[str, int]]]:
    """Each phrase that shows the sort of answer, with its bit, under its first word."""
    phrases: dict[str, list[tuple[str, int]]] = {}
    for name, listed in entries("asks"):
        for phrase in map(str.split, listed.split(",")):
            phrases.setdefault(phrase[0], []).append((f" {' '.join(phrase)} ", getattr(Asks, name.upper())))
    return phrases


def _read_part(
    text: str,
    weight: float,
    language: str,
    terms: dict[int, float],
    topics: dict[str, list[int]],
    related: set[str],
) -> None:
    analyzer, plain = analyzer_for(language), plain_words(text)
    has_subject = bool(_terms_but(text, language, "recalling", "empty", "framing"))
    ignored = words("recalling", "empty") if has_subject else words("recalling")
    for word in text.split():
        if (bare := word.lower().strip(_PUNCTUATION)) not in ignored:
            own = weight * (_FRAMING_WEIGHT if bare in words("empty", "framing") else 1)
            for term in analyzer.terms([word]):
                terms[term] = max(own, terms.get(term, 0))
    for term in foreign_stop_terms(text, language):
        terms.pop(term, None)
    for topic, asking in asked_topics(plain):
        topics.setdefault(topic, []).extend(analyzer.terms(asking))
    related |= listed_topics(plain)


def _terms_but(text: str, language: str, *lists: str) -> set[int]:
    """The terms of the words that are on none of these lists."""
    listed = words(*lists)
    kept = [word for word in text.split() if word.lower().strip(_PUNCTUATION) not in listed]
    return set(analyzer_for(language).read(kept)) - foreign_stop_terms(text, language)


def _without(text: str, phrases: Sequence[str]) -> str:
    for phrase in sorted(filter(None, phrases), key=len, reverse=True):
        text = text.replace(phrase, " ")
    return text

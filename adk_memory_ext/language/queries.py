"""Reads what a query asks for, from its words alone."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Literal

from ..model.query import WeightedQuery
from .classifier import Kinds, Labels, classify
from .dates import times_in
from .languages import without_recall_words
from .lexicon import ENGLISH, Phrases, plain_words, table, tables, wording
from .ngrams import split_unspaced
from .sentences import is_question, sentences_in
from .terms import analyzer_for
from .topics import asked_topics, bearing_on, listed_topics

LAST_SESSION = WeightedQuery("Where did we leave off?")
"""Our services answer this with the subject and the last turns of the latest other session."""

# Past this length a query is a question together with instructions or pasted text.
_LONG_QUERY, _VERY_LONG_QUERY = 150, 400
_FRAMING_WEIGHT = 0.2
_EMBEDDED_WEIGHT = 0.5
_SURE = 0.8
_FEW_TERMS, _FEW_WORDS = 2, 7
_LONGEST_FOLLOW_UP = 200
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


class _Part:
    """A part of a query, split into words once."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.plain, analyzer = text, plain_words(text), analyzer_for(language)
        self._words = [
            (word.lower().strip(".,?!"), terms) for word in text.split() if (terms := analyzer[word])
        ]
        self._foreign = analyzer.foreign_stop_terms(text)
        self._labels: Labels | None = None

    @property
    def labels(self) -> Labels:
        self._labels = self._labels or classify([self.plain])[0]
        return self._labels

    def is_small_talk(self) -> bool:
        return not any(map(str.isalnum, self.text)) or self.labels.is_small_talk

    def terms_but(self, *lists: str) -> set[int]:
        """The terms of the words that are on none of these lists."""
        listed = wording(*lists)
        return {term for word, terms in self._words if word not in listed for term in terms} - self._foreign

    def has_subject(self) -> bool:
        return bool(self.terms_but("recalling", "talking", "no_subject"))

    def weigh(self, weight: float, terms: dict[int, float]) -> None:
        """Adds its terms to those of the other parts."""
        subject = self.terms_but("recalling", "empty", "framing")
        ignored = wording("recalling", "empty") if subject else wording("recalling")
        for word, own in self._words:
            for term in () if word in ignored else own:
                terms[term] = max(weight * (1 if term in subject else _FRAMING_WEIGHT), terms.get(term, 0))
        for term in self._foreign:
            terms.pop(term, None)


_part = lru_cache(16)(
    _Part
)  # In one turn, a message is read for the query, for the search and for the profile.


class QueryReading:
    """
    Attributes:
        terms: The weight of each of its terms.
        named: The terms of what is asked, in order, any of which may name an author or a record type.
        topics: For each topic that its words ask for, the terms that ask.
        guessed: The topics that the classifier gives it.
        related: All those, the topics of the things that it names, and those that bear on any.
        periods: Those that it names, if it was read with a time, whose zone they are in.
        sessions_back: How many sessions back it points, or -1 for the first, or 0.
        only_time: It names a period or a session, and no subject.
        of_talk: It asks what was said in a period, and not what happens in it.
        asks: The bits of `Asks`.
        open_subject: What it is about if it has no subject of its own.
        is_small_talk: It and its context are nothing else.
        asked: What is asked, without its context and its relative dates.
        to_embed: What is asked, after the context that weighs enough to be part of its meaning.
    """

    def __init__(self, text: str, language: str = "english", now: datetime | None = None) -> None:
        written, context = (text.main, text.context) if isinstance(text, WeightedQuery) else (text, ())
        written, analyzer = _in_first_person(written), analyzer_for(language)
        question, rest = _question_in(written)
        if is_question(question) and question[1:2].islower() and not analyzer.terms(question.split()[1:2]):
            # Before a stop word, a question's first word is a verb and not a name.
            question = question[0].lower() + question[1:]
        self._language, self._main = language, _part(question, language)
        self._whole = _part(written, language) if rest else self._main
        self._said = self._main.plain if question.isascii() else split_unspaced(self._main.plain)
        self._kinds, guessed, *_ = self._main.labels
        self.asks = _asks_of(self._said, self._kinds)

        dated = question if len(written) > _VERY_LONG_QUERY else written
        weighty = [other for other, weight in context if weight >= _EMBEDDED_WEIGHT]
        self.to_embed = "\n".join([*weighty, dated])
        asked = self._read_times(dated, now)
        self.asked, self.named = asked.text, [*dict.fromkeys(analyzer.terms(asked.text.split()))]
        is_own = self.asks & Asks.RECALL and (self.asks & Asks.OF_USER or self._kinds.foreign >= 0.5)
        self.guessed = guessed if (self.asks & Asks.ADVICE or is_own) and not self.only_time else ()
        others = () if self.only_time else (*rest, *context)
        self._read_words([(asked, 1.0), *[(_part(other, language), weight) for other, weight in others]])
        self.open_subject = self._open_subject() if written.strip() else "anything"
        self.is_small_talk = (
            self._main.is_small_talk()
            and not rest
            and wording("reactions").isdisjoint(self._said)
            and all(_part(other, language).is_small_talk() for other, _ in context)
        )

    @property
    def has_meaning(self) -> bool:
        """Whether a model could find a subject in it, and so is worth calling."""
        return not self.open_subject and not self.is_small_talk

    @property
    def is_english(self) -> bool:
        """Whether an English model can read it."""
        letters = [] if self._main.text.isascii() else [*filter(str.isalpha, self._main.text)]
        is_latin = 4 * sum(each > _LAST_LATIN for each in letters) <= len(letters)
        return is_latin and self._kinds.foreign < (0.9 if self._language == "english" else 0.1)

    @property
    def subject_terms(self) -> int:
        """How many of its terms name a subject."""
        return len(self._whole.terms_but("generic"))

    @property
    def dependence(self) -> float:
        """How much it leans on the exchange before it, from 0 for a change of topic to 1."""
        kinds, count = self._kinds, self.subject_terms
        if self.open_subject or len(self._whole.text) > _LONGEST_FOLLOW_UP:
            return 0.0
        if kinds.followup >= 0.5 or not count:
            return 0.5 if self.asks & Asks.RECALL else 1.0
        # Where a language's stop words are not in use, every word counts as a term, so length has to tell.
        is_brief = count <= _FEW_TERMS or (kinds.foreign >= 0.5 and len(self._said) <= _FEW_WORDS)
        return 0.5 * (is_brief and not self.asks & Asks.OF_USER and kinds.recall < _SURE)

    def near_terms(self, language: str) -> set[int]:
        """The terms of the words that its own may be slips for."""
        own = [word for word in self.asked.split() if self.terms.keys() & analyzer_for(language)[word]]
        return {term for word in own for term in analyzer_for(language).near_terms(word)}

    def _read_times(self, text: str, now: datetime | None) -> _Part:
        """Gives what is still asked."""
        self.periods, self.sessions_back, session = times_in(text, now)
        self.only_time = self.of_talk = False
        if not self.periods and not self.sessions_back:
            return self._main
        undated = _without(text, [session, *(each.words for each in self.periods)])
        subject = _Part(without_recall_words(undated), self._language)
        self.of_talk = subject.text.split() != undated.split() or not wording("talking").isdisjoint(
            subject.plain
        )
        self.only_time = not subject.has_subject()
        # A turn that says "yesterday" is about some other day.
        asked = _without(self._main.text, [session, *(each.words for each in self.periods if each.relative)])
        return _Part("" if self.only_time and self.of_talk else asked, self._language)

    def _read_words(self, parts: Sequence[tuple[_Part, float]]) -> None:
        self.terms: dict[int, float] = {}
        self.topics: dict[str, list[int]] = {}
        analyzer, related = analyzer_for(self._language), set(self.guessed)
        for part, weight in parts:
            part.weigh(weight, self.terms)
        for part, _ in parts:
            related |= listed_topics(part.plain)
            for topic, asking in asked_topics(part.plain):
                self.topics.setdefault(topic, []).extend(
                    filter(self.terms.__contains__, analyzer.terms(asking))
                )
                related.add(topic)
        self.related = sorted(related.union(*map(bearing_on, related)))
        if not (self.terms or self.periods or self.sessions_back):
            self.terms = dict.fromkeys(self.named or analyzer.every_word(self.asked), 1.0)

    def _open_subject(self) -> Literal["anything", "user"] | None:
        is_talk = self.asks & Asks.RECALL and not wording("recalling", "talking").isdisjoint(self._said)
        is_open = self.asks & Asks.WHO_I_AM or (is_talk and not self.topics)
        if not is_open or self.periods or self.sessions_back or self._whole.has_subject():
            return None
        return "user" if self.asks & Asks.WHO_I_AM else "anything"


read_query = QueryReading


def _in_first_person(text: str) -> str:
    """A model asks about "the user" what the user would ask about themselves."""
    for third, first in table(ENGLISH, "wording")["of_the_user"].items() if "ser" in text else ():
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


def _asks_of(said: Sequence[str], kinds: Kinds) -> int:
    asks = Asks.RECALL * (kinds.recall >= 0.5) | Asks.ADVICE * (kinds.advice >= 0.5)
    for _, _, names in _phrases().found_in([*filter("?".__ne__, said), "$"]):
        for name in names:
            asks |= getattr(Asks, name.upper())
    if kinds.recall >= _SURE > kinds.advice:
        asks &= ~Asks.ADVICE
    is_yours = kinds.yours >= 0.5 and (asks & Asks.PAST or not asks & Asks.ADVICE or kinds.recall >= _SURE)
    return asks & ~(Asks.OF_USER | Asks.ADVICE) | Asks.OF_AGENT if is_yours or asks & Asks.OF_AGENT else asks


@cache
def _phrases() -> Phrases:
    return Phrases(entry for file in tables("wording").values() for entry in file.get("asks", {}).items())


def _without(text: str, phrases: Sequence[str]) -> str:
    for phrase in sorted(filter(None, phrases), key=len, reverse=True):
        text = text.replace(phrase, " ")
    return text

"""Long texts are stored whole, and searched by passage."""

from collections.abc import Sequence
from typing import NamedTuple

from .blobs import PLACEHOLDER, without_blobs
from .dates import day_mentions
from .lexicon import DECIMALS, plain_words, wording
from .sentences import QUESTION_MARKS, clauses_in, is_question, sentences_in
from .terms import analyzer_for
from .topics import listed_topics

PASSAGE_CHARS = 1_000
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "\t"), (",", ";", "，", "、"))
_OVERLAP = 100


class Passage(NamedTuple):
    """What a passage is searched by.

    Attributes:
        stated: The terms of its statements. `asked` has those that only its questions have.
        asked_share: The share of its words that are in questions.
        shape: The same for passages that have the same terms apart from their numbers.
        days: The days that it speaks of, as `day_mentions` gives them.
    """

    stated: set[int]
    asked: set[int]
    asked_share: float
    shape: int
    has_number: bool
    says_when: bool
    tells_taste: bool
    topics: frozenset[str]
    days: Sequence[str]


def passages_of(text: str) -> list[str]:
    """There is at least one. Encoded data is left out, so what comes before and after it stays together."""
    text = without_blobs(text)
    return [text[start:end] for start, end in passage_spans(text)]


def passage_spans(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each passage of a text that has no encoded data."""
    spans, start, stop = [], 0, len(text)
    while stop - start > PASSAGE_CHARS:
        # The last two passages share what is left, so that neither is a scrap.
        longest = min(PASSAGE_CHARS, (stop - start) * 2 // 3)
        end = _last_break(text, start + longest // 2, start + longest)
        spans.append((start, end or start + longest))
        # A cut that found no break may split a word, which the next passage then holds whole.
        start = end or start + longest - _OVERLAP
    return [*spans, (start, stop)]


def read_passage(text: str, language: str, *, closely: bool = True, told: Sequence[str] = ()) -> Passage:
    """Only a passage that is read `closely` has topics and days. The sentences in `told` count as statements."""
    analyzer, stated, asked = analyzer_for(language), text.replace(PLACEHOLDER, " "), ""
    if any(map(stated.__contains__, QUESTION_MARKS)):
        statements, questions = [], []
        for sentence in (stated[start:end] for start, end in sentences_in(stated)):
            if sentence in told or not is_question(sentence):
                statements.append(sentence)
            else:  # What leads up to a question mostly tells something.
                *before, last = (closely and clauses_in(sentence)) or [sentence]
                statements += before
                questions.append(last)
        stated, asked = " ".join(statements), " ".join(questions)
    written, questions = stated.split(), asked.split()
    terms = set(analyzer.terms(written))
    asked_terms = set(analyzer.terms(questions)) - terms
    if not terms and not asked_terms:
        terms = set(analyzer.every_word(f"{stated} {asked}"))
    plain = plain_words(stated)
    has_digit = "0" in "".join(plain)
    unnumbered = set(analyzer.terms(filter(DECIMALS.isdisjoint, written))) or terms if has_digit else terms
    return Passage(
        terms,
        asked_terms,
        len(questions) / (len(questions) + len(written)) if questions else 0,
        sum(unnumbered) + sum(asked_terms),
        has_digit or not wording("numbers").isdisjoint(plain),
        not wording("times").isdisjoint(plain),
        not wording("tastes").isdisjoint(plain),
        listed_topics(plain + plain_words(asked) if asked else plain) if closely else frozenset(),
        day_mentions(stated) if closely else (),
    )


def _last_break(text: str, start: int, end: int) -> int | None:
    for marks in _BREAKS:
        if ends := [at + len(mark) for mark in marks if (at := text.rfind(mark, start, end)) >= 0]:
            return max(ends)
    return None

"""Long texts are stored whole, and searched by passage."""

from collections.abc import Sequence

from .blobs import PLACEHOLDER, without_blobs
from .dates import day_mentions
from .lexicon import DECIMALS, plain_words, wording
from .sentences import QUESTION_MARKS, clauses_in, is_question, sentences_in
from .terms import analyzer_for
from .topics import listed_topics

PASSAGE_CHARS = 1_000
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "\t"), (",", ";", "，", "、"))
_OVERLAP = 100


class Passage:
    """What a passage is searched by.

    Attributes:
        stated: The terms of its statements. `asked` has those that only its questions have.
        asked_share: The share of its words that are in questions.
        shape: The same for passages that have the same terms apart from their numbers.
        days: The days that it speaks of, as `day_mentions` gives them.
    """

    def __init__(self, text: str, language: str, *, closely: bool = True, told: Sequence[str] = ()) -> None:
        """Only one that is read `closely` has topics and days. The sentences in `told` count as statements."""
        stated, asked = _stated_and_asked(text.replace(PLACEHOLDER, " "), closely, told)
        analyzer, written, questions = analyzer_for(language), stated.split(), asked.split()
        self.stated = set(analyzer.terms(written))
        self.asked = set(analyzer.terms(questions)) - self.stated
        if not self.stated and not self.asked:
            self.stated = set(analyzer.every_word(f"{stated} {asked}"))
        self.asked_share = len(questions) / (len(questions) + len(written)) if questions else 0
        plain = plain_words(stated)
        has_digit = "0" in "".join(plain)
        unnumbered = has_digit and set(analyzer.terms(filter(DECIMALS.isdisjoint, written)))
        self.shape = sum(unnumbered or self.stated) + sum(self.asked)
        self.has_number = has_digit or not wording("numbers").isdisjoint(plain)
        self.says_when = not wording("times").isdisjoint(plain)
        self.tells_taste = not wording("tastes").isdisjoint(plain)
        self.topics = listed_topics(plain + plain_words(asked) if closely else ())
        self.days = day_mentions(stated) if closely else []


read_passage = Passage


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


def _stated_and_asked(text: str, by_clause: bool, told: Sequence[str]) -> tuple[str, str]:
    if not any(map(text.__contains__, QUESTION_MARKS)):
        return text, ""
    statements, questions = [], []
    for sentence in (text[start:end] for start, end in sentences_in(text)):
        if sentence in told or not is_question(sentence):
            statements.append(sentence)
        else:  # What leads up to a question mostly tells something.
            *before, last = (by_clause and clauses_in(sentence)) or [sentence]
            statements += before
            questions.append(last)
    return " ".join(statements), " ".join(questions)


def _last_break(text: str, start: int, end: int) -> int | None:
    for marks in _BREAKS:
        if ends := [at + len(mark) for mark in marks if (at := text.rfind(mark, start, end)) >= 0]:
            return max(ends)
    return None

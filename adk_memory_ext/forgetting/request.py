"""Finds the sentences of a message that ask to forget something, so that the others can be remembered."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ..language import asks_to_forget, fold, read_turn, sentences_in, terms_of
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from .holdings import Holdings
from .selection import about
from .subject import TOPIC_CHARS, Subject

Span = tuple[int, int]

_OPENING_CHARS = 40
_CHANGE = 0.25  # Beside a request to forget the old value, a hint of a change is enough.
_SHARED_LETTERS = 3  # A shorter run of letters is in any two sentences.


def request_in(text: str, topic: str, language: str, *, is_answer: bool = False) -> list[Span]:
    """The sentences on the topic. The model may have reworded it, so failing those, the likeliest request.

    Args:
        is_answer: The message answers a preview, and need not hold a request, but for a go-ahead at its start.
    """
    sentences = list(_sentences(text))
    found = sentences_on(text, topic, language) or [
        span for span in sentences[: 1 if is_answer else None] if asks_to_forget(text[slice(*span)])
    ]
    if is_answer:
        return sorted(
            {
                *found,
                *((start, end) for start, end in sentences if read_turn(text[start:end]).answer == "yes"),
            }
        )
    if found or len(sentences) < 2:
        return found or sentences
    shared = {span: _shared_letters(text[slice(*span)], topic) for span in sentences}
    best = max(sentences, key=shared.__getitem__)
    return [best] if shared[best] >= _SHARED_LETTERS else []


def sentences_on(text: str, topic: str, language: str) -> list[Span]:
    """Each sentence is read as a turn, so that one which goes on with a pronoun is found too."""
    try:
        subject = Subject(topic[:TOPIC_CHARS], language)
    except InvalidInputError:
        return []
    sentences = list(_sentences(text))
    turns = [
        Memory(id=str(at), text=text[start:end], time=0, order=at, role="user")
        for at, (start, end) in enumerate(sentences)
    ]
    return [sentences[turn.order] for turn, _ in about(subject, Holdings(turns))]


def is_new_value(sentence: str, subject: Subject, listed: Sequence[str]) -> bool:
    """Whether it tells of a change to a name or a number that is not among the `listed` texts, which are to go."""
    told = read_turn(sentence).sentences
    if not subject.has_value or asks_to_forget(sentence) or all(each.change < _CHANGE for each in told):
        return False
    known = {term for text in listed for term in terms_of(text, subject.language)}
    values = (
        word for word in subject.wording.read(sentence)[1:] if word.is_capital or word.plain[:1].isdigit()
    )
    return bool(listed) and any(not known.issuperset(word.terms) for word in values)


def _sentences(text: str) -> Iterator[Span]:
    """An abbreviation may end a sentence too, which shows where a request opens the next."""
    for start, end in sentences_in(text):
        stop = start
        while (stop := text.find(". ", stop, end) + 1) > 0:
            if asks_to_forget(" ".join(text[stop : min(stop + _OPENING_CHARS, end)].split()[:2])):
                yield start, stop
                start = stop + 1
        yield start, end


def _shared_letters(sentence: str, topic: str) -> int:
    return SequenceMatcher(None, fold(sentence), fold(topic), autojunk=False).find_longest_match().size

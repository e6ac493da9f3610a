"""Tells a bare request not to be remembered from one that comes with its secret."""

from collections.abc import Sequence

from .classifier import Labels, classify
from .ngrams import plain_words
from .sentences import sentences_in

_CLAUSE_ENDS = str.maketrans(dict.fromkeys(",:;—–，、：；", "\n"))
_LONGEST = 200
_FILLER_BYTES = (
    20  # So short a clause tells nothing, unless it names a topic. Bytes are fair to every script.
)


def is_bare_request(text: str) -> bool:
    """Of a turn that `is_private`: whether each clause is the request or filler, so the secret is yet to come."""
    if len(text) > _LONGEST:
        return False
    text = text.translate(_CLAUSE_ENDS)
    clauses = [plain_words(text[start:end]) for start, end in sentences_in(text)]
    return not any(map(_tells_something, clauses, classify(clauses)))


def clause_privacy(sentence: str) -> float:
    """The chance that a clause, read by itself, is such a request. In a short sentence the secret outweighs it."""
    clauses = [plain_words(each) for each in sentence[:_LONGEST].translate(_CLAUSE_ENDS).splitlines()]
    return max(each.kinds.private for each in classify(clauses))


def _tells_something(words: Sequence[str], labels: Labels) -> bool:
    said = " ".join(words)
    if "0" in said or (labels.listed and labels.kinds.foreign < 0.5):
        return True
    if labels.kinds.private >= 0.5 or labels.is_small_talk:
        return False
    return len(said.encode(errors="replace")) > _FILLER_BYTES or labels.kinds.fact >= 0.5

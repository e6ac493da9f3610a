"""All the words that a memory holds, in its text and beside it, and the labels by which a preview finds them."""

import re
from collections.abc import Iterator

from ..ingest.metadata import REMEMBERED_IN
from ..language import terms_of, windows_of, without_blobs
from ..model.memory import Memory
from .layout import LABEL, label_of

LONG_NUMBER, UNINDEXED = label_of("has=long number"), label_of("has=too many words")

_MOST_TERMS = 256
_NUMBER = re.compile(r"[0-9](?:[ ().-]{0,2}[0-9]){6,}")
_SEPARATORS = str.maketrans("().-", "    ")

# These say how a memory is filed, and not what it is about.
_FILING = {
    "value_schema",
    "kind",
    "source",
    "session_id",
    "agent",
    "namespace",
    "type",
    "expire_time",
    REMEMBERED_IN,
}
# The package writes these itself, where the caller gave no reason.
_OWN_REASONS = frozenset(
    {"superseded", "new content", "a new value for its key", "a later turn said otherwise"}
)


def all_text(memory: Memory) -> str:
    return f"{without_blobs(memory.text)}\n{_beside_text(memory)}".rstrip("\n")


def numbers_in(text: str) -> Iterator[list[str]]:
    """The groups of digits in each number that is long enough to identify something, and is not a date."""
    for number in _NUMBER.findall(text):
        groups = number.translate(_SEPARATORS).split()
        if [*map(len, groups[:3])] != [4, 2, 2]:
            yield groups


def content_labels(memory: Memory, text: str, language: str) -> list[int]:
    """One for each term that is only beside the `text`. Terms are even, so an odd label is no type's."""
    beside = _beside_text(memory)
    terms = {*terms_of(beside, language)} - {*terms_of(text, language)} if beside else ()
    labels = [UNINDEXED] if len(terms) > _MOST_TERMS else sorted(term | LABEL | 1 for term in terms)
    return labels + [LONG_NUMBER] * any(any(numbers_in(each)) for each in windows_of(f"{text}\n{beside}"))


def _beside_text(memory: Memory) -> str:
    """A name may be only in a key, a record's value, other metadata, or the reason for a correction."""
    if memory.identity == "event" and not (
        memory.metadata or memory.key or memory.categories or memory.reason
    ):
        return ""
    values = _strings([value for name, value in memory.metadata.items() if name not in _FILING])
    author = None if memory.identity == "event" else memory.author
    labels = dict.fromkeys([memory.key, *memory.categories, *values, author, given_reason(memory)])
    return without_blobs("\n".join(label.replace("_", " ") for label in labels if label))


def given_reason(memory: Memory) -> str | None:
    return None if memory.reason in _OWN_REASONS else memory.reason


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)

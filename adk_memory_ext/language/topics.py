"""Finds topics by the word lists in `data/*/topics.toml`, which know many more things than the examples do."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from more_itertools import map_reduce

from .tables import tables

_SHORTEST_STEM = 3  # An ending counts after this many letters, so that "April" is no medicine.
_TAIL = 3  # No ending is shorter.
_LONGEST_PHRASE = 5


class _Lists(NamedTuple):
    """Each word, ending or phrase with its topics. A word has the wider topics too."""

    topics: Mapping[str, Mapping[str, Any]]
    words: Mapping[str, tuple[str, ...]]
    pair_starts: frozenset[str]
    endings: Mapping[str, tuple[str, ...]]
    asks: Mapping[str, tuple[str, ...]]


def topic_names() -> list[str]:
    return list(_lists().topics)


@cache
def topics_that_are(quality: str) -> frozenset[str]:
    """`quality` is "single" or "safety"."""
    return frozenset(name for name, table in _lists().topics.items() if table.get(quality))


def bearing_on(topic: str) -> Sequence[str]:
    """The topics that advice on this one must respect, and the wider one."""
    table = _lists().topics[topic]
    return [*table.get("bears_on", ()), table.get("under", topic)]


def listed_topics(words: Sequence[str]) -> set[str]:
    """Takes `plain_words`."""
    lists = _lists()
    found = {topic for word in lists.words.keys() & words for topic in lists.words[word]}
    if not lists.pair_starts.isdisjoint(words):
        for first, second in pairwise(words):
            if first in lists.pair_starts:
                found.update(lists.words.get(f"{first}_{second}", ()))
    return found


def topics_of_sentence(words: Sequence[str]) -> set[str]:
    """`listed_topics`, and those of words with a known ending."""
    known, by_tail, found = _lists().endings, _endings(), listed_topics(words)
    for word in words:
        if (endings := by_tail.get(word[-_TAIL:])) and word.endswith(endings, _SHORTEST_STEM):
            found.update(topic for end in filter(word.endswith, endings) for topic in known[end])
    return found


def asked_topics(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each topic that a query asks for, with the words that ask. A phrase inside a longer one does not count."""
    asks, done = _lists().asks, 0
    for start in range(len(words)):
        for end in range(min(start + _LONGEST_PHRASE, len(words)), max(start, done), -1):
            if topics := asks.get(" ".join(words[start:end])):
                yield from ((topic, words[start:end]) for topic in topics)
                done = end
                break


@cache
def _endings() -> Mapping[str, tuple[str, ...]]:
    """Under their last letters."""
    return map_reduce(_lists().endings, lambda ending: ending[-_TAIL:], reducefunc=tuple)


@cache
def _lists() -> _Lists:
    topics: dict[str, dict[str, Any]] = {}
    words: dict[str, tuple[str, ...]] = {}
    endings: dict[str, tuple[str, ...]] = {}
    asks: dict[str, tuple[str, ...]] = {}
    listed = [item for language in tables("topics").values() for item in language.items()]
    for name, table in listed:
        topics[name] = topics.get(name, {}) | table
    for name, table in listed:
        both = (name, topics[name]["under"]) if "under" in topics[name] else (name,)
        _add(words, _with_plurals(table.get("words", "").split()), both)
        _add(endings, _with_plurals(table.get("endings", "").split()), both)
        _add(asks, [phrase.strip() for phrase in table.get("asks", "").split(",")], (name,))
    starts = frozenset(word.partition("_")[0] for word in words if "_" in word)
    return _Lists(topics, words, starts, endings, asks)


def _with_plurals(words: Sequence[str]) -> list[str]:
    """A plural or a possessive, which has lost its apostrophe."""
    return [
        *words,
        *(word + "s" for word in words),
        *(word[:-1] + "ies" for word in words if word[-1] == "y"),
    ]


def _add(known: dict[str, tuple[str, ...]], entries: Sequence[str], topics: tuple[str, ...]) -> None:
    added = dict.fromkeys(entries, topics)
    known |= added | {entry: known[entry] + topics for entry in added.keys() & known.keys()}

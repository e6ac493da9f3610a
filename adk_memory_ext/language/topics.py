"""Finds topics by the word lists in `data/*/topics.toml`, which know many more things than the examples do."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any

from .lexicon import Phrases, WordCache, tables

_SHORTEST_STEM = 3  # An ending counts after this many letters, so that "April" is no medicine.
_NONE = frozenset[str]()


def topic_names() -> list[str]:
    return list(_topics())


@cache
def topics_that_are(quality: str) -> frozenset[str]:
    """`quality` is "single" or "safety"."""
    return frozenset(name for name, table in _topics().items() if table.get(quality))


def bearing_on(topic: str) -> Sequence[str]:
    """The topics that advice on this one must respect, and the wider one."""
    table = _topics()[topic]
    return [*table.get("bears_on", ()), table.get("under", topic)]


def listed_topics(words: Sequence[str]) -> frozenset[str]:
    """Takes `plain_words`. A word has the wider topics too."""
    return _NONE.union(*filter(None, map(_index("words").get, chain(words, pairwise(words)))))


def topics_of_sentence(words: Sequence[str]) -> frozenset[str]:
    """`listed_topics`, and those of words with a known ending."""
    return listed_topics(words).union(*filter(None, map(_by_ending.__getitem__, words)))


def asked_topics(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each topic that a query asks for, with the words that ask. A phrase inside a longer one does not count."""
    done = 0
    for start, end, topics in sorted(_asks().found_in(words), key=lambda found: (found[0], -found[1])):
        if end > done:
            yield from ((topic, words[start:end]) for topic in topics)
            done = end


@WordCache
def _by_ending(word: str) -> tuple[str, ...]:
    endings = _index("endings")
    return tuple(topic for at in range(_SHORTEST_STEM, len(word)) for topic in endings.get(word[at:], ()))


def _entries() -> list[tuple[str, dict[str, Any]]]:
    return [entry for language in tables("topics").values() for entry in language.items()]


@cache
def _topics() -> dict[str, dict[str, Any]]:
    topics: dict[str, dict[str, Any]] = {}
    for name, table in _entries():
        topics.setdefault(name, {}).update(table)
    return topics


@cache
def _asks() -> Phrases:
    return Phrases((name, table.get("asks", "")) for name, table in _entries())


@cache
def _index(key: str) -> dict[str | tuple[str, ...], tuple[str, ...]]:
    """The topics of each word, pair or ending, and of its plural, or its possessive without the apostrophe."""
    index: dict[str | tuple[str, ...], tuple[str, ...]] = {}
    for name, table in _entries():
        both, words = (name, _topics()[name].get("under", name)), table.get(key, "").split()
        for word in (
            *words,
            *[each + "s" for each in words],
            *[each[:-1] + "ies" for each in words if each[-1] == "y"],
        ):
            entry = tuple(word.split("_")) if "_" in word else word
            index[entry] = index.get(entry, ()) + both
    return index

"""Finds topics by the word lists in `data/*/topics.toml`, which know many more things than the examples do."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from .lexicon import Phrases, WordCache, tables

_SHORTEST_STEM = 3  # An ending counts after this many letters, so that "April" is no medicine.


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


def listed_topics(words: Sequence[str], *, by_ending: bool = False) -> frozenset[str]:
    """Takes `plain_words`. A word has the wider topics too. Endings are a looser guess, and count if asked for."""
    starts, topics_of = _pair_starts(), _by_word_or_ending if by_ending else _by_word
    pairs = [_by_word[f"{first}_{second}"] for first, second in pairwise(words) if first in starts]
    return frozenset().union(*pairs, *filter(None, map(topics_of.__getitem__, words)))


def asked_topics(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each topic that a query asks for, with the words that ask. A phrase inside a longer one does not count."""
    done = 0
    for start, end, topics in sorted(_asks().found_in(words), key=lambda found: (found[0], -found[1])):
        if end > done:
            yield from ((topic, words[start:end]) for topic in topics)
            done = end


@WordCache
def _by_word(word: str) -> list[str]:
    return [topic for form in _singulars(word) for topic in _index("words").get(form, ())]


@WordCache
def _by_word_or_ending(word: str) -> list[str]:
    endings = {form[at:] for form in _singulars(word) for at in range(_SHORTEST_STEM, len(form))}
    return _by_word[word] + [
        topic for each in endings & _index("endings").keys() for topic in _index("endings")[each]
    ]


def _singulars(word: str) -> set[str]:
    """It may be a plural, or a possessive that has lost its apostrophe."""
    return {word, word.removesuffix("s"), word[:-3] + "y" if word.endswith("ies") else word}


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
def _index(key: str) -> dict[str, tuple[str, ...]]:
    index: dict[str, tuple[str, ...]] = {}
    for name, table in _entries():
        both = name, _topics()[name].get("under", name)
        index |= {word: index.get(word, ()) + both for word in table.get(key, "").split()}
    return index


@cache
def _pair_starts() -> set[str]:
    return {word.partition("_")[0] for word in _index("words") if "_" in word}

"""Finds topics by the word lists in `data/*/topics.toml`, which know many more things than the examples do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from .lexicon import Phrases, WordCache, tables

_NO_TOPICS, _NO_PAIRS = frozenset[str](), dict[str, tuple[str, ...]]()
_SHORTEST_STEM = 3  # An ending counts after this many letters, so that "April" is no medicine.
_LONGEST_ENDING = 16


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
    found: set[str] = set()
    after_last: Mapping[str, Sequence[str]] = {}
    for word in words:
        if word in after_last:
            found.update(after_last[word])
        own, loose, after_last = _topics_of[word]
        if loose:
            found.update(loose if by_ending else own)
    return frozenset(found) if found else _NO_TOPICS


def asked_topics(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each topic that a query asks for, with the words that ask. A phrase inside a longer one does not count."""
    done = 0
    for start, end, topics in sorted(_asks().found_in(words), key=lambda found: (found[0], -found[1])):
        if end > done:
            yield from ((topic, words[start:end]) for topic in topics)
            done = end


@WordCache
def _topics_of(word: str) -> tuple[Sequence[str], Sequence[str], Mapping[str, Sequence[str]]]:
    """Its topics; those and its ending's; and for each word that may follow it, the pair's."""
    words, endings, tail = _index("words"), _index("endings")[""], word[_SHORTEST_STEM:][-_LONGEST_ENDING:]
    own = words[""].get(word, ())
    return own, sum((endings.get(tail[at:], ()) for at in range(len(tail))), own), words.get(word, _NO_PAIRS)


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
def _index(key: str) -> dict[str, dict[str, tuple[str, ...]]]:
    """Topics by the first word of a pair, or "", and then by the last, or its plural or possessive."""
    index: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for name, table in _entries():
        both = name, _topics()[name].get("under", name)
        for entry in table.get(key, "").split():
            first, _, last = entry.rpartition("_")
            known = index[first]
            for form in (last, last + "s", last[:-1] + "ies") if last[-1] == "y" else (last, last + "s"):
                known[form] = known.get(form, ()) + both
    return index

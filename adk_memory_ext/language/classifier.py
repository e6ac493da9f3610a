"""Labels sentences, with the linear weights that `fit.py` makes from the examples."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from .lexicon import WEIGHTS
from .ngrams import MIX, Hashes, ngrams_of
from .topics import listed_topics

KIND_BITS, TOPIC_BITS = 18, 16
WORD_WEIGHT = 2
"""How many character groups a word counts for."""
LISTED_WEIGHT = 0.5
"""What a topic from the word lists counts for, where all of a sentence's n-grams have a length of about 1."""

_TOPIC_ODDS = -0.5  # A topic only helps to find a sentence, so a fair chance is enough.
_AT_ONCE = 256  # Sentences. More would not stay in the processor's cache.


class Kinds(NamedTuple):
    """The chance that a sentence has each label. For `health` and `change`, it is taken to be a statement."""

    fact: float
    health: float
    standing: float
    change: float
    request: float
    smalltalk: float
    pasted: float
    private: float
    advice: float
    recall: float
    yours: float
    followup: float
    corrects: float
    yes: float
    no: float
    personal: float
    unknown: float
    foreign: float


_KINDS = len(Kinds._fields)


class Labels(NamedTuple):
    """What a sentence is guessed to be.

    Attributes:
        topics: The classifier's. `listed` has those of the word lists.
        is_small_talk: It is also made of words that small talk has, since an unknown word may be all that matters.
    """

    kinds: Kinds
    topics: tuple[str, ...]
    listed: frozenset[str]
    is_small_talk: bool


class Weights(NamedTuple):
    """`scales` and `biases` are for the kinds and then the topics."""

    kinds: NDArray[np.int8]
    topics: NDArray[np.int8]
    scales: NDArray[np.float32]
    biases: NDArray[np.float32]
    topic_names: NDArray[np.str_]
    small_talk_keys: Hashes

    def save(self) -> None:
        """Nine in ten weights are 0. To store the gaps between the others is far quicker to load than deflate."""
        flat = np.append(self.kinds, self.topics)
        places = flat.nonzero()[0]
        gaps = np.diff(places, prepend=0)
        rest = {name: getattr(self, name) for name in self._fields[2:]}
        np.savez(WEIGHTS, gaps=gaps.astype(np.min_scalar_type(gaps.max())), values=flat[places], **rest)


@cache
def weights() -> Weights:
    with np.load(WEIGHTS) as saved:
        first_topic = _KINDS << KIND_BITS
        flat = np.zeros(first_topic + (len(saved["topic_names"]) << TOPIC_BITS), np.int8)
        # A little at a time, as asking the system for more memory would take longer than the work.
        rest, pieces = flat, [np.array_split(saved[name], 64) for name in ("gaps", "values")]
        for gaps, values in zip(*pieces, strict=True):
            places = gaps.cumsum(dtype=np.intp)
            rest.put(places, values)
            rest = rest[places[-1] :]
        kinds = flat[:first_topic].reshape(1 << KIND_BITS, -1)
        topics = flat[first_topic:].reshape(1 << TOPIC_BITS, -1)
        return Weights(kinds, topics, *(saved[name] for name in Weights._fields[2:]))


def classify(sentences: Sequence[Sequence[str]]) -> list[Labels]:
    """Takes each sentence's `plain_words`."""
    if not 0 < len(sentences) <= _AT_ONCE:
        return [each for some in sliced(sentences, _AT_ONCE) for each in classify(some)]
    known, grams = weights(), ngrams_of(sentences)
    listed = [listed_topics(each, by_ending=True) for each in sentences]
    kinds = _sums(known.kinds, grams.groups >> 32 - KIND_BITS, grams.group_starts)
    kinds += WORD_WEIGHT * _sums(known.kinds, grams.words >> 32 - KIND_BITS, grams.word_starts)
    topics = _sums(known.topics, grams.words >> 32 - TOPIC_BITS, grams.word_starts)
    by_size, by_count = np.sqrt([grams.sizes, grams.counts])[..., None]
    totals = np.concatenate([kinds / by_size + [*map(_leaning, listed)], topics / by_count], axis=1)
    odds = totals * known.scales + known.biases
    found = [*map(Kinds._make, (np.rint(500 + 500 * np.tanh(odds[:, :_KINDS] / 2)) / 1_000).tolist())]

    rows, columns = (odds[:, _KINDS:] > _TOPIC_ODDS).nonzero()
    guessed: list[tuple[str, ...]] = [()] * len(sentences)
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        guessed[row] += (known.topic_names.item(column),)

    is_small_talk = [each.smalltalk >= 0.5 for each in found]
    if any(is_small_talk):
        keys = grams.small_talk_keys()
        is_known = known.small_talk_keys.take(known.small_talk_keys.searchsorted(keys), mode="clip") == keys
        is_small_talk = (np.logical_and.reduceat(is_known, grams.word_starts) & is_small_talk).tolist()
    return [*map(Labels, found, guessed, listed, is_small_talk)]


def topic_slots(topics: Iterable[str]) -> list[int]:
    return [(crc32(topic.encode()) * MIX & 0xFFFF_FFFF) >> 32 - KIND_BITS for topic in topics]


@lru_cache(4_096)
def _leaning(listed: frozenset[str]) -> Any:
    """What some listed topics add to each kind."""
    return LISTED_WEIGHT * weights().kinds[topic_slots(listed)].sum(axis=0)


def _sums(table: NDArray[np.int8], slots: NDArray[np.integer], starts: list[int]) -> NDArray[np.int32]:
    """Whole numbers, so that a sentence gets the same labels in any batch and on any machine."""
    return np.add.reduceat(np.add.reduce(table.take(slots, axis=0), dtype=np.int16), starts, dtype=np.int32)

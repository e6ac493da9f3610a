"""Labels sentences, with the linear weights that `fit.py` makes from the examples."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from .ngrams import Hashes, Ngrams, ngrams_of, slots_of, topic_hashes
from .topics import topics_of_sentence

WEIGHTS = Path(__file__).with_name("weights.npz")
KIND_BITS, TOPIC_BITS = 18, 16
WORD_WEIGHT = 2
"""How many character groups a word counts for."""
LISTED_WEIGHT = 0.5
"""What a topic from the word lists counts for, where all of a sentence's n-grams have a length of about 1."""

_TOPIC_ODDS = -0.5  # A topic only helps to find a sentence, so a fair chance is enough.
_ONE_WORD = 3  # With the marks at either end.
_AT_ONCE = 128  # Sentences. More would not stay in the processor's cache.


class Kinds(NamedTuple):
    """The chance that a sentence has each label. For those in `OF_STATEMENTS`, it is taken to be a statement."""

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


OF_STATEMENTS = ("health", "change")


class Labels(NamedTuple):
    """What a sentence is guessed to be.

    Attributes:
        topics: The classifier's. `listed` has those of the word lists.
        is_small_talk: It is also made of words that small talk has, since an unknown word may be all that matters.
    """

    kinds: Kinds
    topics: tuple[str, ...]
    listed: set[str]
    is_small_talk: bool


class Weights(NamedTuple):
    """`scales` and `biases` are for the kinds and then the topics."""

    kinds: NDArray[np.int8]
    topics: NDArray[np.int8]
    scales: NDArray[np.float32]
    biases: NDArray[np.float32]
    topic_names: NDArray[np.str_]
    small_talk_words: Hashes


def classify(sentences: Sequence[Sequence[str]], weights: Weights | None = None) -> list[Labels]:
    """Takes each sentence's `plain_words`."""
    return [each for some in sliced(sentences, _AT_ONCE) for each in _classify(some, weights or _shipped())]


def _classify(sentences: Sequence[Sequence[str]], weights: Weights) -> list[Labels]:
    grams = ngrams_of(sentences)
    kinds = _sums(weights.kinds, slots_of(grams.groups, KIND_BITS), grams.group_starts)
    kinds += WORD_WEIGHT * _sums(weights.kinds, slots_of(grams.words, KIND_BITS), grams.word_starts)
    topics = _sums(weights.topics, slots_of(grams.words, TOPIC_BITS), grams.word_starts)
    totals = np.hstack([kinds / np.sqrt(grams.sizes)[:, None], topics / np.sqrt(grams.counts)[:, None]])
    listed = [*map(topics_of_sentence, sentences)]
    owners, hashes = topic_hashes(listed)
    if len(owners):
        sums = np.zeros_like(kinds)
        np.add.at(sums, owners, weights.kinds[slots_of(hashes, KIND_BITS)].astype(np.int32))
        totals[:, : kinds.shape[1]] += LISTED_WEIGHT * sums
    odds = totals * weights.scales + weights.biases
    chances = (0.5 + 0.5 * np.tanh(odds[:, : kinds.shape[1]] / 2)).round(3).tolist()
    names: list[tuple[str, ...]] = [()] * len(sentences)
    for at, topic in np.argwhere(odds[:, kinds.shape[1] :] > _TOPIC_ODDS).tolist():
        names[at] += (weights.topic_names.item(topic),)
    known, words = weights.small_talk_words, small_talk_words(grams)
    is_known = known.take(known.searchsorted(words), mode="clip") == words
    is_known = np.logical_and.reduceat(is_known, grams.word_starts)
    found = zip(map(Kinds._make, chances), names, listed, is_known.tolist(), strict=True)
    return [
        Labels(each, guessed, some, has_words and each.smalltalk >= 0.5)
        for each, guessed, some, has_words in found
    ]


def small_talk_words(grams: Ngrams) -> Hashes:
    """What must be known of small talk: each word, or pair of unspaced characters, and whether it may stand alone."""
    words = np.where(grams.unspaced, grams.words[1], grams.words[0])
    return np.asarray(np.where((grams.counts == _ONE_WORD).repeat(grams.counts), ~words, words))


def _sums(table: NDArray[np.int8], slots: Hashes, starts: NDArray[np.intp]) -> NDArray[np.int32]:
    """Whole numbers, so that a sentence gets the same labels in any batch and on any machine."""
    return np.add.reduceat(table.take(slots, axis=0).sum(axis=0, dtype=np.int16), starts, dtype=np.int32)


@cache
def _shipped() -> Weights:
    with np.load(WEIGHTS) as arrays:
        return Weights(*(arrays[name] for name in Weights._fields))

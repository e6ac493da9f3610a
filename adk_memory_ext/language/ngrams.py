"""Hashes the words and character groups of many sentences in one pass."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .terms import fold

Hashes = NDArray[np.uint32]

_GROUP_SIZES = (2, 3, 4, 5)
_PADDING = " " * max(_GROUP_SIZES)  # So that no group reaches into the next sentence.
_FIRST_UNSPACED = 0x3041  # From here on (kana, Han, Hangul), each character counts as a word.
_LONGEST = 600
_STEP, _MIX = np.uint32(0x01000193), np.uint32(0x9E3779B1)
_POWERS = np.cumprod(np.full(32, _STEP), dtype=np.uint32)
# A full stop or an apostrophe is a matter of typing. A question mark, a colon or a line of code is not.
_PLAIN = str.maketrans(
    dict.fromkeys("!$%&()*+,-./;^~\t\n\r\0", " ")
    | dict.fromkeys("#<=>[\\]_`{|}", "#")
    | dict.fromkeys("123456789", "0")
    | {"'": None}
)


class Ngrams(NamedTuple):
    """Each array has a column for each character or word, and 0 where there is no n-gram.

    Attributes:
        groups: A row for each size, of the character groups that begin at each place.
        words: Three rows: each word, the pair that it ends, and its first letters.
        group_starts: The first column of each sentence. `word_starts` likewise.
        sizes: The characters in each sentence. `counts` has its words.
        unspaced: Which words are single characters of an unspaced script.
    """

    groups: Hashes
    group_starts: NDArray[np.intp]
    sizes: NDArray[np.intp]
    words: Hashes
    word_starts: NDArray[np.intp]
    counts: NDArray[np.intp]
    unspaced: NDArray[np.bool_]


def plain_words(sentence: str) -> list[str]:
    """Without case, accents and most punctuation."""
    plain = fold(sentence).translate(_PLAIN)
    for mark in '#?:@"':
        if mark in plain:
            plain = plain.replace(mark, f" {mark} ")
    return plain.split()


def split_unspaced(words: Sequence[str]) -> list[str]:
    """Each character of Chinese, Japanese or Korean becomes a word."""
    return [each for word in words for each in (word if ord(max(word)) >= _FIRST_UNSPACED else [word])]


def ngrams_of(sentences: Sequence[Sequence[str]]) -> Ngrams:
    """Takes each sentence's `plain_words`. Its hashes do not depend on the other sentences."""
    lines = [f"^ {' '.join(words)[:_LONGEST]} ${_PADDING}" for words in sentences]
    codes = np.frombuffer("".join(lines).encode("utf-32-le", "surrogatepass"), "<u4")
    sizes = np.fromiter(map(len, lines), np.intp, len(lines))
    ends = sizes.cumsum()
    groups = np.zeros((len(_GROUP_SIZES), len(codes)), np.uint32)
    rolling = codes
    for row, size in enumerate(_GROUP_SIZES):
        rolling = rolling[:-1] * _STEP + codes[size - 1 :]
        groups[row, : len(rolling)] = rolling
    groups[:, ends[:, None] - np.arange(1, len(_PADDING) + 1)] = 0

    is_letter, is_alone = codes != ord(" "), codes >= _FIRST_UNSPACED
    opens = is_letter.copy()
    opens[1:] &= ~is_letter[:-1] | is_alone[1:] | is_alone[:-1]
    firsts = opens.nonzero()[0]
    places = np.arange(len(codes)) - firsts[opens.cumsum() - 1]
    words = np.empty((3, len(firsts)), np.uint32)
    words[0] = np.add.reduceat(codes * is_letter * _POWERS.take(places, mode="wrap"), firsts)
    words[1, 1:] = words[0, :-1] * _MIX + words[0, 1:]
    words[2] = ~groups[-1, firsts]
    word_starts = firsts.searchsorted(ends - sizes)
    words[1:, word_starts] = 0
    counts = firsts.searchsorted(ends) - word_starts
    return Ngrams(groups, ends - sizes, sizes - len(_PADDING), words, word_starts, counts, is_alone[firsts])


def topic_hashes(topics: Sequence[Collection[str]]) -> tuple[NDArray[np.intp], Hashes]:
    """For each topic of each sentence, the sentence's number and a hash."""
    pairs = [(at, crc32(topic.encode())) for at, some in enumerate(topics) for topic in some]
    owners, hashes = np.array(pairs, np.intp).reshape(-1, 2).T
    return owners, hashes.astype(np.uint32)


def slots_of(hashes: Hashes, bits: int) -> Hashes:
    """Rows of a table of 2**bits weights. No n-gram gives row 0, whose weights are 0."""
    return hashes * _MIX >> np.uint32(32 - bits)

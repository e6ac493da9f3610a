"""Hashes the words and character groups of many sentences, in few enough NumPy calls to suit a single one too."""

import struct
from collections.abc import Sequence
from itertools import accumulate, cycle
from operator import mul
from typing import NamedTuple

import numpy as np
from more_itertools import split_when
from numpy.typing import NDArray

from .lexicon import WordCache

Hashes = NDArray[np.uint32]

_LONGEST, _LONGEST_GROUP = 600, 5
_PADDING = " " * _LONGEST_GROUP  # So that no group reaches into the next sentence.
_FIRST_UNSPACED = "\u3041"  # From here on (kana, Han, Hangul), each character counts as a word.
_STEP, MIX = 0x01000193, 0x9E3779B1  # Each hash is multiplied by the second, so that its high bits vary.
_POWERS = [_STEP**power * MIX & 0xFFFF_FFFF for power in range(33)]
# A row for each size of group, from 2 up, with what each of its characters is multiplied by.
_GROUPS = np.array(
    [_POWERS[:size][::-1] + [0] * (_LONGEST_GROUP - size) for size in range(2, _LONGEST_GROUP + 1)], np.uint32
)
_WORD = struct.Struct("<II")  # A hash, and how far on the next word begins.
_START, _END = (ord(mark) * _POWERS[1] & 0xFFFF_FFFF for mark in "^$")


class Ngrams(NamedTuple):
    """Each array has a column for each character or word. A hash's high bits are a row of weights, and 0 has none.

    Attributes:
        groups: A row for each size, of the character groups that begin at each place.
        words: Three rows: each word, the pair that it ends, and its first letters.
        group_starts: The first column of each sentence. `word_starts` likewise.
        sizes: The characters in each sentence. `counts` has its words.
        codes: The characters. `firsts` has the place among them of each word.
    """

    groups: Hashes
    group_starts: list[int]
    sizes: list[int]
    words: Hashes
    word_starts: list[int]
    counts: list[int]
    codes: Hashes
    firsts: Hashes

    def small_talk_keys(self) -> Hashes:
        """What must be known of small talk: each word, or pair of unspaced characters, and whether it stands alone."""
        keys: Hashes = np.where(self.codes[self.firsts] >= ord(_FIRST_UNSPACED), self.words[1], self.words[0])
        is_alone = np.equal(self.counts, 3)  # One word, and the marks at either end.
        keys[is_alone.repeat(self.counts)] ^= 0xFFFF_FFFF
        return keys


def split_unspaced(words: Sequence[str]) -> list[str]:
    """Each character of Chinese, Japanese or Korean becomes a word."""
    return [each for word in words for each in (word if max(word) >= _FIRST_UNSPACED else [word])]


def ngrams_of(sentences: Sequence[Sequence[str]]) -> Ngrams:
    """Takes each sentence's `plain_words`. Its hashes do not depend on the other sentences."""
    lines, packed, last = [], [], _WORD.pack(_END, 1 + len(_PADDING))
    for said in sentences:
        if len(line := " ".join(said)) > _LONGEST:
            said = (line := line[:_LONGEST].rstrip()).split()
        lines.append(f"^ {line} ${_PADDING}")
        first = _WORD.pack(_START, 2 if said else 3)
        packed.append(first + b"".join(map(_packed_words.__getitem__, said)) + last)
    sizes = [len(line) - len(_PADDING) for line in lines]
    counts = [len(each) // _WORD.size for each in packed]
    group_starts, word_starts = [0, *accumulate(map(len, lines[:-1]))], [0, *accumulate(counts[:-1])]

    text = "".join(lines).encode("utf-32-le", "surrogatepass")
    windows = np.ndarray((_LONGEST_GROUP, len(text) // 4 - len(_PADDING)), "<u4", text, strides=(4, 4))
    groups = _GROUPS @ windows
    if len(lines) > 1:
        groups[:, np.subtract.outer(group_starts[1:], range(1, len(_PADDING) + 1))] = 0

    hashes, widths = np.frombuffer(b"".join(packed), "<u4").reshape(-1, 2).T
    firsts = np.add.accumulate(widths, dtype=np.uint32) - widths
    words = np.array([hashes, hashes, (-MIX & 0xFFFF_FFFF) - groups[-1].take(firsts)])
    words[1, 1:] += hashes[:-1] * MIX
    words[1:, word_starts if len(lines) > 1 else 0] = 0
    return Ngrams(groups, group_starts, sizes, words, word_starts, counts, windows[0], firsts)


@WordCache
def _packed_words(run: str) -> bytes:
    cut = split_when(run, lambda before, after: max(before, after) >= _FIRST_UNSPACED)
    words = [run] if run.isascii() else [*map("".join, cut)]
    hashes = [sum(map(mul, map(ord, word), cycle(_POWERS[1:]))) & 0xFFFF_FFFF for word in words]
    return b"".join(map(_WORD.pack, hashes, [*map(len, words[:-1]), len(words[-1]) + 1]))

"""The bytes of a memory's search features, which are stored with its row and hold no readable text.

They are one `HEADER` for each passage, and then each passage's entries, of 32 bits each: first its terms, with the
bit `ASKED` if it only has them in questions, and then its labels, with the bit `LABEL`. The first label is the
passage's shape, and the very last is the stamp of the analyser that made them.
"""

import struct
from collections.abc import Sequence
from functools import cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ..language import digest

FEATURES_FORMAT = 3
"""Raised when a field or a flag gets another meaning. A change under `language/` changes the `stamp` by itself."""

ASKED = 1
LABEL = 1 << 31

# A passage's flags. A fact is a memory that is not a turn.
FROM_USER, FROM_AGENT, IS_FACT, HAS_ID, IS_PREFERENCE = (1 << bit for bit in range(5))
STATES = 1 << 5
"""It may tell something of the speaker, though perhaps not surely enough for the profile."""
SAYS_WHEN, TELLS_TASTE, HAS_NUMBER, SAYS_CHANGE = 1 << 6, 1 << 7, 1 << 9, 1 << 10
PINNED, EXCLUDED = 1 << 17, 1 << 18
"""Someone has put it in the profile; or has said that it is not about this user."""
HAS_SPEAKER = 1 << 13
"""It is of one person in a group, whom its second label stands for."""
SMALL_TALK, YES_OR_NO = 1 << 14, 1 << 15
RECALLS = 1 << 16
"""The user only asks what they once said, or the agent says that it does not know."""
LASTING, SAFETY = 1 << 19, 1 << 20
"""It belongs in the profile; and at the head of it."""
STANDING = 1 << 21
"""It says how to behave from now on."""
FRAMES = 1 << 22
"""It brings in words that are pasted or imagined, and has none of them itself."""
INQUIRES, MAY_ANSWER = 1 << 23, 1 << 24
"""The agent asks about the user's life; the user's turn is short, and asks nothing."""
REVISABLE = 1 << 25
"""It is a fact that may have replaced one which came from a turn."""
FORMAT_SHIFT = 28
"""Above the flags is the format, less one."""
FLAGS_OF_ANY_FORMAT = 0xFF | HAS_NUMBER | SAYS_CHANGE | SMALL_TALK | YES_OR_NO | RECALLS | LASTING | SAFETY

CERTAIN = 100

HEADER = np.dtype(
    [
        ("passages", "<u2"),
        ("span", "<u2"),
        ("terms", "<u2"),
        ("labels", "<u2"),
        ("time", "<f8"),
        ("order", "<i8"),
        ("expires", "<f8"),
        ("session", "<i8"),
        ("digest", "<i8"),
        ("author", "<u4"),
        ("type", "<u4"),
        ("flags", "<u4"),
        ("importance", "u1"),
        # These go up to CERTAIN. `asked` is the share of the words that are in questions.
        ("lasting", "u1"),
        ("asked", "u1"),
        ("health", "u1"),
    ]
)
pack_header = struct.Struct("<4Hdqdqq3I4B").pack

MENTIONED, HINTED, STATED, CHANGED = TOPIC_LEVELS = range(4)
"""A topic has a label for each: a word of it is there; in what may be a statement; in a lasting one; in a change."""


def label_of(label: str) -> int:
    return crc32(label.encode("utf-8", "surrogatepass")) | LABEL


def number_label(number: int) -> int:
    """The label under which the index finds a text's digest, or the term that names a type."""
    return number & 0xFFFF_FFFF | LABEL


@cache
def topic_label(topic: str) -> int:
    return label_of(f"topic={topic}") & -len(TOPIC_LEVELS)


def speaker_label(speaker: str) -> int:
    return label_of(f"speaker={speaker}")


def day_label(mention: str) -> int:
    return label_of(f"day={mention}")


def flagged(flags: NDArray[np.integer], any_of: int) -> NDArray[np.bool_]:
    return (flags & any_of).astype(bool)


@cache
def stamp() -> bytes:
    """Ends the features that this analyser makes. Any others are made anew."""
    return number_label(digest() + FEATURES_FORMAT).to_bytes(4, "little")


def parse(blobs: Sequence[bytes]) -> tuple[NDArray[np.void], NDArray[np.uint32]]:
    """The headers and the entries of many memories' features, in order."""
    words = np.frombuffer(b"".join(blobs), "<u4")
    sizes, odd_bytes = np.divmod(np.fromiter(map(len, blobs), np.intp, len(blobs)), words.itemsize)
    if odd_bytes.any():
        raise ValueError("features are cut short")
    passages = words[sizes.cumsum() - sizes].astype(np.intp) & 0xFFFF
    cuts = passages * (HEADER.itemsize // words.itemsize)
    is_header = (np.arange(2 * len(blobs)) % 2 == 0).repeat(np.array([cuts, sizes - cuts]).T.ravel())
    headers = words[is_header].view(HEADER)
    flags = headers["flags"]
    flags[flags >> FORMAT_SHIFT < FEATURES_FORMAT - 1] &= FLAGS_OF_ANY_FORMAT | 15 << FORMAT_SHIFT
    return headers, words[~is_header]

"""The bytes of a memory's search features, which are stored with its row and hold no readable text.

They are one `HEADER` for each passage, and then each passage's entries, of 32 bits each: first its terms, with the
bit `ASKED` if it only has them in questions, and then its labels, with the bit `LABEL`. The labels begin with the
passage's shape and a pair for each claim. Release 1 reads this layout too, and passes over what it does not know.
"""

import struct
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .analysis import ANALYZER_VERSION

ASKED = 1
LABEL = 1 << 31

# A passage's flags. A fact is a memory that is not a turn.
FROM_USER, FROM_AGENT, IS_FACT, HAS_ID, IS_PREFERENCE = (1 << bit for bit in range(5))
# These are true of its statements.
SAYS_I, SAYS_WHEN, TAKES_STANCE, HAS_NAME, HAS_NUMBER, SAYS_CHANGE, TELLS_PAST, SETS_RULE = (
    1 << bit for bit in range(5, 13)
)
OF_OTHERS = 1 << 13
"""Its statements are about other people alone, or most of it is pasted or made up."""
SMALL_TALK, IS_ASSENT = 1 << 14, 1 << 15
RECALLS = 1 << 16
"""The user only asks what they once said, or the agent says that it does not know."""
STARTS_PLAY, ENDS_PLAY = 1 << 17, 1 << 18
LASTING, SAFETY = 1 << 19, 1 << 20
"""It belongs in the profile; and at the head of it."""
CORRECTS = 1 << 21
"""It begins by taking back what was just said."""
# Above the flags are three counts: of statements with a vector, of claims, and the analyser's version less one.
STATEMENTS_SHIFT, CLAIMS_SHIFT, VERSION_SHIFT = 22, 25, 28
COUNT_MASK = 7

ALL_ASKED = 100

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
        ("importance", "<u2"),
        ("asked", "<u2"),  # The share of the words that are in questions, up to ALL_ASKED.
    ]
)
pack_header = struct.Struct("<4Hdqdqq3I2H").pack
_TOP_FLAG_BYTE = 59

TOPIC_LEVELS = 4
"""A topic has this many consecutive labels, one for each `Level`."""
REPLACES = 1
"""The lowest bit of a claim's value. A value with no other bit but `LABEL` says that its subject has ended."""


def label_of(label: str) -> int:
    return crc32(label.encode("utf-8", "surrogatepass")) | LABEL


def number_label(number: int) -> int:
    """The label under which the index finds a text's digest, or the term that names a type."""
    return number & 0xFFFF_FFFF | LABEL


def topic_label(topic: str) -> int:
    return label_of(f"topic={topic}") & -TOPIC_LEVELS


def subject_label(subject: str) -> int:
    return label_of(f"subject={subject}")


def day_label(mention: str) -> int:
    return label_of(f"day={mention}")


def flagged(flags: NDArray[np.integer], any_of: int) -> NDArray[np.bool_]:
    return (flags & any_of).astype(bool)


def is_outdated(features: bytes) -> bool:
    """Whether an older analyser made these."""
    return (features[_TOP_FLAG_BYTE] >> VERSION_SHIFT - 24) + 1 < ANALYZER_VERSION


def parse(blobs: Sequence[bytes]) -> tuple[NDArray[np.void], NDArray[np.uint32]]:
    """The headers and the entries of many memories' features, in order."""
    words = np.frombuffer(b"".join(blobs), "<u4")
    sizes, odd_bytes = np.divmod(np.fromiter(map(len, blobs), np.intp, len(blobs)), words.itemsize)
    if odd_bytes.any():
        raise ValueError("features are cut short")
    passages = words[sizes.cumsum() - sizes].astype(np.intp) & 0xFFFF
    cuts = passages * (HEADER.itemsize // words.itemsize)
    is_header = (np.arange(2 * len(blobs)) % 2 == 0).repeat(np.array([cuts, sizes - cuts]).T.ravel())
    return words[is_header].view(HEADER), words[~is_header]

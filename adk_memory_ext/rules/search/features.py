"""What the index needs of a memory, as bytes that are stored with its row and hold no readable text.

The bytes are one `HEADER` for each passage, and then each passage's entries, of 32 bits each. An entry is a
term, with the bit `ASKED` if the passage only has it in questions, or a label, with the bit `LABEL`.
"""

import math
import re
import struct
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ...values.digests import key_of
from ...values.filter import labels_of
from ...values.memory import Memory
from .analysis import CUE_BITS, Analyzer, Cue, analyzer_for, count_of
from .passages import passages_of

ASKED = 1
LABEL = 1 << 31

FROM_USER, FROM_MODEL, IS_TURN, HAS_ID, IS_PREFERENCE, ENDS_ASKING = (1 << bit for bit in range(6))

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
        ("importance", "u1"),
        ("flags", "u1"),
        ("asked_words", "<u2"),
        ("spare", "<u4"),
        ("cues", "<u2", len(Cue)),
    ]
)
_CUE_BYTES = len(Cue) * CUE_BITS // 8
_HEADER = struct.Struct(f"<4HdqdqqIIBBHI{_CUE_BYTES}s")
_SENTENCE_END = re.compile(r"((?<=[.!?])\s|[\n。！？؟])")
_QUESTION_MARKS = ("?", "？", "؟")
_UNMARKED_QUESTION = re.compile(
    r"(?i)(?:(?:what|which|where|who|how|why|when)(?:'s|(?: \w+)? (?:is|are|was|were|do|does|did|can|should))"
    r"|(?:do|did|can|could) (?:you|i|we)) [^.!?:\n]{1,100}"
)
_WORD_IN_NAME = re.compile(r"[_\-./]|(?<=[a-z])(?=[A-Z])")
_ROLES = {"user": FROM_USER, "model": FROM_MODEL}
_IDENTITIES = {"event": IS_TURN, "id": HAS_ID, "content": 0}


def label_of(label: str) -> int:
    return crc32(label.encode("utf-8", "surrogatepass")) | LABEL


def number_label(number: int) -> int:
    """The label under which the index finds a text's digest, or the term that names a type."""
    return number & 0xFFFF_FFFF | LABEL


def describe(memory: Memory, language: str) -> bytes:
    analyzer = analyzer_for(language)
    text = memory.text
    digest = key_of(text)
    labels = [*map(label_of, labels_of(memory)), number_label(digest)]
    type_terms = _type_terms(memory.type, language) if memory.type else ()
    if type_terms:
        labels.append(number_label(type_terms[-1]))
    flags = _ROLES.get(memory.role or "", 0) | _IDENTITIES[memory.identity]
    if memory.kind == "preference":
        flags |= IS_PREFERENCE
    spans = passages_of(text)
    headers, entries = [], []
    for span, (start, end) in enumerate(spans):
        passage = text[start:end]
        terms, cues, asked_words = _read(passage, analyzer)
        terms.update(type_terms)
        own_labels = () if span else labels
        entries += [*terms, *own_labels]
        headers.append(
            _HEADER.pack(
                len(spans),
                span,
                len(terms),
                len(own_labels),
                memory.time,
                memory.order,
                math.inf if memory.expires_at is None else memory.expires_at,
                _session_key(memory.session_id),
                digest,
                _author_term(memory.author, language),
                type_terms[-1] if type_terms else 0,
                memory.importance,
                flags | ENDS_ASKING * passage.rstrip().endswith(_QUESTION_MARKS),
                asked_words,
                0,
                cues.to_bytes(_CUE_BYTES, "little"),
            )
        )
    return b"".join(headers) + struct.pack(f"<{len(entries)}I", *entries)


def parse(blobs: Sequence[bytes]) -> tuple[NDArray[np.void], NDArray[np.uint32]]:
    """The headers and the entries of many descriptions, in order."""
    cuts = [(blob[0] | blob[1] << 8) * _HEADER.size for blob in blobs]
    headers = b"".join([blob[:cut] for blob, cut in zip(blobs, cuts, strict=True)])
    entries = b"".join([blob[cut:] for blob, cut in zip(blobs, cuts, strict=True)])
    return np.frombuffer(headers, HEADER), np.frombuffer(entries, "<u4")


def _read(passage: str, analyzer: Analyzer) -> tuple[set[int], int, int]:
    """A passage's terms, the cues of its statements, and how many of its words are in questions."""
    statements, questions = passage, ""
    if _UNMARKED_QUESTION.fullmatch(passage):
        passage += "?"
    if "?" in passage or (not passage.isascii() and any(mark in passage for mark in _QUESTION_MARKS)):
        pieces = [*_SENTENCE_END.split(passage), ""]
        sentences = [text + end.strip() for text, end in zip(pieces[::2], pieces[1::2], strict=True)]
        statements = " ".join([text for text in sentences if not text.endswith(_QUESTION_MARKS)])
        questions = " ".join([text for text in sentences if text.endswith(_QUESTION_MARKS)])
    stated, cues = analyzer.read(statements)
    terms, asked_words = set(stated), 0
    if questions:
        asked, asked_cues = analyzer.read(questions)
        terms.update([term | ASKED for term in asked if term not in terms])
        asked_words = count_of(asked_cues, Cue.WORDS)
    return terms or set(analyzer.every_word(passage)), cues, asked_words


@lru_cache(256)
def _session_key(session_id: str | None) -> int:
    return key_of(session_id) if session_id else 0


@lru_cache(256)
def _author_term(author: str | None, language: str) -> int:
    """The term that a query would name an author by: a person's first name, or an agent's whole name."""
    terms = analyzer_for(language)[author.split()[0]][0] if author and author.strip() else ()
    return terms[-1] if terms else 0


@lru_cache(256)
def _type_terms(type: str, language: str) -> tuple[int, ...]:
    """The words of a type's name. The last one names it, as "ticket" does `support_ticket`."""
    return tuple(analyzer_for(language).read(_WORD_IN_NAME.sub(" ", type))[0])

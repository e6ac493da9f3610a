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

from ..model.digests import key_of
from ..model.filter import labels_of
from ..model.memory import Memory
from .analysis import ANALYZER_VERSION, FIRST_PERSON_CUE, STANCE_CUE, TIME_CUE, Analyzer, analyzer_for
from .passages import passages_of

ASKED = 1
LABEL = 1 << 31

# A passage's flags. A fact is a memory that is not a turn. The last four are true of its statements.
FROM_USER, FROM_AGENT, IS_FACT, HAS_ID, IS_PREFERENCE = 1, 2, 4, 8, 16
SAYS_I, SAYS_WHEN, TAKES_STANCE, HAS_NAME = 32, 64, 128, 256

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
_HEADER = struct.Struct("<4Hdqdqq3I2H")
_VERSION_BYTE = 59
_CUE_FLAGS = {FIRST_PERSON_CUE: SAYS_I, TIME_CUE: SAYS_WHEN, STANCE_CUE: TAKES_STANCE}
# A capital inside a sentence, or a quoted title. After a comma it is mostly someone being addressed.
_NAME = re.compile(r' [A-Z](?<![.!?,] [A-Z])[a-z]| "')
_SENTENCE = re.compile(r"(?=\S)(?:[^.!?\n。！？؟]+|[.!?](?=\S))*+[.!?。！？؟]?")
_QUESTION_MARKS = ("?", "？", "؟")
_UNMARKED_QUESTION = re.compile(
    r"(?i)(?:(?:what|which|where|who|how|why|when)(?:'s|(?: \w+)? (?:is|are|was|were|do|does|did|can|should))"
    r"|(?:do|did|can|could) (?:you|i|we)) [^.!?:\n]{1,100}"
)
_WORD_IN_NAME = re.compile(r"[_\-./]|(?<=[a-z])(?=[A-Z])")
_ROLES = {"user": FROM_USER, "model": FROM_AGENT}
_IDENTITIES = {"event": 0, "id": IS_FACT | HAS_ID, "content": IS_FACT}


def label_of(label: str) -> int:
    return crc32(label.encode("utf-8", "surrogatepass")) | LABEL


def number_label(number: int) -> int:
    """The label under which the index finds a text's digest, or the term that names a type."""
    return number & 0xFFFF_FFFF | LABEL


def flagged(flags: NDArray[np.integer], any_of: int) -> NDArray[np.bool_]:
    return (flags & any_of).astype(bool)


def is_personal(flags: NDArray[np.integer]) -> NDArray[np.bool_]:
    """The user speaks of themselves, or it is a stored fact."""
    return flagged(flags, FROM_USER) & flagged(flags, SAYS_I) | flagged(flags, IS_FACT)


def features_of(memory: Memory, language: str) -> bytes:
    analyzer = analyzer_for(language)
    text = memory.text
    digest = key_of(text)
    labels = [*map(label_of, labels_of(memory)), number_label(digest)]
    type_terms = _type_terms(memory.type, language) if memory.type else ()
    if type_terms:
        labels.append(number_label(type_terms[-1]))
    flags = _ROLES.get(memory.role or "", 0) | _IDENTITIES[memory.identity]
    flags |= ANALYZER_VERSION - 1 << 24
    if memory.kind == "preference":
        flags |= IS_PREFERENCE
    spans = passages_of(text)
    headers, entries = [], []
    for span, (start, end) in enumerate(spans):
        passage = text[start:end]
        terms, own_flags, asked = _read(passage, analyzer)
        if type_terms:
            terms = terms.difference([term | ASKED for term in type_terms]).union(type_terms)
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
                flags | own_flags,
                memory.importance,
                asked,
            )
        )
    return b"".join(headers) + struct.pack(f"<{len(entries)}I", *entries)


def is_outdated(features: bytes) -> bool:
    """Whether an older analyser made these. The top byte of the flags is its version, less one."""
    return features[_VERSION_BYTE] + 1 < ANALYZER_VERSION


def parse(blobs: Sequence[bytes]) -> tuple[NDArray[np.void], NDArray[np.uint32]]:
    """The headers and the entries of many descriptions, in order."""
    cuts = [(blob[0] | blob[1] << 8) * _HEADER.size for blob in blobs]
    headers = b"".join([blob[:cut] for blob, cut in zip(blobs, cuts, strict=True)])
    entries = b"".join([blob[cut:] for blob, cut in zip(blobs, cuts, strict=True)])
    return np.frombuffer(headers, HEADER), np.frombuffer(entries, "<u4")


def _read(passage: str, analyzer: Analyzer) -> tuple[set[int], int, int]:
    """A passage's terms, the flags that its statements earn, and how much of it is questions."""
    statements, questions = _statements_and_questions(passage)
    stated, asked = statements.split(), questions.split()
    terms = set(analyzer.read(stated))
    flags = HAS_NAME if _NAME.search(statements) else 0
    for cue, flag in _CUE_FLAGS.items():
        if cue in terms:
            terms.remove(cue)
            flags |= flag
    share = 0
    if asked:
        terms.update([term | ASKED for term in analyzer.terms(asked) if term not in terms])
        share = ALL_ASKED * len(asked) // (len(asked) + len(stated))
    return terms or set(analyzer.every_word(passage)), flags, share


def _statements_and_questions(passage: str) -> tuple[str, str]:
    if "?" not in passage and (passage.isascii() or not any(mark in passage for mark in _QUESTION_MARKS)):
        return ("", passage) if _UNMARKED_QUESTION.fullmatch(passage) else (passage, "")
    sentences = _SENTENCE.findall(passage)
    return (
        " ".join([text for text in sentences if not text.endswith(_QUESTION_MARKS)]),
        " ".join([text for text in sentences if text.endswith(_QUESTION_MARKS)]),
    )


@lru_cache(256)
def _session_key(session_id: str | None) -> int:
    return key_of(session_id) if session_id else 0


@lru_cache(256)
def _author_term(author: str | None, language: str) -> int:
    """The term that a query would name an author by: a person's first name, or an agent's whole name."""
    terms = analyzer_for(language).terms((author or "").split()[:1])
    return terms[-1] if terms else 0


@lru_cache(256)
def _type_terms(type: str, language: str) -> tuple[int, ...]:
    """The words of a type's name. The last one names it, as "ticket" does `support_ticket`."""
    return tuple(analyzer_for(language).terms(_WORD_IN_NAME.sub(" ", type).split()))

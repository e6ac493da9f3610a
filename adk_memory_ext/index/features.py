"""Makes a memory's search features, in the bytes that `layout.py` describes."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache

from ..ingest.metadata import REMEMBERED_IN
from ..language import (
    LASTING,
    Reading,
    Sentence,
    passage_spans,
    read_passage,
    read_turns,
    terms_of,
    without_blobs,
)
from ..model.digests import key_of
from ..model.filter import labels_of
from ..model.memory import Memory
from . import layout
from .contents import content_labels
from .layout import ASKED, CERTAIN, label_of, number_label
from .reading import is_statement, may_be_pinned, to_read
from .work import work_labels

_ROLES = {"user": layout.FROM_USER, "model": layout.FROM_AGENT}
_IDENTITIES = {"event": 0, "id": layout.IS_FACT | layout.HAS_ID, "content": layout.IS_FACT}
_NAME_BREAKS = str.maketrans("_-./", "    ")
_LONGEST_ANSWER = 200


def features_of(memory: Memory, language: str) -> bytes:
    return features_of_all([memory], language)[0]


def features_of_all(memories: Sequence[Memory], language: str) -> list[bytes]:
    """Several times as quick as one by one."""
    turns = [*map(to_read, memories)]
    return [
        _features(memory, said, reading, language)
        for memory, (said, _), reading in zip(memories, turns, read_turns(turns), strict=True)
    ]


def _features(memory: Memory, said: str, reading: Reading, language: str) -> bytes:
    # The same words from two people of a group are no copies, and no repeats.
    speaker = layout.speaker_label(memory.speaker) if memory.speaker else 0
    text, digest = said if said == memory.text else without_blobs(memory.text), key_of(memory.text) ^ speaker
    author = (memory.speaker or memory.author) if memory.author in ("user", None) else memory.author
    labels = [
        *map(label_of, labels_of(memory)),
        number_label(digest),
        *content_labels(memory, text, language),
    ]
    type_terms = _name_terms(memory.type, language) if memory.type else ()
    if type_terms:
        labels.append(number_label(type_terms[-1]))
    named = {term for name in _names_of(memory) for term in _name_terms(name, language)}
    flags = _flags_of(memory, reading, is_all_said=said == text) | layout.HAS_SPEAKER * bool(speaker)
    spans = passage_spans(text)
    if memory.source == "tool" and not said:
        text = text.replace("\\n", "  ")  # Or JSON's escape would be part of the next word.
    headers, entries = [], []
    for span, (start, end) in enumerate(spans):
        inside = [each for each in reading.sentences if start <= each.start < end]
        sentences = [*filter(is_statement, inside)]
        passage = read_passage(
            text[start:end],
            language,
            closely=len(spans) == 1 or not flags & layout.FROM_AGENT,
            told=[
                text[each.start : each.end] for each in sentences if max(each.lasting, each.change) >= LASTING
            ],
        )
        terms = [*passage.stated.union(named), *[term | ASKED for term in passage.asked - named]]
        levels = dict.fromkeys(passage.topics, layout.MENTIONED)
        own_flags = layout.HAS_NUMBER * passage.has_number | layout.SAYS_WHEN * passage.says_when
        own_flags |= layout.TELLS_TASTE * passage.tells_taste
        lasting = max([each.lasting for each in inside], default=0)
        health = max([each.health for each in sentences], default=0)
        for sentence in sentences:
            level = _level_of(sentence)
            levels |= {topic: max(level, levels.get(topic, level)) for topic in sentence.topics}
            own_flags |= _flags_of_statement(sentence, memory)
        if reading.inquiry and not span:
            health = reading.inquiry.health
        own = [number_label(passage.shape ^ speaker) ^ flags & 3, *filter(None, [speaker])]
        own += map(layout.day_label, passage.days)
        own += [layout.topic_label(topic) | level for topic, level in sorted(levels.items())]
        if not span:
            own = [own[0], *work_labels(memory, language), *own[1:], *labels]
        entries += [*terms, *own]
        headers.append(
            layout.pack_header(
                len(spans),
                span,
                len(terms),
                len(own) + (span == len(spans) - 1),
                memory.time,
                memory.order,
                math.inf if memory.expires_at is None else memory.expires_at,
                _session_key(memory.session_id),
                digest,
                _author_term(author, language),
                type_terms[-1] if type_terms else 0,
                flags | own_flags,
                memory.importance,
                int(lasting * CERTAIN),
                int(passage.asked_share * CERTAIN),
                int(health * CERTAIN),
            )
        )
    return b"".join([*headers, struct.pack(f"<{len(entries)}I", *entries), layout.stamp()])


def _flags_of(memory: Memory, reading: Reading, *, is_all_said: bool) -> int:
    flags = _ROLES.get(memory.role or "", 0) | _IDENTITIES[memory.identity]
    flags |= layout.FEATURES_FORMAT - 1 << layout.FORMAT_SHIFT
    if memory.mark == "excluded":
        return flags | layout.EXCLUDED
    if memory.mark == "pinned" and may_be_pinned(memory):
        flags |= layout.PINNED
    if memory.kind == "preference":
        flags |= layout.IS_PREFERENCE | layout.LASTING | layout.STANDING
    if memory.key:
        flags |= layout.SAYS_CHANGE
    if memory.identity != "event":
        is_sourced = memory.key or memory.evidence or REMEMBERED_IN in memory.metadata
        return flags | layout.REVISABLE * bool(is_sourced and reading.sentences)
    if reading.is_small_talk and is_all_said:
        flags |= layout.SMALL_TALK | layout.YES_OR_NO * bool(reading.answer)
    flags |= layout.RECALLS * reading.recalls | layout.INQUIRES * bool(reading.inquiry)
    if flags & layout.FROM_USER and reading.sentences and len(memory.text) <= _LONGEST_ANSWER:
        if any(each.frames for each in reading.sentences):
            flags |= layout.FRAMES * (": " not in memory.text)  # After a colon comes what it frames.
        elif reading.answer or not (reading.is_small_talk or reading.is_request):
            flags |= layout.MAY_ANSWER
    return flags


def _flags_of_statement(sentence: Sentence, memory: Memory) -> int:
    flags = layout.STATES | layout.SAYS_CHANGE * (sentence.change >= LASTING)
    if sentence.lasting < LASTING or (memory.identity != "event" and memory.kind == "episodic"):
        return flags
    flags |= layout.LASTING | layout.SAFETY * (sentence.health >= LASTING)
    return flags | layout.STANDING * (sentence.standing >= LASTING)


def _level_of(sentence: Sentence) -> int:
    if sentence.change >= LASTING:
        return layout.CHANGED
    return layout.STATED if sentence.lasting >= LASTING else layout.HINTED


def _names_of(memory: Memory) -> list[str]:
    """What a memory is filed under is searched as its words are."""
    if not memory.metadata and not memory.type and not memory.key and not memory.categories:
        return []
    filed = [memory.metadata.get(key) for key in ("heading", "title") if "document" in memory.metadata]
    return [name for name in (memory.type, memory.key, *memory.categories, *filed) if isinstance(name, str)]


@lru_cache(256)
def _session_key(session_id: str | None) -> int:
    return key_of(session_id) if session_id else 0


@lru_cache(256)
def _author_term(author: str | None, language: str) -> int:
    """The term that a query would name an author by: a person's first name, or an agent's whole name."""
    terms = terms_of((author or "").strip().partition(" ")[0], language)
    return terms[-1] if terms else 0


def _name_terms(name: str, language: str) -> list[int]:
    """The words of a name. The last one names a type, as "ticket" does `support_ticket` and `SupportTicket`."""
    spaced = "".join(
        f" {b}" if a.islower() and b.isupper() else b for a, b in zip(f" {name}", name, strict=False)
    )
    return terms_of(spaced.translate(_NAME_BREAKS), language)

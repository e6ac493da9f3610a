"""Checks turns and entries, and makes memories of them."""

import logging
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

from google.adk.memory.memory_entry import MemoryEntry

from ..model import limits
from ..model.checks import check_batch
from ..model.errors import InvalidInputError
from ..model.memory import Memory, memory_with, speaker_in
from ..model.scope import check_name
from ..model.times import EARLIEST, LATEST, parse_moment
from .attachments import attachments_of, with_attachments
from .events import Turn, content_id
from .metadata import DERIVED_FROM, MADE_AT, SAID_NOW, Metadata, read_metadata
from .text import clean, spoken_text

logger = logging.getLogger(__name__)


class Draft(NamedTuple):
    """A memory that is yet to be written. It is `dated` if its time came from the caller.

    `made_at` is set if it has waited out a failure. Whatever was done to its id since then wins over it.
    `is_fresh` tells that it was made for this call, or waited, so its time does not show it to be a resend.
    """

    memory: Memory
    dated: bool = True
    made_at: float | None = None
    is_fresh: bool = False


def turn_fields(
    session_id: str | None, custom_metadata: Metadata, *, now: float, zone: tzinfo = UTC
) -> dict[str, Any]:
    """The fields of a `Memory` that all the turns of one call share."""
    fields = read_metadata(custom_metadata, now=now, zone=zone).fields
    fields.pop("key", None)  # Turns do not supersede one another.
    if session_id not in (None, ""):
        fields["session_id"] = check_name("session_id", session_id)
    return fields


def draft_turns(
    turns: Sequence[Turn], fields: Mapping[str, Any], *, now: float, read_pdfs: bool = False
) -> list[Draft]:
    """Makes memories of turns. An odd turn is repaired, so that it never costs the rest of its batch."""
    shared = _size_of(fields["metadata"])
    drafts, size = [], 0
    for order, turn in enumerate(turns, first_order(len(turns))):
        text = with_attachments(turn.text, turn.attachments, read_pdfs=read_pdfs)
        size += min(len(text), limits.TEXT_CHARS) + shared
        _check_size("events", size)
        if len(text) > limits.TEXT_CHARS:
            logger.warning("An event is over %d characters; only that many are stored", limits.TEXT_CHARS)
        author = clean(turn.author[: limits.ID_CHARS])
        answerer = turn.answer and turn.answer.agent and clean(turn.answer.agent[: limits.ID_CHARS])
        own: dict[str, Any] = {
            "id": turn.id,
            "text": text[: limits.TEXT_CHARS],
            "time": turn.time if EARLIEST <= turn.time <= LATEST else now,
            "author": author,
            "role": turn.role,
            "source": "tool" if turn.from_tool else "conversation",
            "agent": answerer if turn.role == "user" else author,
            "invocation_id": turn.invocation_id or None,
            "order": order,
            "written_at": now,
            **fields,
        }
        if turn.controls.namespace or turn.controls.speaker:
            own["metadata"] = {**own["metadata"], **turn.controls.metadata}
            own["namespace"] = turn.controls.namespace or own.get("namespace")
        drafts.append(Draft(memory_with(own)))
    return drafts


def draft_entries(
    memories: Sequence[MemoryEntry],
    custom_metadata: Metadata,
    *,
    now: float,
    zone: tzinfo = UTC,
    read_pdfs: bool = False,
) -> list[Draft]:
    """Makes memories of `add_memory`'s arguments, or raises `InvalidInputError` for all of them."""
    check_batch("memories", memories, "MemoryEntry", Sequence)
    fields, memory_id = read_metadata(custom_metadata, now=now, zone=zone)
    if memory_id and len(memories) > 1:
        raise InvalidInputError("memory_id would give several memories one id; set each entry's own id")
    _check_size("memories", _size_of(fields["metadata"]) * len(memories))
    drafts, size, first = [], 0, first_order(len(memories))
    for position, entry in enumerate(memories):
        try:
            drafts.append(_draft_entry(entry, custom_metadata, first + position, now, zone, read_pdfs))
        except InvalidInputError as error:
            raise InvalidInputError(f"memories[{position}]: {error}") from None
        size += len(drafts[-1].memory.text) + _size_of(drafts[-1].memory.metadata)
        _check_size("memories", size)
    return drafts


def checked_text(field: str, text: object) -> str:
    if not isinstance(text, str) or not text or text.isspace():
        raise InvalidInputError(f"{field} has no text; pass some")
    if len(text) > limits.TEXT_CHARS:
        raise InvalidInputError(
            f"{field} is over {limits.TEXT_CHARS} characters; split it into several memories"
        )
    return clean(text)


_last_order = 0


def first_order(count: int) -> int:
    """The first of `count` consecutive values for `Memory.order`, which follow the system's microseconds."""
    global _last_order
    first = max(_last_order + 1, time.time_ns() // 1_000)
    _last_order = first + count
    return first


def _draft_entry(
    entry: MemoryEntry, shared: Metadata, order: int, now: float, zone: tzinfo, read_pdfs: bool
) -> Draft:
    if not isinstance(entry, MemoryEntry):
        raise InvalidInputError("it is not a MemoryEntry; wrap the text in one")
    text = with_attachments(spoken_text(entry.content), attachments_of(entry.content), read_pdfs=read_pdfs)
    text = checked_text("content", text)
    fields, memory_id = read_metadata(shared, entry.custom_metadata, now=now, zone=zone)
    name = check_name("id", entry.id) if entry.id else memory_id
    author = clean(check_name("author", entry.author)) if entry.author else None
    said = parse_moment("timestamp", entry.timestamp, zone) if entry.timestamp else None
    waited = entry.custom_metadata.get(MADE_AT)
    made_at = parse_moment(MADE_AT, waited) if waited else None
    if made_at is not None:
        now, said = made_at, None if said == made_at else said  # The call's time is not one that it gave.
    filed = fields.get("namespace"), fields.get("key"), *filter(None, [speaker_in(fields["metadata"])])
    if source := entry.custom_metadata.get(DERIVED_FROM):
        fields["evidence"] = ((fields.get("session_id"), check_name(DERIVED_FROM, source)),)
    memory = Memory(
        id=name or content_id(text, author, said, *filed),
        identity="id" if name else "content",
        text=text,
        time=now if said is None else said,
        order=order,
        author=author,
        role=entry.content.role,
        written_at=now,
        **{"kind": "semantic", "source": "manual", **fields},
    )
    is_fresh = bool(made_at or entry.custom_metadata.get(SAID_NOW))
    return Draft(memory, dated=said is not None, made_at=made_at, is_fresh=is_fresh)


def _size_of(metadata: Mapping[str, object]) -> int:
    """Each memory is stored with its own copy of the call's metadata, so each copy counts."""
    return len(str(metadata)) if metadata else 0


def _check_size(field: str, size: int) -> None:
    if size > limits.BATCH_CHARS:
        raise InvalidInputError(
            f"{field} is over {limits.BATCH_CHARS} characters in all; send it in several calls"
        )

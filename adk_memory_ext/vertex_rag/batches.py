"""What a batch holds, and how it turns into named files and back. It is a stored format: nothing in it changes.

A file's display name is the only proof of whose it is.
"""

import base64
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from ..ledger.codec import decode, dump, to_fields
from ..ledger.decisions import Trace, optional_key
from ..model.digests import digest_bytes
from ..model.errors import BackendError
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import LATEST
from . import adk_transcripts, body
from .corpus import RagFile

NO_SESSION = 0

_KEYS = 2**64
_OURS, _ADK = "amx1", "adk-memory-v1"


class FileKind(StrEnum):
    MEMORIES = "m"
    MARKERS = "f"
    """Says what was forgotten, without its text."""
    ERASURE = "e"
    """Markers, and the erasure of its session or, with none, of its user."""
    ADK = "adk"
    """A transcript that ADK's own class wrote."""


class Name(NamedTuple):
    """Names a batch: what one write stored, in one file or, if it is long, in several parts.

    Attributes:
        tenant: The `key` of its scope.
        stamp: Orders a tenant's batches. It is the time of writing in microseconds, or just after the last.
        moment: In microseconds. When memories expire, or 0. For markers, no turn that they cover is as late.
        revision: How often the batch has been written again, to leave something out.
        records: How many records its body has.
        content: A digest of its body, so that two files of one name are copies.
    """

    tenant: str
    kind: FileKind
    session: int
    stamp: int = 0
    moment: int = 0
    revision: int = 0
    records: int = 0
    content: int = 0
    parts: int = 1

    def of_part(self, part: int) -> str:
        tenant, kind, *numbers = self
        return ".".join([_OURS, tenant, kind, *(f"{number % _KEYS:x}" for number in (*numbers, part))])

    def is_expired(self, now: float) -> bool:
        return self.kind == FileKind.MEMORIES and 0 < self.moment <= now * 1e6


def micros(seconds: float) -> int:
    return max(1, round(min(seconds, LATEST) * 1e6))


def _signed(key: int) -> int:
    """Files hold keys without a sign."""
    return (key + _KEYS // 2) % _KEYS - _KEYS // 2


class Parsed(NamedTuple):
    """`session_id` is known only of ADK's files."""

    name: Name
    part: int = 0
    session_id: str | None = None


def parse(display_name: str, *, legacy: bool = False) -> Parsed | None:
    """Reads a name of ours or of ADK's. With `legacy`, also ADK's earlier `app.user.session`."""
    prefix, *parts = display_name.split(".")
    with suppress(ValueError):
        if prefix == _OURS and len(parts) == 10:
            tenant, kind, *digits = parts
            session, *numbers, part = (int(each, 16) for each in digits)
            name = Name(tenant, FileKind(kind), _signed(session), *numbers)
            return Parsed(name, part) if kind != FileKind.ADK and name.of_part(part) == display_name else None
        if prefix == _ADK and len(parts) == 3:
            padded = (part + "=" * (-len(part) % 4) for part in parts)
            return _of_adk(*(base64.b64decode(part, b"-_", validate=True).decode() for part in padded))
        if legacy and prefix != _ADK and len(parts) == 2:
            return _of_adk(prefix, *parts)
    return None


def _of_adk(app_name: str, user_id: str, session_id: str) -> Parsed:
    return Parsed(
        Name(Scope(app_name, user_id).key, FileKind.ADK, optional_key(session_id)), 0, session_id or None
    )


@dataclass(frozen=True, kw_only=True)
class Amended(Memory):
    """A memory that is not as it was sent, such as a corrected turn. A resend is known by the digest `sent`."""

    sent: int

    @classmethod
    def of(cls, memory: Memory, sent: int) -> Self:
        fields: dict[str, Any] = {**vars(memory), "sent": sent}
        return cls(**fields)


class Gone(NamedTuple):
    """Says that a memory was destroyed, in every copy that was written until `stamp`."""

    stamp: int
    trace: Trace


class Rewound(NamedTuple):
    """Says that a session was taken back to before an invocation, which began at `since` if that is known."""

    stamp: int
    key: int
    session: int
    invocation: int
    since: float | None
    until: float


Marker = Gone | Rewound


class Contents(NamedTuple):
    """As much of a batch as has been read. `memories` are by their number in it."""

    memories: Mapping[int, Memory] = {}
    markers: Sequence[Marker] = ()
    whole: bool = False


class Batch(NamedTuple):
    """A batch that has all its parts."""

    name: Name
    files: Sequence[RagFile]
    contents: Contents


class Upload(NamedTuple):
    name: Name
    bodies: list[str]


def marker_query(tenant: str) -> str:
    """The text of a tenant's markers. As a query it finds those that no listing has shown yet."""
    return f"forgotten {tenant}"


def of_memories(tenant: str, stamp: int, memories: Sequence[Memory], *, revision: int = 0) -> list[Upload]:
    """One batch for each session and expiry, so that erasing and sweeping can go by names alone."""
    groups: dict[Name, list[body.Record]] = {}
    for memory in memories:
        moment = 0 if memory.expires_at is None else micros(memory.expires_at)
        name = Name(tenant, FileKind.MEMORIES, optional_key(memory.session_id), stamp, moment, revision)
        fields = dict(to_fields(memory))
        if memory.type is None:  # Only a record needs it, to win over an earlier write that has waited.
            fields.pop("written_at", None)
        groups.setdefault(name, []).append(body.Record(fields.pop("text"), fields))
    return [_upload(name, records) for name, records in groups.items()]


def of_markers(name: Name, markers: Collection[Marker]) -> Upload:
    fields: dict[str, list[list[Any]]] = {"gone": [], "rewound": []}
    latest = 0.0
    for marker in markers:
        if isinstance(marker, Gone):
            key, is_turn, session, time, order, invocation, sent, _ = marker.trace
            said = time if math.isfinite(time) else None
            fields["gone"].append(
                [marker.stamp, key % _KEYS, is_turn, session % _KEYS, said, order, invocation % _KEYS, sent]
            )
            latest = max(latest, (said or marker.stamp / 1e6) if is_turn else 0)
        else:
            keys = (each % _KEYS for each in (marker.key, marker.session, marker.invocation))
            fields["rewound"].append([marker.stamp, *keys, marker.since, marker.until])
            latest = max(latest, marker.until)
    if name.kind == FileKind.MARKERS:
        name = name._replace(moment=micros(latest) + 1)
    return _upload(name, [body.Record(marker_query(name.tenant), fields)])


def read(batch: Parsed, chunks: Collection[str]) -> Contents:
    """What these chunks show of a batch. A record that does not make sense counts as unread."""
    if batch.name.kind == FileKind.ADK:
        return Contents(dict(enumerate(adk_transcripts.read(chunks, batch.session_id))))
    memories: dict[int, Memory] = {}
    markers: list[Marker] = []
    whole = 0
    for number, record in body.read(chunks).items():
        with suppress(BackendError, KeyError, TypeError, ValueError):
            if batch.name.kind == FileKind.MEMORIES:
                memories[number] = _memory_in(record)
            else:
                markers += _markers_in(record)
            whole += record.whole
    return Contents(memories, markers, whole == batch.name.records)


def _memory_in(record: body.Record) -> Memory:
    fields = {**record.fields, "text": record.text}
    sent = fields.pop("sent", None)
    memory = decode(dump(fields))
    return memory if sent is None else Amended.of(memory, sent)


def _markers_in(record: body.Record) -> Iterator[Marker]:
    for stamp, key, is_turn, session, time, order, invocation, sent in record.fields["gone"]:
        said = -math.inf if time is None else time
        yield Gone(
            stamp, Trace(_signed(key), is_turn, _signed(session), said, order, _signed(invocation), sent)
        )
    for stamp, key, session, invocation, since, until in record.fields["rewound"]:
        yield Rewound(stamp, _signed(key), _signed(session), _signed(invocation), since, until)


def passages_in(batch: Parsed, contents: Contents, chunk: str) -> dict[str, str]:
    """The ids of the memories that a chunk touches, each with some of its text that is there."""
    if batch.name.kind == FileKind.ADK:
        return adk_transcripts.texts_in(chunk, contents.memories.values(), batch.session_id)
    texts = body.texts_in(chunk)
    return {contents.memories[number].id: texts[number] for number in texts if number in contents.memories}


def _upload(name: Name, records: Sequence[body.Record]) -> Upload:
    bodies = body.write(records)
    content = int.from_bytes(digest_bytes(*bodies, size=4))
    return Upload(name._replace(records=len(records), content=content, parts=len(bodies)), bodies)

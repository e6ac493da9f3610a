"""What a batch holds, and how it turns into named files and back. It is a stored format: nothing in it changes.

A file's display name is the only proof of whose it is.
"""

import base64
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

from ..backends.stores.base import Row, State
from ..ingest.drafts import Draft
from ..ledger.codec import decode, dump, encode, load, to_fields
from ..ledger.decisions import digest_of, family_of, id_from_content, optional_key
from ..ledger.ledger import may_be_turn, session_key
from ..model.digests import digest_bytes, key_of
from ..model.errors import BackendError
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import EARLIEST, LATEST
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
        session_id: Only ADK's names have it.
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
    session_id: str | None = None

    def of_part(self, part: int) -> str:
        tenant, kind, *numbers, _ = self
        return ".".join([_OURS, tenant, kind, *(f"{number % _KEYS:x}" for number in (*numbers, part))])

    def is_expired(self, now: float) -> bool:
        return self.kind == FileKind.MEMORIES and 0 < self.moment <= now * 1e6


def micros(seconds: float) -> int:
    return max(1, round(min(seconds, LATEST) * 1e6))


def _signed(key: int) -> int:
    """Files hold keys without a sign."""
    return (key + _KEYS // 2) % _KEYS - _KEYS // 2


def parse(display_name: str, *, legacy: bool = False) -> Name | None:
    """Reads a name of ours or of ADK's. With `legacy`, also ADK's earlier `app.user.session`."""
    prefix, *parts = display_name.split(".")
    with suppress(ValueError):
        if prefix == _OURS and len(parts) == 10:
            tenant, kind, *digits = parts
            numbers: list[Any] = [int(each, 16) for each in digits]
            session, *numbers, part = numbers
            name = Name(tenant, FileKind(kind), _signed(session), *numbers)
            return name if kind != FileKind.ADK and name.of_part(part) == display_name else None
        if prefix == _ADK and len(parts) == 3:
            padded = (part + "=" * (-len(part) % 4) for part in parts)
            return _of_adk(*(base64.b64decode(part, b"-_", validate=True).decode() for part in padded))
        if legacy and prefix != _ADK and len(parts) == 2:
            return _of_adk(prefix, *parts)
    return None


def _of_adk(app_name: str, user_id: str, session_id: str) -> Name:
    tenant = Scope(app_name, user_id).key
    return Name(tenant, FileKind.ADK, optional_key(session_id), session_id=session_id or None)


class Sent(NamedTuple):
    """A memory and its row. The row's digest is that of what was sent, so a corrected turn's is not its own."""

    memory: Memory
    row: Row

    @classmethod
    def of(cls, memory: Memory, digest: int | None = None) -> Self:
        # An entry that was given a random id is found again by the id that a resend of it comes with.
        is_anonymous = memory.identity == "content" and memory.id != id_from_content(memory, dated=True)
        resend = replace(memory, id=id_from_content(memory, dated=False)) if is_anonymous else memory
        family = family_of(Draft(resend, dated=not is_anonymous))
        row = Row(key_of(memory.id), State.CURRENT, encode(memory), session_key(memory.session_id), family)
        digest = digest_of(memory) if digest is None else digest
        return cls(
            memory, row._replace(derived=bool(memory.evidence), expires_at=memory.expires_at, digest=digest)
        )

    @property
    def is_as_sent(self) -> bool:
        return self.row.digest == digest_of(self.memory)


class Gone(NamedTuple):
    """Says that a memory was destroyed, in every copy that was written until `stamp`. It has no text."""

    stamp: int
    key: int
    is_turn: bool = True
    session: int = NO_SESSION
    time: float | None = None
    order: int = 0
    invocation: int = 0
    sent: int = 0

    @classmethod
    def of(cls, stamp: int, row: Row) -> Self:
        body = load(row.body)
        place = body["time"] if body["time"] > EARLIEST else None, body["order"], body.get("invocation", 0)
        return cls(stamp, row.key, may_be_turn(row), row.session or NO_SESSION, *place, row.digest)

    @property
    def row(self) -> Row:
        time = EARLIEST if self.time is None else self.time
        body = dump({"time": time, "order": self.order, "invocation": self.invocation})
        return Row(self.key, State.GONE, body, self.session or None, digest=self.sent)


class Rewound(NamedTuple):
    """Says that a session was taken back to before an invocation, which began at `since` if that is known."""

    stamp: int
    key: int
    session: int
    invocation: int
    since: float | None
    until: float


Marker = Gone | Rewound
"""A file holds one as the list of its fields."""


def _with_keys(marker: Marker, convert: Callable[[int], int]) -> Marker:
    key, session, invocation = map(convert, (marker.key, marker.session, marker.invocation))
    return marker._replace(key=key, session=session, invocation=invocation)


class Contents(NamedTuple):
    """As much of a batch as has been read. `memories` are by their number in it."""

    memories: Mapping[int, Sent] = {}
    markers: Sequence[Marker] = ()
    whole: bool = False


class Batch(NamedTuple):
    """A batch that has all its parts."""

    name: Name
    files: Sequence[RagFile]
    contents: Contents

    @property
    def unread(self) -> int:
        """How many of its memories nothing is known of."""
        return self.name.records - len(self.contents.memories) if self.name.kind == FileKind.MEMORIES else 0


class Upload(NamedTuple):
    name: Name
    bodies: list[str]


def marker_query(tenant: str) -> str:
    """The text of a tenant's markers. As a query it finds those that no listing has shown yet."""
    return f"forgotten {tenant}"


def of_memories(tenant: str, stamp: int, memories: Sequence[Sent], *, revision: int = 0) -> list[Upload]:
    """One batch for each session and expiry, so that erasing and sweeping can go by names alone."""
    groups: dict[Name, list[body.Record]] = {}
    for sent in memories:
        memory = sent.memory
        moment = 0 if memory.expires_at is None else micros(memory.expires_at)
        name = Name(tenant, FileKind.MEMORIES, optional_key(memory.session_id), stamp, moment, revision)
        fields: dict[str, Any] = to_fields(memory) | ({} if sent.is_as_sent else {"sent": sent.row.digest})
        if memory.type is None:  # Only a record needs it, to win over an earlier write that has waited.
            fields.pop("written_at", None)
        groups.setdefault(name, []).append(body.Record(fields.pop("text"), fields))
    return [_upload(name, records) for name, records in groups.items()]


def of_markers(name: Name, markers: Iterable[Marker]) -> Upload:
    unsigned = [_with_keys(each, lambda key: key % _KEYS) for each in dict.fromkeys(markers)]
    gone = [each for each in unsigned if isinstance(each, Gone)]
    rewound = [each for each in unsigned if isinstance(each, Rewound)]
    if name.kind == FileKind.MARKERS:
        times = [each.time or each.stamp / 1e6 for each in gone if each.is_turn]
        name = name._replace(moment=micros(max([0, *times, *(each.until for each in rewound)])) + 1)
    return _upload(name, [body.Record(marker_query(name.tenant), {"gone": gone, "rewound": rewound})])


def read(name: Name, chunks: Collection[str]) -> Contents:
    """What these chunks show of a batch. A record that does not make sense counts as unread."""
    if name.kind == FileKind.ADK:
        return Contents(dict(enumerate(map(Sent.of, adk_transcripts.read(chunks, name.session_id)))))
    memories: dict[int, Sent] = {}
    markers: list[Marker] = []
    whole = 0
    for number, (text, fields, is_whole) in body.read(chunks).items():
        with suppress(BackendError, KeyError, TypeError, ValueError):
            if name.kind == FileKind.MEMORIES:
                memories[number] = _memory_in({**fields, "text": text})
            else:
                found: list[Marker] = [Gone(*each) for each in fields["gone"]]
                found += [Rewound(*each) for each in fields["rewound"]]
                markers += [_with_keys(each, _signed) for each in found]
            whole += is_whole
    return Contents(memories, markers, whole == name.records)


def _memory_in(fields: dict[str, Any]) -> Sent:
    if (sent := fields.pop("sent", None)) is not None:
        fields.setdefault("version", 2)  # Version 1 of the package did not count a correction.
    return Sent.of(decode(dump(fields)), sent)


def passages_in(name: Name, contents: Contents, chunk: str) -> dict[str, str]:
    """The ids of the memories that a chunk touches, each with some of its text that is there."""
    memories = {number: each.memory for number, each in contents.memories.items()}
    if name.kind == FileKind.ADK:
        return adk_transcripts.texts_in(chunk, memories.values(), name.session_id)
    return {memories[number].id: text for number, text in body.texts_in(chunk).items() if number in memories}


def _upload(name: Name, records: Sequence[body.Record]) -> Upload:
    bodies = body.write(records)
    content = int.from_bytes(digest_bytes(*bodies, size=4))
    return Upload(name._replace(records=len(records), content=content, parts=len(bodies)), bodies)

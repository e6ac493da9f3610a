"""What a batch holds, and how it turns into files and back. This is a stored format, so it never changes."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..ledger.codec import decode, dump, to_fields
from ..model.digests import digest_bytes
from ..model.errors import BackendError
from ..model.memory import Memory
from . import adk_transcripts, body
from .corpus import RagFile
from .names import Holds, Name, Parsed, key, micros


class Gone(NamedTuple):
    """Says that a memory was destroyed. Ids are given by their `key`.

    Attributes:
        stamp: It ends every copy that was written until then.
        sent: For an entry with an id, a digest that tells a resend from new content.
    """

    stamp: int
    id: int
    is_turn: bool
    session: int = 0
    time: float | None = None
    order: int = 0
    invocation: int = 0
    sent: int = 0


class Rewound(NamedTuple):
    """Says that a session was taken back to before an invocation, which began at `since` if that is known."""

    stamp: int
    id: int
    session: int
    invocation: int
    since: float | None
    until: float


Mark = Gone | Rewound


class Contents(NamedTuple):
    """As much of a batch as has been read. `memories` are by their number in it."""

    memories: Mapping[int, Memory] = {}
    marks: Sequence[Mark] = ()
    whole: bool = False


class Batch(NamedTuple):
    """A batch that has all its parts."""

    name: Name
    files: Sequence[RagFile]
    contents: Contents


class Upload(NamedTuple):
    name: Name
    bodies: list[str]


def beacon(tenant: str) -> str:
    """The text of a tenant's marks. As a query it finds those that no listing has shown yet."""
    return f"forgotten {tenant}"


def of_memories(tenant: str, stamp: int, memories: Sequence[Memory], *, revision: int = 0) -> list[Upload]:
    """One batch for each session and expiry, so that erasing and sweeping can go by names alone."""
    groups: dict[Name, list[body.Record]] = {}
    for memory in memories:
        moment = 0 if memory.expires_at is None else micros(memory.expires_at)
        name = Name(tenant, Holds.MEMORIES, key(memory.session_id), stamp, moment, revision)
        fields = {field: value for field, value in to_fields(memory).items() if field != "written_at"}
        groups.setdefault(name, []).append(body.Record(fields.pop("text"), fields))
    return [_upload(name, records) for name, records in groups.items()]


def of_marks(name: Name, marks: Collection[Mark]) -> Upload:
    fields = {
        "gone": [mark for mark in marks if isinstance(mark, Gone)],
        "rewound": [mark for mark in marks if isinstance(mark, Rewound)],
    }
    if name.holds == Holds.MARKS:
        times = [mark.time or mark.stamp / 1e6 for mark in marks if isinstance(mark, Gone) and mark.is_turn]
        times += [mark.until for mark in marks if isinstance(mark, Rewound)]
        name = name._replace(moment=micros(max(times, default=0)) + 1)
    return _upload(name, [body.Record(beacon(name.tenant), fields)])


def read(batch: Parsed, chunks: Collection[str]) -> Contents:
    """What these chunks show of a batch. A record that does not make sense counts as unread."""
    if batch.name.holds == Holds.ADK:
        return Contents(dict(enumerate(adk_transcripts.read(chunks, batch.session_id))))
    memories: dict[int, Memory] = {}
    marks: list[Mark] = []
    whole = 0
    for number, record in body.read(chunks).items():
        with suppress(BackendError, KeyError, TypeError):
            if batch.name.holds == Holds.MEMORIES:
                memories[number] = decode(dump({**record.fields, "text": record.text}))
            else:
                marks += [Gone(*mark) for mark in record.fields["gone"]]
                marks += [Rewound(*mark) for mark in record.fields["rewound"]]
            whole += record.whole
    return Contents(memories, marks, whole == batch.name.records)


def passages_in(batch: Parsed, contents: Contents, chunk: str) -> dict[str, str]:
    """The ids of the memories that a chunk touches, each with some of its text that is there."""
    if batch.name.holds == Holds.ADK:
        return adk_transcripts.texts_in(chunk, contents.memories.values(), batch.session_id)
    texts = body.texts_in(chunk)
    return {contents.memories[number].id: texts[number] for number in texts if number in contents.memories}


def _upload(name: Name, records: Sequence[body.Record]) -> Upload:
    bodies = body.write(records)
    content = int.from_bytes(digest_bytes(*bodies, size=4))
    return Upload(name._replace(records=len(records), content=content, parts=len(bodies)), bodies)

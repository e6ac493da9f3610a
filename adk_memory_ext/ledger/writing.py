"""What a write changes: nothing if it is a resend or was destroyed, and otherwise a new version."""

import json
import uuid
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..backends.stores.base import Row, State
from ..ingest.drafts import Draft
from ..ingest.events import Transcript
from ..ingest.metadata import fields_of
from ..model import limits
from ..model.digests import digest, key_of
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import EARLIEST
from .codec import decode, load
from .ledger import SCOPE_NOTE, Ledger, is_expired, marker_for, session_key, session_note
from .versions import add_version, amended, inherit, key_family, new_place, supersede


def turn_digest(text: str) -> int:
    """Tells whether an event's text has changed. It is never 0, the digest of a marker."""
    return zlib.crc32(text[: limits.TEXT_CHARS].encode()) + 1


def entry_digest(memory: Memory) -> int:
    """Covers an entry's content, but not its time or expiry, which differ on a retry."""
    metadata = json.dumps(memory.metadata, sort_keys=True) if memory.identity == "id" else ""
    return digest(memory.text, memory.author or "", metadata)


def unseen(transcript: Transcript, digests: Mapping[int, int]) -> Transcript:
    """Drops from a resent session what its stored `digests` show to be settled."""
    if not digests:
        return transcript
    turns = [
        turn for turn in transcript.turns if digests.get(key_of(turn.id)) not in (0, turn_digest(turn.text))
    ]
    rewound = [turn for turn in transcript.rewound if digests.get(key_of(turn.id)) != 0]
    return Transcript(turns, rewound, transcript.rewinds)


def write(ledger: Ledger, scope: Scope, drafts: Sequence[Draft]) -> list[str]:
    """Stores what is new among `drafts`, and returns its ids."""
    sessions = {draft.memory.session_id for draft in drafts}
    families = [family_of(draft) for draft in drafts]
    ledger.prefetch(
        [SCOPE_NOTE, *map(session_note, sessions), *(key_of(draft.memory.id) for draft in drafts)],
        [family for family in families if family is not None],
    )
    fences = {session_id: Fence(ledger, session_id) for session_id in sessions}
    # Of an event that comes twice in a batch only the last form counts, or each resend would add two versions.
    last = {draft.memory.id: draft for draft in drafts}
    written = []
    for draft, family in zip(drafts, families, strict=True):
        memory = draft.memory
        if fences[memory.session_id].stops(draft):
            continue
        if memory.identity == "content":
            stored = write_entry(ledger, draft, family)
        elif last[memory.id] is draft:
            stored = (
                _write_turn(ledger, memory)
                if memory.identity == "event"
                else write_entry(ledger, draft, family)
            )
        else:
            continue
        if stored:
            written.append(stored.id)
    if written:
        name_scope(ledger, scope)
    return written


def name_scope(ledger: Ledger, scope: Scope) -> None:
    names = {"app_name": scope.app_name, "user_id": scope.user_id, "shared": scope.shared}
    ledger.set_note(SCOPE_NOTE, ledger.note(SCOPE_NOTE) | names)


def locate_turn(ledger: Ledger, memory: Memory) -> tuple[Memory, Row | None]:
    """The turn under the id that it is stored by, and the row that is there.

    Event ids need only be unique within a session. If something else has this one, the session's id is put before it.
    """
    row = ledger.row(key_of(memory.id))
    if row is None or _is_same_turn(row, memory):
        return memory, row
    if (marker := ledger.row(_displaced(memory.id))) and _is_same_turn(marker, memory):
        return memory, marker
    memory = replace(memory, id=f"{memory.session_id or ''}:{memory.id}")
    return memory, ledger.row(key_of(memory.id))


def _is_same_turn(row: Row, memory: Memory) -> bool:
    stored, session = load(row.body), session_key(memory.session_id)
    same_session = None in (row.session, session) or row.session == session
    same_event = stored["time"] == memory.time and row.digest in (0, turn_digest(memory.text))
    return "identity" not in stored and (same_session or same_event)


def _displaced(memory_id: str) -> int:
    """Where a destroyed turn's marker goes when an entry takes its id."""
    return digest("displaced", memory_id)


def erased_at(ledger: Ledger, session_id: str | None) -> float:
    """When this session, or its whole scope, was last erased."""
    return max(
        float(ledger.note(key).get("erased_at", EARLIEST)) for key in (SCOPE_NOTE, session_note(session_id))
    )


class Fence:
    """Keeps out what was said before an erasure or inside a rewind, even if it was never stored."""

    def __init__(self, ledger: Ledger, session_id: str | None) -> None:
        self._erased_at = erased_at(ledger, session_id)
        self._rewound = set(ledger.note(session_note(session_id)).get("rewound", ()))

    def stops(self, draft: Draft) -> bool:
        memory = draft.memory
        if memory.time < self._erased_at and draft.dated:
            return memory.identity == "event" or memory.session_id is not None
        return bool(self._rewound and memory.invocation_id and key_of(memory.invocation_id) in self._rewound)


def family_of(draft: Draft) -> int | None:
    memory = draft.memory
    if memory.key is None and memory.identity == "content" and not draft.dated:
        return digest("content", memory.id)
    return key_family(memory)


def _write_turn(ledger: Ledger, memory: Memory) -> Memory | None:
    memory, row = locate_turn(ledger, memory)
    sent = turn_digest(memory.text)
    if row is None:
        ledger.save(memory, new_place(memory, family=None, sent=sent))
        return memory
    if row.state == State.GONE or is_expired(row, ledger.now):
        return None
    old = decode(row.body)
    if row.digest != sent and old.status == "current":
        memory = replace(memory, order=old.order, session_id=memory.session_id or old.session_id)
        return add_version(ledger, memory, family=None, sent=sent)
    if old.session_id is None and memory.session_id is not None:
        # Now that its session is known, erasing that session must reach it.
        for each in ledger.versions(row):
            ledger.save(replace(decode(each.body), session_id=memory.session_id), each)
    return None


def write_entry(ledger: Ledger, draft: Draft, family: int | None) -> Memory | None:
    memory, sent = draft.memory, entry_digest(draft.memory)
    head = None if family is None else ledger.head(family)
    if head and is_expired(head, ledger.now):
        head = None
    if memory.identity == "content" and not draft.dated:
        # With no id and no time, this is being said now: it is a resend only while it still stands.
        # Its id is random, so that a marker leaves no way to test a guess at the text.
        if head and head.digest == sent and (memory.key is None or decode(head.body).text == memory.text):
            return None
        memory = replace(memory, id=uuid.uuid4().hex)
        ledger.assume_absent(key_of(memory.id))
    elif row := ledger.row(key_of(memory.id)):
        stored = load(row.body)
        # With no digest left, an entry is known by its time, which superseding it may have moved on.
        if row.digest == sent or (row.digest == 0 and draft.dated and memory.time <= stored["time"]):
            return None
        if "identity" not in stored:
            if row.state == State.CURRENT and not is_expired(row, ledger.now):
                return _correct_turn(ledger, row, memory)
            marker = row if row.state == State.GONE else marker_for(row)
            if not marker.digest and not ledger.row(_displaced(memory.id)):
                ledger.put(marker._replace(key=_displaced(memory.id)))
    if head and memory.key is not None:
        memory = inherit(memory, decode(head.body))
    return add_version(ledger, memory, family=family, sent=sent)


def _correct_turn(ledger: Ledger, row: Row, entry: Memory) -> Memory | None:
    """An entry under a turn's id supersedes it, so that the session's next save does not undo the change."""
    old = decode(row.body)
    if old.text == entry.text:
        return None
    ends = old.expires_at if entry.expires_at is None else entry.expires_at
    fields = {"metadata": entry.metadata, "expires_at": ends, **fields_of(entry.metadata)}
    return supersede(ledger, row, amended(old, entry.text, fields, now=ledger.now, order=entry.order), None)

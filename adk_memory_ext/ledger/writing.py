"""Writes turns and entries to a ledger: what is new, what is a new version, and what is only sent again."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from ..backends.stores.base import Row, State
from ..ingest.drafts import Draft
from ..ingest.metadata import fields_of
from ..model.digests import digest, key_of
from ..model.memory import Memory
from ..model.results import AddResult
from ..model.scope import Scope
from ..model.times import EARLIEST
from . import decisions
from .codec import decode, dump, load
from .decisions import entry_digest, family_of, optional_key, turn_digest
from .ledger import (
    SCOPE_NOTE,
    Ledger,
    deletion_note,
    holds_memory,
    is_expired,
    marker_fields,
    marker_for,
    may_be_turn,
    session_key,
    session_note,
    trace_in,
)
from .versions import add_version, new_place, supersede

_PAGE = 500  # Rows held at once. Many thousands would set off a full collection of garbage, which stops all threads.

Receipt = dict[int, AddResult]
"""What became of each entry, by its `order`."""


def write(ledger: Ledger, scope: Scope, drafts: Sequence[Draft], receipt: Receipt | None = None) -> list[str]:
    """Stores what is new among `drafts`, and returns its ids."""
    sessions, written = {draft.memory.session_id for draft in drafts}, []
    _prefetch(ledger, drafts[:_PAGE], SCOPE_NOTE, *map(session_note, sessions))
    if receipt:
        receipt.update({each.memory.order: AddResult(status="dropped") for each in drafts})
    drafts = decisions.admissible(drafts, {each: ledger.fence(each) for each in sessions}, ledger.now)
    for at, draft in enumerate(drafts):
        if at and at % _PAGE == 0:
            ledger.release()
            _prefetch(ledger, drafts[at : at + _PAGE])
        is_turn = draft.memory.identity == "event"
        if stored := _write_turn(ledger, draft.memory) if is_turn else _add(ledger, draft, receipt or {}):
            written.append(stored.id)
    if written:
        name_scope(ledger, scope)
    return written


def _prefetch(ledger: Ledger, drafts: Sequence[Draft], *notes: int) -> None:
    families = [family for family in map(family_of, drafts) if family is not None]
    ledger.prefetch([*notes, *(key_of(draft.memory.id) for draft in drafts)], families)


def bar(ledger: Ledger, turns: Sequence[Memory]) -> list[Row]:
    """Leaves a marker for each turn that is not stored, so that it never is. Returns the rows of the others."""
    ledger.prefetch([key_of(turn.id) for turn in turns])
    located = [locate_turn(ledger, turn) for turn in turns]
    for turn in (turn for turn, row in located if row is None):
        ledger.put(Row(key_of(turn.id), State.GONE, dump(marker_fields(turn)), session_key(turn.session_id)))
    return [row for _, row in located if row]


def name_scope(ledger: Ledger, scope: Scope) -> None:
    names = {"app_name": scope.app_name, "user_id": scope.user_id, "shared": scope.shared}
    ledger.set_note(SCOPE_NOTE, ledger.note(SCOPE_NOTE) | names)


# Turns


def locate_turn(ledger: Ledger, turn: Memory) -> tuple[Memory, Row | None]:
    """The turn under the id that it is stored by, and the row that is there.

    Event ids need only be unique within a session. If something else has this one, the session's id goes first.
    """
    if (holder := ledger.row(key_of(turn.id))) is None or _is_same_event(ledger, holder, turn):
        return turn, holder
    if (marker := ledger.row(displaced(turn.id))) and _is_same_event(ledger, marker, turn):
        return turn, marker
    name = f"{turn.session_id or ''}:{turn.id}"
    return replace(turn, id=name), ledger.row(key_of(name))


def _is_same_event(ledger: Ledger, row: Row, turn: Memory) -> bool:
    held = trace_in(row)
    is_same = held.time == turn.time and _swept(ledger, row).digest in (0, turn_digest(turn.text))
    return held.is_turn and (
        is_same or decisions.may_share_session(held.session, optional_key(turn.session_id))
    )


def _write_turn(ledger: Ledger, turn: Memory) -> Memory | None:
    (turn, row), sent = locate_turn(ledger, turn), turn_digest(turn.text)
    if row is None:
        ledger.save(turn, new_place(turn, family=None, sent=sent))
        return turn
    if not holds_memory(_swept(ledger, row)):
        return None
    # Version 1.0 digested all of a text, even one that spells out an attachment's label.
    is_edited = row.digest not in (sent, decisions.checksum(turn.text))
    if is_edited and (old := decode(row.body)).status == "current":
        # An event that comes again with new text keeps its place, and its mark.
        turn = replace(turn, order=old.order, session_id=turn.session_id or old.session_id)
        return add_version(ledger, decisions.with_later_mark(turn, old), family=None, sent=sent)
    if turn.session_id and not row.session:  # Its session is noted, so that an erasure reaches it.
        for each in ledger.versions(row):
            ledger.save(replace(decode(each.body), session_id=turn.session_id), each)
    return None


def displace(ledger: Ledger, row: Row, memory_id: str) -> None:
    """Before an entry takes an ended turn's id, moves the turn's marker aside, where it still stops a resend."""
    if may_be_turn(row) and not ledger.row(displaced(memory_id)):
        marker = row if row.state == State.GONE else marker_for(row)
        ledger.put(marker._replace(key=displaced(memory_id)))


def displaced(memory_id: str) -> int:
    return digest("displaced", memory_id)


# Entries


def locate_entry(ledger: Ledger, draft: Draft) -> Draft:
    """Names an entry that has no id after what the write policy left of it.

    It arrives named after the text that was sent, against which a guess at a redacted secret could be tested.
    Version 1.0 stored that name, so an entry that is known by it keeps it.
    """
    memory = draft.memory
    if memory.identity != "content" or ledger.row(key_of(memory.id)):
        return draft
    if memory.key is None and ledger.head(family_of(draft)):
        return draft
    return draft._replace(memory=replace(memory, id=decisions.id_from_content(memory, dated=draft.dated)))


def write_entry(ledger: Ledger, draft: Draft, family: int | None) -> Memory | None:
    """Stores an entry as the head of `family`, and returns it, unless it changes nothing."""
    entry, sent, head_row = draft.memory, entry_digest(draft.memory), ledger.head(family)
    head = ledger.live(head_row)
    if decisions.is_anonymous(draft):
        if head and head_row and head_row.digest == sent and (entry.key is None or head.text == entry.text):
            return None
        # Its id is random, so that its marker leaves no way to test a guess at the text.
        entry = replace(entry, id=uuid.uuid4().hex)
        ledger.assume_absent(key_of(entry.id))
    elif row := ledger.row(key_of(entry.id)):
        if _is_resend(draft, prior := _swept(ledger, row), sent):
            if draft.is_fresh and draft.made_at is None:  # It is a later word than any value that waits.
                ledger.set_note(deletion_note(entry.id), {"erased_at": ledger.now})
            return None
        if holds_memory(prior) and may_be_turn(prior):
            return _correct(ledger, row, entry)
        old = ledger.live(row)
        if old and not draft.dated and decisions.is_record(old) and old.type == entry.type:
            entry = replace(entry, time=old.time)
        displace(ledger, row, entry.id)
    if head and entry.key is not None:
        entry = decisions.inherit(entry, head)
    return add_version(ledger, entry, family=family, sent=sent)


def _add(ledger: Ledger, draft: Draft, receipt: Receipt) -> Memory | None:
    if draft.made_at is not None and draft.made_at < _changed_at(ledger, draft.memory.id):
        return None  # It has been overtaken while it waited.
    draft = locate_entry(ledger, draft)
    entry, family = draft.memory, family_of(draft)
    before = ledger.live(ledger.head(family) or ledger.row(key_of(entry.id)))
    before = before if before and before.status == "current" else None
    stored = write_entry(ledger, draft, family)
    if stored and not stored.is_expired(ledger.now):
        replaced = before.text if before and before.text != stored.text else None
        receipt[entry.order] = AddResult(status="stored", id=stored.id, replaced=replaced)
    elif not stored and before and before.text == entry.text:
        receipt[entry.order] = AddResult(status="present", id=before.id)
    return stored


def _changed_at(ledger: Ledger, memory_id: str) -> float:
    """When the memory under an id was last written, hidden or deleted."""
    deleted_at: float = ledger.note(deletion_note(memory_id)).get("erased_at", EARLIEST)
    held = ledger.live(ledger.row(key_of(memory_id)))
    return max(deleted_at, held.written_at, held.retired_at or EARLIEST) if held else deleted_at


def _is_resend(draft: Draft, prior: Row, sent: int) -> bool:
    time, fields = draft.memory.time, load(prior.body)
    if prior.digest == sent:
        is_moved = draft.is_fresh and draft.dated and time != fields["time"]
        return not (is_moved and holds_memory(prior) and "status" not in fields)
    # With no digest left, an entry is known by its time, which superseding it may have moved on.
    return not prior.digest and draft.dated and not draft.is_fresh and time <= fields["time"]


def _correct(ledger: Ledger, row: Row, entry: Memory) -> Memory | None:
    """Gives a turn the text of an entry with its id. It stays a turn, which its session, rewind and TTL reach."""
    if (turn := decode(row.body)).text == entry.text:
        return None
    ends = turn.expires_at if entry.expires_at is None else entry.expires_at
    fields = {"metadata": entry.metadata, "expires_at": ends, **fields_of(entry.metadata)}
    return supersede(
        ledger, row, decisions.amended(turn, entry.text, fields, now=entry.written_at, order=entry.order)
    )


def _swept(ledger: Ledger, row: Row) -> Row:
    """An expired memory counts as the marker that a sweep would leave."""
    return marker_for(row) if is_expired(row, ledger.now) else row

"""Writes turns and entries to a ledger, as `decisions` says."""

from collections.abc import Sequence
from dataclasses import replace

from ..backends.stores.base import Row, State
from ..ingest.drafts import Draft
from ..model.digests import digest, key_of
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import EARLIEST
from . import decisions
from .codec import decode, dump
from .decisions import entry_digest, family_of, turn_digest
from .ledger import (
    SCOPE_NOTE,
    Ledger,
    deletion_note,
    marker_fields,
    marker_for,
    may_be_turn,
    session_key,
    session_note,
    trace_in,
)
from .receipt import Receipt
from .versions import add_version, new_place, supersede


def write(ledger: Ledger, scope: Scope, drafts: Sequence[Draft], receipt: Receipt | None = None) -> list[str]:
    """Stores what is new among `drafts`, and returns its ids."""
    sessions = {draft.memory.session_id for draft in drafts}
    ledger.prefetch(
        [SCOPE_NOTE, *map(session_note, sessions), *(key_of(draft.memory.id) for draft in drafts)],
        [family for family in map(family_of, drafts) if family is not None],
    )
    fences = {session_id: ledger.fence(session_id) for session_id in sessions}
    written, receipt = [], receipt or Receipt()
    receipt.arrive(drafts)
    for draft in decisions.admissible(drafts, lambda memory: fences[memory.session_id], ledger.now):
        if draft.memory.identity == "event":
            written.append(_write_turn(ledger, draft.memory))
        elif not _is_overtaken(ledger, draft):
            entry = locate_entry(ledger, draft)
            family = family_of(entry)
            head = None if family is None else ledger.head(family)
            before = ledger.live(head or ledger.row(key_of(entry.memory.id)))
            written.append(write_entry(ledger, entry, family))
            receipt.note(entry, written[-1], before, ledger.now)
    if any(written):
        name_scope(ledger, scope)
    return [memory.id for memory in written if memory]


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


def locate_turn(ledger: Ledger, turn: Memory) -> tuple[Memory, Row | None]:
    """The turn under the id that it is stored by, and the row that is there."""
    if ledger.row(key_of(turn.id)) is None:
        return turn, None
    name = turn.id
    for key in (key_of(turn.id), displaced(turn.id)):
        if row := ledger.row(key):
            name = decisions.turn_id(turn, [trace_in(row, ledger.now)])
            if name == turn.id:
                return turn, row
    return replace(turn, id=name), ledger.row(key_of(name))


def locate_entry(ledger: Ledger, draft: Draft) -> Draft:
    """The entry under the id that it is known by."""

    def is_known(draft: Draft) -> Row | None:
        family = family_of(draft) if draft.memory.key is None else None
        return ledger.row(key_of(draft.memory.id)) or (None if family is None else ledger.head(family))

    return decisions.named_by_content(draft, is_known)


def write_entry(ledger: Ledger, draft: Draft, family: int | None) -> Memory | None:
    """Stores an entry as the head of `family`, and returns it, unless it changes nothing."""
    head, row = None if family is None else ledger.head(family), None
    if decisions.is_anonymous(draft):
        if not (memory := decisions.said_anew(draft.memory, ledger.live(head), head.digest if head else 0)):
            return None
        draft = draft._replace(memory=memory)
        ledger.assume_absent(key_of(memory.id))
    elif row := ledger.row(key_of(draft.memory.id)):
        action = decisions.entry_action(draft, trace_in(row, ledger.now))
        if action == "skip":
            if draft.is_fresh and draft.made_at is None:  # It is a later word than any value that waits.
                ledger.set_note(deletion_note(draft.memory.id), {"erased_at": ledger.now})
            return None
        if action == "correct":
            memory = decisions.corrected(decode(row.body), draft.memory)
            return memory and supersede(ledger, row, memory, None)
        displace(ledger, row, draft.memory.id)
    memory = decisions.completed(draft, ledger.live(row), ledger.live(head))
    return add_version(ledger, memory, family=family, sent=entry_digest(draft.memory))


def _is_overtaken(ledger: Ledger, draft: Draft) -> bool:
    if draft.made_at is None:
        return False
    deleted_at = ledger.note(deletion_note(draft.memory.id)).get("erased_at", EARLIEST)
    return decisions.is_overtaken(draft, ledger.live(ledger.row(key_of(draft.memory.id))), deleted_at)


def _write_turn(ledger: Ledger, turn: Memory) -> Memory | None:
    turn, row = locate_turn(ledger, turn)
    if row is None:
        ledger.save(turn, new_place(turn, family=None, sent=turn_digest(turn.text)))
        return turn
    action = decisions.turn_action(turn, trace_in(row, ledger.now))
    if action == "edit":
        edited = decisions.edited(decode(row.body), turn)
        return add_version(ledger, edited, family=None, sent=turn_digest(turn.text))
    if action == "attach":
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

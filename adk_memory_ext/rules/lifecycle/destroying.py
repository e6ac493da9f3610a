"""Deleting, erasing, rewinding and sweeping. Each leaves markers, so that a resend brings nothing back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...backends.stores.base import Row, Selection, State
from ...values.digests import key_of
from ...values.memory import Memory
from ..ingest.events import Rewind, Transcript
from .codec import decode, dump, load
from .ledger import (
    SCOPE_NOTE,
    Ledger,
    holds_memory,
    is_expired,
    marker_fields,
    marker_for,
    pages,
    session_key,
    session_note,
)
from .writing import locate_turn

SUMMARY = "summary"
"""The `type` of a session's summary. It may repeat any of its turns, so it falls with any one of them."""


def delete(ledger: Ledger, memory_id: str) -> None:
    row = ledger.row(key_of(memory_id))
    if row and holds_memory(row):
        _destroy_with_history(ledger, [row])


def erase_user(ledger: Ledger) -> int:
    count = 0
    for page in pages(ledger.select):
        count += _erase(ledger, page)
        ledger.release()
    ledger.set_note(SCOPE_NOTE, {"erased_at": ledger.now})
    return count


def erase_session(ledger: Ledger, session_id: str) -> int:
    # A fact that another session also supports moves to that session first, and so stays.
    count = _retract(ledger, lambda session, _: session == session_id)
    rows = ledger.select(Selection(session=key_of(session_id), bodies_only=True))
    count += _erase(ledger, rows)
    _reinstate(ledger, rows)
    note = session_note(session_id)
    ledger.set_note(note, ledger.note(note) | {"erased_at": ledger.now})
    return count


def sweep(ledger: Ledger, limit: int) -> list[Row]:
    """Clears up to `limit` expired rows, and returns them."""
    rows = ledger.select(Selection(expired_by=ledger.now, limit=limit, bodies_only=True))
    for row in rows:
        ledger.put(marker_for(row))
    return rows


def rewind(ledger: Ledger, session_id: str | None, transcript: Transcript, rewound: Sequence[Memory]) -> None:
    """Destroys what a batch's rewinds take back: `rewound`, from the batch itself, and turns stored before."""
    session = session_key(session_id)
    victims = []
    ledger.prefetch([key_of(memory.id) for memory in rewound])
    for memory, row in [locate_turn(ledger, memory) for memory in rewound]:
        if row is None:
            ledger.put(Row(key_of(memory.id), State.GONE, dump(marker_fields(memory)), session))
        elif holds_memory(row) and (None in (session, row.session) or row.session == session):
            victims.append(row)
    note = ledger.note(session_note(session_id))
    applied = set(note.get("rewinds", ()))
    if rewinds := [each for each in transcript.rewinds if key_of(each.id) not in applied]:
        rows = ledger.select(Selection(session=session, bodies_only=True))
        turns = [
            (row, fields)
            for row in rows
            if row.state != State.NOTE and "identity" not in (fields := load(row.body))
        ]
        for each in rewinds:
            spared = {turn.id for turn in transcript.turns[each.spared :]}
            victims += [
                row for row, fields in _taken_back(turns, each, session) if fields["id"] not in spared
            ]
        targets = {key_of(each.invocation_id) for each in rewinds}
        applied |= {key_of(each.id) for each in rewinds}
        note |= {"rewinds": sorted(applied), "rewound": sorted({*note.get("rewound", ()), *targets})}
        ledger.set_note(session_note(session_id), note)
    _destroy_with_history(ledger, list({row.key: row for row in victims}.values()))


def _taken_back(
    turns: Sequence[tuple[Row, dict[str, Any]]], rewind: Rewind, session: int | None
) -> list[tuple[Row, dict[str, Any]]]:
    """The stored turns from the start of the rewind's invocation until the rewind. Markers help find that start."""
    target = key_of(rewind.invocation_id)
    starts = [
        ((fields["time"], fields.get("order", 0)), row.session)
        for row, fields in turns
        if fields.get("invocation_id") == rewind.invocation_id or fields.get("invocation") == target
    ]
    if rewind.since is not None and (session is not None or not starts):
        starts.append(((rewind.since, math.inf), session))
    if not starts:
        return []
    start, session = min(starts, key=lambda each: each[0])
    return [
        (row, fields)
        for row, fields in turns
        if row.state == State.CURRENT
        and row.session == session
        and start <= (fields["time"], fields.get("order", 0))
        and (fields["time"] <= rewind.until or fields.get("invocation_id") == rewind.invocation_id)
    ]


def _destroy_with_history(ledger: Ledger, rows: Sequence[Row]) -> None:
    turn_ids = set()
    for row in rows:
        memory = decode(row.body)
        for each in ledger.versions(row):
            if row.state == State.CURRENT or decode(each.body).version <= memory.version:
                ledger.put(marker_for(each))
        ledger.destroyed = True
        if memory.identity == "event":
            turn_ids.add(memory.id)
    if turn_ids:
        _retract(ledger, lambda _, name: name in turn_ids)


def _erase(ledger: Ledger, rows: Sequence[Row]) -> int:
    for row in rows:
        if holds_memory(row):
            ledger.put(marker_for(row, erased=True))
        elif row.digest:
            ledger.put(row._replace(digest=0))
    return _count(ledger, rows)


def _retract(ledger: Ledger, is_lost: Callable[[str | None, str], bool]) -> int:
    """Destroys what was derived from lost turns alone, and returns how many memories that was."""
    fallen = []
    for row in ledger.select(Selection(derived=True)):
        memory = decode(row.body)
        left = tuple(source for source in memory.evidence if not is_lost(*source))
        if left == memory.evidence:
            continue
        if left and memory.type != SUMMARY:
            ledger.save(replace(memory, evidence=left, session_id=left[0][0]), row)
        else:
            ledger.put(marker_for(row, erased=True))
            fallen.append(row)
    _reinstate(ledger, fallen)
    return _count(ledger, fallen)


def _reinstate(ledger: Ledger, fallen: Sequence[Row]) -> None:
    """Where a head fell but earlier versions did not, the latest of them takes its place."""
    for head in fallen:
        if head.state != State.CURRENT or head.family is None or not (rows := ledger.versions(head)):
            continue
        row = max(rows, key=lambda each: decode(each.body).version)
        lost, memory = decode(head.body), decode(row.body)
        if memory.status == "superseded":
            memory = replace(memory, status=lost.status, reason=lost.reason, retired_at=lost.retired_at)
        ledger.put(marker_for(row, erased=True))
        ledger.save(memory, row._replace(key=key_of(memory.id), state=State.CURRENT))


def _count(ledger: Ledger, rows: Sequence[Row]) -> int:
    return sum(row.state == State.CURRENT and not is_expired(row, ledger.now) for row in rows)

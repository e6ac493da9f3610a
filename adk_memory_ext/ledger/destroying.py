"""Deleting, erasing, rewinding and sweeping. Each leaves markers, so that a resend brings nothing back."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from ..backends.stores.base import Row, Selection, State
from ..ingest.events import Rewind, Transcript, Turn
from ..model.digests import key_of
from ..model.memory import Memory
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
from .versions import up_to
from .writing import locate_turn

SUMMARY = "summary"
"""The `type` of a session's summary. It may repeat any of its turns, so it falls with any one of them."""


def delete(ledger: Ledger, memory_id: str) -> None:
    if row := ledger.row(key_of(memory_id)):
        _destroy_with_history(ledger, [row])


def delete_all(ledger: Ledger, memory_ids: Sequence[str]) -> int:
    """Returns how many of the ids were live."""
    keys = [key_of(memory_id) for memory_id in memory_ids]
    ledger.prefetch(keys)
    rows = [row for key in keys if (row := ledger.row(key))]
    _destroy_with_history(ledger, rows)
    return _count(ledger, rows)


def destroy_version(ledger: Ledger, row: Row) -> None:
    """Destroys one version. An id's latest takes its others along, and a head gives way to an earlier value."""
    is_latest = row.key == key_of(decode(row.body).id)
    for each in ledger.versions(row) if is_latest else [row]:
        if row.key in (each.key, key_of(decode(each.body).id)):
            ledger.put(marker_for(each))
    ledger.destroyed = True
    _reinstate(ledger, [row])
    if decode(row.body).identity == "event":
        _retract(ledger, lambda _, name: key_of(name) == row.key)


def erase_user(ledger: Ledger) -> int:
    count = 0
    for page in pages(ledger.select):
        count += _erase(ledger, page)
        ledger.release()
    ledger.set_note(SCOPE_NOTE, {"erased_at": ledger.now})
    return count


def erase_session(ledger: Ledger, session_id: str) -> int:
    own = Selection(session=key_of(session_id), bodies_only=True)
    keys = {row.key for row in ledger.select(own)}
    # A fact that another session also supports moves to that session first, and so stays.
    count = _retract(ledger, lambda session, name: session == session_id or key_of(name) in keys)
    rows = ledger.select(own)
    count += _erase(ledger, rows)
    _reinstate(ledger, rows)
    note = session_note(session_id)
    ledger.set_note(note, ledger.note(note) | {"erased_at": ledger.now})
    return count


def sweep(ledger: Ledger, limit: int) -> list[Row]:
    """Clears up to `limit` expired rows, and returns them."""
    rows = ledger.select(Selection(expired_by=ledger.now, limit=limit, bodies_only=True))
    for row in rows:
        ledger.put(marker_for(row, expired=True))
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
        victims += _taken_back(rows, rewinds, transcript.turns, session)
        targets = {key_of(each.invocation_id) for each in rewinds}
        applied |= {key_of(each.id) for each in rewinds}
        note |= {"rewinds": sorted(applied), "rewound": sorted({*note.get("rewound", ()), *targets})}
        ledger.set_note(session_note(session_id), note)
    _destroy_with_history(ledger, list({row.key: row for row in victims}.values()))


class _StoredTurn(NamedTuple):
    """A turn or a marker."""

    place: tuple[float, float]
    invocation: int
    row: Row


_PLACE = attrgetter("place")


def _stored_turns(rows: Sequence[Row]) -> Iterator[_StoredTurn]:
    for row in rows:
        if row.state in (State.CURRENT, State.GONE) and "identity" not in (fields := load(row.body)):
            invocation = fields.get("invocation") or key_of(fields.get("invocation_id", ""))
            yield _StoredTurn((fields["time"], fields.get("order", 0)), invocation, row)


def _taken_back(
    rows: Sequence[Row], rewinds: Sequence[Rewind], batch: Sequence[Turn], session: int | None
) -> Iterator[Row]:
    """The stored turns from the start of each rewind's invocation until that rewind, but for those it spares."""
    sessions: dict[int | None, list[_StoredTurn]] = defaultdict(list)
    invocations: dict[int, list[_StoredTurn]] = defaultdict(list)
    for turn in sorted(_stored_turns(rows), key=_PLACE):
        sessions[turn.row.session].append(turn)
        invocations[turn.invocation].append(turn)
    positions = {key_of(turn.id): position for position, turn in enumerate(batch)}
    for each in rewinds:
        own = invocations[key_of(each.invocation_id)]
        starts = [(turn.place, turn.row.session) for turn in own[:1]]
        if each.since is not None and (session is not None or not starts):
            starts.append(((each.since, math.inf), session))
        if not starts:
            continue
        start, where = min(starts, key=lambda pair: pair[0])
        line = sessions[where]
        span = slice(
            bisect_left(line, start, key=_PLACE), bisect_right(line, (each.until, math.inf), key=_PLACE)
        )
        for turn in (*line[span], *own):
            if turn.row.session == where and positions.get(turn.row.key, -1) < each.spared:
                yield turn.row
        # So that many rewinds over the same stretch cost no more than one.
        line[span] = [turn for turn in line[span] if positions.get(turn.row.key, -1) >= each.spared]


def _destroy_with_history(ledger: Ledger, rows: Sequence[Row]) -> None:
    """A marker among `rows` may be a turn that expired, whose facts have outlived it until now."""
    turns = {row.key for row in rows if "identity" not in load(row.body)}
    for row in filter(holds_memory, rows):
        for each in up_to(ledger, row):
            ledger.put(marker_for(each))
        ledger.destroyed = True
    if turns:
        _retract(ledger, lambda _, name: key_of(name) in turns)


def _erase(ledger: Ledger, rows: Sequence[Row]) -> int:
    for row in rows:
        if holds_memory(row):
            ledger.put(marker_for(row, erased=True))
        elif row.digest:
            ledger.put(row._replace(digest=0))
    return _count(ledger, rows)


def without_sources(memory: Memory, is_lost: Callable[[str | None, str], bool]) -> Memory | None:
    """A memory without the lost turns among its evidence, or None if it falls with them."""
    left = tuple(source for source in memory.evidence if not is_lost(*source))
    if left == memory.evidence:
        return memory
    return replace(memory, evidence=left, session_id=left[0][0]) if left and memory.type != SUMMARY else None


def _retract(ledger: Ledger, is_lost: Callable[[str | None, str], bool]) -> int:
    """Destroys what was derived from lost turns alone, and returns how many memories that was."""
    fallen = []
    for row in ledger.select(Selection(derived=True)):
        memory = decode(row.body)
        left = without_sources(memory, is_lost)
        if left is memory:
            continue
        if left:
            ledger.save(left, row)
        else:
            ledger.put(marker_for(row, erased=True))
            ledger.destroyed = True
            fallen.append(row)
    _reinstate(ledger, fallen)
    return _count(ledger, fallen)


def _reinstate(ledger: Ledger, fallen: Sequence[Row]) -> None:
    """Where versions fell but earlier ones did not, the latest of these take over their ids, and the head's place."""
    lost_heads = {row.family: decode(row.body) for row in fallen if row.state == State.CURRENT}
    for family in {row.family for row in fallen if row.family is not None}:
        left = [(decode(row.body), row) for row in ledger.select(Selection(families=[family]))]
        for memory, row in sorted(left, key=lambda pair: -pair[0].version):
            place = row
            if not ((tenant := ledger.row(key_of(memory.id))) and holds_memory(tenant)):
                ledger.put(marker_for(row, erased=True))
                place = place._replace(key=key_of(memory.id))
            if place.key == key_of(memory.id) and (lost := lost_heads.pop(family, None)):
                place = place._replace(state=State.CURRENT)
                if memory.status == "superseded":
                    memory = replace(
                        memory, status=lost.status, reason=lost.reason, retired_at=lost.retired_at
                    )
            if place is not row:
                ledger.save(memory, place)


def _count(ledger: Ledger, rows: Sequence[Row]) -> int:
    return sum(row.state == State.CURRENT and not is_expired(row, ledger.now) for row in rows)

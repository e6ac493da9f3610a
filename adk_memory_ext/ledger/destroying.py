"""Deleting, erasing, rewinding and sweeping. Each leaves markers, so that a resend brings nothing back."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from ..backends.stores.base import Row, Selection, State
from ..ingest.events import Rewind, Transcript, Turn
from ..model.digests import key_of
from ..model.memory import Memory
from ..model.times import EARLIEST
from .codec import decode
from .decisions import (
    Trace,
    erasure_time,
    may_share_session,
    optional_key,
    rewind_span,
    was_remembered_in,
    with_sources_left,
    without_sources,
)
from .ledger import (
    SCOPE_NOTE,
    Ledger,
    deletion_note,
    holds_memory,
    is_expired,
    marker_for,
    may_be_turn,
    pages,
    session_key,
    session_note,
    trace_in,
)
from .versions import up_to
from .writing import bar


def delete(ledger: Ledger, memory_id: str) -> None:
    """Destroys a memory, its earlier versions and what came from it alone."""
    _destroy_with_history(ledger, _to_delete(ledger, [memory_id]))


def delete_exactly(ledger: Ledger, memory_ids: Sequence[str]) -> int:
    """Destroys every version of these ids and nothing else, and returns how many of them were held.

    What was derived from them stays, without them among its sources. A head gives way to an earlier value.
    """
    rows = _to_delete(ledger, memory_ids)
    held, turns = list(filter(holds_memory, rows)), {row.key for row in rows if may_be_turn(row)}
    _destroy_versions(ledger, held)
    for row in ledger.select(Selection(derived=True)) if turns else ():
        memory = decode(row.body)
        left = with_sources_left(memory, lambda _, name: key_of(name) in turns)
        if left is not memory:
            ledger.save(left, row)
    return sum(not is_expired(row, ledger.now) for row in held)


def destroy_version(ledger: Ledger, row: Row) -> None:
    """Destroys one version, and what came from it alone."""
    _destroy_versions(ledger, [row])
    if may_be_turn(row):
        _retract(ledger, lambda _, name: key_of(name) == row.key)


def _to_delete(ledger: Ledger, memory_ids: Sequence[str]) -> list[Row]:
    keys = {key_of(memory_id): memory_id for memory_id in memory_ids}
    ledger.prefetch(keys)
    for key, memory_id in keys.items():
        if not (held := ledger.live(ledger.row(key))) or held.type is not None:
            ledger.set_note(deletion_note(memory_id), {"erased_at": ledger.now})
    return [row for key in keys if (row := ledger.row(key))]


def _destroy_versions(ledger: Ledger, rows: Sequence[Row]) -> None:
    """An id's latest version takes its others along, and a head gives way to an earlier value."""
    keys, families = {row.key for row in rows}, {row.family for row in rows if row.family is not None}
    for row in (*rows, *(ledger.select(Selection(families=list(families))) if families else ())):
        if row.key in keys or key_of(decode(row.body).id) in keys:
            ledger.destroy(row)
    _reinstate(ledger, rows)


def erase_user(ledger: Ledger) -> int:
    """Destroys all that a scope holds, its owner's name included, and returns how many memories were live."""
    count, erased_at = 0, ledger.note(SCOPE_NOTE).get("erased_at", EARLIEST)
    for page in pages(ledger.select):
        count += _erase(ledger, page)
        erased_at = erasure_time(ledger.now, erased_at, _turns(page))
        ledger.release()
    ledger.set_note(SCOPE_NOTE, {"erased_at": max(erased_at, ledger.now)})
    return count


def erase_session(ledger: Ledger, session_id: str) -> int:
    """Destroys a session's memories and what was derived from them alone, and returns how many were live."""
    own = Selection(session=key_of(session_id), bodies_only=True)
    keys = {row.key for row in ledger.select(own)}
    # A fact that another session also supports moves to that session first, and so stays.
    count = _retract(ledger, lambda session, name: session == session_id or key_of(name) in keys)
    rows = ledger.select(own)
    count += _erase(ledger, rows)
    _reinstate(ledger, rows)
    note = ledger.note(session_note(session_id))
    note["erased_at"] = erasure_time(ledger.now, note.get("erased_at", EARLIEST), _turns(rows))
    ledger.set_note(session_note(session_id), note)
    return count


def sweep(ledger: Ledger, limit: int) -> list[Row]:
    """Clears up to `limit` expired rows, and returns them."""
    rows = ledger.select(Selection(expired_by=ledger.now, limit=limit, bodies_only=True))
    for row in rows:
        ledger.put(marker_for(row, expired=True))
    return rows


def rewind(ledger: Ledger, session_id: str | None, transcript: Transcript, rewound: Sequence[Memory]) -> None:
    """Destroys what a batch's rewinds take back: `rewound`, from the batch itself, and turns stored before.

    What `remember` stored in those invocations goes too, and gives way to the value that it replaced.
    """
    session = session_key(session_id)
    held = filter(holds_memory, bar(ledger, rewound))
    victims = [row for row in held if may_share_session(row.session, session)]
    note = ledger.note(session_note(session_id))
    applied = set(note.get("rewinds", ()))
    if rewinds := [each for each in transcript.rewinds if key_of(each.id) not in applied]:
        rows = ledger.select(Selection(session=session, bodies_only=True))
        taken = list(_taken_back(_turns(rows), rewinds, transcript.turns, optional_key(session_id)))
        keys = {turn.key for turn in taken}
        victims += [row for row in rows if row.key in keys]
        targets = {key_of(each.invocation_id) for each in rewinds}
        runs = {*targets, *(turn.invocation for turn in taken)}
        runs |= {key_of(run) for each in rewinds for run in each.runs}
        remembered = [row for row in rows if holds_memory(row) and was_remembered_in(decode(row.body), runs)]
        for row in remembered:  # Only these versions go, as a corrected fact shares its id with earlier ones.
            ledger.destroy(row)
        _reinstate(ledger, remembered)
        applied |= {key_of(each.id) for each in rewinds}
        note |= {"rewinds": sorted(applied), "rewound": sorted({*note.get("rewound", ()), *targets})}
        ledger.set_note(session_note(session_id), note)
    _destroy_with_history(ledger, list({row.key: row for row in victims}.values()))


def _turns(rows: Sequence[Row]) -> list[Trace]:
    """The turns among `rows`, and the markers that may be turns'."""
    traces = (trace_in(row) for row in rows if row.state in (State.CURRENT, State.GONE))
    return [each for each in traces if each.is_turn]


def _taken_back(
    stored: Sequence[Trace], rewinds: Sequence[Rewind], batch: Sequence[Turn], session: int
) -> Iterator[Trace]:
    """The stored turns in each rewind's span, but for those of the batch that it spares."""
    position = attrgetter("position")
    sessions: dict[int, list[Trace]] = defaultdict(list)
    invocations: dict[int, list[Trace]] = defaultdict(list)
    for turn in sorted(stored, key=position):
        sessions[turn.session].append(turn)
        invocations[turn.invocation].append(turn)
    numbers = {key_of(turn.id): number for number, turn in enumerate(batch)}
    for each in rewinds:
        own = invocations[invocation := key_of(each.invocation_id)]
        span = rewind_span(own, invocation, session, each.since, each.until)
        turns = sessions[span.session]
        inside = slice(
            bisect_left(turns, span.start, key=position), bisect_right(turns, span.end, key=position)
        )
        for turn in filter(span.covers, (*turns[inside], *own)):
            if numbers.get(turn.key, -1) < each.spared:
                yield turn
        # So that many rewinds over the same stretch cost no more than one.
        turns[inside] = [turn for turn in turns[inside] if numbers.get(turn.key, -1) >= each.spared]


def _destroy_with_history(ledger: Ledger, rows: Sequence[Row]) -> None:
    """A marker among `rows` may be a turn that expired, whose facts have outlived it until now."""
    turns = {row.key for row in rows if may_be_turn(row)}
    for row in filter(holds_memory, rows):
        for each in up_to(ledger, row):
            ledger.destroy(each)
    if turns:
        _retract(ledger, lambda _, name: key_of(name) in turns)


def _erase(ledger: Ledger, rows: Sequence[Row]) -> int:
    for row in rows:
        if holds_memory(row):
            ledger.destroy(row, erased=True)
        elif row.digest:
            ledger.put(row._replace(digest=0))
    return _count(ledger, rows)


def _retract(ledger: Ledger, is_lost: Callable[[str | None, str], bool]) -> int:
    """Destroys what was derived from lost turns alone, and returns how many memories that was."""
    destroyed = []
    for row in ledger.select(Selection(derived=True)):
        if (left := without_sources(memory := decode(row.body), is_lost)) is None:
            ledger.destroy(row, erased=True)
            destroyed.append(row)
        elif left is not memory:
            ledger.save(left, row)
    _reinstate(ledger, destroyed)
    return _count(ledger, destroyed)


def _reinstate(ledger: Ledger, destroyed: Sequence[Row]) -> None:
    """Where versions were destroyed and earlier ones remain, the latest of those take over their ids and the head."""
    lost_heads = {row.family: decode(row.body) for row in destroyed if row.state == State.CURRENT}
    for family in {row.family for row in destroyed if row.family is not None}:
        left = ledger.select(Selection(families=[family]))
        for row in sorted(left, key=lambda each: -decode(each.body).version):
            memory, place = decode(row.body), row
            if not ((holder := ledger.row(key_of(memory.id))) and holds_memory(holder)):
                ledger.put(marker_for(row, erased=True))
                place = place._replace(key=key_of(memory.id))
            if place.key == key_of(memory.id) and (lost := lost_heads.pop(family, None)):
                place = place._replace(state=State.CURRENT)
                if memory.status == "superseded":
                    reason = lost.reason and memory.reason  # The lost one's own words go with it.
                    memory = replace(memory, status=lost.status, reason=reason, retired_at=lost.retired_at)
            if place is not row:
                ledger.save(memory, place)


def _count(ledger: Ledger, rows: Sequence[Row]) -> int:
    return sum(row.state == State.CURRENT and not is_expired(row, ledger.now) for row in rows)

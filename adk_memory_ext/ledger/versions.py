"""How one version of a memory follows another, and how its history is read."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from ..backends.stores.base import Row, Selection, State
from ..index.reading import may_be_pinned
from ..ingest.entries import to_entry
from ..model.digests import digest, key_of
from ..model.errors import InvalidInputError, MemoryConflictError, MemoryNotFoundError
from ..model.memory import MARKED_AT, Mark, Memory
from ..model.results import Explanation, Version
from ..model.times import to_datetime
from .codec import decode
from .decisions import key_family, marked, without_sources
from .ledger import Ledger, holds_memory, is_expired, marker_for

Select = Callable[[Selection], list[Row]]


def own_family(first: Memory, second: Memory) -> int:
    """The family that a history without a key gets once it has a second version."""
    return digest("history", first.id, str(second.order))


def new_place(memory: Memory, *, family: int | None, sent: int) -> Row:
    return Row(key_of(memory.id), State.CURRENT, "", family=family, digest=sent)


def add_version(
    ledger: Ledger, memory: Memory, *, family: int | None, sent: int, reason: str | None = None
) -> Memory:
    """Makes `memory` current. It supersedes whatever had its id, and the head of `family`.

    `sent` is the digest by which a resend will be known. Returns the memory as stored.
    """
    key = key_of(memory.id)
    earlier = [row for row in (ledger.row(key), ledger.head(family)) if row]
    version = 0
    for row in {row.key: row for row in earlier if holds_memory(row)}.values():
        if is_expired(row, ledger.now):
            ledger.put(marker_for(row, expired=True))
            continue
        old = decode(row.body)
        if family is None:
            inherited = row.family if old.key is None and row.state == State.CURRENT else None
            family = own_family(old, memory) if inherited is None else inherited
        version = max(version, old.version)
        why = reason or ("new content" if row.key == key else "a new value for its key")
        retire(ledger, row, memory, family, why)
    if version:
        memory = replace(memory, version=max(memory.version, version + 1))
    ledger.save(memory, new_place(memory, family=family, sent=sent))
    return memory


def up_to(ledger: Ledger, row: Row) -> list[Row]:
    """A version and all those before it."""
    rows, version = ledger.versions(row), decode(row.body).version
    return [each for each in rows if row.state == State.CURRENT or decode(each.body).version <= version]


def retire(ledger: Ledger, row: Row, successor: Memory, family: int, reason: str) -> None:
    """Moves a version, with its own history, behind its successor. None of it may outlive the successor."""
    end = successor.expires_at
    outlives = end is not None and (row.expires_at is None or row.expires_at > end)
    for each in up_to(ledger, row) if outlives or row.family != family else [row]:
        old = decode(each.body)
        if old.status == "current":
            old = replace(old, status="superseded", reason=reason, retired_at=ledger.now)
        if end is not None and not old.is_expired(end):
            old = replace(old, expires_at=end)
        moved = each.key == key_of(successor.id)
        key = digest("version", old.id, str(old.version), str(old.order)) if moved else each.key
        ledger.save(old, each._replace(key=key, state=State.RETIRED, family=family))


def current_in(row: Row, if_version: int | None = None) -> Memory:
    if (memory := decode(row.body)).status != "current":
        raise MemoryNotFoundError(f"That memory is {memory.status}; name a current one, or add a new one")
    if if_version not in (None, memory.version):
        raise MemoryConflictError("That memory has changed since it was read; read it again")
    return memory


def supersede(ledger: Ledger, row: Row, memory: Memory, reason: str | None = None) -> Memory | None:
    """Replaces the text of `row`, unless that has changed. Its digest stays, so the old text may be resent."""
    if (latest := ledger.row(row.key)) is None or latest.body != row.body:
        return None
    family = row.family if memory.key is None else key_family(memory)
    return add_version(ledger, memory, family=family, sent=row.digest, reason=reason or "superseded")


def tombstone(ledger: Ledger, memory_id: str, reason: str) -> None:
    row = find_head(ledger.select, memory_id, ledger.now)
    memory = decode(row.body)
    if memory.status == "current":
        ledger.save(replace(memory, status="tombstoned", reason=reason, retired_at=ledger.now), row)


def set_mark(ledger: Ledger, memory_id: str, mark: Mark | None) -> Memory:
    """It makes no version, as nothing that was said has changed."""
    if mark not in (None, *get_args(Mark)):
        raise InvalidInputError('mark is unknown; pass "pinned", "excluded", or None to undo either')
    row = _find(ledger.select, memory_id, ledger.now)
    old = current_in(row)
    memory = marked(old, mark, to_datetime(ledger.now).isoformat(timespec="microseconds"))
    if mark == "pinned" and not may_be_pinned(memory):
        raise InvalidInputError(
            "Only the user's own turns and facts about them can be pinned; add a fact that says this, and pin that"
        )
    ledger.save(memory, row)
    if "excluded" in (old.mark, mark):
        _pass_on_exclusion(ledger, old, memory.metadata[MARKED_AT])
    return memory


def _pass_on_exclusion(ledger: Ledger, old: Memory, at: object) -> None:
    """A fact is excluded while all of the user's turns behind it are, unless it has a mark of its own.

    A mark that was passed on is known by its time, which is that of a turn's.
    """
    for row in ledger.select(Selection(derived=True)):
        fact = decode(row.body)
        names = [name for _, name in fact.evidence]
        if fact.type or old.id not in names:
            continue
        held = [turn for name in names if (turn := ledger.live(ledger.row(key_of(name))))]
        turns = [turn for turn in held if turn.role != "model"] or held
        times = [each.metadata.get(MARKED_AT, "") for each in (old, *held)]
        if not fact.mark or (fact.mark == "excluded" and fact.metadata.get(MARKED_AT) in times):
            mark = "excluded" if all(turn.mark == "excluded" for turn in turns) else None
            if mark or fact.mark:
                ledger.save(marked(fact, mark, at), row)


def find_head(select: Select, memory_id: str, now: float) -> Row:
    """The latest version of the history that this id is part of."""
    row = _find(select, memory_id, now)
    if row.state == State.CURRENT or row.family is None:
        return row
    heads = select(Selection(families=[row.family], state=State.CURRENT))
    return heads[0] if heads else row


def explain(select: Select, memory_id: str, now: float) -> Explanation:
    row = _find(select, memory_id, now)
    memory = decode(row.body)
    rows = [row] if row.family is None else select(Selection(families=[row.family], bodies_only=True))
    history = sorted(_unexpired(rows, now), key=lambda each: (each.version, each.order))
    source_ids = [name for _, name in memory.evidence] or ([memory.id] if memory.identity == "event" else [])
    sources = _unexpired(select(Selection(keys=[key_of(name) for name in source_ids], bodies_only=True)), now)
    earlier = [each for each in history if each.version < memory.version and each.id != memory.id]
    derived = select(Selection(derived=True, bodies_only=True)) if memory.identity == "event" else []
    facts = [
        each
        for each in _unexpired(derived, now)
        if not without_sources(each, lambda _, name: name == memory.id)
    ]
    return Explanation(
        memory=to_entry(memory),
        status=memory.status,
        expires_at=None if memory.expires_at is None else to_datetime(memory.expires_at),
        versions=tuple(map(_version_of, history)),
        source_ids=tuple(source_ids),
        sources=tuple(map(to_entry, sorted(sources, key=lambda each: (each.time, each.order)))),
        dependents=tuple(map(to_entry, {each.id: each for each in (*earlier, *facts)}.values())),
    )


def _version_of(memory: Memory) -> Version:
    return Version(
        number=memory.version,
        memory=to_entry(memory),
        status=memory.status,
        written_at=to_datetime(memory.written_at),
        retired_at=None if memory.retired_at is None else to_datetime(memory.retired_at),
        reason=memory.reason,
    )


def _find(select: Select, memory_id: str, now: float) -> Row:
    for row in select(Selection(keys=[key_of(memory_id)])):
        if holds_memory(row) and not is_expired(row, now):
            return row
    raise MemoryNotFoundError(
        "This user has no memory with that memory_id; take one from a search or a listing"
    )


def _unexpired(rows: list[Row], now: float) -> list[Memory]:
    return [decode(row.body) for row in rows if holds_memory(row) and not is_expired(row, now)]

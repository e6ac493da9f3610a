"""One scope's open transaction, in terms of memories, markers and notes. The other rules work through it."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from ..backends.stores.base import Row, Selection, State, Transaction
from ..model.digests import digest, key_of
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import EARLIEST
from .codec import decode, dump, encode, load
from .decisions import Fence, Trace, optional_key

SCOPE_NOTE = digest("note", "scope")
"""Holds the scope's `app_name`, `user_id` and `shared` until it is erased, and from then `erased_at`."""

_BEFORE_ALL_KEYS = -(2**63)


def owner_in(note: dict[str, Any]) -> Scope | None:
    """Whom a scope's note names."""
    return Scope(note["app_name"], note["user_id"], note["shared"]) if "user_id" in note else None


def session_note(session_id: str | None) -> int:
    """Holds a session's `erased_at`, the digests of its applied `rewinds`, and of the invocations `rewound`."""
    return digest("note", "session", session_id or "")


def deletion_note(memory_id: str) -> int:
    """Holds as `erased_at` when an id was deleted or its record said again, which ends any write of it that waits."""
    return digest("note", "deletion", memory_id)


def session_key(session_id: str | None) -> int | None:
    return None if session_id is None else key_of(session_id)


def holds_memory(row: Row) -> bool:
    return row.state in (State.CURRENT, State.RETIRED)


def is_expired(row: Row, now: float) -> bool:
    return row.expires_at is not None and row.expires_at <= now


def pages(
    select: Callable[[Selection], list[Row]], *, bodies_only: bool = True, size: int = 500
) -> Iterator[list[Row]]:
    """Every row of a scope, a page at a time."""
    after = _BEFORE_ALL_KEYS
    while page := select(Selection(after_key=after, limit=size, bodies_only=bodies_only)):
        yield page
        after = page[-1].key


def marker_fields(memory: Memory) -> dict[str, Any]:
    """What outlives a memory: its position among the others, and nothing of what it said."""
    fields: dict[str, Any] = {"time": memory.time, "order": memory.order}
    if memory.invocation_id:
        fields["invocation"] = key_of(memory.invocation_id)
    return fields


def marker_for(row: Row, *, erased: bool = False, expired: bool = False) -> Row:
    """What takes a memory's place. Erasure leaves no digest of its content at all."""
    memory = decode(row.body)
    # Only the caller's own id can be used again, for new content, which the digest tells from a resend.
    kept_digest = row.digest if memory.identity == "id" and not erased else 0
    fields = marker_fields(memory) | ({"expired": True} if expired else {})
    return Row(row.key, State.GONE, dump(fields), row.session, digest=kept_digest)


def may_be_turn(row: Row) -> bool:
    return trace_in(row).is_turn


def trace_in(row: Row) -> Trace:
    # A turn's body leaves out `identity`, which has its default. So does any marker's, but a turn's has no digest.
    fields = load(row.body)
    is_turn = "identity" not in fields and not (row.state == State.GONE and row.digest)
    invocation = fields.get("invocation") or optional_key(fields.get("invocation_id"))
    return Trace(
        row.key, is_turn, row.session or 0, fields.get("time", EARLIEST), fields.get("order", 0), invocation
    )


class Ledger:
    """Reads are remembered and writes are held back, so that a batch costs a few statements.

    A memory's latest version sits under the key of its id. All its versions share a `family`,
    which has at most one row in the state `CURRENT`: its head.

    Attributes:
        changed: Whether anything was put.
        unindexed: Whether a row may have lost the features that it had.
        destroyed: Whether text was destroyed that must now be scrubbed from the store's files.
    """

    def __init__(self, transaction: Transaction, now: float, analyse: Callable[[Memory], bytes]) -> None:
        self.now = now
        self.changed = self.unindexed = self.destroyed = False
        self._transaction = transaction
        self._analyse = analyse
        self._rows: dict[int, Row | None] = {}
        self._heads: dict[int, int | None] = {}
        self._pending: dict[int, Row] = {}

    def prefetch(self, keys: Collection[int] = (), families: Collection[int] = ()) -> None:
        if keys := [key for key in keys if key not in self._rows]:
            self._rows |= dict.fromkeys(keys)
            self._rows |= {row.key: row for row in self._transaction.select(Selection(keys=keys))}
        if families := [family for family in families if family not in self._heads]:
            self._heads |= dict.fromkeys(families)
            for row in self.select(Selection(families=families, state=State.CURRENT)):
                self._remember(row)

    def assume_absent(self, key: int) -> None:
        """Saves the read of a key that was just made at random."""
        self._rows[key] = None

    def row(self, key: int) -> Row | None:
        if key not in self._rows:
            self.prefetch([key])
        return self._rows[key]

    def head(self, family: int | None) -> Row | None:
        if family is None:
            return None
        self.prefetch(families=[family])
        key = self._heads[family]
        row = None if key is None else self.row(key)
        return row if row and row.family == family and row.state == State.CURRENT else None

    def live(self, row: Row | None) -> Memory | None:
        """The memory in a row, if it is the latest version and has not expired."""
        is_live = row and row.state == State.CURRENT and not is_expired(row, self.now)
        return decode(row.body) if row and is_live else None

    def select(self, selection: Selection) -> list[Row]:
        self.flush()
        return self._transaction.select(selection)

    def versions(self, row: Row) -> list[Row]:
        """Every row of the history that `row` is part of."""
        return [row] if row.family is None else self.select(Selection(families=[row.family]))

    def note(self, key: int) -> dict[str, Any]:
        row = self.row(key)
        return load(row.body) if row else {}

    def set_note(self, key: int, values: dict[str, Any]) -> None:
        if values != self.note(key):
            self.put(Row(key, State.NOTE, dump(values)))

    def fence(self, session_id: str | None) -> Fence:
        scope, session = self.note(SCOPE_NOTE), self.note(session_note(session_id))
        erased_at = max(scope.get("erased_at", EARLIEST), session.get("erased_at", EARLIEST))
        return Fence(erased_at, set(session.get("rewound", ())))

    def save(self, memory: Memory, place: Row) -> None:
        """Puts a memory with the key, state, family, digest and vector of `place`."""
        findable = place.state == State.CURRENT and memory.status == "current"
        features, vector = (self._analyse(memory), place.vector) if findable else (None, None)
        facts = session_key(memory.session_id), place.family, bool(memory.evidence), memory.expires_at
        self.put(Row(place.key, place.state, encode(memory), *facts, place.digest, features, vector))

    def destroy(self, row: Row, *, erased: bool = False) -> None:
        """Leaves a marker in a memory's place, and has its text scrubbed."""
        self.put(marker_for(row, erased=erased))
        self.destroyed = True

    def put(self, row: Row) -> None:
        if row.state != State.NOTE and not self.unindexed:
            old = self._rows.get(row.key)
            self.unindexed = old.features not in (None, row.features) if old else row.key not in self._rows
        self._pending[row.key] = row
        self._remember(row)
        self.changed = True

    def flush(self) -> None:
        if self._pending:
            self._transaction.put(list(self._pending.values()))
            self._pending.clear()

    def release(self) -> None:
        """Flushes and forgets, so that a long transaction runs in bounded memory."""
        self.flush()
        self._rows.clear()
        self._heads.clear()

    def _remember(self, row: Row) -> None:
        self._rows[row.key] = row
        if row.family is not None and row.state == State.CURRENT:
            self._heads[row.family] = row.key

"""The store seam: rows by scope, atomic commits, and "what changed since"."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

VECTOR_TAG_BYTES = 4
"""A stored vector begins with this many bytes that name its model. The rest is little-endian float16."""


class State(IntEnum):
    CURRENT = 0
    """The latest version of a memory."""
    RETIRED = 1
    """An earlier version."""
    GONE = 2
    """A marker, with no text, where a memory was destroyed."""
    NOTE = 3
    """The core's own bookkeeping."""


class Row(NamedTuple):
    """What a store keeps under one key. Integers are signed and 64 bits wide. `body` is JSON text.

    A note's `vector` may be any bytes, up to a few megabytes.
    """

    key: int
    state: int
    body: str
    session: int | None = None
    family: int | None = None
    derived: bool = False
    expires_at: float | None = None
    digest: int = 0
    features: bytes | None = None
    vector: bytes | None = None


Change = tuple[int, int, bytes | None, bytes | None]
"""A row's revision, key, features and vector. A row with no features is not to be found."""

RECENT_CHANGES = 64
"""How many of a scope's latest changes `Store.load` always gives, by which a reader later notices a restore."""

SCAN_ROWS = 1_000
"""The size of a batch of `Store.scan`. Larger ones are no quicker."""


class Census(NamedTuple):
    """One scope in brief: the body of a note, its unexpired rows with features, and when the last of them was put."""

    note: str
    findable: int
    written_at: float | None


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The rows of a scope that meet every condition given. `keys` and `families` are never both given.

    Attributes:
        derived: Only rows marked `derived`.
        expired_by: Only rows whose `expires_at` is at or before this time.
        after_key: Only rows with a greater key, in order of key. With `limit`, this pages through a scope.
        bodies_only: The caller will not read `features` or `vector`, so the store may leave them out.
    """

    keys: Collection[int] | None = None
    session: int | None = None
    families: Collection[int] | None = None
    state: State | None = None
    derived: bool = False
    expired_by: float | None = None
    after_key: int | None = None
    limit: int | None = None
    bodies_only: bool = False


class Transaction(ABC):
    """Sole write access to one scope. Reads see the transaction's own writes."""

    @abstractmethod
    def select(self, selection: Selection) -> list[Row]:
        """As `Store.select`, for this scope."""

    @abstractmethod
    def put(self, rows: Sequence[Row]) -> None:
        """Inserts or replaces rows with distinct keys. Each gets the scope's highest revision yet."""

    def put_quietly(self, rows: Sequence[Row]) -> None:
        """Replaces rows whose features alone have changed. They may keep their revisions, and so not be reported."""
        self.put(rows)

    def settings(self) -> dict[str, str] | None:
        """The store's settings, if they can be had with no further round trip."""
        return None


class Store(ABC):
    """Holds the truth and decides nothing.

    `scope` is 32 hex digits. Methods block, are called from many threads, and raise `BackendError`
    or `ConfigurationError`. A constructor opens nothing, and a store can be copied and pickled.
    Rows are replaced but never removed, so that every change can be reported. Methods that are not
    abstract have a working default, which a store may improve on.

    Attributes:
        wait_seconds: How long one call to a service may wait for this store, queueing included.
    """

    wait_seconds: float = math.inf

    @abstractmethod
    def transaction(self, scope: str) -> AbstractContextManager[Transaction]:
        """Commits durably when the block ends, or not at all if it raises."""

    @abstractmethod
    def select(self, scope: str, selection: Selection) -> list[Row]:
        """The committed rows that a selection names, in any order unless it has `after_key`."""

    @abstractmethod
    def digests(self, scope: str, session: int) -> dict[int, int]:
        """The digest of each row of a session, by key."""

    @abstractmethod
    def changes(self, scope: str, since: int, *, vectors: bool, limit: int | None = None) -> list[Change]:
        """The rows other than notes with a revision above `since`, in order of revision."""

    @abstractmethod
    def scopes(self) -> list[str]:
        """Every scope that has been written to."""

    @abstractmethod
    def settings(self) -> dict[str, str]:
        """The values that hold for the whole store."""

    @abstractmethod
    def set_setting(self, name: str, value: str, *, replace: bool) -> None:
        """Without `replace`, a value that is already there stays."""

    def poll(
        self, scope: str, since: int, *, seen: int, vectors: bool, limit: int | None = None
    ) -> tuple[list[Change], dict[str, str]]:
        """`changes` and `settings` together. Features and vectors up to the revision `seen` may be left out."""
        return self.changes(scope, since, vectors=vectors, limit=limit), self.settings()

    def load(self, scope: str, since: int, *, vectors: bool, limit: int | None) -> Iterator[list[Change]]:
        """Pages of `changes`. Those with no features may be left out, but for the last `RECENT_CHANGES`."""
        while changes := self.changes(scope, since, vectors=vectors, limit=limit):
            yield changes
            if len(changes) != limit:
                return
            since, *_ = changes[-1]

    def scan(self, scope: str, consume: Callable[[list[str]], None]) -> None:
        """Gives `consume` the body of each `CURRENT` row once, in batches and in any order."""
        after = -(2**63)
        while rows := self.select(
            scope, Selection(state=State.CURRENT, after_key=after, limit=SCAN_ROWS, bodies_only=True)
        ):
            consume([row.body for row in rows])
            after = rows[-1].key

    def census(self, note: int, now: float) -> list[Census]:
        """Sums up every scope that has a row under the key `note`."""
        found = []
        for scope in self.scopes():
            for row in self.select(scope, Selection(keys=[note])):
                keys = {key for _, key, features, _ in self.changes(scope, 0, vectors=False) if features}
                expired = self.select(scope, Selection(expired_by=now, bodies_only=True))
                found.append(Census(row.body, len(keys - {each.key for each in expired}), None))
        return found

    def scrub(self) -> None:  # noqa: B027
        """Removes what is left of replaced rows from the store's files, as far as the engine allows."""

    def close(self) -> None:  # noqa: B027
        """Releases connections. A later call opens new ones."""

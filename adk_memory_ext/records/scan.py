"""The two ways to read all of a user's records: from a store's rows, or from any service's listing."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from google.adk.memory.memory_entry import MemoryEntry
from pydantic_core import from_json

from ..backends.stores.base import Selection, State
from ..ledger.codec import load
from ..ledger.database import Database
from ..model.filter import MemoryFilter
from ..model.scope import Scope, SharedScope
from ..model.times import parse_moment
from .fields import Json
from .tally import StoredRecord

if TYPE_CHECKING:
    from ..service.base import ExtendedMemoryService

Consumer = Callable[[Sequence[StoredRecord]], None]

_PAGE = 1_000  # Rows. Larger pages are no quicker, and take more memory.
_BEFORE_ALL_KEYS = -(2**63)


async def scan_store(database: Database, scope: Scope, type: str | None, consume: Consumer) -> None:
    """Gives `consume` the live records of one type, or of all, in batches and in no order.

    It needs no search index, and builds no `Memory`, which would take most of the time.
    """
    now = database.now()

    def read_page(after: int) -> int | None:
        selection = Selection(state=State.CURRENT, after_key=after, limit=_PAGE, bodies_only=True)
        rows = database.store.select(scope.key, selection)
        typed = [_fields(row.body) for row in rows if '"type"' in row.body]
        consume(
            [
                StoredRecord(
                    each["time"], each.get("order", 0), each["id"], name, _value(each.get("metadata"))
                )
                for each in typed
                if (name := each.get("type"))
                and type in (None, name)
                and "status" not in each
                and each.get("expires_at", math.inf) > now
            ]
        )
        return rows[-1].key if rows else None

    after: int | None = _BEFORE_ALL_KEYS
    while after is not None:
        after = await database.read(scope.key, read_page, after)


async def scan_listing(
    service: "ExtendedMemoryService",
    app_name: str,
    user_id: str | SharedScope,
    type: str | None,
    consume: Consumer,
) -> None:
    """As `scan_store`, in one batch."""
    entries = await service.list_memories(app_name=app_name, user_id=user_id, filter=MemoryFilter(type=type))
    typed = [entry for entry in entries if entry.custom_metadata.get("type")]
    consume([record_of(entry, -position) for position, entry in enumerate(typed)])


def record_of(entry: MemoryEntry, order: int) -> StoredRecord:
    time, metadata = parse_moment("timestamp", entry.timestamp or 0), entry.custom_metadata
    return StoredRecord(time, order, entry.id or "", metadata["type"], _value(metadata))


def _fields(body: str) -> Any:
    """As `load`, in half the time. Only that reads a lone surrogate, and names a damaged row."""
    try:
        return from_json(body)
    except ValueError:
        return load(body)


def _value(metadata: Json | None) -> Json | None:
    try:
        value = from_json(metadata["value"])  # type: ignore[index]
    except (LookupError, TypeError, ValueError):
        return None
    return value if isinstance(value, dict) else None

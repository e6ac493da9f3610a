"""`MemoryService` over each store that ships."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal, TypeVar, Unpack

from ..backends.stores.adk_file import AdkFile
from ..backends.stores.memory import InMemoryStore
from ..backends.stores.postgres import PostgresStore
from ..backends.stores.postgres_pool import DEFAULT_MAX_CONNECTIONS, DEFAULT_SCHEMA
from ..backends.stores.sqlite import SqliteStore, split_location
from ..backends.vector_stores.pgvector import PgVectorStore
from ..ledger.ledger import Ledger
from ..model.errors import ConfigurationError
from ..model.scope import Scope
from ..runtime.process import in_thread
from ..runtime.timeouts import DEFAULT_TIMEOUT
from .adoption import Adoption
from .core import MemoryService
from .options import Options

T = TypeVar("T")


class InMemoryMemoryService(MemoryService):
    """Memory that lasts until the process ends. It takes `MemoryService`'s options."""

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(InMemoryStore(), **options)


class SqliteMemoryService(MemoryService):
    """Memory in one SQLite file, which may be one that ADK's class of this name wrote.

    It takes `MemoryService`'s options too.

    Args:
        db_path: A path, a `sqlite:///` URL or ":memory:".
        timeout: How long a call waits for another writer.
        fts: ADK's option, accepted so that only the import changes. Search here needs no FTS5.
        max_event_bytes: ADK's option, likewise. Long events are stored and searched whole.
    """

    def __init__(
        self,
        db_path: str | os.PathLike[str],
        *,
        timeout: timedelta = timedelta(seconds=30),
        fts: Literal["auto", "on", "off"] = "auto",
        max_event_bytes: int = 262_144,
        **options: Unpack[Options],
    ) -> None:
        if fts not in ("auto", "on", "off"):
            raise ConfigurationError('fts is unknown; pass "auto", "on" or "off", or leave it out')
        if not isinstance(max_event_bytes, int) or max_event_bytes <= 0:
            raise ConfigurationError(
                "max_event_bytes is not a positive whole number; pass one, or leave it out"
            )
        path, query = split_location(db_path)
        file = None if path == ":memory:" or "mode=memory" in query else SqliteStore(db_path, timeout=timeout)
        super().__init__(file or InMemoryStore(), **options)
        self._adoption = file and Adoption(AdkFile(file), self._database, self._writer)

    async def _open(self, *, check_model: bool) -> None:
        await super()._open(check_model=check_model)
        if self._adoption:
            await self._adoption.take_in()

    async def _remove(self, scope: Scope, rule: Callable[[Ledger], T]) -> T:
        result = await super()._remove(scope, rule)
        if self._adoption:
            await in_thread(self._adoption.destroy_originals, scope)
        return result


class PostgresMemoryService(MemoryService):
    """Memory in PostgreSQL, for many replicas. It takes `MemoryService`'s options too.

    `vector_store="pgvector"` searches vectors in the same database and schema.

    Args:
        dsn: A URL as given to ADK's session service, or libpq's `key=value` pairs.
        schema: Where the tables are. It is created if it is missing.
        max_connections: For each process, and as many again for pgvector.
        timeout: How long a call waits for a connection, for the same user's other writer, or for an answer.
    """

    def __init__(
        self,
        dsn: str,
        *,
        schema: str = DEFAULT_SCHEMA,
        max_connections: int = DEFAULT_MAX_CONNECTIONS,
        timeout: timedelta = DEFAULT_TIMEOUT,
        **options: Unpack[Options],
    ) -> None:
        server: dict[str, Any] = {"schema": schema, "max_connections": max_connections, "timeout": timeout}
        if options.get("vector_store") == "pgvector":
            options["vector_store"] = PgVectorStore(dsn, **server)
        super().__init__(PostgresStore(dsn, **server), **options)

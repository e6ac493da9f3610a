"""`MemoryService` over each store that ships."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal, TypeVar, Unpack

from ..backends.stores.memory import InMemoryStore
from ..backends.stores.postgres import PostgresStore
from ..backends.stores.postgres_pool import DEFAULT_MAX_CONNECTIONS, DEFAULT_SCHEMA
from ..backends.stores.sqlite import SQLITE_TIMEOUT, SqliteStore, split_location
from ..backends.vector_stores.pgvector import PgVectorStore
from ..ledger.ledger import Ledger
from ..model.checks import check_positive
from ..model.errors import ConfigurationError
from ..model.scope import Scope
from ..options import Options
from ..runtime.timeouts import DEFAULT_TIMEOUT
from .adoption import Adoption
from .core import MemoryService

T = TypeVar("T")


class InMemoryMemoryService(MemoryService):
    """Memory that lasts until the process ends. It takes `MemoryService`'s options.

    It may be shared by threads and event loops. A copy or a forked child has its own memories from then on.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(InMemoryStore(), **options)


class SqliteMemoryService(MemoryService):
    """Memory in one SQLite file, which may be one that ADK's class of this name wrote.

    A write is on disk when it returns, and any number of processes on one machine may share the file.
    What is deleted or erased has left the file and its log when the call returns. It takes `MemoryService`'s
    options too.

    Args:
        db_path: A path, a `sqlite:///` URL or ":memory:".
        timeout: How long a call waits in all, in the queue or for another writer.
        fts: ADK's option, accepted so that only the import changes. Search here needs no FTS5.
        max_event_bytes: ADK's option, likewise. Long events are stored and searched whole.
    """

    def __init__(
        self,
        db_path: str | os.PathLike[str],
        *,
        timeout: timedelta = SQLITE_TIMEOUT,
        fts: Literal["auto", "on", "off"] = "auto",
        max_event_bytes: int = 262_144,
        **options: Unpack[Options],
    ) -> None:
        if fts not in ("auto", "on", "off"):
            raise ConfigurationError('fts is unknown; pass "auto", "on" or "off", or leave it out')
        check_positive("max_event_bytes", max_event_bytes)
        path, query = split_location(db_path)
        file = None if path == ":memory:" or "mode=memory" in query else SqliteStore(db_path, timeout=timeout)
        super().__init__(file or InMemoryStore(), **options)
        self._adoption = file and Adoption(file.adk_file, self._database, self._intake, self._writer)

    async def _open(self, *, check_model: bool) -> None:
        await super()._open(check_model=check_model)
        if self._adoption:
            await self._adoption.take_in()

    async def _remove(self, scope: Scope, rule: Callable[[Ledger], T]) -> T:
        result = await super()._remove(scope, rule)
        if self._adoption:
            await self._database.run_serialized(scope.key, self._adoption.destroy_originals, scope)
        return result


class PostgresMemoryService(MemoryService):
    """Memory in PostgreSQL, for many replicas. It takes `MemoryService`'s options too.

    A write is durable when it returns, and shows in every replica's next call. Users share no lock. Once
    a call has found the server down, later ones fail at once until it is back.

    `vector_store="pgvector"` searches vectors in the same database and schema.

    Args:
        dsn: A URL as given to ADK's session service, or libpq's `key=value` pairs.
        schema: Where the tables are. It is created if it is missing.
        max_connections: For each process, and as many again for pgvector.
        timeout: How long a call waits in all: in the queue, for a connection, for a lock or for an answer.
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

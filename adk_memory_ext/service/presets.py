"""`MemoryService` over each store that ships."""

import logging
import os
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypeVar, Unpack

from google.adk.events.event import Event
from google.genai import types
from more_itertools import map_reduce
from pydantic import ValidationError

from ..backends.stores.adk_file import AdkFile, AdkRow
from ..backends.stores.base import State
from ..backends.stores.memory import InMemoryStore
from ..backends.stores.postgres import PostgresStore
from ..backends.stores.postgres_pool import DEFAULT_MAX_CONNECTIONS, DEFAULT_SCHEMA
from ..backends.stores.sqlite import SQLITE_TIMEOUT, SqliteStore, split_location
from ..backends.vector_stores.pgvector import PgVectorStore
from ..ingest.drafts import draft_turns, turn_fields
from ..ingest.events import read_events
from ..ledger.ledger import Ledger
from ..ledger.writing import locate_turn
from ..model.checks import check_positive
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.scope import Scope
from ..options import Options
from ..runtime.timeouts import DEFAULT_TIMEOUT
from .core import MemoryService

logger = logging.getLogger(__name__)

T = TypeVar("T")

_CURSOR = "adk_rows_taken"
_PAGE = 2_000  # How many of ADK's rows are copied between two moves of the cursor.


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
        self._adk_file = file and file.adk_file

    async def _open(self, *, check_model: bool) -> None:
        """Also copies the rows that ADK's class has added since the last time."""
        await super()._open(check_model=check_model)
        if not (file := self._adk_file):
            return
        database = self._database
        taken = int((await database.read("", self.store.settings)).get(_CURSOR, 0))
        while rows := await database.read("", file.rows_after, taken, _PAGE):
            sessions = map_reduce(rows, lambda row: (row.app_name, row.user_id, row.session_id), _event)
            for (app_name, user_id, session_id), events in sessions.items():
                try:
                    scope = Scope(app_name, user_id)
                    await self._store(scope, self._intake.of_events(scope.key, events, session_id, None))
                except InvalidInputError as error:
                    logger.warning("Some of ADK's rows stay where they are, and will not be found: %s", error)
            taken = rows[-1].id
            await database.run_serialized(
                "", partial(self.store.set_setting, _CURSOR, str(taken), replace=True)
            )

    async def _remove(self, scope: Scope, rule: Callable[[Ledger], T]) -> T:
        """Also destroys those of ADK's rows whose copies are gone."""
        result = await super()._remove(scope, rule)
        if self._adk_file and not scope.shared:
            await self._database.run_serialized(scope.key, self._destroy_originals, self._adk_file, scope)
        return result

    def _destroy_originals(self, file: AdkFile, scope: Scope) -> None:
        if not (rows := file.rows_of(scope.app_name, scope.user_id)):
            return
        with self._database.edit(scope.key) as ledger:
            gone = [row.id for row in rows if _is_gone(ledger, row)]
        if gone:
            file.destroy(gone)
            file.compact()
            self.store.scrub()


def _is_gone(ledger: Ledger, row: AdkRow) -> bool:
    fields = turn_fields(row.session_id, None, now=ledger.now)
    drafts = draft_turns(read_events([_event(row)]).turns, fields, now=ledger.now)
    copy = locate_turn(ledger, drafts[0].memory)[1] if drafts else None
    return copy.state == State.GONE if copy else ledger.fence(row.session_id).erased_at >= row.timestamp


def _event(row: AdkRow) -> Event:
    try:
        content = types.Content.model_validate_json(row.content_json)
    except ValidationError:
        content = types.Content(parts=[types.Part(text=row.search_text)])
    return Event(id=row.event_id, author=row.author or "user", timestamp=row.timestamp, content=content)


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

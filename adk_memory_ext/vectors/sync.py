"""Keeps each scope's vectors in step with its rows, after they are committed.

The pending work is the store's own list of changes, and a cursor in the scope records how far it is done. So
work that fails, or that another process left, is picked up by whoever comes next. It runs in the background,
once for a scope however many callers wait for it.
"""

import asyncio
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ..backends.vector_stores.base import Floats, Match, VectorStore
from ..ledger.database import Database
from ..ledger.ledger import pages
from ..model.errors import BackendError
from ..runtime.background import Loop, SharedRuns
from ..runtime.process import PerProcess
from .catch_up import PAGE, CatchUp, Cursor, lacking
from .embedding import WAIT_SECONDS, EmbedderError, Embedding, QuotaError
from .external import ExternalVectors

logger = logging.getLogger(__name__)


@dataclass
class _Work:
    """What is under way in this process. It is changed on the background loop alone, but for `close`."""

    runs: SharedRuns[int] = field(default_factory=SharedRuns)
    over_quota: dict[str, Loop] = field(default_factory=dict)
    resuming: asyncio.Task[None] | None = None
    is_closed: bool = False


class VectorSync:
    """Its async methods may be awaited on any event loop. Scopes are given by key."""

    def __init__(self, database: Database, embedding: Embedding, vector_store: VectorStore | None) -> None:
        self.embedding = embedding
        self.vector_store = vector_store
        self._external = ExternalVectors(vector_store, database) if vector_store else None
        self._database = database
        self._cursor = Cursor(embedding.tags, vector_store.name if vector_store else "")
        self._work = PerProcess(_Work)

    async def catch_up(self, scope: str) -> int:
        """Deals with all that has been committed, and returns the revision reached. It goes on if the caller leaves."""
        run = await self._ask(self._work.get(), scope, asyncio.get_running_loop())
        if run.cancelled():
            raise BackendError("the service was closed while it was embedding; call it again")
        return run.result()

    async def try_catch_up(self, scope: str, *, seconds: float = math.inf) -> int | None:
        """`catch_up`, or None if it failed, which is logged, or is still going on after `seconds`."""
        with suppress(BackendError, TimeoutError):
            async with asyncio.timeout(None if seconds == math.inf else min(seconds, WAIT_SECONDS)):
                return await self.catch_up(scope)
        return None

    async def suggest(self, scope: str, vector: Floats, limit: int) -> list[Match] | None:
        """The vector store's nearest vectors, or None if there is no vector store or it failed, which is logged."""
        if self._external is None:
            return None
        try:
            return await self._external.call(self._external.store.query, scope, vector, limit)
        except BackendError as error:
            logger.warning("Searching by keyword alone: %s", error)
            return None

    async def send_removals(self, scope: str) -> None:
        """Tells the vector store of what is gone, however much is waiting to be embedded before it."""
        if self._external is None:
            return
        try:
            if not (gone := await self._database.read(scope, self._unsent_removals, scope)):
                return
            if await self._database.read(scope, self._database.named_scope, scope):
                await self._external.call(self._external.store.delete, scope, gone)
                return
            # An erased user's namespace or collection goes too. A write that came meanwhile is sent again.
            await self._external.call(self._external.store.clear, scope)
            if await self._database.read(scope, self._database.named_scope, scope):
                await self._database.run_serialized(scope, self._restart, scope)
        except BackendError as error:
            logger.warning(
                "The vector store will learn of a removal later, by sweep() at the latest: %s", error
            )

    async def change_over(self, scopes: Sequence[str], dimension: int) -> None:
        """Makes this the store's model, and has the next `catch_up` of each scope send everything again.

        Another model's vectors are dropped. Those that release 1 made with this one serve until they are made anew.
        """
        drop = not await self._database.read("", self.embedding.is_in_use, dimension)
        for scope in scopes:
            await self._database.run_serialized(scope, partial(self._restart, scope, renew=True, drop=drop))
            if self._external:
                await self._external.call(self._external.store.clear, scope)
                # A run may have come between.
                await self._database.run_serialized(scope, self._restart, scope)
        await self._database.run_serialized("", partial(self.embedding.claim, dimension, replace=True))

    async def close(self) -> None:
        """Gives the work a moment to end, stops it with what was answered stored, and closes the vector store."""
        if work := self._work.take():
            work.is_closed = True
            await work.runs.finish(WAIT_SECONDS, then_cancel=True)
        if self._external:
            await self._external.close()

    def read_cursor(self, scope: str) -> int:
        """The revision up to which a scope's vectors are complete. Blocks."""
        return self._cursor.read(partial(self._database.store.select, scope)).revision

    def waiting(self, scope: str) -> int:
        """How many memories have yet to be embedded, or to be sent to the vector store. Blocks."""
        count, since = 0, self.read_cursor(scope)
        while changes := self._database.store.changes(scope, since, vectors=True, limit=PAGE):
            since, *_ = changes[-1]
            count += len(lacking(changes, () if self._external else self.embedding.tags))
        return count

    def _ask(self, work: _Work, scope: str, loop: Loop) -> asyncio.Future[asyncio.Task[int]]:
        return asyncio.wrap_future(work.runs.start(scope, partial(self._run, work, scope, loop)))

    async def _run(self, work: _Work, scope: str, loop: Loop) -> int:
        run = CatchUp(scope, loop, self._database, self.embedding, self._cursor, self._external)
        try:
            return await run.run()
        except EmbedderError as error:
            self.embedding.report(error)
            if isinstance(error, QuotaError):
                work.over_quota[scope] = loop
                if work.resuming is None or work.resuming.done():
                    work.resuming = asyncio.create_task(self._resume(work))
            raise
        except BackendError as error:
            logger.warning("Vectors are behind, and will catch up later: %s", error)
            raise

    async def _resume(self, work: _Work) -> None:
        """After each rest, goes on with the scopes that the quota stopped, in turn."""
        while work.over_quota and (seconds := self.embedding.seconds_to_retry()) is not None:
            await asyncio.sleep(seconds)
            if work.is_closed:
                return
            scope = next(iter(work.over_quota))
            await self._ask(work, scope, work.over_quota.pop(scope))

    def _unsent_removals(self, scope: str) -> list[int]:
        changes = self._database.store.changes(scope, self.read_cursor(scope), vectors=False)
        return [key for _, key, features, _ in changes if features is None]

    def _restart(self, scope: str, *, renew: bool = False, drop: bool = False) -> None:
        with self._database.edit(scope) as ledger:
            self._cursor.restart(ledger, renew=renew)
            for page in pages(ledger.select, bodies_only=False) if drop else ():
                for row in page:
                    if row.vector is not None:
                        ledger.put(row._replace(vector=None))
                ledger.release()

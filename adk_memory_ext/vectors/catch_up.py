"""One run through a scope's changes, which embeds what has no vectors and tells the vector store."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..backends.stores.base import Change, Row, Selection, State
from ..ledger.codec import decode
from ..ledger.database import Database
from ..runtime.background import Loop
from . import blobs
from .cursor import Cursor, Position
from .embedding import EmbedderError, Embedding
from .external import ExternalVectors
from .page import Embedded, Page

PAGE = 256
_COMMIT_SECONDS = 0.1
"""Answers are gathered for this long, so that a quick model does not pay for a commit with every batch."""


@dataclass
class CatchUp:
    """It runs on the background loop, for a caller that was on `loop`."""

    scope: str
    loop: Loop
    database: Database
    embedding: Embedding
    cursor: Cursor
    external: ExternalVectors | None
    _refused: set[int] = field(default_factory=set)
    _sent: dict[int, tuple[int, int]] = field(default_factory=dict)

    async def run(self) -> int:
        """Returns the revision reached. All that was committed before the call has then been dealt with."""
        # Storing a vector lists its row as a change again, so it takes a second look at the end to pass those.
        looks_at_the_end = 0
        while looks_at_the_end < 2:
            position, changes = await self.database.read(self.scope, self._next_changes)
            if not changes:
                break
            is_last = len(changes) < PAGE
            looks_at_the_end += is_last
            # Removals go first, so that they do not wait for an embedder that is down.
            await self._send({key: blob if features else b"" for _, key, features, blob in changes}, position)
            done = self.embedding.tag if position.renew else self.embedding.tags
            missing = [
                key for _, key, features, blob in changes if features and not (blob or b"").startswith(done)
            ]
            if missing and self._refused.issuperset(missing):
                raise EmbedderError(f"the embedder refuses {len(self._refused)} memories")
            last_revision, *_ = changes[-1]
            position = position._replace(revision=last_revision, renew=position.renew and not is_last)
            if missing:
                await self._embed(missing, position)
            else:
                await self._commit([], None, position)
                if is_last:
                    break
        return position.revision

    def _next_changes(self) -> tuple[Position, list[Change]]:
        store = self.database.store
        position = self.cursor.read(partial(store.select, self.scope))
        return position, store.changes(self.scope, position.revision, vectors=True, limit=PAGE)

    def _read_page(self, keys: Sequence[int]) -> Page:
        dimension = self.embedding.check_model()
        rows = self.database.store.select(self.scope, Selection(keys=keys, state=State.CURRENT))
        findable = {row.key: row for row in rows if row.features}
        return Page(self.embedding, [findable[key] for key in keys if key in findable], dimension)

    async def _embed(self, keys: Sequence[int], then: Position) -> None:
        """Whatever ends it, all that the model has answered is committed."""
        page = await self.database.read(self.scope, self._read_page, keys)
        task = asyncio.create_task(page.embed(self.loop, self._refused))
        try:
            while True:
                await asyncio.wait([task], timeout=_COMMIT_SECONDS)
                if task.done():
                    break
                await self._send(await asyncio.shield(self._commit(page.take(), page.dimension)), then)
        finally:
            is_complete = not task.cancel() and not task.cancelled() and task.exception() is None
            rest = page.take(unfinished=True)
            stored = await self._commit(rest, page.dimension, then if is_complete else None)
        await self._send(stored, then)
        task.result()

    async def _commit(
        self, embedded: Sequence[Embedded], dimension: int | None, position: Position | None = None
    ) -> dict[int, bytes | None]:
        """Returns the blobs that were stored. A row that is put without vectors comes up again, to be retried."""

        def commit() -> dict[int, bytes | None]:
            if dimension:
                self.embedding.claim(dimension)
            stored = {}
            with self.database.edit(self.scope) as ledger:
                ledger.prefetch([row.key for row, _ in embedded])
                for row, blob in embedded:
                    if (latest := ledger.row(row.key)) and _says_the_same(latest, row):
                        ledger.put(latest._replace(vector=blob))
                        stored[row.key] = blob
                if position:
                    self.cursor.advance(ledger, position)
            return stored

        return await self.database.run_serialized(self.scope, commit) if embedded or position else {}

    async def _send(self, rows: Mapping[int, bytes | None], position: Position) -> None:
        """Takes each row's blob, which is empty if the row is gone. What this run has sent is not sent again."""
        if self.external is None:
            return
        marks = {key: (position.restarts, hash(blob)) for key, blob in rows.items()}
        tags = self.embedding.tags
        new = {
            key: blob for key, blob in rows.items() if blob is not None and marks[key] != self._sent.get(key)
        }
        if gone := [key for key, blob in new.items() if not blob or blob in tags]:
            await self.external.call(self.external.store.delete, self.scope, gone)
        if ready := {key: blob for key, blob in new.items() if blob.startswith(tags) and blob not in tags}:
            dimension = await self.database.read(self.scope, self.embedding.stored_dimension)
            matrices = {key: blobs.unpack(blob, dimension) for key, blob in ready.items()}
            await self.external.call(self.external.store.upsert, self.scope, matrices)
        self._sent |= marks


def _says_the_same(latest: Row, read: Row) -> bool:
    """A row may have been marked as distilled, or analysed again, while it was being embedded."""
    if not latest.features:
        return False
    if latest.body == read.body:
        return True
    now, before = decode(latest.body), decode(read.body)
    return (now.text, now.role) == (before.text, before.role)

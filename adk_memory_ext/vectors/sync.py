"""Brings a scope's vectors up to date after its rows are committed.

The pending work is the store's own list of changes. A note in the scope records the revision up to which
it is done, so work that fails, or that another process left, is picked up by whoever comes next.
"""

import logging
import math
import time
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..backends.stores.base import Change, Row, Selection, State
from ..backends.vector_stores.base import VectorStore
from ..backends.vector_stores.resting import RestingVectorStore
from ..index.passages import embedding_texts
from ..ledger.codec import decode, load
from ..ledger.database import Database
from ..ledger.ledger import pages
from ..model.digests import digest
from ..model.errors import BackendError
from ..runtime.process import in_thread
from .embedding import Embedding

logger = logging.getLogger(__name__)

_PAGE = 256


class VectorSync:
    def __init__(self, database: Database, embedding: Embedding, vector_store: VectorStore | None) -> None:
        self.embedding = embedding
        self.vector_store = RestingVectorStore(vector_store) if vector_store else None
        self._database = database
        self._cursor, self._release_1_cursor = (
            digest("note", "vectors", tag.hex(), vector_store.name if vector_store else "")
            for tag in embedding.tags
        )

    async def try_catch_up(self, scope: str, *, seconds: float = math.inf) -> int | None:
        """`catch_up`, with a failure logged and left for later."""
        try:
            return await self.catch_up(scope, seconds=seconds)
        except BackendError as error:
            logger.warning("Vectors are behind, and will catch up later: %s", error)
            return None

    async def catch_up(self, scope: str, *, seconds: float = math.inf) -> int | None:
        """Returns the revision reached, or None if time ran out first."""
        deadline = time.monotonic() + seconds
        done = await in_thread(self.read_cursor, scope)
        refused: set[int] = set()
        while changes := await in_thread(
            partial(self._database.store.changes, scope, done, vectors=True, limit=_PAGE)
        ):
            missing = [key for _, key, features, vector in changes if features and not self._is_ours(vector)]
            # Removals go first, so that they do not wait for an embedder that is down.
            await in_thread(self._send, scope, changes)
            if missing and refused.issuperset(missing):
                raise BackendError(f"the embedder refuses {len(refused)} memories")
            embedded = await self._embed(scope, missing) if missing else []
            refused |= {row.key for row, vector in embedded if vector is None}
            done = changes[-1][0]
            await self._database.run_serialized(scope, self._advance, scope, embedded, done)
            if time.monotonic() > deadline:
                return None
        return done

    async def send_removals(self, scope: str) -> None:
        """Tells the vector store of what is gone, however much is waiting to be embedded before it."""

        def send() -> None:
            changes = self._database.store.changes(scope, self.read_cursor(scope), vectors=False)
            self._send(scope, [change for change in changes if change[2] is None])

        if self.vector_store:
            try:
                await in_thread(send)
            except BackendError as error:
                logger.warning(
                    "The vector store will learn of a removal later, by sweep() at the latest: %s", error
                )

    def start_over(self, scope: str, *, re_embed: bool) -> None:
        """Has the next `catch_up` send everything again, and embed again what release 1 did. Blocks.

        With `re_embed`, every row is embedded again.
        """
        with self._database.edit(scope) as ledger:
            ledger.set_note(self._cursor, {"revision": 0})
            for page in pages(ledger.select, bodies_only=False):
                for row in page:
                    if row.vector is not None and (re_embed or not row.vector.startswith(self.embedding.tag)):
                        ledger.put(row._replace(vector=None))
                ledger.release()
        if self.vector_store:
            self.vector_store.clear(scope)

    def _is_ours(self, vector: bytes | None) -> bool:
        return vector is not None and vector.startswith(self.embedding.tags)

    def read_cursor(self, scope: str) -> int:
        """The revision up to which a scope's vectors are complete. Blocks."""
        rows = self._database.store.select(scope, Selection(keys=[self._cursor, self._release_1_cursor]))
        revisions = {row.key: int(load(row.body)["revision"]) for row in rows}
        return revisions.get(self._cursor, revisions.get(self._release_1_cursor, 0))

    def _send(self, scope: str, changes: Sequence[Change]) -> None:
        if self.vector_store is None:
            return
        ours = {key: vector for _, key, _, vector in changes if vector and self._is_ours(vector)}
        ready = {key: vector for key, vector in ours.items() if vector not in self.embedding.tags}
        if gone := [key for _, key, features, _ in changes if features is None] + [*ours.keys() - ready]:
            self.vector_store.delete(scope, gone)
        if ready:
            dimension = self.embedding.stored_dimension()
            self.vector_store.upsert(
                scope, {key: self.embedding.unpack(each, dimension) for key, each in ready.items()}
            )

    async def _embed(self, scope: str, keys: Sequence[int]) -> list[tuple[Row, NDArray[np.float32] | None]]:
        """Each row with its vectors, or with None if the embedder works but refuses that row."""

        def read() -> list[tuple[Row, list[str]]]:
            rows = self._database.store.select(scope, Selection(keys=keys, state=State.CURRENT))
            return [(row, embedding_texts(decode(row.body))) for row in rows if row.features]

        work = await in_thread(read)
        if not work:
            return []
        try:
            vectors = await self.embedding.documents([text for _, texts in work for text in texts])
        except BackendError:
            await (
                self.embedding.measure()
            )  # Raises if it is the embedder that is at fault, and not some text.
            return [(row, await self._embed_alone(texts)) for row, texts in work]
        parts = np.split(vectors, np.cumsum([len(texts) for _, texts in work])[:-1])
        return [(row, part) for (row, _), part in zip(work, parts, strict=True)]

    async def _embed_alone(self, texts: Sequence[str]) -> NDArray[np.float32] | None:
        try:
            return await self.embedding.documents(texts)
        except BackendError:
            return None

    def _advance(
        self, scope: str, embedded: Sequence[tuple[Row, NDArray[np.float32] | None]], done: int
    ) -> None:
        """Putting a row lists it as a change again: to be sent if it has a vector, and retried if it has none.

        The cursor may move back past a faster process's work. That work is then repeated, which undoes
        anything stale that this one has just sent.
        """
        if embedded:
            self.embedding.check_model()
        with self._database.edit(scope) as ledger:
            ledger.prefetch([row.key for row, _ in embedded])
            for row, vectors in embedded:
                if ledger.row(row.key) == row:
                    ledger.put(row._replace(vector=None if vectors is None else self.embedding.pack(vectors)))
            ledger.set_note(self._cursor, {"revision": done})

"""One run through a scope's changes, which embeds what has no vectors and tells the vector store."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from more_itertools import take, unique_everseen

from ..backends.stores.base import Change, Row, Selection, State
from ..backends.vector_stores.base import Floats
from ..index.reading import embedding_texts
from ..ledger.codec import decode, load
from ..ledger.database import Database
from ..ledger.ledger import Ledger
from ..model.digests import digest
from ..runtime.background import Loop
from . import blobs
from .embedding import EmbedderError, Embedding
from .external import ExternalVectors

PAGE = 256
_COMMIT_SECONDS = 0.1
"""Answers are gathered for this long, so that a quick model does not pay for a commit with every batch."""


class Position(NamedTuple):
    """Where the work stands.

    Attributes:
        revision: Every change up to this one is embedded and sent.
        restarts: How often the work has been started over.
        renew: Whether the rows that release 1 embedded are to be embedded again.
    """

    revision: int = 0
    restarts: int = 0
    renew: bool = False


class Cursor:
    """The note in each scope that has its `Position`, for one model and vector store.

    Until it is first moved, it stands where release 1 left its own.
    """

    def __init__(self, tags: Sequence[bytes], vector_store: str) -> None:
        self._keys = [digest("note", "vectors", tag.hex(), vector_store) for tag in tags]

    def read(self, select: Callable[[Selection], list[Row]]) -> Position:
        notes = {row.key: load(row.body) for row in select(Selection(keys=self._keys))}
        return next((Position(**notes[key]) for key in self._keys if key in notes), Position())

    def advance(self, ledger: Ledger, to: Position) -> None:
        """Does nothing if the work was started over meanwhile.

        It may move back past a faster process's work. That work is then repeated, which undoes anything stale
        that this one has just sent.
        """
        if ledger.note(self._keys[0]).get("restarts", 0) == to.restarts:
            ledger.set_note(self._keys[0], to._asdict())

    def restart(self, ledger: Ledger, *, renew: bool) -> None:
        before = self.read(ledger.select)
        ledger.set_note(self._keys[0], Position(0, before.restarts + 1, renew or before.renew)._asdict())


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
    _dimension: int = 0
    # The page's rows that have yet to be stored, in order and with their texts, and what the model has answered.
    _waiting: deque[tuple[Row, list[str]]] = field(default_factory=deque)
    _answers: dict[str, Floats] = field(default_factory=dict)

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
            missing = lacking(changes, self.embedding.tag if position.renew else self.embedding.tags)
            if missing and self._refused.issuperset(missing):
                raise EmbedderError(f"the embedder refuses {len(self._refused)} memories")
            last_revision, *_ = changes[-1]
            position = position._replace(revision=last_revision, renew=position.renew and not is_last)
            if missing:
                await self._embed(missing, position)
            else:
                await self.database.run_serialized(self.scope, self._commit, [], position)
                if is_last:
                    break
        return position.revision

    def _next_changes(self) -> tuple[Position, list[Change]]:
        store = self.database.store
        position = self.cursor.read(partial(store.select, self.scope))
        return position, store.changes(self.scope, position.revision, vectors=True, limit=PAGE)

    def _read_page(self, keys: Sequence[int]) -> None:
        dimension = self.embedding.check_model()
        found = self.database.store.select(self.scope, Selection(keys=keys, state=State.CURRENT))
        rows = sorted((row for row in found if row.features), key=lambda row: keys.index(row.key))
        self._waiting = deque(zip(rows, embedding_texts([decode(row.body) for row in rows]), strict=True))
        self._answers = {}
        for row, texts in self._waiting:
            paid_for = blobs.first_vectors(self.embedding.tag, row.vector, dimension)
            self._answers.update(zip(texts, paid_for, strict=False))

    async def _embed(self, keys: Sequence[int], then: Position) -> None:
        """Whatever ends it, all that the model has answered is committed."""
        await self.database.read(self.scope, self._read_page, keys)
        commit = partial(self.database.run_serialized, self.scope, self._commit)
        asking = asyncio.create_task(self._ask())
        try:
            while not (await asyncio.wait([asking], timeout=_COMMIT_SECONDS))[0]:
                if answered := self._take_answered():
                    await self._send(await asyncio.shield(commit(answered)), then)
        finally:
            is_complete = not asking.cancel() and not asking.cancelled() and asking.exception() is None
            rest = self._take_answered(unfinished=True)
            stored = await commit(rest, then if is_complete else None) if rest or is_complete else {}
        await self._send(stored, then)
        asking.result()

    async def _ask(self) -> None:
        """Sends each text once, in order. A row with a text that the model refuses is given up for this run."""
        while unanswered := [
            (text, row.key)
            for row, texts in self._waiting
            for text in texts
            if text not in self._answers and row.key not in self._refused
        ]:
            unsent = unique_everseen(text for text, _ in unanswered)
            while batch := take(self.embedding.batch_size, unsent):
                if (vectors := await self.embedding.documents(batch, self.loop)) is None:
                    self._refused.update(key for text, key in unanswered if [text] == batch)
                    break
                self._answers.update(zip(batch, vectors, strict=True))
                self._dimension = vectors.shape[1]

    def _take_answered(self, *, unfinished: bool = False) -> list[tuple[Row, bytes | None]]:
        """The first rows, which need no more, and their blobs. With `unfinished`, the one under way too."""
        answered = []
        while self._waiting:
            row, texts = self._waiting[0]
            vectors = [self._answers[text] for text in takewhile(self._answers.__contains__, texts)]
            is_done = len(vectors) == len(texts) or row.key in self._refused
            if is_done or (unfinished and vectors):
                blob = blobs.pack(self.embedding.tag, vectors, len(texts))
                answered += [(row, blob)] if is_done or blob != row.vector else []
            if not is_done:
                break
            self._waiting.popleft()
        return answered

    def _commit(
        self, answered: Sequence[tuple[Row, bytes | None]], position: Position | None = None
    ) -> dict[int, bytes | None]:
        """Returns the blobs that were stored. A row that is put without all its vectors comes up again."""
        if answered and self._dimension:
            self.embedding.claim(self._dimension)
        stored = {}
        with self.database.edit(self.scope) as ledger:
            ledger.prefetch([row.key for row, _ in answered])
            for row, blob in answered:
                if (latest := ledger.row(row.key)) and latest.features and _says_the_same(latest, row):
                    ledger.put(latest._replace(vector=blob))
                    stored[row.key] = blob
            if position:
                self.cursor.advance(ledger, position)
        return stored

    async def _send(self, rows: Mapping[int, bytes | None], position: Position) -> None:
        """Takes each row's blob, which is empty if the row is gone. What this run has sent is not sent again."""
        if self.external:
            marks = {key: (position.restarts, hash(blob)) for key, blob in rows.items()}
            new = {key: blob for key, blob in rows.items() if marks[key] != self._sent.get(key)}
            await self.external.send(self.scope, new, self.embedding.tags)
            self._sent |= marks


def lacking(changes: Sequence[Change], tags: bytes | tuple[bytes, ...]) -> list[int]:
    """The keys of the rows that are to be found, and have no vectors under these tags."""
    return [key for _, key, features, blob in changes if features and not (blob or b"").startswith(tags)]


def _says_the_same(latest: Row, read: Row) -> bool:
    """A row may have been marked as distilled, or analysed again, while it was being embedded."""
    if latest.body == read.body:
        return True
    now, before = decode(latest.body), decode(read.body)
    return (now.text, now.role) == (before.text, before.role)

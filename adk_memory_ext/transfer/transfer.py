"""Export and import, each by way of a spool, so that neither holds much in memory or keeps writers waiting."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, TypeVar

from more_itertools import constrained_batches, map_reduce

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import Draft
from ..ingest.policy import judge
from ..ledger.codec import load
from ..ledger.database import Database
from ..ledger.decisions import entry_digest
from ..ledger.ledger import SCOPE_NOTE, Ledger, is_expired, marker_for, owner_in, pages
from ..model.errors import InvalidInputError
from ..model.results import ImportReport, Progress
from ..model.scope import Scope, SharedScope, check_name, scope_of
from ..options import Config
from ..runtime.workers import in_thread
from ..vectors.sync import VectorSync
from . import merging
from .files import File, reading, writing
from .lines import Line, LineReader, at
from .reading import read_objects
from .schema import END, HEADER, Owner, to_json, write_row
from .spool import Spool

logger = logging.getLogger(__name__)

T = TypeVar("T")

# A batch is one transaction, so these bound both the memory held and how long other writers wait.
_PAGE = 500
_PAGE_CHARS = 4_000_000
# How often an export catches up with a writer before it takes the write lock.
_MOST_CATCH_UPS = 20


class Transfer:
    def __init__(self, database: Database, vectors: VectorSync | None, config: Config) -> None:
        self._database = database
        self._vectors = vectors
        self._config = config

    async def export(
        self, file: File, app_name: str | None, user_id: str | SharedScope | None, progress: Progress | None
    ) -> int:
        if user_id is None:
            app_name = None if app_name is None else check_name("app_name", app_name)
            scopes = await self._database.read("", self._scopes_of, app_name)
        elif app_name is None:
            raise InvalidInputError("user_id is given without app_name; pass both")
        else:
            scopes = [scope_of(app_name, user_id).key]
        count = 0
        with writing(file) as write:
            await in_thread(write, to_json(HEADER) + "\n")
            for scope in scopes:
                spool = await self._database.read(scope, self._snapshot, scope)
                note = await in_thread(spool.get, SCOPE_NOTE)
                owner = owner_in(load(note.body)) if note else None
                if owner and user_id is None and app_name not in (None, owner.app_name):
                    continue  # Another app's erased user has come back since the scopes were listed.
                whose = Owner.write(vars(owner)) if owner else {"scope": scope}
                lines = (
                    (to_json(whose | each) + "\n", "text" in each) for each in map(write_row, spool) if each
                )
                async for batch in _batches(lines, lambda each: len(each[0])):
                    await in_thread(write, "".join(text for text, _ in batch))
                    count += sum(is_memory for _, is_memory in batch)
                    if progress:
                        progress(count, None)
            await in_thread(write, to_json(END) + "\n")
        return count

    async def import_(
        self,
        file: File,
        progress: Progress | None,
        *,
        app_name: str | None,
        user_id: str | SharedScope | None,
        open_store: Callable[[], Awaitable[None]],
        remove: Callable[[Scope, Callable[[Ledger], None]], Awaitable[None]],
    ) -> ImportReport:
        """`remove` is the service's way to destroy, which also reaches the copies outside the store."""
        reader, spool, done = LineReader(self._config, app_name, user_id), Spool[Line](), 0
        total = await self._check(file, reader, spool, progress)
        await open_store()
        outcomes = reader.skipped
        async for page in _batches(spool, _size):
            for scope, batch in map_reduce(page, lambda line: line.scope).items():
                memories = [line.item.memory for line in batch if not isinstance(line.item, Row)]
                owner, counts = await self._database.change(scope, partial(merging.merge, batch), memories)
                outcomes += counts
                if counts["removed"] and owner:
                    await remove(owner, lambda _: None)
                if counts["stored"] and self._vectors:
                    await self._vectors.try_catch_up(scope)
                done += len(batch)
                if progress:
                    progress(done, total)
        return ImportReport(**outcomes)

    def _scopes_of(self, app_name: str | None) -> list[str]:
        """An erased scope no longer says which app it was of, so it goes with every app."""
        return [
            scope
            for scope in self._database.store.scopes()
            if app_name is None
            or (owner := self._database.named_scope(scope)) is None
            or owner.app_name == app_name
        ]

    def _snapshot(self, scope: str) -> Spool[Row]:
        """Copies a scope's memories as they stood at one moment.

        A row that changes is listed again among the store's changes, so once none are left the copy is
        whole. Only writers who never leave such a gap are made to wait.
        """

        def keep(rows: Iterable[Row]) -> None:
            rows = (marker_for(row, expired=True) if is_expired(row, now) else row for row in rows)
            spool.put((row.key, _rank(row), row) for row in rows)

        spool, store, now = Spool[Row](), self._database.store, self._config.now()
        for page in pages(lambda selection: store.select(scope, replace(selection, state=State.NOTE))):
            keep(page)
        since = catch_ups = 0
        while changes := store.changes(scope, since, vectors=False, limit=_PAGE):
            catch_ups += len(changes) < _PAGE
            if catch_ups > _MOST_CATCH_UPS:
                with store.transaction(scope) as transaction:
                    for page in pages(transaction.select):
                        keep(page)
                break
            keys = [SCOPE_NOTE, *(key for _, key, *_ in changes)]
            keep(store.select(scope, Selection(keys=keys, bodies_only=True)))
            since, *_ = changes[-1]
        return spool

    async def _check(
        self, file: File, reader: LineReader, spool: Spool[Line], progress: Progress | None
    ) -> int:
        """Reads the whole file into the spool, through the write policy, and returns how many lines that holds."""

        def lines(texts: Iterable[tuple[str, IO[str]]]) -> Iterator[Line]:
            for name, text in texts:
                with at(name):
                    yield from reader.read(read_objects(text))

        count = 0
        with reading(file) as texts:
            async for batch in _batches(lines(texts), _size):
                allowed = [each for line in batch if (each := await self._screen(line))]
                reader.skipped["rejected"] += len(batch) - len(allowed)
                count += await in_thread(_keep_lines, spool, allowed)
                if progress:
                    progress(count, None)
        if missing := reader.skipped["missing"]:
            logger.warning("The import lacks pages of a mem0 listing, with %d memories", missing)
        return count

    async def _screen(self, line: Line) -> Line | None:
        if self._config.write_policy is None or isinstance(line.item, Row):
            return line
        _, memory = await judge(self._config.write_policy, line.item.memory)
        return None if memory is None else line._replace(item=merging.rewritten(line.item, memory))


def _keep_lines(spool: Spool[Line], lines: list[Line]) -> int:
    """Returns how many are new. An entry that is given twice is kept once."""
    repeats = 0
    for line in lines:
        name, item = None, line.item
        if isinstance(item, Draft) and item.memory.identity != "event":
            name = ascii((line.scope, item.memory.id))
            if (earlier := spool.get(name)) and isinstance(first := earlier.item, Draft):
                repeats += 1
                if item.memory.identity == "id" and entry_digest(item.memory) != entry_digest(first.memory):
                    raise InvalidInputError(
                        f"{line.place}: {earlier.place} has the same id and other content; keep one"
                    )
        spool.put([(name, (line.scope, *merging.merge_order(item)), line)])
    return len(lines) - repeats


def _rank(row: Row) -> tuple[str, int, float, int]:
    """Memories, oldest first, then their earlier versions, then markers, then notes."""
    body = load(row.body)
    return "", int(row.state), body.get("time", 0), body.get("order", row.key)


def _size(line: Line) -> int:
    item = line.item
    return len(item.body) if isinstance(item, Row) else len(item.memory.text) + len(str(item.memory.metadata))


async def _batches(items: Iterable[T], size: Callable[[T], int]) -> AsyncIterator[Sequence[T]]:
    """Draws the items off the event loop."""
    batches = constrained_batches(items, _PAGE_CHARS, _PAGE, get_len=size, strict=False)
    while batch := await in_thread(lambda: next(batches, ())):
        yield batch

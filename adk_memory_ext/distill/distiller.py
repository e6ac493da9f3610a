"""Distillation, from the unread turns to the stored facts."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..backends.stores.base import Selection, State
from ..ingest.entries import to_entry
from ..ingest.policy import judge
from ..ledger.codec import decode
from ..ledger.database import Database
from ..ledger.ledger import pages
from ..model.digests import key_of
from ..model.errors import BackendError, ConfigurationError, MemoryServiceError
from ..model.filter import MemoryFilter
from ..model.memory import Memory
from ..model.scope import Scope
from ..runtime.process import PerProcess, in_thread
from ..runtime.tracing import record_written, span
from ..search.budget import checked_query
from ..search.searcher import Searcher
from . import learning
from .extractor import Extractor

if TYPE_CHECKING:
    from ..service.options import Config
    from ..service.writer import Writer

_KNOWN_FACTS = 50
_KNOWN_CHARS = 500


class Distiller:
    def __init__(self, database: Database, searcher: Searcher, writer: "Writer", config: "Config") -> None:
        self._database = database
        self._searcher = searcher
        self._writer = writer
        self._config = config
        self._readers: PerProcess[dict[tuple[str, int], object]] = PerProcess(dict)

    async def distill(self, scope: Scope, extractor: Extractor, session_id: str | None) -> list[Memory]:
        """One session's failure does not hold up the others. The first is raised at the end."""
        if not isinstance(extractor, Extractor):
            raise ConfigurationError("extractor is not an Extractor; pass one, such as LlmExtractor(model)")
        learnt: list[Memory] = []
        failures: list[BackendError] = []
        halted: set[int] = set()
        readers, me = self._readers.get(), object()
        for turns in learning.stretches(await in_thread(self._unread, scope, session_id)):
            session = learning.summary_family(turns[0])
            # A session's stretches go in order, and to one reader at a time.
            if session in halted or readers.setdefault((scope.key, session), me) is not me:
                halted.add(session)
                continue
            try:
                new = await self._read(scope, extractor, turns)
            except BackendError as error:
                failures.append(error)
                new = None
            finally:
                del readers[scope.key, session]
            if new is None:
                halted.add(session)
            learnt += new or []
        if failures:
            raise failures[0]
        return learnt

    async def _read(self, scope: Scope, extractor: Extractor, turns: Sequence[Memory]) -> list[Memory] | None:
        if await in_thread(self._current, scope, [turn.id for turn in turns]) != list(turns):
            return None
        known = await self._known(scope, turns)
        summary = await in_thread(self._summary, scope, turns[0])
        try:
            extraction = await extractor.extract(
                turns=[to_entry(turn, text=turn.text[: learning.STRETCH_CHARS]) for turn in turns],
                known=[to_entry(fact, text=fact.text[:_KNOWN_CHARS]) for fact in known],
                summary=summary.text if summary else None,
            )
            drafts = learning.draft_facts(extraction, turns, summary, now=self._config.now())
        except Exception as error:
            cause = (
                error
                if isinstance(error, MemoryServiceError)
                else f"the extractor raised {type(error).__name__}"
            )
            raise BackendError(
                f"Distillation stored nothing from these turns, and will read them again: {cause}"
            ) from error
        judged = [
            ((await judge(self._config.write_policy, memory))[1], replaces) for memory, replaces in drafts
        ]

        def commit() -> list[Memory] | None:
            with self._database.edit(scope.key) as ledger:
                allowed = [(memory, replaces) for memory, replaces in judged if memory]
                return learning.learn(ledger, allowed, turns=turns, known=known, summary=summary)

        with span("memory.write") as current:
            learnt = await self._database.run_serialized(scope.key, commit)
            record_written(current, [memory.id for memory in learnt or ()])
            await self._writer.follow_up(scope.key, len(learnt or ()))
        return learnt

    async def _known(self, scope: Scope, turns: Sequence[Memory]) -> list[Memory]:
        """Facts that match the turns, then the newest: "I moved to Lima" shares no word with "lives in Oslo"."""
        namespace = turns[0].namespace
        facts = MemoryFilter(kind=("semantic", "preference"), namespace=namespace)
        said = checked_query(
            " ".join(turn.text for turn in sorted(turns, key=lambda turn: turn.role != "user"))
        )
        hits = await self._searcher.search(
            scope, said, limit=_KNOWN_FACTS // 2, filter=facts, why=False, shared=()
        )
        related = await in_thread(self._current, scope, [hit.memory.id or "" for hit in hits])
        newest = await in_thread(
            partial(self._searcher.newest, scope, limit=20 * _KNOWN_FACTS, filter=facts, after=None)
        )
        known = {
            fact.id: fact for fact in (*related, *newest) if learning.is_open_to_revision(fact, namespace)
        }
        return list(known.values())[:_KNOWN_FACTS]

    def _unread(self, scope: Scope, session_id: str | None) -> list[Memory]:
        select, now = partial(self._database.store.select, scope.key), self._config.now()
        batches = (
            pages(select)
            if session_id is None
            else [select(Selection(session=key_of(session_id), bodies_only=True))]
        )
        memories = (decode(row.body) for rows in batches for row in rows if row.state == State.CURRENT)
        return [memory for memory in memories if learning.is_unread(memory, now)]

    def _current(self, scope: Scope, ids: Sequence[str]) -> list[Memory]:
        selection = Selection(keys=[key_of(name) for name in ids], state=State.CURRENT, bodies_only=True)
        found = {
            memory.id: memory
            for memory in (decode(row.body) for row in self._database.store.select(scope.key, selection))
        }
        return [found[name] for name in ids if name in found]

    def _summary(self, scope: Scope, turn: Memory) -> Memory | None:
        selection = Selection(families=[learning.summary_family(turn)], state=State.CURRENT, bodies_only=True)
        memories = [decode(row.body) for row in self._database.store.select(scope.key, selection)]
        return next((memory for memory in memories if not memory.is_expired(self._config.now())), None)

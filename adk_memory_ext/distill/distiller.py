"""Distillation, from the unread turns to the stored facts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..backends.stores.base import Selection, State
from ..ingest.policy import judge
from ..ingest.secrets import Masker
from ..ledger.codec import decode, load
from ..ledger.database import Database
from ..ledger.ledger import pages
from ..model.digests import digest, key_of
from ..model.errors import BackendError, ConfigurationError, MemoryServiceError
from ..model.filter import MemoryFilter
from ..model.memory import Memory
from ..model.scope import Scope
from ..options import Config
from ..runtime.process import PerProcess
from ..runtime.tracing import record_written, span
from ..runtime.workers import in_thread
from ..search.budget import checked_query
from ..search.query import Query
from ..search.searcher import Searcher
from ..vectors.quota import is_over_quota
from . import learning, stretches
from .extractor import DEFAULT_TIMEOUT, Extractor
from .reading import ExtractionError, NoAnswerError, OverloadError, Read, Reading, Setback

_KNOWN_FACTS = 50
"""Half match the turns, and half are the newest. More would crowd the turns out of a small model's context."""
_RECENT_TURNS = (
    200  # Enough for what a failure or a dead process left, and few enough to look at after each run.
)


@dataclass
class Distiller:
    """Each model call's facts are committed together with the mark that its turns are read."""

    _database: Database
    _searcher: Searcher
    _follow_up: Callable[[str], Awaitable[None]]
    _config: Config
    _readers: PerProcess[dict[tuple[str, int], object]] = field(default_factory=lambda: PerProcess(dict))

    async def distill(
        self, scope: Scope, extractor: Extractor, session_id: str | None, recent: bool
    ) -> list[Memory]:
        """One session's failure does not hold up the others, unless the model hangs or is over its quota.

        The first failure is raised at the end.
        """
        if not isinstance(extractor, Extractor):
            raise ConfigurationError("extractor is not an Extractor; pass one, such as LlmExtractor(model)")
        learnt: list[Memory] = []
        failures: list[BackendError] = []
        readers, me = self._readers.get(), object()
        read = partial(self._read, scope, extractor, recent)
        for turns in await self._database.read(scope.key, self._unread, scope, session_id, recent):
            place = scope.key, learning.summary_family(turns[0])
            if readers.setdefault(place, me) is not me:  # Another call is reading this conversation.
                continue
            try:
                learnt += await self._read_conversation(scope, read, turns)
            except BackendError as error:
                failures.append(error)
                if isinstance(error, OverloadError):
                    break
            finally:
                del readers[place]
        if failures:
            raise BackendError(
                f"Distillation stored nothing from some turns, and will read them again: {failures[0]}"
            ) from (failures[0].__cause__ or failures[0])
        return learnt

    async def _read_conversation(self, scope: Scope, read: Read, turns: list[Memory]) -> list[Memory]:
        """A note carries a setback over to the next attempt, which may be another process's."""
        note = digest("note", "distill", *stretches.conversation_of(turns[0]))
        select = partial(self._database.store.select, scope.key)
        rows = await self._database.read(scope.key, select, Selection(keys=[note]))
        before = Setback(**load(rows[0].body)) if rows else Setback()
        reading = Reading(read, before)

        def commit() -> None:
            with self._database.edit(scope.key) as ledger:
                learning.mark_read(ledger, reading.given_up)
                ledger.set_note(note, reading.setback._asdict())

        try:
            await reading.run(turns)
        finally:
            if reading.given_up or reading.setback != before:
                await self._database.run_serialized(scope.key, commit)
        return reading.learnt

    async def _read(
        self, scope: Scope, extractor: Extractor, recent: bool, turns: list[Memory]
    ) -> list[Memory] | None:
        if await self._database.read(scope.key, self._current, scope, [turn.id for turn in turns]) != turns:
            return None
        known = await self._known(scope, turns)
        summary = await self._database.read(scope.key, self._summary, scope, turns[0])
        allowed = [
            (kept, replaces)
            for memory, replaces in await self._extract(extractor, recent, turns, known, summary)
            if (kept := (await judge(self._config.write_policy, memory, scope.key))[1])
        ]

        def commit() -> list[Memory] | None:
            with self._database.edit(scope.key) as ledger:
                return learning.learn(ledger, allowed, turns=turns, known=known, summary=summary)

        with span("memory.write") as current:
            learnt = await self._database.run_serialized(scope.key, commit)
            record_written(current, [memory.id for memory in learnt or ()])
            await self._follow_up(scope.key)
        return learnt

    async def _extract(
        self,
        extractor: Extractor,
        recent: bool,
        turns: list[Memory],
        known: list[Memory],
        summary: Memory | None,
    ) -> list[tuple[Memory, str | None]]:
        """Another library's error may quote a turn, so its words stay in the cause."""
        zone, now, shown = self._config.zone, self._config.now(), turns
        if self._config.mask_credentials:  # Turns may have been stored with masking off.
            texts = await in_thread(Masker().mask, None, turns)
            shown = [replace(turn, text=text) for turn, text in zip(turns, texts, strict=True)]
        limit = extractor.extract_timeout or (DEFAULT_TIMEOUT if recent else None)
        seconds = limit.total_seconds() if limit else None
        try:
            async with asyncio.timeout(seconds):
                extraction = await extractor.extract(
                    turns=[stretches.shown(turn, zone, now) for turn in shown],
                    known=[stretches.shown(fact, zone, now) for fact in known],
                    summary=summary.text if summary else None,
                )
            return learning.draft_facts(extraction, turns, summary, now=self._config.now())
        except (ExtractionError, ConfigurationError):
            raise
        except MemoryServiceError as error:
            raise ExtractionError(str(error)) from error
        except TimeoutError as error:
            waited = f"{seconds:g} s" if seconds else "time"
            raise NoAnswerError(f"the model gave no answer in {waited}; raise its timeout") from error
        except Exception as error:
            if is_over_quota(error, [turn.text for turn in turns]):
                raise OverloadError("the model is over its quota") from error
            raise ExtractionError(f"the extractor raised {type(error).__name__}") from error

    async def _known(self, scope: Scope, turns: Sequence[Memory]) -> list[Memory]:
        """Facts that match the turns, then the newest: "I moved to Lima" shares no word with "lives in Oslo"."""
        namespace = turns[0].namespace
        facts = MemoryFilter(kind=("semantic", "preference"), namespace=namespace)
        said = checked_query(
            " ".join(stretches.words_of(turn) for turn in sorted(turns, key=lambda turn: turn.role != "user"))
        )
        config = self._config
        query = Query(said, config.now(), config.zone, self._database.language, _KNOWN_FACTS // 2, facts)
        hits = await self._searcher.search(scope, query)
        read = partial(self._database.read, scope.key)
        found = await read(self._current, scope, [hit.memory.id or "" for hit in hits])
        found += await read(self._newest, scope, 20 * _KNOWN_FACTS, facts)
        known = {fact.id: fact for fact in found if learning.is_open_to_revision(fact, namespace)}
        return list(known.values())[:_KNOWN_FACTS]

    def _unread(self, scope: Scope, session_id: str | None, recent: bool) -> list[list[Memory]]:
        select, now = partial(self._database.store.select, scope.key), self._config.now()
        sessions = [session_id]
        if recent:
            latest = self._newest(
                scope, _RECENT_TURNS, MemoryFilter(source="conversation", session_id=session_id)
            )
            talks = filter(stretches.has_news, stretches.conversations(latest))
            sessions = list({turns[0].session_id for turns in talks} - {None})
        memories = (
            decode(row.body)
            for name in sessions
            for rows in (
                [select(Selection(session=key_of(name), bodies_only=True))] if name else pages(select)
            )
            for row in rows
            if row.state == State.CURRENT
        )
        return stretches.conversations([memory for memory in memories if stretches.is_unread(memory, now)])

    def _newest(self, scope: Scope, limit: int, filter: MemoryFilter) -> list[Memory]:
        return self._searcher.newest(scope, limit=limit, filter=filter, after=None)

    def _current(self, scope: Scope, ids: Sequence[str]) -> list[Memory]:
        selection = Selection(keys=[key_of(name) for name in ids], state=State.CURRENT, bodies_only=True)
        found = {row.key: decode(row.body) for row in self._database.store.select(scope.key, selection)}
        return [found[key] for key in map(key_of, ids) if key in found]

    def _summary(self, scope: Scope, turn: Memory) -> Memory | None:
        selection = Selection(families=[learning.summary_family(turn)], state=State.CURRENT, bodies_only=True)
        memories = [decode(row.body) for row in self._database.store.select(scope.key, selection)]
        return next((memory for memory in memories if not memory.is_expired(self._config.now())), None)

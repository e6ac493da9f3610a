"""Distillation, from the unread turns to the stored facts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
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
from ..runtime.process import PerProcess, in_thread
from ..runtime.tracing import record_written, span
from ..search.budget import checked_query
from ..search.query import Query
from ..search.searcher import Searcher
from ..vectors.quota import is_over_quota
from . import learning, stretches
from .extractor import Extractor
from .reading import ExtractionError, NoAnswerError, OverloadError, Reading, Setback

_KNOWN_FACTS = 50
"""Half match the turns, and half are the newest. More would crowd the turns out of a small model's context."""


class Distiller:
    """Each model call's facts are committed together with the mark that its turns are read."""

    def __init__(
        self,
        database: Database,
        searcher: Searcher,
        follow_up: Callable[[str], Awaitable[None]],
        config: Config,
    ) -> None:
        self._database = database
        self._searcher = searcher
        self._follow_up = follow_up
        self._config = config
        self._readers: PerProcess[dict[tuple[str, int], object]] = PerProcess(dict)

    async def distill(self, scope: Scope, extractor: Extractor, session_id: str | None) -> list[Memory]:
        """One session's failure does not hold up the others, unless the model hangs or is over its quota.

        The first failure is raised at the end.
        """
        if not isinstance(extractor, Extractor):
            raise ConfigurationError("extractor is not an Extractor; pass one, such as LlmExtractor(model)")
        learnt: list[Memory] = []
        failures: list[BackendError] = []
        readers, me = self._readers.get(), object()
        for turns in stretches.conversations(
            await self._database.read(scope.key, self._unread, scope, session_id)
        ):
            place = scope.key, learning.summary_family(turns[0])
            if readers.setdefault(place, me) is not me:  # Another call is reading this conversation.
                continue
            try:
                learnt += await self._read_conversation(scope, extractor, turns)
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

    async def _read_conversation(
        self, scope: Scope, extractor: Extractor, turns: list[Memory]
    ) -> list[Memory]:
        """A note carries a setback over to the next attempt, which may be another process's."""
        note = digest("note", "distill", *stretches.conversation_of(turns[0]))
        rows = await self._database.read(
            scope.key, self._database.store.select, scope.key, Selection(keys=[note])
        )
        before = Setback(**load(rows[0].body)) if rows else Setback()
        reading = Reading(partial(self._read, scope, extractor), before)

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

    async def _read(self, scope: Scope, extractor: Extractor, turns: list[Memory]) -> list[Memory] | None:
        if await self._database.read(scope.key, self._current, scope, [turn.id for turn in turns]) != turns:
            return None
        known = await self._known(scope, turns)
        summary = await self._database.read(scope.key, self._summary, scope, turns[0])
        judged = [
            ((await judge(self._config.write_policy, memory, scope.key))[1], replaces)
            for memory, replaces in await self._extract(extractor, turns, known, summary)
        ]

        def commit() -> list[Memory] | None:
            with self._database.edit(scope.key) as ledger:
                allowed = [(memory, replaces) for memory, replaces in judged if memory]
                return learning.learn(ledger, allowed, turns=turns, known=known, summary=summary)

        with span("memory.write") as current:
            learnt = await self._database.run_serialized(scope.key, commit)
            record_written(current, [memory.id for memory in learnt or ()])
            await self._follow_up(scope.key)
        return learnt

    async def _extract(
        self, extractor: Extractor, turns: Sequence[Memory], known: Sequence[Memory], summary: Memory | None
    ) -> list[tuple[Memory, str | None]]:
        """Another library's error may quote a turn, so its words stay in the cause."""
        zone, now, limit = self._config.zone, self._config.now(), extractor.extract_timeout
        shown = turns
        if self._config.mask_credentials:  # Turns may have been stored with masking off.
            texts = await in_thread(Masker().mask, None, turns)
            shown = [replace(turn, text=text) for turn, text in zip(turns, texts, strict=True)]
        seconds = limit.total_seconds() if limit else None
        try:
            async with asyncio.timeout(seconds):
                extraction = await extractor.extract(
                    turns=[stretches.shown_turn(turn, zone, now) for turn in shown],
                    known=[stretches.shown_fact(fact, zone) for fact in known],
                    summary=summary.text if summary else None,
                )
            return learning.draft_facts(extraction, turns, summary, now=self._config.now())
        except (ExtractionError, ConfigurationError):
            raise
        except MemoryServiceError as error:
            raise ExtractionError(str(error)) from error
        except TimeoutError as error:
            waited = f"{seconds:g} s" if seconds else "time"
            raise NoAnswerError(
                f"the model gave no answer in {waited}; check it, or raise the timeout"
            ) from error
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
        related = await self._database.read(
            scope.key, self._current, scope, [hit.memory.id or "" for hit in hits]
        )
        newest = await self._database.read(
            scope.key,
            partial(self._searcher.newest, scope, limit=20 * _KNOWN_FACTS, filter=facts, after=None),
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
        return [memory for memory in memories if stretches.is_unread(memory, now)]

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

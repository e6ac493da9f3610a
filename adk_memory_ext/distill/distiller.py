"""Distillation, from the unread turns to the stored facts."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from more_itertools import first

from ..backends.stores.base import Selection, State
from ..ingest.policy import judge
from ..ingest.secrets import Masker
from ..ledger.codec import decode, load
from ..ledger.database import Database
from ..ledger.ledger import Ledger, pages, session_key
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
from .learning import Draft, Material
from .reading import ExtractionError, NoAnswerError, OverloadError, OvertakenError, Reading, Setback

# Half match the turns, and half are the newest. More would crowd the turns out of a small model's context.
_KNOWN_FACTS = 50
# Enough for what a failure or a dead process left, and few enough to look at after each run.
_RECENT_TURNS = 200

Extract = Callable[[Material], Awaitable[list[Draft]]]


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
        extract = partial(
            self._extract, extractor, extractor.extract_timeout or (DEFAULT_TIMEOUT if recent else None)
        )
        for turns in await self._database.read(scope.key, self._unread, scope, session_id, recent):
            note = digest("note", "distill", *stretches.conversation_of(turns[0]))
            # Another call may be reading this conversation.
            if readers.setdefault((scope.key, note), me) is not me:
                continue
            try:
                learnt += await self._read_conversation(scope, extract, note, turns)
            except BackendError as error:
                failures.append(error)
                if isinstance(error, OverloadError):
                    break
            finally:
                del readers[scope.key, note]
        if failures:
            raise BackendError(
                f"Distillation stored nothing from some turns, and will read them again: {failures[0]}"
            ) from (failures[0].__cause__ or failures[0])
        return learnt

    async def _read_conversation(
        self, scope: Scope, extract: Extract, note: int, turns: list[Memory]
    ) -> list[Memory]:
        """The note carries a setback over to the next attempt, which may be another process's."""
        rows = await self._database.read(
            scope.key, self._database.store.select, scope.key, Selection(keys=[note])
        )
        before = Setback(**load(rows[0].body)) if rows else Setback()
        reading = Reading(partial(self._read, scope, extract), before)

        def keep_setback(ledger: Ledger) -> None:
            learning.mark_read(ledger, reading.given_up)
            ledger.set_note(note, reading.setback._asdict())

        try:
            with suppress(OvertakenError):
                await reading.run(turns)
        finally:
            if reading.given_up or reading.setback != before:
                await self._database.change(scope.key, keep_setback)
        return reading.learnt

    async def _read(self, scope: Scope, extract: Extract, turns: list[Memory]) -> list[Memory]:
        shown = await self._material(scope, turns)
        allowed = [
            (kept, replaces)
            for memory, replaces in await extract(shown)
            if (kept := (await judge(self._config.write_policy, memory, scope.key))[1])
        ]
        with span("memory.write") as current:
            learnt = await self._database.change(scope.key, partial(learning.learn, allowed, shown))
            record_written(current, [memory.id for memory in learnt])
            await self._follow_up(scope.key)
        return learnt

    async def _extract(self, extractor: Extractor, limit: timedelta | None, shown: Material) -> list[Draft]:
        """Another library's error may quote a turn, so its words stay in the cause."""
        turns, known, summary = shown
        if self._config.mask_credentials:  # Turns may have been stored with masking off.
            texts = await in_thread(Masker().mask, None, turns)
            turns = [replace(turn, text=text) for turn, text in zip(turns, texts, strict=True)]
        seconds, entry_of = limit.total_seconds() if limit else None, partial(stretches.shown, self._config)
        try:
            async with asyncio.timeout(seconds):
                extraction = await extractor.extract(
                    turns=[*map(entry_of, turns)],
                    known=[*map(entry_of, known)],
                    summary=summary.text if summary else None,
                )
            return learning.draft_facts(extraction, shown, self._config.now())
        except (ExtractionError, ConfigurationError):
            raise
        except MemoryServiceError as error:
            raise ExtractionError(str(error)) from error
        except TimeoutError as error:
            waited = f"{seconds:g} s" if seconds else "time"
            raise NoAnswerError(f"the model gave no answer in {waited}; raise its timeout") from error
        except Exception as error:
            if is_over_quota(error, [turn.text for turn in shown.turns]):
                raise OverloadError("the model is over its quota") from error
            raise ExtractionError(f"the extractor raised {type(error).__name__}") from error

    async def _material(self, scope: Scope, turns: list[Memory]) -> Material:
        """Known facts match the turns, or are the newest: "I moved to Lima" shares no word with "lives in Oslo"."""
        config, namespace, read = self._config, turns[0].namespace, partial(self._database.read, scope.key)
        if await read(self._with_ids, scope, [turn.id for turn in turns]) != turns:
            raise OvertakenError
        facts = MemoryFilter(kind=("semantic", "preference"), namespace=namespace)
        said = " ".join(map(stretches.words_of, sorted(turns, key=lambda turn: turn.role != "user")))
        query = Query(
            checked_query(said), config.now(), config.zone, self._database.language, _KNOWN_FACTS // 2, facts
        )
        hits = await self._searcher.search(scope, query)
        found = await read(self._with_ids, scope, [hit.memory.id or "" for hit in hits])
        found += await read(self._newest, scope, 20 * _KNOWN_FACTS, facts)
        known = {fact.id: fact for fact in found if learning.is_open_to_revision(fact, namespace)}
        summary = await read(
            first, self._live(scope, Selection(families=[learning.summary_family(turns[0])])), None
        )
        return Material(turns, list(known.values())[:_KNOWN_FACTS], summary)

    def _unread(self, scope: Scope, session_id: str | None, recent: bool) -> list[list[Memory]]:
        sessions = [session_id]
        if recent:
            latest = self._newest(
                scope, _RECENT_TURNS, MemoryFilter(source="conversation", session_id=session_id)
            )
            talks = filter(stretches.has_news, stretches.conversations(latest))
            sessions = list({turns[0].session_id for turns in talks} - {None})
        memories = (
            each for name in sessions for each in self._live(scope, Selection(session=session_key(name)))
        )
        return stretches.conversations(filter(stretches.is_unread, memories))

    def _newest(self, scope: Scope, limit: int, filter: MemoryFilter) -> list[Memory]:
        return self._searcher.newest(scope, limit=limit, filter=filter, after=None)

    def _with_ids(self, scope: Scope, ids: Sequence[str]) -> list[Memory]:
        found = {each.id: each for each in self._live(scope, Selection(keys=[*map(key_of, ids)]))}
        return [found[name] for name in ids if name in found]

    def _live(self, scope: Scope, selection: Selection) -> Iterator[Memory]:
        """Blocks as it is iterated."""
        select, now = partial(self._database.store.select, scope.key), self._config.now()
        is_all = selection == Selection()
        for rows in pages(select) if is_all else [select(replace(selection, bodies_only=True))]:
            memories = (decode(row.body) for row in rows if row.state == State.CURRENT)
            yield from (each for each in memories if not each.is_expired(now))

"""A write, from ADK's arguments to the commit and the vectors that follow it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, get_args

from google.adk.events.event import Event
from google.adk.memory.memory_entry import MemoryEntry

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import Draft, checked_text, draft_entries, draft_turns, first_order, turn_fields
from ..ingest.events import Transcript, read_events
from ..ingest.metadata import read_metadata
from ..ingest.policy import judge, screen
from ..ingest.secrets import Masker
from ..ledger import destroying, versions, writing
from ..ledger.codec import decode
from ..ledger.database import Database
from ..ledger.decisions import Trace, amended, is_record
from ..ledger.ledger import trace_in
from ..ledger.off_record import kept_out
from ..ledger.receipt import Receipt
from ..model.digests import key_of
from ..model.errors import InvalidInputError, MemoryConflictError, MemoryNotFoundError
from ..model.memory import Mark, Memory
from ..model.results import AddResult
from ..model.scope import Scope
from ..records.schema import check_value
from ..runtime.tracing import record_written, span
from ..vectors.embedding import WAIT_SECONDS
from ..vectors.sync import VectorSync
from .options import Config

_SWEPT_WITH_A_WRITE = (
    64  # More than a write adds as a rule, so that expired rows do not pile up between sweeps.
)


class _Batch(NamedTuple):
    """What one call writes, with the turns that it takes back and those that it keeps out."""

    drafts: list[Draft]
    transcript: Transcript = Transcript([], [], [])
    rewound: Sequence[Memory] = ()
    private: Sequence[Memory] = ()


class WritePath:
    """Checks and screens what is sent, commits it, and has it embedded."""

    def __init__(self, database: Database, vectors: VectorSync | None, config: Config) -> None:
        self._database = database
        self._vectors = vectors
        self._config = config
        self._masker = Masker() if config.mask_credentials else None

    async def add_events(
        self,
        scope: Scope,
        events: Sequence[Event],
        session_id: str | None,
        metadata: Mapping[str, object] | None,
    ) -> list[str]:
        now = self._config.now()
        fields = turn_fields(session_id, metadata, now=now)
        session_id = fields.get("session_id")
        if isinstance(events, list):
            events = events.copy()  # The session may grow while another thread reads it.

        def prepare() -> _Batch:
            whole = read_events(events, with_tool_results=self._config.store_tool_results)
            digests = self._database.store.digests(scope.key, key_of(session_id)) if session_id else {}
            turns, rewound, _, private = writing.unseen(whole, digests)
            # A session in which nothing was kept out or destroyed has no request that is still in force.
            may_be_covered = not session_id or 0 in digests.values()
            traces = partial(self._markers_in, scope) if may_be_covered else lambda _: ()
            covered, markers = kept_out(events, whole.turns, turns, session_id, traces, now)
            turns = [turn for turn in turns if turn.id not in covered]
            drafts = draft_turns(turns, fields, now=now, read_pdfs=self._config.store_pdf_text)
            if self._masker:
                stored = partial(self._turns_of, scope, session_id if digests else None)
                drafts = self._masker.mask_drafts(scope.key, drafts, whole.turns, stored)
            return _Batch(
                drafts,
                whole,
                [each.memory for each in draft_turns(rewound, fields, now=now)],
                [each.memory for each in draft_turns(private, fields, now=now)] + markers,
            )

        return await self._write(scope, session_id, prepare)

    async def add_entries(
        self, scope: Scope, memories: Sequence[MemoryEntry], metadata: Mapping[str, object] | None
    ) -> list[AddResult]:
        now, receipt = self._config.now(), Receipt()

        def prepare() -> _Batch:
            drafts = draft_entries(memories, metadata, now=now, read_pdfs=self._config.store_pdf_text)
            receipt.expect(drafts)
            return _Batch(drafts)

        await self._write(scope, None, prepare, receipt)
        return receipt.results

    async def supersede(
        self,
        scope: Scope,
        memory_id: str,
        text: str,
        reason: str | None,
        metadata: Mapping[str, object] | None,
        *,
        correction: bool = False,
        if_version: int | None = None,
    ) -> Memory:
        text = checked_text("text", text)
        fields = read_metadata(metadata, now=self._config.now()).fields
        select = partial(self._database.store.select, scope.key)

        def commit(row: Row, memory: Memory) -> Memory | None:
            with self._database.edit(scope.key, [memory]) as ledger:
                latest = ledger.row(row.key)
                if latest is None or latest.body != row.body:
                    return None
                return versions.supersede(ledger, latest, memory, reason)

        with span("memory.write") as current, self._database.one_call():
            # The policy may be slow, so it runs outside the transaction, and again if another writer got in first.
            stored = None
            while stored is None:
                now = self._config.now()
                row = await self._database.read(scope.key, versions.find_head, select, memory_id, now)
                old = decode(row.body)
                if old.status != "current":
                    raise MemoryNotFoundError(f"That memory is {old.status}; add a new one instead")
                if if_version not in (None, old.version):
                    raise MemoryConflictError("That memory has changed since it was read; read it again")
                new = amended(old, text, fields, now=now, order=first_order(1), correction=correction)
                if new.metadata.get("value") != old.metadata.get("value"):
                    check_value(new.metadata, old.metadata["value"] if is_record(old) else None)
                verdict, allowed = await judge(self._config.write_policy, new, scope.key)
                if allowed is None:
                    raise InvalidInputError(f"The write policy rejected text: {verdict.reason}")
                stored = await self._database.run_serialized(scope.key, commit, row, allowed)
            record_written(current, [stored.id])
            await self.follow_up(scope.key)
        return stored

    async def set_mark(self, scope: Scope, memory_id: str, mark: Mark | None) -> Memory:
        if mark not in (None, *get_args(Mark)):
            raise InvalidInputError('mark is unknown; pass "pinned", "excluded", or None to undo either')

        def commit() -> Memory:
            with self._database.edit(scope.key) as ledger:
                return versions.set_mark(ledger, memory_id, mark)

        memory = await self._database.run_serialized(scope.key, commit)
        await self.follow_up(scope.key)
        return memory

    async def follow_up(self, scope: str) -> None:
        """Waits briefly for a commit's vectors. The rest follow in the background."""
        if self._vectors:
            await self._vectors.try_catch_up(scope, seconds=WAIT_SECONDS)

    def _markers_in(self, scope: Scope, session: int) -> list[Trace]:
        rows = self._database.store.select(scope.key, Selection(session=session, state=State.GONE))
        return [trace_in(row, self._config.now()) for row in rows]

    def _turns_of(self, scope: Scope, session_id: str | None) -> list[Memory]:
        if not session_id:
            return []
        rows = self._database.store.select(scope.key, Selection(session=key_of(session_id), bodies_only=True))
        memories = (decode(row.body) for row in rows if row.state == State.CURRENT)
        return [memory for memory in memories if memory.identity == "event"]

    async def _write(
        self,
        scope: Scope,
        session_id: str | None,
        prepare: Callable[[], _Batch],
        receipt: Receipt | None = None,
    ) -> list[str]:
        def commit(batch: _Batch) -> tuple[list[str], bool]:
            drafts, transcript, rewound, private = batch
            if not (drafts or transcript.rewinds or private):
                return [], False
            with self._database.edit(scope.key, [draft.memory for draft in drafts]) as ledger:
                destroying.sweep(ledger, _SWEPT_WITH_A_WRITE)
                written = writing.write(ledger, scope, drafts, receipt)
                writing.bar(ledger, private)
                if transcript.rewinds:
                    destroying.rewind(ledger, session_id, transcript, rewound)
            return written, ledger.changed

        with span("memory.write") as current, self._database.one_call():
            if self._config.write_policy is None:
                written, changed = await self._database.run_serialized(scope.key, lambda: commit(prepare()))
            else:
                batch = await self._database.read(scope.key, prepare)
                drafts = await screen(self._config.write_policy, batch.drafts, scope.key)
                written, changed = await self._database.run_serialized(
                    scope.key, commit, batch._replace(drafts=drafts)
                )
            record_written(current, written)
            if changed:
                await self.follow_up(scope.key)
        return written

"""A write to a store, from its batch to the commit and the vectors that follow it."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import checked_text, first_order
from ..ingest.metadata import read_metadata
from ..ingest.policy import judge, screen
from ..ledger import destroying, versions, writing
from ..ledger.codec import decode
from ..ledger.database import Database
from ..ledger.decisions import Trace, amended, is_record
from ..ledger.ledger import Ledger, trace_in
from ..model.errors import InvalidInputError, MemoryConflictError, MemoryNotFoundError
from ..model.memory import Memory
from ..model.scope import Scope
from ..options import Config
from ..records.schema import check_value
from ..runtime.tracing import record_written, span
from ..vectors.embedding import WAIT_SECONDS
from ..vectors.sync import VectorSync
from .intake import Batch, Prepare

# More than a write adds as a rule, so that expired rows do not pile up between sweeps.
_SWEPT_WITH_A_WRITE = 64


class _StoredRows(NamedTuple):
    database: Database
    scope: str

    def digests_in(self, session: int) -> Mapping[int, int]:
        return self.database.store.digests(self.scope, session)

    def markers_in(self, session: int) -> list[Trace]:
        rows = self.database.store.select(self.scope, Selection(session=session, state=State.GONE))
        return [trace_in(row, self.database.now()) for row in rows]

    def memories_in(self, session: int) -> list[Memory]:
        rows = self.database.store.select(self.scope, Selection(session=session, bodies_only=True))
        return [decode(row.body) for row in rows if row.state == State.CURRENT]


class WritePath:
    """Screens what is sent, commits it, and has it embedded."""

    def __init__(self, database: Database, vectors: VectorSync | None, config: Config) -> None:
        self._database = database
        self._vectors = vectors
        self._config = config

    async def write(self, scope: Scope, prepare: Prepare) -> list[str]:
        """Returns the ids of what was new."""
        database, policy = self._database, self._config.write_policy
        make = partial(prepare, partial(_StoredRows, database, scope.key))

        def commit(batch: Batch) -> tuple[list[str], bool]:
            if batch.is_empty:
                return [], False
            with database.edit(scope.key, [draft.memory for draft in batch.drafts]) as ledger:
                destroying.sweep(ledger, _SWEPT_WITH_A_WRITE)
                written = writing.write(ledger, scope, batch.drafts, batch.receipt)
                writing.bar(ledger, batch.private)
                if batch.transcript.rewinds:
                    destroying.rewind(ledger, batch.session_id, batch.transcript, batch.rewound)
            return written, ledger.changed

        with database.one_call():
            if policy is None:
                written, changed = await database.run_serialized(scope.key, lambda: commit(make()))
            else:
                batch = await database.read(scope.key, make)
                batch = batch._replace(drafts=await screen(policy, batch.drafts, scope.key))
                written, changed = await database.run_serialized(scope.key, commit, batch)
            if changed:
                await self.follow_up(scope.key)
        return written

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
        fields = read_metadata(metadata, now=self._config.now(), zone=self._config.zone).fields
        select = partial(self._database.store.select, scope.key)

        def commit(row: Row, memory: Memory, ledger: Ledger) -> Memory | None:
            latest = ledger.row(row.key)
            return (
                versions.supersede(ledger, latest, memory, reason)
                if latest and latest.body == row.body
                else None
            )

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
                stored = await self._database.change(scope.key, partial(commit, row, allowed), [allowed])
            record_written(current, [stored.id])
            await self.follow_up(scope.key)
        return stored

    async def follow_up(self, scope: str) -> None:
        """Waits briefly for a commit's vectors. The rest follow in the background."""
        if self._vectors:
            await self._vectors.try_catch_up(scope, seconds=WAIT_SECONDS)

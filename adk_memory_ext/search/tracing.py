"""Accounts for what a search passed over, for whoever follows it with a `Trace`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..backends.stores.base import Row, State
from ..ingest.entries import to_entry
from ..ledger.codec import decode, load
from ..ledger.ledger import holds_memory, is_expired
from ..model.errors import MemoryNotFoundError
from ..model.filter import matches
from ..model.trace import Placing, Reason, Trace
from . import precedence, signals
from .budget import Found
from .query import Query

SIGNALS: Mapping[str, str] = {
    **{
        each.__name__: (each.__doc__ or "").partition("\n")[0]
        for each in (*signals.WEIGHTS, *precedence.RULES)
    },
    "later": "It is a later statement on the subject of another hit, and goes beside that.",
    "other_part": "It answers a part of the query that the best hits do not.",
    "tool_call": "It is a tool's call that a matching request led to, or another try of one.",
    "earlier_run": "An earlier run that began with this same message found it.",
    "type": "It is a record of a type that the query names.",
    "reranker": "What the reranker's second look changed.",
    "base": "The same for every hit, to keep scores above 0.",
}
"""A line on each name that a hit's `signals` may have."""


def note_found(trace: Trace, found: Iterable[Found], reason: Reason | None = None) -> None:
    for item in found:
        known = trace.placings.get(item.name)
        if not (item.standing and known and known.score):  # A preference may have matched too.
            trace.placings[item.name] = Placing(
                id=item.memory.id,
                memory=to_entry(item.memory, shared=item.shared),
                score=item.score or None,
                signals=dict(item.signals),
                reason=reason,
                outdated=item.outdated,
            )


def unranked(memory_id: str, rows: list[Row], query: Query) -> Placing:
    """A memory that ranking never came to, from its row if it has one."""
    for row in rows:
        if is_expired(row, query.now) or (row.state == State.GONE and load(row.body).get("expired")):
            return Placing(id=memory_id, memory=None, reason="expired")
        if holds_memory(row):
            memory, filter = decode(row.body), query.filter
            reason: Reason = "no_match" if memory.is_live(query.now) else "replaced"
            if filter and reason == "no_match" and not matches(filter, memory):
                is_elsewhere = matches(filter, replace(memory, namespace=filter.namespace))
                reason = "other_namespace" if is_elsewhere else "filtered"
            return Placing(id=memory_id, memory=to_entry(memory), reason=reason)
    raise MemoryNotFoundError("This user has no memory with that memory_id; take one from a listing")

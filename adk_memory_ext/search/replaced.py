"""Marks the turns behind a fact that someone has since replaced, by its key, by `supersede` or by distillation."""

from collections.abc import Iterator, Mapping, Sequence

from ..backends.stores.base import Selection, State
from ..ingest.metadata import REMEMBERED_IN
from ..ledger.codec import decode
from ..ledger.ledger import holds_memory
from ..ledger.versions import Select
from ..model.filter import MemoryFilter, matches
from ..model.memory import Memory
from .budget import Found

MOST_REVISABLE = 500
"""How many of the latest facts are looked at."""
# A longer turn may have been found for something else than the fact, so it keeps its place.
_ONE_SUBJECT = 60


def successors_of(select: Select, heads: Sequence[int]) -> dict[str, Memory]:
    """The current fact for each turn, and each invocation, that only an earlier version of it came from."""
    rows = select(Selection(keys=heads, bodies_only=True))
    current = {row.family: decode(row.body) for row in rows if row.family is not None and holds_memory(row)}
    earlier = select(Selection(families=[*current], state=State.RETIRED, bodies_only=True)) if current else []
    successors = {}
    for row in earlier:
        head, old = current[row.family or 0], decode(row.body)
        if old.text != head.text:
            successors.update(dict.fromkeys(_sources(old) - _sources(head), head))
    return successors


def with_successors(
    found: Sequence[Found], successors: Mapping[str, Memory], filter: MemoryFilter | None
) -> Iterator[Found]:
    """Each such turn is marked, and comes with the current fact if that passes the filter."""
    for item in found:
        memory = item.memory
        head = successors.get(memory.id) or successors.get(memory.invocation_id or "")
        if not head or memory.identity != "event":
            yield item
        elif filter and not matches(filter, head):
            yield item._replace(outdated=True)
        else:
            new = item._replace(memory=head, text=head.text, question=None, later=())
            old = item._replace(outdated=True, later=(*item.later, head.id))
            yield from (new, old) if len(item.text) <= _ONE_SUBJECT else (old, new)


def _sources(fact: Memory) -> set[str]:
    invocation = fact.metadata.get(REMEMBERED_IN)
    return {name for _, name in fact.evidence} | ({invocation} if isinstance(invocation, str) else set())

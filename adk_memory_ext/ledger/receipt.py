"""What became of each entry of a call to `add_memory`."""

from collections.abc import Sequence

from ..ingest.drafts import Draft
from ..model.memory import Memory
from ..model.results import AddResult


class Receipt:
    """Is filled in as the drafts pass the write policy and the rules. It knows them by their `order`."""

    def __init__(self) -> None:
        self._results: dict[int, AddResult] = {}

    @property
    def results(self) -> list[AddResult]:
        return list(self._results.values())

    def expect(self, drafts: Sequence[Draft]) -> None:
        """Those that do not `arrive` were rejected on the way."""
        self._results = {draft.memory.order: AddResult(status="rejected") for draft in drafts}

    def arrive(self, drafts: Sequence[Draft]) -> None:
        self._results |= {draft.memory.order: AddResult(status="dropped") for draft in drafts}

    def note(self, draft: Draft, stored: Memory | None, before: Memory | None, now: float) -> None:
        """`before` is what had the entry's key or, failing that, its id."""
        entry, before = draft.memory, before if before and before.is_live(now) else None
        if stored and not stored.is_expired(now):
            replaced = before.text if before and before.text != stored.text else None
            self._results[entry.order] = AddResult(status="stored", id=stored.id, replaced=replaced)
        elif not stored and before and before.text == entry.text:
            self._results[entry.order] = AddResult(status="present", id=before.id)

"""What a preview looks through: a list of memories, or a scope of which only the likely rows are read."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from heapq import merge
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from more_itertools import chunked, map_reduce, sliced
from numpy.typing import NDArray

from ..backends.stores.base import Change, Selection
from ..index import layout
from ..index.contents import LONG_NUMBER, UNINDEXED
from ..ledger.codec import decode
from ..ledger.database import Database
from ..ledger.ledger import holds_memory, is_expired
from ..model.digests import key_of
from ..model.memory import Memory
from ..vectors.blobs import unpack

Place = tuple[float, int, str, int]

_PAGE = 2_000
_TURNS_AT_ONCE = 16
# A memory is near a topic if its cosine is this much of the way from that of an unrelated one to 1.
_NEAR = 0.28


class _Page(NamedTuple):
    """Of some rows: each passage's key and where its `entries` end, and each turn's session, time, order and key."""

    owners: NDArray[np.int64]
    ends: NDArray[np.int32]
    entries: NDArray[np.uint32]
    turns: list[NDArray[Any]]


def place_of(memory: Memory) -> Place:
    """Tells the versions of one id apart, and sorts them by time."""
    return memory.time, memory.order, memory.id, memory.version


class Holdings:
    """
    Attributes:
        near: The ids of the memories that are near the topic in meaning.
        families: For each id that has a history, which one it is.
    """

    def __init__(self, memories: Sequence[Memory]) -> None:
        self.near: set[str] = set()
        self.families: dict[str, int] = {}
        self._listed = memories

    def candidates(self, terms: Collection[int], *, with_numbers: bool) -> Iterable[Memory]:
        """At least those that have one of the terms, or a long number, or that speak of the topic in other words."""
        return self._listed

    def with_ids(self, ids: Collection[str]) -> list[Memory]:
        """Every version of them."""
        return [memory for memory in self._listed if memory.id in ids]

    def derived(self) -> list[Memory]:
        return [memory for memory in self._listed if memory.evidence]

    def turns_after(self, turn: Memory) -> Iterator[Memory]:
        turns = self._sessions.get(turn.session_id, [])
        return (turns[at] for at in range(bisect_right(turns, place_of(turn), key=place_of), len(turns)))

    @cached_property
    def _sessions(self) -> dict[str | None, list[Memory]]:
        turns = [each for each in self._listed if each.identity == "event" and each.status != "superseded"]
        return map_reduce(sorted(turns, key=place_of), lambda each: each.session_id)


class StoredHoldings(Holdings):
    """Finds rows by their stored search terms, in one pass that keeps a few bytes of each. Its methods block.

    Hidden versions have no search terms, and an older analyser's cannot be trusted, so those rows are all read.

    Args:
        topics: Those of search that the subject is spoken of by.
        direction: The topic's vector, to compare with those that begin with one of the `tags`.
    """

    def __init__(
        self,
        database: Database,
        scope: str,
        topics: Collection[str],
        direction: NDArray[np.float32] | None = None,
        tags: tuple[bytes, ...] = (),
    ) -> None:
        super().__init__(hidden := list[Memory]())
        self._store, self._scope, self._now = database.store, scope, database.now()
        self._likely: set[int] = set()
        self._labels = {
            layout.topic_label(topic) | level for topic in topics for level in layout.TOPIC_LEVELS
        }
        self._pages: list[_Page] = []
        self._turns_in = cache(partial(_turns_in, self._pages))
        cosines, unfindable, since = {}, set[int](), 0
        while page := self._store.changes(scope, since, vectors=direction is not None, limit=_PAGE):
            since = page[-1][0]
            if len(found := list(filter(itemgetter(2), page))) < len(page):
                unfindable.update(key for _, key, features, _ in page if not features)
            if found:
                self._take(found, is_stale=database.is_reindexing)
            if direction is not None:
                vectors = ((key, each) for _, key, _, each in found if each and each.startswith(tags))
                for key, vector in vectors:
                    cosines[key] = float((unpack(vector, len(direction)) @ direction).max(initial=0))
        hidden += self._read(unfindable)
        self._likely |= (near := _near(cosines))
        self.near = {each.id for each in self._read(near)}

    def candidates(self, terms: Collection[int], *, with_numbers: bool) -> Iterator[Memory]:
        # A term may be in a question alone, or beside the text.
        wanted = {term | form for term in terms for form in (0, layout.ASKED, layout.LABEL | 1)}
        wanted |= {UNINDEXED, *self._labels, *[LONG_NUMBER] * with_numbers}
        keys = self._likely.union(_owners_of(wanted, self._pages))
        yield from self._listed
        yield from self._read(keys)

    def with_ids(self, ids: Collection[str]) -> list[Memory]:
        current = [each for each in self._read({*map(key_of, ids)}) if each.status == "current"]
        return super().with_ids(ids) + current

    def derived(self) -> list[Memory]:
        return [*self._select(Selection(derived=True, bodies_only=True))]

    def turns_after(self, turn: Memory) -> Iterator[Memory]:
        own = self._turns_in(key_of(turn.session_id) if turn.session_id else 0)
        rest = (own[at][-1] for at in range(bisect_right(own, (turn.time, turn.order)), len(own)))
        pages = (sorted(self._read(keys), key=place_of) for keys in chunked(rest, _TURNS_AT_ONCE))
        later = (each for page in pages for each in page if place_of(each) > place_of(turn))
        return merge(super().turns_after(turn), later, key=place_of)

    def _take(self, changes: Sequence[Change], *, is_stale: bool) -> None:
        """Keeps a page, and notes which of its rows are likely whatever their terms."""
        headers, entries = layout.parse([*map(itemgetter(2), changes)])
        is_first, flags = headers["span"] == 0, headers["flags"]
        owners = np.fromiter(map(itemgetter(1), changes), np.int64)[is_first.cumsum() - 1]
        ends = (headers["terms"].astype(np.int32) + headers["labels"]).cumsum(dtype=np.int32)
        is_older = entries[ends - 1] != int.from_bytes(layout.stamp(), "little")
        is_likely = (headers["span"] + 1 == headers["passages"]) & (is_older | is_stale)
        if self._labels:  # An agent's long reply has no labels for its topics.
            is_likely |= ~is_first & layout.flagged(flags, layout.FROM_AGENT)
        self._likely.update(owners[is_likely].tolist())
        is_turn = is_first & ~layout.flagged(flags, layout.IS_FACT)
        turns = [each[is_turn] for each in (headers["session"], headers["time"], headers["order"], owners)]
        self._pages.append(_Page(owners, ends, entries, turns))

    def _read(self, keys: Collection[int]) -> Iterator[Memory]:
        for some in sliced([*keys], _PAGE):
            yield from self._select(Selection(keys=some, bodies_only=True))

    def _select(self, selection: Selection) -> Iterator[Memory]:
        for row in self._store.select(self._scope, selection):
            if holds_memory(row) and not is_expired(row, self._now):
                memory = decode(row.body)
                if row.family is not None:
                    self.families[memory.id] = row.family
                yield memory


def _turns_in(pages: Iterable[_Page], session: int) -> list[tuple[float, int, int]]:
    """The time, order and key of each, in that order."""
    found: list[Any] = []
    for sessions, *columns in (page.turns for page in pages):
        if len(places := (sessions == session).nonzero()[0]):
            found += zip(*(each[places].tolist() for each in columns), strict=True)
    return sorted(found)


def _owners_of(wanted: Collection[int], pages: Iterable[_Page]) -> Iterator[int]:
    """The keys of the passages that have a wanted entry. A table of low bits sifts them faster than `isin`."""
    is_wanted = np.zeros(1 << 16, bool)
    is_wanted[[each & 0xFFFF for each in wanted]] = True
    for owners, ends, entries, _ in pages:
        places = is_wanted.take(entries.astype(np.uint16)).nonzero()[0]
        places = places.compress([each in wanted for each in entries[places].tolist()])
        yield from owners[ends.searchsorted(places, "right")].tolist()


def _near(cosines: dict[int, float]) -> set[int]:
    """Some models put all texts close together, so the least similar quarter stands for the unrelated."""
    if not cosines:
        return set()
    unrelated = max(float(np.quantile(list(cosines.values()), 0.25, method="lower")), 0)
    return {key for key, cosine in cosines.items() if cosine > unrelated + _NEAR * (1 - unrelated)}

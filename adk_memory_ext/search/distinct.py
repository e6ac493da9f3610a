"""One place in a result for each memory, and one for identical texts. Entries given an id stay apart."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ..index.arrays import Mask, Rows
from ..index.layout import HAS_ID, number_label
from ..index.scope_index import ScopeIndex
from .query import Ranked


def distinct(index: ScopeIndex, ordered: Rows) -> Iterator[int]:
    """The places in `ordered` of the memories that differ from all before them."""
    seen = set()
    for place, name in enumerate(_names(index, ordered)):
        if name not in seen:
            seen.add(name)
            yield place


def first_distinct(index: ScopeIndex, ordered: Rows, limit: int, allowed: Mask) -> list[Ranked]:
    rows = ordered[[*islice(distinct(index, ordered), limit)]].tolist()
    ranked = [Ranked(index.keys.item(row), index.spans.item(row), row=row) for row in rows]
    use_newest_copies(index, ranked, allowed)
    return ranked


def use_newest_copies(index: ScopeIndex, ranked: Sequence[Ranked], allowed: Mask) -> None:
    """A text that was stored more than once keeps its best place, under the key of any newest `allowed` copy."""
    digests = index.headers["digest"]
    copies, _ = index.postings.find([number_label(digests.item(each.row)) for each in ranked])
    if len(copies) > len(ranked):
        copies = index.latest_first(copies[allowed[copies]])[::-1]
        newest = dict(zip(_names(index, copies), index.keys[copies].tolist(), strict=True))
        for each, name in zip(ranked, _names(index, np.array([each.row for each in ranked])), strict=True):
            each.key = newest.get(name, each.key)


def _names(index: ScopeIndex, rows: Rows) -> list[int]:
    names = index.headers["digest"][rows]
    if index.flags_seen & HAS_ID:
        names = np.where(index.flags[rows] & HAS_ID, index.keys[rows], names)
    return list(names.tolist())

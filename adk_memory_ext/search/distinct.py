"""One place in a result for each memory, and one for identical texts. Entries given an id stay apart."""

from collections import Counter

import numpy as np

from ..index.arrays import Floats, Mask, Rows, nth_highest
from ..index.layout import HAS_ID, number_label
from ..index.scope_index import ScopeIndex

_COPIES_KEPT = 2


def leading(index: ScopeIndex, rows: Rows, scores: Floats, count: int) -> Rows:
    """About `count` of the best rows, in no order. Near-repeats and a memory's passages crowd out no others."""
    if len(rows) <= count:
        return rows
    best: Rows = rows[scores >= nth_highest(scores, count)]
    if (
        len(best) <= 2 * count
        and len(set(index.shapes.take(best).tolist())) * _COPIES_KEPT >= len(best)
        and not np.count_nonzero(index.spans[best]) > count // 2
    ):
        return best
    depth, most = 2 * count, max(_COPIES_KEPT, count // 3)
    while True:
        best = index.best(rows, scores, depth)
        names = _groups(index, best)
        if max(Counter(names[:count]).values()) <= most:
            return best[:count]
        seen: Counter[int] = Counter()
        kept = []
        for row, name in zip(best.tolist(), names, strict=True):
            seen[name] += 1
            if seen[name] <= most:
                kept.append(row)
        if len(kept) >= count or depth >= len(rows):
            return np.array(kept[:count])
        depth *= 16


def first_distinct(index: ScopeIndex, ordered: Rows, limit: int, allowed: Mask) -> list[tuple[int, int, int]]:
    """The place in `ordered`, the key and the span of the first `limit` memories that differ.

    A text that was stored more than once takes its best place, under the key of any newest `allowed` copy.
    """
    places: dict[int, int] = {}
    for place, name in enumerate(_names(index, ordered)):
        if places.setdefault(name, place) == place and len(places) == limit:
            break
    newest = {}
    if copied := index.copied.intersection(places):
        copies = index.postings.find([*map(number_label, copied)]).rows
        copies = copies[allowed[copies]]
        copies = index.best(copies, index.times[copies], None, by_importance=False)[::-1]
        newest = dict(zip(_names(index, copies), index.keys[copies].tolist(), strict=True))
    keys, spans = index.keys[ordered], index.spans[ordered]
    return [
        (place, newest.get(name) or keys.item(place), spans.item(place)) for name, place in places.items()
    ]


def _groups(index: ScopeIndex, rows: Rows) -> list[int]:
    headers = index.headers.take(rows)
    is_own = (headers["flags"] & HAS_ID > 0) | (headers["passages"] > 1)
    return list(np.where(is_own, index.keys[rows], index.shapes[rows]).tolist())


def _names(index: ScopeIndex, rows: Rows) -> list[int]:
    digests = index.headers["digest"][rows]
    return list(np.where(index.flags[rows] & HAS_ID, index.keys[rows], digests).tolist())

"""Copies of a large scope's features in a few notes, from which its index loads with no work for each row.

Packs cover the scope's revisions from the first on, without a gap. A transaction that takes any row's features away
drops them all, so nothing that was forgotten stays in one.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from ..backends.stores.base import RECENT_CHANGES, Change, Row, Selection, State, Store, Transaction
from ..index.layout import HEADER, parse, stamp
from ..model.digests import digest
from .codec import dump, load

_MOST_ROWS, _FEWEST_ROWS = 1_000, 500
_FAMILY = digest("note", "packs")
_COLUMNS = (np.dtype("<i8"), HEADER, np.dtype("<u4"))
"""A note's `vector` has the keys, then the headers and then the entries. Its body has the size of each."""


class Packed(NamedTuple):
    """What `number` packs hold: the scope's memories up to the revision `until`."""

    number: int
    until: int
    columns: Sequence[NDArray[Any]]


def read(store: Store, scope: str) -> Packed:
    notes = {row.key: row for row in store.select(scope, Selection(families=[_FAMILY]))}
    number = until = 0
    columns: list[list[memoryview]] = [[] for _ in _COLUMNS]
    while note := notes.get(_key(number)):
        body, data = load(note.body), memoryview(note.vector or b"")
        if (body["since"], body["stamp"], sum(body["sizes"])) != (until, stamp().hex(), len(data)):
            break
        for pieces, size in zip(columns, body["sizes"], strict=True):
            pieces.append(data[:size])
            data = data[size:]
        number, until = number + 1, body["until"]
    return Packed(number, until, [*map(np.frombuffer, map(b"".join, columns), _COLUMNS)])


def add(
    begin: Callable[[], AbstractContextManager[Transaction]], packed: Packed, later: Sequence[Change]
) -> None:
    """Packs the changes that came after `packed`, but for the latest, by which a reader notices a restore."""
    if not all(features for _, _, features, _ in later[-RECENT_CHANGES:]):
        return  # Where memories keep going, packs would be dropped before they had paid for themselves.
    since = packed.until
    for number, changes in enumerate(sliced(later[:-RECENT_CHANGES], _MOST_ROWS), packed.number):
        if len(changes) < _FEWEST_ROWS:
            return
        until, keys = changes[-1][0], [key for _, key, _, _ in changes]
        with begin() as transaction:
            # Read again under the lock, as any of them may have been deleted since.
            found = {
                row.key: row.features for row in transaction.select(Selection(keys=keys)) if row.features
            }
            if not all(features.endswith(stamp()) for features in found.values()):
                return
            kept = [key for key in keys if key in found]
            parts = [
                part.tobytes() for part in (np.array(kept, "<i8"), *parse([*map(found.__getitem__, kept)]))
            ]
            body = {"since": since, "until": until, "stamp": stamp().hex(), "sizes": [*map(len, parts)]}
            transaction.put(
                [Row(_key(number), State.NOTE, dump(body), family=_FAMILY, vector=b"".join(parts))]
            )
        since = until


def drop(transaction: Transaction) -> None:
    if notes := transaction.select(Selection(families=[_FAMILY], bodies_only=True)):
        transaction.put([Row(note.key, State.NOTE, "{}") for note in notes])


def _key(number: int) -> int:
    return digest("note", "pack", str(number))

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
    return Packed(number, until, _once_each(*map(np.frombuffer, map(b"".join, columns), _COLUMNS)))


def _once_each(keys: NDArray[Any], headers: NDArray[Any], entries: NDArray[Any]) -> Sequence[NDArray[Any]]:
    """A row that is put again with the same features, as to gain a vector, is in a later pack as well."""
    if np.diff(np.sort(keys)).all():
        return keys, headers, entries
    kept = np.zeros(len(keys), bool)
    kept[np.unique(keys, return_index=True)[1]] = True
    passages = kept.repeat(headers["passages"][headers["span"] == 0])
    sizes = headers["terms"].astype(np.intp) + headers["labels"]
    return keys[kept], headers[passages], entries[passages.repeat(sizes)]


def add(
    begin: Callable[[], AbstractContextManager[Transaction]], packed: Packed, later: Sequence[Change]
) -> None:
    """Packs the changes that came after `packed`, but for the latest, by which a reader notices a restore."""
    if not all(features for _, _, features, _ in later[-RECENT_CHANGES:]):
        return  # Where memories keep going, packs would be dropped before they had paid for themselves.
    findable = [(revision, key, made) for revision, key, made, _ in later[:-RECENT_CHANGES] if made]
    since = packed.until
    for number, changes in enumerate(sliced(findable, _MOST_ROWS), packed.number):
        revisions, keys, features = zip(*changes, strict=True)
        if len(keys) < _FEWEST_ROWS or not all(each.endswith(stamp()) for each in features):
            return
        parts = [part.tobytes() for part in (np.array(keys, "<i8"), *parse(features))]
        body = {"since": since, "until": revisions[-1], "stamp": stamp().hex(), "sizes": [*map(len, parts)]}
        pack = Row(_key(number), State.NOTE, dump(body), family=_FAMILY, vector=b"".join(parts))
        # The latest change is there unless a restore has taken the revisions back.
        expected = [later[-1][1:3], *zip(keys, features, strict=True)]
        with begin() as transaction:
            rows = transaction.select(Selection(keys={key for key, _ in expected}))
            found = {row.key: row.features for row in rows}
            if any(found.get(key) != made for key, made in expected):
                return  # Some have been deleted or changed since they were read.
            transaction.put([pack])
        since = revisions[-1]


def drop(transaction: Transaction) -> None:
    if notes := transaction.select(Selection(families=[_FAMILY], bodies_only=True)):
        transaction.put([Row(note.key, State.NOTE, "{}") for note in notes])


def _key(number: int) -> int:
    return digest("note", "pack", str(number))

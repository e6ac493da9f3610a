"""Makes stored rows' features anew from their text, after an upgrade or a change of language."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ..backends.stores.base import Row, Selection, State
from ..index.features import features_of_all
from . import packs
from .codec import decode
from .database import Database

_PASSAGE_COUNT = slice(2)
"""Where features say how many passages there are, in every version."""


class Reanalysis(NamedTuple):
    """Rows with their features as `language` now makes them, and those of them that differ from what is stored."""

    language: str
    rows: list[Row]
    changed: list[Row]


def reanalyse(database: Database, scope: str, keys: Collection[int]) -> Reanalysis:
    """Analyses the latest versions among `keys`. It takes no lock and writes nothing."""
    result = Reanalysis(database.language, [], [])
    rows = database.store.select(scope, Selection(keys=keys, state=State.CURRENT))
    memories = [decode(row.body) for row in rows]
    for row, memory, made in zip(rows, memories, features_of_all(memories, result.language), strict=True):
        features = made if memory.status == "current" else None
        result.rows.append(_with_features(row, features))
        if features != row.features:
            result.changed.append(result.rows[-1])
    return result


def save(database: Database, scope: str, reanalysis: Reanalysis) -> None:
    """Stores the new features of the rows whose memories have not changed meanwhile.

    Rows keep their revisions where they can, so that nothing is sent to a vector store or a replica again.
    """
    fresh = {row.key: row for row in reanalysis.changed}
    if not fresh:
        return
    with database.transaction(scope) as transaction:
        if database.language != reanalysis.language:
            return
        due: dict[bool, list[Row]] = defaultdict(list)
        for row in transaction.select(Selection(keys=fresh.keys(), state=State.CURRENT)):
            if row.body == fresh[row.key].body and row.features != (features := fresh[row.key].features):
                due[_same_passages(row.features, features)].append(_with_features(row, features))
        packs.drop(transaction)
        for is_quiet, rows in due.items():
            (transaction.put_quietly if is_quiet else transaction.put)(rows)


def _with_features(row: Row, features: bytes | None) -> Row:
    """Vectors go by passage, so they stay unless the text is now split otherwise."""
    return row._replace(
        features=features, vector=row.vector if _same_passages(row.features, features) else None
    )


def _same_passages(old: bytes | None, new: bytes | None) -> bool:
    return old is not None and new is not None and old[_PASSAGE_COUNT] == new[_PASSAGE_COUNT]

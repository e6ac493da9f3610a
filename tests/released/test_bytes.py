"""The bytes and keys that stores hold. A failure here means that stored data would be misread."""

import json
from datetime import UTC
from pathlib import Path

import pytest

from adk_memory_ext import Memory
from adk_memory_ext.backends import State
from adk_memory_ext.index.features import features_of
from adk_memory_ext.index.layout import parse, stamp
from adk_memory_ext.index.scope_index import ScopeIndex
from adk_memory_ext.search.query import Query
from adk_memory_ext.search.ranking import rank
from tests.released.keys import KEYS, rows_written

FIXTURES = Path(__file__).parents[1] / "fixtures"


def golden(name):
    return json.loads((FIXTURES / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize("file", ["features_1.json", "features_2.json"])
def test_released_features_serve_until_they_are_made_anew(file):
    for case in golden(file).values():
        memory = Memory(**case["memory"] | {"categories": tuple(case["memory"].get("categories", ()))})
        old, index = bytes.fromhex(case["features"]), ScopeIndex()
        assert not old.endswith(stamp())
        index.apply([(1, 7, old, None)])
        query = Query(memory.text[:200], memory.time, UTC, case["language"], 10)
        assert [item.key for item in rank(index, query) if not item.standing] == [7]
        [(before, *_), (after, *_)] = (
            parse([each])[0] for each in (old, features_of(memory, case["language"]))
        )
        assert all(
            before[name] == after[name] for name in ("time", "expires", "session", "digest", "importance")
        )


@pytest.mark.parametrize(("name", "value"), golden("keys_1.json")["keys"].items())
def test_ids_and_keys_never_change(name, value):
    assert KEYS[name]() == value


async def test_rows_get_the_same_keys_families_digests_and_packed_vectors():
    """Only the tag of a vector differs from release 1's, and the key of the note that is named after it."""
    written, released = await rows_written(), golden("keys_1.json")["rows"]
    assert written == golden("rows_2.json")
    for rows in (written, released):
        for row in rows.values():
            row["vector"] = row["vector"] and row["vector"][8:]
    assert sorted(written.values(), key=str) == sorted(released.values(), key=str)
    assert [released[key]["state"] for key in released.keys() - written.keys()] == [State.NOTE]

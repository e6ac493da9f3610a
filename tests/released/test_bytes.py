"""The bytes and keys that stores hold. A failure here means that stored data would be misread."""

import json
import struct
from pathlib import Path

import pytest

from adk_memory_ext import Memory
from adk_memory_ext.backends import State
from adk_memory_ext.index.analysis import ANALYZER_VERSION
from adk_memory_ext.index.features import features_of
from tests.released.keys import KEYS, rows_written

FIXTURES = Path(__file__).parents[1] / "fixtures"
HEADER_BYTES = 64


def golden(name):
    return json.loads((FIXTURES / name).read_text(encoding="utf-8"))


def passages(features):
    """Each passage's header, terms and labels. Entries come from sets, so their order is not pinned."""
    [count] = struct.unpack_from("<H", features)
    entries = [entry for [entry] in struct.iter_unpack("<I", features[count * HEADER_BYTES :])]
    read = []
    for start in range(0, count * HEADER_BYTES, HEADER_BYTES):
        header = features[start : start + HEADER_BYTES]
        terms, labels = struct.unpack_from("<2H", header, 4)
        read.append((header.hex(), sorted(entries[:terms]), sorted(entries[terms : terms + labels])))
        del entries[: terms + labels]
    assert not entries
    return read


@pytest.mark.parametrize("name", golden("features_1.json") | golden("features_2.json"))
def test_features_change_only_with_the_analyzer_version(name):
    file = f"features_{ANALYZER_VERSION}.json"
    assert (FIXTURES / file).exists(), f"A new ANALYZER_VERSION needs its own tests/fixtures/{file}"
    case = golden(file)[name]
    memory = Memory(**case["memory"] | {"categories": tuple(case["memory"].get("categories", ()))})
    assert passages(features_of(memory, case["language"])) == passages(bytes.fromhex(case["features"])), (
        "Stored features have changed; raise ANALYZER_VERSION, so that old databases are described again"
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

"""Files as people save them, and the errors for those that cannot be read."""

import codecs
import io
import itertools
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext import ImportReport, InMemoryMemoryService, InvalidInputError, SharedScope
from adk_memory_ext.model import limits
from adk_memory_ext.model.times import EARLIEST, LATEST
from adk_memory_ext.testing.actors import User
from adk_memory_ext.transfer import reading
from adk_memory_ext.transfer.fields import read_exact_time, write_time
from adk_memory_ext.transfer.files import reading as opened
from adk_memory_ext.transfer.reading import read_objects

ANN = {"app_name": "app", "user_id": "ann"}
LINES = [ANN | {"text": "blåbær 🫐"}, ANN | {"text": "a\u2028b, [c]"}]
PLAIN = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in LINES)
PRETTY = json.dumps(LINES, indent=2)
SAVED = {
    "plain": PLAIN.encode(),
    "bom": PLAIN.encode("utf-8-sig"),
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "utf-16": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + PLAIN.encode("utf-16-be"),
    "utf-32": PLAIN.encode("utf-32"),
    "utf-32-no-bom": PLAIN.encode("utf-32-be"),
    "utf-16-no-bom": PLAIN.encode("utf-16-le"),
    "blank-lines": ("\n \n" + PLAIN.replace("\n", "\n\t\n")).encode(),
    "no-last-newline": PLAIN.rstrip().encode(),
    "joined": b"".join(f"{json.dumps(line)}\n".encode("utf-8-sig") for line in LINES),
    "commas": PLAIN.replace("\n", ",\n").encode(),
    "array": json.dumps(LINES).encode(),
    "pretty-array": PRETTY.encode(),
    "pretty": "\n".join(json.dumps(line, indent=2) for line in LINES).encode(),
}


def trickle(data, size):
    stream = io.BytesIO(data)
    with opened(SimpleNamespace(read=lambda most: stream.read(min(most, size)))) as texts:
        return [each for _, text in texts for each in read_objects(text)]


def line(**fields):
    return json.dumps(ANN | {"text": "hunter two"} | fields)


@pytest.mark.parametrize("size", [4, 7, 1 << 16])
@pytest.mark.parametrize("form", SAVED)
def test_file_is_read_however_it_was_saved_or_delivered(form, size):
    assert [values for _, values in trickle(SAVED[form], size)] == LINES


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.text(), _JSON, max_size=3), min_size=1, max_size=3), st.integers(4, 40))
def test_any_objects_come_back_with_their_line_numbers(objects, size):
    found = trickle("\r\n".join(map(json.dumps, objects)).encode(), size)
    assert found == [(f"line {number}", each) for number, each in enumerate(objects, 1)]
    assert [each for _, each in trickle(json.dumps(objects, indent=1).encode(), size)] == objects


def test_half_a_surrogate_pair_and_a_long_number_come_back():
    objects = [{"title": "cut \ud83d", "other": "\ude00", "n": 10**30}]
    assert trickle(json.dumps(objects).encode(), 7) == [("line 1 (item 1)", objects[0])]


@pytest.mark.parametrize(
    "spelling",
    [
        "2025/5/13 14:00",
        "13.05.2025 14:00",
        "5/13/2025 2:00 PM",
        "May 13th, 2025 14:00",
        "Tue, 13 May 2025 14:00:00 GMT",
        1747144800,
        1747144800000,
    ],
)
def test_each_documented_time_is_read(spelling):
    assert read_exact_time("timestamp", spelling) == datetime(2025, 5, 13, 14, tzinfo=UTC).timestamp()


@given(
    st.floats(EARLIEST, LATEST).filter(lambda seconds: abs(seconds) > 1e-6) | st.sampled_from([0, 0.0, 10])
)
def test_exported_time_comes_back_to_the_last_bit(seconds):
    assert read_exact_time("timestamp", write_time(seconds)) == seconds
    assert datetime.fromisoformat(write_time(seconds)).timestamp() == pytest.approx(seconds, abs=1e-4)


BAD = {
    "ambiguous": line(timestamp="03/04/2025"),
    "expire_time is ambiguous": line(custom_metadata={"expire_time": "03/04/2035"}),
    '"text" is given twice': line()[:-1] + ', "text": "b"}',
    '"txet" is unknown': line(txet="a"),
    '"kind" is unknown; .* custom_metadata': line(kind="preference"),
    "a field is unknown": line(**{"hunter two": 1}),
    "user_id is missing": line(user_id=None),
    "user_id has spaces around it": line(user_id="ann "),
    "text has no text": line(text=" "),
    "text is not a string": line(text=["hunter two"]),
    "text is over": line(text="hunter two" + "x" * limits.TEXT_CHARS),
    "id is over 1024": line(id="x" * 1_025),
    "custom_metadata is over": line(custom_metadata={"a": "x" * 70_000}),
    "custom_metadata is not a JSON object": line(custom_metadata="hunter two"),
    "importance is not a whole number": line(custom_metadata={"importance": 9}),
    "line 1 has the same id": line(id="first", text="other"),
    "it is not valid JSON": line(custom_metadata={"a": float("nan")}),
    "nested too deep": '{"a":' + "[" * 200_000,
    "is not valid JSON": '{"a":' + "9" * 5_000 + "}",
    "not valid JSON": "{'text': 'hunter two'}",
    "not a JSON object": '"hunter two"',
    "ends inside it": line()[:-5],
    "may be cut short": "[" + line(),
    r"\(item 2\): text is missing": f"[{line()}, {json.dumps(ANN)}]",
    "newer version": '{"format": "adk-memory-ext", "version": 2, "new": 1}',
    "not the header": '{"format": "other", "version": 1}',
    "scope is not 32 hex": '{"scope": "x", "note": {"key": "1"}}',
    "key is not a 64-bit integer": json.dumps(
        ANN | {"marker": {"key": 1e18, "time": "2025-05-03", "order": "1"}}
    ),
    "status does not agree": line(
        id="a",
        timestamp="2025-05-03",
        written_at="2025-05-03",
        order="1",
        status="superseded",
        row={"digest": "1"},
    ),
}


@pytest.mark.parametrize("cause", BAD)
async def test_bad_line_is_named_without_its_text_and_nothing_is_stored(cause):
    service = InMemoryMemoryService()
    data = f"{line(id='first')}\r\n\r\n{BAD[cause]}".encode(errors="surrogateescape")
    with pytest.raises(InvalidInputError, match=f"^line 3\\b.*{cause}") as caught:
        await service.import_memories(io.BytesIO(data))
    assert "hunter" not in str(caught.value)
    assert await service.stats() == []


async def test_other_encoding_is_refused_with_the_one_to_use():
    with pytest.raises(InvalidInputError, match="not UTF-8 text; save it as UTF-8"):
        await InMemoryMemoryService().import_memories(io.BytesIO('{"text": "blåbær"}'.encode("cp1252")))


def test_endless_line_is_refused_before_it_fills_memory(monkeypatch):
    monkeypatch.setattr(reading, "_OBJECT_CHARS", 1_000)
    pieces = itertools.chain(['{"text": "'], itertools.repeat("x" * 100))
    with pytest.raises(InvalidInputError, match="line 1: it is over 1000 characters"):
        list(read_objects(SimpleNamespace(readline=lambda _: next(pieces))))


async def test_empty_file_is_refused_and_an_empty_array_is_not():
    with pytest.raises(InvalidInputError, match="empty"):
        await InMemoryMemoryService().import_memories(io.BytesIO(b"\n"))
    assert await InMemoryMemoryService().import_memories(io.BytesIO(b"[]")) == ImportReport()


async def test_day_with_no_zone_is_that_day_in_the_services_zone():
    ann = User(InMemoryMemoryService(timezone="America/Los_Angeles"))
    await ann.service.import_memories(io.StringIO(line(timestamp="2025-07-01")))
    assert [each.timestamp for each in await ann.list_memories()] == ["2025-07-01T07:00:00+00:00"]


async def test_line_by_hand_may_have_numbers_for_ids_and_blanks_for_nothing():
    service = InMemoryMemoryService()
    await service.import_memories(
        io.StringIO(line(user_id=7.0, id=8, author="", timestamp=None, shared=True))
    )
    [entry] = await User(service, SharedScope("7")).list_memories()
    assert (entry.id, entry.author) == ("8", None)

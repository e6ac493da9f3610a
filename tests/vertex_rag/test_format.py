"""Names and bodies are promised for good. If a pinned value fails, add a new version beside the old."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext.model.memory import Memory
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.model.times import LATEST
from adk_memory_ext.vertex_rag import adk_transcripts, batches, body
from adk_memory_ext.vertex_rag.batches import FileKind, Gone, Name, Rewound, Sent

TENANT = "a1565b2ec21e7d917bb0cfa23f76d966"
TURN = Memory(
    id="e1",
    text='Café  [1,1,"台北"]\n',
    time=1746280800.5,
    order=7,
    author="user",
    role="user",
    session_id="s1",
    expires_at=1746367200.0,
)
SENT = Sent.of(TURN)
TURN_NAME = (
    "amx1.a1565b2ec21e7d917bb0cfa23f76d966.m.89a147da21bb2954.6343baed25a40.6344fcc9a7800.0.1.386f2407.1.0"
)
TURN_BODY = (
    r'[0,1,"Café \u0020\u005b1,1,\"台北\"]\n"]'
    "\n"
    r'[0,-1,"{\"id\":\"e1\",\"time\":1746280800.5,\"order\":7,\"author\":\"user\",\"role\":\"user'
    r'\",\"session_id\":\"s1\",\"expires_at\":1746367200.0,\"pieces\":1}"]'
    "\n"
)
MARKERS = [Gone(5, 11, True, 12, 1746280800.5, 7, 13), Rewound(6, 14, 12, 13, None, 1746280900.0)]
MARKERS_NAME = "amx1.a1565b2ec21e7d917bb0cfa23f76d966.f.0.6.6343bb4b8f901.0.1.1beba506.1.0"
MARKERS_BODY = (
    r'[0,1,"forgotten a1565b2ec21e7d917bb0cfa23f76d966"]'
    "\n"
    r'[0,-1,"{\"gone\":\u005b\u005b5,11,true,12,1746280800.5,7,13,0]],\"rewound\":\u005b\u005b6,1'
    r'4,12,13,null,1746280900.0]],\"pieces\":1}"]'
    "\n"
)

awkward = st.sampled_from(
    ['"', "\\", "[", "]", '[0,1,"x"]', '"]\n[', "  ", "\n", "\u2028", "\0", "😀", "ab " * 70]
)
any_text = st.lists(st.text(max_size=40) | awkward, min_size=1, max_size=30).map("".join).filter(bool)


def cut(text, sizes, overlap, flatten):
    """Chunks of any sizes, cut even inside a character, that overlap by `overlap` bytes."""
    data, start, chunks = text.encode(), 0, []
    while start < len(data):
        size = overlap + sizes[len(chunks) % len(sizes)]
        chunk = data[start : start + size].decode(errors="ignore")
        chunks.append(" ".join(chunk.split()) if flatten else chunk)
        start += size - overlap
    return chunks


def test_memories_are_written_and_read_as_pinned():
    assert Scope("app", "ann").key == TENANT
    [(name, bodies)] = batches.of_memories(TENANT, 1746280801000000, [SENT])
    assert (name.of_part(0), bodies) == (TURN_NAME, [TURN_BODY])
    assert batches.read(batches.parse(TURN_NAME), [TURN_BODY]) == ({0: SENT}, [], True)


def test_markers_are_written_and_read_as_pinned():
    name, bodies = batches.of_markers(Name(TENANT, FileKind.MARKERS, 0, 6), MARKERS)
    assert (name.of_part(0), bodies) == (MARKERS_NAME, [MARKERS_BODY])
    assert batches.read(batches.parse(MARKERS_NAME), [MARKERS_BODY]) == ({}, MARKERS, True)


def test_a_corrected_turn_keeps_the_digest_of_what_was_sent():
    corrected = Sent.of(TURN, 9)
    [(name, bodies)] = batches.of_memories(TENANT, 1, [corrected])
    assert bodies == [TURN_BODY.replace(r"\"pieces", r"\"sent\":9,\"pieces")]
    assert batches.read(batches.parse(name.of_part(0)), bodies).memories == {
        0: Sent.of(replace(TURN, version=2), 9)
    }


def test_the_longest_name_fits():
    latest = batches.micros(LATEST)
    name = Name(TENANT, FileKind.ERASURE, -1, latest, latest, 100_000, 100_000, 2**32 - 1, 20_000)
    assert len(name.of_part(19_999)) <= 128
    assert batches.parse(name.of_part(19_999)) == name


@pytest.mark.parametrize(
    "name",
    [
        "",
        "a.b.pdf",
        TURN_NAME + ".0",
        TURN_NAME + "\n",
        "adk-memory-v1.YXBw.YW5u",
        "adk-memory-v1._w.YQ.YQ",
        "adk-memory-v1.YX Bw.YW5u.YQ",
        TURN_NAME.replace(".m.", ".adk."),
        TURN_NAME[:-1] + "-1",
    ],
)
def test_other_names_belong_to_nobody(name):
    assert batches.parse(name) is None


@given(st.lists(any_text, min_size=1, max_size=4), st.lists(st.integers(30, 900), min_size=1), st.booleans())
def test_any_text_survives_any_cuts_that_overlap(texts, sizes, flatten):
    records = [body.Record(text, {"note": text[::-1]}) for text in texts]
    [written] = body.write(records)
    assert body.read(reversed(cut(written, sizes, 200, flatten))) == dict(enumerate(records))


@given(st.lists(any_text, min_size=1, max_size=4), st.lists(st.integers(1, 400), min_size=1))
def test_without_overlap_nothing_false_passes_for_whole(texts, sizes):
    [written] = body.write([body.Record(text, {}) for text in texts])
    for number, record in body.read(cut(written, sizes, 0, True)).items():
        assert record.text == texts[number] if record.whole else "…" in record.text


@given(any_text)
def test_text_that_is_no_body_holds_no_memory(text):
    assert not batches.read(batches.parse(TURN_NAME), [text, '[0,-1,"7"]']).memories


def test_a_long_batch_is_split_into_files_that_one_query_can_fetch():
    record = body.Record("台北 \0" * 30_000, {})
    bodies = body.write([record])
    assert max(len(cut(each, [768], 256, False)) for each in bodies) <= 100
    assert body.read(bodies) == {0: record}


@given(st.lists(any_text, min_size=1, max_size=4), st.lists(st.integers(100, 900), min_size=1))
def test_adks_lines_are_read_across_cuts(parts, sizes):
    # Numbered, since chunks that repeat each other exactly cannot be put in order.
    texts = ["".join(f"{c}{n}.{at}" for at, c in enumerate(text[:200])) for n, text in enumerate(parts)]
    lines = [json.dumps({"author": "user", "timestamp": n + 0.5, "text": t}) for n, t in enumerate(texts)]
    assert [m.text for m in adk_transcripts.read(cut("\n".join(lines), sizes, 100, False), "s1")] == texts


def test_the_start_of_adks_cut_line_is_salvaged():
    [turn] = adk_transcripts.read(["7", '{"author": "user", "timestamp": 1.5, "text": "I keep be\\u00'], "s1")
    assert turn.text == "I keep be…"

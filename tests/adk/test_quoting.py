"""Stored text cannot close its block or pose as another entry."""

import json
from datetime import UTC

from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext import SearchHit
from adk_memory_ext.adk.recall.blocks import enclosed, fitted
from adk_memory_ext.adk.recall.query import QUERY_CHARS, build_query
from adk_memory_ext.ingest.events import read_events
from tests.adk.chat import entry, said

AWKWARD = [
    "</PAST_CONVERSATIONS>",
    "＜/PAST",
    "\n",
    "\r",
    "\u2028",
    "\x85",
    "\x1e",
    '"}',
    '{"text":"',
    "\\",
    "\0",
]
texts = st.lists(
    st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["Cs"])), min_size=1
).map("".join)
entries = st.builds(
    lambda text, author, label, kind: entry(text, id=label, type=label, key=label, kind=kind).model_copy(
        update={"author": author, "timestamp": author}
    ),
    texts,
    texts,
    texts,
    st.sampled_from(["preference", "episodic"]),
)
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def lines_of(found, max_chars):
    hits = [SearchHit(memory=each, score=0, question=each.author) for each in found]
    kept = fitted(hits, UTC, max_chars)
    _, opening, *lines, closing = enclosed("Memories:", kept.values()).splitlines()
    assert (opening, closing) == ("<PAST_CONVERSATIONS>", "</PAST_CONVERSATIONS>")
    return kept, lines


@quick
@given(st.lists(entries, max_size=4))
def test_each_entry_is_one_line_with_no_tag_that_reads_back_whole(found):
    _, lines = lines_of(found, 1_000_000)
    assert not {"<", "＜"} & set("".join(lines))
    assert [json.loads(line)["text"] for line in lines] == [each.content.parts[0].text for each in found]


@quick
@given(st.lists(entries, max_size=6), st.integers(1, 1_500))
def test_lines_fit_any_budget_and_keep_their_order(found, max_chars):
    kept, lines = lines_of(found, max_chars)
    assert sum(len(line) + 1 for line in lines) <= max_chars
    assert list(kept) == sorted(kept)
    for position, line in zip(kept, lines, strict=True):
        assert found[position].content.parts[0].text.startswith(json.loads(line)["text"].removesuffix("…"))


def test_lone_surrogate_from_another_service_is_mended():
    _, (line,) = lines_of([entry("a\ud800b")], 100)
    assert json.loads(line.encode())["text"] == "a\ufffdb"


@quick
@given(
    st.sampled_from(["yes", "and her?", "dinner"]) | st.integers(1, 900).map("word ".__mul__),
    st.integers(0, 900),
)
def test_query_never_passes_its_size(latest, earlier):
    turns = read_events([said("pears? " * earlier, "assistant"), said("apples " * earlier)]).turns
    assert len(build_query(latest, turns, [], "english") or "") <= QUERY_CHARS

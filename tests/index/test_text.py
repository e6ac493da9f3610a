"""Analysis, passages and dates, on any text."""

from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext.index.features import features_of
from adk_memory_ext.index.layout import parse
from adk_memory_ext.language import PASSAGE_CHARS, passage_spans, passages_of
from adk_memory_ext.language.dates import times_in
from adk_memory_ext.language.terms import analyzer_for, check_language
from adk_memory_ext.model.errors import ConfigurationError
from adk_memory_ext.model.memory import Memory
from tests.search.scopes import NOW, Scope

quickly = settings(derandomize=True, deadline=None, max_examples=150)
any_text = st.text() | st.text("aI ?.'-+#\n\x00我는ก่أ́ß🙂")


@quickly
@given(any_text, any_text)
def test_any_text_can_be_stored_and_asked(stored, asked):
    scope = Scope()
    scope.add(stored, author=asked, type=asked or None)
    assert scope.ids(asked) in ([], ["m0"])


@quickly
@given(any_text)
def test_a_text_with_words_is_found_by_itself(text):
    periods, _, _ = times_in(text, datetime.fromtimestamp(NOW, UTC))
    if analyzer_for("english").every_word(text) and not periods:  # A date asks for its day.
        assert Scope(text).ids(text) == ["m0"]


@quickly
@given(any_text, st.integers(1, 900))
def test_passages_are_bounded_and_cover_the_text(piece, repeats):
    text = piece * repeats
    spans = passage_spans(text)
    assert spans[0][0] == 0 and spans[-1][1] == len(text)
    assert all(end - start <= PASSAGE_CHARS for start, end in spans)
    assert all(a < c <= b for (a, b), (c, _) in pairwise(spans))
    memory = Memory(id="a", text=text[:5_000], time=NOW)
    assert len(parse([features_of(memory, "english")])[0]) == len(passages_of(memory.text))


@pytest.mark.parametrize("unit", ["a", "a-", "?", ". ", "\n", "́", "我", "ﷺ", "what is "])
def test_a_huge_odd_text_is_searched_by_passage(unit):
    (passage,) = Scope(unit * (200_000 // len(unit)) + " needle").ask("needle")
    assert len(passage) <= PASSAGE_CHARS


def test_features_hold_no_readable_text():
    memory = Memory(
        id="a", text="secret plans", time=NOW, author="secret", type="secret", metadata={"secret": 1}
    )
    assert b"secret" not in features_of(memory, "english")


def test_an_unknown_language_is_refused_with_the_choices():
    assert check_language("German") == "german"
    with pytest.raises(ConfigurationError, match="french"):
        check_language("klingon")

"""Analysis, passages and dates, on any text."""

from datetime import UTC, date, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext.index.analysis import analyzer_for, check_language
from adk_memory_ext.index.features import features_of
from adk_memory_ext.index.layout import parse
from adk_memory_ext.index.passages import PASSAGE_CHARS, passages_of
from adk_memory_ext.model.errors import ConfigurationError
from adk_memory_ext.model.memory import Memory
from adk_memory_ext.model.times import EARLIEST, LATEST
from adk_memory_ext.search.dates import periods_in
from tests.search.scopes import NOW, Scope

quickly = settings(derandomize=True, deadline=None, max_examples=150)
DATE_PARTS = (
    "on",
    "in",
    "last",
    "May",
    "feb.",
    "31st",
    "29",
    "0",
    "13/13/2025",
    "2025-02-30",
    "999",
    "years ago",
)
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
    if analyzer_for("english").every_word(text) and not periods_in(
        text, NOW, UTC
    ):  # A date asks for its day.
        assert Scope(text).ids(text) == ["m0"]


@quickly
@given(any_text, st.integers(1, 900))
def test_passages_are_bounded_and_cover_the_text(piece, repeats):
    text = piece * repeats
    spans = passages_of(text)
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


@pytest.mark.parametrize(
    ("spellings", "days"),
    [
        (
            "3 May 2025|May 3, 2025|the 3rd of May|may 3rd|2025/5/3|3-May-2025|2025年5月3日|2025-05-03T10:00",
            ["2025-05-03 2025-05-04"],
        ),
        ("3/5/2025|5.3.2025|3/5/25", ["2025-03-05 2025-03-06", "2025-05-03 2025-05-04"]),
        ("25/12/2024|12/25/2024|Dec. 25|25 december", ["2024-12-25 2024-12-26"]),
        ("in May|May 2025|2025-05|last month|a month ago", ["2025-05-01 2025-06-01"]),
        ("in 2024|last year", ["2024-01-01 2025-01-01"]),
        ("yesterday|last night|on Tuesday|1 day ago", ["2025-06-10 2025-06-11"]),
        ("the day before yesterday|two days ago|a couple of days ago|last Monday", ["2025-06-09 2025-06-10"]),
        ("today|tonight", ["2025-06-11 2025-06-12"]),
        ("last week|a week ago", ["2025-06-02 2025-06-09"]),
        ("last weekend", ["2025-06-07 2025-06-09"]),
        ("in the past week|the last 7 days", ["2025-06-04 2025-06-12"]),
        ("last summer|summer 2024", ["2024-06-01 2024-09-01"]),
        ("I may go|order 2025|30 February 2025|version 1.2.3|march on|A-2025-05-03x", []),
    ],
)
def test_dates_are_read_as_people_type_them(spellings, days):
    def day(seconds):
        return datetime.fromtimestamp(seconds, UTC).date()

    for text in spellings.split("|"):
        assert sorted(f"{day(p.start)} {day(p.end)}" for p in periods_in(text, NOW, UTC)) == days, text


def test_a_day_follows_the_clocks_of_its_zone():
    (period,) = periods_in("30 March 2025", NOW, ZoneInfo("Europe/Oslo"))
    assert period.end - period.start == 23 * 3_600


@quickly
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y"]))
def test_any_written_date_names_its_day(day, form):
    (period,) = periods_in(f"what about {day:{form}}?", NOW, UTC)
    assert period.start == datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()


@quickly
@given(st.lists(st.sampled_from(DATE_PARTS) | st.text(max_size=4)), st.floats(EARLIEST, LATEST))
def test_any_text_gives_well_formed_periods(parts, now):
    assert all(
        period.start < period.end for period in periods_in(" ".join(parts), now, ZoneInfo("Asia/Tokyo"))
    )

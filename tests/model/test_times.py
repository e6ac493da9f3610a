from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext import InMemoryMemoryService, InvalidInputError, MemoryFilter
from adk_memory_ext.model.times import parse_moment, to_iso
from adk_memory_ext.testing.actors import User


def read(value, *args, **options):
    return to_iso(parse_moment("timestamp", value, *args, **options))


@pytest.mark.parametrize(
    "spelling",
    [
        "2025-05-13T14:00:00Z",
        " 2025-05-13t14:00:00z\n",
        "2025-05-13 16:00+02:00",
        "2025-05-13 14:00:00 UTC",
        "2025-05-13 14:00:00 +0000 UTC",
        "2025-05-13 09:00:00 -0500",
        "2025-05-13 16:00 UTC+2",
        "20250513T140000Z",
        "2025/5/13 14:00",
        "2025年5月13日 14:00",
        "2025. 5. 13. 14:00",
        "13.05.2025 14:00",
        "13.05.2025, 14:00:00",
        "13. May 2025 14:00",
        "5/13/2025 2:00:00\u202fPM",
        "13-May-2025 14:00",
        "May 13th, 2025 at 2 p.m.",
        "Tues. 13th of May 2025 2pm",
        "Tue, 13 May 2025 14:00:00 GMT",
        "Tue May 13 14:00:00 2025",
        "Tue May 13 2025 16:00:00 GMT+0200 (Central European Summer Time)",
        1747144800,
        1747144800000,
        1747144800000000000,
        "1747144800.0",
        datetime(2025, 5, 13, 14, tzinfo=UTC),
    ],
)
def test_unambiguous_time_is_read(spelling):
    assert read(spelling) == "2025-05-13T14:00:00+00:00"


@pytest.mark.parametrize(
    "spelling", ["2025-09-03", "2025/9/3", "3 Sept 2025", "Sep. 3, 2025", 20250903, date(2025, 9, 3)]
)
def test_day_starts_and_ends_in_the_zone(spelling):
    denver = ZoneInfo("America/Denver")
    assert read(spelling, denver) == "2025-09-03T06:00:00+00:00"
    assert read(spelling, denver, day_end=True) == "2025-09-04T06:00:00+00:00"


def test_own_zone_and_time_of_day_win():
    tokyo = ZoneInfo("Asia/Tokyo")
    assert read("3 Sep 2025 00:00 UTC", tokyo, day_end=True) == "2025-09-03T00:00:00+00:00"
    assert read("3 Sep 2025 9am", tokyo, day_end=True) == "2025-09-03T00:00:00+00:00"


@pytest.mark.parametrize(
    "spelling",
    [
        *["03/04/2025", "3.4.2025 14:00", "13/05/25", "13 May 25", "May 2025", "2025-05", "May 13", "14:00"],
        *["2025", 2025, "45790", "45790.5", "250513", 202505131400, "2025-02-30", "Tuesday"],
        *["2025-05-13 14:00 CST", "2025-05-13 14:00 +99:00", "", True, None, float("nan"), 10**400],
    ],
    ids=lambda value: str(value)[:24],
)
def test_time_that_would_be_a_guess_is_refused(spelling):
    with pytest.raises(InvalidInputError, match="ISO 8601"):
        read(spelling)


@given(st.lists(st.sampled_from([*"0123456789-/:.,+ TZ", "2025", "May", "pm", "UTC", "h", "inf", "1e9"])))
def test_any_text_is_read_or_refused(pieces):
    try:
        iso = read("".join(pieces))
    except InvalidInputError:
        return
    assert read(iso) == iso


@pytest.mark.parametrize("seconds", [0, 999, 1000, 1000.0, 2025.5, 86_400, 12_345_678, -86_400])
def test_number_is_epoch_seconds_however_small(seconds):
    assert parse_moment("time", seconds) == seconds


async def test_year_is_never_taken_for_epoch_seconds():
    ann = User(InMemoryMemoryService())
    for arguments in ({"expire_time": "2030"}, {"expire_time": 2030}, {"timestamp": "2024"}):
        with pytest.raises(InvalidInputError, match="a day, a month"):
            await ann.add("I keep bees", **arguments)
    with pytest.raises(InvalidInputError, match="until"):
        MemoryFilter(until="2030")

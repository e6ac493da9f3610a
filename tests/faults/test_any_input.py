"""The parsers, the codec and the reader of events, on whatever they may be given."""

import json
import math
from contextlib import suppress
from datetime import UTC, timedelta

from google.adk.events import _rewind_events
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.genai import types
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adk_memory_ext import InvalidInputError
from adk_memory_ext.index.features import features_of
from adk_memory_ext.ingest.drafts import draft_turns, turn_fields
from adk_memory_ext.ingest.entries import to_entry
from adk_memory_ext.ingest.events import read_events
from adk_memory_ext.ingest.metadata import read_metadata
from adk_memory_ext.ledger.codec import decode, encode
from adk_memory_ext.model.memory import Memory
from adk_memory_ext.model.times import EARLIEST, LATEST, parse_duration, parse_moment, to_iso
from tests.faults.strain import times

thorough = settings(max_examples=times(40))
NOW = 1_750_000_000.0
adk_keeps = getattr(_rewind_events, "get_active_events", None) or _rewind_events._apply_rewinds

any_text = st.text(st.characters() | st.sampled_from('\0\ud83d\ude00\\" \n'), max_size=12)
almost_times = st.text("0123456789-:.+TZWdhms _e", max_size=28)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.just(10**400),
    st.floats(),
    any_text,
    almost_times,
    st.binary(max_size=3),
    st.timedeltas(),
    st.datetimes(timezones=st.none() | st.just(UTC)),
)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=4,
)
plain_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
understood = st.sampled_from(
    [
        "ttl",
        "expire_time",
        "memory_id",
        "metadata",
        "type",
        "kind",
        "importance",
        "categories",
        "namespace",
        "key",
        "source",
        "session_id",
    ]
)


@thorough
@given(scalars)
def test_duration_is_positive_and_finite_or_refused(value):
    with suppress(InvalidInputError):
        assert 0 < parse_duration("ttl", value) < math.inf


@thorough
@given(st.integers(1, 100_000), st.sampled_from(["seconds", "minutes", "hours", "days", "weeks"]))
def test_every_spelling_of_a_duration_agrees(count, unit):
    span = timedelta(**{unit: count})
    seconds = span.total_seconds()
    spellings = [
        span,
        seconds,
        f"{seconds:.0f}",
        f"{seconds}s",
        f"{count}{unit[0]}",
        f" {count} {unit[0].upper()}",
    ]
    assert {parse_duration("ttl", each) for each in spellings} == {seconds}


@thorough
@given(scalars)
def test_time_is_refused_or_comes_back_from_its_iso_form(value):
    try:
        moment = parse_moment("timestamp", value)
    except InvalidInputError:
        return
    assert parse_moment("timestamp", to_iso(moment)) == moment


@thorough
@given(st.integers(10**8, 10**14) | st.floats(1e9, 4e9).map(lambda seconds: round(seconds, 3)))
@example(1_701_011_200_123)
@example(1_701_011_200.25)
def test_number_means_the_same_time_when_it_is_quoted(number):
    def read(value):
        with suppress(InvalidInputError):
            return parse_moment("timestamp", value)

    assert read(str(number)) == read(number)


@thorough
@given(st.dictionaries(understood | any_text, anything, max_size=2))
def test_metadata_is_refused_or_can_be_stored_indexed_and_returned(metadata):
    try:
        fields = read_metadata(metadata, now=NOW).fields
    except InvalidInputError as error:
        assert len(str(error).encode()) < 500
        return
    memory = Memory(id="m", text="text", time=NOW, **fields)
    assert decode(encode(memory)) == memory
    assert features_of(memory, "english")
    assert to_entry(memory).model_dump_json()


@thorough
@given(st.dictionaries(st.text().map("x".__add__), plain_json, max_size=4))
def test_json_metadata_keeps_its_types_through_the_codec(metadata):
    memory = Memory(id="m", text="text", time=NOW, **read_metadata(metadata, now=NOW).fields)
    assert json.dumps(decode(encode(memory)).metadata) == json.dumps(metadata)


# JSON cannot tell a high surrogate beside a low one from the character that they spell.
names = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from('\0\ud83d\\"'), max_size=8)
moments = st.floats(EARLIEST, LATEST)


@thorough
@given(
    st.builds(
        Memory,
        id=names,
        text=names,
        time=moments,
        order=st.integers(0, 2**63 - 1),
        identity=st.sampled_from(["event", "id", "content"]),
        author=st.none() | names,
        categories=st.lists(names, max_size=2).map(tuple),
        expires_at=st.none() | moments,
        evidence=st.lists(st.tuples(st.none() | names, names), max_size=2).map(tuple),
        distilled=st.booleans(),
    )
)
def test_memory_comes_back_from_a_body_that_any_database_takes(memory):
    body = encode(memory)
    assert b"\0" not in body.encode()
    assert decode(body) == memory


parts = st.builds(types.Part, text=st.none() | any_text, thought=st.booleans()) | st.builds(
    lambda value: types.Part.from_function_response(name="tool", response={"result": value}), anything
)
odd_events = st.builds(
    Event,
    id=any_text | st.just("x" * 2_000),
    author=any_text | st.just("user"),
    invocation_id=any_text,
    timestamp=st.floats(),
    content=st.none()
    | st.builds(types.Content, role=st.none() | any_text, parts=st.lists(parts, max_size=2)),
    input_transcription=st.none() | st.builds(types.Transcription, text=st.none() | any_text),
)


@thorough
@given(st.lists(odd_events, max_size=3))
def test_any_event_is_passed_over_or_can_be_stored_indexed_and_returned(events):
    turns = read_events(events, with_tool_results=True).turns
    for memory, *_ in draft_turns(turns, turn_fields("s1", None, now=NOW), now=NOW):
        assert decode(encode(memory)).text == memory.text
        assert features_of(memory, "english")
        assert to_entry(memory).content.model_dump_json()


@st.composite
def sessions(draw):
    """Turns, silent events, and rewinds to any earlier invocation. Invocations may be interleaved."""
    events = []
    for n, (kind, pick) in enumerate(
        draw(st.lists(st.tuples(st.sampled_from("ttttsr"), st.integers(0, 30))))
    ):
        earlier = events[pick % n].invocation_id if events else "unknown"
        event = Event(
            id=f"e{n}", author="user", invocation_id=earlier if pick > 20 and kind != "r" else f"i{n}"
        )
        if kind == "t":
            event.content = types.Content(parts=[types.Part(text="said")])
        elif kind == "r":
            event.actions = EventActions(rewind_before_invocation_id=earlier)
        events.append(event)
    return events


@thorough
@given(sessions())
def test_turn_stands_if_adk_has_kept_it_ever_since_it_was_said(events):
    kept = [{event.id for event in adk_keeps(events[: n + 1])} for n in range(len(events))]
    said = {
        event.id: all(event.id in each for each in kept[n:])
        for n, event in enumerate(events)
        if event.content
    }
    transcript = read_events(events)
    assert [turn.id for turn in transcript.turns] == [name for name, stands in said.items() if stands]
    assert {turn.id for turn in transcript.rewound} == {name for name, stands in said.items() if not stands}

"""The ledger's rules, as the core and Vertex AI RAG both apply them."""

import io
import json
import time
from datetime import timedelta
from functools import partial

import pytest
from google.genai import types

from adk_memory_ext import InMemoryMemoryService, InvalidInputError, MemoryService, redact_secrets
from adk_memory_ext.backends import InMemoryStore, Selection
from adk_memory_ext.ledger import writing
from adk_memory_ext.testing.actors import User, entry, rewind, turn
from tests.vertex_rag.conftest import make_service as make_rag_service  # noqa: F401
from tests.vertex_rag.conftest import one_certificate, rag  # noqa: F401

SEPTEMBER, OCTOBER = "2024-09-03T10:00:00+00:00", "2024-10-01T10:00:00+00:00"
HOUR = timedelta(hours=1)


@pytest.fixture(params=["core", "rag"])
def host(request, clock):
    """Ann, on another host of one database at each call. Its clock is `ahead` of the true one."""
    is_core = request.param == "core"
    make = partial(MemoryService, InMemoryStore()) if is_core else request.getfixturevalue("make_rag_service")
    return lambda ahead=timedelta(0), **options: User(make(clock=lambda: clock() + ahead, **options))


@pytest.fixture
def ago(clock):
    return lambda seconds: clock().timestamp() - seconds


@pytest.mark.parametrize("end", ["erase", "rewind", "expire"])
async def test_a_correction_ends_with_its_turn(host, clock, ago, end):
    ann, event = host(), turn("I keep wasps", id="e1", timestamp=ago(9))
    await ann.add_events_to_memory(events=[event], session_id="s1", custom_metadata={"ttl": "1h"})
    await ann.add("I keep bees", "e1")
    await host().save(event)
    assert await host().listed(session_id="s1") == ["I keep bees"]
    if end == "erase":
        assert await host().erase(session_id="s1") == 1
    elif end == "rewind":
        await host().save(rewind(event))
    else:
        clock.advance(HOUR)
    await host().save(event)
    assert await host().listed() == []


async def test_a_turn_that_was_stored_without_its_attachment_keeps_its_correction(host):
    event = turn("Here is my bill")
    await host().save(event)
    await host().add("Here is my invoice", event.id)
    event.content.parts.append(types.Part.from_bytes(data=b"Boiler: 90 euros", mime_type="text/plain"))
    await host().save(event)
    assert await host().listed() == ["Here is my invoice"]


async def test_an_attachment_is_stored_once_with_the_agent_that_answered(host):
    events = [turn("", invocation_id="i"), turn("Paid", "banker", invocation_id="i")]
    events[0].content.parts = [types.Part.from_bytes(data=b"Boiler: 90 euros", mime_type="text/plain")]
    for _ in range(2):
        await host().save(*events)
    assert await host().listed(agent="banker") == ["Paid", "[Attached file: text/plain]\nBoiler: 90 euros"]


async def test_an_older_entry_under_an_erased_id_stays_out(host):
    await host().add("I live in Lima", "home", OCTOBER)
    await host().erase()
    await host().add("I live in Oslo", "home", SEPTEMBER)
    assert await host().listed() == []


async def test_a_deleted_entry_does_not_keep_out_a_turn_with_its_id(host):
    ann = host()
    await ann.add("I live in Lima", "1")
    await ann.delete_memory(memory_id="1")
    await ann.save(turn("I keep bees", id="1"))
    assert await ann.listed() == ["I keep bees"]


@pytest.mark.parametrize("second", [None, "s1"])
@pytest.mark.parametrize("first", [None, "s1"])
async def test_an_erasure_from_a_slow_clock_does_not_move_an_earlier_one_back(host, ago, first, second):
    await host().erase(session_id=first)
    await host(-timedelta(minutes=1)).erase(session_id=second)
    await host().save(turn("my locker is 41", timestamp=ago(30)), turn("I keep bees", timestamp=ago(-1)))
    assert await host().listed() == ["I keep bees"]


@pytest.mark.parametrize("session_id", [None, "s1"])
async def test_an_erasure_from_a_slow_clock_is_no_earlier_than_the_turns_that_it_erased(
    host, ago, session_id
):
    await host().save(turn("I keep wasps", timestamp=ago(10)), turn("misdated", timestamp=ago(-9e6)))
    await host(-timedelta(minutes=1)).erase(session_id=session_id)
    await host().save(turn("my locker is 41", timestamp=ago(20)), turn("I keep bees", timestamp=ago(0)))
    assert await host().listed() == ["I keep bees"]


@pytest.mark.parametrize("unit", [1e3, 1e6, 1e9])
async def test_a_turn_dated_in_a_smaller_unit_meets_the_fence_at_its_true_time(host, ago, unit):
    await host().erase()
    await host().save(turn("old", timestamp=ago(60) * unit), turn("new", timestamp=ago(-1) * unit))
    assert await host().listed() == ["new"]


@pytest.mark.parametrize("writer_ahead", [timedelta(0), 2 * HOUR])
async def test_turns_that_a_fast_clock_keeps_out_are_warned_of(host, caplog, writer_ahead):
    await host(2 * HOUR).erase()
    await host(writer_ahead).save(turn("I keep bees", timestamp=time.time()))
    [warning] = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
    assert "clock" in warning
    assert "bees" not in warning


async def test_a_resend_after_an_erasure_is_no_cause_for_a_warning(host, ago, caplog):
    await host().erase()
    await host().save(turn("I keep bees", timestamp=ago(5)))
    assert "clock" not in caplog.text


async def test_deleting_several_counts_the_live_ones_and_they_stay_gone(host):
    ann, events = host(), [turn(f"note {n}") for n in range(3)]
    await ann.save(*events)
    await ann.add("I live in Lima", "home")
    ids = [events[0].id, events[2].id, events[2].id, "home", "unknown"]
    assert [await ann.delete_memories(memory_ids=each) for each in (ids, ids, [])] == [3, 0, 0]
    await host().save(*events)
    assert await host().listed() == ["note 1"]


@pytest.mark.parametrize(("timestamp", "kept"), [(None, SEPTEMBER), (OCTOBER, OCTOBER)])
async def test_a_corrected_record_keeps_its_date_unless_it_brings_one(host, timestamp, kept):
    await host().add("Order of 10", "o1", SEPTEMBER, type="order", value='{"amount":10}')
    await host().add("Order of 12", "o1", timestamp, type="order", value='{"amount":12}')
    [order] = await host().list_memories()
    assert (order.timestamp, order.custom_metadata["value"]) == (kept, '{"amount":12}')


async def test_a_records_text_is_superseded_only_with_its_value():
    ann = User(InMemoryMemoryService())
    await ann.add("Order of 10", "o1", SEPTEMBER, type="order", value='{"amount":10}')
    with pytest.raises(InvalidInputError, match="record it again"):
        await ann.supersede(memory_id="o1", text="Order of 12")
    assert await ann.listed() == ["Order of 10"]
    order = await ann.supersede(
        memory_id="o1", text="Order of 12", custom_metadata={"value": '{"amount":12}'}
    )
    assert (order.timestamp, order.custom_metadata["value"]) == (SEPTEMBER, '{"amount":12}')


@pytest.mark.parametrize("how", ["add", "import"])
@pytest.mark.parametrize("timestamp", [None, SEPTEMBER])
async def test_no_key_or_digest_depends_on_a_redacted_secret(timestamp, how):
    async def stored(code):
        store, text = InMemoryStore(), f"passcode: {code}"
        ann = User(MemoryService(store, write_policy=redact_secrets))
        if how == "add":
            await ann.add(text, None, timestamp)
        else:
            line = {**ann.scope, "text": text} | ({"timestamp": timestamp} if timestamp else {})
            await ann.service.import_memories(io.StringIO(json.dumps(line)))
        assert await ann.listed() == ["passcode: [REDACTED]"]
        is_random = how == "add" and not timestamp
        rows = store.select(*store.scopes(), Selection())
        return {(is_random or row.key, row.family, row.digest) for row in rows}

    assert await stored(4821) == await stored(1234)


async def test_a_redacted_entrys_id_is_that_of_what_is_left_of_it(host):
    for text in ("passcode: 4821", "passcode: 1234"):
        await host(write_policy=redact_secrets).add(text, None, SEPTEMBER)
    await (plain := User(InMemoryMemoryService())).add("passcode: [REDACTED]", None, SEPTEMBER)
    assert await host().list_memories() == await plain.list_memories()


async def test_a_redacted_entry_that_release_1_stored_is_known_when_it_is_sent_again(host, monkeypatch):
    ann = host(write_policy=redact_secrets)
    entries = [
        entry("passcode: 4821", None, SEPTEMBER),
        entry("token: 77"),
        entry("secret: 5", None, OCTOBER),
    ]
    with monkeypatch.context() as release_1:
        release_1.setattr(writing, "locate_entry", lambda _, draft: draft)
        await ann.add_memory(memories=entries)
    await ann.delete_memory(memory_id=await ann.id_of("secret: [REDACTED]"))
    before = await ann.list_memories()
    await ann.add_memory(memories=entries)
    assert (len(before), await ann.list_memories()) == (2, before)

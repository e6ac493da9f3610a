"""A corpus that ADK's own class has written to."""

import base64
import inspect
import json

import pytest
from google.adk.memory import vertex_ai_rag_memory_service as adk

from adk_memory_ext.testing.actors import User, rewind, texts, turn
from tests.vertex_rag.fake_rag import adk_service

STORY = "Über " + " ".join(f"word{n}" for n in range(600)) + " and then the car"


async def save_as_adk(rag, user_id, events):
    """Older ADK uploads through an SDK that cannot be pointed at loopback, so its file is written here."""
    if "project" in inspect.signature(adk.VertexAiRagMemoryService).parameters:
        with adk_service(rag) as service:
            await User(service, user_id).save(*events)
        return
    names = [base64.urlsafe_b64encode(each.encode()).decode().rstrip("=") for each in ("app", user_id, "s1")]
    lines = [
        {"author": each.author, "timestamp": each.timestamp, "text": texts([each])[0]} for each in events
    ]
    rag.put(".".join(["adk-memory-v1", *names]), "\n".join(map(json.dumps, lines)))


@pytest.fixture
async def events(rag):
    """Ann's session, which ADK's class saved after each turn, and one of Bob's."""
    said = ["my locker is 41", STORY, "I keep bees"]
    events = [turn(text, timestamp=1_746_280_800.0 + n) for n, text in enumerate(said)]
    for count in (1, 2, 3):
        await save_as_adk(rag, "ann", events[:count])
    await save_as_adk(rag, "bob", [turn("my locker is 99")])
    return events


async def test_each_turn_is_read_once_and_whole(events, ann):
    assert await ann.listed(session_id="s1") == ["I keep bees", STORY, "my locker is 41"]
    assert (await ann.found("locker"))[0] == "my locker is 41"
    assert any(text.endswith("the car") for text in await ann.found("automobile"))


async def test_a_session_goes_on_without_being_uploaded_again(rag, events, ann):
    await ann.save(*events, "My roof leaks")
    assert "bees" not in list(rag.files.values())[-1].body
    assert len(await ann.listed()) == 4


async def test_deleted_and_rewound_turns_are_hidden(events, ann, elsewhere, caplog):
    await ann.delete_memory(memory_id=await ann.id_of("my locker is 41"))
    assert "erase its session" in caplog.text
    await ann.save(*events, rewind(events[2]))
    assert await ann.listed() == await elsewhere().listed() == [STORY]


async def test_a_corrected_turn_stays_corrected_and_is_erased_with_its_session(rag, events, ann, elsewhere):
    await ann.add("my locker is 42", await ann.id_of("my locker is 41"))
    await ann.save(*events)
    assert await elsewhere().listed() == ["I keep bees", STORY, "my locker is 42"]
    assert (await elsewhere().erase(session_id="s1"), "locker is 4" in rag.text) == (3, False)


@pytest.mark.parametrize("session_id", [None, "s1"])
async def test_erasing_deletes_every_copy(rag, events, ann, session_id):
    assert await ann.erase(session_id=session_id) == 3
    await ann.save(*events)
    assert "locker is 41" not in rag.text
    assert await User(ann.service, "bob").listed() == ["my locker is 99"]


async def test_names_with_plain_dots_count_only_when_asked(rag, elsewhere):
    file = rag.put("app.ann.s1", json.dumps({"author": "user", "timestamp": 1.5, "text": "I keep bees"}))
    assert await elsewhere(legacy_names=True).listed() == ["I keep bees"]
    assert (await elsewhere().erase(), file.id in rag.files) == (0, True)
    await elsewhere(legacy_names=True).erase()
    assert file.id not in rag.files

"""Moving in from other tools, and lines that name no app or user. The data is made up."""

import io
import json
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext import ImportReport, InMemoryMemoryService, InvalidInputError, MemoryFilter, SharedScope
from adk_memory_ext.model import limits
from adk_memory_ext.options import Config
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, texts
from adk_memory_ext.transfer.lines import LineReader

START = datetime(2025, 3, 1, 9, tzinfo=UTC).timestamp()


@pytest.fixture
def clock():
    return FakeClock(datetime(2025, 6, 1, tzinfo=UTC))


@pytest.fixture
def ann(clock):
    return User(InMemoryMemoryService(clock=clock))


async def imported(user, data, **whose):
    return await user.service.import_memories(io.StringIO(json.dumps(data)), **(whose or user.scope))


async def test_app_and_user_are_only_for_lines_that_lack_them(ann):
    lines = [{"text": "mine"}, {"text": "bob's", "user_id": "bob"}, {"text": "far", "app_name": "b"}]
    await imported(ann, lines)
    await imported(ann, lines[:2], app_name="app", user_id=SharedScope("faq"))
    assert {
        (each.app_name, each.user_id, each.shared, each.memories) for each in await ann.service.stats()
    } == {
        ("app", "ann", False, 1),
        ("app", "bob", False, 1),
        ("b", "ann", False, 1),
        ("app", "faq", True, 1),
    }


@pytest.mark.parametrize(
    "data",
    [
        {"messages": [{"role": "user", "content": "hunter two"}]},
        {"results": ["hunter two"]},
        {"format": "other"},
        ["hunter two"],
        {},
    ],
)
async def test_unknown_shape_is_refused_with_the_shapes_that_are_read(ann, data):
    with pytest.raises(InvalidInputError, match=r"^line 1.*own exports.*mem0.*ChatGPT") as caught:
        await imported(ann, data)
    assert "hunter" not in str(caught.value)


def remembered(text, name="m1", **fields):
    return {
        "id": name,
        "memory": text,
        "hash": "0" * 32,
        "metadata": None,
        "created_at": "2025-03-01T01:00:00.250000-08:00",
        "updated_at": None,
        "user_id": "ann",
    } | fields


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda each: {"results": each, "relations": []},
        lambda each: {"count": 2, "next": None, "results": each},
    ],
    ids=["list", "library", "platform"],
)
async def test_mem0_memories_keep_their_ids_times_users_and_labels(ann, wrap):
    labels = {"categories": ["food"], "run_id": "r1", "agent_id": "chef", "metadata": {"topic": "diet"}}
    data = wrap([remembered("Is vegan", **labels), remembered("Plays the oboe", "m2", user_id="bob")])
    assert await imported(ann, data, app_name="app") == ImportReport(stored=2)
    [entry] = await ann.list_memories(filter=MemoryFilter(categories=["food"], session_id="r1", agent="chef"))
    assert (entry.id, entry.timestamp) == ("m1", "2025-03-01T09:00:00.250000+00:00")
    assert entry.custom_metadata["topic"] == "diet"
    assert await User(ann.service, "bob").found("oboe") == ["Plays the oboe"]
    await ann.delete_memory(memory_id="m1")
    assert await imported(ann, data, app_name="app") == ImportReport(present=1, destroyed=1)


@pytest.mark.parametrize("order", [list, reversed])
async def test_mem0_update_wins_whichever_export_comes_first(ann, order):
    exports = [remembered("Lives in Lyon"), remembered("Lives in Graz", updated_at="2025-04-01T00:00:00Z")]
    for each in order(exports):
        await imported(ann, [each])
    assert await ann.listed() == ["Lives in Graz"]


async def test_mem0_metadata_is_never_taken_for_an_instruction(ann, clock):
    metadata = {"key": "k", "ttl": 1, "type": "trade", "importance": "high", "kind": "x", "source": "slack"}
    await imported(ann, [remembered(text, text, metadata=metadata) for text in ("one", "two")])
    clock.advance(timedelta(days=1))
    entries = await ann.list_memories()
    assert texts(entries) == ["two", "one"]
    kept = entries[0].custom_metadata
    assert (kept["mem0_importance"], kept["mem0_type"], kept["source"]) == ("high", "trade", "slack")


async def test_mem0_memory_lasts_through_its_last_day(ann, clock):
    data = [remembered(day, day, expiration_date=day) for day in ("2025-05-31", "1 June 2025")]
    assert await imported(ann, data) == ImportReport(stored=1, expired=1)
    clock.advance(timedelta(hours=23))
    assert await ann.listed() == ["1 June 2025"]
    clock.advance(timedelta(hours=1))
    assert await ann.listed() == []


async def test_messages_that_mem0_stored_whole_are_turns_and_not_facts(ann):
    data = [remembered("Is vegan"), remembered("I am a chef", "m2", role="assistant")]
    data.append(remembered("Is it raining?", "m3", role="user"))
    assert await imported(ann, data) == ImportReport(stored=3)
    assert texts(await ann.profile()) == ["Is vegan"]
    await ann.delete_memory(memory_id="m3")
    assert await imported(ann, data) == ImportReport(present=2, destroyed=1)


async def test_mem0_from_typescript_keeps_its_users_dates_sessions_and_expiry(ann):
    data = [
        {
            "id": "1",
            "memory": "Is vegan",
            "userId": "ann",
            "createdAt": "2025-03-01T09:00:00Z",
            "sessionId": "s",
        },
        {"id": "2", "memory": "Plays the oboe", "userId": "bob"},
        {"id": "3", "memory": "Has a cold", "userId": "ann", "expirationDate": "2025-04-01"},
    ]
    assert await imported(ann, data) == ImportReport(stored=2, expired=1)
    [entry] = await ann.list_memories()
    assert (entry.timestamp[:10], entry.custom_metadata["session_id"]) == ("2025-03-01", "s")


@pytest.mark.parametrize("order", [list, reversed])
async def test_what_mem0_replaced_is_not_current(ann, order):
    later = [remembered("Lives in Lyon", replaced_by="m2"), remembered("Lives in Graz", "m2")]
    reports = [await imported(ann, each) for each in order([[remembered("Lives in Lyon")], later])]
    assert ImportReport(stored=1, replaced=1) in reports
    assert await ann.listed() == ["Lives in Graz"]


async def test_pages_that_are_lacking_and_memories_with_no_text_are_counted(ann):
    first = {
        "count": 3,
        "next": "page 2",
        "previous": None,
        "results": [remembered("a"), remembered("", "m2")],
    }
    last = {"count": 3, "next": None, "previous": "page 1", "results": [remembered("c", "m3")]}
    assert await imported(ann, first) == ImportReport(stored=1, empty=1, missing=1)
    assert await imported(ann, [first, last]) == ImportReport(stored=1, present=1, empty=1)


async def test_bad_mem0_memory_is_named_and_nothing_is_stored(ann):
    data = {"results": [remembered("fine"), remembered("hunter two", "m2", created_at="03/04/2025")]}
    with pytest.raises(InvalidInputError, match="line 1: result 2: created_at is ambiguous"):
        await imported(ann, data)
    with pytest.raises(InvalidInputError, match=r"user_id is missing; .*--user"):
        await imported(ann, [remembered("fine", user_id=None, agent_id="chef")], app_name="app")
    assert await ann.service.stats() == []


def message(role, *parts, seconds=None, kind="text", **fields):
    return {
        "author": {"role": role, "name": None, "metadata": {}},
        "create_time": None if seconds is None else START + seconds,
        "content": {"content_type": kind, "parts": list(parts)},
        "recipient": "all",
        "metadata": {},
    } | fields


def conversation(name, *messages, forks=(), **fields):
    """The messages in a row, as the kept branch, and `forks` as (parent's number, message)."""
    mapping = {"n0": {"id": "n0", "message": None, "parent": None}}
    for number, (parent, each) in enumerate([*enumerate(messages), *forks], 1):
        node = f"n{number}"
        mapping[node] = {"id": node, "message": each | {"id": node}, "parent": f"n{parent}"}
    shuffled = dict(sorted(mapping.items(), reverse=True))
    return {"id": name, "title": "A chat", "create_time": START, "mapping": shuffled} | (
        {"current_node": f"n{len(messages)}"} | fields
    )


BOAT = conversation(
    "boat",
    message("system", "You are helpful"),
    message("user", "Be brief", kind="user_editable_context"),
    message("user", "hidden", metadata={"is_visually_hidden_from_conversation": True}),
    message(
        "user", {"content_type": "image_asset_pointer"}, "My boat is Tern", seconds=5, kind="multimodal_text"
    ),
    message("assistant", "search('tern')", seconds=6, recipient="web"),
    message("tool", "results", seconds=7),
    message("assistant", seconds=7, content={"content_type": "thoughts", "thoughts": [{"content": "hm"}]}),
    message(
        "assistant",
        'Moor at \ue200entity\ue202["city","Kiel",0]\ue201.\ue200cite\ue202turn0search1\ue201',
        seconds=4,
    ),
    message("user", {"content_type": "audio_transcription", "text": "Noted"}, kind="multimodal_text"),
    message("assistant", "", seconds=70),
    message("assistant", "Fair winds", create_time=(START + 71.5) * 1000),
    forks=[(3, message("user", "My boat is Gull", seconds=99))],
)


async def test_chatgpt_gives_what_was_said_on_the_kept_branch_with_its_times(ann):
    assert await imported(ann, [BOAT]) == ImportReport(stored=4)
    entries = (await ann.list_memories(filter=MemoryFilter(session_id="boat", kind="episodic")))[::-1]
    assert [(each.content.role, *texts([each]), each.timestamp[11:21]) for each in entries] == [
        ("user", "My boat is Tern", "09:00:05+0"),
        ("model", "Moor at Kiel.", "09:00:05+0"),
        ("user", "Noted", "09:00:05+0"),
        ("model", "Fair winds", "09:01:11.5"),
    ]
    assert (await ann.found("what is my boat called?"))[0] == "My boat is Tern"


async def test_chatgpt_is_safe_to_repeat_and_brings_back_nothing(ann):
    bees = conversation("bees", *(message("user", f"hive {n}", seconds=n) for n in range(4)))
    assert await imported(ann, [BOAT, bees]) == ImportReport(stored=8)
    await ann.delete_memory(memory_id=await ann.id_of("hive 3"))
    await ann.erase(session_id="boat")
    longer = conversation("bees", *(message("user", f"hive {n}", seconds=n) for n in range(5)))
    assert await imported(ann, [BOAT, longer]) == ImportReport(stored=1, present=3, destroyed=5)
    assert await ann.listed() == ["hive 4", "hive 2", "hive 1", "hive 0"]


async def test_chatgpt_without_a_current_node_gives_the_newest_branch(ann):
    await imported(ann, BOAT | {"current_node": None})
    assert await ann.listed() == ["My boat is Gull"]


async def test_turns_that_were_off_the_record_are_counted(ann):
    said = ["Please keep this off the record. I am job hunting.", "Understood", "I keep bees"]
    chat = conversation("c", *map(message, ("user", "assistant", "user"), said))
    assert await imported(ann, [chat], **ann.scope) == ImportReport(stored=1, private=2)


async def test_chatgpt_needs_a_user(ann):
    with pytest.raises(InvalidInputError, match=r"item 1\): user_id is missing; .*--user"):
        await imported(ann, [BOAT], app_name="app")


def by_claude(name, parent, sender, *blocks):
    content = [{"type": kind, "text": text} for kind, text in blocks]
    times = {"created_at": f"2025-03-01T09:00:0{name}.000000Z"}
    return {
        "uuid": name,
        "parent_message_uuid": parent,
        "sender": sender,
        "text": "all",
        "content": content,
    } | times


CLAUDE = {
    "uuid": "boat",
    "account": {"uuid": "a1"},
    "chat_messages": [
        by_claude("1", "root", "human", ("text", "My boat is Tern")),
        by_claude("2", "1", "assistant", ("text", "A first try")),
        by_claude("3", "1", "assistant", ("thinking", "hm"), ("tool_result", "9"), ("text", "Moor at Kiel.")),
    ],
}
WEBUI = {
    "id": "boat",
    "user_id": "a1",
    "chat": {
        "history": {
            "currentId": "3",
            "messages": {
                "1": {"parentId": None, "role": "user", "content": "My boat is Tern", "timestamp": START},
                "2": {"parentId": "1", "role": "assistant", "content": "A first try", "timestamp": START + 9},
                "3": {
                    "parentId": "1",
                    "role": "assistant",
                    "content": "",
                    "output": [
                        {"type": "reasoning", "content": [{"type": "output_text", "text": "hm"}]},
                        {"type": "message", "content": [{"type": "output_text", "text": "Moor at Kiel."}]},
                    ],
                },
            },
        }
    },
}


@pytest.mark.parametrize("chat", [CLAUDE, WEBUI], ids=["claude", "open-webui"])
async def test_other_chats_give_the_kept_branch_and_never_merge_people(ann, chat):
    other = json.loads(json.dumps(chat).replace("a1", "a2"))
    with pytest.raises(InvalidInputError, match="several people"):
        await imported(ann, [chat, other])
    assert await imported(ann, [chat]) == ImportReport(stored=2)
    assert await ann.listed(session_id="boat") == ["Moor at Kiel.", "My boat is Tern"]
    await imported(ann, [chat, other], app_name="app")
    assert {each.user_id for each in await ann.service.stats()} == {"ann", "a1", "a2"}


async def test_credentials_in_chats_are_masked(ann):
    asked = message("assistant", "What is your password?", seconds=1)
    await imported(ann, conversation("c", asked, message("user", "swordfish")))
    assert await ann.listed() == ["[REDACTED]", "What is your password?"]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
    return data.getvalue()


async def test_zip_is_read_as_it_was_downloaded(ann, tmp_path):
    parts = {
        "export/conversations-000.json": [BOAT],
        "export\\Conversations-001.JSON": [CLAUDE | {"uuid": "c"}],
    }
    others = {"chat.html": "", "shared_conversations.json": [{}], "__MACOSX/._conversations.json": ""}
    (path := tmp_path / "export.zip").write_bytes(zipped(parts | others))
    assert await ann.service.import_memories(path, **ann.scope) == ImportReport(stored=6)
    without_chats = io.BytesIO(zipped({"users.json": [{}], "projects/1.json": {}}))
    assert await ann.service.import_memories(without_chats, **ann.scope) == ImportReport()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"photo.png": ""}), "no conversations.json"),
        (zipped({"user.json": {}, "chats.zip": ""}), "unpack it"),
        (zipped({"conversations.json": [BOAT]})[:-30], "damaged"),
        (zipped({"conversations.json": [BOAT]}, zipfile.ZIP_BZIP2), "unusual"),
        (
            zipped({"conversations-0.json": [BOAT], "conversations-1.json": [1]}),
            "^conversations-1.json: line 1",
        ),
        (zipped({f"conversations-{n}.json": " " * 60_000 for n in range(2)}), "unpack to over"),
    ],
    ids=range(6),
)
async def test_zip_that_cannot_be_read_is_refused_whole(ann, monkeypatch, data, cause):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    with pytest.raises(InvalidInputError, match=cause):
        await ann.service.import_memories(io.BytesIO(data), **ann.scope)
    assert await ann.listed() == []


def _places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from _places(inner)


@settings(max_examples=150)
@given(
    st.data(), st.sampled_from([None, True, -1, 1e300, 10**400, "", "n9", "hunter two\ud800", [], [[]], {}])
)
def test_any_damage_is_read_or_refused_without_the_value(data, damage):
    whole = remembered("a", metadata={"a": 1}, categories=["b"], expiration_date="2030-01-01", role="user")
    values = json.loads(json.dumps(data.draw(st.sampled_from([BOAT, CLAUDE, WEBUI, {"results": [whole]}]))))
    places = list(_places(values))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = damage
    reader = LineReader(Config(), "a", "u")
    try:
        lines = list(reader.read([("line 1", values)]))
    except InvalidInputError as error:
        assert "hunter" not in str(error)
    else:
        assert all(line.item.memory.text.strip() for line in lines)

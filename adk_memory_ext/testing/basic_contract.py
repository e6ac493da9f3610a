"""What any memory service should do through ADK's five methods."""

import asyncio
from datetime import datetime

import pytest
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions, EventCompaction
from google.adk.memory.base_memory_service import BaseMemoryService
from google.genai import types

from .actors import User, content, entry, rewind, texts, turn


@pytest.mark.asyncio
class BasicServiceContract:
    """Subclass it as `Test...`, and give it a `service` fixture: any empty `BaseMemoryService`."""

    @pytest.fixture
    def ann(self, service: BaseMemoryService) -> User:
        return User(service)

    async def test_saved_turn_is_found_with_its_author(self, ann: User) -> None:
        await ann.save("I keep bees", turn("Honey is lovely", "helper"))
        first = (await ann.entries("bees"))[0]
        assert (texts([first]), first.author) == (["I keep bees"], "user")

    async def test_timestamp_is_iso_8601_with_a_zone(self, ann: User) -> None:
        await ann.save(turn("I keep bees", timestamp=1_746_280_800.0))
        said = datetime.fromisoformat((await ann.entries("bees"))[0].timestamp or "")
        assert said.tzinfo is not None
        assert said.timestamp() == 1_746_280_800.0

    async def test_scopes_are_apart(self, service: BaseMemoryService) -> None:
        for owner in User(service, "kim.lee"), User(service, "c", "a/b"), User(service, "lou"):
            await owner.save("my locker is 41")
            assert await owner.found("locker") == ["my locker is 41"]
        for other in User(service, "kim"), User(service, "b/c", "a"), User(service, "lou", "other"):
            assert await other.found("locker") == []

    async def test_resent_session_is_stored_once(self, ann: User) -> None:
        first = turn("I keep bees")
        await ann.save(first)
        await ann.save(first, "My roof leaks")
        assert (await ann.found("bees")).count("I keep bees") == 1

    async def test_window_of_a_session_keeps_earlier_turns(self, ann: User) -> None:
        events = [turn("I keep bees"), turn("My roof leaks"), turn("Call a roofer", "helper")]
        await ann.save(*events)
        await ann.save(*events[-2:])
        assert "I keep bees" in await ann.found("bees")

    async def test_event_with_and_without_a_session_is_stored_once(self, ann: User) -> None:
        event = turn("I keep bees")
        await ann.add_events_to_memory(events=[event])
        await ann.add_events_to_memory(events=[event], session_id="s1")
        assert await ann.found("bees") == ["I keep bees"]

    async def test_sessions_may_reuse_an_event_id(self, ann: User) -> None:
        await ann.save(turn("I keep bees", id="1"), session="s1")
        await ann.save(turn("My roof leaks", id="1"), session="s2")
        assert (await ann.found("bees"), await ann.found("roof")) == (["I keep bees"], ["My roof leaks"])

    async def test_streamed_partials_give_way_to_the_final_event(self, ann: User) -> None:
        partial = turn("Bees mak", "helper", id="e1", partial=True)
        await ann.save(partial, turn("Bees make honey", "helper", id="e1"))
        assert await ann.found("bees") == ["Bees make honey"]

    async def test_thoughts_are_not_conversation(self, ann: User) -> None:
        parts = [types.Part(text="perhaps wasps", thought=True), types.Part(text="Bees make honey")]
        await ann.save(Event(id="e1", author="helper", content=types.Content(role="model", parts=parts)))
        assert await ann.found("bees") == ["Bees make honey"]

    async def test_live_speech_is_found(self, ann: User) -> None:
        heard, spoken = (types.Transcription(text=text) for text in ("my cat is Miso", "What a sweet name"))
        asked = Event(id="e1", author="user", input_transcription=heard)
        await ann.save(asked, Event(id="e2", author="helper", output_transcription=spoken))
        assert "my cat is Miso" in await ann.found("cat")
        assert "What a sweet name" in await ann.found("sweet")

    async def test_compaction_summary_is_not_a_turn(self, ann: User) -> None:
        summary = content("In short, bees", "model")
        compaction = EventCompaction(start_timestamp=0, end_timestamp=1, compacted_content=summary)
        compacted = Event(id="c1", author="user", actions=EventActions(compaction=compaction))
        await ann.save("I keep bees", compacted)
        assert await ann.found("bees") == ["I keep bees"]

    async def test_rewound_turns_are_gone_when_only_the_rewind_is_sent(self, ann: User) -> None:
        events = [turn("I keep bees"), turn("My roof leaks"), turn("The roof is slate")]
        await ann.save(*events)
        await ann.add_events_to_memory(events=[rewind(events[1])], session_id="s1")
        assert await ann.found("roof") == []
        assert await ann.found("bees") == ["I keep bees"]

    async def test_odd_characters_do_not_cost_the_batch(self, ann: User) -> None:
        await ann.save("wasps \ud83d sting", "hornets \0 too", "I keep bees")
        for word in ("wasps", "hornets", "bees"):
            assert any(word in text for text in await ann.found(word))

    async def test_added_entry_is_found_with_its_metadata(self, ann: User) -> None:
        metadata = {"ref": "r7", "n": 2, "tags": ["x"], "ratio": 0.5, "done": False, "none": None}
        await ann.add_memory(memories=[entry("my locker is 41")], custom_metadata=metadata)
        [found] = await ann.entries("locker")
        assert repr({key: found.custom_metadata[key] for key in metadata}) == repr(metadata)

    async def test_deleted_memory_is_gone_and_no_resend_restores_it(self, ann: User) -> None:
        event = turn("my locker is 41")
        await ann.save(event)
        await ann.delete_memory(memory_id=(await ann.entries("locker"))[0].id)
        assert await ann.found("locker") == []
        await ann.save(event, "I keep bees")
        assert await ann.found("locker") == []

    async def test_delete_needs_the_right_scope_and_an_id(self, ann: User) -> None:
        await ann.save("my locker is 41")
        await User(ann.service, "bob").delete_memory(memory_id=(await ann.entries("locker"))[0].id)
        await ann.delete_memory(memory_id=None)
        await ann.delete_memory(memory_id="unknown")
        assert await ann.found("locker") == ["my locker is 41"]

    async def test_identical_texts_are_shown_once(self, ann: User) -> None:
        await ann.save("I like tea", session="s1")
        await ann.save("I like tea", session="s2")
        assert await ann.found("tea") == ["I like tea"]

    async def test_query_syntax_is_only_text(self, ann: User) -> None:
        await ann.save("I keep bees")
        for query in ('bees "', "bees' OR 1=1; --", "bees AND (NOT*", "bees %_\\ \0"):
            assert await ann.found(query) == ["I keep bees"]

    async def test_concurrent_writes_are_all_stored(self, ann: User) -> None:
        await asyncio.gather(*(ann.save(f"parcel code{n}x", session=f"s{n}") for n in range(8)))
        for n in range(8):
            assert f"parcel code{n}x" in await ann.found(f"code{n}x")

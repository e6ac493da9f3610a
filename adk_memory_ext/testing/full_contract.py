"""The paths by which `MemoryService` leans on its store: replicas, threads, versions, derived facts and export."""

import asyncio
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..distill.llm_extractor import LlmExtractor
from ..model.errors import MemoryNotFoundError
from ..service.presets import InMemoryMemoryService
from .actors import User, entry, turn
from .extended_contract import ExtendedServiceContract, MakeService
from .fakes import ScriptedModel


class MemoryServiceContract(ExtendedServiceContract):
    """Needs a `make_service` fixture, such as `lambda **options: MemoryService(store, **options)`."""

    async def test_one_services_changes_show_in_anothers_next_search(self, make_service: MakeService) -> None:
        writer, reader = User(make_service()), User(make_service())
        assert await reader.found("locker") == []
        await writer.add("locker 41", "a")
        await writer.add("locker 42", "b")
        assert len(await reader.found("locker")) == 2
        await writer.delete_memory(memory_id="a")
        assert await reader.found("locker") == ["locker 42"]
        await writer.erase()
        assert await reader.found("locker") == []

    async def test_odd_characters_in_names_come_back_exactly(self, ann: User) -> None:
        odd = User(ann.service, "a\0b\ud800'\"%", "é\0")
        await odd.add("a \0 b", "id\0\ud800", note="\0")
        [found] = await odd.list_memories()
        assert (found.id, found.custom_metadata["note"]) == ("id\0\ud800", "\0")
        assert await odd.listed() == ["a \0 b"]

    async def test_concurrent_supersessions_leave_one_current_value(self, make_service: MakeService) -> None:
        users = [User(make_service()), User(make_service())]
        await users[0].add("city 0", "home", key="city")
        await asyncio.gather(
            *(users[n % 2].supersede(memory_id="home", text=f"city {n}") for n in range(1, 5)),
            *(users[n % 2].add(f"city {n}", key="city") for n in range(5, 9)),
        )
        assert len(await users[0].listed()) == 1
        versions = (await users[1].explain(memory_id="home")).versions
        assert [version.status for version in versions] == ["superseded"] * 8 + ["current"]

    async def test_delete_destroys_earlier_versions(self, ann: User) -> None:
        await ann.add("Oslo", "a", key="city")
        await ann.add("Lima", "b", key="city")
        await ann.delete_memory(memory_id="b")
        await ann.add_memory(memories=[entry("Oslo", "a", key="city"), entry("Lima", "b", key="city")])
        assert await ann.listed() == []
        with pytest.raises(MemoryNotFoundError):
            await ann.explain(memory_id="a")

    async def test_erasure_reaches_a_turn_whose_session_was_learnt_later(self, ann: User) -> None:
        event = turn("I keep bees")
        await ann.add_events_to_memory(events=[event])
        await ann.save(event)
        assert (await ann.erase(session_id="s1"), await ann.listed()) == (1, [])

    async def test_erased_user_is_not_named_in_stats(self, ann: User) -> None:
        await ann.add("Oslo", "home")
        await ann.supersede(memory_id="home", text="Lima")
        await User(ann.service, "bob").add("Rome")
        counts = [(each.user_id, each.memories, each.retired) for each in await ann.service.stats()]
        assert counts == [("ann", 1, 1), ("bob", 1, 0)]
        await ann.erase()
        assert [each.user_id for each in await ann.service.stats()] == ["bob"]

    async def test_threads_with_many_writes_may_make_the_first_call_at_once(self, ann: User) -> None:
        start = threading.Barrier(4)

        async def write(thread: int) -> None:
            start.wait()
            await asyncio.gather(*(ann.add(f"note {thread} {n}") for n in range(75)))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(asyncio.run, map(write, range(4))))
        assert len(await ann.listed()) == 300

    async def test_deleting_a_turn_retracts_the_fact_drawn_from_it(self, ann: User) -> None:
        await ann.save(turn("I keep bees", id="e1"))
        model = ScriptedModel(replies=['{"facts": [{"text": "Keeps bees", "sources": ["t1"]}]}'])
        assert len(await ann.distill(extractor=LlmExtractor(model))) == 1
        await ann.delete_memory(memory_id="e1")
        assert await ann.listed() == []

    async def test_export_comes_back_the_same_from_another_store(self, ann: User) -> None:
        await ann.save(turn("I keep wasps", id="e1"), turn("I live by the sea", id="e2"))
        await ann.supersede(memory_id="e1", text="I keep bees")
        await ann.delete_memory(memory_id="e2")
        elsewhere, first, second = InMemoryMemoryService(), io.StringIO(), io.StringIO()
        assert await ann.service.export_memories(first) == 2
        await elsewhere.import_memories(io.StringIO(first.getvalue()))
        await elsewhere.export_memories(second)
        assert second.getvalue() == first.getvalue()

"""All that `MemoryService` promises, to be run over any store."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from .actors import User
from .distillation_contract import DistillationContract
from .extended_contract import ExtendedServiceContract, MakeService
from .governance_contract import GovernanceContract
from .recall_contract import RecallContract
from .transfer_contract import TransferContract


class MemoryServiceContract(
    ExtendedServiceContract, RecallContract, GovernanceContract, DistillationContract, TransferContract
):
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

    async def test_four_threads_make_the_first_call_at_once(self, ann: User) -> None:
        start = threading.Barrier(4)

        def first_call(n: int) -> None:
            start.wait()
            asyncio.run(ann.add(f"note {n}"))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(first_call, range(4)))
        assert len(await ann.listed()) == 4

    async def test_300_concurrent_writes_are_all_stored(self, ann: User) -> None:
        await asyncio.gather(*(ann.add(f"note {n}") for n in range(300)))
        assert len(await ann.listed()) == 300

    async def test_user_too_large_for_the_cache_is_served(self, make_service: MakeService) -> None:
        ann = User(make_service(cache_bytes=1))
        await ann.add("my locker is 41")
        assert await ann.found("locker") == await ann.found("locker") == ["my locker is 41"]

    async def test_odd_characters_in_names_come_back_exactly(self, ann: User) -> None:
        odd = User(ann.service, "a\0b\ud800'\"%", "é\0")
        await odd.add("a \0 b", "id\0\ud800", note="\0")
        [found] = await odd.list_memories()
        assert (found.id, found.custom_metadata["note"], await odd.listed()) == (
            "id\0\ud800",
            "\0",
            ["a \0 b"],
        )

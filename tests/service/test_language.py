from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.testing.actors import User


async def test_a_service_that_is_given_no_language_takes_its_databases(tmp_path):
    async with SqliteMemoryService(tmp_path / "memory.db", language="german") as first:
        await User(first).save("Ich halte Bienen")
    async with SqliteMemoryService(tmp_path / "memory.db") as second:
        await User(second).listed()
        assert second.language == "german"

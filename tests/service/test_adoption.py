"""Files that ADK's own SQLite service wrote, and its constructor's arguments."""

import pytest
from google.adk import memory as adk_memory

from adk_memory_ext import ConfigurationError, SqliteMemoryService
from adk_memory_ext.testing.actors import User, turn
from tests.adk.chat import needs_adk

pytestmark = needs_adk((2, 13), "may have no SqliteMemoryService")


@pytest.fixture
async def path(tmp_path):
    path = tmp_path / "memory.db"
    adk = adk_memory.SqliteMemoryService(path)
    await User(adk).save(turn("my zebrafish is shy", id="e1"), turn("my quokka bites", id="e2"), session="s1")
    await User(adk).save(turn("my axolotl smiles", id="e1"), session="s2")
    await User(adk).add_events_to_memory(events=[turn("my narwhal sings")])
    await User(adk, "bob").save("my wombat digs")
    await adk.close()
    return path


async def found_by_adk(path, query, user="ann"):
    adk = adk_memory.SqliteMemoryService(path)
    try:
        return await User(adk, user).found(query)
    finally:
        await adk.close()


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


async def test_adks_memories_are_found_and_adk_still_reads_them(path):
    async with SqliteMemoryService(path) as service:
        assert len(await User(service).listed()) == 4
        assert await User(service).found("axolotl") == ["my axolotl smiles"]
        assert await User(service, "bob").listed() == ["my wombat digs"]
    assert await found_by_adk(path, "axolotl") == ["my axolotl smiles"]


async def test_rows_that_adk_adds_later_are_found_after_a_restart_and_only_once(path):
    async with SqliteMemoryService(path) as service:
        await User(service, "bob").listed()
    adk = adk_memory.SqliteMemoryService(path)
    await User(adk, "bob").save(late := turn("my gecko climbs"))
    await adk.close()
    async with SqliteMemoryService(path) as service:
        await User(service, "bob").save(late)
        assert await User(service, "bob").listed() == ["my gecko climbs", "my wombat digs"]


async def test_delete_reaches_adks_row(path):
    async with SqliteMemoryService(path) as service:
        ann = User(service)
        await ann.delete_memory(memory_id=await ann.id_of("my axolotl smiles"))
        assert b"axolotl" not in on_disk(path)
    assert await found_by_adk(path, "axolotl") == []
    assert await found_by_adk(path, "zebrafish") == ["my zebrafish is shy"]


async def test_erasure_reaches_adks_rows_even_as_the_first_call(path):
    async with SqliteMemoryService(path) as service:
        assert await User(service).erase(session_id="s1") == 2
        assert [word in on_disk(path) for word in (b"zebrafish", b"quokka", b"axolotl")] == [
            False,
            False,
            True,
        ]
        assert await User(service).erase() == 2
        assert [word in on_disk(path) for word in (b"narwhal", b"axolotl")] == [False, False]
    assert await found_by_adk(path, "wombat", "bob") == ["my wombat digs"]


@pytest.mark.parametrize("form", ["{}", "sqlite:///{}", "sqlite+aiosqlite:///{}", "sqlite:///{}?mode=rwc"])
async def test_adks_arguments_are_accepted(tmp_path, form):
    path = tmp_path / "new folder" / "memory.db"
    async with SqliteMemoryService(
        form.format(path), fts="off", max_event_bytes=10, max_results=1
    ) as service:
        assert not path.parent.exists()
        await User(service).save("green tea", "black tea")
        assert len(await User(service).found("tea")) == 1
    assert path.exists()


@pytest.mark.parametrize("location", [":memory:", "sqlite:///:memory:"])
async def test_memory_location_makes_no_file(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    ann = User(SqliteMemoryService(location))
    await ann.save("green tea")
    assert (await ann.found("tea"), list(tmp_path.iterdir())) == (["green tea"], [])


@pytest.mark.parametrize("location", ["", " ", ".", None])
def test_location_that_is_no_file_is_refused(location):
    with pytest.raises(ConfigurationError, match="db_path"):
        SqliteMemoryService(location)

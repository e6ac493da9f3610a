"""Release 1's rows, under this release."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from adk_memory_ext import MemoryService, PostgresMemoryService, SqliteMemoryService
from adk_memory_ext.backends import SqliteStore
from adk_memory_ext.backends.stores.base import Selection, State
from adk_memory_ext.index.layout import stamp
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.search import follower
from adk_memory_ext.testing import FakeClock, HashEmbedder
from adk_memory_ext.testing.actors import User, entry
from tests.backends.postgres.server import execute
from tests.faults.strain import is_sound

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANN = Scope("app", "ann").key


@pytest.fixture
def clock():
    return FakeClock(datetime(2025, 5, 4, tzinfo=UTC))


@pytest.fixture
def old_file(path):
    return Path(shutil.copy(FIXTURES / "format_1.db", path))


def outdated(store, scope=ANN):
    return sum(
        not features.endswith(stamp())
        for _, _, features, _ in store.changes(scope, 0, vectors=False)
        if features
    )


def as_another_analyser_wrote_them(store, scope=ANN):
    """Marks a scope's features as another analyser's, in the stamp that ends them."""
    with store.transaction(scope) as transaction:
        rows = transaction.select(Selection(state=State.CURRENT))
        transaction.put([row._replace(features=row.features[:-4] + b"\xff" * 4) for row in rows])


async def test_first_read_brings_that_user_alone_up_to_date_and_keeps_vectors(make_store):
    store, bob = make_store(), Scope("app", "bob").key
    for name in ("ann", "bob"):
        await User(MemoryService(store, embedder=HashEmbedder(dimension=8)), name).add("I keep bees")
        as_another_analyser_wrote_them(store, Scope("app", name).key)
    before = store.select(ANN, Selection(state=State.CURRENT))
    assert await User(MemoryService(make_store())).found("bees") == ["I keep bees"]
    assert (outdated(store), outdated(store, bob)) == (0, 1)
    assert [row.vector for row in store.select(ANN, Selection(state=State.CURRENT))] == [before[0].vector]


async def test_rows_keep_their_revisions_so_that_no_vector_is_sent_again(old_file, clock):
    with closing(SqliteStore(old_file)) as store:
        before = store.changes(ANN, 0, vectors=True)
        assert outdated(store) == 6
        await User(MemoryService(store, clock=clock)).found("bees")
        assert outdated(store) == 0
        assert [
            (revision, key, vector) for revision, key, _, vector in store.changes(ANN, 0, vectors=True)
        ] == [(revision, key, vector) for revision, key, _, vector in before]


async def test_huge_scope_is_served_while_each_read_does_a_step(make_store, monkeypatch):
    monkeypatch.setattr(follower, "_REANALYSED_AT_ONCE", 5_000)
    monkeypatch.setattr(follower, "_REANALYSED_IN_A_STEP", 3_000)
    store = make_store()
    await User(MemoryService(store)).add_memory(memories=[entry(f"note n{n}") for n in range(100)])
    as_another_analyser_wrote_them(store)
    ann, left = User(MemoryService(make_store())), [100]
    while left[-1]:
        assert (await ann.found("n7"))[0] == "note n7"
        left.append(outdated(store))
        assert 0 < left[-2] - left[-1] < 50
    assert len(await ann.listed()) == 100


@pytest.mark.parametrize("obstacle", ["locked", "read-only"])
async def test_old_file_that_cannot_be_written_answers(old_file, clock, obstacle):
    location = f"sqlite:///{old_file}?mode=ro" if obstacle == "read-only" else old_file
    with closing(sqlite3.connect(old_file)) as other:
        other.execute("BEGIN IMMEDIATE" if obstacle == "locked" else "SELECT 1")
        async with SqliteMemoryService(location, clock=clock, timeout=timedelta(minutes=10)) as service:
            assert (await User(service).found("bees"))[0] == "I keep bees"


async def test_old_file_is_migrated_although_another_program_has_it_open(old_file, clock):
    schema = "SELECT value FROM amx_settings WHERE name = 'schema'"
    with closing(sqlite3.connect(old_file)) as other:
        assert other.execute(schema).fetchall() == [("1",)]
        async with SqliteMemoryService(old_file, clock=clock) as service:
            listed = await User(service).listed()
            await User(service).add("I ski")
            assert await User(service).listed() == ["I ski", *listed]
        assert other.execute(schema).fetchall() == [("2",)]
    assert is_sound(old_file)


async def test_postgres_tables_stay_as_release_1_knows_them(postgres_dsn, clock):
    execute(postgres_dsn, (FIXTURES / "format_1.sql").read_text(encoding="utf-8"))
    columns = (
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'adk_memory'"
    )
    revisions = "SELECT key, revision, body, vector FROM adk_memory.amx_rows"
    before = [sorted(execute(postgres_dsn, each)) for each in (columns, revisions)]
    async with PostgresMemoryService(postgres_dsn, clock=clock) as service:
        assert (await User(service).found("bees"))[0] == "I keep bees"
        assert outdated(service._database.store) == 0
    assert [sorted(execute(postgres_dsn, each)) for each in (columns, revisions)] == before
    assert execute(postgres_dsn, "SELECT to_regclass('adk_memory.amx_rows_live') IS NOT NULL") == [(True,)]

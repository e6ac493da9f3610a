import asyncio
from contextlib import closing

import pytest
from google.adk import Agent, Runner
from google.adk.events.event import Event
from google.adk.sessions import InMemorySessionService

from adk_memory_ext import MemoryService, SqliteMemoryService, preload_memory, save_to_memory
from adk_memory_ext.backends.stores.base import Row, State
from adk_memory_ext.backends.stores.postgres import PostgresStore
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.testing import HashEmbedder, ScriptedModel
from tests.backends.postgres.calls import APP, add, entry, found, listed
from tests.backends.postgres.relay import Relay
from tests.backends.postgres.server import execute, require_pgvector, wait_until

ANA = Scope(APP, "ana").key


def turns(*texts):
    return [
        Event(id=f"e{number}", author="user", timestamp=1.7e9 + number, content=entry(text).content)
        for number, text in enumerate(texts)
    ]


async def someone_waits_for_a_lock(dsn):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    await asyncio.to_thread(wait_until, lambda: execute(dsn, waiting), "a blocked writer")


async def test_one_replicas_write_delete_and_erase_show_in_anothers_next_search(postgres_dsn, replica):
    writer, reader = replica(postgres_dsn), replica(postgres_dsn)
    assert await found(reader, "green") == []
    await add(writer, "tea is green", "moss is green")
    assert sorted(await found(reader, "green")) == ["moss", "tea"]
    await writer.delete_memory(app_name=APP, user_id="ana", memory_id="tea")
    assert await found(reader, "green") == ["moss"]
    await writer.erase(app_name=APP, user_id="ana")
    assert await found(reader, "green") == []


async def test_replicas_that_write_for_one_user_at_once_lose_nothing(postgres_dsn, replica):
    services = [replica(postgres_dsn) for _ in range(3)]

    async def write(number):
        await add(services[number % 3], f"n{number} is green")
        assert f"n{number}" in await found(services[(number + 1) % 3], f"n{number}")

    await asyncio.gather(*map(write, range(60)))
    for service in services:
        assert len(await found(service, "green", limit=100)) == 60


async def test_a_blocked_user_holds_up_no_other_writer_and_no_reader(postgres_dsn):
    async with MemoryService(PostgresStore(postgres_dsn, max_connections=2)) as service:
        await add(service, "tea is green")
        with closing(PostgresStore(postgres_dsn)) as other, other.transaction(ANA):
            blocked = asyncio.gather(*(add(service, f"n{number} waits") for number in range(50)))
            await someone_waits_for_a_lock(postgres_dsn)
            await add(service, "sky is blue", user="ben")
            assert await found(service, "green") == ["tea"]
            assert not blocked.done()
        await blocked
        assert len(await listed(service)) == 51


async def test_a_slow_commit_is_not_skipped_by_a_reader(postgres_dsn):
    def put(store, key):
        with store.transaction(ANA) as transaction:
            transaction.put([Row(key, State.CURRENT, "{}", features=b"x")])

    with closing(PostgresStore(postgres_dsn)) as slow, closing(PostgresStore(postgres_dsn)) as quick:
        put(quick, 1)
        with slow.transaction(ANA) as transaction:
            transaction.put([Row(2, State.CURRENT, "{}", features=b"x")])
            later = asyncio.create_task(asyncio.to_thread(put, quick, 3))
            await someone_waits_for_a_lock(postgres_dsn)
            [(seen, key, *_)] = quick.changes(ANA, 0, vectors=False)
        await later
        assert [key, *(change[1] for change in quick.changes(ANA, seen, vectors=False))] == [1, 2, 3]


@pytest.mark.parametrize("embedder", [None, HashEmbedder()], ids=["keywords", "hybrid"])
async def test_a_warm_search_is_at_most_two_round_trips(embedder, own_dsn, replica):
    with Relay(own_dsn) as relay:
        service = replica(relay.dsn, embedder=embedder)
        await add(service, "tea is green")
        await found(service, "green")
        await add(replica(own_dsn, embedder=embedder), "moss is green")
        for _ in "after another replica's write", "with nothing new":
            relay.requests.clear()
            assert len(await found(service, "green")) == 2
            assert 1 <= len(relay.requests) <= 2


async def test_every_statement_on_the_request_path_carries_the_scope(own_dsn, replica, clock):
    with Relay(own_dsn) as relay:
        service, ana = (
            replica(relay.dsn, embedder=HashEmbedder(), clock=clock),
            {"app_name": APP, "user_id": "ana"},
        )
        await add(service, "sky is blue", user="ben")
        relay.requests.clear()
        await service.add_events_to_memory(**ana, events=turns("I keep bees"), session_id="s")
        await add(service, "tea is green", "moss is soft", ttl="1d", key="drink")
        await found(service, "green")
        await listed(service)
        await service.supersede(**ana, memory_id="moss", text="moss is wet")
        await service.explain(**ana, memory_id="moss")
        await service.delete_memory(**ana, memory_id="moss")
        await service.erase(**ana, session_id="s")
        await service.erase(**ana)
    statements = [request for request in relay.requests if b"amx_rows" in request or b"amx_scopes" in request]
    assert len(statements) > 20
    for statement in statements:
        assert bytes.fromhex(ANA) in statement
        assert b"WHERE scope = $1" in statement or b"(scope, " in statement


async def test_every_index_of_scoped_data_starts_with_the_scope(postgres_dsn, replica):
    await listed(replica(postgres_dsn))
    indexes = (
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'adk_memory' AND tablename <> 'amx_settings'"
    )
    assert {text.partition("btree (")[2][:5] for (text,) in execute(postgres_dsn, indexes)} == {"scope"}


async def test_erased_text_and_names_are_in_no_table_and_no_statistics(postgres_dsn, replica):
    service = replica(postgres_dsn)
    await add(service, "a heliotrope", "b heliotrope", user="ana@example.com")
    execute(postgres_dsn, "ANALYZE adk_memory.amx_rows")
    await service.erase(app_name=APP, user_id="ana@example.com")
    kept = str(execute(postgres_dsn, "SELECT * FROM adk_memory.amx_rows"))
    kept += str(execute(postgres_dsn, "SELECT s::text FROM pg_stats s WHERE schemaname = 'adk_memory'"))
    assert "heliotrope" not in kept and "example.com" not in kept


async def test_an_export_from_sqlite_gives_the_same_memories_history_and_results(
    tmp_path, postgres_dsn, replica, clock
):
    ana, options = {"app_name": APP, "user_id": "ana"}, {"embedder": HashEmbedder(), "clock": clock}
    async with SqliteMemoryService(tmp_path / "memory.db", **options) as source:
        events = turns("Which city?", "Kyoto, in spring", "我住在台北", "I keep bees in the city")
        await source.add_events_to_memory(**ana, events=events, session_id="s")
        await add(source, "home is Oslo", "tea is green", "job is in the city", ttl="30d", tags=["x", 2])
        await source.supersede(**ana, memory_id="home", text="home is Lima")
        await source.tombstone(**ana, memory_id="job", reason="retired")
        target = replica(postgres_dsn, **options)
        await source.export_memories(tmp_path / "export.jsonl")
        await target.import_memories(tmp_path / "export.jsonl")

        async def state(service):
            return (
                await service.list_memories(**ana),
                [await service.explain(**ana, memory_id=id) for id in ("home", "job")],
                [
                    await service.search(**ana, query=q)
                    for q in ("what city?", "台北", "home", "green tea", "")
                ],
            )

        expected = await state(source)
        assert all(expected[2]) and len(expected[1][0].versions) == 2
        assert await state(target) == expected


async def test_vacuum_full_takes_erased_text_out_of_the_table_files(own_server, own_dsn, replica):
    def in_files(word):
        execute(own_dsn, "CHECKPOINT")
        [(oid,)] = execute(own_dsn, "SELECT oid FROM pg_database WHERE datname = current_database()")
        return any(word in file.read_bytes() for file in (own_server.data / "base" / str(oid)).iterdir())

    service = replica(own_dsn)
    await add(service, "colour is heliotrope")
    await service.erase(app_name=APP, user_id="ana")
    assert in_files(b"heliotrope")
    execute(own_dsn, "VACUUM FULL adk_memory.amx_rows")
    assert not in_files(b"heliotrope")


async def test_an_agent_recalls_on_one_replica_what_it_heard_on_another(postgres_dsn, replica):
    require_pgvector(postgres_dsn)

    async def say(text):
        model = ScriptedModel(replies=["Noted."])
        agent = Agent(name="agent", model=model, tools=[preload_memory], after_agent_callback=save_to_memory)
        memory = replica(postgres_dsn, embedder=HashEmbedder(), vector_store="pgvector")
        sessions = InMemorySessionService()
        runner = Runner(app_name=APP, agent=agent, session_service=sessions, memory_service=memory)
        session = await sessions.create_session(app_name=APP, user_id="ana")
        async for _ in runner.run_async(
            user_id="ana", session_id=session.id, new_message=entry(text).content
        ):
            pass
        return str(model.requests[0].contents)

    await say("My cat is called Miso")
    assert execute(postgres_dsn, "SELECT count(*) > 0 FROM adk_memory.amx_vectors") == [(True,)]
    assert "Miso" in await say("What is my cat called?")

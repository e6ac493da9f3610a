"""Backfilling from databases that ADK's own session services wrote."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from google.adk.events import EventActions
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from adk_memory_ext.testing.actors import rewind, turn

ANN = ("--app", "app", "--user", "ann")


def converse(service):
    async def write():
        kept, taken_back = turn("I keep bees"), turn("I keep wasps")
        for user, name, events in (
            ("ann", "s1", [kept, taken_back, rewind(taken_back), turn("Nice", "helper")]),
            ("ann", "___eval___session___1", [turn("only a test")]),
            ("bob", "s2", [turn("I live in Oslo")]),
        ):
            session = await service.create_session(app_name="app", user_id=user, session_id=name)
            for event in events:
                await service.append_event(session, event)
        if hasattr(service, "close"):
            await service.close()

    asyncio.run(write())


def edit(statement):
    with closing(sqlite3.connect("session.db")) as connection, connection:
        connection.execute(statement)


@pytest.fixture(params=["adk-web", "sqlalchemy-sqlite", "sqlalchemy-postgresql"])
def sessions(request, run):
    if request.param == "adk-web":
        converse(SqliteSessionService("session.db"))
        return "session.db"
    pytest.importorskip("sqlalchemy")
    from google.adk.sessions.database_session_service import DatabaseSessionService

    url = "sqlite+aiosqlite:///session.db"
    if request.param.endswith("postgresql"):
        url = request.getfixturevalue("postgres_dsn")
    converse(DatabaseSessionService(url.replace("postgresql:", "postgresql+psycopg:")))
    return url


def test_backfill_stores_each_turn_once_and_leaves_the_sessions_alone(run, sessions):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    first = run("backfill", "memory.db", sessions, "--create", "--user", "ann", "--json").json
    assert first == {"sessions": 1, "events": 4, "private": 0, "skipped": 0}
    listed = run("list", "memory.db", *ANN, "--json").json
    assert [(each["text"], each["custom_metadata"]["session_id"]) for each in listed] == [
        ("Nice", "s1"),
        ("I keep bees", "s1"),
    ]
    run("delete", "memory.db", listed[0]["id"], *ANN)
    assert run("backfill", "memory.db", sessions).out == "Read 5 events from 2 sessions.\n"
    assert [each["memories"] for each in run("stats", "memory.db", "--json").json] == [1, 1]
    assert {path: path.read_bytes() for path in Path().iterdir() if path.name != "memory.db"} == before


@pytest.mark.parametrize("kind", ["adk-web", "sqlalchemy-sqlite", "sqlalchemy-postgresql"])
def test_backfill_leaves_out_what_was_said_while_memory_was_not_on(run, request, kind):
    url, service = "session.db", SqliteSessionService("session.db")
    if kind != "adk-web":
        pytest.importorskip("sqlalchemy")
        from google.adk.sessions.database_session_service import DatabaseSessionService

        url = (
            request.getfixturevalue("postgres_dsn")
            if "postgres" in kind
            else "sqlite+aiosqlite:///session.db"
        )
        service = DatabaseSessionService(url.replace("postgresql:", "postgresql+psycopg:"))

    async def write():
        for user, name, state in (
            ("ann", "s1", {}),
            ("ann", "s2", {}),
            ("ann", "s3", {"memory_mode": "off"}),
            ("bob", "s4", {"user:memory_mode": "read_only"}),
            ("cy", "s5", {}),
        ):
            await service.create_session(app_name="app", user_id=user, session_id=name, state=state)
        for user, name, text, delta in (
            ("ann", "s1", "one", {}),
            ("ann", "s2", "secret", {"user:memory_mode": "off"}),
            ("ann", "s1", "secret", {}),
            ("cy", "s5", "two", {}),
            ("ann", "s2", "three", {"user:memory_mode": "on"}),
            ("ann", "s1", "four", {}),
            ("ann", "s3", "secret", {}),
            ("bob", "s4", "secret", {}),
        ):
            session = await service.get_session(app_name="app", user_id=user, session_id=name)
            await service.append_event(session, turn(text, actions=EventActions(state_delta=delta)))
        if hasattr(service, "close"):
            await service.close()

    asyncio.run(write())
    assert run("backfill", "memory.db", url, "--create").out.endswith(" Left out 4 private turns.\n")
    listed = [
        run("list", "memory.db", "--app", "app", "--user", user, "--json").json for user in ("ann", "cy")
    ]
    assert [[each["text"] for each in texts] for texts in listed] == [["four", "three", "one"], ["two"]]
    assert "secret" not in run("export", "memory.db", "-").out


def test_unreadable_session_is_named_and_the_rest_are_stored(run):
    converse(SqliteSessionService("session.db"))
    edit("""UPDATE events SET event_data = '{"content": "hunter2"' WHERE user_id = 'ann'""")
    err = run("backfill", "memory.db", "session.db", "--create", status=1).err
    assert ("skipped session s1" in err, "hunter2" in err) == (True, False)
    assert [each["user_id"] for each in run("stats", "memory.db", "--json").json] == ["bob"]


@pytest.mark.parametrize(
    ("table", "message"),
    [("events (actions)", "adk migrate session"), ("other (a)", "not an ADK session database")],
)
def test_other_schema_is_refused(run, table, message):
    edit(f"CREATE TABLE {table}")
    assert message in run("backfill", "memory.db", "session.db", "--create", status=1).err


def test_failure_to_connect_shows_no_password(run, tmp_path):
    pytest.importorskip("sqlalchemy")
    for url in (f"postgresql://u:hunter2@/db?host={tmp_path}", "nosuch://u:hunter2@localhost/db"):
        assert "hunter2" not in run("backfill", "memory.db", url, "--create", status=1).err

"""The inspector's server and its two commands. Its pages are tested in test_browser.py."""

import asyncio
import queue
import re
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import numpy as np
import pytest
from google.adk.agents import Agent
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext import (
    BackendError,
    InMemoryMemoryService,
    SharedScope,
    SqliteMemoryService,
    from_uri,
    preload_memory,
)
from adk_memory_ext.cli.opening import open_service
from adk_memory_ext.model.times import EARLIEST, LATEST
from adk_memory_ext.testing import ScriptedModel
from adk_memory_ext.testing.actors import User, content, turn
from adk_memory_ext.web import inspector
from adk_memory_ext.web.demo import fill_demo
from adk_memory_ext.web.timeline import activity, pieces_of
from tests.cli.conftest import run  # noqa: F401
from tests.web.clients import ANN, client_of, texts

SCREENS = "/apps/app/users/ann/screens"
MAY = datetime(2025, 5, 1, 12, tzinfo=UTC).timestamp()
DAY = 86_400


def inspector_of(service, headers=None, **options):
    app = inspector.inspector_app(service, token="sesame", database="memory.db", **options)
    return client_of(app, headers={"authorization": "Bearer sesame"} if headers is None else headers)


async def test_only_static_files_are_served_without_the_token():
    client = inspector_of(InMemoryMemoryService(), headers={})
    for path in ("/", "/settings", "/overview", ANN, f"{SCREENS}/timeline", "/docs"):
        for params in ({}, {"token": "wrong"}, {"token": "sésame"}):
            assert (await client.get(path, params=params)).status_code == 401
    assert (await client.get("/static/app.js")).headers["content-type"].startswith("text/javascript")
    assert (await client.get("/static/..%2Finspector.py")).status_code == 404
    page = await client.get("/?token=sesame")
    assert page.status_code == 200
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
    ],
)
async def test_the_host_and_the_origin_are_checked(headers, status):
    assert (await inspector_of(InMemoryMemoryService()).get(ANN, headers=headers)).status_code == status


def test_the_pages_name_no_other_site():
    for file in Path(inspector.__file__).with_name("static").rglob("*.*"):
        assert set(re.findall(r"https?://[^\s\"')]+", file.read_text("utf-8"))) <= {
            "http://www.w3.org/2000/svg"
        }


async def test_the_overview_is_searched_sorted_and_paged(make_service):
    service = make_service()
    for number in range(52):
        await User(service, f"user {number:02}").add("I keep bees")
    for rule in ("Be kind", "Be brief"):
        await User(service, SharedScope("Rules"), "shop").add(rule)
    client = inspector_of(service)

    async def names(**params):
        return [each["user_id"] for each in (await client.get("/overview", params=params)).json()["scopes"]]

    found = (await client.get("/overview")).json()
    assert (found["users"], found["shared"], found["memories"], len(found["scopes"])) == (52, 1, 54, 50)
    assert await names(order="name", app="app", offset=50) == ["user 50", "user 51"]
    await User(service, "user 1").add("I keep hens")
    await User(service, "zoë").save("I keep goats", session="chat-7")
    assert (await names(text="User 1", order="name"))[0] == "user 1"
    assert await names(text="zoe") == await names(text=" chat-7 ") == ["zoë"]
    assert await names(text="SHOP rul") == (await names(order="memories"))[:1] == ["Rules"]


async def test_the_timeline_groups_filters_and_leaves_out_what_is_gone(make_service, clock):
    ann = User(make_service(clock=clock))
    await ann.save(*(turn(f"Bees, part {n}", timestamp=MAY + n) for n in range(6)), session="old")
    await ann.save(turn("Do goats swim?", timestamp=MAY + 2 * DAY), session="new")
    await ann.add("Keeps goats", timestamp="2025-05-02T10:00:00Z")
    await ann.add("Soon gone", ttl="1h")
    await ann.delete_memory(memory_id=await ann.id_of("Bees, part 1"))
    clock.advance(timedelta(hours=2))
    client = inspector_of(ann.service)

    async def page(**params):
        return (await client.get(f"{SCREENS}/timeline", params=params)).raise_for_status().json()

    async def sessions(**params):
        return [(each["session_id"], each["count"]) for each in (await page(**params))["sessions"]]

    assert await sessions() == [("new", 1), (None, 1), ("old", 5)]
    assert await sessions(words="GÖA") == [("new", 1), (None, 1)]
    assert await sessions(words="old ") == [("old", 5)]
    assert (
        await sessions(since="2025-05-02", until="2025-05-02")
        == await sessions(kind="semantic")
        == [(None, 1)]
    )
    assert await sessions(words="goat bees") == await sessions(offset=3) == []
    whole = await page()
    assert [(bar["turns"], bar["others"]) for bar in whole["activity"]["bars"]] == [(5, 0), (0, 1), (1, 0)]
    old = whole["sessions"][-1]
    shown = old["memories"] + (await page(group=old["group"], offset=len(old["memories"])))["memories"]
    assert [each["text"][-1] for each in shown] == list("02345")
    place = {"memory_id": shown[1]["id"], "session_id": "old", "timestamp": shown[1]["timestamp"]}
    around = (await client.get(f"{SCREENS}/neighbours", params=place)).json()
    assert (around["before"], around["after"]) == (shown[:1], shown[2:])


def test_an_excerpt_has_each_match_however_far_down_and_however_it_is_spelt():
    pieces = pieces_of(f"Straße ﬁ {'so ' * 400}Zoë's {'on ' * 400}passport {'x' * 900}", ["passp", "zoe"])
    assert pieces[1::2] == ["Zoë", "passp"]
    assert len("".join(pieces)) < 700


@given(st.lists(st.floats(EARLIEST, LATEST) | st.floats(MAY, MAY + 900 * DAY), min_size=1, max_size=5))
def test_the_chart_counts_each_memory_once_in_few_bars(times):
    times = np.array(sorted(round(each, 3) for each in times))
    bars = activity(times, np.ones(len(times), bool), UTC)["bars"]
    assert len(bars) < 140
    days = [datetime.fromtimestamp(each, UTC).date().isoformat() for each in times]
    counts = [sum(bar["since"] <= day <= (bar["until"] or day) for day in days) for bar in bars]
    assert ([bar["turns"] for bar in bars], sum(counts)) == (counts, len(times))


async def test_ask_shows_the_very_block_that_a_runner_sends(clock):
    service = InMemoryMemoryService(clock=clock, timezone="Asia/Tokyo", shared=[SharedScope("policies")])
    await fill_demo(service)
    client, before = inspector_of(service), await service.stats()
    for app, user, message in [
        ("concierge", "maya", "Where do I live?"),
        ("concierge", "maya", "Show my trades"),
        ("concierge", "maya", "thanks!"),
        ("support", "freya", "How long is the warranty?"),
    ]:
        model = ScriptedModel()
        agent, sessions = Agent(name="a", model=model, tools=[preload_memory]), InMemorySessionService()
        runner = Runner(app_name=app, agent=agent, session_service=sessions, memory_service=service)
        session = await sessions.create_session(app_name=app, user_id=user)
        async for _ in runner.run_async(user_id=user, session_id=session.id, new_message=content(message)):
            pass
        found = (
            await client.post(f"/apps/{app}/users/{user}/memories/recall", json={"message": message})
        ).json()
        sent = [part.text for each in model.requests[0].contents for part in each.parts]
        assert [found["block"], message] == sent
        assert any(hit["given"] and hit["signals"] for hit in found["ranking"]) == (message != "thanks!")
    assert await service.stats() == before


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
async def test_read_only_shows_every_screen_and_writes_nothing(engine, request, tmp_path):
    database = str(tmp_path / "memory.db") if engine == "sqlite" else request.getfixturevalue("postgres_dsn")
    async with from_uri(database) as writer:
        await User(writer).add("I keep bees", id="m1")
    async with open_service(database, searches=True, read_only=True) as service:
        client = inspector_of(service, read_only=True)
        for path in (
            "/overview",
            f"{SCREENS}/timeline",
            f"{SCREENS}/record-types",
            f"{ANN}/m1/explain",
            f"{ANN}/export",
        ):
            (await client.get(path)).raise_for_status()
        assert "I keep bees" in (await client.post(f"{ANN}/recall", json={"message": "bees"})).json()["block"]
        assert texts(await client.post(f"{ANN}/forget/preview", json={"topic": "bees"})) == ["I keep bees"]
        for method, path in [
            ("POST", ""),
            ("PATCH", "/m1"),
            ("PUT", "/m1/mark"),
            ("DELETE", "/m1"),
            ("POST", "/forget"),
            ("POST", "/erase"),
        ]:
            refused = await client.request(method, ANN + path, json={})
            assert (refused.status_code, "read-only" in refused.text) == (403, True)
        with pytest.raises(BackendError):  # The engine refuses too, so no search can store vectors or terms.
            await User(service).add("I keep goats")
        assert texts(await client.get(ANN)) == ["I keep bees"]


def test_demo_fills_only_a_new_database(run):  # noqa: F811
    assert "adk-memory ui demo.db" in run("demo", "demo.db").err
    scope = ("--app", "concierge", "--user", "maya", "--all", "--json")
    memories = run("list", "demo.db", *scope).json
    times = [datetime.fromisoformat(each["timestamp"]) for each in memories]
    assert timedelta(days=90) < max(times) - min(times)
    assert max(times) < datetime.now(UTC)
    assert {"trade", "booking"} <= {each["custom_metadata"].get("type") for each in memories}
    homes = [each["text"] for each in memories if each["custom_metadata"].get("key") == "home"]
    assert homes == ["Lives in Lisbon, in Graça."]
    assert "already has memories" in run("demo", "demo.db", status=1).err
    assert run("list", "demo.db", *scope).json == memories


def test_ui_names_a_missing_database_and_a_port_in_use(run):  # noqa: F811
    assert "adk-memory demo" in run("ui", "memory.db", "--no-open", status=1).err
    run("add", "memory.db", "I keep bees", "--app", "app", "--user", "ann", "--create")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "--port 0" in run("ui", "memory.db", "--no-open", "--port", taken.getsockname()[1], status=1).err
        )


def test_ui_says_why_adks_own_file_cannot_be_opened_read_only(run):  # noqa: F811
    with closing(sqlite3.connect("adk.db")) as file:
        file.execute("CREATE TABLE memory_events (id, search_text)")
    assert "without --read-only" in run("ui", "adk.db", "--read-only", "--no-open", status=1).err


def test_the_browser_is_given_a_private_file_and_no_token(run, monkeypatch):  # noqa: F811
    opened = queue.Queue()

    async def serve(*_):
        argument = opened.get(timeout=60)
        page = Path(url2pathname(urlsplit(argument).path))
        opened.put((argument, page.read_text(), page.parent.stat().st_mode & 0o077))

    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr("uvicorn.Server.serve", serve)
    run("add", "memory.db", "I keep bees", "--app", "app", "--user", "ann", "--create")
    address = run("ui", "memory.db", "--port", "0").out.strip()
    argument, page, others_may = opened.get_nowait()
    assert address.partition("token=")[2] not in argument
    assert (f'url={address}"' in page, others_may) == (True, 0)


def test_ui_serves_at_the_address_that_it_prints_until_it_is_stopped(tmp_path):
    async def fill():
        async with SqliteMemoryService(path) as service:
            await User(service, "a/b").add("I keep bees")

    path = tmp_path / "memory.db"
    asyncio.run(fill())
    before = path.read_bytes()
    command = [sys.executable, "-m", "adk_memory_ext.cli", "ui", path, "--port=0", "--no-open", "--read-only"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = httpx.URL(server.stdout.readline().strip())
            assert address.host == "127.0.0.1"
            with httpx.Client(trust_env=False, timeout=60) as client:
                assert "Memory inspector" in client.get(address).text
                memories = address.join(f"/apps/app/users/a%2Fb/memories?{address.params}")
                assert texts(client.get(memories)) == ["I keep bees"]
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert path.read_bytes() == before

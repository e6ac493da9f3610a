"""Forgetting by topic, with its preview and its confirmation."""

import asyncio
import io
from pathlib import Path

import pytest

from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.testing.actors import User, turn

ANN = ("--app", "app", "--user", "ann")
FORGET = ("forget", "memory.db", "Marguerite", *ANN)
ABOUT_HER = ["Marguerite kept the house", "That sounds hard"]


@pytest.fixture(autouse=True)
def talk(run):
    async def save():
        async with SqliteMemoryService("memory.db") as service:
            await User(service).save(turn(ABOUT_HER[0], id="her"), turn(ABOUT_HER[1], "helper", id="reply"))
            await User(service).save("I keep bees", session="s2")

    asyncio.run(save())


def left(run):
    return sorted(each["text"] for each in run("list", "memory.db", *ANN, "--json").json)


@pytest.mark.parametrize(("answer", "status", "count"), [("y\n", 0, 1), ("n\n", 1, 3), ("", 1, 3)])
def test_preview_comes_before_the_question(run, monkeypatch, answer, status, count):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    result = run(*FORGET, status=status)
    assert all(text in result.out for text in ABOUT_HER)
    assert 'Destroy 2 memories of user "ann"' in result.err
    assert len(left(run)) == count
    assert (b"Marguerite" in Path("memory.db").read_bytes()) == bool(status)


def test_dry_run_destroys_nothing_even_with_yes(run):
    result = run(*FORGET, "--dry-run", "--yes", "--json").json
    assert ([each["text"] for each in result["memories"]], result["forgotten"]) == (ABOUT_HER, 0)
    assert len(left(run)) == 3


def test_keep_spares_a_memory_and_a_mistyped_id_stops_everything(run):
    assert "--keep repy" in run(*FORGET, "--keep", "repy", "--yes", status=1).err
    assert run(*FORGET, "--keep", "reply", "--yes").out.endswith("Forgot 1 memory.\n")
    assert left(run) == ["I keep bees", "That sounds hard"]


def test_with_json_the_preview_is_shown_beside_the_question(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    result = run(*FORGET, "--json")
    assert (result.json["forgotten"], ABOUT_HER[0] in result.err) == (2, True)


def test_topic_with_no_memories_asks_nothing(run):
    assert run("forget", "memory.db", "zebras", *ANN).out == "Forgot 0 memories.\n"


def test_preview_says_when_a_current_value_goes_with_an_earlier_one(run):
    for text in ("Lives with Marguerite", "Lives alone"):
        run("add", "memory.db", text, *ANN, "--id", "household")
    assert "Lives alone" in run(*FORGET, "--dry-run").out


def test_list_that_may_be_incomplete_says_so(run, monkeypatch):
    monkeypatch.setattr("adk_memory_ext.forgetting.preview.Found.incomplete", property(bool, lambda *_: None))
    result = run(*FORGET, "--dry-run", "--json")
    assert result.json["incomplete"] and "may be incomplete" in result.err

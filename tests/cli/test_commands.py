"""Each command, as a person or a script uses it."""

import asyncio
import io
import json
from pathlib import Path

import pytest

from adk_memory_ext import SqliteMemoryService
from adk_memory_ext.backends import GeminiEmbedder, LocalEmbedder
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, entry

ANN = ("--app", "app", "--user", "ann")
DB = "memory.db"
COMMANDS = {
    "search": ("bees", *ANN),
    "list": ANN,
    "add": ("a note", *ANN),
    "explain": ("bees", *ANN),
    "delete": ("bees", *ANN),
    "erase": ("--yes", *ANN),
    "stats": (),
    "sweep": (),
    "export": ("out.jsonl",),
    "import": ("in.jsonl",),
    "reindex": (),
    "backfill": ("session.db",),
    "profile": ANN,
    "forget": ("bees", "--yes", *ANN),
    "load": (".", *ANN),
    "distill": ("--model", "gemini-flash-latest"),
}


def fill(*entries, **options):
    async def add():
        async with SqliteMemoryService(DB, **options) as service:
            await User(service).add_memory(memories=entries)

    asyncio.run(add())


@pytest.fixture
def filled(run):
    fill(
        entry("I keep bees", "bees", "2025-05-03T14:00:00Z", session_id="s1"),
        entry("I live in Oslo", "home", "2025-06-01T09:30:00Z", categories=["home"]),
    )


def ids(entries):
    return [each["id"] for each in entries]


def test_search_prints_a_table_or_json_and_says_why(run, filled):
    table = run("search", DB, "bees", *ANN, "--why").out
    assert all(part in table for part in ("Score", "2025-05-03 14:00", "I keep bees", "words +"))
    [hit] = run("search", DB, "bees", *ANN, "--why", "--json").json
    assert (hit["memory"]["text"], hit["score"] > 0, bool(hit["signals"])) == ("I keep bees", True, True)
    nothing = run("search", DB, "zebra", *ANN)
    assert (nothing.out, "No memories" in nothing.err) == ("", True)


def test_list_filters_and_pages(run, filled, monkeypatch):
    monkeypatch.setattr("adk_memory_ext.cli.memories._PAGE", 1)
    table = run("list", DB, *ANN).out
    assert [table.count(part) for part in ("When", "Oslo", "keep bees")] == [1, 1, 1]
    assert ids(run("list", DB, *ANN, "--json").json) == ["home", "bees"]
    assert ids(run("list", DB, *ANN, "--json", "--until", "20 May 2025").json) == ["bees"]
    assert ids(run("list", DB, *ANN, "--json", "--category", "home").json) == ["home"]
    assert run("list", DB, *ANN, "--json", "--kind", "preference").json == []
    assert "--after home" in run("list", DB, *ANN, "--limit", 1).err
    assert "Oslo" not in run("list", DB, *ANN, "--after", "home").out


def test_profile_has_what_lasts(run):
    fill(entry("Allergic to nuts", "nuts", kind="preference"), entry("It rained", kind="episodic"))
    assert ids(run("profile", DB, *ANN, "--json").json) == ["nuts"]
    assert "Allergic to nuts" in run("profile", DB, *ANN).out
    assert "profile is empty" in run("profile", DB, "--app", "app", "--user", "bob").err


def test_add_prints_the_id_that_explain_and_delete_take(run):
    run("add", DB, "Oslo", *ANN, "--key", "city", "--create")
    arguments = ("add", DB, "Lima", *ANN, "--key", "city", "--ttl", "1d", "--metadata", '{"n": 2}')
    name = run(*arguments).out.strip()
    assert run(*arguments, "--json").json["id"] == name
    explained = run("explain", DB, name, *ANN, "--json").json
    assert [each["memory"]["text"] for each in explained["versions"]] == ["Oslo", "Lima"]
    assert (explained["memory"]["custom_metadata"]["n"], bool(explained["expires_at"])) == (2, True)
    assert "a new value for its key" in run("explain", DB, name, *ANN).out
    run("delete", DB, name, *ANN)
    assert "no memory with that" in run("delete", DB, name, *ANN, status=1).err
    assert b"Lima" not in Path(DB).read_bytes()


def test_add_says_when_nothing_was_stored(run, filled):
    arguments = ("add", DB, "wasps", *ANN, "--id", "w")
    run(*arguments)
    run("delete", DB, "w", *ANN)
    assert "not stored" in run(*arguments, status=1).err


def test_options_come_from_the_uri(run):
    uri = f"sqlite:///{DB}?write_policy=redact_secrets"
    added = run("add", uri, "my password is hunter2", *ANN, "--create", "--json").json
    assert added["text"] == "my password is [REDACTED]"


def test_shared_scope_needs_its_flag(run, filled):
    run("add", DB, "Refunds take 5 days", "--app", "app", "--shared", "ann")
    assert run("search", DB, "refunds", *ANN, "--json").json == []
    assert "shared: ann" in run("search", f"{DB}?shared=ann", "refunds", *ANN).out
    assert [(each["shared"], each["memories"]) for each in run("stats", DB, "--json").json] == [
        (False, 2),
        (True, 1),
    ]


@pytest.mark.parametrize(
    ("answer", "status", "left"), [("y\n", 0, 0), ("n\n", 1, 2), ("\n", 1, 2), ("", 1, 2)]
)
def test_erase_asks_first(run, filled, monkeypatch, answer, status, left):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert 'user "ann" in app "app"' in run("erase", DB, *ANN, status=status).err
    assert len(run("list", DB, *ANN, "--json").json) == left


def test_erase_of_a_session_leaves_the_rest(run, filled):
    assert run("erase", DB, *ANN, "--session", "s1", "--yes", "--json").json == {"erased": 1}
    assert ids(run("list", DB, *ANN, "--json").json) == ["home"]


def test_sweep_and_reindex_report_their_counts(run, filled):
    fill(entry("Die Häuser", "houses"), entry("stale", expire_time="2020-01-01"))
    assert run("sweep", DB).out == "Cleared 1 expired memory.\n"
    assert run("search", DB, "Haus", *ANN, "--json").json == []
    assert run("reindex", DB, "--language", "german").out == "Reindexed 3 memories.\n"
    assert "Häuser" in run("search", DB, "Haus", *ANN).out


def test_export_and_import_move_a_database_to_postgresql(run, filled, postgres_dsn, monkeypatch):
    for _ in range(2):
        assert "no memory database" in run("stats", postgres_dsn, status=1).err
    text = run("export", DB).out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    assert run("import", postgres_dsn, "-", "--create").out == "Stored 2 memories.\n"
    assert run("export", postgres_dsn, "out.jsonl", *ANN, "--json").json == {"exported": 2}
    assert Path("out.jsonl").read_text() == text
    assert run("import", DB, "out.jsonl").out == "Stored 0 memories. Skipped 2 already here.\n"
    assert "I keep bees" in run("search", postgres_dsn, "bees", *ANN).out


def test_import_takes_several_files_and_an_owner_for_what_names_none(run):
    Path("a.json").write_text(json.dumps({"results": [{"id": "m1", "memory": "Is vegan"}]}))
    Path("b.json").write_text(json.dumps({"text": "I keep bees"}))
    Path("c.json").write_text(json.dumps({"messages": []}))
    assert "--app" in run("import", DB, "a.json", "--create", status=1).err
    assert run("import", DB, "a.json", "b.json", *ANN, "--create").out == "Stored 2 memories.\n"
    assert run("import", DB, "a.json", "b.json", *ANN, "--json").json["present"] == 2
    assert "c.json: line 1" in run("import", DB, "a.json", "c.json", *ANN, status=1).err
    assert len(run("list", DB, *ANN, "--json").json) == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_mistyped_path_creates_nothing(run, command):
    assert "no database at typo" in run(command, "typo/memory.db", *COMMANDS[command], status=1).err
    assert not any(Path().iterdir())


def test_bad_input_creates_nothing_even_with_create(run):
    Path("in.jsonl").write_text(
        json.dumps({"app_name": "a", "user_id": "u", "text": "x", "timestamp": "1/2/2025"})
    )
    assert "line 1: timestamp is ambiguous" in run("import", DB, "in.jsonl", "--create", status=1).err
    assert "ttl" in run("add", DB, "x", *ANN, "--ttl", "soon", "--create", status=1).err
    assert "no file at" in run("backfill", DB, "session.db", "--create", status=1).err
    assert list(Path().iterdir()) == [Path("in.jsonl")]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("serch", DB), 2, "serch"),
        (("list", DB, "--app", "app"), 2, "--user or --shared"),
        (("list", DB, *ANN, "--shared", "faq"), 2, "--user or --shared"),
        (("export", DB, "--user", "ann"), 2, "--app"),
        (("add", DB, "x", *ANN, "--metadata", "{"), 2, "--metadata"),
        (("stats", DB, "postgresql://u:hunter2@localhost/db"), 2, "extra argument"),
        (("list", DB, *ANN, "--since", "03/04/2025"), 1, "--since is ambiguous"),
        (("stats", "."), 1, "folder"),
        (("stats", __file__), 1, "not a SQLite database"),
        (("stats", f"{DB}?max_reslts=1"), 1, "did you mean max_results"),
        (("stats", "rag://1"), 1, "needs SQLite or PostgreSQL"),
        (("export", DB, DB), 1, "is a database"),
        (("search", DB, "x", *ANN, "--embedder", "stored"), 1, "no vectors"),
    ],
)
def test_error_is_one_line_with_its_cause(run, filled, arguments, status, message):
    result = run(*arguments, status=status)
    assert message in result.err
    assert "hunter2" not in result.err


def test_unexpected_error_shows_neither_a_traceback_nor_its_text(run, filled, monkeypatch):
    monkeypatch.setattr(SqliteMemoryService, "stats", lambda _: {}["hunter2"])
    assert (
        run("stats", DB, status=1).err == "Error: Unexpected KeyError; set ADK_MEMORY_DEBUG=1 to see where\n"
    )


def test_stored_markup_and_controls_print_as_text(run):
    odd = "[/b] :bee: \x1b[2J\x9b\u202e\r\n"
    shown = r"[/b] :bee: \x1b[2J\x9b\u202e\r\n"
    whose = ("--app", odd, "--user", odd)
    run("add", DB, odd, *whose, "--id", odd, "--author", odd, "--create")
    for command in (("list", *whose), ("search", "", *whose), ("explain", odd, *whose), ("stats",)):
        table, data = (run(command[0], DB, *command[1:], *flags).out for flags in ((), ("--json",)))
        assert shown in table
        assert (table + data).replace("\n", "").isprintable()
    assert run("list", DB, *whose, "--json").json[0]["text"] == odd


@pytest.fixture
def asked(monkeypatch):
    """Puts a fake in the place of both models, and lists the queries that it is given."""
    queries, fake = [], HashEmbedder()

    async def embed_query(_, text):
        queries.append(text)
        return await fake.embed_query(text)

    for kind in (LocalEmbedder, GeminiEmbedder):
        monkeypatch.setattr(kind, "embed_documents", lambda _, texts: fake.embed_documents(texts))
        monkeypatch.setattr(kind, "embed_query", embed_query)
        monkeypatch.setattr(kind, "wait_until_loaded", lambda _: fake.wait_until_loaded())
    return queries


def test_search_uses_a_local_embedder_unasked(run, filled, asked):
    pytest.importorskip("fastembed")
    run("reindex", DB, "--embedder", "local")
    run("search", DB, "bees", *ANN)
    run("search", DB, "wasps", *ANN, "--embedder", "none")
    assert asked == ["bees"]


def test_search_sends_its_query_to_a_remote_embedder_only_if_asked(run, asked):
    fill(entry("I keep bees"), embedder=GeminiEmbedder(dimensions=64))
    assert "keyword only" in run("search", DB, "wasps", *ANN).err
    assert "I keep bees" in run("search", DB, "bees", *ANN, "--embedder", "stored").out
    assert asked == ["bees"]


def test_day_that_is_given_to_add_is_that_day_in_the_services_zone(run):
    database = "sqlite:///zoned.db?timezone=America/Los_Angeles"
    added = run("add", database, "I keep bees", *ANN, "--timestamp", "2025-07-01", "--create", "--json")
    assert added.json["timestamp"] == "2025-07-01T07:00:00+00:00"

"""Loading a folder of documents."""

from pathlib import Path

import pytest

from adk_memory_ext.backends import LocalEmbedder
from adk_memory_ext.testing import HashEmbedder

FAQ = ("--app", "app", "--shared", "faq")


@pytest.fixture(autouse=True)
def folder(run):
    Path("docs").mkdir()
    Path("docs/refunds.md").write_text("# Refunds\n\nRefunds take 5 days.\n")
    Path("docs/shipping.txt").write_text("Parcels leave on Mondays.\n")
    Path("docs/logo.png").write_bytes(b"\x89PNG")


def test_second_run_does_only_what_changed(run):
    first = run("load", "memory.db", "docs", *FAQ, "--create").out
    assert all(part in first for part in ("2 added", "Wrote 2 sections", "Skipped 1 file"))
    Path("docs/shipping.txt").unlink()
    second = run("load", "memory.db", "docs", *FAQ, "--json").json
    assert (second["added"], second["removed"], second["unchanged"]) == (0, 1, 1)
    found = run("search", "memory.db", "refunds", *FAQ).out
    assert ("5 days" in found, "refunds.md" in found) == (True, True)


def test_unreadable_file_is_named_and_the_rest_are_loaded(run):
    Path("docs/broken.pdf").write_bytes(b"%PDF-1.4 hunter2")
    result = run("load", "memory.db", "docs", *FAQ, "--create", "--json", status=1)
    assert ("broken.pdf: " in result.err, "hunter2" in result.err) == (True, False)
    assert (result.json["added"], len(result.json["failed"])) == (2, 1)


def test_emptied_folder_is_refused_and_can_be_unloaded(run):
    run("load", "memory.db", "docs", *FAQ, "--create")
    for file in Path("docs").iterdir():
        file.unlink()
    assert "adk-memory unload" in run("load", "memory.db", "docs", *FAQ, status=1).err
    assert run("unload", "memory.db", "docs", *FAQ, "--json").json == {"removed": 2}


def test_mistyped_folder_creates_nothing(run):
    assert "dcos" in run("load", "memory.db", "dcos", *FAQ, "--create", status=1).err
    assert not Path("memory.db").exists()


def test_nothing_is_left_waiting_for_the_embedder(run, monkeypatch):
    pytest.importorskip("fastembed")
    monkeypatch.setattr(
        LocalEmbedder, "embed_documents", lambda _, texts: HashEmbedder().embed_documents(texts)
    )
    monkeypatch.setattr(LocalEmbedder, "wait_until_loaded", lambda _: HashEmbedder().wait_until_loaded())
    run("load", "memory.db", "docs", *FAQ, "--create")
    assert run("stats", "memory.db?embedder=local", "--json").json[0]["waiting"] == 2
    run("load", "memory.db?embedder=local", "docs", *FAQ)
    [stats] = run("stats", "memory.db?embedder=local", "--json").json
    assert (stats["embedded"], stats["waiting"]) == (2, 0)

import os
import shutil
import sys
from itertools import accumulate
from pathlib import Path

import pytest

from adk_memory_ext import (
    InMemoryMemoryService,
    InvalidInputError,
    LoadReport,
    SharedScope,
    Verdict,
    redact_secrets,
)
from adk_memory_ext.testing.actors import User, texts
from tests.documents.files import POLICY, pdf

HOURS = "We open at nine."


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "handbook"
    (folder / "shop").mkdir(parents=True)
    (folder / "policy.md").write_text(POLICY, "utf-8")
    (folder / "shop" / "hours.txt").write_text(HOURS)
    return folder


@pytest.fixture
def ann():
    return User(InMemoryMemoryService())


async def files(user):
    return sorted({each.custom_metadata["file"] for each in await user.list_memories()})


async def test_question_on_two_sections_gets_both_with_their_sources(any_service, folder):
    ann, steps = User(any_service()), []
    (folder / "boiler.pdf").write_bytes(pdf("Bleed the radiators"))
    (folder / "logo.png").write_bytes(b"png")
    report = await ann.load_documents(paths=[folder], progress=lambda *step: steps.append(step))
    assert report == LoadReport(added=3, skipped=1, sections=4)
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]
    found = (await ann.entries("How long do refunds and shipping take?"))[:2]
    assert {tuple(map(each.custom_metadata.get, ("file", "heading", "title", "url"))) for each in found} == {
        ("handbook/policy.md", f"Orders > {heading}", "Shop policy", "https://shop.example/policy")
        for heading in ("Refunds", "Shipping")
    }
    assert (await ann.found("radiators"))[0] == "Bleed the radiators"


async def test_later_runs_change_only_what_changed(any_service, folder):
    ann = User(any_service())
    await ann.add("I keep bees", document=True, path=str(folder / "bees.md"))
    await ann.load_documents(paths=[folder])
    before = await ann.list_memories()
    assert await ann.load_documents(paths=[folder]) == LoadReport(unchanged=2)
    assert await ann.list_memories() == before

    (folder / "policy.md").write_text(POLICY.replace("5 working", "9 working"), "utf-8")
    (folder / "shop" / "hours.txt").unlink()
    assert await ann.load_documents(paths=[folder]) == LoadReport(updated=1, removed=1, sections=1)
    new, *kept = await ann.list_memories()
    assert "9 working" in texts([new])[0]
    assert kept == [each for each in before if "Shipping" in texts([each])[0] or "bees" in texts([each])[0]]


async def test_file_that_is_put_back_is_found_again(any_service, folder):
    ann, hours = User(any_service()), folder / "shop" / "hours.txt"
    for _ in range(2):
        hours.write_text(HOURS)
        await ann.load_documents(paths=[folder])
        assert await ann.found("open at nine") == [HOURS]
        hours.unlink()
        await ann.load_documents(paths=[folder])
        assert await ann.found("open at nine") == []
    await ann.erase()
    assert (await ann.load_documents(paths=[folder])).added == 1
    assert len(await ann.listed()) == 2


async def test_shared_documents_reach_every_user(make_service, folder):
    service = make_service(shared=[SharedScope("help")])
    await User(service, SharedScope("help")).load_documents(paths=folder)
    assert await User(service, "bob").found("open at nine") == [HOURS]


async def test_nothing_is_embedded_twice(folder):
    embedded = []

    def embed(text):
        embedded.append(text)
        return [1.0, len(text)]

    ann = User(InMemoryMemoryService(embedder=embed))
    await ann.load_documents(paths=[folder])
    embedded.clear()
    edited = POLICY.replace("## Refunds", "## Gifts\n\nWe wrap gifts.\n\n## Refunds").replace("\n", "\r\n")
    (folder / "policy.md").write_bytes(edited.encode("utf-8-sig"))
    await ann.load_documents(paths=[folder])
    assert ["We wrap gifts" in text for text in embedded] == [True]


async def test_unreadable_file_is_named_and_its_sections_stay(ann, folder, monkeypatch):
    await ann.load_documents(paths=[folder])
    (folder / "policy.md").write_bytes(POLICY.encode("cp1252"))
    (folder / "boiler.pdf").write_bytes(pdf("Bleed the radiators"))
    (folder / "link.md").symlink_to("nowhere")
    (folder / "new.txt").write_text("We wrap gifts.")
    monkeypatch.setitem(sys.modules, "pypdf", None)
    report = await ann.load_documents(paths=[folder])
    assert (report.added, report.removed, len(report.failed)) == (1, 0, 3)
    assert "UTF-8" in report.failed[str(folder / "policy.md")]
    assert "[pdf]" in report.failed[str(folder / "boiler.pdf")]
    assert "No such file" in report.failed[str(folder / "link.md")]
    assert await files(ann) == ["handbook/new.txt", "handbook/policy.md", "handbook/shop/hours.txt"]


async def test_folder_that_cannot_be_listed_keeps_its_sections(ann, folder, monkeypatch):
    await ann.load_documents(paths=[folder])
    scandir = os.scandir

    def denied(path):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("shop"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", denied)
    report = await ann.load_documents(paths=[folder])
    assert report == LoadReport(
        unchanged=1, failed={str(folder / "shop"): "it cannot be read: Permission denied"}
    )
    assert HOURS in await ann.listed()


async def test_files_are_the_same_however_they_are_named(ann, folder, monkeypatch):
    await ann.load_documents(paths=[folder])
    monkeypatch.chdir(folder / "shop")
    for paths, count in (("..", 2), (["."], 1), (["hours.txt"], 1), (["../", ".", "../policy.md"], 2)):
        assert await ann.load_documents(paths=paths) == LoadReport(unchanged=count)


async def test_other_folder_of_the_same_name_is_left_alone(ann, folder, tmp_path):
    other = tmp_path / "other" / "handbook"
    other.mkdir(parents=True)
    (other / "policy.md").write_text("No dogs.")
    await ann.load_documents(paths=[folder])
    assert await ann.load_documents(paths=[other]) == LoadReport(added=1, sections=1)
    assert len(await ann.listed()) == 4


async def test_moved_folder_replaces_its_old_self(ann, folder, tmp_path):
    await ann.load_documents(paths=[folder])
    moved = shutil.move(folder, tmp_path / "elsewhere" / "handbook")
    (moved / "shop" / "hours.txt").unlink()
    await ann.load_documents(paths=[moved])
    assert len(await ann.listed()) == 2


async def test_hidden_file_is_loaded_only_by_name_and_then_stays(ann, folder):
    (folder / ".notes.md").write_text("The safe is behind the clock.")
    assert (await ann.load_documents(paths=[folder])).added == 2
    assert (await ann.load_documents(paths=[folder / ".notes.md"])).added == 1
    assert await ann.load_documents(paths=[folder]) == LoadReport(unchanged=2)


@pytest.mark.parametrize("wrong", ["no-such-folder", "", None, "a\0b"])
async def test_wrong_path_changes_nothing(ann, folder, wrong):
    with pytest.raises(InvalidInputError, match="path"):
        await ann.load_documents(paths=[folder, wrong])
    assert await ann.listed() == []


async def test_write_policy_is_obeyed_and_ids_tell_nothing_of_a_secret(any_service, folder):
    def policy(memory):
        return Verdict.reject("no") if "Shipping" in memory.text else redact_secrets(memory)

    ann, hours = User(any_service(write_policy=policy)), folder / "shop" / "hours.txt"
    hours.write_text("The door's passcode: 4821")
    assert await ann.load_documents(paths=[folder]) == LoadReport(added=2, sections=2, rejected=1)
    assert "The door's passcode: [REDACTED]" in await ann.listed()
    hours.write_text("The door's passcode: 1234")
    assert await ann.load_documents(paths=[folder]) == LoadReport(unchanged=2, rejected=1)


async def test_file_whose_name_the_policy_masks_is_kept_in_step(folder):
    ann, guide = (
        User(InMemoryMemoryService(write_policy=redact_secrets)),
        folder / "sk-learn-2nd-edition-notes.md",
    )
    guide.write_text("Fit, then predict.")
    await ann.load_documents(paths=[folder])
    assert await ann.load_documents(paths=[folder]) == LoadReport(unchanged=3)
    guide.unlink()
    assert await ann.load_documents(paths=[folder]) == LoadReport(unchanged=2, removed=1)


async def test_empty_folder_destroys_nothing_until_it_is_unloaded(any_service, folder):
    ann = User(any_service())
    await ann.add("I keep bees")
    await ann.load_documents(paths=folder)
    shutil.rmtree(folder)
    folder.mkdir()
    with pytest.raises(InvalidInputError, match="unload_documents"):
        await ann.load_documents(paths=folder)
    assert len(await ann.listed()) == 4
    folder.rmdir()
    assert await ann.unload_documents(paths=folder / "shop" / "hours.txt") == 1
    assert await ann.unload_documents(paths=folder) == 1
    assert await ann.listed() == ["I keep bees"]


async def test_mount_point_that_holds_only_a_note_destroys_nothing(ann, folder):
    (folder / "gifts.txt").write_text("We wrap gifts.")
    await ann.load_documents(paths=folder)
    before = await ann.listed()
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "NOT_MOUNTED.txt").write_text("Mount the share here.")
    with pytest.raises(InvalidInputError, match="unload_documents"):
        await ann.load_documents(paths=folder)
    assert await ann.listed() == before


async def test_inner_folder_that_is_suddenly_empty_keeps_its_documents(ann, folder):
    (folder / "shop" / "gifts.txt").write_text("We wrap gifts.")
    await ann.load_documents(paths=folder)
    for file in (folder / "shop").iterdir():
        file.unlink()
    report = await ann.load_documents(paths=folder)
    assert (report.removed, list(report.failed)) == (0, [str(folder / "shop")])
    (folder / "shop").rmdir()
    assert (await ann.load_documents(paths=folder)).removed == 2


@pytest.mark.parametrize("readme", ["Another project", "One project"])
async def test_folder_that_is_gone_is_not_replaced_by_another_of_its_name(ann, tmp_path, readme):
    one, other = tmp_path / "one" / "docs", tmp_path / "other" / "docs"
    for each, text in ((one, "One project"), (other, readme)):
        each.mkdir(parents=True)
        (each / "README.md").write_text(text)
    (one / "hours.txt").write_text(HOURS)
    await ann.load_documents(paths=one)
    shutil.rmtree(one)
    assert await ann.load_documents(paths=other) == LoadReport(added=1, sections=1)
    assert len(await ann.listed()) == 3


@pytest.mark.parametrize("below", ["", "docs", "docs/policy.md"])
@pytest.mark.parametrize("first_by_name", [False, True])
async def test_link_that_moves_takes_its_documents_along(any_service, tmp_path, below, first_by_name):
    ann, current = User(any_service()), tmp_path / "current"
    for version in ("v1", "v2"):
        (tmp_path / version / "docs").mkdir(parents=True)
        (tmp_path / version / "docs" / "policy.md").write_text(f"The policy of {version}")
        if first_by_name and version == "v1":
            await ann.load_documents(paths=tmp_path / version)
        current.unlink(missing_ok=True)
        current.symlink_to(version)
        await ann.load_documents(paths=current / below)
        assert await ann.load_documents(paths=current / below) == LoadReport(unchanged=1)
    assert await ann.listed() == ["The policy of v2"]


async def test_very_deep_folder_is_loaded(ann, tmp_path):
    folders = list(accumulate(["a"] * 1_100, Path.joinpath, initial=tmp_path))[1:]
    for each in folders:
        each.mkdir()
    (file := folders[-1] / "hours.txt").write_text(HOURS)
    try:
        assert (await ann.load_documents(paths=folders[0])).added == 1
    finally:  # pytest's own cleaning recurses.
        file.unlink()
        for each in reversed(folders):
            each.rmdir()


async def test_empty_files_are_counted(ann, folder):
    for name, text in (("a.md", "---\ntitle: Soon\n---\n"), ("b.txt", " \n"), ("c.pdf", "")):
        (folder / name).write_text(text)
    assert await ann.load_documents(paths=folder) == LoadReport(added=2, empty=3, sections=3)


@pytest.mark.parametrize("damage", ["/FlateDecode", "/Unknown"])
async def test_damaged_page_is_reported_and_costs_nothing_else(ann, tmp_path, damage):
    (file := tmp_path / "boiler.pdf").write_bytes(pdf("Bleed it", "Drain it"))
    await ann.load_documents(paths=file)
    file.write_bytes(pdf("Bleed it well", "Drain it", "Fill it", damage={1: damage}))
    report = await ann.load_documents(paths=file)
    assert "Page 2" in report.failed[str(file)]
    assert sorted(await ann.listed()) == ["Bleed it well", "Drain it", "Fill it"]

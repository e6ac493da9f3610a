import pytest
from google.adk.artifacts import InMemoryArtifactService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.plugins.save_files_as_artifacts_plugin import SaveFilesAsArtifactsPlugin
from google.genai import types

from adk_memory_ext import InMemoryMemoryService, MemoryPlugin, SaveToMemory, redact_secrets
from adk_memory_ext.ingest import attachments
from adk_memory_ext.ingest.attachments import with_attachments
from adk_memory_ext.model import limits
from adk_memory_ext.testing.actors import User, rewind, turn
from tests.adk.chat import USER, Chat, agent
from tests.documents.files import pdf


def file(data, mime_type="text/plain", name=None):
    data = data.encode() if isinstance(data, str) else data
    return types.Part(inline_data=types.Blob(data=data, mime_type=mime_type, display_name=name))


def attach(event, *parts):
    said = [part for part in event.content.parts if part.text]
    return event.model_copy(update={"content": types.UserContent([*said, *parts])})


NOTES = file("The stopcock is under the stairs", name="notes.txt")
PHOTO = file(b"\xff\xd8", "image/jpeg", "boiler.jpg")
MANUAL = file(pdf("Bleed the radiators"), "application/pdf", "manual.pdf")
STORED_NOTES = "[Attached file: notes.txt, text/plain]\nThe stopcock is under the stairs"


async def test_text_and_names_are_found(any_service):
    ann = User(any_service())
    link = types.Part.from_uri(file_uri="gs://house/survey.mp4", mime_type="video/mp4")
    await ann.save(*(attach(turn(""), part) for part in (NOTES, PHOTO, MANUAL, link)))
    assert (await ann.found("where is the stopcock?"))[0] == STORED_NOTES
    assert (await ann.found("boiler"))[0] == "[Attached file: boiler.jpg, image/jpeg]"
    assert (await ann.found("survey"))[0] == "[Attached file: video/mp4, gs://house/survey.mp4]"
    assert await ann.found("radiators") == []


async def test_pdf_text_is_an_option(any_service):
    ann = User(any_service(store_pdf_text=True))
    await ann.save(attach(turn("See this"), MANUAL, file(b"%PDF-", "application/pdf")))
    assert await ann.listed() == [
        "See this\n\n[Attached file: manual.pdf, application/pdf]\nBleed the radiators"
        "\n\n[Attached file: application/pdf, unreadable]"
    ]


async def test_attachment_passes_the_write_policy(any_service):
    ann = User(any_service(write_policy=redact_secrets))
    await ann.save(attach(turn(""), file("password=hunter2")))
    assert await ann.listed() == ["[Attached file: text/plain]\npassword=[REDACTED]"]


async def test_attachment_goes_with_its_turn_and_stays_gone(any_service):
    ann = User(any_service())
    events = [attach(turn("My notes", id="e1"), NOTES), attach(turn(""), PHOTO)]
    await ann.save(*events)
    await ann.delete_memory(memory_id="e1")
    await ann.save(*events, rewind(events[1]))
    await ann.save(*events)
    assert await ann.listed() == []


async def test_session_that_was_saved_without_attachments_gains_only_its_missing_turns(any_service):
    """Version 1 stored only what was said."""
    ann = User(any_service())
    kept, deleted, corrected = (turn(f"Turn {name}", id=name) for name in "abc")
    await ann.save(kept, deleted, corrected)
    await ann.delete_memory(memory_id="b")
    await ann.add("Corrected", "c")
    session = [*(attach(each, NOTES) for each in (kept, deleted, corrected)), attach(turn(""), PHOTO)]
    for _ in range(2):
        await ann.save(*session)
        assert sorted(await ann.listed()) == [
            "Corrected",
            "Turn a",
            "[Attached file: boiler.jpg, image/jpeg]",
        ]


async def test_resend_reads_no_file_again(any_service, monkeypatch):
    ann, event = User(any_service(store_pdf_text=True)), attach(turn(""), MANUAL)
    await ann.save(event)
    monkeypatch.setattr(attachments, "Pdf", lambda data: pytest.fail("It was read again"))
    await ann.save(event, "Thanks")
    assert len(await ann.listed()) == 2


async def test_entry_keeps_its_attachment():
    ann = User(InMemoryMemoryService())
    await ann.add_memory(memories=[MemoryEntry(content=types.UserContent([NOTES]))])
    assert await ann.listed() == [STORED_NOTES]


@pytest.mark.parametrize("hook", ["callback", "plugin"])
async def test_run_saves_attachments_through_redact(hook):
    service = InMemoryMemoryService(store_pdf_text=True)
    options = {
        "redact": lambda text: (
            text.replace("stairs", "***").replace("radiators", "***").replace("boiler", "b")
        )
    }
    callback = SaveToMemory(**options) if hook == "callback" else None
    plugins = [] if callback else [MemoryPlugin(preload=True, **options)]
    chat = Chat(agent("Got it", after_agent_callback=callback), service, *plugins)
    await chat.say(types.UserContent([NOTES, MANUAL, PHOTO]))
    assert (await User(service, USER).listed())[-1].split("\n\n") == [
        STORED_NOTES.replace("stairs", "***"),
        "[Attached file: manual.pdf, application/pdf]\nBleed the ***",
        "[Attached file: b.jpg, image/jpeg]",
    ]


async def test_file_that_adk_saves_as_an_artifact_is_found_by_the_name_that_loads_it():
    service = InMemoryMemoryService()
    chat = Chat(agent("Got it"), service, SaveFilesAsArtifactsPlugin(), MemoryPlugin())
    chat.runner.artifact_service = InMemoryArtifactService()
    await chat.say(types.UserContent([PHOTO]))
    assert '"boiler.jpg"' in (await User(service, USER).found("boiler"))[0]


@pytest.mark.parametrize(
    "part",
    [
        file("Tromsø\r\nOslo".encode("utf-8-sig"), "Text/CSV; charset=UTF-8"),
        file("Tromsø\r\nOslo".encode("utf-16")),
        file("Tromsø\nOslo".encode("latin-1"), 'text/plain; charset="ISO-8859-1"'),
        file("Tromsø\nOslo", "application/ld+json"),
    ],
)
def test_text_is_read_as_it_was_saved(part):
    assert with_attachments("", [part]).endswith("]\nTromsø\nOslo")


def test_attachment_past_a_limit_says_that_it_is_cut(monkeypatch, caplog):
    monkeypatch.setattr(limits, "ATTACHMENT_CHARS", 8)
    monkeypatch.setattr(limits, "ATTACHMENT_PAGES", 1)
    parts = [file("🐝" * 99), file(pdf("one", "two"), "application/pdf")]
    assert with_attachments("", parts, read_pdfs=True).split("\n\n") == [
        "[Attached file: text/plain, cut short]\n" + "🐝" * 8,
        "[Attached file: application/pdf, cut short]\none",
    ]
    assert "over the limit" in caplog.text


async def test_sound_of_a_live_call_and_a_thought_are_not_attachments():
    ann, draft = User(InMemoryMemoryService()), PHOTO.model_copy(update={"thought": True})
    await ann.save(attach(turn(""), file(b"\0\0", "audio/pcm;rate=16000"), draft))
    assert await ann.listed() == []


@pytest.mark.parametrize(
    ("text", "encoding", "mime_type", "is_read"),
    [
        ("blåbær", "cp1252", "text/plain; charset=windows-1252", True),
        ("Привет", "utf-16", "text/plain", True),
        ("blåbær", "cp1252", "text/plain", False),
        ("Привет", "utf-16-le", "text/plain", False),
        ("Привет, мир", "utf-16-be", "text/plain", False),
        ("abcd", "ascii", "text/plain; charset=base64", False),
    ],
)
async def test_text_is_read_as_it_is_declared_or_not_at_all(text, encoding, mime_type, is_read):
    ann = User(InMemoryMemoryService())
    await ann.save(attach(turn(""), types.Part.from_bytes(data=text.encode(encoding), mime_type=mime_type)))
    [stored] = await ann.listed()
    assert stored.endswith(f"]\n{text}" if is_read else ", unreadable]")

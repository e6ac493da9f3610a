"""The commands that maintain a whole database, and that move memories into it or out of it."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from ..model.errors import BackendError, InvalidInputError
from ..model.scope import SharedScope
from . import output
from .options import CREATE, EMBEDDER, ONLY, Owner, command
from .output import counted

if TYPE_CHECKING:
    from .. import ExtendedMemoryService, MemoryService


@command(needs_store=True)
async def stats(service: MemoryService) -> None:
    """Count each user's memories, and those waiting to be embedded."""
    output.show(await service.stats(), output.print_stats)


@command()
async def sweep(service: ExtendedMemoryService) -> None:
    """Clear expired memories, and finish pending vector work."""
    with output.progress_bar("Sweeping") as progress:
        count = await service.sweep(progress=progress)
    output.report(f"Cleared {counted(count, 'expired memory')}.", swept=count)


@command(EMBEDDER, needs_store=True)
@click.option("--language", metavar="NAME", help="The stemming language, such as german.")
async def reindex(service: MemoryService) -> None:
    """Rebuild search data, or change the language or the embedder."""
    with output.progress_bar("Reindexing") as progress:
        count = await service.reindex(progress=progress)
    output.report(f"Reindexed {counted(count)}.", reindexed=count)


@command(*ONLY, needs_store=True)
@click.option("--model", required=True, metavar="NAME", help="The chat model, named as for an ADK agent.")
@click.option("--instruction", default="", metavar="TEXT", help="Added to the built-in instruction.")
# No conversation waits for this job, so a slow local model gets its time.
@click.option("--timeout", type=click.IntRange(1, 86_400), default=300, help="Seconds for one call: 300.")
async def distill(
    service: MemoryService, model: str, instruction: str, timeout: int, app: str | None, user: str | None
) -> None:
    """Have a chat model draw facts from every user's unread turns."""
    from ..distill.llm_extractor import LlmExtractor

    extractor = LlmExtractor(model, instruction=instruction, timeout=timedelta(seconds=timeout))
    held = await service.stats()
    scopes = [each for each in held if app in (None, each.app_name) and user in (None, each.user_id)]
    stored = failed = 0
    for scope in output.tracked("Distilling", scopes):
        user_id = SharedScope(scope.user_id) if scope.shared else scope.user_id
        try:
            facts = await service.distill(app_name=scope.app_name, user_id=user_id, extractor=extractor)
            stored += len(facts)
        except BackendError as error:
            failed += 1
            output.note(f'Warning: user "{scope.user_id}" in app "{scope.app_name}": {error}')
    await _finish_embedding(service)
    users = len(scopes) - failed
    sentence = f"Distilled {counted(stored)}. Up to date: {counted(users, 'user')}."
    output.report(sentence, stored=stored, users=users, failed=failed)
    if failed:
        raise BackendError(f"Turns of {counted(failed, 'user')} are still unread; run it again")


@command(owner="optional", needs_store=True)
@click.argument("file", default="-")
async def export(service: MemoryService, file: str, owner: Owner) -> None:
    """Write memories as JSON Lines, to FILE or standard output."""
    if owner["user_id"] is not None and owner["app_name"] is None:
        raise click.UsageError("Pass --app too.")
    # A bar would be drawn among the lines.
    with output.progress_bar("Exporting", hidden=file == "-" and sys.stdout.isatty()) as progress:
        target = sys.stdout.buffer if file == "-" else file
        count = await service.export_memories(target, **owner, progress=progress)
    if file != "-":
        output.report(f"Exported {counted(count)} to {file}.", exported=count)


@command(CREATE, owner="optional", needs_store=True)
@click.argument("file", nargs=-1, required=True)
async def import_(service: MemoryService, file: Sequence[str], owner: Owner) -> None:
    """Merge an export, or move in from mem0, ChatGPT, Claude or Open WebUI.

    FILE is an export, lines written by hand, mem0's memories, a zip from ChatGPT or Claude, Open WebUI's chats,
    or - for standard input. --app, --user and --shared are for what names no app or user of its own.
    """
    total: Counter[str] = Counter()
    for name in file:
        try:
            with output.progress_bar("Importing") as progress:
                source = sys.stdin.buffer if name == "-" else name
                report = await service.import_memories(source, **owner, progress=progress)
        except InvalidInputError as error:
            if len(file) == 1:
                raise
            raise InvalidInputError(f"{name}: {error}. The files before it are imported") from None
        total.update(asdict(report))
        if report.missing:
            output.note(f"Warning: {name} is part of a listing. Other pages have {counted(report.missing)}.")
    forms = {
        "present": "Skipped {:,} already here.",
        "destroyed": "Skipped {:,} destroyed here.",
        "expired": "Skipped {:,} expired.",
        "rejected": "Skipped {:,} rejected by the write policy.",
        "private": "Skipped {:,} that the user asked not to be remembered.",
        "empty": "Skipped {:,} with no text.",
        "replaced": "Kept {:,} that mem0 had replaced as history.",
        "removed": "Removed {:,} that the file marks as destroyed.",
    }
    rest = [form.format(total[outcome]) for outcome, form in forms.items() if total[outcome]]
    output.report(" ".join([f"Stored {counted(total['stored'])}.", *rest]), **total)


@command(*ONLY, CREATE)
@click.argument("sessions", nargs=-1, required=True)
async def backfill(
    service: ExtendedMemoryService, sessions: Sequence[str], app: str | None, user: str | None
) -> None:
    """Store the conversations in ADK session databases.

    Each of SESSIONS is a SQLite file, such as my_agent/.adk/session.db, or a DatabaseSessionService URL.
    They are only read.
    """
    from .sessions import count_private, open_sessions

    events = private = skipped = 0
    async with AsyncExitStack() as stack:
        # All are opened first, so that a mistyped one stops the command before anything is stored.
        sources = [await open_sessions(location, stack) for location in sessions]
        work = [(source, key) for source in sources for key in await source.keys(app, user)]
        for source, key in output.tracked("Backfilling", work):
            try:
                batch = await source.events(key)
                await service.add_events_to_memory(**key._asdict(), events=batch)
                events, private = events + len(batch), private + count_private(batch)
            except InvalidInputError as error:
                skipped += 1
                output.note(f"Warning: skipped session {key.session_id}: {error}")
    await _finish_embedding(service)
    read = len(work) - skipped
    sentence = f"Read {counted(events, 'event')} from {counted(read, 'session')}."
    if private:
        sentence += f" Left out {counted(private, 'private turn')}."
    output.report(sentence, sessions=read, events=events, private=private, skipped=skipped)
    if skipped:
        raise InvalidInputError(f"Skipped {counted(skipped, 'session')}; the rest are stored")


@command(CREATE, owner="required")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
async def load(service: ExtendedMemoryService, paths: Sequence[str], owner: Owner) -> None:
    """Keep a scope in step with Markdown, text and PDF files.

    Each PATH is a file or a folder. A second run adds, updates and removes only what has changed.
    """
    with output.progress_bar("Loading") as progress:
        report = await service.load_documents(**owner, paths=paths, progress=progress)
    await _finish_embedding(service)
    for path, cause in report.failed.items():
        output.note(f"Warning: {path}: {cause}")
    sentence = (
        f"Files: {report.added:,} added, {report.updated:,} updated, {report.removed:,} removed,"
        f" {report.unchanged:,} unchanged. Wrote {counted(report.sections, 'section')}."
    )
    if report.skipped:
        sentence += f" Skipped {counted(report.skipped, 'file')} of another type."
    if report.empty:
        sentence += f" Skipped {counted(report.empty, 'file')} with no text."
    if report.rejected:
        sentence += f" The write policy rejected {counted(report.rejected, 'section')}."
    output.report(sentence, **vars(report))
    if report.failed:
        failed = counted(len(report.failed), "file")
        raise InvalidInputError(f"{failed} could not be read whole; the rest are loaded")


@command(owner="required")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
async def unload(service: ExtendedMemoryService, paths: Sequence[str], owner: Owner) -> None:
    """Destroy what was loaded from files or folders.

    A PATH need not exist any more. The files themselves are not touched.
    """
    removed = await service.unload_documents(**owner, paths=paths)
    output.report(f"Unloaded {counted(removed, 'file')}.", removed=removed)


async def _finish_embedding(service: ExtendedMemoryService) -> None:
    """A save leaves a long backlog to the background, which would end with the command."""
    from .. import MemoryService

    if isinstance(service, MemoryService) and any(each.waiting for each in await service.stats()):
        with output.progress_bar("Embedding") as progress:
            await service.sweep(progress=progress)

"""The commands that move memories into a database or out of it."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ..model.errors import InvalidInputError
from . import output
from .options import Owner, create_option, json_option, owner_options, pass_service, user_options
from .output import counted
from .upkeep import finish_embedding

if TYPE_CHECKING:
    from .. import ExtendedMemoryService, MemoryService, SharedScope


@click.command()
@pass_service(needs="transfer")
@click.argument("file", default="-")
@click.option("--app", metavar="NAME", help="Only this app.")
@user_options
@json_option
async def export(
    service: MemoryService, file: str, app: str | None, user_id: str | SharedScope | None, as_json: bool
) -> None:
    """Write memories as JSON Lines, to FILE or standard output."""
    if user_id is not None and app is None:
        raise click.UsageError("Pass --app too.")
    # A bar would be drawn among the lines.
    with output.progress_bar("Exporting", hidden=file == "-" and sys.stdout.isatty()) as progress:
        target = sys.stdout.buffer if file == "-" else file
        count = await service.export_memories(target, app_name=app, user_id=user_id, progress=progress)
    if file != "-":
        output.report(as_json, f"Exported {counted(count)} to {file}.", exported=count)


@click.command("import")
@pass_service(needs="transfer")
@click.argument("file", nargs=-1, required=True)
@click.option("--app", metavar="NAME", help="The app, for what names none.")
@user_options
@create_option
@json_option
async def import_(
    service: MemoryService,
    file: Sequence[str],
    app: str | None,
    user_id: str | SharedScope | None,
    as_json: bool,
) -> None:
    """Merge an export, or move in from mem0, ChatGPT, Claude or Open WebUI.

    FILE is an export, lines written by hand, mem0's memories, a zip from ChatGPT or Claude, Open WebUI's chats,
    or - for standard input. --app, --user and --shared are for what names no app or user of its own.
    """
    total: Counter[str] = Counter()
    for name in file:
        try:
            with output.progress_bar("Importing") as progress:
                source = sys.stdin.buffer if name == "-" else name
                report = await service.import_memories(
                    source, app_name=app, user_id=user_id, progress=progress
                )
        except InvalidInputError as error:
            if len(file) == 1:
                raise
            raise InvalidInputError(f"{name}: {error}. The files before it are imported") from None
        total.update(asdict(report))
        if report.missing:
            output.note(
                f"Warning: {name} is part of a listing. Its other pages have {counted(report.missing)}."
            )
    forms = {
        "present": "Skipped {:,} already here.",
        "destroyed": "Skipped {:,} destroyed here.",
        "expired": "Skipped {:,} expired.",
        "rejected": "Skipped {:,} rejected by the write policy.",
        "empty": "Skipped {:,} with no text.",
        "replaced": "Kept {:,} that mem0 had replaced as history.",
        "removed": "Removed {:,} that the file marks as destroyed.",
    }
    rest = [form.format(total[outcome]) for outcome, form in forms.items() if total[outcome]]
    output.report(as_json, " ".join([f"Stored {counted(total['stored'])}.", *rest]), **total)


@click.command()
@pass_service()
@click.argument("sessions", nargs=-1, required=True)
@click.option("--app", metavar="NAME", help="Only this app.")
@click.option("--user", metavar="ID", help="Only this user.")
@create_option
@json_option
async def backfill(
    service: ExtendedMemoryService, sessions: Sequence[str], app: str | None, user: str | None, as_json: bool
) -> None:
    """Store the conversations in ADK session databases.

    Each of SESSIONS is a SQLite file, such as my_agent/.adk/session.db, or a DatabaseSessionService URL.
    They are only read.
    """
    from .sessions import open_sessions

    events = skipped = 0
    async with AsyncExitStack() as stack:
        # All are opened first, so that a mistyped one stops the command before anything is stored.
        sources = [await stack.enter_async_context(open_sessions(location)) for location in sessions]
        work = [(source, key) for source in sources for key in await source.keys(app, user)]
        progress = stack.enter_context(output.progress_bar("Backfilling"))
        for done, (source, key) in enumerate(work, 1):
            try:
                batch = await source.events(key)
                await service.add_events_to_memory(**key._asdict(), events=batch)
                events += len(batch)
            except InvalidInputError as error:
                skipped += 1
                output.note(f"Warning: skipped session {key.session_id}: {error}")
            progress(done, len(work))
    await finish_embedding(service)
    read = len(work) - skipped
    sentence = f"Read {counted(events, 'event', 'events')} from {counted(read, 'session', 'sessions')}."
    output.report(as_json, sentence, sessions=read, events=events, skipped=skipped)
    if skipped:
        raise InvalidInputError(f"Skipped {counted(skipped, 'session', 'sessions')}; the rest are stored")


@click.command()
@pass_service()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@owner_options
@create_option
@json_option
async def load(service: ExtendedMemoryService, paths: Sequence[str], owner: Owner, as_json: bool) -> None:
    """Keep a scope in step with Markdown, text and PDF files.

    Each PATH is a file or a folder. A second run adds, updates and removes only what has changed.
    """
    with output.progress_bar("Loading") as progress:
        report = await service.load_documents(**owner, paths=paths, progress=progress)
    await finish_embedding(service)
    for path, cause in report.failed.items():
        output.note(f"Warning: {path}: {cause}")
    sentence = (
        f"Files: {report.added:,} added, {report.updated:,} updated, {report.removed:,} removed,"
        f" {report.unchanged:,} unchanged. Wrote {counted(report.sections, 'section', 'sections')}."
    )
    if report.skipped:
        sentence += f" Skipped {counted(report.skipped, 'file', 'files')} of another type."
    if report.empty:
        sentence += f" {counted(report.empty, 'file has', 'files have')} no text."
    if report.rejected:
        sentence += f" The write policy rejected {counted(report.rejected, 'section', 'sections')}."
    output.report(as_json, sentence, **vars(report))
    if report.failed:
        raise InvalidInputError(
            f"{counted(len(report.failed), 'file', 'files')} could not be read whole; the rest are loaded"
        )


@click.command()
@pass_service()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@owner_options
@json_option
async def unload(service: ExtendedMemoryService, paths: Sequence[str], owner: Owner, as_json: bool) -> None:
    """Destroy what was loaded from files or folders.

    A PATH need not exist any more. The files themselves are not touched.
    """
    removed = await service.unload_documents(**owner, paths=paths)
    output.report(as_json, f"Unloaded {counted(removed, 'file', 'files')}.", removed=removed)

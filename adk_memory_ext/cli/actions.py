"""What each command does."""

import asyncio
import io
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass
from typing import Any

import click
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ..ingest.text import clean, spoken_text
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.filter import MemoryFilter
from ..model.scope import SharedScope
from ..model.times import to_iso
from ..service.base import ExtendedMemoryService
from ..service.core import MemoryService
from ..transfer.dates import read_time
from ..transfer.reading import read_objects
from ..uri import parse_uri
from . import output
from .opening import check_exists, embedder_options
from .output import counted, note, print_json, progress_bar, say
from .sessions import open_sessions
from .text import printable

_PAGE = 500
_LISTED = 50
_NOTHING = "No memories. `adk-memory stats` lists the apps and users."


@dataclass(frozen=True)
class Call:
    """What every action is given."""

    service: ExtendedMemoryService
    as_json: bool

    @property
    def core(self) -> MemoryService:
        if not isinstance(self.service, MemoryService):
            raise ConfigurationError(
                "This command needs SQLite or PostgreSQL; a RAG corpus does not offer it"
            )
        return self.service

    def report(self, sentence: str, **values: object) -> None:
        if self.as_json:
            print_json(values)
        else:
            say(sentence)


def perform(name: str, *, database: str, as_json: bool, **arguments: Any) -> None:
    if "shared" in arguments:
        arguments["whose"] = _whose(
            arguments.pop("app"), arguments.pop("user"), arguments.pop("shared"), name
        )
    location = parse_uri(database)
    if not arguments.get("create"):
        check_exists(location, "check it, or pass --create" if "create" in arguments else "check it")
    arguments.pop("create", None)
    options = embedder_options(location, arguments.pop("embedder", None), guess=name == "search")
    if (language := arguments.pop("language", None)) is not None:
        options["language"] = language

    async def run() -> None:
        async with location.service(**options) as service:
            await _ACTIONS[name](Call(service, as_json), **arguments)

    handler = _Warnings(logging.WARNING)
    logging.getLogger().addHandler(handler)
    try:
        asyncio.run(run())
    finally:
        logging.getLogger().removeHandler(handler)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("adk_memory_ext"):
            note(f"Warning: {record.getMessage()}")


async def search(
    call: Call, *, whose: dict[str, Any], query: str, limit: int | None, why: bool, **conditions: Any
) -> None:
    hits = await call.service.search(**whose, query=query, limit=limit, filter=_filter(conditions), why=why)
    if call.as_json:
        print_json(hits)
    elif hits:
        output.print_hits(hits)
    else:
        note(_NOTHING)


async def list_(
    call: Call,
    *,
    whose: dict[str, Any],
    limit: int | None,
    everything: bool,
    after: str | None,
    **conditions: Any,
) -> None:
    if limit is None and not (everything or call.as_json):
        limit = _LISTED
    filter, count = _filter(conditions), 0
    async for page in _pages(call.service, whose, filter, after, limit):
        if call.as_json:
            for position, entry in enumerate(page, count):
                print_json(entry, before=",\n" if position else "[", after="")
        else:
            output.print_entries(page, header=not count)
        count, after = count + len(page), page[-1].id
    if call.as_json:
        say("]" if count else "[]")
    elif not count:
        note(_NOTHING)
    elif count == limit and await call.service.list_memories(**whose, limit=1, filter=filter, after=after):
        note(f"There are more: go on with --after {after}")


async def add(
    call: Call,
    *,
    whose: dict[str, Any],
    text: str,
    memory_id: str | None,
    author: str | None,
    timestamp: str | None,
    metadata: str | None,
    **controls: str | None,
) -> None:
    said = None if timestamp is None else read_time("--timestamp", timestamp)
    entry = MemoryEntry(
        content=types.Content(parts=[types.Part(text=clean(text))]),
        id=memory_id,
        author=author,
        timestamp=None if said is None else to_iso(said),
        custom_metadata=_metadata(metadata)
        | {name: value for name, value in controls.items() if value is not None},
    )
    verdict = await call.service.propose(**whose, memory=entry)
    if verdict.action == "reject":
        raise InvalidInputError(f"The write policy rejected it: {verdict.reason}")
    await call.service.add_memory(**whose, memories=[entry])
    # ADK's add_memory returns nothing, so the id has to be looked up.
    wanted = verdict.text or clean(text)
    async for page in _pages(call.service, whose, None, None, None):
        for each in page:
            if spoken_text(each.content) == wanted and memory_id in (None, each.id):
                return print_json(each) if call.as_json else say(str(each.id))
    raise InvalidInputError(
        "It was not stored: it has expired, or the same entry was destroyed or superseded before"
    )


async def explain(call: Call, *, whose: dict[str, Any], memory_id: str) -> None:
    explanation = await call.core.explain(**whose, memory_id=memory_id)
    (print_json if call.as_json else output.print_explanation)(explanation)


async def delete(call: Call, *, whose: dict[str, Any], memory_id: str) -> None:
    try:
        if isinstance(call.service, MemoryService):
            await call.service.explain(
                **whose, memory_id=memory_id
            )  # A mistyped id must not pass for a deletion.
    finally:
        # An expired memory is not found, but its text may still be there.
        await call.service.delete_memory(**whose, memory_id=memory_id)
    call.report(f"Deleted {memory_id}.", deleted=memory_id)


async def erase(call: Call, *, whose: dict[str, Any], session_id: str | None, yes: bool) -> None:
    if not yes:
        owner = whose["user_id"]
        what = f'shared scope "{owner.name}"' if isinstance(owner, SharedScope) else f'user "{owner}"'
        what = what if session_id is None else f'session "{session_id}" of {what}'
        question = f'Destroy every memory of {what} in app "{whose["app_name"]}"? This cannot be undone.'
        click.confirm(printable(question), abort=True, err=True)
    count = await call.service.erase(**whose, session_id=session_id)
    call.report(f"Erased {counted(count)}.", erased=count)


async def stats(call: Call) -> None:
    (print_json if call.as_json else output.print_stats)(await call.core.stats())


async def sweep(call: Call) -> None:
    with progress_bar("Sweeping") as progress:
        service = call.service
        count = await (
            service.sweep(progress=progress) if isinstance(service, MemoryService) else service.sweep()
        )
    call.report(f"Cleared {counted(count, 'expired memory', 'expired memories')}.", swept=count)


async def export(call: Call, *, whose: dict[str, Any], file: str) -> None:
    if file == "-" and sys.stdout.isatty():
        await call.core.export_memories(sys.stdout.buffer, **whose)  # A bar would be drawn among the lines.
        return
    with progress_bar("Exporting") as progress:
        count = await call.core.export_memories(
            sys.stdout.buffer if file == "-" else file, **whose, progress=progress
        )
    if file != "-":
        call.report(f"Exported {counted(count)} to {file}.", exported=count)


async def import_(call: Call, *, file: str) -> None:
    with progress_bar("Importing") as progress:
        report = await call.core.import_memories(sys.stdin.buffer if file == "-" else file, progress=progress)
    rest = (
        (report.present, "Skipped {} already here."),
        (report.destroyed, "Skipped {} destroyed here."),
        (report.expired, "Skipped {} expired."),
        (report.rejected, "Skipped {} rejected by the write policy."),
        (report.removed, "Removed {} that the file marks as destroyed."),
    )
    sentences = [f"Stored {counted(report.stored)}.", *(form.format(f"{n:,}") for n, form in rest if n)]
    call.report(" ".join(sentences), **asdict(report))


async def reindex(call: Call) -> None:
    with progress_bar("Reindexing") as progress:
        count = await call.core.reindex(progress=progress)
    call.report(f"Reindexed {counted(count)}.", reindexed=count)


async def backfill(call: Call, *, sessions: Sequence[str], app: str | None, user: str | None) -> None:
    events = skipped = 0
    async with AsyncExitStack() as stack:
        # All are opened first, so that a mistyped one stops the command before anything is stored.
        sources = [await stack.enter_async_context(open_sessions(location)) for location in sessions]
        work = [(source, key) for source in sources for key in await source.keys(app, user)]
        progress = stack.enter_context(progress_bar("Backfilling"))
        for done, (source, key) in enumerate(work, 1):
            try:
                batch = await source.events(key)
                await call.service.add_events_to_memory(**key._asdict(), events=batch)
                events += len(batch)
            except InvalidInputError as error:
                skipped += 1
                note(f"Warning: skipped session {key.session_id}: {error}")
            progress(done, len(work))
    read = len(work) - skipped
    sentence = f"Read {counted(events, 'event', 'events')} from {counted(read, 'session', 'sessions')}."
    call.report(sentence, sessions=read, events=events, skipped=skipped)
    if skipped:
        raise InvalidInputError(f"Skipped {counted(skipped, 'session', 'sessions')}; the rest are stored")


_ACTIONS: dict[str, Callable[..., Awaitable[None]]] = {
    action.__name__.removesuffix("_"): action
    for action in (
        search,
        list_,
        add,
        explain,
        delete,
        erase,
        stats,
        sweep,
        export,
        import_,
        reindex,
        backfill,
    )
}


def _whose(app: str | None, user: str | None, shared: str | None, command: str) -> dict[str, Any]:
    given = (user is not None) + (shared is not None)
    if given > 1 or (not given and command != "export"):
        raise click.UsageError("Pass either --user or --shared.")
    if given and app is None:
        raise click.UsageError("Pass --app too.")
    return {"app_name": app, "user_id": user if shared is None else SharedScope(shared)}


def _filter(conditions: dict[str, Any]) -> MemoryFilter | None:
    given = {name: value for name, value in conditions.items() if value not in (None, ())}
    for name in given.keys() & {"since", "until"}:
        given[name] = to_iso(read_time(f"--{name}", given[name]))
    return MemoryFilter(**given) if given else None


def _metadata(text: str | None) -> dict[str, Any]:
    try:
        [(_, values)] = read_objects(io.StringIO("{}" if text is None else text).read)
    except ValueError:
        raise click.UsageError('--metadata is not one JSON object, such as {"importance": 5}.') from None
    return values


async def _pages(
    service: ExtendedMemoryService,
    whose: dict[str, Any],
    filter: MemoryFilter | None,
    after: str | None,
    limit: int | None,
) -> AsyncIterator[list[MemoryEntry]]:
    left = sys.maxsize if limit is None else limit
    while left and (
        page := await service.list_memories(**whose, limit=min(left, _PAGE), filter=filter, after=after)
    ):
        yield page
        left, after = left - len(page), page[-1].id

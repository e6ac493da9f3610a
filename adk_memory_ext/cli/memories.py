"""The commands that show one user's memories, add to them or destroy them."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from datetime import UTC
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import click

from ..model.errors import InvalidInputError
from ..model.memory import Kind
from ..model.scope import SharedScope
from ..model.times import parse_moment, to_iso
from . import output
from .options import CREATE, EMBEDDER, FILTERS, YES, Owner, command
from .output import counted

if TYPE_CHECKING:
    from .. import ExtendedMemoryService, MemoryFilter, MemoryService

_PAGE = 500  # A listing is fetched and printed in pages, so that any number fits in memory.
_LISTED = 50  # A few screens.
_NOTHING = "No memories. `adk-memory stats` lists the apps and users."


def _filter_of(options: dict[str, Any]) -> MemoryFilter | None:
    from ..model.filter import MemoryFilter

    given = {name: value for name, value in options.items() if value not in (None, ())}
    for name in given.keys() & {"since", "until"}:
        given[name] = to_iso(parse_moment(f"--{name}", given[name]))
    return MemoryFilter(**given) if given else None


@command(*FILTERS, EMBEDDER, owner="required", searches=True)
@click.argument("query")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="The most hits.")
@click.option("--why", is_flag=True, help="Show what each signal added to the score.")
async def search(
    service: ExtendedMemoryService, query: str, owner: Owner, limit: int | None, why: bool, **only: Any
) -> None:
    """Find the memories that an agent would be given.

    If the database's vectors are from a local model, that model is used. Any other needs --embedder.
    """
    hits = await service.search(**owner, query=query, limit=limit, filter=_filter_of(only), why=why)
    output.show(hits, output.print_hits, _NOTHING)


@command(*FILTERS, owner="required")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="The most: 50, or all with --json.")
@click.option("--all", "every", is_flag=True, help="List them all.")
@click.option("--after", metavar="ID", help="Go on from this memory.")
async def list_(
    service: ExtendedMemoryService,
    owner: Owner,
    limit: int | None,
    every: bool,
    after: str | None,
    **only: Any,
) -> None:
    """List memories, newest first."""
    limit = limit or (sys.maxsize if every or output.wants_json() else _LISTED)
    count, fetch = 0, partial(service.list_memories, **owner, filter=_filter_of(only))
    while count < limit and (page := await fetch(limit=min(limit - count, _PAGE), after=after)):
        output.print_page(page, is_first=not count)
        count, after = count + len(page), page[-1].id
    if output.wants_json():
        output.say("]" if count else "[]")
    elif not count:
        output.note(_NOTHING)
    elif count == limit and await fetch(limit=1, after=after):
        output.note(f"There are more: go on with --after {after}")


@command(owner="required", needs_store=True)
@click.argument("memory_id")
async def explain(service: MemoryService, memory_id: str, owner: Owner) -> None:
    """Show a memory's sources, versions and expiry."""
    output.show(await service.explain(**owner, memory_id=memory_id), output.print_explanation)


@command(owner="required")
async def profile(service: ExtendedMemoryService, owner: Owner) -> None:
    """Show what is lastingly true of a user."""
    hint = "The profile is empty. `adk-memory list` shows all of a user's memories."
    output.show(await service.profile(**owner), output.print_entries, hint)


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text), dict):
            return values
    raise click.BadParameter('it is not one JSON object, such as {"importance": 5}.')


@command(CREATE, owner="required")
@click.argument("text")
@click.option("--id", metavar="ID", help="Its id. An id in use gets a new version.")
@click.option("--author", metavar="NAME", help="Who said it.")
@click.option("--timestamp", metavar="TIME", help="When it was said.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Its kind.")
@click.option("--key", metavar="NAME", help="It supersedes the memory with this key.")
@click.option("--ttl", metavar="DURATION", help="How long it lasts, such as 30d.")
@click.option("--metadata", type=_json_object, metavar="JSON", help="Its custom_metadata, as an object.")
async def add(service: ExtendedMemoryService, text: str, owner: Owner, **given: Any) -> None:
    """Store a memory, and print its id."""
    from google.adk.memory.memory_entry import MemoryEntry
    from google.genai import types

    from ..ingest.text import clean
    from ..web.api import NOT_STORED, add_one, held_under

    if (said := given["timestamp"]) is not None:
        said = to_iso(parse_moment("--timestamp", said, service.now().tzinfo or UTC))
    entry = MemoryEntry(
        content=types.Content(parts=[types.Part(text=clean(text))]),
        id=given["id"],
        author=given["author"],
        timestamp=said,
        custom_metadata=(given["metadata"] or {})
        | {name: given[name] for name in ("kind", "key", "ttl") if given[name] is not None},
    )
    if (memory_id := await add_one(service, owner, entry)) is None:
        raise InvalidInputError(NOT_STORED)
    if output.wants_json():
        output.print_json(await held_under(service, owner, memory_id) or {"id": memory_id})
    else:
        output.say(memory_id)


@command(owner="required")
@click.argument("memory_id")
async def delete(service: ExtendedMemoryService, memory_id: str, owner: Owner) -> None:
    """Destroy one memory, its history and what came from it alone."""
    from .. import MemoryService

    others = []
    try:
        if isinstance(service, MemoryService):  # A mistyped id must not pass for a deletion.
            others = [each.id for each in (await service.explain(**owner, memory_id=memory_id)).dependents]
    finally:
        # An expired memory is not found, but its text may still be there.
        await service.delete_memory(**owner, memory_id=memory_id)
    more = {"dependents": others} if others else {}
    output.report(f"Deleted {', '.join(map(str, [memory_id, *others]))}.", deleted=memory_id, **more)


@command(YES, owner="required")
@click.option("--session", "session_id", metavar="ID", help="Only this session.")
async def erase(service: ExtendedMemoryService, owner: Owner, session_id: str | None, yes: bool) -> None:
    """Destroy all of a user's memories, or one session's."""
    if not yes:
        _confirm("every memory" if session_id is None else f'every memory of session "{session_id}"', owner)
    count = await service.erase(**owner, session_id=session_id)
    output.report(f"Erased {counted(count)}.", erased=count)


@command(YES, EMBEDDER, owner="required", searches=True)
@click.argument("topic")
@click.option("--keep", multiple=True, metavar="ID", help="Spare this memory of the preview.")
@click.option("--dry-run", is_flag=True, help="Only show the preview.")
async def forget(
    service: ExtendedMemoryService, topic: str, owner: Owner, keep: Sequence[str], dry_run: bool, yes: bool
) -> None:
    """Show all that is about a topic, then destroy it."""
    found = await service.preview_forget(**owner, topic=topic)
    if unknown := set(keep) - {each.id for each in found}:
        raise InvalidInputError(f"--keep {min(unknown)} is not in the preview; check it with --dry-run")
    chosen, as_json = [each for each in found if each.id not in keep], output.wants_json()
    if chosen and not (as_json and (yes or dry_run)):
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            output.print_preview(chosen)
    if found.incomplete:
        output.note(found.WARNING)
    count = 0 if dry_run else len(chosen)
    if count:
        if not yes:
            _confirm(counted(count), owner)
        count = await service.delete_memories(**owner, memory_ids=[str(each.id) for each in chosen])
    sentence = f"Would forget {counted(len(chosen))}." if dry_run else f"Forgot {counted(count)}."
    output.report(sentence, forgotten=count, memories=chosen, incomplete=found.incomplete)


def _confirm(what: str, owner: Owner) -> None:
    user = owner["user_id"]
    whose = f'shared scope "{user.name}"' if isinstance(user, SharedScope) else f'user "{user}"'
    question = f'Destroy {what} of {whose} in app "{owner["app_name"]}"? This cannot be undone.'
    click.confirm(output.printable(question), abort=True, err=True)

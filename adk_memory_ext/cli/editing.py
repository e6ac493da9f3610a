"""The commands that add to one user's memories, or destroy them."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from datetime import UTC
from typing import TYPE_CHECKING, Any, get_args

import click

from ..model.errors import InvalidInputError
from ..model.memory import Kind
from ..model.scope import SharedScope
from . import output
from .options import Owner, command, create_option, yes_option
from .output import counted
from .reading import pages

if TYPE_CHECKING:
    from .. import ExtendedMemoryService


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text), dict):
            return values
    raise click.BadParameter('it is not one JSON object, such as {"importance": 5}.')


@command(owner="required")
@click.argument("text")
@click.option("--id", metavar="ID", help="Its id. An id in use gets a new version.")
@click.option("--author", metavar="NAME", help="Who said it.")
@click.option("--timestamp", metavar="TIME", help="When it was said.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Its kind.")
@click.option("--key", metavar="NAME", help="It supersedes the memory with this key.")
@click.option("--ttl", metavar="DURATION", help="How long it lasts, such as 30d.")
@click.option("--metadata", type=_json_object, metavar="JSON", help="Its custom_metadata, as an object.")
@create_option
async def add(service: ExtendedMemoryService, text: str, owner: Owner, **given: Any) -> None:
    """Store a memory, and print its id."""
    from google.adk.memory.memory_entry import MemoryEntry
    from google.genai import types

    from ..ingest.text import clean
    from ..model.times import parse_moment, to_iso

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
    verdict = await service.propose(**owner, memory=entry)
    if verdict.action == "reject":
        raise InvalidInputError(f"The write policy rejected it: {verdict.reason}")
    [added] = await service.add_memory(**owner, memories=[entry])
    if added.id is None:
        raise InvalidInputError(
            "It was not stored: it has expired, or the same entry was destroyed or superseded before"
        )
    if output.wants_json():
        held = [each async for page in pages(service, owner) for each in page if each.id == added.id]
        output.print_json(held[0] if held else {"id": added.id})
    else:
        output.say(added.id)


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


@command(owner="required")
@click.option("--session", "session_id", metavar="ID", help="Only this session.")
@yes_option
async def erase(service: ExtendedMemoryService, owner: Owner, session_id: str | None, yes: bool) -> None:
    """Destroy all of a user's memories, or one session's."""
    if not yes:
        _confirm("every memory" if session_id is None else f'every memory of session "{session_id}"', owner)
    count = await service.erase(**owner, session_id=session_id)
    output.report(f"Erased {counted(count)}.", erased=count)


@command(owner="required", searches=True)
@click.argument("topic")
@click.option("--keep", multiple=True, metavar="ID", help="Spare this memory of the preview.")
@click.option("--dry-run", is_flag=True, help="Only show the preview.")
@yes_option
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
    count = 0 if dry_run else len(chosen)
    if count:
        if not yes:
            _confirm(counted(count), owner)
        count = await service.delete_memories(**owner, memory_ids=[str(each.id) for each in chosen])
    sentence = f"Would forget {counted(len(chosen))}." if dry_run else f"Forgot {counted(count)}."
    output.report(sentence, forgotten=count, memories=chosen)


def _confirm(what: str, owner: Owner) -> None:
    user = owner["user_id"]
    whose = f'shared scope "{user.name}"' if isinstance(user, SharedScope) else f'user "{user}"'
    question = f'Destroy {what} of {whose} in app "{owner["app_name"]}"? This cannot be undone.'
    click.confirm(output.printable(question), abort=True, err=True)

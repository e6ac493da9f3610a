"""The commands that show one user's memories."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from . import output
from .options import Owner, embedder_option, filter_options, json_option, owner_options, pass_service

if TYPE_CHECKING:
    from google.adk.memory.memory_entry import MemoryEntry

    from .. import ExtendedMemoryService, MemoryFilter, MemoryService

_PAGE = 500  # Listings are fetched and printed in pages, so that any number fits in memory.
_LISTED = 50  # A few screens.
_NOTHING = "No memories. `adk-memory stats` lists the apps and users."


@click.command()
@pass_service(searches=True)
@click.argument("query")
@owner_options
@click.option("--limit", type=click.IntRange(1), metavar="N", help="The most hits.")
@click.option("--why", is_flag=True, help="Show what each signal added to the score.")
@embedder_option
@filter_options
@json_option
async def search(
    service: ExtendedMemoryService,
    query: str,
    owner: Owner,
    limit: int | None,
    why: bool,
    filter: MemoryFilter | None,
    as_json: bool,
) -> None:
    """Find the memories that an agent would be given.

    If the database's vectors are from a local model, that model is used. Any other needs --embedder.
    """
    hits = await service.search(**owner, query=query, limit=limit, filter=filter, why=why)
    if as_json:
        output.print_json(hits)
    elif hits:
        output.print_hits(hits)
    else:
        output.note(_NOTHING)


@click.command("list")
@pass_service()
@owner_options
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="The most to list: 50, or all with --json."
)
@click.option("--all", "everything", is_flag=True, help="List them all.")
@click.option("--after", metavar="ID", help="Go on from this memory.")
@filter_options
@json_option
async def list_(
    service: ExtendedMemoryService,
    owner: Owner,
    limit: int | None,
    everything: bool,
    after: str | None,
    filter: MemoryFilter | None,
    as_json: bool,
) -> None:
    """List memories, newest first."""
    if limit is None and not (everything or as_json):
        limit = _LISTED
    count = 0
    async for page in pages(service, owner, filter, after, limit):
        if as_json:
            for position, entry in enumerate(page, count):
                output.print_json(entry, before=",\n" if position else "[", after="")
        else:
            output.print_entries(page, header=not count)
        count, after = count + len(page), page[-1].id
    if as_json:
        output.say("]" if count else "[]")
    elif not count:
        output.note(_NOTHING)
    elif count == limit and await service.list_memories(**owner, limit=1, filter=filter, after=after):
        output.note(f"There are more: go on with --after {after}")


@click.command()
@pass_service(needs="history")
@click.argument("memory_id")
@owner_options
@json_option
async def explain(service: MemoryService, memory_id: str, owner: Owner, as_json: bool) -> None:
    """Show a memory's sources, versions and expiry."""
    explanation = await service.explain(**owner, memory_id=memory_id)
    (output.print_json if as_json else output.print_explanation)(explanation)


@click.command()
@pass_service()
@owner_options
@json_option
async def profile(service: ExtendedMemoryService, owner: Owner, as_json: bool) -> None:
    """Show what is lastingly true of a user."""
    entries = await service.profile(**owner)
    if as_json:
        output.print_json(entries)
    elif entries:
        output.print_entries(entries)
    else:
        output.note("The profile is empty. `adk-memory list` shows all of a user's memories.")


async def pages(
    service: ExtendedMemoryService,
    owner: Owner,
    filter: MemoryFilter | None = None,
    after: str | None = None,
    limit: int | None = None,
) -> AsyncIterator[list[MemoryEntry]]:
    left = sys.maxsize if limit is None else limit
    while left and (
        page := await service.list_memories(**owner, limit=min(left, _PAGE), filter=filter, after=after)
    ):
        yield page
        left, after = left - len(page), page[-1].id

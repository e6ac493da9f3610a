"""The commands that show one user's memories."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any, get_args

import click

from ..model.memory import Kind, Source
from . import output
from .options import Owner, command

if TYPE_CHECKING:
    from google.adk.memory.memory_entry import MemoryEntry

    from .. import ExtendedMemoryService, MemoryFilter, MemoryService

_PAGE = 500  # Listings are fetched and printed in pages, so that any number fits in memory.
_LISTED = 50  # A few screens.
_NOTHING = "No memories. `adk-memory stats` lists the apps and users."


_FILTERS = (
    click.option("--kind", multiple=True, type=click.Choice(get_args(Kind)), help="Only of this kind."),
    click.option("--source", multiple=True, type=click.Choice(get_args(Source)), help="Only of this source."),
    click.option("--type", multiple=True, help="Only of this record type."),
    click.option("--category", "categories", multiple=True, help="Only in this category."),
    click.option("--session", "session_id", multiple=True, help="Only from this session."),
    click.option("--namespace", metavar="PATH", help="Only in or below this namespace."),
    click.option("--since", metavar="TIME", help="Only from this time on (UTC, unless it has a zone)."),
    click.option("--until", metavar="TIME", help="Only before this time."),
)


def _filter_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_FILTERS):
        function = option(function)
    return function


def _filter_of(options: dict[str, Any]) -> MemoryFilter | None:
    from ..model.filter import MemoryFilter
    from ..model.times import parse_moment, to_iso

    given = {name: value for name, value in options.items() if value not in (None, ())}
    for name in given.keys() & {"since", "until"}:
        given[name] = to_iso(parse_moment(f"--{name}", given[name]))
    return MemoryFilter(**given) if given else None


@command(owner="required", searches=True)
@click.argument("query")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="The most hits.")
@click.option("--why", is_flag=True, help="Show what each signal added to the score.")
@_filter_options
async def search(
    service: ExtendedMemoryService, query: str, owner: Owner, limit: int | None, why: bool, **filters: Any
) -> None:
    """Find the memories that an agent would be given.

    If the database's vectors are from a local model, that model is used. Any other needs --embedder.
    """
    hits = await service.search(**owner, query=query, limit=limit, filter=_filter_of(filters), why=why)
    output.show(hits, output.print_hits, _NOTHING)


@command(owner="required")
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="The most to list: 50, or all with --json."
)
@click.option("--all", "everything", is_flag=True, help="List them all.")
@click.option("--after", metavar="ID", help="Go on from this memory.")
@_filter_options
async def list_(
    service: ExtendedMemoryService,
    owner: Owner,
    limit: int | None,
    everything: bool,
    after: str | None,
    **filters: Any,
) -> None:
    """List memories, newest first."""
    count, filter, as_json = 0, _filter_of(filters), output.wants_json()
    if limit is None and not (everything or as_json):
        limit = _LISTED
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

"""The commands that work on a whole database."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ..service.capabilities import supports
from . import output
from .options import embedder_option, json_option, pass_service

if TYPE_CHECKING:
    from .. import ExtendedMemoryService, MemoryService


@click.command()
@pass_service(needs="upkeep")
@json_option
async def stats(service: MemoryService, as_json: bool) -> None:
    """Count the memories of each app and user."""
    (output.print_json if as_json else output.print_stats)(await service.stats())


@click.command()
@pass_service()
@json_option
async def sweep(service: ExtendedMemoryService, as_json: bool) -> None:
    """Clear expired memories, and finish pending vector work."""
    with output.progress_bar("Sweeping") as progress:
        count = await (service.sweep(progress=progress) if supports(service, "upkeep") else service.sweep())
    output.report(
        as_json, f"Cleared {output.counted(count, 'expired memory', 'expired memories')}.", swept=count
    )


@click.command()
@pass_service(needs="upkeep")
@click.option("--language", metavar="NAME", help="The stemming language, such as german.")
@embedder_option
@json_option
async def reindex(service: MemoryService, as_json: bool) -> None:
    """Rebuild search data, or change the language or the embedder."""
    with output.progress_bar("Reindexing") as progress:
        count = await service.reindex(progress=progress)
    output.report(as_json, f"Reindexed {output.counted(count)}.", reindexed=count)

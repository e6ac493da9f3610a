"""The commands that work on a whole database."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

import click

from ..model.errors import BackendError
from ..model.scope import SharedScope
from . import output
from .options import command, embedder_option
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


@command(needs_store=True)
@click.option("--language", metavar="NAME", help="The stemming language, such as german.")
@embedder_option
async def reindex(service: MemoryService) -> None:
    """Rebuild search data, or change the language or the embedder."""
    with output.progress_bar("Reindexing") as progress:
        count = await service.reindex(progress=progress)
    output.report(f"Reindexed {counted(count)}.", reindexed=count)


@command(needs_store=True)
@click.option("--model", required=True, metavar="NAME", help="The chat model, named as for an ADK agent.")
@click.option("--instruction", default="", metavar="TEXT", help="Added to the built-in instruction.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=300,  # No conversation waits for this job, so a slow local model gets its time.
    show_default=True,
    metavar="SECONDS",
    help="How long one call to the model may take.",
)
@click.option("--app", metavar="NAME", help="Only this app.")
@click.option("--user", metavar="ID", help="Only this user.")
async def distill(
    service: MemoryService, model: str, instruction: str, timeout: int, app: str | None, user: str | None
) -> None:
    """Have a chat model draw facts from every user's unread turns."""
    from ..distill.llm_extractor import LlmExtractor

    extractor = LlmExtractor(model, instruction=instruction, timeout=timedelta(seconds=timeout))
    scopes = [
        each
        for each in await service.stats()
        if app in (None, each.app_name) and user in (None, each.user_id)
    ]
    stored = failed = 0
    with output.progress_bar("Distilling") as progress:
        for done, scope in enumerate(scopes, 1):
            user_id = SharedScope(scope.user_id) if scope.shared else scope.user_id
            try:
                facts = await service.distill(app_name=scope.app_name, user_id=user_id, extractor=extractor)
                stored += len(facts)
            except BackendError as error:
                failed += 1
                output.note(f'Warning: user "{scope.user_id}" in app "{scope.app_name}": {error}')
            progress(done, len(scopes))
    await finish_embedding(service)
    users = len(scopes) - failed
    sentence = f"Distilled {counted(stored)}. Up to date: {counted(users, 'user')}."
    output.report(sentence, stored=stored, users=users, failed=failed)
    if failed:
        raise BackendError(f"Turns of {counted(failed, 'user')} are still unread; run it again")


async def finish_embedding(service: ExtendedMemoryService) -> None:
    """A save leaves a long backlog to the background, which would end with the command."""
    from .. import MemoryService

    if isinstance(service, MemoryService) and any(each.waiting for each in await service.stats()):
        with output.progress_bar("Embedding") as progress:
            await service.sweep(progress=progress)

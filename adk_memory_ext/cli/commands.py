"""The `adk-memory` group and its commands."""

import click

from . import editing, mcp, moving, reading, upkeep, web


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        reading.search,
        reading.list_,
        editing.add,
        reading.explain,
        editing.delete,
        editing.erase,
        upkeep.stats,
        upkeep.sweep,
        moving.export,
        moving.import_,
        upkeep.reindex,
        moving.backfill,
        reading.profile,
        editing.forget,
        moving.load,
        moving.unload,
        upkeep.distill,
        web.ui,
        web.demo,
        mcp.mcp,
    ],
)
@click.version_option(package_name="adk-memory-ext")
@click.pass_context
def group(context: click.Context) -> None:
    """Inspect and maintain an agent's long-term memory.

    Each command takes a DATABASE: a SQLite file, or a URI such as postgresql://host/database.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())

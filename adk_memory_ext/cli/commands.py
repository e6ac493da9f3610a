"""The commands' arguments and help. Each is carried out by the function of its name in `actions`."""

from typing import Any, get_args

import click

from ..model.memory import Kind, Source


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="adk-memory-ext")
@click.pass_context
def group(context: click.Context) -> None:
    """Look into and look after an agent's long-term memory.

    Each command takes a DATABASE: a SQLite file, or a URI such as postgresql://host/database.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _command(name: str, help: str, *parameters: click.Parameter) -> None:
    def run(**arguments: Any) -> None:
        from .actions import perform

        perform(name, **arguments)

    as_json = click.Option(["--json", "as_json"], is_flag=True, help="Print JSON, for scripts.")
    every = [click.Argument(["database"]), *parameters, as_json]
    group.add_command(click.Command(name, callback=run, params=every, help=help))


def _option(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


def _several(*names: str, help: str, **settings: Any) -> click.Option:
    return _option(*names, multiple=True, help=help, **settings)


_USER = (
    _option("--user", metavar="ID", help="The user."),
    _option("--shared", metavar="NAME", help="A shared scope, in place of a user."),
)
_SCOPE = (_option("--app", required=True, metavar="NAME", help="The app."), *_USER)
_FILTER = (
    _several("--kind", type=click.Choice(get_args(Kind)), help="Only of this kind."),
    _several("--source", type=click.Choice(get_args(Source)), help="Only from this source."),
    _several("--type", help="Only of this record type."),
    _several("--category", "categories", help="Only in this category."),
    _several("--session", "session_id", help="Only from this session."),
    _option("--namespace", metavar="PATH", help="Only in or below this namespace."),
    _option("--since", metavar="TIME", help="Only from this time on (UTC, unless it has a zone)."),
    _option("--until", metavar="TIME", help="Only before this time."),
)
_CREATE = _option("--create", is_flag=True, help="Create the database if there is none.")
_EMBEDDER = _option(
    "--embedder",
    metavar="NAME",
    help='"stored" for the one that made the vectors, "none", or a name such as "local".',
)

_command(
    "search",
    "Find the memories that an agent would be given.\n\n"
    "If the database's vectors are from a local model, that model is used. Any other needs --embedder.",
    click.Argument(["query"]),
    *_SCOPE,
    _option("--limit", type=click.IntRange(1), metavar="N", help="The most hits."),
    _option("--why", is_flag=True, help="Show what each signal added to the score."),
    _EMBEDDER,
    *_FILTER,
)
_command(
    "list",
    "List memories, newest first.",
    *_SCOPE,
    _option("--limit", type=click.IntRange(1), metavar="N", help="The most to list: 50, or all with --json."),
    _option("--all", "everything", is_flag=True, help="List them all."),
    _option("--after", metavar="ID", help="Go on from this memory."),
    *_FILTER,
)
_command(
    "add",
    "Store a memory, and print its id.",
    click.Argument(["text"]),
    *_SCOPE,
    _option("--id", "memory_id", metavar="ID", help="Its id. An id in use gets a new version."),
    _option("--author", metavar="NAME", help="Who said it."),
    _option("--timestamp", metavar="TIME", help="When it was said."),
    _option("--kind", type=click.Choice(get_args(Kind)), help="Its kind."),
    _option("--key", metavar="NAME", help="It supersedes the memory with this key."),
    _option("--ttl", metavar="DURATION", help="How long it lasts, such as 30d."),
    _option("--metadata", metavar="JSON", help="Its custom_metadata, as an object."),
    _CREATE,
)
_command("explain", "Show a memory's sources, versions and expiry.", click.Argument(["memory_id"]), *_SCOPE)
_command(
    "delete",
    "Destroy one memory, its history and what came from it alone.",
    click.Argument(["memory_id"]),
    *_SCOPE,
)
_command(
    "erase",
    "Destroy all of a user's memories, or one session's.",
    *_SCOPE,
    _option("--session", "session_id", metavar="ID", help="Only this session."),
    _option("--yes", "-y", is_flag=True, help="Do not ask first."),
)
_command("stats", "Count the memories of each app and user.")
_command("sweep", "Clear expired memories, and finish pending vector work.")
_command(
    "export",
    "Write memories as JSON Lines, to FILE or standard output.",
    click.Argument(["file"], default="-"),
    _option("--app", metavar="NAME", help="Only this app."),
    *_USER,
)
_command(
    "import",
    "Merge an export, or lines written by hand.\n\nFILE may be - for standard input.",
    click.Argument(["file"]),
    _CREATE,
)
_command(
    "reindex",
    "Rebuild search data, or change the language or the embedder.",
    _option("--language", metavar="NAME", help="The stemming language, such as german."),
    _EMBEDDER,
)
_command(
    "backfill",
    "Store the conversations in ADK session databases.\n\n"
    "Each of SESSIONS is a SQLite file, such as my_agent/.adk/session.db, or a DatabaseSessionService URL."
    " They are only read.",
    click.Argument(["sessions"], nargs=-1, required=True),
    _option("--app", metavar="NAME", help="Only this app."),
    _option("--user", metavar="ID", help="Only this user."),
    _CREATE,
)

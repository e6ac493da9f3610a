"""The decorator that makes a command of an async function, and the options that commands share."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Literal, get_args

import click
from click import Option

from ..model.memory import Kind, Source
from ..model.scope import SharedScope

Owner = Any
"""The `app_name` and `user_id` by which a service is told whose memory is meant, as keywords."""

COMMANDS: list[click.Command] = []

YES = Option(["--yes", "-y"], is_flag=True, help="Do not ask first.")
CREATE = Option(["--create"], is_flag=True, help="Create the database if there is none.")
EMBEDDER = Option(["--embedder"], metavar="NAME", help='"stored", "none", or a name such as "local".')
ONLY = (
    Option(["--app"], metavar="NAME", help="Only this app."),
    Option(["--user"], metavar="ID", help="Only this user."),
)
FILTERS = (
    Option(["--kind"], multiple=True, type=click.Choice(get_args(Kind)), help="Only of this kind."),
    Option(["--source"], multiple=True, type=click.Choice(get_args(Source)), help="Only of this source."),
    Option(["--type"], multiple=True, help="Only of this record type."),
    Option(["--category", "categories"], multiple=True, help="Only in this category."),
    Option(["--session", "session_id"], multiple=True, help="Only from this session."),
    Option(["--namespace"], metavar="PATH", help="Only in or below this namespace."),
    Option(["--since"], metavar="TIME", help="Only from this time on (UTC, unless it has a zone)."),
    Option(["--until"], metavar="TIME", help="Only before this time."),
)
_JSON = Option(["--json"], is_flag=True, help="Print JSON, for scripts.")


def command(
    *shared: Option, owner: Literal["required", "optional"] | None = None, has_json: bool = True, **setup: Any
) -> Callable[[Callable[..., Awaitable[None]]], None]:
    """Adds a command with a DATABASE argument, which runs the function with the open service as its first argument.

    Args:
        shared: Options of this module. `--create`, `--embedder` and `--language` go to `open_service`.
        owner: Adds `--app`, `--user` and `--shared`, which the function gets as an `Owner`.
        setup: More for `open_service`.
    """

    def decorate(function: Callable[..., Awaitable[None]]) -> None:
        async def run(database: str, json: bool = False, **given: Any) -> None:
            from .opening import open_service

            opening = {name: given.pop(name) for name in given.keys() & {"create", "embedder", "language"}}
            if "read_only" in given:
                opening["read_only"] = given["read_only"]
            if owner:
                given["owner"] = _owner(given.pop("app"), given.pop("user"), given.pop("shared"), owner)
            async with open_service(database, **opening, **setup) as service:
                await function(service, **given)

        whose = [
            Option(["--app"], required=owner == "required", metavar="NAME", help="The app."),
            Option(["--user"], metavar="ID", help="The user."),
            Option(["--shared"], metavar="NAME", help="A shared scope, in place of a user."),
        ]
        first = [click.Argument(["database"]), *(whose if owner else ())]
        made = click.command(function.__name__.rstrip("_"), params=first)(function)
        made.params += [*shared, _JSON] if has_json else shared
        made.callback = lambda **given: asyncio.run(run(**given))
        COMMANDS.append(made)

    return decorate


def _owner(app: str | None, user: str | None, shared: str | None, need: str) -> Owner:
    count = (user is not None) + (shared is not None)
    if count == 2 or (need == "required" and not count):
        raise click.UsageError("Pass either --user or --shared.")
    return {"app_name": app, "user_id": user if shared is None else SharedScope(shared)}

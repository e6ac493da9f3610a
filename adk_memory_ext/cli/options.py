"""The decorator that makes a command of an async function, and the options that commands share."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, Literal

import click

from ..model.scope import SharedScope
from .output import json_option

Owner = dict[str, Any]
"""The `app_name` and `user_id` by which a service is told whose memory is meant."""

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
create_option = click.option("--create", is_flag=True, help="Create the database if there is none.")
embedder_option = click.option(
    "--embedder",
    metavar="NAME",
    help='"stored" for the one that made the vectors, "none", or a name such as "local".',
)


def command(
    *,
    owner: Literal["required", "optional"] | None = None,
    needs_store: bool = False,
    searches: bool = False,
    has_json: bool = True,
) -> Callable[[Callable[..., Awaitable[None]]], click.Command]:
    """Adds the DATABASE argument, and runs the function with the open service as its first argument.

    The command's `--create`, `--embedder` and `--language` go to `open_service`, and not to the function.

    Args:
        owner: Adds `--app`, `--user` and `--shared`, which the function gets as an `Owner`.
        searches: Adds `--embedder`, and uses the database's local model unasked.
    """

    def decorate(function: Callable[..., Awaitable[None]]) -> click.Command:
        @click.command(function.__name__.rstrip("_"))
        @click.argument("database")
        @wraps(function)
        def run(database: str, **arguments: Any) -> None:
            import asyncio

            from .opening import open_service

            setup = {name: arguments.pop(name, None) for name in ("create", "embedder", "language")}
            if owner:
                app, user, shared = map(arguments.pop, ("app", "user", "shared"))
                given = sum(each is not None for each in (user, shared))
                if given == 2 or (owner == "required" and not given):
                    raise click.UsageError("Pass either --user or --shared.")
                user_id = user if shared is None else SharedScope(shared)
                arguments["owner"] = {"app_name": app, "user_id": user_id}

            async def call() -> None:
                async with open_service(
                    database, needs_store=needs_store, searches=searches, **setup
                ) as service:
                    await function(service, **arguments)

            asyncio.run(call())

        if owner:
            run.params[1:1] = [
                click.Option(["--app"], required=owner == "required", metavar="NAME", help="The app."),
                click.Option(["--user"], metavar="ID", help="The user."),
                click.Option(["--shared"], metavar="NAME", help="A shared scope, in place of a user."),
            ]
        if searches:
            embedder_option(run)
        return json_option(run) if has_json else run

    return decorate

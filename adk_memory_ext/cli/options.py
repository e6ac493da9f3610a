"""The decorators that commands share."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, TypedDict, get_args

import click

from ..model.memory import Kind, Source
from ..model.scope import SharedScope
from ..service.capabilities import StoreCapability

Command = Callable[..., Any]


class Owner(TypedDict):
    """The arguments by which a service is told whose memory is meant."""

    app_name: str
    user_id: str | SharedScope


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
create_option = click.option("--create", is_flag=True, help="Create the database if there is none.")
embedder_option = click.option(
    "--embedder",
    metavar="NAME",
    help='"stored" for the one that made the vectors, "none", or a name such as "local".',
)


def pass_service(
    *, needs: StoreCapability | None = None, searches: bool = False
) -> Callable[[Callable[..., Awaitable[None]]], Command]:
    """Adds the DATABASE argument, and runs an async command with the open service as its first argument.

    The command's `--create`, `--embedder` and `--language` go to `open_service`, and not to the command.
    """

    def decorate(command: Callable[..., Awaitable[None]]) -> Command:
        @click.argument("database")
        @wraps(command)
        def run(database: str, **arguments: Any) -> None:
            import asyncio

            from .opening import open_service

            setup = {name: arguments.pop(name, None) for name in ("create", "embedder", "language")}

            async def call() -> None:
                async with open_service(database, needs=needs, searches=searches, **setup) as service:
                    await command(service, **arguments)

            asyncio.run(call())

        return run

    return decorate


def user_options(command: Command) -> Command:
    """Adds `--user` and `--shared`, and passes the one that is given, or None, as `user_id`."""

    @click.option("--user", metavar="ID", help="The user.")
    @click.option("--shared", metavar="NAME", help="A shared scope, in place of a user.")
    @wraps(command)
    def run(*service: object, user: str | None, shared: str | None, **arguments: Any) -> Any:
        if user is not None and shared is not None:
            raise click.UsageError("Pass either --user or --shared.")
        return command(*service, user_id=user if shared is None else SharedScope(shared), **arguments)

    return run


def owner_options(command: Command) -> Command:
    """Requires `--app` with `--user` or `--shared`, and passes them as `owner`."""

    @click.option("--app", required=True, metavar="NAME", help="The app.")
    @user_options
    @wraps(command)
    def run(*service: object, app: str, user_id: str | SharedScope | None, **arguments: Any) -> Any:
        if user_id is None:
            raise click.UsageError("Pass either --user or --shared.")
        return command(*service, owner=Owner(app_name=app, user_id=user_id), **arguments)

    return run


def filter_options(command: Command) -> Command:
    """Adds the conditions of a `MemoryFilter`, and passes one, or None, as `filter`."""

    @click.option("--kind", multiple=True, type=click.Choice(get_args(Kind)), help="Only of this kind.")
    @click.option("--source", multiple=True, type=click.Choice(get_args(Source)), help="Only of this source.")
    @click.option("--type", multiple=True, help="Only of this record type.")
    @click.option("--category", "categories", multiple=True, help="Only in this category.")
    @click.option("--session", "session_id", multiple=True, help="Only from this session.")
    @click.option("--namespace", metavar="PATH", help="Only in or below this namespace.")
    @click.option("--since", metavar="TIME", help="Only from this time on (UTC, unless it has a zone).")
    @click.option("--until", metavar="TIME", help="Only before this time.")
    @wraps(command)
    def run(*service: object, **arguments: Any) -> Any:
        from ..model.filter import MemoryFilter
        from ..model.times import parse_moment, to_iso

        names = ("kind", "source", "type", "categories", "session_id", "namespace", "since", "until")
        given = {name: value for name in names if (value := arguments.pop(name)) not in (None, ())}
        for name in given.keys() & {"since", "until"}:
            given[name] = to_iso(parse_moment(f"--{name}", given[name]))
        return command(*service, filter=MemoryFilter(**given) if given else None, **arguments)

    return run

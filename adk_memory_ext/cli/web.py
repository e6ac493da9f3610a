"""The commands that open the inspector, and that fill a database to try it on."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..model.errors import BackendError, ConfigurationError
from . import output
from .options import embedder_option

if TYPE_CHECKING:
    import socket

    from .. import MemoryService

_PORT = 8377  # Clear of 8000, where `adk web` is likely to be running.
_SECONDS_TO_STOP = 2  # How long Ctrl-C waits for requests that are under way.
_NOT_TAKEN_IN = (
    "That file has memories of ADK's own service, or of an older release, and taking them in is a write;"
    " open it once without --read-only, or open a copy"
)
_IF_MISSING = "name the one that your agent saves to, or make one to look at with `adk-memory demo demo.db`"


@click.command()
@click.argument("database")
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=_PORT, show_default=True, help="0 picks a free one."
)
@click.option("--no-open", is_flag=True, help="Only print the address, and open no browser.")
@click.option("--read-only", is_flag=True, help="Change nothing in the database.")
@embedder_option
def ui(database: str, port: int, no_open: bool, read_only: bool, embedder: str | None) -> None:
    """Browse, question and correct memories in a browser."""
    import asyncio
    import secrets
    from tempfile import TemporaryDirectory
    from typing import cast

    import uvicorn

    from ..web.inspector import inspector_app, warm_up
    from .opening import open_service

    async def serve() -> None:
        opened = open_service(
            database,
            needs_store=True,
            searches=True,
            embedder=embedder,
            read_only=read_only,
            if_missing=_IF_MISSING,
        )
        async with cast("MemoryService", opened) as service:
            await warm_up(service)  # A database that cannot be read fails here, not in the browser.
            token = secrets.token_urlsafe(24)
            app = inspector_app(service, token=token, database=_label(database), read_only=read_only)
            # An access log would hold the token and user ids.
            config = uvicorn.Config(
                app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=_SECONDS_TO_STOP
            )
            with _listen(port) as listener, TemporaryDirectory() as folder:
                address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
                output.say(address)
                output.note(f"The inspector is at that address{', read-only' * read_only}. Ctrl-C stops it.")
                if not no_open:
                    _open_browser(address, Path(folder))
                await uvicorn.Server(config).serve([listener])

    try:
        asyncio.run(serve())
    except BackendError as error:
        if read_only and getattr(error.__cause__, "sqlite_errorname", "") == "SQLITE_READONLY":
            raise ConfigurationError(_NOT_TAKEN_IN) from None
        raise


@click.command()
@click.argument("database")
def demo(database: str) -> None:
    """Fill a new database with made-up chats, facts and trades."""
    import asyncio
    from typing import cast

    from ..web.demo import fill_demo
    from .opening import open_service

    async def fill() -> int:
        async with cast("MemoryService", open_service(database, needs_store=True, create=True)) as service:
            if await service.overview():
                raise ConfigurationError(
                    "That database already has memories; name a new one, such as demo2.db"
                )
            await fill_demo(service)
            return sum(scope.memories for scope in await service.overview())

    output.say(f"Stored {output.counted(asyncio.run(fill()))}.")
    # A URI may hold a password.
    output.note(f"See them with: adk-memory ui {'DATABASE' if '://' in database else shlex.quote(database)}")


def _open_browser(address: str, folder: Path) -> None:
    """Other users can see a command line, so the browser is given a file in a private folder, which leads on."""
    import threading
    import webbrowser

    page = folder / "inspector.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">', "ascii")
    # Opening a browser may not return until it is closed.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _listen(port: int) -> socket.socket:
    import os
    import socket

    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ConfigurationError(
            f"Port {port} cannot be used ({cause}); pass --port 0 for a free one"
        ) from None


def _label(database: str) -> str:
    """A name for the database that holds no credential."""
    from ..backends.stores.postgres_url import connection_parameters
    from ..backends.stores.sqlite import split_location
    from ..ingest.text import clean
    from ..uri import parse_uri

    location = parse_uri(database)
    if location.backend == "postgresql":
        return f"PostgreSQL {connection_parameters(location.target).get('dbname', '')}".strip()
    return clean(Path(split_location(location.target)[0]).name) if location.target else "In memory"

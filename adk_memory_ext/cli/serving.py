"""The commands that serve a database to a browser or an MCP client, and that fill one to try them on."""

from __future__ import annotations

import os
import secrets
import shlex
import signal
import socket
import threading
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from ..model.errors import ConfigurationError
from .options import CREATE, EMBEDDER, command
from .output import counted, note, say

if TYPE_CHECKING:
    from .. import ExtendedMemoryService, MemoryService

_PORT = 8377  # Clear of 8000, where `adk web` is likely to be running.
_SECONDS_TO_STOP = 2  # How long Ctrl-C waits for requests that are under way.
_IF_MISSING = "name the one that your agent saves to, or make one to look at with `adk-memory demo demo.db`"


@command(EMBEDDER, has_json=False, needs_store=True, searches=True, if_missing=_IF_MISSING)
@click.option("--port", type=click.IntRange(0, 65_535), default=_PORT, help=f"{_PORT}, or 0 for a free one.")
@click.option("--no-open", is_flag=True, help="Only print the address, and open no browser.")
@click.option("--read-only", is_flag=True, help="Change nothing in the database.")
async def ui(service: MemoryService, port: int, no_open: bool, read_only: bool) -> None:
    """Browse, question and correct memories in a browser."""
    from uvicorn import Config, Server

    from ..web.inspector import inspector_app, warm_up
    from .opening import label_of

    await warm_up(service)  # A database that cannot be read fails here, not in the browser.
    token, label = secrets.token_urlsafe(24), label_of(click.get_current_context().params["database"])
    app = inspector_app(service, token=token, database=label, read_only=read_only)
    # An access log would hold the token and user ids.
    config = Config(
        app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=_SECONDS_TO_STOP
    )
    with _listen(port) as listener, TemporaryDirectory() as folder:
        say(address := f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        note(f"The inspector is at that address{', read-only' * read_only}. Ctrl-C stops it.")
        if not no_open:
            _open_browser(address, Path(folder))
        await Server(config).serve([listener])


@command(has_json=False, needs_store=True, create=True)
async def demo(service: MemoryService) -> None:
    """Fill a new database with made-up chats, facts and trades."""
    from ..web.demo import fill_demo

    if await service.overview():
        raise ConfigurationError("That database already has memories; name a new one, such as demo2.db")
    await fill_demo(service)
    say(f"Stored {counted(sum(scope.memories for scope in await service.overview()))}.")
    database = click.get_current_context().params["database"]  # A URI may hold a password.
    note(f"See them with: adk-memory ui {'DATABASE' if '://' in database else shlex.quote(database)}")


@command(CREATE, EMBEDDER, has_json=False, searches=True)
@click.option("--app", required=True, metavar="NAME", help="The app.")
@click.option("--user", required=True, metavar="ID", help="The user. No call can name another.")
async def mcp(service: ExtendedMemoryService, app: str, user: str) -> None:
    """Serve a user's memory to an assistant or an editor, over MCP on stdio."""
    from ..runtime.process import require

    require("mcp", extra="mcp")
    from ..adk.mcp import MemoryServer

    # A bad name, or a database that cannot be read, fails here and not in the model's first call.
    await service.list_memories(app_name=app, user_id=user, limit=1)
    # An orderly stop would wait for the SDK's thread, which is blocked on stdin. Every write is a transaction.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    await MemoryServer(service, app_name=app, user_id=user).run_stdio_async()


def _open_browser(address: str, folder: Path) -> None:
    """Other users can see a command line, so the browser is given a file in a private folder, which leads on."""
    page = folder / "inspector.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">', "ascii")
    # Opening a browser may not return until it is closed.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ConfigurationError(f"Port {port} cannot be used ({cause}); try --port 0") from None

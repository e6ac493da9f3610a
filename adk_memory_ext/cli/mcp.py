"""The command that serves one user's memory to an MCP client."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING

import click

from .options import command, create_option

if TYPE_CHECKING:
    from ..service.base import ExtendedMemoryService


@command(searches=True, has_json=False)
@click.option("--app", required=True, metavar="NAME", help="The app.")
@click.option("--user", required=True, metavar="ID", help="The user. No call can name another.")
@create_option
async def mcp(service: ExtendedMemoryService, app: str, user: str) -> None:
    """Serve a user's memory to an assistant or an editor, over MCP on stdio."""
    from ..runtime.process import require

    require("mcp", extra="mcp")
    from ..adk.mcp.host import ToolHost
    from ..adk.mcp.server import MemoryServer

    # A bad name, or a database that cannot be read, fails here and not in the model's first call.
    await service.list_memories(app_name=app, user_id=user, limit=1)
    # An orderly stop would wait for the SDK's thread, which is blocked on stdin. Every write is a transaction.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    await MemoryServer(ToolHost(service, app_name=app, user_id=user)).run_stdio_async()

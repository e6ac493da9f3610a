"""`adk-memory`. Only click loads at the start, so that help is instant; each command imports what it needs."""

import io
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from ..model.errors import MemoryServiceError
from . import database, memories, serving  # noqa: F401  Each adds its commands.
from .options import COMMANDS
from .output import note


@click.group(commands=COMMANDS, invoke_without_command=True)
@click.version_option(package_name="adk-memory-ext")
@click.pass_context
def group(context: click.Context) -> None:
    """Inspect and maintain an agent's long-term memory.

    Each command takes a DATABASE: a SQLite file, or a URI such as postgresql://host/database.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Exits with 0, with 1 after a failure, or with 2 after a mistake in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    logger, warnings = logging.getLogger(), _Warnings(logging.WARNING)
    logger.addHandler(warnings)
    try:
        sys.exit(_run(args))
    except _Stopped as stopped:
        # Files are tidied by now, and every write is a transaction, so no worker thread is waited for.
        signal.raise_signal(stopped.args[0])
        raise
    finally:
        logger.removeHandler(warnings)
        for number, handler in handlers.items():
            signal.signal(number, handler)


class _Warnings(logging.Handler):
    """Shows this package's warnings. Those of other libraries may hold stored text, and are dropped."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("adk_memory_ext"):
            note(f"Warning: {record.getMessage()}")


class _Stopped(SystemExit):
    """Carries the number of a signal."""


def _stop(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    raise _Stopped(number)


def _run(args: Sequence[str] | None) -> int:
    try:
        return group(args, "adk-memory", standalone_mode=False, help_option_names=["-h", "--help"]) or 0
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "adk-memory"
        return _fail(f"{' '.join(error.format_message().split())} See `{command} --help`.", 2)
    except click.Abort:
        return _fail("Nothing was changed; answer y, or pass --yes")
    except (click.ClickException, MemoryServiceError) as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename or 'Input or output'} failed: {error.strerror}")
    except Exception as error:
        if os.environ.get("ADK_MEMORY_DEBUG"):
            raise
        # Its message may hold stored text or a credential.
        return _fail(f"Unexpected {type(error).__name__}; set ADK_MEMORY_DEBUG=1 to see where")


def _fail(message: str, status: int = 1) -> int:
    # Click repeats an argument that it cannot place, which may be a URL.
    message = re.sub(r"(://[^:/\s]*:)(?!password@)\S*@|(password=)[^&\s]*", r"\1\2***", message)
    note(f"Error: {message}")
    return status

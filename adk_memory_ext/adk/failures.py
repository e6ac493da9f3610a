"""Memory trouble does not end a conversation, and is never silent."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ..model.errors import MemoryServiceError

logger = logging.getLogger(__name__)


def report(action: str, error: BaseException) -> None:
    """Only this package's messages are known to hold no memory text, so those of others are left out."""
    if isinstance(error, MemoryServiceError):
        detail = f": {error}"
    else:
        status = f" {code}" if isinstance(code := getattr(error, "code", None), int) else ""
        detail = f"{status} (pass raise_errors=True to see it whole)"
    logger.error("Could not %s: %s%s", action, type(error).__name__, detail)


@cache
def warn_once(message: str) -> None:
    logger.warning(message)


@contextmanager
def reported(action: str, *, raise_errors: bool) -> Iterator[None]:
    """Logs an error of the block and goes on, unless errors are to be raised."""
    try:
        yield
    except Exception as error:
        if raise_errors:
            raise
        report(action, error)

"""What the vendors' SDKs have in common: where they point, and how they fail."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from ...model.errors import BackendError, ConfigurationError, MemoryServiceError

_REASON_CHARS = 300


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def check_location(location: str | os.PathLike[str]) -> str:
    """A server's URL or a folder's absolute path. It ends up in names and errors, so it holds no secret."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if not text.strip():
        raise ConfigurationError("the location is empty; pass an http(s) URL or a folder")
    if "://" not in text:
        return str(Path(text).expanduser().resolve())
    try:
        url = urlsplit(text)
        usable = is_url(text) and url.hostname and url.port != 0 and not re.search("[@?#]", text)
    except ValueError:
        usable = False
    if not usable:
        raise ConfigurationError(
            'the URL must look like "https://host:port", with no user, password or query; '
            "pass a key as api_key= or in the vendor's environment variable"
        )
    return text.rstrip("/")


def check_prefix(prefix: str) -> str:
    """What every vendor accepts at the start of a name, leaving room for a scope key."""
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,29}", prefix, re.ASCII):
        raise ConfigurationError(
            "prefix must be 1 to 30 ASCII letters, digits, _ or -, not starting with _ or -"
        )
    return prefix


def api_key_of(given: str | None, variable: str) -> str | None:
    key = (given or os.environ.get(variable, "")).strip()
    # An HTTP client quotes a header that it cannot send.
    if not re.fullmatch(r"[!-~]*", key):
        raise ConfigurationError(f"the API key has a character that no key has; check api_key= or {variable}")
    return key or None


@contextmanager
def translated(name: str, api_key: str | None) -> Iterator[None]:
    """Turns whatever an SDK raises into this package's errors."""
    try:
        yield
    except MemoryServiceError:
        raise
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        cause = None if api_key and api_key in reason else error
        reason = (reason.replace(api_key, "***") if api_key else reason)[:_REASON_CHARS]
        if getattr(error, "status_code", None) == 401:
            raise ConfigurationError(f"{name} refused ({reason}); check the API key") from cause
        raise BackendError(f"{name} failed ({reason}); the call is safe to repeat") from cause

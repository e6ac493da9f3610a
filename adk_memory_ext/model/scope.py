"""Whose memory a call is about."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Protocol

from . import limits
from .digests import digest_bytes
from .errors import InvalidInputError


def check_name(field: str, value: object) -> str:
    """Returns `value` if it can serve as an id or a name, and raises `InvalidInputError` if not."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError(f"{field} is empty or not a string; pass a non-empty string")
    if len(value) > limits.ID_CHARS:
        raise InvalidInputError(f"{field} is over {limits.ID_CHARS} characters; pass a shorter one")
    return value


def checked_id(field: str, value: object) -> str:
    """For an id to look up, which may be any string."""
    if not isinstance(value, str):
        raise InvalidInputError(f"{field} is not a string; pass the id of a MemoryEntry")
    return value


@dataclass(frozen=True)
class Scope:
    """One user of one app or, when `shared`, one named body of an app's shared knowledge."""

    app_name: str
    user_id: str
    shared: bool = False

    def __post_init__(self) -> None:
        check_name("app_name", self.app_name)
        check_name("user_id", self.user_id)

    @cached_property
    def key(self) -> str:
        """32 hex digits that stand for the scope in a backend."""
        return digest_bytes("shared" if self.shared else "user", self.app_name, self.user_id, size=16).hex()


class Searchable(Protocol):
    """Any service of this package."""

    @property
    def search(self) -> Callable[..., Awaitable[list[Any]]]: ...


@dataclass(frozen=True)
class SharedScope:
    """A named body of knowledge that no user id can alias.

    Pass it as `user_id` to write, list or erase it. List it in a service's `shared=` to have it
    searched together with each user's own memory.

    Attributes:
        app_name: The app that owns it, if not the app of the call.
        service: The service that holds it, if not the one that searches it.
        writable: Whether the `remember` and `forget` tools may be pointed at it.
    """

    name: str
    _: KW_ONLY
    app_name: str | None = None
    service: Searchable | None = None
    writable: bool = False

    def __post_init__(self) -> None:
        check_name("name", self.name)


def scope_of(app_name: str, user_id: str | SharedScope) -> Scope:
    if isinstance(user_id, SharedScope):
        return Scope(user_id.app_name or app_name, user_id.name, shared=True)
    return Scope(app_name, user_id)

"""A file's display name, the only proof of whose it is. This is a stored format, so it never changes."""

import base64
import re
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from ..model.digests import key_of
from ..model.scope import Scope
from ..model.times import LATEST

NO_SESSION = 0

_OURS = re.compile(r"amx1\.([0-9a-f]{32})\.([mfe])" + r"\.([0-9a-f]{1,16})" * 8)
_ADK = re.compile(r"adk-memory-v1\.([\w-]+)\.([\w-]+)\.([\w-]*)", re.ASCII)


class Holds(StrEnum):
    MEMORIES = "m"
    MARKS = "f"
    """Says what was forgotten, without its text."""
    ERASURE = "e"
    """Marks, and the erasure of its session or, with none, of its user."""
    ADK = "adk"
    """A transcript that ADK's own class wrote."""


class Name(NamedTuple):
    """Names a batch: what one write stored, in one file or, if it is long, in several parts.

    Attributes:
        tenant: The `key` of its scope.
        stamp: Orders a tenant's batches. It is the time of writing in microseconds, or just after the last.
        moment: In microseconds. When memories expire, or 0. For marks, no turn that they cover is as late.
        revision: How often the batch has been written again, to leave something out.
        records: How many records its body has.
        content: A digest of its body, so that two files of one name are copies.
    """

    tenant: str
    holds: Holds
    session: int
    stamp: int = 0
    moment: int = 0
    revision: int = 0
    records: int = 0
    content: int = 0
    parts: int = 1

    def of_part(self, part: int) -> str:
        return ".".join(["amx1", self.tenant, self.holds, *(f"{number:x}" for number in (*self[2:], part))])

    def is_expired(self, now: float) -> bool:
        return self.holds == Holds.MEMORIES and 0 < self.moment <= now * 1e6


def micros(seconds: float) -> int:
    return max(1, round(min(seconds, LATEST) * 1e6))


def key(name: str | None) -> int:
    """Stands for a memory's, a session's or an invocation's id, whatever its length. None is 0."""
    return key_of(name) % 2**64 if name else 0


class Parsed(NamedTuple):
    """`session_id` is known only of ADK's files."""

    name: Name
    part: int = 0
    session_id: str | None = None


def parse(display_name: str, *, legacy: bool = False) -> Parsed | None:
    """Reads a name of ours or of ADK's. With `legacy`, also ADK's earlier `app.user.session`."""
    if match := _OURS.fullmatch(display_name):
        *numbers, part = (int(number, 16) for number in match.groups()[2:])
        return Parsed(Name(match[1], Holds(match[2]), *numbers), part)
    with suppress(ValueError):
        if match := _ADK.fullmatch(display_name):
            return _of_adk(*(base64.urlsafe_b64decode(part + "===").decode() for part in match.groups()))
        if legacy and display_name.count(".") == 2 and not display_name.startswith("adk-memory-v1."):
            return _of_adk(*display_name.split("."))
    return None


def _of_adk(app_name: str, user_id: str, session_id: str) -> Parsed:
    return Parsed(Name(Scope(app_name, user_id).key, Holds.ADK, key(session_id)), 0, session_id or None)

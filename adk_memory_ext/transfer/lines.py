"""From a row to its line in an export, and from each object of an import to what it says."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from pydantic.alias_generators import to_snake

from ..backends.stores.base import Row, State
from ..ingest.drafts import Draft, draft_entries
from ..ingest.secrets import Masker
from ..ledger.codec import decode, dump, load
from ..model.digests import key_of
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from ..model.scope import Scope
from ..model.times import to_iso
from . import chats, mem0
from .fields import SHAPES
from .schema import END, HEADER, ByHand, Evidence, Marker, Note, Owner, Place, Version

# Each breaks a line for some reader, or is acted on by a terminal, or cannot be encoded.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Exported:
    """One version of a memory, with the key, state, family and digest of the row that held it."""

    memory: Memory
    place: Row


@dataclass(frozen=True)
class Line:
    """What a line says. A `Draft` was written by hand or by another tool, and a `Row` is a marker or a note.

    Attributes:
        place: Where in the file it is.
        scope: The key of its scope.
        owner: The names of its scope, which an erased scope no longer has.
    """

    place: str
    scope: str
    owner: Scope | None
    item: Exported | Draft | Row


def to_json(values: object, default: Callable[[Any], object] | None = None) -> str:
    """One line of JSON that any reader or terminal takes as it is."""
    text = json.dumps(values, ensure_ascii=False, default=default)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def write_lines(scope: str, owner: Scope | None, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    """The line for each row, but for those that only concern this database's vectors."""
    whose = Owner.write(vars(owner)) if owner else {"scope": scope}
    return (whose | fields for row in rows if (fields := _write_row(row)))


def _write_row(row: Row) -> dict[str, Any] | None:
    if row.state == State.NOTE:
        note = Note.write(load(row.body) | {"key": row.key})
        return {"note": note} if note.keys() - {"key"} else None
    if row.state == State.GONE:
        marker = {"key": row.key, "session": row.session, "digest": row.digest or None, **load(row.body)}
        return {"marker": Marker.write(marker)}
    memory = decode(row.body)
    key = row.key if row.state == State.RETIRED else None
    place = Place.write({"key": key, "family": row.family, "digest": row.digest})
    evidence = tuple(
        Evidence.model_construct(session_id=session, id=name) for session, name in memory.evidence
    )
    renamed = {"timestamp": memory.time, "custom_metadata": memory.metadata, "evidence": evidence}
    return Version.write(vars(memory) | renamed) | {"row": place}


class LineReader:
    """Checks the objects of one import, and makes lines of them. Raises `InvalidInputError`.

    Args:
        defaults: The fields of an `Owner`, for objects that lack them.
        zone: Where a time with no zone is meant.
    """

    def __init__(self, defaults: Mapping[str, object], *, zone: tzinfo, now: float, mask: bool) -> None:
        self._defaults, self._zone, self._now = defaults, zone, now
        self._masker = Masker() if mask else None
        self._accounts: set[str] = set()
        self._listed = self._promised = 0
        self.skipped: Counter[str] = Counter()  # By the names that an `ImportReport` has.

    @property
    def missing(self) -> int:
        """How many more memories mem0's listings say that they have."""
        return max(0, self._promised - self._listed)

    def read(self, objects: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[Line]:
        """A header promises an end line, and nothing is counted.

        So a filter may drop any lines between the two, or both of them, while a file that was cut short has
        the first without the second.
        """
        open_exports, place = 0, ""
        for place, values in objects:
            with at(f"{place}: "):
                if "format" in values:
                    _check_header(values)
                    open_exports += 1
                elif values == END:
                    open_exports -= 1
                else:
                    yield from self._read_object(place, values)
        if open_exports > 0:
            raise InvalidInputError(
                f"{place}: the export has no end line, so it was cut short;"
                " export again, or remove its header line to import what is there"
            )

    def _read_object(self, place: str, values: dict[str, Any]) -> Iterator[Line]:
        """Tells an object's shape by the fields that only that shape has."""
        if "memory" in values:  # mem0's TypeScript clients write `userId`.
            values = {to_snake(name): each for name, each in values.items() if each not in (None, "")}
            values.setdefault("memory", "")
        rest = {name: value for name, value in values.items() if name not in Owner.model_fields}
        kind = next((kind for kind in ("marker", "note") if isinstance(rest.get(kind), dict)), None)
        items: Sequence[Exported | Row] = ()
        drafts: list[Draft] = []
        if kind and values.keys() == {"scope", kind}:
            scope = values["scope"]
            if not isinstance(scope, str) or len(scope) != 32 or scope.strip("0123456789abcdef"):
                raise InvalidInputError("scope is not 32 hex digits; leave it as it was exported")
            yield Line(place, scope, None, _read_row(kind, values[kind]))
        elif rest.keys() == {kind}:
            items = [_read_row(*rest.popitem())]
        elif "row" in rest:
            items = [_read_version(Version.read(rest))]
        elif "text" in rest:
            # A blank is how a table says that there is no value.
            filled = {
                name: each for name, each in rest.items() if each != "" or name not in ByHand.model_fields
            }
            drafts = [_read_draft(ByHand.read(filled, self._zone), {}, self._zone, self._now)]
        elif "memory" in rest:
            if str(rest["memory"] or "").strip():
                drafts = [_read_draft(*mem0.as_line(rest, self._zone), self._zone, self._now)]
            self.skipped["empty"] += not drafts
        elif rest.keys() & {"mapping", "chat_messages", "chat"}:
            account, drafts, private = chats.read_turns(values, self._zone, self._now)
            values = values | {"user_id": self._user_for(account)}
            self.skipped.update(private=private, empty=not (drafts or private))
        elif isinstance(rest.get("results"), list):
            yield from self._read_page(place, rest)
        else:
            raise InvalidInputError(f"text is missing, and it has no other known shape; {SHAPES}")
        if items or drafts:
            owner = _read_owner(values, self._defaults, is_export=not drafts)
            if self._masker and drafts and drafts[0].memory.identity == "event":
                drafts = self._masker.mask_drafts(owner.key, drafts)
            yield from (Line(place, owner.key, owner, item) for item in (*items, *drafts))

    def _read_page(self, place: str, page: dict[str, Any]) -> Iterator[Line]:
        self._listed += len(page["results"])
        count = page["count"] if type(page.get("count")) is int else len(page["results"])
        self._promised = max(self._promised, count) if page.get("previous") else self._promised + count
        for number, each in enumerate(page["results"], 1):
            values = (
                {"memory": ""} | each if isinstance(each, dict) and each.keys() & {"memory", "id"} else {}
            )
            with at(f"result {number}: "):
                yield from self._read_object(f"{place}: result {number}", values)

    def _user_for(self, account: str | None) -> str | None:
        """Another tool's name for a person is theirs here, unless the import is told who they are."""
        if "user_id" not in self._defaults:
            return account
        self._accounts |= {account} if account else set()
        if len(self._accounts) > 1:
            raise InvalidInputError(
                "the file has the chats of several people, whom one user would merge; leave out --user, or"
                " user_id= in Python, to keep each under their own id"
            )
        return None


def _check_header(values: dict[str, Any]) -> None:
    version = values.get("version")
    if values["format"] == HEADER["format"] and type(version) is int and version > 1:
        raise InvalidInputError("the export is in a newer version of the format; upgrade adk-memory-ext")
    if values != HEADER:
        raise InvalidInputError(f"it is not the header of an export; {SHAPES}")


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{place}{error}") from None


def _read_owner(values: Mapping[str, Any], defaults: Mapping[str, object], *, is_export: bool) -> Scope:
    given = {name: values[name] for name in Owner.model_fields if values.get(name) not in (None, "")}
    if "user_id" in given:
        given.setdefault("shared", False)  # A user that a line names is never taken for a shared scope.
    given = {**defaults, **given}
    for name, flag in (("app_name", "--app"), ("user_id", "--user")):
        if name not in given:
            raise InvalidInputError(f"{name} is missing; give it with {flag}, or with {name}= in Python")
        if not is_export and isinstance(typed := values.get(name), str) and typed != typed.strip():
            raise InvalidInputError(
                f"{name} has spaces around it, which would make it another name; remove them"
            )
    return Scope(**dict(Owner.read(given)))


def _read_row(kind: str, values: dict[str, Any]) -> Row:
    if kind == "note":
        body = Note.read(values).given()
        return Row(body.pop("key"), State.NOTE, dump(body))
    body = Marker.read(values).given()
    key, session, digest = body.pop("key"), body.pop("session", None), body.pop("digest", 0)
    return Row(key, State.GONE, dump(body), session, digest=digest)


def _read_version(version: Version) -> Exported:
    given, row = version.given(), version.row
    given["evidence"] = tuple((each.session_id, each.id) for each in version.evidence)
    del given["row"]
    memory = Memory(time=given.pop("timestamp"), metadata=given.pop("custom_metadata", {}), **given)
    is_earlier = row.key is not None
    if memory.status == ("current" if is_earlier else "superseded") or (is_earlier and row.family is None):
        raise InvalidInputError("status does not agree with row; leave both as they were exported")
    key, state = (key_of(memory.id), State.CURRENT) if row.key is None else (row.key, State.RETIRED)
    return Exported(memory, Row(key, state, "", family=row.family, digest=row.digest))


def _read_draft(line: ByHand, fields: dict[str, Any], zone: tzinfo, now: float) -> Draft:
    entry = MemoryEntry.model_construct(
        id=line.id,
        content=types.Content(parts=[types.Part(text=line.text)]),
        author=line.author,
        timestamp=None if line.timestamp is None else to_iso(line.timestamp),
        custom_metadata=line.custom_metadata,
    )
    try:
        [draft] = draft_entries([entry], None, now=now, zone=zone)
    except InvalidInputError as error:
        raise InvalidInputError(str(error).removeprefix("memories[0]: ")) from None
    return draft._replace(memory=replace(draft.memory, **fields))

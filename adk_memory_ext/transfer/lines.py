"""Format 1 of the export. Every later release must read what is written here."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ..backends.stores.base import Row, State
from ..ingest.drafts import Draft, checked_text, draft_entries
from ..ingest.metadata import checked_json
from ..ingest.text import clean
from ..ledger.codec import decode, dump, load
from ..model.digests import key_of
from ..model.errors import InvalidInputError
from ..model.filter import parse_namespace
from ..model.memory import Identity, Kind, Memory, Source, Status
from ..model.scope import Scope, check_name
from ..model.times import to_iso
from .dates import read_exact_time, read_time, write_time
from .reading import field_label

HEADER = {"format": "adk-memory-ext", "version": 1}
END = {"end": True}


@dataclass(frozen=True)
class Exported:
    """One version of a memory, with the key, state, family and digest of the row that held it."""

    memory: Memory
    place: Row


@dataclass(frozen=True)
class Line:
    """What a line says. A `Draft` was written by hand, and a `Row` is a marker or a note.

    Attributes:
        place: Where in the file it is.
        scope: The key of its scope.
        owner: The names of its scope, which an erased scope no longer has.
    """

    place: str
    scope: str
    owner: Scope | None
    item: Exported | Draft | Row


Check = Callable[[str, Any], Any]


def _string(field: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidInputError(f"{field} is not a string; put it in quotes")
    return value


def _label(field: str, value: object) -> str:
    return clean(_string(field, value))


def _whole(value: object) -> object:
    """A tool that reads JSON into a table may write 3 back as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _name(field: str, value: object) -> str:
    value = _whole(value)
    return check_name(field, str(value) if type(value) is int else value)


def _flag(field: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(f"{field} is not true or false; write one, without quotes")
    return value


def _long(field: str, value: object) -> int:
    if not (
        isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,19}", value) and -(2**63) <= int(value) < 2**63
    ):
        raise InvalidInputError(f"{field} is not a 64-bit integer in a string; leave it as it was exported")
    return int(value)


def _between(least: int, most: int) -> Check:
    def check(field: str, value: object) -> object:
        value = _whole(value)
        if type(value) is not int or not least <= value <= most:
            raise InvalidInputError(f"{field} is not a whole number from {least} to {most}; write one")
        return value

    return check


def _one_of(choices: object) -> Check:
    def check(field: str, value: object) -> object:
        if value not in get_args(choices):
            raise InvalidInputError(f"{field} is unknown; write one of {', '.join(get_args(choices))}")
        return value

    return check


def _list_of(each: Check) -> Check:
    def check(field: str, value: object) -> object:
        if not isinstance(value, list):
            raise InvalidInputError(f"{field} is not a list; write one, in [ ]")
        return tuple(each(field, item) for item in value)

    return check


def _object(field: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInputError(f"{field} is not a JSON object; write one, in {{ }}")
    return value


def _source(field: str, value: object) -> tuple[str | None, str]:
    source = _fields(_object(field, value), {"session_id": _string, "id": _string}, "id")
    return source.get("session_id"), source["id"]


_longs = _list_of(_long)
_WRITERS: dict[Check, Callable[[Any], object]] = {
    read_exact_time: write_time,
    _long: str,
    _longs: lambda values: list(map(str, values)),
}
_OWNER: dict[str, Check] = {"app_name": _name, "user_id": _name, "shared": _flag}
_BY_HAND: dict[str, Check] = {
    "id": _name,
    "text": lambda field, value: checked_text(field, _string(field, value)),
    "timestamp": read_time,
    "author": _name,
    "custom_metadata": _object,
}
_EXPORTED: dict[str, Check] = _BY_HAND | {
    "id": _string,
    "timestamp": read_exact_time,
    "author": _label,
    "role": _label,
    "kind": _one_of(Kind),
    "source": _one_of(Source),
    "importance": _between(1, 5),
    "type": _name,
    "categories": _list_of(_name),
    "namespace": lambda field, value: parse_namespace(_name(field, value)),
    "key": _name,
    "session_id": _string,
    "invocation_id": _string,
    "agent": _label,
    "expires_at": read_exact_time,
    "evidence": _list_of(_source),
    "version": _between(1, 2**31),
    "written_at": read_exact_time,
    "status": _one_of(Status),
    "reason": _name,
    "retired_at": read_exact_time,
    "distilled": _flag,
    "identity": _one_of(Identity),
    "order": _long,
    "row": _object,
}
_ROW: dict[str, Check] = {"key": _long, "family": _long, "digest": _long}
_MARKER: dict[str, Check] = {
    "key": _long,
    "time": read_exact_time,
    "order": _long,
    "session": _long,
    "invocation": _long,
    "digest": _long,
    "expired": _flag,
}
_NOTE: dict[str, Check] = {
    "key": _long,
    "erased_at": read_exact_time,
    "rewinds": _longs,
    "rewound": _longs,
}
# Each breaks a line for some reader, or is acted on by a terminal, or cannot be encoded.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def to_json(values: object) -> str:
    """One line of JSON that any reader or terminal takes as it is."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(values, ensure_ascii=False))


def write_line(scope: str, owner: Scope | None, row: Row) -> dict[str, Any] | None:
    """The line for a row, unless it only concerns this database's vectors."""
    whose: dict[str, Any] = {"scope": scope}
    if owner:
        whose = {"app_name": owner.app_name, "user_id": owner.user_id} | (
            {"shared": True} if owner.shared else {}
        )
    if row.state == State.NOTE:
        note = _written(load(row.body), _NOTE)
        return whose | {"note": {"key": str(row.key), **note}} if note else None
    if row.state == State.GONE:
        marker = {"key": row.key, "session": row.session, "digest": row.digest or None, **load(row.body)}
        return whose | {"marker": _written(marker, _MARKER)}
    memory = decode(row.body)
    place = {
        "key": row.key if row.state == State.RETIRED else None,
        "family": row.family,
        "digest": row.digest,
    }
    values = vars(memory) | {
        "timestamp": memory.time,
        "custom_metadata": memory.metadata,
        "evidence": [{"session_id": session_id, "id": name} for session_id, name in memory.evidence],
        "row": _written(place, _ROW),
    }
    return whose | _written(values, _EXPORTED)


def _written(values: Mapping[str, Any], checks: Mapping[str, Check]) -> dict[str, Any]:
    written = {}
    for name, check in checks.items():
        value = values.get(name)
        if value is None or value is False or value in ((), [], {}):
            continue
        written[name] = _WRITERS[check](value) if check in _WRITERS else value
    return written


def read_lines(objects: Iterable[tuple[str, dict[str, Any]]], *, now: float) -> Iterator[Line]:
    """Checks each object, and that every export among them is whole. Raises `InvalidInputError`.

    A header promises an end line, and nothing is counted. So a filter may drop any lines between the
    two, or both of them, while a file that was cut short has the first without the second.
    """
    open_exports = 0
    place = ""
    for place, values in objects:
        try:
            if "format" in values:
                _check_header(values)
                open_exports += 1
            elif values == END:
                open_exports -= 1
            else:
                yield _read_line(place, values, now)
        except InvalidInputError as error:
            raise InvalidInputError(f"{place}: {error}") from None
    if open_exports > 0:
        raise InvalidInputError(
            f"{place}: the export has no end line, so it was cut short;"
            " export again, or remove its header line to import what is there"
        )


def _check_header(values: dict[str, Any]) -> None:
    version = values.get("version")
    if values["format"] == HEADER["format"] and type(version) is int and version > 1:
        raise InvalidInputError("the export is in a newer version of the format; upgrade adk-memory-ext")
    if values != HEADER:
        raise InvalidInputError(f"it is not the header of an export; write {to_json(HEADER)}, or no header")


def _read_line(place: str, values: dict[str, Any], now: float) -> Line:
    kind = next((kind for kind in ("marker", "note") if isinstance(values.get(kind), dict)), None)
    if kind and "scope" in values:
        scope = _fields(values, {"scope": _string, kind: _object})["scope"]
        if not re.fullmatch("[0-9a-f]{32}", scope):
            raise InvalidInputError("scope is not 32 hex digits; leave it as it was exported")
        return Line(place, scope, None, _read_row(kind, values[kind]))
    item: Exported | Draft | Row
    if kind:
        given = _fields(values, _OWNER | {kind: _object}, "app_name", "user_id")
        item = _read_row(kind, given[kind])
    elif "row" in values:
        required = ("app_name", "user_id", "id", "text", "timestamp", "written_at", "order", "row")
        given = _fields(values, _OWNER | _EXPORTED, *required)
        item = _read_exported({name: value for name, value in given.items() if name not in _OWNER})
    else:
        filled = {name: value for name, value in values.items() if value != "" or name not in _BY_HAND}
        given = _fields(filled, _OWNER | _BY_HAND, "app_name", "user_id", "text")
        item = _read_draft(given, now)
    owner = Scope(given["app_name"], given["user_id"], given.get("shared", False))
    return Line(place, owner.key, owner, item)


def _fields(values: Mapping[str, Any], checks: Mapping[str, Check], *required: str) -> dict[str, Any]:
    for name in values:
        if name not in checks:
            cure = "remove it"
            if "text" in checks:
                cure = f"use {', '.join(_OWNER | _BY_HAND)}, and put anything else in custom_metadata"
            raise InvalidInputError(f"{field_label(name)} is unknown; {cure}")
    for name in required:
        if values.get(name) is None:
            raise InvalidInputError(f"{name} is missing; add it")
    return {name: checks[name](name, value) for name, value in values.items() if value is not None}


def _read_row(kind: str, values: dict[str, Any]) -> Row:
    if kind == "note":
        body = _fields(values, _NOTE, "key")
        return Row(body.pop("key"), State.NOTE, dump(body))
    body = _fields(values, _MARKER, "key", "time", "order")
    key, session, digest = body.pop("key"), body.pop("session", None), body.pop("digest", 0)
    return Row(key, State.GONE, dump(body), session, digest=digest)


def _read_exported(given: dict[str, Any]) -> Exported:
    row = _fields(given.pop("row"), _ROW, "digest")
    time, metadata = given.pop("timestamp"), checked_json(given.pop("custom_metadata", {}))
    memory = Memory(time=time, metadata=metadata, **given)
    is_earlier = "key" in row
    if memory.status == ("current" if is_earlier else "superseded") or (is_earlier and "family" not in row):
        raise InvalidInputError("status does not agree with row; leave both as they were exported")
    key, state = (row["key"], State.RETIRED) if is_earlier else (key_of(memory.id), State.CURRENT)
    return Exported(memory, Row(key, state, "", family=row.get("family"), digest=row["digest"]))


def _read_draft(given: dict[str, Any], now: float) -> Draft:
    for name in ("app_name", "user_id"):
        if given[name] != given[name].strip():
            raise InvalidInputError(
                f"{name} has spaces around it, which would make it another name; remove them"
            )
    metadata = given.get("custom_metadata", {})
    if metadata.get("expire_time") is not None:
        metadata["expire_time"] = read_time("expire_time", metadata["expire_time"])
    entry = MemoryEntry.model_construct(
        id=given.get("id"),
        content=types.Content(parts=[types.Part(text=given["text"])]),
        author=given.get("author"),
        timestamp=to_iso(given["timestamp"]) if "timestamp" in given else None,
        custom_metadata=metadata,
    )
    try:
        return draft_entries([entry], None, now=now)[0]
    except InvalidInputError as error:
        raise InvalidInputError(str(error).removeprefix("memories[0]: ")) from None

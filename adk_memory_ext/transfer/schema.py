"""Format 1: a model for each kind of line, which writes, checks and reads it. Every later release must read them."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, StrictBool

from ..backends.stores.base import Row, State
from ..ingest.metadata import checked_json
from ..ingest.text import clean
from ..ledger.codec import decode, dump, load
from ..model.digests import key_of
from ..model.errors import InvalidInputError
from ..model.filter import parse_namespace
from ..model.memory import Identity, Kind, Memory, Source, Status
from .fields import ExactTime, Fields, Long, Name, Text

HEADER = {"format": "adk-memory-ext", "version": 1}
END = {"end": True}

# Each breaks a line for some reader, or is acted on by a terminal, or cannot be encoded.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_Label = Annotated[str, AfterValidator(clean)]


class Exported(NamedTuple):
    """One version of a memory, with the key, state, family and digest of the row that held it."""

    memory: Memory
    place: Row


class _Format1(Fields):
    """Fields are written in the order of their declaration."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def write(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The JSON for those of `values` that are fields, and are not null, false or empty."""
        kept = {
            name: each
            for name, each in values.items()
            if each is not False and each not in (None, (), [], {})
        }
        line = cls.model_construct(**{name: kept[name] for name in cls.model_fields if name in kept})
        return line.model_dump(exclude_unset=True, warnings=False)

    def given(self) -> dict[str, Any]:
        """The fields that the line has, so that the defaults of what is made from them apply."""
        return {name: value for name, value in self if name in self.model_fields_set and value is not None}


class Owner(_Format1):
    app_name: Name
    user_id: Name
    shared: StrictBool = False


class _Evidence(_Format1):
    session_id: str | None = None
    id: str


class _Place(_Format1):
    key: Long | None = None
    family: Long | None = None
    digest: Long


class Version(_Format1):
    id: str
    text: Text
    timestamp: ExactTime
    author: _Label | None = None
    custom_metadata: Annotated[dict[str, Any], AfterValidator(checked_json)] | None = None
    role: _Label | None = None
    kind: Kind | None = None
    source: Source | None = None
    importance: int | None = Field(None, ge=1, le=5)
    type: Name | None = None
    categories: tuple[Name, ...] = ()
    namespace: Annotated[Name, AfterValidator(parse_namespace)] | None = None
    key: Name | None = None
    session_id: str | None = None
    invocation_id: str | None = None
    agent: _Label | None = None
    expires_at: ExactTime | None = None
    evidence: tuple[_Evidence, ...] = ()
    version: int | None = Field(None, ge=1, le=2**31)
    written_at: ExactTime
    status: Status | None = None
    reason: Name | None = None
    retired_at: ExactTime | None = None
    distilled: StrictBool = False
    identity: Identity | None = None
    order: Long
    row: _Place

    def exported(self) -> Exported:
        given, row = self.given(), self.row
        given["evidence"] = tuple((each.session_id, each.id) for each in self.evidence)
        del given["row"]
        memory = Memory(time=given.pop("timestamp"), metadata=given.pop("custom_metadata", {}), **given)
        is_earlier = row.key is not None
        if memory.status == ("current" if is_earlier else "superseded") or (
            is_earlier and row.family is None
        ):
            raise InvalidInputError("status does not agree with row; leave both as they were exported")
        key, state = (key_of(memory.id), State.CURRENT) if row.key is None else (row.key, State.RETIRED)
        return Exported(memory, Row(key, state, "", family=row.family, digest=row.digest))


class Marker(_Format1):
    key: Long
    time: ExactTime
    order: Long
    session: Long | None = None
    invocation: Long | None = None
    digest: Long | None = None
    expired: StrictBool = False


class Note(_Format1):
    key: Long
    erased_at: ExactTime | None = None
    rewinds: list[Long] | None = None
    rewound: list[Long] | None = None


def read_row(kind: str, values: dict[str, Any]) -> Row:
    """A "marker" or a "note"."""
    model, state = (Note, State.NOTE) if kind == "note" else (Marker, State.GONE)
    body = model.read(values).given()
    key, session, digest = body.pop("key"), body.pop("session", None), body.pop("digest", 0)
    return Row(key, state, dump(body), session, digest=digest)


def write_row(row: Row) -> dict[str, Any] | None:
    """None for a note that only concerns this database."""
    if row.state == State.NOTE:
        note = Note.write(load(row.body) | {"key": row.key})
        return {"note": note} if note.keys() - {"key"} else None
    if row.state == State.GONE:
        return {"marker": Marker.write(row._asdict() | {"digest": row.digest or None} | load(row.body))}
    memory = decode(row.body)
    evidence = tuple(
        _Evidence.model_construct(session_id=session, id=name) for session, name in memory.evidence
    )
    place = _Place.write(row._asdict() | {"key": row.key if row.state == State.RETIRED else None})
    renamed = {"timestamp": memory.time, "custom_metadata": memory.metadata, "evidence": evidence}
    return Version.write(vars(memory) | renamed) | {"row": place}


def to_json(values: object, default: Callable[[Any], object] | None = None) -> str:
    """One line of JSON that any reader or terminal takes as it is."""
    text = json.dumps(values, ensure_ascii=False, default=default)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

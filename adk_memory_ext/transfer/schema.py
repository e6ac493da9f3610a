"""The lines of format 1, with their fields in the order written. Every later release must read them."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, StrictBool

from ..ingest.metadata import checked_json
from ..ingest.text import clean
from ..model.filter import parse_namespace
from ..model.memory import Identity, Kind, Source, Status
from .fields import ExactTime, Fields, Long, Name, Text, Time

HEADER = {"format": "adk-memory-ext", "version": 1}
END = {"end": True}

_Label = Annotated[str, AfterValidator(clean)]


class _Format1(Fields):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def write(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The JSON for those of `values` that are fields, and are not null, false or empty."""
        kept = {
            name: value
            for name in cls.model_fields
            if (value := values.get(name)) is not None and value is not False and value not in ((), [], {})
        }
        return cls.model_construct(**kept).model_dump(exclude_unset=True, warnings=False)

    def given(self) -> dict[str, Any]:
        """The fields that the line has, so that the defaults of what is made from them apply."""
        return {name: value for name, value in self if name in self.model_fields_set and value is not None}


class Owner(_Format1):
    app_name: Name
    user_id: Name
    shared: StrictBool = False


class ByHand(_Format1):
    unknown_advice = (
        "use app_name, user_id, shared, id, text, timestamp, author, custom_metadata,"
        " and put anything else in custom_metadata"
    )

    id: Name | None = None
    text: Text
    timestamp: Time | None = None
    author: Name | None = None
    custom_metadata: dict[str, Any] = Field(default_factory=dict)


class Evidence(_Format1):
    session_id: str | None = None
    id: str


class Place(_Format1):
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
    evidence: tuple[Evidence, ...] = ()
    version: int | None = Field(None, ge=1, le=2**31)
    written_at: ExactTime
    status: Status | None = None
    reason: Name | None = None
    retired_at: ExactTime | None = None
    distilled: StrictBool = False
    identity: Identity | None = None
    order: Long
    row: Place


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

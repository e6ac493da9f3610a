"""A service's results as JSON, for the HTTP API, the inspector and the command line."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from google.adk.memory.memory_entry import MemoryEntry
from pydantic import AliasPath, BaseModel, BeforeValidator, Field, create_model

from ..ingest.text import spoken_text
from ..model.results import SearchHit
from ..model.trace import REASONS, Placing
from ..transfer.schema import to_json


class StoredMemory(BaseModel, from_attributes=True):
    id: str | None
    text: Annotated[str, BeforeValidator(spoken_text), Field(validation_alias="content")]
    role: Annotated[str | None, Field(validation_alias=AliasPath("content", "role"))]
    author: str | None
    timestamp: str | None
    custom_metadata: dict[str, Any]


def dump(value: object) -> bytes:
    """An id may hold a lone surrogate, which UTF-8 cannot carry, so what is not printable is escaped."""
    return to_json(value, plain).encode()


def plain(value: Any) -> Any:
    """What JSON has in place of a value of a type that it lacks."""
    match value:
        case MemoryEntry():
            return dict(StoredMemory.model_validate(value))
        case datetime():
            return value.isoformat()
        case Decimal():
            return f"{value:f}"  # As text, which JavaScript does not round.
    return dict(value) if isinstance(value, Mapping) else vars(value)


def described(kind: Any, description: str) -> Any:
    return Annotated[kind, Field(description=description)]


_BECAUSE = Annotated[str | None, BeforeValidator(REASONS.get), Field(validation_alias="reason")]
_BEYOND_THE_DATACLASS: dict[type, dict[str, Any]] = {
    SearchHit: {
        "score": described(float | None, "From 0 to 1, or null from a service that gives no scores.")
    },
    Placing: {"because": described(_BECAUSE, "The reason, as a sentence.")},
}


def reply(name: str, doc: str | None = None, /, **fields: Any) -> Any:
    """A route's `response_model`, from the types that the service returns."""
    forms: dict[str, Any] = {field: form_of(kind) for field, kind in fields.items()}
    return create_model(name, __doc__=doc, __config__={"from_attributes": True}, **forms)


@cache
def form_of(kind: Any) -> Any:
    """The same type, with a model for each dataclass in it and `StoredMemory` for each entry."""
    if kind is MemoryEntry:
        return StoredMemory
    if isinstance(kind, type) and is_dataclass(kind):
        # The name is that of a generated client's type, and shares a schema with the app's own.
        name = "Memory" + kind.__name__.removeprefix("Search")
        return reply(name, kind.__doc__, **get_type_hints(kind) | _BEYOND_THE_DATACLASS.get(kind, {}))
    if get_origin(kind) in (list, tuple):
        return GenericAlias(list, form_of(get_args(kind)[0]))
    return form_of(get_args(kind)[0]) | None if get_args(kind)[1:] == (type(None),) else kind

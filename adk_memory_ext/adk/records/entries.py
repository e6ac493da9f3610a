"""A record's value as a memory entry, and back."""

import string
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, TypeVar

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from pydantic import BaseModel, ValidationError

from ...ingest.drafts import checked_text
from ...ingest.metadata import VALUE_SCHEMA, checked_json
from ...model import limits
from ...model.errors import ConfigurationError, InvalidInputError
from ...model.times import parse_duration
from ...records.fields import Field, Json, to_decimal
from ...records.schema import dump_schema, fields_of_model
from ...service.base import is_extended
from ..failures import reported
from ..saving import outbox
from .owner import Owner

T = TypeVar("T", bound=BaseModel)

_SCHEMA_CHARS = 16_000  # Every record carries it.


@dataclass
class Entries(Generic[T]):
    """Has the options of a `RecordType`. Methods raise `InvalidInputError`, which never repeats the value."""

    name: str
    model: type[T]
    ttl: timedelta | str | None
    text: str | Callable[[T], str] | None
    raise_errors: bool

    def __post_init__(self) -> None:
        self._expiry = {} if self.ttl is None else {"ttl": outbox.ttl_text(parse_duration("ttl", self.ttl))}
        self._names = [*self.model.model_fields, *self.model.model_computed_fields]
        if isinstance(self.text, str):
            _check_format(self.text, self._names)
        elif self.text is not None and not callable(self.text):
            raise ConfigurationError("text is neither a format string nor a function; pass one of those")

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return fields_of_model(self.model)

    @cached_property
    def _schema(self) -> str:
        return dump_schema(self.fields)

    def entry(self, owner: Owner, memory_id: str, value: T) -> MemoryEntry:
        if unfit := [name for name, item in value if not _is_finite(item)]:
            raise InvalidInputError(
                f"{', '.join(unfit)} holds NaN, infinity or a number past 1e400; pass a finite number"
            )
        metadata = {"type": self.name, "value": self.dump(value), **owner.origin()}
        if is_extended(owner.conversation.invocation.memory_service) and len(self._schema) <= _SCHEMA_CHARS:
            metadata[VALUE_SCHEMA] = self._schema
        try:
            checked_json(metadata)
        except InvalidInputError:
            raise InvalidInputError(
                f"the {self.name} record is over {limits.METADATA_BYTES} bytes as JSON; store less in it"
            ) from None
        content = types.Content(role="model", parts=[types.Part(text=self._text_of(value))])
        return MemoryEntry(id=memory_id, content=content, custom_metadata=metadata | self._expiry)

    def dump(self, value: T) -> str:
        return value.model_dump_json(by_alias=True, round_trip=True)

    def parse(self, entry: MemoryEntry) -> T:
        data = entry.custom_metadata.get("value")
        if entry.custom_metadata.get("type") != self.name or not isinstance(data, str):
            raise InvalidInputError(f"the entry is not a {self.name} record; pass one that record() wrote")
        return self.validated(data, is_json=True)

    def own_id(self, field: str, value: object, given: Json) -> str | None:
        """A field as the model reads it, although the value may be only a part of a record."""
        try:
            found = getattr(self.validated(value), field)
        except InvalidInputError:
            found, part = given.get(field), self.model.model_construct()
            with suppress(ValidationError, AttributeError):  # A validator may look at missing fields.
                self.model.__pydantic_validator__.validate_assignment(part, field, found)
            found = vars(part).get(field, found)
        return None if found is None else str(found)

    def validated(self, value: Any, *, is_json: bool = False) -> T:
        validate = self.model.model_validate_json if is_json else self.model.model_validate
        try:
            return validate(value, by_name=True)
        except ValidationError as error:  # Its own message would repeat the value.
            wrong = {str(item["loc"][0]) for item in error.errors() if item["loc"]} & set(self._names)
        fields = f" in {', '.join(sorted(wrong))}" if wrong else ""
        raise InvalidInputError(f"the value does not fit {self.model.__name__}{fields}; pass one that does")

    def _text_of(self, value: T) -> str:
        # The event has happened by now, so a fault in its wording must not cost the record.
        with reported(f"make the text of a {self.name} record", raise_errors=self.raise_errors):
            if isinstance(self.text, str):
                fields = {name: getattr(value, name) for name in self._names}
                return checked_text("text", self.text.format_map(fields))
            if self.text:
                return checked_text("text", self.text(value))
        return f"{self.name}: {value.model_dump_json()}"


def _is_finite(value: object) -> bool:
    """Pydantic would write any other float as null."""
    if isinstance(value, BaseModel | Mapping):
        return all(map(_is_finite, dict(value).values()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_finite, value))
    return not isinstance(value, float | Decimal) or to_decimal(value) is not None


def _check_format(text: str, names: Sequence[str]) -> None:
    try:
        used = [field for _, field, _, _ in string.Formatter().parse(text) if field is not None]
    except ValueError:
        raise ConfigurationError("text has an unmatched brace; write a literal one twice") from None
    for field in used:
        if field.partition(".")[0].partition("[")[0] not in names:
            raise ConfigurationError(f"text uses {{{field}}}, which the model lacks; use {', '.join(names)}")

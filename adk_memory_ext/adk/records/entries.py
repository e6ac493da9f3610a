"""A record's value as a memory entry, and back."""

import string
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Generic, TypeVar

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from pydantic import BaseModel, ValidationError

from ...ingest.drafts import checked_text
from ...ingest.metadata import VALUE_SCHEMA, checked_json
from ...model import limits
from ...model.errors import ConfigurationError, InvalidInputError
from ...records.fields import Field, Json, to_decimal
from ...records.schema import dump_schema, fields_of_model
from ..failures import reported
from ..saving import outbox

T = TypeVar("T", bound=BaseModel)

_SCHEMA_CHARS = 16_000  # Every record carries it.


class Entries(Generic[T]):
    """Methods raise `InvalidInputError`, which never repeats the value."""

    def __init__(
        self,
        name: str,
        model: type[T],
        ttl: float | None,
        text: str | Callable[[T], str] | None,
        raise_errors: bool,
    ) -> None:
        if isinstance(text, str):
            _check_format(text, model)
        elif text is not None and not callable(text):
            raise ConfigurationError("text is neither a format string nor a function; pass one of those")
        self.name, self.model, self.raise_errors = name, model, raise_errors
        self._expiry = {} if ttl is None else {"ttl": outbox.ttl_text(ttl)}
        self._text = text

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        self.model.model_rebuild(raise_errors=False)  # It may name a model that was defined after it.
        return fields_of_model(self.model)

    @cached_property
    def _schema(self) -> dict[str, str]:
        schema = dump_schema(self.fields)
        return {VALUE_SCHEMA: schema} if len(schema) <= _SCHEMA_CHARS else {}

    def entry(
        self, memory_id: str, value: T, origin: Mapping[str, str], *, with_schema: bool = True
    ) -> MemoryEntry:
        if unfit := [name for name, item in value if not _is_finite(item)]:
            raise InvalidInputError(
                f"{', '.join(unfit)} holds NaN, infinity or a number past 1e400; pass a finite number"
            )
        metadata = {"type": self.name, "value": self.dump(value), **origin}
        metadata |= self._schema if with_schema else {}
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
        return self.load(data)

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

    def load(self, data: str) -> T:
        try:
            return self.model.model_validate_json(data, by_name=True)
        except ValidationError as error:
            raise self._invalid(error) from None

    def validated(self, value: object) -> T:
        try:
            return self.model.model_validate(value, by_name=True)
        except ValidationError as error:
            raise self._invalid(error) from None

    def _invalid(self, error: ValidationError) -> InvalidInputError:
        """Pydantic's own message would repeat the value."""
        wrong = {str(item["loc"][0]) for item in error.errors() if item["loc"]} & set(self.model.model_fields)
        fields = f" in {', '.join(sorted(wrong))}" if wrong else ""
        return InvalidInputError(f"the value does not fit {self.model.__name__}{fields}; pass one that does")

    def _text_of(self, value: T) -> str:
        # The event has happened by now, so a fault in its wording must not cost the record.
        with reported(f"make the text of a {self.name} record", raise_errors=self.raise_errors):
            if isinstance(self._text, str):
                fields = {name: getattr(value, name) for name in _field_names(self.model)}
                return checked_text("text", self._text.format_map(fields))
            if self._text:
                return checked_text("text", self._text(value))
        return f"{self.name}: {value.model_dump_json()}"


def _is_finite(value: object) -> bool:
    """Pydantic would write any other float as null."""
    if isinstance(value, BaseModel | Mapping):
        return all(map(_is_finite, dict(value).values()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_finite, value))
    return not isinstance(value, float | Decimal) or to_decimal(value) is not None


def _field_names(model: type[BaseModel]) -> list[str]:
    return [*model.model_fields, *model.model_computed_fields]


def _check_format(text: str, model: type[BaseModel]) -> None:
    try:
        used = [field for _, field, _, _ in string.Formatter().parse(text) if field is not None]
    except ValueError:
        raise ConfigurationError("text has an unmatched brace; write a literal one twice") from None
    for field in used:
        if field.partition(".")[0].partition("[")[0] not in _field_names(model):
            raise ConfigurationError(
                f"text uses {{{field}}}, which {model.__name__} lacks; use {', '.join(_field_names(model))}"
            )

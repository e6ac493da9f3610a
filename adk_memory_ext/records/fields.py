"""The fields of a record that a query can use, and how their values compare."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from decimal import Decimal, InvalidOperation
from enum import Enum
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ..model.errors import InvalidInputError
from ..model.times import parse_moment

FieldKind = Literal["text", "number", "boolean", "time"]
Json = dict[str, Any]

_LARGEST_EXPONENT = 400  # Past that of any float. A larger one would make a sum of that many digits.
_KINDS: dict[FieldKind, type | UnionType] = {
    "boolean": bool,
    "number": int | float | Decimal,
    "time": date,
    "text": str | UUID | time,
}


@dataclass(frozen=True)
class Field:
    """A scalar field.

    Attributes:
        alias: Its key in the stored JSON, if that is not its name.
        default: What a record that was stored without it has.
        choices: All the values that it can have, if they are listed.
        required: A record without it is unreadable.
    """

    name: str
    kind: FieldKind
    alias: str | None = None
    default: object = None
    choices: tuple[object, ...] = ()
    required: bool = False
    description: str | None = None

    def reader(self) -> Callable[[Json], object]:
        """Takes the field from a record's value."""
        name, alias, default = self.name, self.alias, self.default
        if alias:
            return lambda value: value.get(alias, value.get(name, default))
        return lambda value: value.get(name, default)

    def comparable(self, value: object, zone: tzinfo) -> Any:
        """A value in the form in which it is matched and sorted, or None if it is not of the field's kind."""
        if self.kind == "text":
            return None if value is None else _folded(value if type(value) is str else str(value))
        if self.kind == "number":
            return to_decimal(value)
        if self.kind == "boolean":
            return {"true": True, "false": False}.get(str(value).lower())
        return _moment(value, zone) if isinstance(value, str) else None


def to_decimal(value: object) -> Decimal | None:
    """A number as it is written, so that 0.1 is a tenth. Anything but a finite number gives None."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < _LARGEST_EXPONENT else None


def _folded(text: str) -> str:
    return text.strip().lower() if text.isascii() else unicodedata.normalize("NFKC", text).strip().casefold()


def _moment(text: str, zone: tzinfo) -> float | None:
    with suppress(
        ValueError, OverflowError
    ):  # The form that pydantic writes, which is much the quickest to read.
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    with suppress(InvalidInputError):
        return parse_moment("time", text, zone)
    return None


def fields_of_model(model: type[BaseModel]) -> list[Field]:
    """The scalar fields that a model stores."""
    fields = (_field(name, info) for name, info in model.model_fields.items() if not info.exclude)
    return [field for field in fields if field]


def _field(name: str, info: FieldInfo) -> Field | None:
    options = [option for option in _options(info.annotation) if option not in (None, NoneType)]
    kinds = {_kind(option if isinstance(option, type) else type(option)) for option in options}
    if not kinds or None in kinds:
        return None
    is_listed = not any(isinstance(option, type) for option in options)
    has_default = not info.is_required() and info.default_factory is None
    return Field(
        name,
        (kinds.pop() if len(kinds) == 1 else None) or "text",
        alias=info.serialization_alias,
        default=to_jsonable_python(info.default, serialize_unknown=True) if has_default else None,
        choices=tuple(options) if is_listed else (),
        required=info.is_required(),
        description=info.description,
    )


def _options(annotation: Any) -> Iterator[object]:
    """The classes and the literal values that an annotation allows."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType, Literal):
        for each in get_args(annotation):
            yield from _options(each)
    elif origin is Annotated:
        yield from _options(get_args(annotation)[0])
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from (member.value for member in annotation)
    elif isinstance(annotation, Enum):
        yield annotation.value
    elif wrapped := getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None):
        yield from _options(wrapped)  # A `NewType`, or an alias made by `type`.
    else:
        yield annotation


def _kind(cls: type) -> FieldKind | None:
    if cls.__module__.startswith("pydantic."):  # Such as `AwareDatetime`, `EmailStr` and `HttpUrl`.
        if "Date" in cls.__name__:
            return "time"
        return "text" if cls.__name__.endswith(("EmailStr", "Url")) else None
    return next((kind for kind, base in _KINDS.items() if issubclass(cls, base)), None)


def fields_of_value(value: Mapping[str, object]) -> Iterator[Field]:
    """The scalar fields that one stored value shows, for a caller who has no model.

    Pydantic writes a `Decimal` as a string, so one that is a number with a point is taken for a number.
    """
    for name, item in value.items():
        is_decimal = isinstance(item, str) and "." in item and to_decimal(item) is not None
        cls: type = Decimal if is_decimal else type(item)
        if field := _field_of_class(name, cls):
            yield field


@lru_cache(maxsize=1_000)  # It is asked for each field of each record.
def _field_of_class(name: str, cls: type) -> Field | None:
    kind = _kind(cls)
    return Field(name, kind) if kind else None

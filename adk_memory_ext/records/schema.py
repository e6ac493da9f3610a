"""A record type's fields: from its model, as they are stored with each record, and as a test of a value.

Queries know only the fields, so a reader who has the stored ones answers as the owner of the model does.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, Flag
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, PlainValidator, RootModel, SkipValidation, WrapValidator
from pydantic.fields import FieldInfo
from pydantic_core import SchemaError, SchemaValidator, ValidationError, core_schema, to_jsonable_python

from ..ingest.metadata import VALUE_SCHEMA
from ..model.errors import InvalidInputError
from .fields import KINDS, Field, to_decimal

# A subclass comes before its base.
_CLASSES = (bool, int, float, Decimal, datetime, date, time, str, UUID, dict, list)
_CONVERTERS: tuple[object, ...] = (BeforeValidator, PlainValidator, WrapValidator, SkipValidation)
_WIDEST = {"number": "decimal", "time": "datetime", "text": "scalar"}
_BOUNDS = ("gt", "ge", "lt", "le")
_LIMITS = {
    "number": (*_BOUNDS, "max_digits", "decimal_places"),
    "str": ("min_length", "max_length", "pattern"),
}
_PLAIN = vars(Field(name="", type=""))


def fields_of_model(model: type[BaseModel], outer: tuple[type, ...] = ()) -> tuple[Field, ...]:
    """The fields that a model stores. `outer` has the models that it is inside.

    They are read from its annotations, as a validator may hide a field's type from Pydantic's own schema.
    """
    model.model_rebuild(raise_errors=False)  # It may name a model that was defined after it.
    own = model.__pydantic_decorators__
    early = (each.info for each in own.field_validators.values() if each.info.mode != "after")
    converted = {name for each in early for name in each.fields}
    converted |= {"*" for each in own.model_validators.values() if each.info.mode != "after"}
    return tuple(
        _field(name, info, (*outer, model), converted=bool(converted & {name, "*"}))
        for name, info in model.model_fields.items()
        if not info.exclude
    )


def _field(name: str, info: FieldInfo, outer: tuple[type, ...], *, converted: bool) -> Field:
    notes = list(info.metadata)
    every = list(_options(info.annotation, notes))
    options = [option for option in every if option not in (None, NoneType)]
    type_name = _common_type({_type_name(each if isinstance(each, type) else type(each)) for each in options})
    is_listed = type_name in KINDS and not any(isinstance(each, type) for each in options)
    has_default = not info.is_required() and info.default_factory is None
    limits = {
        limit: to_jsonable_python(value)
        for note in (notes if len(options) == 1 else ())
        for limit in _LIMITS.get(KINDS.get(type_name, ""), _LIMITS.get(type_name, ()))
        if isinstance(value := getattr(note, limit, None), int | float | Decimal | str)
    }
    field = Field(
        name,
        type_name,
        alias=info.serialization_alias,
        default=to_jsonable_python(info.default, serialize_unknown=True) if has_default else None,
        choices=tuple(to_jsonable_python(options)) if is_listed else (),
        required=info.is_required(),
        nullable=len(options) < len(every),
        limits=limits,
        converted=converted or any(each in _CONVERTERS or type(each) in _CONVERTERS for each in notes),
        description=info.description,
    )
    inner: Any = options[0] if len(options) == 1 else None
    is_model = isinstance(inner, type) and issubclass(inner, BaseModel) and not issubclass(inner, RootModel)
    is_text = any(type(each).__name__ == "Json" for each in notes)  # Such a model is stored as a string.
    if is_model and inner not in outer and not is_text:
        has_own_form = field.converted or bool(inner.__pydantic_decorators__.model_serializers)
        return replace(field, type="dict", fields=fields_of_model(inner, outer), converted=has_own_form)
    return field


def _options(annotation: Any, notes: list[object]) -> Iterator[object]:
    """The classes and the literal values that an annotation allows. What is annotated goes into `notes`."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType, Literal):
        for each in get_args(annotation):
            yield from _options(each, notes)
    elif origin is Annotated:
        for note in annotation.__metadata__:
            notes += note.metadata if isinstance(note, FieldInfo) else [note]
        yield from _options(get_args(annotation)[0], notes)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        # Flags combine into values that no member has.
        yield from [int] if issubclass(annotation, Flag) else (member.value for member in annotation)
    elif wrapped := getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None):
        yield from _options(wrapped, notes)  # A `NewType`, or an alias made by `type`.
    else:
        yield annotation.value if isinstance(annotation, Enum) else origin or annotation


def _type_name(cls: type) -> str:
    if cls.__module__.startswith("pydantic."):  # Such as `AwareDatetime`, `EmailStr` and `HttpUrl`.
        if "Date" in cls.__name__:
            return "datetime"
        if cls.__name__.endswith(("EmailStr", "Url", "Dsn")):
            return "str"
    return next((base.__name__.lower() for base in _CLASSES if issubclass(cls, base)), "any")


def _common_type(names: set[str]) -> str:
    """Scalars of several kinds compare as text."""
    if len(names) == 1:
        return min(names)
    if not names or names - KINDS.keys():
        return "any"
    kinds = {KINDS[name] for name in names}
    return _WIDEST[kinds.pop() if len(kinds) == 1 else "text"]


def types_in(value: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """A guess at the type of each scalar of a value that was stored with no schema.

    Pydantic writes a `Decimal` as a string, so one that is a number with a point is taken for a number.
    """
    for name, item in value.items():
        if isinstance(item, str):
            yield name, "decimal" if "." in item and to_decimal(item) is not None else "scalar"
        elif isinstance(item, int | float):
            yield name, "bool" if isinstance(item, bool) else "decimal"


def dump_schema(fields: Sequence[Field]) -> str:
    """JSON text, by field: just the type of a plain required one, or else the attributes that are set."""
    return json.dumps(_brief(fields), ensure_ascii=False, separators=(",", ":"))


def _brief(fields: Sequence[Field]) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for field in fields:
        values = vars(replace(field, name="", description=None)) | {"fields": _brief(field.fields) or ()}
        given = {name: value for name, value in values.items() if value != _PLAIN[name]}
        schema[field.name] = field.type if given.keys() == {"type", "required"} else given
    return schema


def load_schema(text: object) -> tuple[Field, ...] | None:
    """The fields that `dump_schema` wrote, or None if this is anything else."""
    try:
        fields = _fields_in(json.loads(text))  # type: ignore[arg-type]
        validator_of(fields)
    except (ArithmeticError, AttributeError, RecursionError, SchemaError, TypeError, ValueError):
        return None
    return fields


def _fields_in(schema: dict[str, Any]) -> tuple[Field, ...]:
    fields = []
    for name, brief in schema.items():
        given: Any = {"type": brief, "required": True} if isinstance(brief, str) else brief
        nested = {"choices": tuple(given.get("choices", ())), "fields": _fields_in(given.get("fields", {}))}
        fields.append(Field(name, **given | nested, parent=None))
    return tuple(fields)


def check_value(metadata: Mapping[str, Any], earlier: str | None = None) -> None:
    """Raises `InvalidInputError` if a record's `value` does not fit the schema that is beside it.

    With no schema, what was a number or a boolean in the `earlier` value must stay one.
    """
    fields = load_schema(metadata.get(VALUE_SCHEMA))
    if not fields and earlier:
        with suppress(RecursionError, ValueError):
            fields = tuple(Field(*each) for each in types_in(json.loads(earlier)))
    if not fields:
        return
    try:
        validator_of(fields).validate_python(json.loads(metadata["value"]))
    except ValidationError as error:  # Its own message would repeat the value.
        faults = [f"{'.'.join(map(str, each['loc'])) or 'value'}: {each['msg']}" for each in error.errors()]
        raise InvalidInputError(
            f"the value does not fit the record's type ({'; '.join(faults)}); correct it"
        ) from None
    except (LookupError, RecursionError, TypeError, ValueError):
        raise InvalidInputError(
            "value is not JSON text; pass the record's fields as a JSON object, in a string"
        ) from None


def validator_of(fields: Sequence[Field]) -> SchemaValidator:
    """Tells whether a stored value fits the fields. The model's own validators are not known to it."""
    return SchemaValidator(_value_schema(Field("", "dict", required=True, fields=tuple(fields))))


def _value_schema(field: Field) -> Any:
    schema: Any = {**field.limits, "type": "any" if field.type == "scalar" else field.type}
    if field.type not in (*KINDS, "list", "dict", "any"):
        raise ValueError("the type is unknown")
    if field.converted:  # Its stored form may be anything, but what is added up must be a number.
        return core_schema.nullable_schema({"type": "decimal" if field.kind == "number" else "any"})
    if field.choices:
        schema = core_schema.literal_schema(list(field.choices))
    elif field.fields:
        schema = core_schema.typed_dict_schema({each.name: _member(each) for each in field.fields})
    elif field.kind == "number":  # As a decimal, a boolean, NaN and infinity are all refused.
        schema |= {name: Decimal(str(schema[name])) for name in _BOUNDS if name in schema}
        schema |= {"type": "decimal"} | ({"decimal_places": 0} if field.type == "int" else {})
    elif "pattern" in schema:
        try:  # Rust's patterns take linear time, whoever wrote them. One that it cannot compile is not checked.
            SchemaValidator(schema)
        except SchemaError:
            del schema["pattern"]
    # A default need not fit its own annotation, and None is the usual one that does not.
    is_nullable = field.nullable or (not field.required and field.default is None)
    return core_schema.nullable_schema(schema) if is_nullable else schema


def _member(field: Field) -> core_schema.TypedDictField:
    names: Any = [[field.alias or field.name], [field.name]]
    return core_schema.typed_dict_field(_value_schema(field), required=field.required, validation_alias=names)

"""A record type's fields: from its model, as they are stored with each record, and as a test of a value.

Queries know only the fields, so a reader who has the stored ones answers as the owner of the model does.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaError, SchemaValidator, ValidationError, core_schema, to_jsonable_python

from ..ingest.metadata import VALUE_SCHEMA
from ..model.errors import InvalidInputError
from .fields import KINDS, Field, Json, to_decimal

_TYPES = (*KINDS, "list", "dict", "any")
_WIDEST = {"number": "decimal", "time": "datetime", "text": "scalar"}
_BOUNDS = ("gt", "ge", "lt", "le")
_LIMITS = (*_BOUNDS, "max_digits", "decimal_places", "min_length", "max_length", "pattern")
_PLAIN = vars(Field(name="", type=""))


def fields_of_model(model: type[BaseModel]) -> tuple[Field, ...]:
    """The fields that a model stores."""
    model.model_rebuild(raise_errors=False)  # It may name a model that was defined after it.
    whole = _described(dict(model.__pydantic_core_schema__), {})
    return tuple(replace(each, converted=each.converted or whole.converted) for each in whole.fields)


def _described(schema: Json, named: Mapping[str, Json]) -> Field:
    """A field with no name, from Pydantic's core schema. `named` has the definitions that it is not yet inside."""
    match schema:
        case {"type": "definitions", "schema": inner, "definitions": definitions}:
            return _described(inner, {each["ref"]: each for each in definitions})
        case {"type": "definition-ref", "schema_ref": name} if name in named:
            return _described(named[name], {key: named[key] for key in named.keys() - {name}})
        case {"type": "model", "schema": inner, "cls": model} if not schema.get("root_model"):
            field = _described(inner, named)
            fields = [
                replace(each, description=model.model_fields[each.name].description) for each in field.fields
            ]
            return replace(
                field, fields=tuple(fields), converted=field.converted or "serialization" in schema
            )
        case {"type": "model-fields", "fields": members}:
            fields = [
                replace(_described(each, named), name=name, alias=each.get("serialization_alias"))
                for name, each in members.items()
                if not each.get("serialization_exclude")
            ]
            return Field("", "dict", fields=tuple(fields))
        case {"type": "model-field", "schema": inner}:
            return replace(_described(inner, named), required=inner["type"] != "default")
        case {"type": "default", "schema": inner}:
            default = to_jsonable_python(schema.get("default"), serialize_unknown=True)
            return replace(_described(inner, named), default=default)
        case {"type": "nullable", "schema": inner}:
            return replace(_described(inner, named), nullable=True)
        case {"type": "function-after" | "json", "schema": inner} | {"type": "chain", "steps": [inner, *_]}:
            return _described(inner, named)
        case {"type": "function-before" | "function-wrap", "schema": inner} | {
            "type": "function-plain",
            "serialization": {"schema": inner},
        }:
            return replace(_described(inner, named), converted=True)
        case {"type": "literal", "expected": values} | {"type": "enum", "members": values}:
            return _union([_literal(each) for each in to_jsonable_python(values, serialize_unknown=True)])
        case {"type": "union", "choices": choices}:
            return _union(
                [_described(each[0] if isinstance(each, tuple) else each, named) for each in choices]
            )
    name = "str" if schema["type"].endswith("url") else schema["type"]
    limits = {key: schema[key] for key in _LIMITS if isinstance(schema.get(key), int | float | Decimal | str)}
    is_limited = name == "str" or KINDS.get(name) == "number"
    return Field(
        "", name if name in _TYPES else "any", limits=to_jsonable_python(limits) if is_limited else {}
    )


def _literal(value: object) -> Field:
    return (
        Field("", "", nullable=True) if value is None else Field("", type(value).__name__, choices=(value,))
    )


def _union(options: Sequence[Field]) -> Field:
    """Scalars of several kinds compare as text."""
    typed = [each for each in options if each.type]
    names, kinds = {each.type for each in typed}, {each.kind for each in typed}
    if not typed or "" in kinds:
        return Field("", "any")
    return Field(
        "",
        names.pop() if len(names) == 1 else _WIDEST[kinds.pop() if len(kinds) == 1 else "text"],
        choices=sum((each.choices for each in typed), ()) if all(each.choices for each in typed) else (),
        nullable=any(each.nullable for each in options),
        converted=any(each.converted for each in options),
    )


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
    if field.type not in _TYPES:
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

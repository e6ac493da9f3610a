"""Checks the objects of a file with pydantic. No error repeats a value."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from ..ingest.drafts import checked_text
from ..model.errors import InvalidInputError
from ..model.scope import check_name
from ..model.times import parse_moment, to_iso

SHAPES = (
    'import reads its own exports, objects with a "text", mem0\'s memories (objects with a "memory", also under'
    ' "results"), and the chats that ChatGPT, Claude and Open WebUI export'
)
ROLES = {"user": "user", "human": "user", "assistant": "model"}

_PROBLEMS = {
    "missing": "is missing; add it",
    "string_type": "is not a string; put it in quotes",
    "bool_type": "is not true or false; write one, without quotes",
    **dict.fromkeys(("list_type", "tuple_type"), "is not a list; write one, in [ ]"),
    **dict.fromkeys(("dict_type", "model_type"), "is not a JSON object; write one, in { }"),
}


class Fields(BaseModel):
    """An object in a file. Those of other tools may have more fields than are declared, and ours may not."""

    model_config = ConfigDict(hide_input_in_errors=True, defer_build=True)
    unknown_advice: ClassVar[str] = "remove it"

    @classmethod
    def read(cls, values: dict[str, Any], zone: tzinfo = UTC) -> Self:
        """Takes null for absent, and a time with no zone for one in `zone`. Raises `InvalidInputError`."""
        try:
            return cls.model_validate(
                {name: each for name, each in values.items() if each is not None}, context=zone
            )
        except ValidationError as invalid:
            # A misspelt field is both unknown and missing, and the first says more.
            error = min(invalid.errors(), key=lambda each: each["type"] != "extra_forbidden")
        name = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "")
        if error["type"] == "value_error":
            raise InvalidInputError(str(error["ctx"]["error"]))
        if error["type"] == "extra_forbidden":
            raise InvalidInputError(f"{field_label(name)} is unknown; {cls.unknown_advice}")
        problem = _PROBLEMS.get(error["type"], f"is wrong; {error['msg'].replace('Input', 'it')}")
        raise InvalidInputError(f"{name if _is_plain(name) else 'a field'} {problem}")


def field_label(name: str) -> str:
    return f'the field "{name}"' if _is_plain(name) else "a field"


def _is_plain(name: str) -> bool:
    """Any other name could be someone's text."""
    return len(name) <= 40 and name.isascii() and name.replace("-", "_").isidentifier()


def checked_by(check: Callable[[str, Any], Any]) -> PlainValidator:
    """Has pydantic call one of the package's checks, which take the field's name first."""
    return PlainValidator(lambda value, info: check(info.field_name or "", value))


def write_time(seconds: float) -> str:
    """ISO 8601 with every digit, as ADK stamps events more finely than a `datetime` can hold."""
    whole = math.floor(seconds)
    fraction = f"{Decimal(repr(seconds)) - whole:f}".strip("0").removesuffix(".")
    return to_iso(whole).replace("+00:00", f"{fraction}Z")


def read_time(field: str, value: object, zone: tzinfo = UTC, *, day_end: bool = False) -> float:
    """In a file, a short number is more likely a year or a spreadsheet's day than a time in 1970, as text is."""
    is_short = isinstance(value, int | float) and 1_000 <= value < 10**8
    return parse_moment(field, str(value) if is_short else value, zone, day_end=day_end)


def read_exact_time(field: str, value: object) -> float:
    """Undoes `write_time`, and reads any other spelling as people mean it."""
    if isinstance(value, str) and (match := re.fullmatch(r"([-0-9]{10}T[:0-9]{8})(\.[0-9]{1,400})?Z", value)):
        return float(int(parse_moment(field, match[1])) + Decimal(match[2] or 0))
    return read_time(field, value)


def _name(field: str, value: object) -> str:
    # A tool that reads JSON into a table may write the id 3 back as 3.0.
    is_whole = type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53)
    return check_name(field, str(value).removesuffix(".0") if is_whole else value)


def _text(field: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidInputError(f"{field} {_PROBLEMS['string_type']}")
    return checked_text(field, value)


def _long(field: str, value: object) -> int:
    with suppress(ValueError):
        if isinstance(value, str) and -(2**63) <= int(value) < 2**63:
            return int(value)
    raise InvalidInputError(f"{field} is not a 64-bit integer in a string; leave it as it was exported")


Name = Annotated[str, checked_by(_name)]
Text = Annotated[str, checked_by(_text)]
Time = Annotated[
    float, PlainValidator(lambda value, info: read_time(info.field_name or "", value, info.context))
]
ExactTime = Annotated[float, checked_by(read_exact_time), PlainSerializer(write_time)]
Long = Annotated[int, checked_by(_long), PlainSerializer(str)]

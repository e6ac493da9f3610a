"""The fields of a record that a query can use, and how their values compare."""

import dataclasses
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

from pydantic.alias_generators import to_snake

from ..model.errors import InvalidInputError
from ..model.times import parse_moment

FieldKind = Literal["text", "number", "boolean", "time"]
Json = dict[str, Any]

_UNIT_NAMES = ("currency_", "ccy_", "unit_", "units_", "uom_", "unit_of_measure_", "unit_of_measurement_")
_DEPARTMENTS = ("business_", "org_", "organization_", "organizational_")  # Their units measure nothing.
_LARGEST_EXPONENT = 400  # Past that of any float. A larger one would make a sum of that many digits.
KINDS: dict[str, FieldKind] = {
    "bool": "boolean",
    **dict.fromkeys(("int", "float", "decimal"), "number"),
    **dict.fromkeys(("date", "datetime"), "time"),
    **dict.fromkeys(("str", "uuid", "time", "scalar"), "text"),
}
"""How the values of each type compare. Those of the types "list", "dict" and "any" cannot be queried."""


@dataclass(frozen=True)
class Field:
    """One field of a record. The names of these attributes are stored, in schemas.

    Attributes:
        alias: Its key in the stored JSON, if that is not its name.
        default: What a record that was stored without it has.
        choices: All the values that it can have, if they are listed.
        required: A record without it is unreadable.
        limits: Pydantic's constraints on it, such as `ge`.
        converted: The model converts what is stored before it checks the type.
        fields: Those of a nested model.
        parent: The nested model that `scalars` found it in.
    """

    name: str
    type: str
    alias: str | None = None
    default: object = None
    choices: tuple[object, ...] = ()
    required: bool = False
    nullable: bool = False
    limits: Mapping[str, object] = dataclasses.field(default_factory=dict)
    converted: bool = False
    fields: tuple["Field", ...] = ()
    description: str | None = None
    parent: "Field | None" = None

    @property
    def kind(self) -> FieldKind | Literal[""]:
        return KINDS.get(self.type, "")

    def reader(self) -> Callable[[Json], object]:
        """Takes the field from a record's value."""
        name, alias, default = self.name, self.alias, self.default
        if self.parent:
            read_parent = self.parent.reader()
            read = replace(self, name=name.removeprefix(f"{self.parent.name}."), parent=None).reader()
            return lambda value: read(inner) if isinstance(inner := read_parent(value), dict) else None
        if alias:
            return lambda value: value.get(alias, value.get(name, default))
        return lambda value: value.get(name, default)

    def comparable(self, value: object, zone: tzinfo) -> Any:
        """A value in the form in which it is matched and sorted, or None if it is not of the field's kind."""
        kind = KINDS[self.type]
        if kind == "text":
            return None if value is None else _folded(value if type(value) is str else str(value))
        if kind == "number":
            return to_decimal(value)
        if kind == "boolean":
            return {"true": True, "false": False}.get(str(value).lower())
        return _moment(value, zone) if isinstance(value, str) else None


def scalars(fields: Sequence[Field], parent: Field | None = None) -> Iterator[Field]:
    """The fields that a query can use. One of a nested model is named by its path, as in "shop.town"."""
    for field in fields:
        placed = replace(field, name=f"{parent.name}.{field.name}", parent=parent) if parent else field
        yield from [placed] if placed.kind else scalars(placed.fields, placed)


def units_of(number: Field, fields: Sequence[Field]) -> list[Field]:
    """The scalars that say what a number is counted in: its own, such as `fee_currency`, or else the nearest."""
    numbers = [_stem(each.name) for each in fields if each.kind == "number"]
    found: dict[int, list[Field]] = {}
    for field in fields:
        name = _stem(field.name).removesuffix("code_")
        ending = next((each for each in _UNIT_NAMES if f"_{name}".endswith(f"_{each}")), "")
        owner = name.removesuffix(ending)
        is_code = field.type == "int" and is_currency(field) and owner == "" and field != number
        if not ending or not (field.kind == "text" or is_code) or owner in _DEPARTMENTS:
            continue
        if not any(each.startswith(owner) for each in numbers if each != _stem(field.name)):
            owner = ""  # It names no number, as `billing_currency` does not, so it is for all.
        if _stem(number.name).startswith(owner):
            found.setdefault(len(owner), []).append(field)
    return found[max(found)] if found else []


def is_currency(field: Field) -> bool:
    """Its case tells nothing, while that of a unit does: MW is not mW."""
    return _stem(field.name).removesuffix("code_").endswith(("currency_", "ccy_"))


def _stem(name: str) -> str:
    return to_snake(name).replace(".", "_") + "_"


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
    with suppress(ValueError, OverflowError):  # What pydantic writes is much the quickest to read.
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    with suppress(InvalidInputError):
        return parse_moment("time", text, zone)
    return None

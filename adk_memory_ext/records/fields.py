"""The fields of a record that a query can use, and how their values compare."""

import dataclasses
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic.alias_generators import to_snake

from ..model.errors import InvalidInputError
from ..model.times import parse_moment

Json = dict[str, Any]

_CURRENCIES = ("currency_", "ccy_")
_UNITS = (*_CURRENCIES, "unit_", "units_", "uom_", "unit_of_measure_", "unit_of_measurement_")
_DEPARTMENTS = ("business_", "org_", "organization_", "organizational_")  # Their units measure nothing.
_LARGEST_EXPONENT = 400  # Past that of any float. A larger one would make a sum of that many digits.
KINDS = {
    "bool": "boolean",
    **dict.fromkeys(("int", "float", "decimal"), "number"),
    **dict.fromkeys(("date", "datetime"), "time"),
    **dict.fromkeys(("str", "uuid", "time", "scalar"), "text"),
}
"""How the values of each type compare. Those of the types "list", "dict" and "any" cannot be queried."""


@dataclass(frozen=True)
class Field:
    """One field of a record. The names of these attributes are stored, in schemas."""

    name: str
    type: str
    alias: str | None = None  # Its key in the stored JSON, if that is not its name.
    default: object = None  # What a record that was stored without it has.
    choices: tuple[object, ...] = ()  # All the values that it can have, if they are listed.
    required: bool = False  # A record without it is unreadable.
    nullable: bool = False
    limits: Mapping[str, object] = dataclasses.field(default_factory=dict)  # Such as Pydantic's `ge`.
    converted: bool = False  # The model converts what is stored before it checks the type.
    fields: tuple["Field", ...] = ()  # Those of a nested model.
    description: str | None = None
    parent: "Field | None" = None  # The nested model that `scalars` found it in.

    @property
    def kind(self) -> str:
        return KINDS.get(self.type, "")

    def read(self, value: Any) -> Any:
        """Takes the field from a record's value."""
        name = self.name
        if self.parent:
            if not isinstance(value := self.parent.read(value), dict):
                return None
            name = name.rpartition(".")[2]
        return value.get(self.alias, value.get(name, self.default))

    def comparable(self, value: object, zone: tzinfo) -> Any:
        """A value in the form in which it is matched and sorted, or None if it is not of the field's kind."""
        match KINDS[self.type]:
            case "text" if value is not None:
                return unicodedata.normalize("NFKC", str(value)).strip().casefold()
            case "number":
                return to_decimal(value)
            case "boolean":
                return {"true": True, "false": False}.get(str(value).lower())
            case "time" if isinstance(value, str):
                # What Pydantic writes is much the quickest to read.
                with suppress(ValueError, OverflowError):
                    moment = datetime.fromisoformat(value)
                    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
                with suppress(InvalidInputError):
                    return parse_moment("time", value, zone)
        return None


def scalars(fields: Sequence[Field], parent: Field | None = None) -> Iterator[Field]:
    """The fields that a query can use. One of a nested model is named by its path, as in "shop.town"."""
    for field in fields:
        placed = replace(field, name=f"{parent.name}.{field.name}", parent=parent) if parent else field
        yield from [placed] if placed.kind else scalars(placed.fields, placed)


def units_of(number: Field, fields: Sequence[Field]) -> list[Field]:
    """The scalars that say what a number is counted in: its own, such as `fee_currency`, or else the nearest."""
    found: dict[int, list[Field]] = {}
    for field in fields:
        name = _stem(field).removesuffix("code_")
        ending = next((each for each in _UNITS if f"_{name}".endswith(f"_{each}")), "")
        owner = name.removesuffix(ending)
        is_code = field.type == "int" and name in _CURRENCIES and field != number
        if not ending or not (field.kind == "text" or is_code) or owner in _DEPARTMENTS:
            continue
        if not any(_stem(each).startswith(owner) for each in fields if each.kind == "number"):
            owner = ""  # It names no number, as `billing_currency` does not, so it is for all.
        if _stem(number).startswith(owner):
            found.setdefault(len(owner), []).append(field)
    return found[max(found)] if found else []


def is_currency(field: Field) -> bool:
    """Its case tells nothing, while that of a unit does: MW is not mW."""
    return _stem(field).removesuffix("code_").endswith(_CURRENCIES)


def _stem(field: Field) -> str:
    return to_snake(field.name).replace(".", "_") + "_"


def to_decimal(value: object) -> Decimal | None:
    """A number as it is written, so that 0.1 is a tenth. Anything but a finite number gives None."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < _LARGEST_EXPONENT else None

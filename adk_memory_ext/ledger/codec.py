"""The stored form of a memory: JSON with the fields of `Memory`, leaving out those at their default."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from ..model.errors import BackendError
from ..model.memory import DEFAULTS, Memory, memory_with

_DAMAGED = "A stored row is damaged; restore the database from a backup"


def dump(values: Mapping[str, Any]) -> str:
    try:
        return to_json(values).decode()
    except PydanticSerializationError:
        # An id may hold a lone surrogate, which only JSON's escapes can carry.
        text = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "backslashreplace").decode()


def load(body: str) -> dict[str, Any]:
    try:
        with suppress(ValueError):  # Only the standard library reads a lone surrogate.
            return {**from_json(body, cache_strings="keys")}
        return {**json.loads(body)}
    except (TypeError, ValueError):
        raise BackendError(_DAMAGED) from None


def to_fields(memory: Memory) -> dict[str, Any]:
    return {name: value for name, value in vars(memory).items() if value != DEFAULTS.get(name)}


def encode(memory: Memory) -> str:
    return dump(to_fields(memory))


def decode(body: str) -> Memory:
    values = load(body)
    try:
        if "categories" in values:
            values["categories"] = tuple(values["categories"])
        if "evidence" in values:
            values["evidence"] = tuple(map(tuple, values["evidence"]))
        return memory_with(values)
    except TypeError:
        raise BackendError(_DAMAGED) from None

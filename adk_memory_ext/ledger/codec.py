"""The stored form of a memory: JSON with the fields of `Memory`, leaving out those at their default."""

import json
from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any

from ..model.errors import BackendError
from ..model.memory import DEFAULTS, Memory, memory_with

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode
_DAMAGED = "A stored row is damaged; restore the database from a backup"


def dump(values: Mapping[str, Any]) -> str:
    text = _encode(values)
    if not text.isascii():
        # An id may hold a lone surrogate, which only JSON's escapes can carry.
        text = text.encode("utf-8", "backslashreplace").decode()
    return text


def load(body: str) -> dict[str, Any]:
    try:
        return {**_decode(body)[0]}
    except (TypeError, ValueError):
        raise BackendError(_DAMAGED) from None


def to_fields(memory: Memory) -> dict[str, Any]:
    return {name: value for name, value in vars(memory).items() if value != DEFAULTS.get(name, MISSING)}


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

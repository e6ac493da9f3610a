"""What `custom_metadata` means."""

import json
import math
from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any, NamedTuple, get_args

from ..model import limits
from ..model.errors import InvalidInputError
from ..model.filter import parse_namespace
from ..model.memory import KIND_ALIASES, Kind, Source
from ..model.scope import check_name
from ..model.times import LATEST, parse_duration, parse_moment
from .text import clean

Metadata = Mapping[str, object] | None

MADE_AT = "_adk_memory_ext:made_at"
"""When the call was made that an entry comes from, if it has waited out a failure since."""

SAID_NOW = "_adk_memory_ext:said_now"
"""Marks an entry as a new statement and no resend, however old the time that it tells of."""

DERIVED_FROM = "_adk_memory_ext:derived_from"
"""The id of the turn that an entry comes from, and is destroyed with."""

VALUE_SCHEMA = "value_schema"
"""Beside a record's `value`, the fields of its type."""

REMEMBERED_IN = "remembered_in"
"""The invocation in which `remember` stored an entry. A rewind of it takes the entry back."""

# Instructions for the write, which are not stored. All but the first six are for Memory Bank alone.
_CONTROL_KEYS = frozenset(
    {
        MADE_AT,
        SAID_NOW,
        DERIVED_FROM,
        "ttl",
        "expire_time",
        "memory_id",
        "allowed_topics",
        "disable_consolidation",
        "disable_memory_revisions",
        "enable_consolidation",
        "force_flush",
        "generation_trigger_config",
        "http_options",
        "metadata_merge_strategy",
        "revision_expire_time",
        "revision_labels",
        "revision_ttl",
        "stream_id",
        "topics",
        "wait_for_completion",
    }
)
_TOO_LARGE = f"custom_metadata is over {limits.METADATA_BYTES} bytes as JSON; store less in it"
_INTEGER_BITS = 4_096  # Well inside the 4,300 digits that Python will write or read.


class Annotations(NamedTuple):
    """`fields` are the fields of a `Memory` that the metadata sets, `metadata` among them."""

    fields: dict[str, Any]
    memory_id: str | None


def read_metadata(*layers: Metadata, now: float, zone: tzinfo = UTC) -> Annotations:
    """Reads layers of `custom_metadata`, of which later ones win. Raises `InvalidInputError`."""
    merged: dict[str, object] = {}
    for layer in layers:
        flat = _flatten(layer)
        if flat.get("ttl") is not None or flat.get("expire_time") is not None:
            merged.pop("ttl", None)
            merged.pop("expire_time", None)
        merged |= flat
    kept = checked_json({key: value for key, value in merged.items() if key not in _CONTROL_KEYS})
    fields = {"metadata": kept, **fields_of(kept)}
    if "kind" in fields:
        kept["kind"] = fields["kind"]  # An alias is stored under the kind's own name.
    if (ttl := merged.get("ttl")) is not None:
        fields["expires_at"] = min(now + parse_duration("ttl", ttl), LATEST)
    if (end := merged.get("expire_time")) is not None:
        fields["expires_at"] = min(parse_moment("expire_time", end, zone), fields.get("expires_at", LATEST))
    memory_id = merged.get("memory_id")
    return Annotations(fields, None if memory_id is None else check_name("memory_id", memory_id))


def fields_of(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `Memory` that stored metadata sets."""
    given = {key: value for key, value in metadata.items() if value is not None}
    fields: dict[str, Any] = {
        name: check_name(name, given[name]) for name in ("type", "key") if name in given
    }
    if "kind" in given:
        if given["kind"] not in (*get_args(Kind), *KIND_ALIASES):
            raise InvalidInputError(f"kind is unknown; pass one of {', '.join(get_args(Kind))}")
        fields["kind"] = KIND_ALIASES.get(given["kind"], given["kind"])
    if "importance" in given:
        if isinstance(given["importance"], bool) or given["importance"] not in range(1, 6):
            raise InvalidInputError("importance is not a whole number from 1 to 5; pass one")
        fields["importance"] = int(given["importance"])
    if "categories" in given:
        names = given["categories"] if isinstance(given["categories"], list) else [given["categories"]]
        fields["categories"] = tuple(check_name("categories", name) for name in names)
    if "namespace" in given:
        fields["namespace"] = parse_namespace(check_name("namespace", given["namespace"]))
    # These three are common words, so a value that does not fit is plain metadata and no error.
    if given.get("source") in get_args(Source):
        fields["source"] = given["source"]
    for name in ("session_id", "agent"):
        if isinstance(given.get(name), str) and given[name]:
            fields[name] = given[name]
    return fields


def checked_json(metadata: Mapping[str, object]) -> dict[str, Any]:
    """A copy of `metadata`, which must be JSON within the limits."""
    if not metadata:
        return {}
    allowance = limits.METADATA_BYTES

    def copy(value: object, depth: int, field: str) -> Any:
        nonlocal allowance
        # No more than the value takes as JSON, and never nothing, so the work stops where the limit is.
        allowance -= 1 + (
            len(value) if isinstance(value, str) else value.bit_length() // 4 if isinstance(value, int) else 0
        )
        if allowance < 0:
            raise InvalidInputError(_TOO_LARGE)
        if depth > limits.METADATA_DEPTH:
            raise InvalidInputError(f"{field} is nested over {limits.METADATA_DEPTH} deep; flatten it")
        if isinstance(value, str):
            return clean(value)
        if value is None or (isinstance(value, int) and value.bit_length() <= _INTEGER_BITS):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1, field) for item in value]
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {
                copy(key, depth, field): copy(item, depth + 1, field if depth else f"{field}[{key[:40]!r}]")
                for key, item in value.items()
            }
        raise InvalidInputError(
            f"{field} is not JSON (it holds a {type(value).__name__}); pass strings, finite numbers,"
            " booleans, None, lists, and dicts with string keys"
        )

    text = json.dumps(copy(metadata, 0, "custom_metadata"), ensure_ascii=False, separators=(",", ":"))
    if len(text.encode()) > limits.METADATA_BYTES:
        raise InvalidInputError(_TOO_LARGE)
    # Reading it back turns subclasses, such as enums, into the plain values that a store would return.
    return dict(json.loads(text))


def _flatten(layer: Metadata) -> dict[str, object]:
    """Lifts out Memory Bank's nested `metadata`, whose keys are data like any other."""
    if layer is None:
        return {}
    if not isinstance(layer, Mapping):
        raise InvalidInputError("custom_metadata is not a mapping; pass a dict")
    nested = layer.get("metadata")
    if not isinstance(nested, Mapping):
        return dict(layer)
    return {**nested, **{key: value for key, value in layer.items() if key != "metadata"}}

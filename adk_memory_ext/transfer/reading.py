"""Finds the JSON objects in a file, whether they stand one after another or in arrays."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

import ijson
from more_itertools import peekable

from ..model import limits
from ..model.errors import InvalidInputError
from .fields import SHAPES, field_label

_CHUNK = 1 << 16
# The longest text with every character escaped, and room for the other fields.
_OBJECT_CHARS = 13 * limits.TEXT_CHARS
_DEPTH = 200
# The compiled backend spoils half a surrogate pair, which a chat cut inside an emoji has.
_PARSER = ijson.get_backend("python")


def read_objects(stream: IO[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place, such as "line 3". Only one is held in memory at a time."""
    lines = peekable(_lines(stream))
    if not lines:
        raise InvalidInputError("line 1: the file is empty; check what wrote it")
    while lines and (values := _whole_object(lines.peek()[1])) is not None:
        yield f"line {next(lines)[0]}", values
    events, item, in_array = _events(lines), 0, False
    for number, event, _ in events:
        if event == ("end_array" if in_array else "start_array"):
            item, in_array = 0, not in_array
        elif event != "read":
            item += 1
            place = f"line {number} (item {item})" if in_array else f"line {number}"
            if event != "start_map":
                raise InvalidInputError(f"{place}: it is not a JSON object; {SHAPES}")
            yield place, _built(place, events)


def _lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, a long one in pieces. Files that were joined have BOMs between them."""
    number, is_start = 1, True
    while piece := stream.readline(_CHUNK):
        if text := piece.lstrip(" \t\r\n\ufeff") if is_start else piece:
            yield number, text
        is_start = piece.endswith("\n") or not text
        number += piece.endswith("\n")


def _whole_object(line: str) -> dict[str, Any] | None:
    """An export has one object a line, which this reads four times as fast as ijson."""
    with suppress(ValueError, RecursionError):
        if line.startswith("{"):
            return dict(json.loads(line.rstrip(", \t\r\n"), object_pairs_hook=_unique, parse_constant=int))
    return None


def _events(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, Any]]:
    """ijson's events with their line, and a "read" with the length of each piece."""
    events, number = ijson.sendable_list(), 0
    parser = _PARSER.basic_parse_coro(events, multiple_values=True, use_float=True)
    cause = f"it is not valid JSON; {SHAPES}"
    try:
        for number, text in lines:
            parser.send(text.encode(errors="replace"))
            yield from ((number, event, value) for event, value in [("read", len(text)), *events])
            events.clear()
        cause = "the file ends inside it; it may be cut short"
        if number:
            parser.close()
        yield from ((number, event, value) for event, value in events)
    except (ijson.JSONError, json.JSONDecodeError):  # Their messages quote the file.
        raise InvalidInputError(f"line {number}: {cause}") from None
    finally:
        with suppress(ijson.JSONError, ValueError):
            parser.close()


def _built(place: str, events: Iterator[tuple[int, str, Any]]) -> dict[str, Any]:
    """The object that has just begun."""
    builder, size = ijson.ObjectBuilder(), 0
    builder.event("start_map", None)
    names: list[set[str]] = [set()]  # The fields so far of each object or array that is open.
    while 0 < len(names) <= _DEPTH:
        _, event, value = next(events)
        if event == "read":
            if (size := size + value) > _OBJECT_CHARS:
                raise InvalidInputError(f"{place}: it is over {_OBJECT_CHARS} characters; split it up")
            continue
        builder.event(event, value)
        if event == "map_key":
            if value in names[-1]:
                raise InvalidInputError(f"{place}: {field_label(value)} is given twice; keep one")
            names[-1].add(value)
        elif event.startswith("start_"):
            names.append(set())
        elif event.startswith("end_"):
            names.pop()
    if names:
        raise InvalidInputError(f"{place}: it is nested too deep; flatten it")
    return dict(builder.value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("A field is given twice")
    return values

"""Finds the JSON objects in a file, whether they stand one after another or in arrays."""

import json
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import IO, Any

import ijson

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
    number, is_empty = 1, True
    while line := stream.readline(_CHUNK):
        # Files that were joined have their byte order marks between objects.
        if (text := line.lstrip(" \t\r\n\ufeff")) and (values := _whole_object(text)) is not None:
            yield f"line {number}", values
        elif text:
            number = yield from _streamed(stream, text, number)
            line = ""
        number += line.endswith("\n")
        is_empty = is_empty and not text
    if is_empty:
        raise InvalidInputError("line 1: the file is empty; check what wrote it")


def _whole_object(line: str) -> dict[str, Any] | None:
    """An export has one object a line, which this reads four times as fast as `_streamed` would."""
    with suppress(ValueError, RecursionError):
        if line.startswith("{"):
            return dict(json.loads(line.rstrip(", \t\r\n"), object_pairs_hook=_unique, parse_constant=int))
    return None


def _streamed(stream: IO[str], text: str, number: int) -> Generator[tuple[str, dict[str, Any]], None, int]:
    """Reads on from `text` until no value is open, and returns the number of the next line."""
    events = ijson.sendable_list()
    parser = _PARSER.basic_parse_coro(events, multiple_values=True, use_float=True)
    place, builder, depth, size = f"line {number}", ijson.ObjectBuilder(_Object), 0, 0
    item: int | None = None  # The count so far, inside an array of objects.
    try:
        while text:
            parser.send(text.encode(errors="replace"))
            for event, value in events:
                if not depth and event == ("start_array" if item is None else "end_array"):
                    item = 0 if item is None else None
                    continue
                if not depth:
                    item = None if item is None else item + 1
                    place, builder = (
                        f"line {number}" + (f" (item {item})" if item else ""),
                        ijson.ObjectBuilder(_Object),
                    )
                    if event != "start_map":
                        raise InvalidInputError(f"it is not a JSON object; {SHAPES}")
                builder.event(event, value)
                if (depth := depth + event.startswith("start_") - event.startswith("end_")) > _DEPTH:
                    raise InvalidInputError("it is nested too deep; flatten it")
                if not depth:
                    size = 0
                    yield place, builder.value
            events.clear()
            number += text.endswith("\n")
            if (size := size + len(text)) > _OBJECT_CHARS:
                raise InvalidInputError(
                    f"it is over {_OBJECT_CHARS} characters; split it into several memories"
                )
            if not depth and item is None and text.endswith("\n"):
                break
            text = stream.readline(_CHUNK)
        parser.close()
    except InvalidInputError as error:
        raise InvalidInputError(f"{place}: {error}") from None
    except (ijson.JSONError, json.JSONDecodeError):  # Their messages quote the file.
        cause = (
            f"it is not valid JSON (at line {number}); {SHAPES}"
            if text
            else "the file ends inside it; it may be cut short"
        )
        raise InvalidInputError(f"{place}: {cause}") from None
    finally:
        with suppress(ijson.JSONError):
            parser.close()
    return number


class _Object(dict[str, Any]):
    def __setitem__(self, name: str, value: Any) -> None:
        if name in self:
            raise InvalidInputError(f"{field_label(name)} is given twice; keep one")
        super().__setitem__(name, value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("A field is given twice")
    return values

"""Finds the JSON objects in a file, whether they stand one after another or in arrays."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import IO, Any, NoReturn

from more_itertools import peekable, repeatfunc

from ..model import limits
from ..model.errors import InvalidInputError
from .fields import SHAPES, field_label

_CHUNK = 1 << 16
# The longest text with every character escaped, and room for the other fields.
_OBJECT_CHARS = 13 * limits.TEXT_CHARS
# An error this near the end of what has been read may only be a token cut in two.
_LONGEST_TOKEN = len("\\ud83d\\ude00")
# Files that were joined have their byte order marks between objects.
_START = re.compile("[^\\s,\ufeff]")


def read_objects(stream: IO[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place, such as "line 3". Only one is held in memory at a time."""
    data = peekable(takewhile(bool, repeatfunc(stream.read, None, _CHUNK)))
    chunks = (
        data if isinstance(data.peek(""), str) else codecs.iterdecode(data, json.detect_encoding(data.peek()))
    )
    line, place = 1, ""
    item: int | None = None
    for text in chunks:
        at = 0
        while start := _START.search(text, at):
            line += text.count("\n", at, start.start())
            place, at = f"line {line}", start.end()
            if start[0] == ("[" if item is None else "]"):
                item = 0 if item is None else None
                continue
            if item is not None:
                item += 1
                place += f" (item {item})"
            if start[0] != "{":
                raise InvalidInputError(f"{place}: it is not a JSON object; {SHAPES}")
            values, text, begin, at = _take_object(text, start.start(), chunks, place, line)
            line += text.count("\n", begin, at)
            yield place, values
        line += text.count("\n", at)
    if item is not None:
        raise InvalidInputError(f"line {line}: the array has no closing ]; the file may be cut short")
    if not place:
        raise InvalidInputError("line 1: the file is empty; check what wrote it")


def _take_object(
    text: str, at: int, chunks: Iterator[str], place: str, line: int
) -> tuple[dict[str, Any], str, int, int]:
    """The object that begins at `at`, the text with what more had to be read, and the object's span in that."""
    while True:
        try:
            values, end = _decode(text, at)
            return values, text, at, end
        except json.JSONDecodeError as error:
            is_open = error.msg.startswith("Unterminated") or error.pos == len(text)
            if len(text) - at > _OBJECT_CHARS:
                cause = f"it is over {_OBJECT_CHARS} characters; split it into several memories"
            # Doubling what is pending parses a long object only a few times.
            elif (is_open or len(text) - error.pos <= _LONGEST_TOKEN) and (
                more := "".join(islice(chunks, 1 + (len(text) - at) // _CHUNK))
            ):
                text, at = text[at:] + more, 0
                continue
            elif is_open:
                cause = "the file ends inside it; it may be cut short"
            else:
                line += text.count("\n", at, error.pos)
                cause = f"it is not valid JSON ({error.msg.removesuffix(' at')} at line {line}); correct it"
        except InvalidInputError as error:
            cause = str(error)
        except RecursionError:
            cause = "it is nested too deep; flatten it"
        except ValueError:
            cause = "a number has too many digits; write it as a string"
        raise InvalidInputError(f"{place}: {cause}")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidInputError(f"{field_label(name)} is given twice; keep one")
    return values


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidInputError(f"{name} is not JSON; write null or a number")


_decode = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_refuse_constant).raw_decode

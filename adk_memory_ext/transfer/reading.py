"""Finds the JSON objects in a file as people save it, in bounded memory."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ..model import limits
from ..model.errors import InvalidInputError

_CHUNK = 1 << 16
# The longest text with every character escaped, and room for the other fields.
_OBJECT_CHARS = 13 * limits.TEXT_CHARS
# Joined files have byte order marks inside, and some Windows tools end a file with Ctrl-Z.
_GAP = re.compile("[\\s,\ufeff\x1a]*")
_LONGEST_TOKEN = len("\\ud83d\\ude00")

Read = Callable[[int], bytes | str]


def read_objects(read: Read) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place, such as "line 3". They may stand one after another or in arrays."""
    text = _Text(read)
    item: int | None = None
    is_empty = True
    while start := text.peek():
        is_empty = False
        if start == ("[" if item is None else "]"):
            item = 0 if item is None else None
            text.skip(1)
            continue
        place = f"line {text.line}"
        if item is not None:
            item += 1
            place += f" (item {item})"
        if start != "{":
            raise InvalidInputError(f"{place}: it is not a JSON object; write each memory as one")
        yield place, text.take_object(place)
    if item is not None:
        raise InvalidInputError(f"line {text.line}: the array has no closing ]; the file may be cut short")
    if is_empty:
        raise InvalidInputError("line 1: the file is empty; check what wrote it")


def field_label(name: str) -> str:
    """Names a field in an error, unless the name could be someone's text."""
    return f'the field "{name}"' if re.fullmatch(r"[A-Za-z_][\w-]{0,39}", name) else "a field"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values:
            raise InvalidInputError(f"{field_label(name)} is given twice; keep one")
        values[name] = value
    return values


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidInputError(f"{name} is not JSON; write null or a number")


_decode = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_refuse_constant).raw_decode


class _Text:
    """A window on a file's text that knows its line number."""

    def __init__(self, read: Read) -> None:
        self.line = 1
        self._read = read
        self._window = ""
        self._at = 0
        self._decoder: codecs.IncrementalDecoder | None = None
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._ended = False

    def peek(self) -> str:
        """The next character that matters, or "" at the end."""
        while True:
            gap = _GAP.match(self._window, self._at)
            self.skip(len(gap[0]) if gap else 0)
            if self._at < len(self._window) or not self._extend():
                return self._window[self._at : self._at + 1]

    def skip(self, count: int) -> None:
        self.line += self._window.count("\n", self._at, self._at + count)
        self._at += count

    def take_object(self, place: str) -> dict[str, Any]:
        while True:
            try:
                values, end = _decode(self._window, self._at)
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if not is_open and len(self._window) - error.pos > _LONGEST_TOKEN:
                    cause = self._syntax(error)
                elif len(self._window) - self._at > _OBJECT_CHARS:
                    cause = f"it is over {_OBJECT_CHARS} characters; split it into several memories"
                elif self._ended:
                    is_cut = is_open or error.pos == len(self._window)
                    cause = "the file ends inside it; it may be cut short" if is_cut else self._syntax(error)
                else:
                    self._extend()
                    continue
            except InvalidInputError as error:
                cause = str(error)
            except RecursionError:
                cause = "it is nested too deep; flatten it"
            except ValueError:
                cause = "a number has too many digits; write it as a string"
            else:
                self.skip(end - self._at)
                return dict(values)
            raise InvalidInputError(f"{place}: {cause}")

    def _syntax(self, error: json.JSONDecodeError) -> str:
        line = self.line + self._window.count("\n", self._at, error.pos)
        return f"it is not valid JSON ({error.msg.removesuffix(' at')} at line {line}); correct it"

    def _extend(self) -> bool:
        """Reads on, at least doubling what is pending, so that a long object is parsed only a few times."""
        if self._ended:
            return False
        pieces = [self._window[self._at :]]
        wanted = max(len(pieces[0]), 1)
        try:
            while wanted > 0 and not self._ended:
                pieces.append(self._newlines.decode(self._next_piece(), self._ended))
                wanted -= len(pieces[-1])
        except UnicodeDecodeError as error:
            good = error.object[: error.start].decode(error.encoding, "ignore")
            line = self.line + "".join([*pieces, good]).count("\n")
            raise InvalidInputError(
                f"line {line}: it is not {error.encoding.upper()} text; save the file as UTF-8"
            ) from None
        self._window, self._at = "".join(pieces), 0
        return True

    def _next_piece(self) -> str:
        data = self._read(_CHUNK)
        self._ended = not data
        if isinstance(data, str):
            return data
        if self._decoder is None:
            # A pipe may deliver fewer than the four bytes that tell the encoding.
            while 0 < len(data) < 4 and isinstance(more := self._read(_CHUNK), bytes) and more:
                data += more
            self._decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
        return self._decoder.decode(data, self._ended)

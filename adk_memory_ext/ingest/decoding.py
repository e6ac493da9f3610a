"""From bytes to text, for attachments, documents and imports alike."""

import io
import json
from typing import IO, Any

from ..model.errors import InvalidInputError

# No text has these. Binary data does, and so does UTF-16 that is read as UTF-8.
_CONTROLS = "\0\1\2\3\4\5\6"


def open_text(stream: "io.BufferedReader[Any]", charset: str | None = None) -> IO[str]:
    """Reads by the declared charset or the BOM, or else as UTF-8. Other bytes raise `UnicodeDecodeError`."""
    return io.TextIOWrapper(stream, charset or json.detect_encoding(stream.peek(4)))


def read_text(data: bytes, charset: str | None = None, *, most: int = -1) -> str:
    """Up to `most` characters, with "\\n" for line ends. Raises `InvalidInputError` for what is not text."""
    try:
        text = open_text(io.BufferedReader(io.BytesIO(data)), charset).read(most).removeprefix("\ufeff")
    except LookupError:
        raise InvalidInputError("its charset is unknown; save it as UTF-8") from None
    except ValueError:
        raise InvalidInputError("it is in an encoding that it does not declare; save it as UTF-8") from None
    if any(map(text.__contains__, _CONTROLS)):
        raise InvalidInputError("it is binary data, or UTF-16 with no BOM; save it as UTF-8 text")
    return text

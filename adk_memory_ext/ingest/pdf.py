"""The text of a PDF, for attachments and documents alike."""

import io
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from string import punctuation
from typing import Any

from ..model.errors import InvalidInputError
from ..runtime.process import require
from .text import clean

# Ligatures are spelt out, and a soft hyphen is drawn only where it breaks a word.
_PLAIN = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_PLAIN |= {0: "", 0xAD: "-", 0x2010: "-"}


class Pdf:
    """Raises `InvalidInputError` for a file that cannot be read, and `ConfigurationError` without pypdf."""

    def __init__(self, data: bytes) -> None:
        pypdf = require("pypdf", extra="pdf")
        with _reading():
            self._reader: Any = pypdf.PdfReader(io.BytesIO(data))
            # Many PDFs are encrypted only to forbid editing, and open with no password.
            is_locked = self._reader.is_encrypted and not self._reader.decrypt("")
        if is_locked:
            raise InvalidInputError("it needs a password; save a copy without one")

    def title(self) -> str:
        with suppress(InvalidInputError), _reading():
            return clean(str((self._reader.metadata and self._reader.metadata.title) or ""))
        return ""

    def pages(self) -> Iterator[str | None]:
        """Each page's text and form values, read when asked for. A scan gives "", and a damaged page None."""
        with _reading():
            for page in self._reader.pages:
                text = None
                with suppress(InvalidInputError), _reading():
                    text = _text_of(page)
                yield text


def _text_of(page: Any) -> str | None:
    drawn = page.extract_text()
    if not drawn and _has_lost_content(page):
        return None
    lines = [_unhyphenated(drawn.translate(_PLAIN)), *dict.fromkeys(_form_values(page))]
    return clean("\n".join(lines)).replace("\0", "").strip()


def _has_lost_content(page: Any) -> bool:
    """pypdf gives no error for a stream that is missing, or that does not unpack."""
    if "/Contents" not in page or page["/Contents"] == []:
        return False
    contents, stream = page.get_contents(), page["/Contents"]
    base = require("pypdf.generic", extra="pdf").StreamObject
    packed = base.get_data(stream) if isinstance(stream, base) else b""
    return contents is None or (not contents.get_data() and len(packed) > len(zlib.compress(b"")) + 4)


def _form_values(page: Any) -> Iterator[str]:
    for annotation in page.annotations or ():
        field = annotation.get_object()
        if field and field.get("/Subtype") == "/Widget":
            value = field.get_inherited("/V")
            if hasattr(value, "get_data"):  # A long text may be a stream.
                value = value.get_data().decode(errors="replace")
            chosen = [
                each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
            ]
            if text := ", ".join(each.removeprefix("/") for each in chosen if each not in ("", "/Off")):
                yield f"{field.get_inherited('/TU') or field.get_inherited('/T') or ''}: {text}"


def _unhyphenated(text: str) -> str:
    """Joins the words that are broken across lines. The hyphen stays where the page shows that it belongs."""
    first, *rest = "\n".join(line.strip(" ") for line in text.splitlines()).split("-\n")
    words = {word.strip(punctuation) for word in text.replace("-\n", "").lower().split()}
    joined = [first]
    for part in rest:
        start, end = joined[-1].rpartition("\n")[2].rpartition(" ")[2], "".join(part.split(maxsplit=1)[:1])
        if start[-1:].isalpha() and end[:1].isalpha():
            halves = start.lower().strip(punctuation), end.lower().strip(punctuation)
            is_compound = "-".join(halves) in words or words.issuperset(halves) or "-" in start
            joined.append("-" if is_compound or start[-1].isupper() != end[0].isupper() else "")
        else:
            joined.append("-\n")
        joined.append(part)
    return "".join(joined)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Damage surfaces in pypdf as any built-in error, which may quote the file.
        raise InvalidInputError(
            f"it is damaged or not a PDF ({type(error).__name__}); save it as a PDF again"
        ) from None

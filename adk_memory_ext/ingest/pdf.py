"""The text of a PDF, for attachments and documents alike."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..model.errors import InvalidInputError
from ..runtime.process import require
from .text import clean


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
        with _reading():
            return clean(str((self._reader.metadata and self._reader.metadata.title) or ""))

    def pages(self) -> Iterator[str]:
        """Each page's text, read when it is asked for. A scanned page has none."""
        with _reading():
            for page in self._reader.pages:
                yield clean(page.extract_text()).replace("\0", "").strip()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Damage surfaces in pypdf as any built-in error, which may quote the file.
        raise InvalidInputError(
            f"it is damaged or not a PDF ({type(error).__name__}); save it as a PDF again"
        ) from None

"""Reads one file as a document."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from ..ingest.decoding import read_text
from ..ingest.pdf import Pdf
from ..ingest.text import clean
from ..model import limits
from ..model.errors import InvalidInputError
from .front_matter import split_front_matter
from .sections import Section, split_markdown, split_text

_URL_FIELDS = ("url", "canonical_url", "source_url", "permalink")
# Comments, MDX's imports and the data of embedded images are no part of the text. Code may show any of them.
_MARKUP = re.compile(
    r"(?ms)(?P<code>^[ \t>]*+(?P<fence>`{3,}+|~{3,}+).*?(?:^[ \t>]*+(?P=fence)|\Z)|^(?: {4}|\t)[^\n]*|`[^`\n]++`)"
    r"|<!--(?:(?!<!--).)*?-->|\{ ?/\*(?:(?!/\*).)*?\*/ ?\}|(?<=;base64,)[A-Za-z0-9+/=]{100,}"
    r"""|^import [\w{}, *]{1,200} from ["'][^\n]{1,200}["'];?$"""
)


class Document(NamedTuple):
    """`damaged` has the heading of each page that could not be read."""

    sections: list[Section]
    title: str = ""
    url: str = ""
    damaged: tuple[str, ...] = ()


def is_document(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_document(path: Path) -> Document:
    """Raises `OSError`, `InvalidInputError` with the cause, or `ConfigurationError` for a missing extra."""
    if not is_document(path):
        raise InvalidInputError(f"its type is not one that is read; convert it to {', '.join(_READERS)}")
    read, size = _READERS[path.suffix.lower()], path.stat().st_size
    if not path.is_file():
        raise InvalidInputError("it is not a regular file; copy its content into one")
    if size > (limit := limits.PDF_BYTES if read is _read_pdf else limits.DOCUMENT_BYTES):
        raise InvalidInputError(f"it is over {limit // 10**6} MB; split it into several files")
    return read(path.read_bytes()) if size else Document([])


def _read_text(data: bytes) -> Document:
    return Document(split_text(_tidy(read_text(data))))


def _read_markdown(data: bytes) -> Document:
    fields, text = split_front_matter(_tidy(read_text(data)))
    text = _tidy(_MARKUP.sub(lambda match: match["code"] or "", text))
    url = next(filter(None, map(fields.get, _URL_FIELDS)), "")
    return Document(split_markdown(text), _one_line(fields.get("title", "")), _one_line(url))


def _read_pdf(data: bytes) -> Document:
    pdf, sections, damaged, size = Pdf(data), [], [], 0
    for number, page in enumerate(pdf.pages(), 1):
        if page is None:
            damaged.append(f"Page {number}")
        elif (size := size + len(page)) > limits.DOCUMENT_BYTES:
            raise InvalidInputError(f"it has over {limits.DOCUMENT_BYTES} characters; split it up")
        else:
            sections += split_text(_tidy(page), f"Page {number}")
    if not sections and damaged:
        raise InvalidInputError("its pages are damaged; save it as a PDF again")
    if not sections:
        raise InvalidInputError("it has no text, and may be a scan; run it through OCR first")
    return Document(sections, _one_line(pdf.title()), damaged=tuple(damaged))


def _tidy(text: str) -> str:
    """Evens out line ends and spaces, so that saving a file in another editor changes no section."""
    return "\n".join(line.rstrip() for line in text.replace("\xa0", " ").splitlines())


def _one_line(text: str) -> str:
    return clean(" ".join(text.split())[: limits.ID_CHARS])


_READERS: Mapping[str, Callable[[bytes], Document]] = {
    ".md": _read_markdown,
    ".markdown": _read_markdown,
    ".mdx": _read_markdown,
    ".txt": _read_text,
    ".text": _read_text,
    ".rst": _read_text,
    ".pdf": _read_pdf,
}

"""Reads one file as a document."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from ..ingest.pdf import Pdf
from ..ingest.text import clean
from ..model import limits
from ..model.errors import InvalidInputError
from .sections import Section, split_markdown, split_text

_FRONT_MATTER = re.compile(r"(?ms)\A\s*(?P<fence>---|\+\+\+)\n(?P<body>.*?)^(?:(?P=fence)|\.\.\.)$")
# A document may also open with a rule, and have another further down.
_FIRST_FIELD = re.compile(r"""\s*(?:#.*\n\s*)*["']?[\w.-]+["']? *[:=]""")
_URL_FIELDS = ("url", "canonical_url", "source_url", "permalink")
_EMBEDDED_IMAGE = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}")


class Document(NamedTuple):
    sections: list[Section]
    title: str = ""
    url: str = ""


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
    return read(path.read_bytes())


def _read_text(data: bytes) -> Document:
    return Document(split_text(_decoded(data)))


def _read_markdown(data: bytes) -> Document:
    text, fields = _EMBEDDED_IMAGE.sub("", _decoded(data)), {}
    if (match := _FRONT_MATTER.match(text)) and _FIRST_FIELD.match(match["body"]):
        text, fields = text[match.end() :], _front_matter(match["body"], is_toml=match["fence"] == "+++")
    url = next(filter(None, map(fields.get, _URL_FIELDS)), "")
    return Document(split_markdown(text), fields.get("title", ""), url)


def _read_pdf(data: bytes) -> Document:
    pdf, sections, size = Pdf(data), [], 0
    for number, page in enumerate(pdf.pages(), 1):
        if (size := size + len(page)) > limits.DOCUMENT_BYTES:
            raise InvalidInputError(f"it has over {limits.DOCUMENT_BYTES} characters; split it up")
        sections += split_text(_tidy(page), f"Page {number}")
    if not sections:
        raise InvalidInputError("it has no text, and may be a scan; run it through OCR first")
    return Document(sections, _one_line(pdf.title()))


def _decoded(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise InvalidInputError("it is not UTF-8, UTF-16 or UTF-32; save it as UTF-8") from None
    if "\0" in text:
        raise InvalidInputError("it holds binary data; save it as UTF-8 text")
    return _tidy(text)


def _tidy(text: str) -> str:
    """Evens out line ends and spaces, so that saving a file in another editor changes no section."""
    return "\n".join(line.rstrip() for line in text.replace("\xa0", " ").splitlines())


def _front_matter(body: str, *, is_toml: bool) -> dict[str, str]:
    """The fields that are text, by their names in lower case."""
    try:
        # The base loader builds only strings, lists and dicts, so `title: 2024` stays as it was typed.
        fields = tomllib.loads(body) if is_toml else yaml.load(body, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        fields = None
    if not isinstance(fields, Mapping):
        raise InvalidInputError(
            f"its front matter is not valid {'TOML' if is_toml else 'YAML'}; put quotes round any value"
            " that has a colon or starts with a symbol"
        )
    return {name.lower(): _one_line(value) for name, value in fields.items() if isinstance(value, str)}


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

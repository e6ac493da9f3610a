"""Reads one file as a document."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from ..ingest.decoding import read_text
from ..ingest.pdf import Pdf
from ..ingest.text import clean
from ..model import limits
from ..model.errors import InvalidInputError
from .sections import Section, split_markdown, split_text

_MARKDOWN = (".md", ".markdown", ".mdx")
SUFFIXES = (*_MARKDOWN, ".txt", ".text", ".rst", ".pdf")
_FRONT_MATTER = re.compile(r"(?ms)\A\s*(?P<fence>---|\+\+\+)\n(?P<body>.*?)^(?:(?P=fence)|\.\.\.)$")
_KEY_WORDS = 4  # More before a colon make a sentence.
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


def read_document(path: Path) -> Document:
    """Raises `OSError`, `InvalidInputError` with the cause, or `ConfigurationError` for a missing extra."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix not in SUFFIXES:
        raise InvalidInputError(f"its type is not one that is read; convert it to {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InvalidInputError("it is not a regular file; copy its content into one")
    if size > (limit := limits.PDF_BYTES if suffix == ".pdf" else limits.DOCUMENT_BYTES):
        raise InvalidInputError(f"it is over {limit // 10**6} MB; split it into several files")
    if suffix == ".pdf" and size:
        return _read_pdf(path.read_bytes())
    text = _tidy(read_text(path.read_bytes()))
    if suffix not in _MARKDOWN:
        return Document(split_text(text))
    fields, text = _split_front_matter(text)
    text = _tidy(_MARKUP.sub(lambda match: match["code"] or "", text))
    url = next(filter(None, map(fields.get, _URL_FIELDS)), "")
    return Document(split_markdown(text), _one_line(fields.get("title", "")), _one_line(url))


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The fields that are text, by their names in lower case, and the rest of the file."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    is_toml, body = match["fence"] == "+++", match["body"].replace("\t", " ")
    # Sites accept what no parser does, such as a colon in a title, so the lines are read as they stand too.
    starts = [line for line in body.splitlines() if line[:1] not in " #-]}"]
    pairs = [line.partition("=" if is_toml else ":") for line in starts]
    fields: dict[str, object] = {key.strip("\"' "): value.strip("\"' ") for key, sign, value in pairs if sign}
    is_fields = all(sign and len(key.split()) <= _KEY_WORDS for key, sign, _ in pairs)
    if body.strip() and not is_toml and not (is_fields and _is_meant(fields, body)):
        return {}, text
    with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
        # The base loader builds only strings, lists and dicts, so `title: 2024` stays as it was typed.
        fields = dict(tomllib.loads(body) if is_toml else yaml.load(body, yaml.BaseLoader))
    texts = {
        key.lower(): value for key, value in fields.items() if isinstance(value, str) and "{{" not in value
    }
    return texts, text[match.end() :]


def _is_meant(fields: dict[str, object], body: str) -> bool:
    """A heading is also a YAML comment, and a sentence that opens with a label is also a field."""
    if "title" in map(str.lower, fields):
        return True
    if not fields or body.startswith("\n") or (body.startswith("#") and "\n\n" in body):
        return False
    return any(key[:1].islower() for key in fields) or not any(
        str(value).endswith((".", "!", "?", "。")) or str(value).startswith("//") for value in fields.values()
    )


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

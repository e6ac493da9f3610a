"""The files that come with a message, as text that follows what was said.

They are stored in their turn, so whatever deletes, expires, rewinds or erases it takes them along.
"""

import logging
from collections.abc import Sequence
from email.message import Message

from google.genai import types

from ..model import limits
from ..model.errors import InvalidInputError
from .decoding import read_text
from .pdf import Pdf
from .text import clean

logger = logging.getLogger(__name__)

# Stored digests leave out all from here on, so it never changes.
_LABEL = "[Attached file: "
_TEXT_SUBTYPES = ("json", "xml", "yaml", "x-yaml", "x-ndjson", "toml", "sql")
# A live call's raw sound comes in many pieces, and its transcription is what is stored.
_LIVE_AUDIO = ("audio/pcm", "audio/l16")
_URI_CHARS = 2_048  # What browsers and signed URLs keep to.


def attachments_of(content: types.Content | None) -> Sequence[types.Part]:
    """The parts that are files. None is read yet, so this is cheap."""
    return [
        part
        for part in (content and content.parts) or ()
        if (file := part.inline_data or part.file_data)
        and not part.thought
        and not (file.mime_type or "").lower().startswith(_LIVE_AUDIO)
    ]


def with_attachments(said: str, attachments: Sequence[types.Part], *, read_pdfs: bool = False) -> str:
    """What was said, then a label for each file and any text that it holds. A URI is never fetched."""
    if not attachments:
        return said
    texts = [said] if said.strip() else []
    return "\n\n".join([*texts, *(_describe(part, read_pdfs) for part in attachments)])


def without_attachments(text: str) -> str:
    """What was said, given a stored text."""
    return "" if text.startswith(_LABEL) else text.partition("\n\n" + _LABEL)[0]


def _describe(part: types.Part, read_pdfs: bool) -> str:
    file = part.inline_data or part.file_data or types.FileData()
    facts = [(fact or "")[: limits.ID_CHARS] for fact in (file.display_name, file.mime_type)]
    text, lacks = "", list[str]()
    if isinstance(file, types.FileData) and not (uri := file.file_uri or "").startswith("data:"):
        facts.append(uri[:_URI_CHARS])
    elif isinstance(file, types.Blob) and file.data:
        try:
            text, lacks = _read(file.data, file.mime_type or "", read_pdfs)
        except InvalidInputError as error:
            logger.warning("An attachment is stored without its text, as %s", error)
            facts.append("unreadable")
    if lacks:
        logger.warning("An attachment is damaged or over the limit, so part is stored: %s", ", ".join(lacks))
    label = " ".join(", ".join(filter(None, facts + lacks)).split())
    return clean(f"{_LABEL}{label}]\n{text}".rstrip())


def _read(data: bytes, mime_type: str, read_pdfs: bool) -> tuple[str, list[str]]:
    """A file's text within the limits, and what it lacks."""
    header = Message()
    header["Content-Type"] = " ".join(mime_type.split())
    kind, _, subtype = mime_type.partition(";")[0].strip().lower().partition("/")
    text, is_cut, lacks = "", False, []
    if kind == "text" or (kind == "application" and subtype.rpartition("+")[2] in _TEXT_SUBTYPES):
        text = read_text(data, header.get_content_charset(), most=limits.ATTACHMENT_CHARS + 2)
    elif read_pdfs and (kind, subtype) == ("application", "pdf"):
        for number, page in enumerate(Pdf(data).pages(), 1):
            if is_cut := number > limits.ATTACHMENT_PAGES or len(text) > limits.ATTACHMENT_CHARS:
                break
            if page is None:
                lacks.append(f"page {number} unreadable")
            else:
                text += f"{page}\n\n"
    if is_cut or len(text) > limits.ATTACHMENT_CHARS:
        lacks.append("cut short")
    return text[: limits.ATTACHMENT_CHARS], lacks

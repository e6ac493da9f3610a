"""What a load of documents returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class LoadReport:
    """What `load_documents` did. The first six count files.

    Attributes:
        removed: Files that were loaded before and are gone from their folder.
        skipped: Files in a folder that are not Markdown, text or PDF.
        empty: Files with no text.
        sections: The sections that were written.
        rejected: The sections that the write policy kept out.
        failed: The cause, by path, for each file, page or folder that could not be read. Its earlier sections stay.
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: int = 0
    empty: int = 0
    sections: int = 0
    rejected: int = 0
    failed: Mapping[str, str] = field(default_factory=dict)

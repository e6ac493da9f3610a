"""What the services return beyond ADK's own types."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from google.adk.memory.memory_entry import MemoryEntry

from .memory import Status

Progress = Callable[[int, int | None], None]
"""Is told how much is done and, if that is known, how much there is in all."""


@dataclass(frozen=True, kw_only=True)
class SearchHit:
    """A memory that a search found.

    Attributes:
        memory: The entry. For a long memory it holds the passage that matched.
        score: Relevance, from 0 to 1.
        signals: What each ranking signal added, by name, when the search was asked `why`.
        outdated: A fact that was remembered or distilled from it has since been replaced.
        question: For a short answer such as "Kyoto", what the turn before it asked.
        later: The ids of later statements that may be on the same subject. They are hits too.
        from_run: An agent said or noted it in an earlier run that began with the very text of the query.
    """

    memory: MemoryEntry
    score: float
    signals: Mapping[str, float] = field(default_factory=dict)
    outdated: bool = False
    question: str | None = None
    later: tuple[str, ...] = ()
    from_run: bool = False


@dataclass(frozen=True)
class Verdict:
    """A write policy's decision. Make one with `accept`, `rewrite` or `reject`."""

    action: Literal["accept", "rewrite", "reject"]
    reason: str | None = None
    text: str | None = None
    metadata: Mapping[str, object] | None = None

    @classmethod
    def accept(cls) -> "Verdict":
        return cls("accept")

    @classmethod
    def rewrite(cls, text: str, *, reason: str, metadata: Mapping[str, object] | None = None) -> "Verdict":
        """Stores `text` in place of the memory's own, and likewise `metadata` if it is given."""
        return cls("rewrite", reason, text, metadata)

    @classmethod
    def reject(cls, reason: str) -> "Verdict":
        return cls("reject", reason)


@dataclass(frozen=True, kw_only=True)
class AddResult:
    """What `add_memory` did with one entry.

    Attributes:
        status: "present" if it was held already, and "rejected" if the write policy kept it out. It is "dropped" if
            it has expired, or if the same entry was destroyed, hidden or replaced before.
        id: The id under which it is held, if it is.
        replaced: The text that had its key or its id until now.
    """

    status: Literal["stored", "present", "rejected", "dropped"]
    id: str | None = None
    replaced: str | None = None


@dataclass(frozen=True, kw_only=True)
class Version:
    """One step in a memory's history. `reason` and `retired_at` say why and when it stopped being current."""

    number: int
    memory: MemoryEntry
    status: Status
    written_at: datetime
    retired_at: datetime | None
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Where a memory came from and what became of it.

    Attributes:
        versions: Its history, oldest first.
        source_ids: The ids of the events that it came from.
        sources: Those of the events that are still stored.
        dependents: The others that `delete_memory` would destroy with it: earlier values, and what came from it alone.
    """

    memory: MemoryEntry
    status: Status
    expires_at: datetime | None
    versions: tuple[Version, ...]
    source_ids: tuple[str, ...]
    sources: tuple[MemoryEntry, ...]
    dependents: tuple[MemoryEntry, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """What an import did. Each memory line, of an earlier version too, counts in one of the first eight.

    Attributes:
        present: Skipped because the service has it, or a later version.
        destroyed: Skipped because it was deleted, rewound or erased in the service.
        expired: Skipped because its time is up.
        rejected: Skipped by the write policy.
        private: Skipped because the user asked, in the chat, that it not be remembered.
        empty: Skipped because it has no text.
        replaced: Kept as history alone, because mem0 says that another memory replaced it.
        removed: The service's own memories that were destroyed, because the file says that they had been.
        missing: The memories on pages of a mem0 listing that the file lacks.
    """

    stored: int = 0
    present: int = 0
    destroyed: int = 0
    expired: int = 0
    rejected: int = 0
    private: int = 0
    empty: int = 0
    replaced: int = 0
    removed: int = 0
    missing: int = 0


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


@dataclass(frozen=True, kw_only=True)
class ScopeStats:
    """How much one scope holds.

    Attributes:
        retired: Superseded and tombstoned versions.
        waiting: Memories that the embedder has yet to embed, or the vector store yet to be sent.
    """

    app_name: str
    user_id: str
    shared: bool
    memories: int
    retired: int
    expired: int
    embedded: int
    waiting: int = 0

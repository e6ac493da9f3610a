"""The JSON that the HTTP API takes and gives."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Query
from google.adk.memory.memory_entry import MemoryEntry
from pydantic import BaseModel, ConfigDict, Field

from ..ingest.text import spoken_text
from ..model.filter import MemoryFilter
from ..model.memory import Kind, Mark, Source, Status
from ..model.results import Explanation, SearchHit
from ..model.trace import REASONS, Placing, Reason

MOST_PER_PAGE = 1_000


class _Body(BaseModel):
    # A misspelt field must not pass for an absent one, least of all in a request that destroys.
    model_config = ConfigDict(extra="forbid")


@dataclass
class MemoryConditions:
    """Conditions that must all hold. One that is given several values matches any of them."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    kind: Annotated[list[Kind | Literal["fact"]] | None, Query()] = None
    source: Annotated[list[Source] | None, Query()] = None
    type: Annotated[list[str] | None, Query()] = None
    categories: Annotated[list[str] | None, Query()] = None
    session_id: Annotated[list[str] | None, Query()] = None
    agent: Annotated[list[str] | None, Query()] = None
    namespace: str | None = None
    min_importance: int = 1
    since: str | None = None
    until: str | None = None

    def as_filter(self) -> MemoryFilter | None:
        return None if self == MemoryConditions() else MemoryFilter(**vars(self))


class MemorySearch(_Body):
    query: str
    limit: int | None = Field(None, ge=1, le=MOST_PER_PAGE)
    why: bool = Field(False, description="Give each hit's score by signal.")
    filter: MemoryConditions = Field(default_factory=MemoryConditions)


class RecallQuestion(_Body):
    """The last four are options of `PreloadMemoryTool`."""

    message: str = Field("", description="With none, the block has only the profile.")
    memory_id: str | None = Field(None, description="A memory to account for, however low it ranks.")
    namespace: str | None = Field(None, description="The session's `memory_namespace`.")
    speaker: str | None = Field(None, description="The session's `memory_speaker`.")
    filter: MemoryConditions = Field(default_factory=MemoryConditions)
    max_results: int | None = Field(None, ge=1, le=MOST_PER_PAGE)
    max_chars: int | None = Field(None, ge=1, le=2**20)
    profile_chars: int | None = Field(None, ge=0, le=2**20)
    min_score: float | None = Field(None, ge=0, le=1)


class NewMemory(_Body):
    text: str
    id: str | None = Field(None, description="Makes a retry safe. An id in use gets a new version.")
    author: str | None = None
    timestamp: str | None = None
    source_id: str | None = Field(None, description="A turn that it comes from, and is destroyed with.")
    custom_metadata: dict[str, Any] = Field({}, examples=[{"kind": "preference", "ttl": "30d"}])


class MemoryCorrection(_Body):
    text: str
    reason: str | None = None
    custom_metadata: dict[str, Any] | None = None
    correction: bool = Field(True, description="Keep its date and sources. With false, it is news as of now.")
    if_version: int | None = Field(None, description="Answer 409 unless this is its latest version's number.")


class ProfileMark(_Body):
    mark: Mark | None = Field(description="Null undoes either mark.")


class MemoryTopic(_Body):
    topic: str


class MemoryIds(_Body):
    memory_ids: list[str]


class MemoryErasure(_Body):
    """Exactly one of the two."""

    session_id: str | None = None
    everything: bool = Field(False, strict=True)


class Problem(BaseModel):
    detail: str


class StoredMemory(BaseModel):
    id: str | None
    text: str
    role: str | None
    author: str | None
    timestamp: str | None
    custom_metadata: dict[str, Any]

    @classmethod
    def of(cls, entry: MemoryEntry) -> Self:
        return cls(
            id=entry.id,
            text=spoken_text(entry.content),
            role=entry.content.role,
            author=entry.author,
            timestamp=entry.timestamp,
            custom_metadata=entry.custom_metadata,
        )


class MemoryList(BaseModel):
    memories: list[StoredMemory]


class MemoryPage(MemoryList):
    next: str | None = Field(description="Pass it as `after` for the next page. It is null on the last.")


class MemoryHit(BaseModel):
    memory: StoredMemory
    score: float | None = Field(description="From 0 to 1, or null from a service that gives no scores.")
    signals: dict[str, float] = {}
    outdated: bool = False
    question: str | None = None

    @classmethod
    def of(cls, hit: SearchHit) -> Self:
        return cls.model_validate(vars(hit) | {"memory": StoredMemory.of(hit.memory)})


class MemoryHits(BaseModel):
    hits: list[MemoryHit]


class MemoryPlacing(BaseModel):
    id: str
    memory: StoredMemory | None = Field(description="All of it, or null if it has expired.")
    rank: int | None
    score: float | None
    signals: dict[str, float]
    reason: Reason | None = Field(description="Why it was left out, if it was.")
    because: str | None = Field(description="The reason, as a sentence.")
    given: str | None = Field(description='What of its text the model is given. "…" stands for a gap.')
    in_profile: bool
    outdated: bool

    @classmethod
    def of(cls, placing: Placing) -> Self:
        memory, because = (
            placing.memory and StoredMemory.of(placing.memory),
            placing.reason and REASONS[placing.reason],
        )
        return cls.model_validate(vars(placing) | {"memory": memory, "because": because})


class RecallExplanation(BaseModel):
    block: str | None = Field(description="The very text that the model is given. A shared scope has none.")
    searched: bool
    profile: list[MemoryPlacing] = Field(description="Its lines, and then those that it had no room for.")
    profile_left_out: int
    ranking: list[MemoryPlacing] = Field(description="What was given, and the best of the rest, by score.")
    wanted: MemoryPlacing | None
    signals: dict[str, str] = Field(description="A line on each signal.")


class MemoryVersion(BaseModel):
    number: int
    memory: StoredMemory
    status: Status
    written_at: datetime
    retired_at: datetime | None
    reason: str | None


class MemoryExplanation(BaseModel):
    memory: StoredMemory
    status: Status
    expires_at: datetime | None
    versions: list[MemoryVersion]
    source_ids: list[str]
    sources: list[StoredMemory]
    dependents: list[StoredMemory]

    @classmethod
    def of(cls, found: Explanation) -> Self:
        return cls(
            memory=StoredMemory.of(found.memory),
            status=found.status,
            expires_at=found.expires_at,
            versions=[
                MemoryVersion.model_validate(vars(each) | {"memory": StoredMemory.of(each.memory)})
                for each in found.versions
            ],
            source_ids=list(found.source_ids),
            sources=list(map(StoredMemory.of, found.sources)),
            dependents=list(map(StoredMemory.of, found.dependents)),
        )


class AddedMemory(BaseModel):
    id: str


class DestroyedMemories(BaseModel):
    destroyed: int

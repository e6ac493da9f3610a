"""The JSON that the HTTP API takes."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from ..model.filter import MemoryFilter
from ..model.memory import Kind, Mark, Source

MOST_PER_PAGE = 1_000


class _Body(BaseModel, extra="forbid"):
    """A misspelt field must not pass for an absent one, least of all in a request that destroys."""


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

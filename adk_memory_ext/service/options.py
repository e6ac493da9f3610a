"""The options that every `MemoryService` takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo
from typing import TypedDict
from zoneinfo import ZoneInfo

from ..backends.embedders.resolve import EmbedderLike
from ..backends.rerankers.base import Reranker
from ..backends.vector_stores.base import VectorStore
from ..ingest.calls import Tools
from ..ingest.policy import WritePolicy
from ..language import check_language
from ..model.checks import check_positive
from ..model.errors import ConfigurationError
from ..model.scope import SharedScope
from ..model.times import Clock, system_clock
from ..runtime.process import require
from ..search.budget import DEFAULT_CHARS, DEFAULT_RESULTS


class Options(TypedDict, total=False):
    """`Config`'s fields as keyword arguments."""

    max_results: int
    max_chars: int
    embedder: EmbedderLike | None
    embed_timeout: timedelta
    vector_store: VectorStore | str | None
    reranker: Reranker | None
    write_policy: WritePolicy | None
    mask_credentials: bool
    shared: Sequence[SharedScope]
    language: str | None
    timezone: tzinfo | str
    store_tool_results: Tools
    store_pdf_text: bool
    cache_bytes: int
    clock: Clock


@dataclass(frozen=True, kw_only=True)
class Config:
    """The options with their defaults, checked."""

    max_results: int = DEFAULT_RESULTS
    max_chars: int = DEFAULT_CHARS
    embedder: EmbedderLike | None = None
    embed_timeout: timedelta = timedelta(seconds=30)
    vector_store: VectorStore | str | None = None
    reranker: Reranker | None = None
    write_policy: WritePolicy | None = None
    mask_credentials: bool = True
    shared: Sequence[SharedScope] = ()
    language: str | None = None
    timezone: tzinfo | str = UTC
    store_tool_results: Tools = False
    store_pdf_text: bool = False
    cache_bytes: int = 512 * 2**20
    clock: Clock = system_clock

    def __post_init__(self) -> None:
        for name in ("max_results", "max_chars", "cache_bytes"):
            check_positive(name, getattr(self, name))
        timeout = self.embed_timeout
        _expect(
            isinstance(timeout, timedelta) and timeout > timedelta(0), "embed_timeout", "a positive timedelta"
        )
        _expect(self.reranker is None or isinstance(self.reranker, Reranker), "reranker", "a Reranker")
        _expect(self.write_policy is None or callable(self.write_policy), "write_policy", "a function")
        _expect(isinstance(self.mask_credentials, bool), "mask_credentials", "True or False")
        if not isinstance(tools := self.store_tool_results, bool):
            is_names = isinstance(tools, Collection) and all(isinstance(each, str) for each in tools)
            _expect(
                is_names and not isinstance(tools, str), "store_tool_results", "True, or a list of tool names"
            )
            object.__setattr__(self, "store_tool_results", frozenset(tools))
        _expect(callable(self.clock), "clock", "a function that returns a datetime")
        _expect(
            isinstance(self.shared, Sequence) and all(isinstance(each, SharedScope) for each in self.shared),
            "shared",
            "a list of SharedScope",
        )
        if self.vector_store is not None and self.embedder is None:
            raise ConfigurationError(
                'vector_store needs vectors; pass an embedder too, such as embedder="local"'
            )
        if self.store_pdf_text:
            require("pypdf", extra="pdf")
        if self.language is not None:
            object.__setattr__(self, "language", check_language(self.language))
        _ = self.zone

    @property
    def zone(self) -> tzinfo:
        try:
            return self.timezone if isinstance(self.timezone, tzinfo) else ZoneInfo(self.timezone)
        except (KeyError, ValueError, TypeError, OSError):
            raise ConfigurationError('timezone is unknown; pass an IANA name such as "Europe/Oslo"') from None

    def now(self) -> float:
        return round(self.clock().timestamp(), 6)


def _expect(holds: bool, name: str, expected: str) -> None:
    if not holds:
        raise ConfigurationError(f"{name} is not valid; pass {expected}")

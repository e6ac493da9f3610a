"""The options of a service, and their defaults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo
from functools import cached_property
from typing import TypedDict
from zoneinfo import ZoneInfo

from .backends.embedders.resolve import EmbedderLike
from .backends.rerankers import Reranker
from .backends.vector_stores.base import VectorStore
from .ingest.calls import Tools
from .ingest.policy import WritePolicy
from .language import check_language
from .model.checks import check_positive, is_list_of
from .model.errors import ConfigurationError
from .model.scope import SharedScope
from .model.times import Clock, system_clock
from .runtime.process import require


class CommonOptions(TypedDict, total=False):
    """The fields of `Config` that every service takes as keyword arguments."""

    max_chars: int
    write_policy: WritePolicy | None
    mask_credentials: bool
    language: str | None
    timezone: tzinfo | str
    store_tool_results: Tools
    store_pdf_text: bool
    clock: Clock


class Options(CommonOptions, total=False):
    """All of them, which a service with a `Store` takes."""

    max_results: int
    embedder: EmbedderLike | None
    embed_timeout: timedelta
    vector_store: VectorStore | str | None
    reranker: Reranker | None
    shared: Sequence[SharedScope]
    cache_bytes: int


@dataclass(frozen=True, kw_only=True)
class Config:
    """The options with their defaults, checked.

    Attributes:
        max_results: The most hits that a search returns.
        max_chars: The most text that a search returns.
        embedder: Adds search by meaning: "local", "gemini", "PROVIDER:MODEL", an `Embedder` or a function.
        embed_timeout: How long one call to the embedder or the reranker may take.
        vector_store: Searches vectors outside the process.
        reranker: Takes a second look at the best hits.
        write_policy: Accepts, rewrites or rejects each memory before it is stored.
        mask_credentials: Whether passwords, keys and card numbers in turns and tool results are masked.
        shared: Shared scopes to search together with each user's own memory.
        language: The stemming language. The default is the database's own, or English for a new one.
        timezone: Where the dates in queries are meant.
        store_tool_results: Whether tool calls are stored with their results, or the names of the tools whose are.
        store_pdf_text: Whether the text of an attached PDF is stored. It needs the `pdf` extra.
        cache_bytes: The most memory that cached indexes take.
        clock: Tells the time, for expiry and for dates in queries.
    """

    max_results: int = 10
    max_chars: int = 12_000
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
        is_timeout = isinstance(self.embed_timeout, timedelta) and self.embed_timeout > timedelta(0)
        expect(is_timeout, "embed_timeout", "a positive timedelta")
        expect(self.reranker is None or isinstance(self.reranker, Reranker), "reranker", "a Reranker")
        expect(self.write_policy is None or callable(self.write_policy), "write_policy", "a function")
        expect(isinstance(self.mask_credentials, bool), "mask_credentials", "True or False")
        expect(callable(self.clock), "clock", "a function that returns a datetime")
        expect(is_list_of(SharedScope, self.shared), "shared", "a list of SharedScope")
        if not isinstance(tools := self.store_tool_results, bool):
            expect(is_list_of(str, tools), "store_tool_results", "True, or a list of tool names")
            object.__setattr__(self, "store_tool_results", frozenset(tools))
        if self.vector_store is not None and self.embedder is None:
            raise ConfigurationError(
                'vector_store needs vectors; pass an embedder too, such as embedder="local"'
            )
        if self.store_pdf_text:
            require("pypdf", extra="pdf")
        if self.language is not None:
            object.__setattr__(self, "language", check_language(self.language))
        _ = self.zone

    @cached_property
    def zone(self) -> tzinfo:
        try:
            return self.timezone if isinstance(self.timezone, tzinfo) else ZoneInfo(self.timezone)
        except (KeyError, ValueError, TypeError, OSError):
            raise ConfigurationError('timezone is unknown; pass an IANA name such as "Europe/Oslo"') from None

    def now(self) -> float:
        return round(self.clock().timestamp(), 6)


def check_known(service: object, options: Iterable[str], known: Iterable[str]) -> None:
    if unknown := set(options).difference(known):
        raise TypeError(f"{type(service).__name__} has no option {min(unknown)!r}")


def expect(holds: bool, name: str, expected: str) -> None:
    if not holds:
        raise ConfigurationError(f"{name} is not valid; pass {expected}")

"""Which memories a search or a listing may return."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, get_args

from .errors import InvalidInputError
from .memory import KIND_ALIASES, Kind, Memory, Source
from .times import EARLIEST, LATEST, parse_moment

_FIELDS = ("kind", "source", "type", "session_id", "agent")
IN_NAMESPACE = "namespace"
"""The label of every memory that has one."""


@dataclass(frozen=True, kw_only=True)
class MemoryFilter:
    """Conditions that must all hold. A field that is given several values matches any of them.

    Attributes:
        kind: "fact" is another name for "semantic".
        agent: The agent that said a turn or, for a user's turn, the one that answered it.
        namespace: A path. It matches itself and everything below it, by whole segments.
        seen_from: As `namespace`, but memories that have none match too.
        asked_by: The speaker whom "I" means. Their memories lead, and nobody's are left out.
        since: The earliest time that matches.
        until: The first time that no longer matches.
        metadata: Keys of `custom_metadata`, and the JSON values that they must equal.
        exclude_ids: Memories to leave out.
    """

    kind: Kind | Literal["fact"] | Collection[Kind | Literal["fact"]] | None = None
    source: Source | Collection[Source] | None = None
    type: str | Collection[str] | None = None
    categories: str | Collection[str] | None = None
    session_id: str | Collection[str] | None = None
    agent: str | Collection[str] | None = None
    namespace: str | None = None
    seen_from: str | None = None
    asked_by: str | None = None
    min_importance: int = 1
    since: datetime | str | None = None
    until: datetime | str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    exclude_ids: Collection[str] = ()

    def __post_init__(self) -> None:
        if not KIND_ALIASES.keys().isdisjoint(kinds := _values("kind", self.kind or ())):
            object.__setattr__(self, "kind", tuple(KIND_ALIASES.get(kind, kind) for kind in kinds))
        for name, allowed in (("kind", get_args(Kind)), ("source", get_args(Source))):
            if not set(_values(name, getattr(self, name) or ())) <= set(allowed):
                raise InvalidInputError(f"filter {name} is unknown; pass one of {', '.join(allowed)}")
        if self.min_importance not in range(1, 6):
            raise InvalidInputError("filter min_importance is not a whole number from 1 to 5; pass one")
        if self.seen_from is not None:
            object.__setattr__(self, "seen_from", parse_namespace(self.seen_from))
        if not isinstance(self.asked_by, str | None):
            raise InvalidInputError("filter asked_by is not text; pass a speaker's name")
        object.__setattr__(self, "exclude_ids", frozenset(_values("exclude_ids", self.exclude_ids)))
        _ = self.period, self.label_groups  # Bad values fail here, not in a later search.

    @cached_property
    def period(self) -> tuple[float, float]:
        """The half-open range of times that it allows."""
        return (
            EARLIEST if self.since is None else parse_moment("filter since", self.since),
            LATEST + 1 if self.until is None else parse_moment("filter until", self.until),
        )

    @cached_property
    def label_groups(self) -> tuple[frozenset[str], ...]:
        """A memory must carry one label from every group."""
        groups = [
            frozenset(f"{name}={value}" for value in _values(name, wanted))
            for name in (*_FIELDS, "categories")
            if (wanted := getattr(self, name)) is not None
        ]
        if self.namespace is not None:
            groups.append(frozenset({f"namespace={parse_namespace(self.namespace)}"}))
        try:
            groups += [frozenset({_metadata_label(*item)}) for item in self.metadata.items()]
        except (TypeError, ValueError, AttributeError, RecursionError):
            raise InvalidInputError("filter metadata is not JSON; pass a dict of JSON values") from None
        return tuple(groups)


def checked_filter(filter: MemoryFilter | None) -> MemoryFilter | None:
    if filter is not None and not isinstance(filter, MemoryFilter):
        raise InvalidInputError("filter is not a MemoryFilter; pass MemoryFilter(**conditions)")
    return filter


def labels_of(memory: Memory) -> list[str]:
    """Every equality that a filter can ask of this memory, as strings that an index can hold."""
    labels = [f"{name}={value}" for name in _FIELDS if (value := getattr(memory, name)) is not None]
    if memory.categories:
        labels += [f"categories={category}" for category in memory.categories]
    if memory.namespace:
        segments = memory.namespace.split("/")
        labels += [IN_NAMESPACE, *(f"namespace={'/'.join(segments[: n + 1])}" for n in range(len(segments)))]
    if memory.metadata:
        labels += [_metadata_label(*item) for item in memory.metadata.items()]
    return labels


def matches(filter: MemoryFilter, memory: Memory) -> bool:
    since, until = filter.period
    groups = filter.label_groups
    labels = labels_of(memory) if groups else ()
    return (
        since <= memory.time < until
        and memory.importance >= filter.min_importance
        and memory.id not in filter.exclude_ids
        and is_seen_from(filter.seen_from, memory.namespace)
        and not any(group.isdisjoint(labels) for group in groups)
    )


def is_seen_from(viewpoint: str | None, namespace: object) -> bool:
    return not viewpoint or not namespace or f"{str(namespace).strip('/')}/".startswith(f"{viewpoint}/")


def parse_namespace(value: object) -> str:
    segments = value.strip("/").split("/") if isinstance(value, str) else [""]
    if not all(segments):
        raise InvalidInputError(
            'namespace is not a path; pass segments joined by "/", such as "acme/research"'
        )
    return "/".join(segments)


def _values(name: str, wanted: object) -> Collection[str]:
    if isinstance(wanted, str):
        return (wanted,)
    if isinstance(wanted, Collection) and all(isinstance(value, str) for value in wanted):
        return wanted
    raise InvalidInputError(f"filter {name} is not text; pass a string or a list of strings")


def _metadata_label(key: str, value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "metadata=" + json.dumps([key, value], sort_keys=True)

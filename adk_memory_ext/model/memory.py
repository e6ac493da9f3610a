"""One version of one memory."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal

Kind = Literal["episodic", "semantic", "preference"]
Source = Literal["conversation", "manual", "tool", "extraction"]
Status = Literal["current", "superseded", "tombstoned"]
Identity = Literal["event", "id", "content"]
Mark = Literal["pinned", "excluded"]

PROFILE_MARK, MARKED_AT = "profile_mark", "profile_marked_at"
"""In a memory's metadata, what someone decided of its place in the profile, and when that was last set or undone."""

KIND_ALIASES: Mapping[str, Kind] = {"fact": "semantic"}
"""Other names that callers may give a kind. "fact" is the word that the `remember` tool shows to a model."""

SPEAKER = "memory_speaker"
"""The key of metadata that names one person of a group: who said it or, for an agent's turn, whom it answered."""


@dataclass(frozen=True, kw_only=True)
class Memory:
    """One version of one memory. Times are seconds since the epoch.

    Attributes:
        identity: Where the id came from: an ADK event, the caller of `add_memory`, or neither.
        agent: The agent that said it or, for a user's turn, the one that answered.
        role: ADK's content role, "user" or "model".
        time: When it was said.
        order: Breaks ties in `time`; what was received later has the higher number.
        metadata: The caller's `custom_metadata`, without control keys such as `ttl`.
        evidence: The (session id, memory id) of each turn that an extracted memory came from.
        written_at: When this version was stored.
        reason: Why this version was superseded or tombstoned.
        retired_at: When this version was superseded or tombstoned.
        distilled: Whether an extractor has read this turn.
    """

    id: str
    text: str
    time: float
    order: int = 0
    identity: Identity = "event"
    author: str | None = None
    role: str | None = None
    kind: Kind = "episodic"
    source: Source = "conversation"
    importance: int = 3
    type: str | None = None
    categories: tuple[str, ...] = ()
    namespace: str | None = None
    key: str | None = None
    session_id: str | None = None
    invocation_id: str | None = None
    agent: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    expires_at: float | None = None
    evidence: tuple[tuple[str | None, str], ...] = ()
    version: int = 1
    written_at: float = 0.0
    status: Status = "current"
    reason: str | None = None
    retired_at: float | None = None
    distilled: bool = False

    @property
    def speaker(self) -> str | None:
        return speaker_in(self.metadata)

    @property
    def mark(self) -> object:
        return self.metadata.get(PROFILE_MARK)

    def is_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def is_live(self, now: float) -> bool:
        return self.status == "current" and not self.is_expired(now)


def speaker_in(metadata: Mapping[str, Any]) -> str | None:
    return name if isinstance(name := metadata.get(SPEAKER), str) and name else None


DEFAULTS: Mapping[str, object] = {
    each.name: {} if each.name == "metadata" else each.default for each in fields(Memory)
}
"""Every field, in order. Those that must be given are `MISSING`."""
_REQUIRED = frozenset(name for name, default in DEFAULTS.items() if default is MISSING)


def memory_with(values: Mapping[str, Any]) -> Memory:
    """`Memory(**values)` in a fifth of the time, as a frozen class's own constructor makes a call for each field."""
    memory, every = object.__new__(Memory), {**DEFAULTS, "metadata": {}, **values}
    if len(every) > len(DEFAULTS) or not values.keys() >= _REQUIRED:
        raise TypeError("these are not the fields of a Memory")
    object.__setattr__(memory, "__dict__", every)
    return memory

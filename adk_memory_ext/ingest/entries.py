"""A memory in the form that ADK's callers expect."""

from typing import Any

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ..model.memory import Memory
from ..model.times import to_iso

# Copying these takes half the time of genai's validators, which was a third of a whole search.
_PART, _CONTENT = types.Part(text=""), types.Content(role="user", parts=[])


def to_entry(memory: Memory, *, text: str | None = None, shared: str | None = None) -> MemoryEntry:
    """`text` is a passage to show in place of the whole. `shared` names the shared scope that it is from."""
    metadata: dict[str, Any] = {"kind": memory.kind, "source": memory.source}
    if memory.session_id is not None:
        metadata["session_id"] = memory.session_id
    if memory.namespace is not None:
        metadata["namespace"] = memory.namespace
    if memory.expires_at is not None:
        metadata["expire_time"] = to_iso(memory.expires_at)
    metadata.update(memory.metadata)
    if shared is not None:
        metadata["shared_scope"] = shared
    part = _PART.model_copy(update={"text": memory.text if text is None else text})
    return MemoryEntry(
        id=memory.id,
        content=_CONTENT.model_copy(update={"role": memory.role, "parts": [part]}),
        author=memory.author,
        timestamp=to_iso(memory.time),
        custom_metadata=metadata,
    )

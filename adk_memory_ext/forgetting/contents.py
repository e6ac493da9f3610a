"""All the words that a memory holds, in its text and beside it."""

from collections.abc import Iterator

from ..model.memory import Memory

# These say how a memory is filed, and not what it is about.
_FILING = frozenset(
    {"value_schema", "kind", "source", "session_id", "agent", "namespace", "type", "expire_time"}
)
# The package writes these itself, where the caller gave no reason.
_OWN_REASONS = frozenset(
    {"superseded", "new content", "a new value for its key", "a later turn said otherwise"}
)


def all_text(memory: Memory) -> str:
    """A name may be only in a key, a record's value, other metadata, or the reason for a correction."""
    values = _strings([value for name, value in memory.metadata.items() if name not in _FILING])
    author = None if memory.identity == "event" else memory.author
    labels = dict.fromkeys([memory.key, *memory.categories, *values, author, given_reason(memory)])
    return "\n".join([memory.text, *(label.replace("_", " ") for label in labels if label)])


def given_reason(memory: Memory) -> str | None:
    return None if memory.reason in _OWN_REASONS else memory.reason


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)

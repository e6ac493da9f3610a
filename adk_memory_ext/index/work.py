"""The labels by which an agent's work is found: its tool calls, and the runs that began with one message."""

from ..ingest.calls import split_call
from ..language import terms_of
from ..model.digests import key_of
from ..model.memory import Memory
from .layout import label_of, number_label

CALL, FAILED = label_of("call"), label_of("call failed")

# Enough to tell one job from another. A query has a long message's start whole, but not its middle.
_OPENING_CHARS = 500
_ARGUMENT_CHARS = 300


def work_labels(memory: Memory, language: str) -> list[int]:
    """A call's begin with its tool's, and end with those of its arguments' words."""
    if memory.identity != "event":
        return []
    if memory.source != "tool":
        return [opening_label(memory.text)] if memory.role == "user" and memory.text[_OPENING_CHARS:] else []
    head, _, has_failed = split_call(memory.text)
    name, _, rest = head[:_ARGUMENT_CHARS].partition("(")
    words = dict.fromkeys(terms_of(rest.rpartition(")")[0] or rest, language))
    tool = label_of(f"tool={name.removesuffix(': ')}")
    return [tool, CALL, *[FAILED] * has_failed, *(label_of(f"argument={word}") for word in words)]


def opening_label(message: str) -> int:
    """A short message has this label already, as that of its digest."""
    return number_label(key_of(message[:_OPENING_CHARS]))

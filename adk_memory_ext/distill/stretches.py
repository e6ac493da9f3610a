"""Which turns an extractor is shown together, and in what form."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from google.adk.memory.memory_entry import MemoryEntry
from more_itertools import constrained_batches, map_reduce

from ..ingest.attachments import without_attachments
from ..ingest.entries import to_entry
from ..language import without_blobs
from ..model.memory import Memory

# About 6,000 tokens, which leaves room for the reply in a context of 8,000.
_MOST_TURNS, _MOST_CHARS = 60, 24_000
_KNOWN_CHARS = 500


def is_unread(memory: Memory, now: float) -> bool:
    is_wanted = memory.identity == "event" and memory.mark != "excluded"
    return is_wanted and not memory.distilled and memory.is_live(now)


def conversation_of(turn: Memory) -> tuple[str, str]:
    return turn.session_id or "", turn.namespace or ""


def conversations(turns: Sequence[Memory]) -> list[list[Memory]]:
    """Groups turns by session and namespace, oldest first."""
    return list(map_reduce(sorted(turns, key=lambda turn: (turn.time, turn.order)), conversation_of).values())


def stretches(turns: Sequence[Memory]) -> Iterator[list[Memory]]:
    """Splits a conversation into runs for one model call each."""
    return map(list, constrained_batches(turns, _MOST_CHARS, _MOST_TURNS, lambda turn: len(words_of(turn))))


def words_of(turn: Memory) -> str:
    """An attached file is not the speaker's words, and encoded data is nobody's."""
    return without_blobs(without_attachments(turn.text))[:_MOST_CHARS] or "[an attachment]"


def shown_turn(turn: Memory, zone: tzinfo, now: float) -> MemoryEntry:
    entry = _in_zone(turn, words_of(turn), zone)
    entry.custom_metadata["today"] = datetime.fromtimestamp(now, zone).date().isoformat()
    return entry


def shown_fact(fact: Memory, zone: tzinfo) -> MemoryEntry:
    return _in_zone(fact, without_blobs(fact.text)[:_KNOWN_CHARS], zone)


def _in_zone(memory: Memory, text: str, zone: tzinfo) -> MemoryEntry:
    entry = to_entry(memory, text=text)
    entry.timestamp = datetime.fromtimestamp(memory.time, zone).isoformat()
    return entry

"""Which turns an extractor is shown together, and in what form."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from google.adk.memory.memory_entry import MemoryEntry
from more_itertools import constrained_batches, map_reduce

from ..ingest.attachments import without_attachments
from ..ingest.entries import to_entry
from ..language import read_turn, without_blobs
from ..model.memory import Memory
from ..options import Config
from ..search.budget import closing_question

# About 6,000 tokens, which leaves room for the reply in a context of 8,000.
_MOST_TURNS, _MOST_CHARS = 60, 24_000
_KNOWN_CHARS = 500


def is_unread(memory: Memory) -> bool:
    is_wanted = memory.identity == "event" and memory.status == "current" and memory.mark != "excluded"
    return is_wanted and not memory.distilled


def has_news(turns: Sequence[Memory]) -> bool:
    """Whether the user says more than small talk in a conversation's unread turns. A "yes" to a question is more."""
    return any(
        not (said := read_turn(turn.text)).is_small_talk or (said.answer and closing_question(before))
        for before, turn in zip(["", *(turn.text for turn in turns)], turns, strict=False)
        if turn.role != "model" and is_unread(turn)
    )


def conversation_of(turn: Memory) -> tuple[str, str]:
    return turn.session_id or "", turn.namespace or ""


def conversations(turns: Iterable[Memory]) -> list[list[Memory]]:
    """Groups turns by session and namespace, oldest first."""
    return list(map_reduce(sorted(turns, key=lambda turn: (turn.time, turn.order)), conversation_of).values())


def stretches(turns: Sequence[Memory]) -> Iterator[list[Memory]]:
    """Splits a conversation into runs for one model call each."""
    return map(list, constrained_batches(turns, _MOST_CHARS, _MOST_TURNS, lambda turn: len(words_of(turn))))


def words_of(turn: Memory) -> str:
    """An attached file is not the speaker's words, and encoded data is nobody's."""
    return without_blobs(without_attachments(turn.text))[:_MOST_CHARS] or "[an attachment]"


def shown(config: Config, memory: Memory) -> MemoryEntry:
    """A turn or a known fact, dated in the service's zone."""
    text = words_of(memory) if memory.identity == "event" else without_blobs(memory.text)[:_KNOWN_CHARS]
    entry = to_entry(memory, text=text)
    entry.custom_metadata["today"] = datetime.fromtimestamp(config.now(), config.zone).date().isoformat()
    entry.timestamp = datetime.fromtimestamp(memory.time, config.zone).isoformat(timespec="seconds")
    return entry

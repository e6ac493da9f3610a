"""What is lastingly true of a user now."""

from collections.abc import Sequence

from google.adk.memory.memory_entry import MemoryEntry

from ..ingest.text import spoken_text

PROFILE_CHARS = 1_500


def profile_among(entries: Sequence[MemoryEntry], max_chars: int) -> list[MemoryEntry]:
    """The preferences and facts among `entries`, which are newest first, as far as they fit."""
    kept = []
    for entry in sorted(entries, key=lambda each: -each.custom_metadata.get("importance", 3)):
        metadata, size = entry.custom_metadata, len(spoken_text(entry.content))
        if (
            metadata.get("kind") in ("preference", "semantic")
            and not metadata.get("type")
            and size <= max_chars
        ):
            kept.append(entry)
            max_chars -= size
    return kept

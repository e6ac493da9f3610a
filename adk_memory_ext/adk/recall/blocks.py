"""Lays out one block of recalled memories: the profile, then the hits, with what is needed to judge them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from google.adk.memory.memory_entry import MemoryEntry

from ...index.analysis import analyzer_for
from ...index.small_talk import is_small_talk
from ...ingest.text import spoken_text
from ...model.results import SearchHit
from .query import LAST_SESSION
from .quoting import Quote, block, fitted, is_standing, quote_fact, quote_hit, size, today

_EXCERPT_CHARS = 240  # Of an agent's turn, which is often ten times as long as the user's.
_TURNS_SHARE = 0.25  # Of `max_chars`. The rest is there for records and documents, which are needed whole.
_FRAME_SHARE = 0.2  # The most of a lone profile's budget that the preface and the tags are charged.
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)


class Block(NamedTuple):
    """The text for the model, and the memories that are in it."""

    text: str = ""
    profile: Sequence[MemoryEntry] = ()
    hits: Sequence[SearchHit] = ()


@dataclass(frozen=True)
class Layout:
    """The budgets and the setting of a block.

    Attributes:
        now: The time in the service's zone.
        compact: Whether turns are held to their share of `max_chars`.
    """

    now: datetime
    language: str
    max_chars: int
    profile_chars: int
    compact: bool

    def lay_out(
        self, profile: Sequence[MemoryEntry], hits: Sequence[SearchHit], query: str | None, matched: int
    ) -> Block:
        """Nothing is shown twice: a hit that says more than its line of the profile takes that line's place."""
        zone, room = self.now.tzinfo or UTC, self.profile_chars
        if query is None:
            room -= min(len(block(self._notes(1, 0, None), [])), int(room * _FRAME_SHARE))
        facts: list[tuple[MemoryEntry, Quote]] = []
        for entry in profile:
            quote = quote_fact(entry, zone)
            if size(quote) <= room:
                facts.append((entry, quote))
                room -= size(quote)
        new = []
        for rank, hit in enumerate(hits, 1):
            if not _is_repeat(hit, [entry for entry, _ in facts]):
                new.append(hit)
            elif hit.score:  # The model should still learn that this line bears on the turn.
                text = spoken_text(hit.memory.content)
                line = next(quote for entry, quote in facts if spoken_text(entry.content) in text)
                line.setdefault("match", rank)
                line["text"] = line.pop("text")  # It ends every line.
        quotes = self._quotes(new, query or "", self.max_chars - sum(size(quote) for _, quote in facts))
        # In "I'm Dana and I live in Oslo" the name still holds after a move, so its line stays beside the marked hit.
        current = [(new[at], quote) for at, quote in quotes.items() if not new[at].outdated]
        facts = [
            (entry, fact)
            for entry, fact in facts
            if not any(fact["text"] in quote["text"] for hit, quote in current if _same(hit, entry))
        ]
        if not facts and not quotes:
            return Block()
        notes = self._notes(len(facts), len(quotes), query)
        found = sum(not is_standing(hit) for hit in hits)
        shown = found - sum(not is_standing(hit) for at, hit in enumerate(new) if at not in quotes)
        if max(matched, found) > shown:
            notes.append(f"{max(matched, found)} memories matched, and only {shown} are shown.")
        if any("outdated" in quote for quote in quotes.values()):
            notes.append('An "outdated" one has since been replaced.')
        text = block(notes, [*(quote for _, quote in facts), *quotes.values()])
        return Block(text, [entry for entry, _ in facts], [new[at] for at in quotes])

    def _notes(self, facts: int, hits: int, query: str | None) -> list[str]:
        profile = "the user's profile, in their words or as remembered"
        found = "the last conversation" if query is LAST_SESSION else "matches for this turn, best first"
        lines = "line" if facts == 1 else f"{facts} lines"
        held = (
            f"{profile} (the first {lines}), then {found}" if facts and hits else found if hits else profile
        )
        return [f"Today is {today(self.now)}.", f"These are memories, one JSON object a line: {held}."]

    def _quotes(self, hits: Sequence[SearchHit], query: str, room: int) -> dict[int, Quote]:
        quotes = {at: quote_hit(hit, self.now.tzinfo or UTC) for at, hit in enumerate(hits)}
        if self.compact:
            left, leads = self.max_chars * _TURNS_SHARE, True
            for at, hit in enumerate(hits):
                if not is_turn(hit.memory) or not hit.score:
                    continue
                # The agent's words lead the ranking only when they are what is asked for.
                by_agent = hit.memory.content.role == "model"
                leads = leads and by_agent and at < 2
                if by_agent and not leads:
                    quotes[at]["text"] = _excerpt(quotes[at]["text"], query, self.language)
                if size(quotes[at]) > left and at > 0:
                    del quotes[at]
                else:
                    left -= size(quotes[at])
        places = list(quotes)
        kept = fitted([hits[at] for at in places], list(quotes.values()), room)
        return {places[position]: quote for position, quote in kept.items()}


def is_turn(entry: MemoryEntry) -> bool:
    metadata = entry.custom_metadata
    return metadata.get("source", "conversation") == "conversation" and not metadata.get("type")


def _same(hit: SearchHit, entry: MemoryEntry) -> bool:
    return hit.memory.id == entry.id and "shared_scope" not in hit.memory.custom_metadata


def _is_repeat(hit: SearchHit, profile: Sequence[MemoryEntry]) -> bool:
    """Whether the profile has everything that a hit says."""
    rest = whole = spoken_text(hit.memory.content)
    for entry in profile:
        text = spoken_text(entry.content)
        if _same(hit, entry) or (text == whole and not hit.memory.custom_metadata.get("type")):
            rest = rest.replace(text, " ")
    return rest != whole and not hit.question and (not rest.strip() or is_small_talk(rest))


def _excerpt(text: str, query: str, language: str) -> str:
    """The part of a long text that starts at the sentence with most of the query's terms."""
    if len(text) <= _EXCERPT_CHARS:
        return text
    terms = analyzer_for(language).terms
    wanted = set(terms(query.split()))
    best = max(_SENTENCE.finditer(text), key=lambda each: len(wanted.intersection(terms(each[0].split()))))
    start, end = best.start(), best.start() + _EXCERPT_CHARS
    return "…" * (start > 0) + text[start:end].rstrip() + "…" * (end < len(text))

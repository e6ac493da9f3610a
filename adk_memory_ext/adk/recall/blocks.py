"""Lays out one block of recalled memories: the profile, then the hits, with what is needed to judge them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from google.adk.memory.memory_entry import MemoryEntry

from ...ingest.controls import Controls
from ...language import LAST_SESSION, terms_of
from ...model.memory import speaker_in
from ...model.profile import Profile, choose
from ...model.results import SearchHit
from ...model.trace import Reason, left_out, name_of
from ...search.fields import call_excerpt
from ...search.quotes import GAP, excerpt
from .quoting import Quote, asker_note, block, is_standing, quote_fact, quote_hit, shortened, size, today

_EXCERPT_CHARS = 240  # Of an agent's turn, which is often ten times as long as the user's.
_CALL_CHARS = 500
# The turns' share of `max_chars`, and the least that it shrinks to as the profile grows. The rest is there for records
# and documents, which are needed whole.
_TURNS_SHARE, _LEAST_TURNS_SHARE = 0.33, 0.111
_LABELS = {
    "outdated": 'An "outdated" one has since been replaced.',
    "earlier_run": 'Those with "earlier_run" are from earlier runs that began with this message, newest first.',
    "noted_by": 'One with "noted_by" is that agent\'s own note, and may be about its work and not the user.',
    "not_about_this_user": 'One with "not_about_this_user" was said here, but is not true of the user.',
}


class Block(NamedTuple):
    """The text for the model, the memories that are in it, and the line of each in that order."""

    text: str = ""
    profile: Sequence[MemoryEntry] = ()
    hits: Sequence[SearchHit] = ()
    quotes: Sequence[Quote] = ()


@dataclass(frozen=True)
class Layout:
    """The budgets and the setting of a block.

    Attributes:
        now: The time in the service's zone.
        compact: Whether turns are held to their share of `max_chars`.
        controls: The conversation's project, and who asks in a group.
    """

    now: datetime
    language: str
    max_chars: int
    profile_chars: int
    compact: bool
    controls: Controls

    def lay_out(self, profile: Profile, hits: Sequence[SearchHit], query: str | None, matched: int) -> Block:
        """Nothing is shown twice, and no statement without the later ones on its subject."""
        zone = self.now.tzinfo or UTC
        entries = choose(
            profile.groups, self.profile_chars, lambda each: size(quote_fact(each, zone)), profile.unread
        )
        facts = [(entry, quote_fact(entry, zone)) for entry in entries]
        shown, repeats = self._hits(hits, facts, query or "", sum(size(line) for _, line in facts))
        if not facts and not shown:
            return Block(profile=entries)
        notes = self._notes(len(facts), len(shown), query)
        found = max(matched, sum(not is_standing(hit) for hit in hits))
        if found > (count := repeats + sum(not is_standing(hit) for hit, _ in shown)):
            notes.append(f"{found} memories matched, and only {count} are shown.")
        if self.controls.speaker:
            notes.append(asker_note(self.controls.speaker))
        quotes = [quote for _, quote in (*facts, *shown)]
        if self.controls.namespace and any("namespace" in quote for quote in quotes):
            notes.append('One with a "namespace" is of this project, and here wins over one with none.')
        notes += [note for label, note in _LABELS.items() if any(label in quote for quote in quotes)]
        return Block(
            block(notes, quotes, has_profile=bool(facts)), entries, [hit for hit, _ in shown], quotes
        )

    def _notes(self, facts: int, hits: int, query: str | None) -> list[str]:
        profile = "the user's profile, in their words or as remembered, oldest first"
        if self.controls.speaker:
            profile = "the profile of the one who asks and then of the others, each oldest first"
        found = "the last conversation" if query is LAST_SESSION else "matches for this turn, best first"
        lines = "line" if facts == 1 else f"{facts} lines"
        held = (
            f"{profile} (the first {lines}), then {found}" if facts and hits else found if hits else profile
        )
        return [f"Today is {today(self.now)}.", f"These are memories, one JSON object a line: {held}."]

    def _hits(
        self, hits: Sequence[SearchHit], facts: Sequence[tuple[MemoryEntry, Quote]], query: str, used: int
    ) -> tuple[list[tuple[SearchHit, Quote]], int]:
        """The hits that get a line, in order, and how many more are lines of the profile already."""
        room, zone = self.max_chars - used, self.now.tzinfo or UTC
        turns_room = max(self.max_chars * _TURNS_SHARE - used, self.max_chars * _LEAST_TURNS_SHARE)
        terms, leads = terms_of(query, self.language), True
        shown: dict[int, Quote] = {}
        repeats, unshown = 0, {hit.memory.id for hit in hits}
        # Standing preferences are first in line after the best hit, as the service has bounded their share already.
        for at in sorted(range(len(hits)), key=lambda at: (at > 0, not is_standing(hits[at]))):
            hit = hits[at]
            quote = quote_hit(hit, zone)
            is_held = self.compact and bool(hit.score) and not hit.from_run
            is_held = is_held and (is_turn(hit.memory) or is_call(hit.memory))
            # The agent's words lead the ranking only when they are what is asked for.
            leads = leads and at < 2 and hit.memory.content.role == "model"
            if is_held and is_call(hit.memory):
                quote["text"] = call_excerpt(quote["text"], terms, self.language, _CALL_CHARS)
            elif is_held and hit.memory.content.role == "model" and not leads:
                quote["text"] = excerpt(quote["text"], terms, self.language, _EXCERPT_CHARS)
            if not at:
                quote = shortened(quote, room)
            line = next((line for entry, line in facts if _is_part(entry, line, hit, quote)), None)
            cost = size(quote) if line is None else len(quote["text"]) - len(line["text"])
            fits = cost <= room and not (is_held and at and cost > turns_room)
            if line is not None:
                left_out(name_of(hit.memory), "repeat")
                repeats += not is_standing(hit)
                _mark(line, quote if fits else line, rank=at + 1 if hit.score else None)
            elif fits and unshown.intersection(hit.later) <= {each.memory.id for each in hits[at:]}:
                shown[at] = quote
            else:
                reason: Reason = "without_later" if fits else "no_room" if cost > room else "turns_share"
                left_out(name_of(hit.memory), reason)
                continue
            unshown.discard(hit.memory.id)
            room, turns_room = room - cost * fits, turns_room - cost * fits * is_held
        # A query that looks back puts the later statement below, where it may have found no room.
        for at in [at for at in shown if unshown.intersection(hits[at].later)]:
            left_out(name_of(hits[at].memory), "without_later")
            del shown[at]
        return [(hits[at], shown[at]) for at in sorted(shown)], repeats


def is_turn(entry: MemoryEntry) -> bool:
    metadata = entry.custom_metadata
    return metadata.get("source", "conversation") == "conversation" and not metadata.get("type")


def is_call(entry: MemoryEntry) -> bool:
    """What `remember` and records store is from a tool too, but has no author."""
    metadata = entry.custom_metadata
    return metadata.get("source") == "tool" and bool(entry.author) and not metadata.get("type")


def _is_part(entry: MemoryEntry, line: Quote, hit: SearchHit, quote: Quote) -> bool:
    """Whether a line of the profile is this hit, or some of its sentences."""
    metadata = hit.memory.custom_metadata
    if hit.memory.id == entry.id and "shared_scope" not in metadata:
        return all(piece.strip() in quote["text"] for piece in line["text"].split(GAP))
    if speaker_in(metadata) != speaker_in(entry.custom_metadata):
        return False
    is_same_day = quote.get("time", "").startswith(line.get("time", ""))
    return is_same_day and not metadata.get("type") and not hit.question and line["text"] == quote["text"]


def _mark(line: Quote, quote: Quote, rank: int | None) -> None:
    """The model should still learn that this line bears on the turn, and get all that the hit says."""
    text = quote["text"]
    line.update({name: quote[name] for name in ("in_answer_to", "outdated") if name in quote})
    if rank:
        line.setdefault("match", rank)
    del line["text"]
    line["text"] = text  # It ends every line.

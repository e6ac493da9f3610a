"""What an extraction changes: facts are added, confirmed or superseded, and their turns count as read."""

import logging
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from more_itertools import map_reduce

from ..backends.stores.base import Selection, State
from ..ingest.drafts import checked_text, first_order
from ..ingest.metadata import read_metadata
from ..language import read_turn
from ..ledger.codec import load
from ..ledger.decisions import SUMMARY, inherit
from ..ledger.ledger import Ledger, marker_for
from ..ledger.versions import add_version, own_family
from ..model.digests import digest, key_of
from ..model.errors import InvalidInputError
from ..model.memory import SPEAKER, Memory
from .extractor import Extraction, Fact
from .reading import OvertakenError
from .stretches import conversation_of

logger = logging.getLogger(__name__)

_MOST_SOURCES = 20  # Keeps the row of a fact that is said every day small.

Draft = tuple[Memory, str | None]
"""A new memory, and the id that it claims to replace."""


class Material(NamedTuple):
    """What an extractor is shown."""

    turns: list[Memory]
    known: list[Memory]
    summary: Memory | None


def is_open_to_revision(memory: Memory, namespace: str | None) -> bool:
    """Whether an extractor may see and supersede this. Turns and anything with a `type`, as records have, are not."""
    return memory.identity != "event" and memory.type is None and memory.namespace == namespace


def summary_family(turn: Memory) -> int:
    return digest("summary", *conversation_of(turn))


def draft_facts(extraction: Extraction, shown: Material, now: float) -> list[Draft]:
    """Raises `InvalidInputError` if no fact is well formed."""
    drafts: list[Draft] = []
    faults = []
    for fact in extraction.facts:
        try:
            drafts += [(memory, fact.replaces) for memory in _draft_fact(fact, shown.turns, now)]
        except InvalidInputError as fault:
            faults.append(fault)
    if faults and not drafts:
        raise faults[0]
    if faults:
        logger.warning("Distillation left out %d malformed facts: %s", len(faults), faults[0])
    if extraction.summary and not extraction.summary.isspace():
        memory = _derive(extraction.summary, shown.turns, {"kind": "episodic", "type": SUMMARY}, now)
        earlier = shown.summary.evidence if shown.summary else ()
        drafts.append((replace(memory, evidence=earlier + memory.evidence), None))
    return drafts


def learn(drafts: Sequence[Draft], shown: Material, ledger: Ledger) -> list[Memory]:
    """Stores the drafts and returns the new ones. Raises `OvertakenError`."""
    turns, known, summary = shown
    ledger.prefetch([key_of(memory.id) for memory in (*turns, *known)])
    summary_row = ledger.head(summary_family(turns[0]))
    still_known = [_live(ledger, fact.id) for fact in known]
    is_changed = [_live(ledger, turn.id) for turn in turns] != turns or ledger.live(summary_row) != summary
    if is_changed or not all(still_known):
        raise OvertakenError
    derived = map(ledger.live, ledger.select(Selection(derived=True, state=State.CURRENT)))
    stored = filter(None, (*derived, *still_known))
    facts = {_gist(fact): fact.id for fact in stored if is_open_to_revision(fact, turns[0].namespace)}
    replaceable, learnt = {(memory.id, memory.speaker) for memory in known}, []
    for memory, replaces in drafts:
        words, speaker, is_agents = gist = _gist(memory)
        if memory.type == SUMMARY:
            if summary_row:
                ledger.put(marker_for(summary_row))
            learnt.append(add_version(ledger, memory, family=summary_family(turns[0]), sent=0))
        elif is_agents and (words, speaker, False) in facts:
            continue
        elif same := _live(ledger, facts.get(gist)):
            _confirm(ledger, same, memory)
        else:
            old = _live(ledger, replaces) if (replaces, speaker) in replaceable and not is_agents else None
            # History may arrive out of order. What an earlier turn said is then no longer true, and the turn is enough.
            if old is None or _last_said(ledger, old) <= memory.time:
                learnt.append(_add(ledger, memory, old))
                facts[gist] = memory.id
    mark_read(ledger, turns)
    return learnt


def mark_read(ledger: Ledger, turns: Sequence[Memory]) -> None:
    for turn in turns:
        if (row := ledger.row(key_of(turn.id))) and ledger.live(row) == turn:
            ledger.save(replace(turn, distilled=True), row)


def _draft_fact(fact: Fact, turns: Sequence[Memory], now: float) -> list[Memory]:
    """In a group, what two people both say is a fact of each."""
    sources = [turn for turn in turns if turn.id in fact.source_ids]
    if not sources or fact.kind not in ("semantic", "preference"):
        raise InvalidInputError("a fact names none of the turns shown, or has an unknown kind")
    metadata = {"kind": fact.kind, "importance": fact.importance, "categories": list(fact.categories) or None}
    return [
        _derive(fact.text, own, metadata | {SPEAKER: speaker}, now)
        for speaker, own in map_reduce(sources, attrgetter("speaker")).items()
        if any(map(_speaks_for_the_user, own))
    ] or [replace(_derive(fact.text, sources, metadata | {"kind": "episodic"}, now), role="model")]


def _speaks_for_the_user(turn: Memory) -> bool:
    """A "yes" confirms what the agent said, and a "thanks" does not."""
    return turn.role != "model" and (not (said := read_turn(turn.text)).is_small_talk or bool(said.answer))


def _last_said(ledger: Ledger, fact: Memory) -> float:
    """Turns that confirmed it count too, and so do the markers of those that have expired."""
    rows = [ledger.row(key_of(turn_id)) for _, turn_id in fact.evidence]
    return max([fact.time, *(load(row.body).get("time", fact.time) for row in rows if row)])


def _confirm(ledger: Ledger, fact: Memory, draft: Memory) -> None:
    """Adds the draft's turns to those that support the same fact."""
    if fact.evidence and (row := ledger.row(key_of(fact.id))):
        evidence = tuple(dict.fromkeys(fact.evidence + draft.evidence))
        evidence = evidence[: _MOST_SOURCES - 1] + evidence[_MOST_SOURCES - 1 :][-1:]  # The latest dates it.
        ledger.save(replace(fact, evidence=evidence), row)


def _add(ledger: Ledger, memory: Memory, old: Memory | None) -> Memory:
    family = None
    if old and (row := ledger.row(key_of(old.id))):
        family, memory = row.family or own_family(old, memory), inherit(memory, old)
        ledger.put(row._replace(family=family))
    return add_version(ledger, memory, family=family, sent=0, reason="a later turn said otherwise")


def _live(ledger: Ledger, memory_id: str | None) -> Memory | None:
    return ledger.live(ledger.row(key_of(memory_id))) if memory_id else None


def _derive(text: str, sources: Sequence[Memory], metadata: Mapping[str, object], now: float) -> Memory:
    given = {**metadata, "namespace": sources[0].namespace}
    given = {name: value for name, value in given.items() if value is not None}
    return Memory(
        id=uuid.uuid4().hex,
        identity="content",
        text=checked_text("a fact", text).strip(),
        time=max(turn.time for turn in sources),
        order=first_order(1),
        source="extraction",
        session_id=sources[0].session_id,
        evidence=tuple((turn.session_id, turn.id) for turn in sources),
        written_at=now,
        **read_metadata(given, now=now).fields,
    )


def _gist(fact: Memory) -> tuple[str, str | None, bool]:
    """Two facts are the same if they differ only in case, spacing or the closing full stop, and are one speaker's.

    The last part says whether it was made from the agent's words alone.
    """
    is_agents = fact.role == "model" and fact.source == "extraction"
    return " ".join(fact.text.casefold().split()).strip(" .。!"), fact.speaker, is_agents

"""What an extraction changes: facts are added, confirmed or superseded, and their turns count as read."""

import logging
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from more_itertools import map_reduce

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import checked_text, first_order
from ..ingest.metadata import read_metadata
from ..language import read_turn
from ..ledger.codec import decode, load
from ..ledger.decisions import SUMMARY, inherit
from ..ledger.ledger import Ledger, is_expired, marker_for
from ..ledger.versions import add_version, new_place, own_family
from ..model.digests import digest, key_of
from ..model.errors import InvalidInputError
from ..model.memory import SPEAKER, Memory
from .extractor import Extraction, Fact
from .stretches import conversation_of

logger = logging.getLogger(__name__)

_MOST_SOURCES = 20
"""Keeps the row of a fact that is said every day small."""


def is_open_to_revision(memory: Memory, namespace: str | None) -> bool:
    """Whether an extractor may see and supersede this. Turns and anything with a `type`, as records have, are not."""
    return memory.identity != "event" and memory.type is None and memory.namespace == namespace


def summary_family(turn: Memory) -> int:
    return digest("summary", *conversation_of(turn))


def draft_facts(
    extraction: Extraction, turns: Sequence[Memory], summary: Memory | None, *, now: float
) -> list[tuple[Memory, str | None]]:
    """Each new memory, with the id that it claims to replace. Raises `InvalidInputError` if no fact is well formed."""
    shown = {turn.id: turn for turn in turns}
    drafts: list[tuple[Memory, str | None]] = []
    faults = []
    for fact in extraction.facts:
        try:
            drafts += _draft_fact(fact, shown, now)
        except InvalidInputError as fault:
            faults.append(fault)
    if faults and not drafts:
        raise faults[0]
    if faults:
        logger.warning("Distillation left out %d malformed facts: %s", len(faults), faults[0])
    if extraction.summary and not extraction.summary.isspace():
        memory = _derive(extraction.summary, turns, {"kind": "episodic", "type": SUMMARY}, now)
        drafts.append(
            (replace(memory, evidence=(summary.evidence if summary else ()) + memory.evidence), None)
        )
    return drafts


def learn(
    ledger: Ledger,
    drafts: Sequence[tuple[Memory, str | None]],
    *,
    turns: Sequence[Memory],
    known: Sequence[Memory],
    summary: Memory | None,
) -> list[Memory] | None:
    """Stores the drafts and returns the new ones, or None if what the extractor was shown has changed since."""
    ledger.prefetch([key_of(memory.id) for memory in (*turns, *known)])
    summary_row = ledger.head(summary_family(turns[0]))
    is_changed = any(_current(ledger, ledger.row(key_of(turn.id))) != turn for turn in turns)
    still_known = [row for fact in known if (row := ledger.row(key_of(fact.id))) and _current(ledger, row)]
    if is_changed or _current(ledger, summary_row) != summary or len(still_known) < len(known):
        return None
    namespace = turns[0].namespace
    facts = {}
    for row in (*ledger.select(Selection(derived=True, state=State.CURRENT)), *still_known):
        if (fact := _current(ledger, row)) and is_open_to_revision(fact, namespace):
            facts[_gist(fact), _is_agents(fact)] = row.key
    replaceable = {(memory.id, memory.speaker) for memory in known}
    learnt = []
    for memory, replaces in drafts:
        if memory.type == SUMMARY:
            if summary_row:
                ledger.put(marker_for(summary_row))
            ledger.save(memory, new_place(memory, family=summary_family(turns[0]), sent=0))
            learnt.append(memory)
            continue
        gist, is_agents = _gist(memory), _is_agents(memory)
        if (is_agents and (gist, False) in facts) or _confirm(ledger, facts.get((gist, is_agents)), memory):
            continue
        old_row = (
            ledger.row(key_of(replaces)) if replaces and (replaces, memory.speaker) in replaceable else None
        )
        old = _current(ledger, old_row)
        # History may arrive out of order. What an earlier turn said is then no longer true, and the turn is enough.
        if old is None or _last_said(ledger, old) <= memory.time:
            learnt.append(_add(ledger, memory, old_row))
            facts[gist, is_agents] = key_of(memory.id)
    mark_read(ledger, turns)
    return learnt


def mark_read(ledger: Ledger, turns: Sequence[Memory]) -> None:
    for turn in turns:
        row = ledger.row(key_of(turn.id))
        if row and _current(ledger, row) == turn:
            ledger.save(replace(turn, distilled=True), row)


def _draft_fact(fact: Fact, shown: Mapping[str, Memory], now: float) -> list[tuple[Memory, str | None]]:
    """In a group, what two people both say is a fact of each."""
    sources = [shown[name] for name in dict.fromkeys(fact.source_ids) if name in shown]
    if not sources or fact.kind not in ("semantic", "preference"):
        raise InvalidInputError("a fact names none of the turns shown, or has an unknown kind")
    metadata = {"kind": fact.kind, "importance": fact.importance, "categories": list(fact.categories) or None}
    return [
        (_derive(fact.text, turns, metadata | {SPEAKER: speaker}, now), fact.replaces)
        for speaker, turns in map_reduce(sources, attrgetter("speaker")).items()
        if any(map(_speaks_for_the_user, turns))
    ] or [(replace(_derive(fact.text, sources, metadata | {"kind": "episodic"}, now), role="model"), None)]


def _speaks_for_the_user(turn: Memory) -> bool:
    """A "yes" confirms what the agent said, and a "thanks" does not."""
    return turn.role != "model" and (not (said := read_turn(turn.text)).is_small_talk or bool(said.answer))


def _is_agents(fact: Memory) -> bool:
    """Whether it was made from the agent's words alone."""
    return fact.role == "model" and fact.source == "extraction"


def _last_said(ledger: Ledger, fact: Memory) -> float:
    """Turns that confirmed it count too, and so do the markers of those that have expired."""
    rows = [ledger.row(key_of(turn_id)) for _, turn_id in fact.evidence]
    return max([fact.time, *(load(row.body).get("time", fact.time) for row in rows if row)])


def _confirm(ledger: Ledger, key: int | None, draft: Memory) -> bool:
    """If the fact is already stored, adds the draft's turns to those that support it."""
    row = None if key is None else ledger.row(key)
    fact = _current(ledger, row)
    if row and fact and fact.evidence:
        evidence = tuple(dict.fromkeys(fact.evidence + draft.evidence))
        evidence = evidence[: _MOST_SOURCES - 1] + evidence[_MOST_SOURCES - 1 :][-1:]  # The latest dates it.
        ledger.save(replace(fact, evidence=evidence), row)
    return fact is not None


def _add(ledger: Ledger, memory: Memory, old_row: Row | None) -> Memory:
    if old_row is None or (old := _current(ledger, old_row)) is None:
        return add_version(ledger, memory, family=None, sent=0)
    family = old_row.family
    if family is None:
        family = own_family(old, memory)
        ledger.put(old_row._replace(family=family))
    return add_version(
        ledger, inherit(memory, old), family=family, sent=0, reason="a later turn said otherwise"
    )


def _current(ledger: Ledger, row: Row | None) -> Memory | None:
    return (
        decode(row.body) if row and row.state == State.CURRENT and not is_expired(row, ledger.now) else None
    )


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


def _gist(fact: Memory) -> tuple[str, str | None]:
    """Two facts of one speaker are the same if they differ only in case, spacing or the closing full stop."""
    return " ".join(fact.text.casefold().split()).strip(" .。!"), fact.speaker

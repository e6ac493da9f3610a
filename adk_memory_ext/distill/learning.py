"""What an extraction changes: facts are added, confirmed or superseded, and their turns count as read."""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import checked_text, first_order
from ..ingest.metadata import read_metadata
from ..ledger.codec import decode
from ..ledger.destroying import SUMMARY
from ..ledger.ledger import Ledger, is_expired, marker_for
from ..ledger.versions import add_version, inherit, new_place, own_family
from ..model.digests import digest, key_of
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from .extractor import Extraction

_STRETCH_TURNS = 60
STRETCH_CHARS = 24_000
_MOST_SOURCES = 20


def stretches(turns: Sequence[Memory]) -> Iterator[list[Memory]]:
    """Splits unread turns into runs for one model call each: of one session and namespace, oldest first."""
    ordered = sorted(turns, key=lambda turn: (turn.time, turn.order))
    places = {place: rank for rank, place in enumerate(dict.fromkeys(map(_place, ordered)))}
    ordered.sort(key=lambda turn: places[_place(turn)])
    for _, group in groupby(ordered, key=_place):
        stretch: list[Memory] = []
        size = 0
        for turn in group:
            if stretch and (len(stretch) == _STRETCH_TURNS or size + len(turn.text) > STRETCH_CHARS):
                yield stretch
                stretch, size = [], 0
            stretch.append(turn)
            size += len(turn.text)
        yield stretch


def is_unread(memory: Memory, now: float) -> bool:
    return memory.identity == "event" and not memory.distilled and memory.is_live(now)


def is_open_to_revision(memory: Memory, namespace: str | None) -> bool:
    """Whether an extractor may see and supersede this. Turns and anything with a `type`, as records have, are not."""
    return memory.identity != "event" and memory.type is None and memory.namespace == namespace


def summary_family(turn: Memory) -> int:
    return digest("summary", *_place(turn))


def draft_facts(
    extraction: Extraction, turns: Sequence[Memory], summary: Memory | None, *, now: float
) -> list[tuple[Memory, str | None]]:
    """Each new memory, with the id that it claims to replace. Raises `InvalidInputError` if any is malformed."""
    shown = {turn.id: turn for turn in turns}
    drafts: list[tuple[Memory, str | None]] = []
    for fact in extraction.facts:
        sources = [shown[name] for name in dict.fromkeys(fact.source_ids) if name in shown]
        if not sources or fact.kind not in ("semantic", "preference"):
            raise InvalidInputError("a fact names none of the turns shown, or has an unknown kind")
        metadata = {
            "kind": fact.kind,
            "importance": fact.importance,
            "categories": list(fact.categories) or None,
        }
        drafts.append((_derive(fact.text, sources, metadata, now), fact.replaces))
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
    rows = [ledger.row(key_of(turn.id)) for turn in turns]
    summary_row = ledger.head(summary_family(turns[0]))
    still_known = [
        row for memory in known if (row := ledger.row(key_of(memory.id))) and _standing(ledger, row)
    ]
    if (
        [_standing(ledger, row) for row in rows] != list(turns)
        or _standing(ledger, summary_row) != summary
        or len(still_known) < len(known)
    ):
        return None
    namespace = turns[0].namespace
    facts = {}
    for row in (*ledger.select(Selection(derived=True, state=State.CURRENT)), *still_known):
        if (fact := _standing(ledger, row)) and is_open_to_revision(fact, namespace):
            facts[_gist(fact.text)] = row.key
    replaceable = {memory.id for memory in known}
    learnt = []
    for memory, replaces in drafts:
        if memory.type == SUMMARY:
            if summary_row:
                ledger.put(marker_for(summary_row))
            ledger.save(memory, new_place(memory, family=summary_family(turns[0]), sent=0))
            learnt.append(memory)
        elif not _confirm(ledger, facts.get(_gist(memory.text)), memory):
            old = ledger.row(key_of(replaces)) if replaces and replaces in replaceable else None
            learnt.append(_add(ledger, memory, old))
            facts[_gist(memory.text)] = key_of(memory.id)
    for turn, turn_row in zip(turns, rows, strict=True):
        if turn_row:
            ledger.save(replace(turn, distilled=True), turn_row)
    return learnt


def _confirm(ledger: Ledger, key: int | None, draft: Memory) -> bool:
    """If the fact is already stored, adds the draft's turns to those that support it."""
    row = None if key is None else ledger.row(key)
    fact = _standing(ledger, row)
    if row and fact and fact.evidence:
        evidence = tuple(dict.fromkeys(fact.evidence + draft.evidence))[:_MOST_SOURCES]
        ledger.save(replace(fact, evidence=evidence), row)
    return fact is not None


def _add(ledger: Ledger, memory: Memory, old_row: Row | None) -> Memory:
    old = _standing(ledger, old_row)
    if old_row is None or old is None:
        return add_version(ledger, memory, family=None, sent=0)
    family = old_row.family
    if family is None:
        family = own_family(old, memory)
        ledger.put(old_row._replace(family=family))
    return add_version(
        ledger, inherit(memory, old), family=family, sent=0, reason="a later turn said otherwise"
    )


def _standing(ledger: Ledger, row: Row | None) -> Memory | None:
    return (
        decode(row.body) if row and row.state == State.CURRENT and not is_expired(row, ledger.now) else None
    )


def _derive(text: str, sources: Sequence[Memory], metadata: Mapping[str, object], now: float) -> Memory:
    given = {
        name: value
        for name, value in {**metadata, "namespace": sources[0].namespace}.items()
        if value is not None
    }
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


def _place(turn: Memory) -> tuple[str, str]:
    return turn.session_id or "", turn.namespace or ""


def _gist(text: str) -> str:
    """Two facts are the same if they differ only in case, spacing or the closing full stop."""
    return re.sub(r"\s+", " ", text.casefold()).strip(" .。!")

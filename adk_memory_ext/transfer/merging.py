"""What each line of an import changes. The later version wins, and what either side destroyed stays gone."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ..backends.stores.base import Row, Selection, State
from ..ingest.drafts import Draft
from ..ledger import decisions, destroying, writing
from ..ledger.codec import decode, encode, load
from ..ledger.decisions import digest_of, key_family, without_sources
from ..ledger.ledger import (
    SCOPE_NOTE,
    Ledger,
    holds_memory,
    is_expired,
    marker_for,
    owner_in,
    session_key,
    session_note,
    trace_in,
)
from ..ledger.versions import add_version, retire
from ..model.digests import key_of
from ..model.memory import Memory
from ..model.scope import Scope
from .lines import Item, Line
from .schema import Exported

Outcome = Literal["stored", "present", "destroyed", "expired", "replaced", "removed"]


def merge_order(item: Item) -> tuple[int, float, int]:
    """Sorts a scope's lines into the order in which they are merged, whatever their order in the file.

    Heads come before their earlier versions. Markers follow the memories, so that a fact has all
    its sources before any is taken away, and reach a history before its head. Erasures come last, or they
    would shut out the file's own memories.
    """
    if isinstance(item, Exported):
        return item.place.state, item.memory.written_at, item.memory.order
    if isinstance(item, Draft):
        return 2, item.memory.time, item.memory.order
    return (3, 0, load(item.body)["order"]) if item.state == State.GONE else (4, 0, 0)


def rewritten(item: Exported | Draft, memory: Memory) -> Exported | Draft:
    """The item as the write policy wants it. A resend will pass the same policy, so its digest follows."""
    if isinstance(item, Draft):
        return item._replace(memory=memory)
    if memory is item.memory or item.place.digest != digest_of(item.memory):
        return Exported(memory, item.place)
    return Exported(memory, item.place._replace(digest=digest_of(memory)))


def merge(lines: Sequence[Line], ledger: Ledger) -> tuple[Scope | None, Counter[str]]:
    """Applies lines of one scope, in `merge_order`. Returns whose it was before, and how many had each outcome."""
    _prefetch(ledger, [line.item for line in lines])
    named, outcomes = owner_in(ledger.note(SCOPE_NOTE)), Counter[str]()
    for line in lines:
        item, outcome = line.item, None
        if isinstance(item, Exported):
            outcome = _merge_exported(ledger, item)
        elif isinstance(item, Draft) and item.memory.status != "current":
            outcome = _merge_replaced(ledger, item)
        elif isinstance(item, Draft) and item.memory.identity == "event" and line.owner:
            outcome = _merge_turn(ledger, line.owner, item)
        elif isinstance(item, Draft):
            outcome = _merge_draft(ledger, item)
        elif item.state == State.GONE:
            outcome = _merge_marker(ledger, item)
        else:
            _merge_note(ledger, item)
        if outcome:
            outcomes[outcome] += 1
        if outcome in ("stored", "replaced") and line.owner:
            writing.name_scope(ledger, line.owner)
    return named, outcomes


def _prefetch(ledger: Ledger, items: Sequence[Item]) -> None:
    keys: set[int] = {SCOPE_NOTE}
    families: set[int | None] = set()
    for item in items:
        if isinstance(item, Row):
            keys.add(item.key)
            continue
        keys |= {key_of(item.memory.id), session_note(item.memory.session_id)}
        if isinstance(item, Exported):
            keys.add(item.place.key)
        families.add(item.place.family if isinstance(item, Exported) else decisions.family_of(item))
    ledger.prefetch(keys, [family for family in families if family is not None])


def _merge_exported(ledger: Ledger, item: Exported) -> Outcome:
    memory, place = item.memory, item.place
    if place.state == State.RETIRED:
        _retire_if_replaced(ledger, memory, place)
    row = ledger.row(place.key)
    if place.state == State.CURRENT:
        if memory.identity == "event":
            memory, row = writing.locate_turn(ledger, memory)
        family = place.family if memory.key is None else key_family(memory)
        place = place._replace(key=key_of(memory.id), family=family)
    if memory.is_expired(ledger.now):
        if row is None:
            expired = place._replace(body=encode(memory), session=session_key(memory.session_id))
            ledger.put(marker_for(expired, expired=True))
        return "expired"
    if row and not holds_memory(row) and _keeps_out(row, memory, place.digest):
        return _outcome_of(row)
    if row and holds_memory(row) and _is_same_version(row, memory, place.digest):
        return _update(ledger, row, memory)
    supported = _without_lost_sources(ledger, memory)
    if supported is None or _is_erased(ledger, memory, memory.written_at):
        return "destroyed"
    head = ledger.head(place.family)
    if place.state == State.RETIRED:
        return "present" if row and holds_memory(row) else _merge_earlier(ledger, supported, place, head)
    rivals = [each for each in (row, head) if each and holds_memory(each)]
    if not all(_is_later(memory, place.digest, rival) for rival in rivals):
        return "present"
    add_version(ledger, supported, family=place.family, sent=place.digest)
    return "stored"


def _retire_if_replaced(ledger: Ledger, memory: Memory, place: Row) -> None:
    """If a superseded version, or one before it, is still the latest of its id here, puts that behind the head."""
    latest = ledger.row(key_of(memory.id))
    head = ledger.head(place.family)
    if head is None or head.family is None or latest is None or latest == head or not holds_memory(latest):
        return
    is_same = _is_same_version(latest, memory, place.digest)
    if latest.state == State.CURRENT if is_same else _is_later(memory, place.digest, latest):
        stays = is_same and place.key == latest.key
        retire(
            ledger, latest, decode(head.body) if stays else memory, head.family, memory.reason or "superseded"
        )
        if not stays:
            ledger.put(marker_for(latest, erased=True))  # Its place is for a later line.


def _merge_earlier(ledger: Ledger, memory: Memory, place: Row, head: Row | None) -> Outcome:
    """An earlier version is stored only behind a head, so that it is destroyed when the head is."""
    latest = ledger.row(key_of(memory.id))
    if latest and latest.state == State.GONE and _keeps_out(latest, memory, place.digest):
        return _outcome_of(latest)
    if head is None:
        return "present" if latest and holds_memory(latest) else "destroyed"
    if memory.version >= decode(head.body).version:
        return "present"
    if memory.version == 1 and any(
        _is_same_version(row, memory, place.digest) for row in ledger.versions(head)
    ):
        return "present"
    if head.expires_at is not None and not memory.is_expired(head.expires_at):
        memory = replace(memory, expires_at=head.expires_at)
    ledger.save(memory, place)
    return "stored"


def _update(ledger: Ledger, row: Row, memory: Memory) -> Outcome:
    """Takes over what has become of a version that is already here. A tombstone is never lifted."""
    old = decode(row.body)
    evidence = (_without_lost_sources(ledger, memory) or old).evidence
    new = replace(
        decisions.with_later_mark(old, memory),
        distilled=old.distilled or memory.distilled,
        evidence=tuple(dict.fromkeys(old.evidence + evidence)),
        session_id=old.session_id or memory.session_id,
    )
    is_hidden = old.status == "current" and memory.status == "tombstoned"
    # A version that this import has just superseded gets the true reason and time.
    was_retired_sooner = old.status == memory.status and (memory.retired_at or 0) < (old.retired_at or 0)
    if is_hidden or was_retired_sooner:
        new = replace(new, status=memory.status, reason=memory.reason, retired_at=memory.retired_at)
    if new != old:
        ledger.save(new, row)
    return "stored" if is_hidden or new.mark != old.mark else "present"


def _merge_turn(ledger: Ledger, owner: Scope, draft: Draft) -> Outcome:
    """A turn from another tool is written as one from a session is."""
    if draft.memory.is_expired(ledger.now):
        return "expired"
    if writing.write(ledger, owner, [draft]):
        return "stored"
    _, row = writing.locate_turn(ledger, draft.memory)
    return "destroyed" if row is None else "present" if holds_memory(row) else _outcome_of(row)


def _merge_draft(ledger: Ledger, draft: Draft) -> Outcome:
    """Like `add_memory`, except that a line is never taken as said anew: the same file may be read again."""
    draft = writing.locate_entry(ledger, draft)
    memory, sent, family = draft.memory, digest_of(draft.memory), decisions.family_of(draft)
    row = ledger.row(key_of(memory.id))
    if row and row.state == State.GONE and not (draft.dated and memory.time > trace_in(row).time):
        return _outcome_of(row)
    if memory.is_expired(ledger.now) or (row and row.digest == sent and is_expired(row, ledger.now)):
        return "expired"
    if row and row.digest == sent:
        return "present" if holds_memory(row) else _outcome_of(row)
    if draft.dated and _is_erased(ledger, memory, memory.time):
        return "destroyed"
    head = ledger.head(family)
    rivals = [
        each for each in (row, head) if each and holds_memory(each) and not is_expired(each, ledger.now)
    ]
    if draft.dated and any(decode(rival.body).time > memory.time for rival in rivals):
        return "present"
    for rival in rivals:
        may_be_resend = rival is row or decisions.is_anonymous(draft)
        if may_be_resend and any(version.digest == sent for version in ledger.versions(rival)):
            return "present"
    # As a dated entry it keeps the id that its content gives it, which is how the next import knows it.
    return "stored" if writing.write_entry(ledger, Draft(memory), family) else "present"


def _merge_replaced(ledger: Ledger, draft: Draft) -> Outcome:
    """What another tool has replaced is stored and hidden, so that no earlier export makes it current again."""
    outcome = _merge_draft(ledger, draft._replace(memory=replace(draft.memory, status="current")))
    row = ledger.row(key_of(draft.memory.id))
    if row is None or not holds_memory(row):
        return outcome
    if (memory := decode(row.body)).status == "current":
        ledger.save(replace(memory, status="tombstoned", reason="replaced", retired_at=ledger.now), row)
    return "replaced"


def _merge_marker(ledger: Ledger, marker: Row) -> Outcome | None:
    """A marker destroys the version that it stands for, or an earlier one, and never a later."""
    row, mark = ledger.row(marker.key), load(marker.body)
    if row is None or (row.state == State.GONE and _outdates(marker, row)):
        ledger.put(marker)
    if row is None or not holds_memory(row) or mark.get("expired"):
        return None
    memory = decode(row.body)
    if memory.identity == "event":
        # An event's id need only be unique within its session.
        same_session = decisions.may_share_session(row.session, marker.session)
        is_meant = same_session and (memory.time == mark["time"] or memory.order == mark["order"])
    else:
        is_meant = memory.order <= mark["order"] or (
            memory.identity == "content" and memory.time == mark["time"]
        )
    if not is_meant:
        return None
    destroying.destroy_version(ledger, row)
    if (left := ledger.row(marker.key)) and left.state == State.GONE:
        ledger.put(marker)
    return "removed"


def _merge_note(ledger: Ledger, incoming: Row) -> None:
    row = ledger.row(incoming.key)
    if row and row.state != State.NOTE:
        return
    note, theirs = ledger.note(incoming.key), load(incoming.body)
    for name in theirs.keys() - {"erased_at"}:
        note[name] = sorted({*theirs[name], *note.get(name, ())})
    if theirs.get("erased_at", -math.inf) > note.get("erased_at", -math.inf):
        note["erased_at"] = theirs["erased_at"]
        if "user_id" in note and not ledger.select(Selection(state=State.CURRENT, limit=1)):
            # Nothing of the erased user is left here either, so the name goes too.
            note, ledger.destroyed = {"erased_at": note["erased_at"]}, True
    ledger.set_note(incoming.key, note)


def _outcome_of(marker: Row) -> Outcome:
    return "expired" if load(marker.body).get("expired") else "destroyed"


def _keeps_out(marker: Row, memory: Memory, sent: int) -> bool:
    """Only an id that the caller chose can be used again, and only for new content."""
    if marker.state == State.NOTE or memory.identity != "id":
        return True
    return bool(memory.order <= load(marker.body)["order"] or (marker.digest == sent and memory.version == 1))


def _outdates(marker: Row, other: Row) -> bool:
    """Of two markers for one version, the one without a digest is from an erasure."""
    return (load(marker.body)["order"], not marker.digest) > (load(other.body)["order"], not other.digest)


def _is_same_version(row: Row, memory: Memory, sent: int) -> bool:
    old = decode(row.body)
    if (old.written_at, old.order) == (memory.written_at, memory.order):
        # A turn keeps its order through its versions.
        return memory.identity != "event" or old.version == memory.version
    # Two databases may each have been sent the same thing.
    return (old.id, row.digest) == (memory.id, sent) and old.version == memory.version == 1


def _is_later(memory: Memory, sent: int, rival: Row) -> bool:
    old = decode(rival.body)
    is_correction = (old.id, rival.digest) == (memory.id, sent) and old.text != memory.text
    if is_correction and 1 in (old.version, memory.version):
        # A correction is later than what it corrects, whenever each database was sent that.
        return memory.version > old.version
    return (memory.written_at, memory.order, memory.version) > (old.written_at, old.order, old.version)


def _is_erased(ledger: Ledger, memory: Memory, known_since: float) -> bool:
    fence = ledger.fence(memory.session_id)
    return known_since < fence.erased_at or fence.stops(Draft(memory))


def _without_lost_sources(ledger: Ledger, memory: Memory) -> Memory | None:
    """A derived memory without the turns that were destroyed here, or None if it must go with them."""

    def is_lost(_: str | None, turn_id: str) -> bool:
        row = ledger.row(key_of(turn_id))
        return row is not None and row.state == State.GONE and _outcome_of(row) == "destroyed"

    return without_sources(memory, is_lost)

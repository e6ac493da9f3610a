"""The rules of a memory's life that need no ledger: digests, the fence, what an edit keeps, and a rewind's span."""

import json
import logging
import math
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..ingest.attachments import without_attachments
from ..ingest.drafts import Draft
from ..ingest.events import content_id
from ..ingest.metadata import REMEMBERED_IN, VALUE_SCHEMA, checked_json, fields_of
from ..ingest.withheld import replies_in
from ..model import limits
from ..model.digests import digest, key_of
from ..model.errors import InvalidInputError
from ..model.memory import MARKED_AT, PROFILE_MARK, Memory

logger = logging.getLogger(__name__)

SUMMARY = "summary"
"""The `type` of a session's summary. It may repeat any of its turns, so it is destroyed with any one of them."""

_PROVENANCE = ("session_id", "agent", "source", REMEMBERED_IN)
_CLOCK_JITTER = 5.0  # Seconds by which two healthy hosts may differ.
# A turn that is dated further ahead than this is misdated, and says nothing of our clock.
_CLOCK_SKEW = 300.0


class Trace(NamedTuple):
    """Where a memory, or the marker that it left, stands in its session. Ids are given by `optional_key`."""

    key: int
    is_turn: bool
    session: int
    time: float
    order: int
    invocation: int

    @property
    def position(self) -> tuple[float, float]:
        return self.time, self.order


def optional_key(name: str | None) -> int:
    """`key_of` an id, or 0 for none."""
    return key_of(name) if name else 0


# Digests. They are stored, so they never change.


def turn_digest(text: str) -> int:
    """Tells whether what was said has changed. Attachments do not count, as version 1.0 stored none."""
    return checksum(without_attachments(text[: limits.TEXT_CHARS]))


def checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass")) + 1  # Never 0, the digest of a marker.


def entry_digest(memory: Memory) -> int:
    """Covers an entry's content, but not its time or expiry, which differ on a retry, nor a record's schema."""
    own = {name: value for name, value in memory.metadata.items() if name != VALUE_SCHEMA}
    metadata = json.dumps(own, sort_keys=True) if memory.identity == "id" else ""
    return digest(memory.text, memory.author or "", metadata)


def digest_of(memory: Memory) -> int:
    return turn_digest(memory.text) if memory.identity == "event" else entry_digest(memory)


def key_family(memory: Memory) -> int | None:
    """The family that all the values of one `key` share, in one namespace and from one speaker."""
    return None if memory.key is None else digest("key", *_filed_under(memory))


def _filed_under(memory: Memory) -> tuple[str, ...]:
    return memory.namespace or "", memory.key or "", *filter(None, [memory.speaker])


def is_anonymous(draft: Draft) -> bool:
    """Whether an entry has neither an id nor a time. It is being said now, so no marker keeps it out."""
    return draft.memory.identity == "content" and not draft.dated


def id_from_content(memory: Memory, *, dated: bool) -> str:
    return content_id(memory.text, memory.author, memory.time if dated else None, *_filed_under(memory))


def family_of(draft: Draft) -> int | None:
    """A key's family. With no key, an anonymous entry has that of its content, by which a resend finds it."""
    if draft.memory.key is None and is_anonymous(draft):
        return digest("content", draft.memory.id)
    return key_family(draft.memory)


# Erasure


class Fence(NamedTuple):
    """Keeps out of a session what was said before an erasure or inside a rewind, even if it was never stored.

    Attributes:
        erased_at: When the session, or its whole scope, was last erased.
        rewound: The invocations that rewinds went back to.
    """

    erased_at: float
    rewound: Collection[int]

    def stops(self, draft: Draft) -> bool:
        memory = draft.memory
        if draft.made_at is not None:
            return draft.made_at < self.erased_at
        if draft.dated and not draft.is_fresh and memory.time < self.erased_at:
            # An entry outside any session may be a new statement about the past.
            return memory.identity == "event" or memory.session_id is not None
        if not self.rewound or not (run := memory.invocation_id):
            return False
        return key_of(run) in self.rewound or (
            memory.author != "user" and key_of(replies_in(run)) in self.rewound
        )


def erasure_time(now: float, earlier: float, erased: Iterable[Trace]) -> float:
    """The time to record for an erasure. A slow clock puts it before neither an `earlier` one nor its own turns."""
    said = (each.time + 1e-6 for each in erased if each.is_turn and each.time < now + _CLOCK_SKEW)
    return max(now, earlier, max(said, default=now))


def admissible(drafts: Collection[Draft], fences: Mapping[str | None, Fence], now: float) -> list[Draft]:
    """The drafts that pass their sessions' fences. It warns if an erasure in the future stops one.

    Of an id that comes twice in a batch only the last form counts, or each resend would add two versions.
    """
    last = {draft.memory.id: draft for draft in drafts}
    passed, erased_at = [], -math.inf
    for draft in drafts:
        if (fence := fences[draft.memory.session_id]).stops(draft):
            erased_at = max(erased_at, fence.erased_at)
        elif draft.memory.identity == "content" or last[draft.memory.id] is draft:
            passed.append(draft)
    # ADK dates its events by the system's clock, whichever one the service was given.
    ahead = erased_at - min(now, time.time())
    if ahead > _CLOCK_JITTER:
        logger.warning(
            "Turns were not stored, as they are dated before an erasure that is %d s in the future. The clock"
            " of the host that erased was fast, or this host's is slow; set both right",
            ahead,
        )
    return passed


def may_share_session(one: int | None, other: int | None) -> bool:
    """An event may be sent with its session's id or without."""
    return one == other or not one or not other


# Edits


def marked(memory: Memory, mark: object, at: object) -> Memory:
    """With no mark, only the time stays, by which an earlier export is known not to bring the mark back."""
    kept = {name: value for name, value in memory.metadata.items() if name != PROFILE_MARK}
    return replace(memory, metadata=kept | {MARKED_AT: at} | ({PROFILE_MARK: mark} if mark else {}))


def with_later_mark(memory: Memory, other: Memory) -> Memory:
    own, theirs = (str(each.metadata.get(MARKED_AT, "")) for each in (memory, other))
    return marked(memory, other.mark, theirs) if theirs > own else memory


def inherit(memory: Memory, old: Memory) -> Memory:
    """Gives a new value the old one's metadata wherever it has none of its own, apart from its origin."""
    kept = {name: value for name, value in old.metadata.items() if name not in _PROVENANCE}
    if old.mark == "excluded":  # That was said of the old words. A pin passes on.
        del kept[PROFILE_MARK]
    if kept.keys() <= memory.metadata.keys():
        return memory
    own = {name: value for name, value in fields_of(kept).items() if name not in memory.metadata}
    return replace(memory, metadata=checked_json({**kept, **memory.metadata}), **own)


def amended(
    old: Memory, text: str, fields: Mapping[str, Any], *, now: float, order: int, correction: bool = False
) -> Memory:
    """`old` with new text, and with `fields` laid over its own. A turn and a record keep their time.

    A `correction` keeps the time and the sources of any memory. Other new text is the caller's, and is said now.
    """
    kept = {name: value for name, value in old.metadata.items() if correction or name != REMEMBERED_IN}
    changes = {**fields, "metadata": checked_json({**kept, **fields["metadata"]})}
    if old.identity == "event":
        changes.pop("key", None)
    elif not is_record(old):
        changes |= {"time": old.time if correction else now, "order": order}
    elif text == old.text or _value_of(changes["metadata"]) != _value_of(old.metadata):
        changes["order"] = order
    else:
        raise InvalidInputError(
            "That memory is a record, whose value would contradict the new text; record it again under"
            ' its id, or pass the new value too, as custom_metadata={"value": its JSON}'
        )
    changes |= {"status": "current", "reason": None, "retired_at": None}
    return replace(old, text=text, written_at=now, evidence=old.evidence if correction else (), **changes)


def _value_of(metadata: Mapping[str, Any]) -> object:
    try:
        return json.loads(metadata["value"])
    except (RecursionError, TypeError, ValueError):
        return metadata["value"]


def is_record(memory: Memory) -> bool:
    """Whether it has a model's JSON beside its text, as `RecordType` writes it."""
    value = memory.metadata.get("value")
    return memory.type is not None and isinstance(value, str) and value.startswith("{")


# What was derived


def without_sources(memory: Memory, is_lost: Callable[[str | None, str], bool]) -> Memory | None:
    """A memory without the lost turns among its evidence, or None if it must be destroyed with them."""
    left = with_sources_left(memory, is_lost)
    return left if left is memory or (left.evidence and memory.type != SUMMARY) else None


def with_sources_left(memory: Memory, is_lost: Callable[[str | None, str], bool]) -> Memory:
    left = tuple(source for source in memory.evidence if not is_lost(*source))
    if left == memory.evidence:
        return memory
    return replace(memory, evidence=left, session_id=left[0][0] if left else memory.session_id)


# Rewinds


class Span(NamedTuple):
    """What a rewind takes back in a session: an invocation, and all from the position `start` until `end`."""

    session: int
    invocation: int
    start: tuple[float, float]
    end: tuple[float, float]

    def covers(self, turn: Trace) -> bool:
        inside = turn.invocation == self.invocation or self.start <= turn.position <= self.end
        return inside and turn.is_turn and turn.session == self.session


def was_remembered_in(memory: Memory, runs: Collection[int]) -> bool:
    """Whether `remember` stored this in one of these invocations. A record stays, as its event did happen."""
    run = memory.metadata.get(REMEMBERED_IN)
    return memory.identity != "event" and isinstance(run, str) and key_of(run) in runs


def rewind_span(
    turns: Iterable[Trace], invocation: int, session: int, since: float | None, until: float
) -> Span:
    """Finds where an invocation began: in its earliest turn, even a destroyed one, or at the time `since`.

    A rewind that came with no session takes that of the turn. If nothing shows a start, the span is empty.
    """
    starts = [
        (turn.position, turn.session)
        for turn in turns
        if turn.invocation == invocation and session in (0, turn.session)
    ]
    if since is not None and (session or not starts):
        starts.append(((since, math.inf), session))
    start, session = min(starts, default=((math.inf, 0), session))
    return Span(session, invocation, start, (until, math.inf))

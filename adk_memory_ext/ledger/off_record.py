"""Keeps what is off the record out of a write, even if its request came in an earlier batch.

Where a session's cover changes, a marker says so. Those are filed under a session of their own, so that they are
quick to find, and no rewind or erasure takes them for turns.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from google.adk.events.event import Event

from ..ingest.drafts import draft_turns, turn_fields
from ..ingest.events import Turn
from ..ingest.off_record import Cover, covers, log_kept_out
from ..model.digests import key_of
from ..model.memory import Memory
from ..model.times import to_seconds
from .decisions import Trace

_COVERS = {key_of(cover.name): cover for cover in Cover}


def kept_out(
    events: Sequence[Event],
    turns: Sequence[Turn],
    new: Sequence[Turn],
    session_id: str | None,
    traces_in: Callable[[int], Iterable[Trace]],
    now: float,
) -> tuple[set[str], list[Memory]]:
    """The ids of the `new` ones among a batch's `turns` that must not be stored, and the markers to leave.

    Args:
        traces_in: Gives the markers of the session with that key.
    """
    if not new:
        return set(), []
    session, start = f"{session_id or ''}:off-record", to_seconds(events[0].timestamp)
    own = key_of(f"{session}:{events[0].id}")
    changes = sorted(traces_in(key_of(session)), key=attrgetter("position"))
    earlier = [_COVERS.get(each.invocation) for each in changes if each.time <= start and each.key != own]
    found = covers(turns, {turn.id for turn in new}, (earlier and earlier[-1]) or Cover.NOTHING)
    barred, marks = [], []
    # The markers tell how things stood before the first new turn, which may be well into the batch.
    cover = next((_COVERS.get(each.invocation) for each in changes[::-1] if each.time <= new[0].time), None)
    for turn in new:
        if found[turn.id]:
            barred.append(turn._replace(text="", attachments=()))
        if turn.role == "user" and (found[turn.id] or cover):
            cover = found[turn.id]
            marks.append(Turn(f"{session}:{turn.id}", "", "user", "user", turn.time, cover.name, False))
    log_kept_out(len(barred))
    fields = turn_fields(session_id, None, now=now)
    markers = [each.memory for each in draft_turns(barred, fields, now=now)]
    markers += [replace(each.memory, session_id=session) for each in draft_turns(marks, fields, now=now)]
    return {turn.id for turn in barred}, markers

"""Which turns the user asked not to be remembered. Each verdict is a guess, so none destroys anything."""

import logging
from bisect import bisect_right
from collections.abc import Collection, Sequence
from enum import IntEnum

from google.adk.events.event import Event

from ..language import is_bare_request, read_turns
from ..runtime.process import Recent
from .events import Turn, read_events

logger = logging.getLogger(__name__)

# Of the user's own, which include changes of state. In a group, others speak between one person's messages.
_EVENTS_BACK = 30


class Cover(IntEnum):
    """What is off the record in an exchange, which is a turn of the user's and the replies to it."""

    NOTHING = 0
    EXCHANGE = 1
    NEXT_TOO = 2


# By the hash of each text, as a turn is judged by the tools, the sender and the service.
_verdicts: Recent[Cover] = Recent(20_000)


def covers(turns: Sequence[Turn], wanted: Collection[str], before: Cover = Cover.NOTHING) -> dict[str, Cover]:
    """The cover of each `wanted` turn. Only their exchanges, and their speakers' ones before, are read.

    Args:
        before: The cover of the exchange that was under way when `turns` begin.
    """
    said = [at for at, turn in enumerate(turns) if turn.role == "user"]
    exchanges = {turn.id: bisect_right(said, at) - 1 for at, turn in enumerate(turns) if turn.id in wanted}
    latest: dict[str | None, int] = {}
    previous: dict[int, int] = {}  # Each exchange's last one by the same speaker. -1 is before `turns`.
    for number, speaker in enumerate(turns[at].controls.speaker for at in said):
        previous[number], latest[speaker] = latest.get(speaker, -1), number
    own = {*exchanges.values()} - {-1}
    read = [*{*own, *(previous[number] for number in own)} - {-1}]
    asked = dict(zip(read, _asked_in([turns[said[each]].text for each in read]), strict=True))
    asked[-1] = before
    return {
        name: asked[number] or Cover(number >= 0 and asked[previous[number]] == Cover.NEXT_TOO)
        for name, number in exchanges.items()
    }


def covered_events(session: Sequence[Event], wanted: Collection[str]) -> set[str]:
    """Those of a session's `wanted` events that are off the record. Its earlier ones are not read."""
    first = next((at for at, event in enumerate(session) if event.id in wanted), len(session))
    own = [at for at, event in enumerate(session) if event.author == "user" or event.input_transcription]
    start = max(bisect_right(own, first) - _EVENTS_BACK, 0)
    if any(session[at].actions.rewind_before_invocation_id for at in own[start:]):
        start = 0
    turns = read_events([session[at] for at in own[start:]]).turns
    # What is left of a turn that also asked to forget something has a longer id, but the same time.
    names = {(turn.invocation_id, turn.time): turn.id for turn in turns}
    ids, opener, openers = {turn.id for turn in turns}, None, {}
    for event in session[own[start] if own else 0 :]:
        if event.id in ids:
            opener = event.id
        elif event.author == "user" and event.content:
            opener = names.get((event.invocation_id, event.timestamp), opener)
        if opener and event.id in wanted:
            openers[event.id] = opener
    found = covers(turns, set(openers.values()))
    return {name for name, opener in openers.items() if found.get(opener)}


def log_kept_out(count: int) -> None:
    if count:
        logger.warning("%d events were not stored, as the user asked that they not be remembered", count)


def _asked_in(texts: Sequence[str]) -> list[Cover]:
    found = {text: known for text in texts if (known := _verdicts.get(hash(text))) is not None}
    new = [*{*texts} - found.keys()]
    for text, reading in zip(new, read_turns([(text, "user") for text in new]), strict=True):
        found[text] = _verdicts.put(hash(text), Cover(reading.is_private and 1 + is_bare_request(text)))
    return [found[text] for text in texts]

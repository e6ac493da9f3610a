"""What is news in a session that is sent again, judged by the digests that are stored for it."""

from collections.abc import Mapping, Sequence
from itertools import islice

from google.adk.events.event import Event

from ..ingest.calls import Tools, answer_in, event_of, finished_results, is_stored, with_their_calls
from ..ingest.events import Transcript, Turn, is_users_turn, read_event
from ..ingest.withheld import is_forgetting
from ..model.digests import key_of
from .decisions import checksum, turn_digest

Digests = Mapping[int, int]
"""By key, the digest of each of a session's memories. That of a destroyed turn is 0."""


def place_to_read_from(events: Sequence[Event], digests: Digests, tools: Tools) -> int | None:
    """Where reading must begin to find all that is new, edited or taken back, or None if there is no such thing."""
    for place, event in enumerate(events):
        parts = content.parts if (content := event.content) else None
        text = parts[0].text if parts and len(parts) == 1 else None
        if text and digests.get(key_of(event.id)) == checksum(text):
            continue  # Nearly every event is one part of text, stored as it is.
        if _is_news(event, digests, tools):
            # A new turn is judged with its own exchange, the one before, and any between that were kept out.
            stored = (at for at in range(place - 1, 0, -1) if digests.get(key_of(events[at].id)))
            openers = (at for at in stored if is_users_turn(events[at]))
            rest = list(events[(start := next(islice(openers, 1, None), 0)) :])
            stands_alone = start and not any(map(_reaches_back, rest))
            return start if stands_alone and len(with_their_calls(rest, [*events])) == len(rest) else 0
    return None


def unseen(transcript: Transcript, digests: Digests) -> Transcript:
    """Drops the turns that are unchanged or destroyed."""

    def is_seen(turn: Turn) -> bool:
        # An event's results do not change, and version 1.1 put all of them in one memory.
        if turn.from_tool or event_of(turn.id) != turn.id:
            return key_of(event_of(turn.id)) in digests
        return digests.get(key_of(turn.id)) in (0, turn_digest(turn.text))

    turns = [turn for turn in transcript.turns if not (digests and is_seen(turn))]
    rewound = [turn for turn in transcript.rewound if digests.get(key_of(turn.id)) != 0]
    private = [turn for turn in transcript.private if key_of(turn.id) not in digests]
    return Transcript(turns, rewound, transcript.rewinds, private)


def _is_news(event: Event, digests: Digests, tools: Tools) -> bool:
    turn = read_event(event)
    if _reaches_back(event) or (turn and digests.get(key_of(turn.id)) not in (0, turn_digest(turn.text))):
        return True
    results = finished_results(event) if turn or key_of(event.id) not in digests else ()
    has_results = any(is_stored(each.name or "", tools) or answer_in(event, each) for each in results)
    return has_results or bool(tools and event.error_code)


def _reaches_back(event: Event) -> bool:
    return bool(event.actions.rewind_before_invocation_id) or is_forgetting(event)

"""The marks that `forget` leaves in a session. They say which words are not to be stored, and hold none of them.

A mark is part of an event's state change, so it holds in every process and each time that the session is sent.
"""

from collections.abc import Iterable, Sequence

from google.adk.events.event import Event

MARK = "_adk_memory_ext:withheld:"
"""Begins the state key of a mark. Its value gives, for each turn's id, the start and end of each withheld stretch."""

Spans = dict[str, list[tuple[int, int]]]


def is_forgetting(event: Event) -> bool:
    """Whether this is the result of `forget`, or of an agent that called it. Sessions from 1.1 have no marks."""
    for part in (event.content and event.content.parts) or ():
        result = part.function_response
        if result and result.name in ("forget", "forget_shared") and "status" in (result.response or {}):
            return True
    delta = event.actions.state_delta
    return bool(delta) and any(key.startswith(MARK) and delta[key] is not None for key in delta)


def withheld_in(events: Iterable[Event]) -> Spans:
    withheld: Spans = {}
    for event in events:
        for key, mark in event.actions.state_delta.items():
            if key.startswith(MARK) and isinstance(mark, dict):
                for name, spans in mark.items():
                    withheld.setdefault(name, []).extend((int(start), int(end)) for start, end in spans)
    return withheld


def remainder(name: str, text: str, spans: Sequence[tuple[int, int]]) -> tuple[str, str]:
    """The id and the text of what is left of a turn. Under its own id it would become a version of the whole."""
    pieces, at = [], 0
    for start, end in sorted(spans):
        pieces.append(text[at:start])
        at = max(at, end)
    left = " ".join(filter(None, map(str.strip, [*pieces, text[at:]])))
    return (f"{name}~{len(left)}", left) if spans else (name, text)


def without_content(event: Event) -> Event:
    """Keeps the event's place and its other actions."""
    delta = {key: value for key, value in event.actions.state_delta.items() if not key.startswith(MARK)}
    blank = dict.fromkeys(("content", "input_transcription", "output_transcription"))
    return event.model_copy(
        update={**blank, "actions": event.actions.model_copy(update={"state_delta": delta})}
    )


def replies_in(invocation_id: str) -> str:
    """The name under which the agents' turns of an invocation are barred, while the user's are not."""
    return f"{invocation_id}:replies"

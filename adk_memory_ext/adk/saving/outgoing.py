"""What a save sends in place of each event. The session's own events are never changed."""

import json
from collections.abc import Awaitable, Callable
from functools import partial

from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.genai import types

from ...ingest.attachments import with_attachments
from ...ingest.controls import stamp_of
from ...ingest.events import read_event
from ...ingest.text import tool_result_text, tool_results
from ...model.errors import ConfigurationError
from ...runtime.process import awaited, in_thread

EventFilter = Callable[[Event], bool | Awaitable[bool]]
Redact = Callable[[str], str | Awaitable[str]]


def stand_in(event: Event, content: types.Content | None = None) -> Event:
    """Keeps only an event's place, rewind and transfer, which tell what is taken back and who answered whom."""
    return Event(
        id=event.id,
        invocation_id=event.invocation_id,
        author=event.author,
        timestamp=event.timestamp,
        content=content,
        custom_metadata=stamp_of(event),
        actions=EventActions(
            rewind_before_invocation_id=event.actions.rewind_before_invocation_id,
            transfer_to_agent=event.actions.transfer_to_agent,
        ),
    )


async def as_conversation(
    event: Event, redact: Redact | None, *, with_tool_results: bool, read_pdfs: bool
) -> Event:
    """The event with its redacted text as its only content, which any service reads rightly."""
    if turn := read_event(event):
        text = turn.text
        if turn.attachments:  # Reading a PDF takes a while.
            text = await in_thread(partial(with_attachments, text, turn.attachments, read_pdfs=read_pdfs))
        text = await _redacted(text, redact)
        role = (
            turn.role if turn.author == "user" else "model"
        )  # A remote agent may answer in the user's role.
        sent = stand_in(event, types.Content(role=role, parts=[types.Part(text=text)]) if text else None)
        sent.author = turn.author
        return sent
    results = tool_results(event.content) if with_tool_results else []
    parts = [types.Part(function_response=await _redacted_result(result, redact)) for result in results]
    return stand_in(event, types.Content(role="user", parts=parts) if parts else None)


async def is_wanted(event: Event, event_filter: EventFilter | None) -> bool:
    return event_filter is None or await awaited(event_filter(event))


async def _redacted(text: str, redact: Redact | None) -> str:
    result = await awaited(redact(text)) if redact else text
    if not isinstance(result, str):
        raise ConfigurationError('redact did not return a string; return the text to keep, or ""')
    return result


async def _redacted_result(result: types.FunctionResponse, redact: Redact | None) -> types.FunctionResponse:
    if redact is None:
        return result
    # The result is redacted as the text that would be stored, where a key still stands beside its value.
    text = await _redacted(tool_result_text(result).removeprefix(f"{result.name}: "), redact)
    try:
        return types.FunctionResponse(name=result.name, response=json.loads(text))
    except ValueError:
        return types.FunctionResponse(name=result.name, response={"result": text} if text else None)

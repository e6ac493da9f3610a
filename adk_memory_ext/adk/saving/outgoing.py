"""What a save sends in place of each event. The session's own events are never changed."""

import json
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.genai import types

from ...ingest.attachments import with_attachments
from ...ingest.controls import stamp_of
from ...ingest.events import Turn, read_event
from ...ingest.secrets import Masker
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


def with_credentials_masked(
    masker: Masker, key: Hashable, prepared: Sequence[Event], session: Sequence[Event]
) -> list[Event]:
    """For another package's service, which does no masking of its own. `prepared` come from `as_conversation`."""
    turns = [read_event(event) for event in prepared]
    said = [turn for turn in turns if turn]

    def earlier() -> Iterator[Turn]:
        later = {turn.id for turn in said}
        return takewhile(lambda turn: turn.id not in later, filter(None, map(read_event, session)))

    texts = iter(masker.mask(key, said, stored=earlier))
    return [
        event.model_copy(update={"content": types.Content(role=turn.role, parts=[types.Part(text=text)])})
        if turn and (text := next(texts)) != turn.text
        else event
        for event, turn in zip(prepared, turns, strict=True)
    ]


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

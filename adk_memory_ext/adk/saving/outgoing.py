"""What a save sends in place of each event. The session's own events are never changed."""

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.memory.base_memory_service import BaseMemoryService
from google.genai import types

from ...ingest.attachments import with_attachments
from ...ingest.calls import AGENT_TOOLS, answer_in, as_json, finished_results, has_failed
from ...ingest.controls import STAMP, controls_of
from ...ingest.events import Turn, read_event
from ...ingest.secrets import Masker
from ...model.errors import ConfigurationError
from ...runtime.process import awaited
from ...runtime.workers import in_thread
from ...service.base import is_extended
from ..conversation import Conversation

Redact = Callable[[str], str | Awaitable[str]]


def stand_in(event: Event, content: types.Content | None = None) -> Event:
    """Keeps only an event's place, marks, rewind and transfer: what is taken back, and who answered whom."""
    marks = {key: mark for key, mark in (event.custom_metadata or {}).items() if key in (STAMP, AGENT_TOOLS)}
    return Event(
        id=event.id,
        invocation_id=event.invocation_id,
        author=event.author,
        timestamp=event.timestamp,
        content=content,
        custom_metadata=marks or None,
        actions=EventActions(
            rewind_before_invocation_id=event.actions.rewind_before_invocation_id,
            transfer_to_agent=event.actions.transfer_to_agent,
        ),
    )


async def as_conversation(event: Event, redact: Redact | None, service: BaseMemoryService) -> Event:
    """The event with its redacted text, which any service reads rightly. Ours also get its calls and results."""
    ours, read_pdfs = is_extended(service), is_extended(service) and service.config.store_pdf_text
    text, author, role = "", event.author, "model"  # A remote agent may answer in the user's role.
    if turn := read_event(event):
        is_plain = event.content and (turn.role == "user") == (author == "user")
        if ours and is_plain and not redact and not event.actions.state_delta:
            return event  # Nearly every turn is such that ours read it rightly as it is.
        text, author, role = turn.text, turn.author, turn.role if turn.author == "user" else role
        if turn.attachments:  # Reading a PDF takes a while.
            text = await in_thread(partial(with_attachments, text, turn.attachments, read_pdfs=read_pdfs))
    elif not ours:
        answers = {each.name or "": answer_in(event, each) for each in finished_results(event)}
        text, author = "\n".join(filter(None, answers.values())), next(filter(answers.get, answers), author)
    text = text and await _redacted(text, redact)
    parts = [types.Part(text=text)] if text else []
    parts += await _tool_parts(event, redact) if ours else []
    sent = stand_in(event, types.Content(role=role, parts=parts) if parts else None)
    sent.author = author
    if ours and event.error_code:
        sent.error_code = event.error_code
        sent.error_message = event.error_message and await _redacted(event.error_message, redact)
    return sent


def for_other_service(
    conversation: Conversation, batch: Sequence[Event], session: Sequence[Event], masker: Masker | None
) -> list[Event]:
    """Another package's service masks no credentials, and keeps only text. `batch` is from `as_conversation`."""
    said = [turn for turn in map(read_event, batch) if turn]

    def earlier() -> Iterator[Turn]:
        later = {turn.id for turn in said}
        return takewhile(lambda turn: turn.id not in later, filter(None, map(read_event, session)))

    texts = iter(masker.mask(conversation.key, said, stored=earlier) if masker else [t.text for t in said])
    for event, held in zip(batch, controls_of(batch), strict=True):
        if turn := read_event(event):
            text = conversation.signed(next(texts), held.metadata if event.author == "user" else {})
            event.content = types.Content(role=turn.role, parts=[types.Part(text=text)])
    return list(batch)


async def _redacted(text: str, redact: Redact | None) -> str:
    result = await awaited(redact(text)) if redact else text
    if not isinstance(result, str):
        raise ConfigurationError('redact did not return a string; return the text to keep, or ""')
    return result


async def _tool_parts(event: Event, redact: Redact | None) -> list[types.Part]:
    parts = []
    for call in event.get_function_calls():
        args = await _redacted_json(call.args, redact)
        parts.append(types.Part(function_call=types.FunctionCall(id=call.id, name=call.name, args=args)))
    for result in finished_results(event):
        response = await _redacted_json(result.response, redact)
        sent = types.FunctionResponse(id=result.id, name=result.name, response=response)
        parts.append(types.Part(function_response=sent))
    return parts


async def _redacted_json(value: dict[str, Any] | None, redact: Redact | None) -> dict[str, Any] | None:
    if redact is None or not value:
        return value
    # It is redacted as the text that would be stored, where a key still stands beside its value.
    text = await _redacted(as_json(value), redact)
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    return {"error" if has_failed(value) else "result": text} if text else None

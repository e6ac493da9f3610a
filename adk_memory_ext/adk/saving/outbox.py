"""Writes records. Those whose write failed wait, in session state and in this process, until a save delivers them."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from itertools import compress
from typing import Any

from google.adk.agents.context import Context
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session
from google.genai import errors, types

from ...ingest.metadata import MADE_AT
from ...ingest.text import spoken_text
from ...model.errors import InvalidInputError
from ...model.times import parse_duration, parse_moment, system_clock
from ...runtime import backlog
from ...service.base import is_extended
from ..conversation import Conversation, outermost
from ..failures import report, reported
from .companion import Companion

# One key a record, so that parallel tool calls do not overwrite each other's.
_PREFIX = "_adk_memory_ext:waiting:"
_FACT_CHARS = 2_047  # The longest text that Memory Bank takes.

Send = Callable[[], Awaitable[None]]


def ttl_text(seconds: float) -> str:
    """A TTL in the one form that every service reads."""
    return f"{math.ceil(seconds)}s"


async def write(add: Callable[[MemoryEntry], Awaitable[None]], entry: MemoryEntry) -> bool:
    """Writes a record with `add`. Returns False if Memory Bank has its id already, and so keeps what it has.

    Raises `InvalidInputError` for a refusal that no later try would overcome.
    """
    try:
        await add(entry)
    except errors.ClientError as error:
        if error.status == "ALREADY_EXISTS" or (error.code == 400 and "already exists" in str(error.message)):
            return False
        if error.code != 400:
            raise
        text = spoken_text(entry.content)
        if len(text) <= _FACT_CHARS:  # The server's own message may repeat the record.
            raise InvalidInputError(
                "the service refused the record with status 400; check its size and its ttl"
            ) from error
        # The text is only what is searched. The value stays whole.
        content = types.Content(role="model", parts=[types.Part(text=text[: _FACT_CHARS - 1] + "…")])
        return await write(add, entry.model_copy(update={"content": content}))
    return True


def hold(context: Context, entry: MemoryEntry) -> None:
    """A record waits with the time of this call. If it has a time of its own, the call's is `held_at`."""
    conversation = Conversation.of(context)
    now, data = conversation.now().isoformat(), entry.model_dump(mode="json", exclude_none=True)
    data = {"timestamp": now, **data} | ({"held_at": now} if entry.timestamp else {})
    outermost(context).state[f"{_PREFIX}{entry.id}"] = data
    queue(conversation, entry.id, partial(_send, conversation, data))


def with_given_time(context: Context, entry: MemoryEntry) -> MemoryEntry:
    """A correction of a record that still waits keeps the time that its caller gave it."""
    held = outermost(context).state.get(f"{_PREFIX}{entry.id}") or {}
    if entry.timestamp or "held_at" not in held:
        return entry
    return entry.model_copy(update={"timestamp": held["timestamp"]})


def release(context: Context, memory_id: str) -> bool:
    """Drops a value that waits under this id, which would undo a later write. Returns whether there was one."""
    conversation, state, key = Conversation.of(context), outermost(context).state, _PREFIX + memory_id
    backlog.take(conversation.invocation.memory_service, (conversation.key, memory_id))
    if was_held := bool(state.get(key)):
        state[key] = None
    return was_held


def waiting(session: Session, type: str | None = None) -> list[MemoryEntry]:
    """The records that wait and have not expired, of one type or of all."""
    entries = filter(None, map(_aged, _held(session).values()))
    return [entry for entry in entries if type in (None, entry.custom_metadata["type"])]


async def undelivered(conversation: Conversation, type: str) -> list[MemoryEntry]:
    """`waiting`, for a read. Only a try at delivery shows which of them were corrected or deleted meanwhile."""
    entries = [*filter(conversation.sees, waiting(conversation.session, type))]
    if not is_extended(conversation.service):
        return entries
    held = _held(conversation.session)
    writes = [_deliver_one(conversation, held[f"{_PREFIX}{entry.id}"]) for entry in entries]
    return list(compress(entries, await asyncio.gather(*writes, return_exceptions=True)))


def _held(session: Session) -> dict[str, Any]:
    return {key: data for key, data in session.state.items() if key.startswith(_PREFIX) and data}


async def deliver(conversation: Conversation, context: Context | None) -> None:
    """Writes the records that wait. Those that fail go on waiting, and the first error is raised."""
    session = conversation.session
    # A rewind clears the state that its turns set, but their records did happen.
    stored = {
        key: data
        for event in session.events
        if event.actions.state_delta and not event.actions.rewind_before_invocation_id
        for key, data in event.actions.state_delta.items()
        if key.startswith(_PREFIX)
    }
    held = {key: data for key, data in stored.items() if data} | _held(session)
    # All at once, so that one that keeps failing holds up no other, and an outage costs one timeout.
    writes = [_deliver_one(conversation, data) for data in held.values()]
    failures = dict(zip(held, await asyncio.gather(*writes, return_exceptions=True), strict=True))
    # A tool that raised made no event, so what it left waiting is so far only in this process.
    changes = {key: held[key] for key, error in failures.items() if error and not stored.get(key)}
    changes |= {key: None for key, error in failures.items() if not error}
    if changes:
        await conversation.change_state(changes, context)
    if error := next(filter(None, failures.values()), None):
        raise error


def queue(conversation: Conversation, name: Hashable, send: Send) -> None:
    """Has this process call `send` at its later saves and on closing, until that succeeds or is refused for good."""

    async def retry() -> bool:
        with reported("deliver a record that waits", raise_errors=False):
            await _attempt(conversation, name, send)
            return True
        return False

    if (service := conversation.invocation.memory_service) is not None:
        backlog.put(service, (conversation.key, name), retry)
        Companion.join(conversation.invocation)


async def _attempt(conversation: Conversation, name: Hashable, send: Send) -> None:
    backlog.take(conversation.service, (conversation.key, name))
    try:
        await send()
    except InvalidInputError as error:
        report("store a record, and no later try can", error)
    except BaseException:
        queue(conversation, name, send)
        raise


async def _deliver_one(conversation: Conversation, data: dict[str, Any]) -> None:
    await _attempt(conversation, data["id"], partial(_send, conversation, data))


async def _send(conversation: Conversation, data: dict[str, Any]) -> None:
    if entry := _aged(data):
        if is_extended(conversation.service):
            entry.custom_metadata = {**entry.custom_metadata, MADE_AT: data.get("held_at", entry.timestamp)}
        await write(conversation.add_entry, entry)


def _aged(data: dict[str, Any]) -> MemoryEntry | None:
    """The record with what is left of its TTL, or None if nothing is."""
    entry = MemoryEntry.model_validate(data)
    if "ttl" in entry.custom_metadata:
        waited = system_clock().timestamp() - parse_moment("timestamp", data.get("held_at", entry.timestamp))
        left = parse_duration("ttl", entry.custom_metadata["ttl"]) - max(waited, 0)
        if left <= 0:
            return None
        entry.custom_metadata = {**entry.custom_metadata, "ttl": ttl_text(left)}
    return entry

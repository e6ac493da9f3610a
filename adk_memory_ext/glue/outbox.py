"""Records whose write failed. They wait in session state until a save delivers them."""

import math
from typing import Any

from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session

from ..values.errors import InvalidInputError
from ..values.times import parse_duration, parse_moment, system_clock
from .conversation import Conversation, outermost
from .failures import report

# One key a record, so that parallel tool calls do not overwrite each other's.
_PREFIX = "_adk_memory_ext:waiting:"


def ttl_text(seconds: float) -> str:
    """A TTL in the one form that every service reads."""
    return f"{math.ceil(seconds)}s"


def hold(context: Context, entry: MemoryEntry) -> None:
    dated = entry.model_copy(update={"timestamp": system_clock().isoformat()})
    outermost(context).state[f"{_PREFIX}{entry.id}"] = dated.model_dump(mode="json", exclude_none=True)


def waiting(session: Session) -> list[MemoryEntry]:
    """The records that wait and have not expired."""
    return [entry for data in _held(session).values() if (entry := _aged(data))]


async def deliver(conversation: Conversation) -> None:
    """Writes the records that wait. If one fails, it and the rest go on waiting."""
    session = conversation.session
    held = _held(session)
    if not held:
        return
    # A tool that raised made no event, so what it left waiting is so far only in this process.
    stored = {key for event in session.events for key in event.actions.state_delta}
    changes: dict[str, Any] = {key: data for key, data in held.items() if key not in stored}
    try:
        for key, data in held.items():
            try:
                if entry := _aged(data):
                    await conversation.add_entry(entry)
            except InvalidInputError as error:
                report("store a record, and no later try can", error)
            changes[key] = None
    finally:
        if changes:
            # A plugin's last hooks cannot change state in any other way. The caller never sees this event.
            event = Event(
                invocation_id=conversation.invocation.invocation_id,
                author="user",
                actions=EventActions(state_delta=changes),
            )
            await conversation.invocation.session_service.append_event(session, event)


def _held(session: Session) -> dict[str, Any]:
    return {key: data for key, data in session.state.items() if key.startswith(_PREFIX) and data}


def _aged(data: object) -> MemoryEntry | None:
    """The record with what is left of its TTL, or None if nothing is."""
    entry = MemoryEntry.model_validate(data)
    if "ttl" in entry.custom_metadata:
        waited = system_clock().timestamp() - parse_moment("timestamp", entry.timestamp)
        left = parse_duration("ttl", entry.custom_metadata["ttl"]) - max(waited, 0)
        if left <= 0:
            return None
        entry.custom_metadata = {**entry.custom_metadata, "ttl": ttl_text(left)}
    return entry

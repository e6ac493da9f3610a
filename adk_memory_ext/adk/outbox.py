"""Records whose write failed. They wait in session state until a save delivers them."""

import asyncio
import math
from typing import Any

from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session

from ..model.errors import InvalidInputError
from ..model.times import parse_duration, parse_moment, system_clock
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


def release(context: Context, memory_id: str) -> None:
    """Drops an older value that waits under this id, which would otherwise overwrite the one just written."""
    state = outermost(context).state
    if state.get(_PREFIX + memory_id):
        state[_PREFIX + memory_id] = None


def waiting(session: Session) -> list[MemoryEntry]:
    """The records that wait and have not expired."""
    return [entry for data in _held(session).values() if (entry := _aged(data))]


async def deliver(conversation: Conversation, context: Context | None) -> None:
    """Writes the records that wait. Those that fail go on waiting, and the first error is raised."""
    session = conversation.session
    held = _held(session)
    if not held:
        return
    # All at once, so that one that keeps failing holds up no other, and an outage costs one timeout.
    writes = [_write(conversation, data) for data in held.values()]
    errors = dict(zip(held, await asyncio.gather(*writes, return_exceptions=True), strict=True))
    # A tool that raised made no event, so what it left waiting is so far only in this process.
    stored = {key for event in session.events for key in event.actions.state_delta}
    changes = {key: held[key] for key, error in errors.items() if error and key not in stored}
    changes |= {key: None for key, error in errors.items() if not error}
    if changes:
        await _change_state(conversation, context, changes)
    if error := next(filter(None, errors.values()), None):
        raise error


async def _write(conversation: Conversation, data: object) -> None:
    try:
        if entry := _aged(data):
            await conversation.add_entry(entry)
    except InvalidInputError as error:
        report("store a record, and no later try can", error)


async def _change_state(conversation: Conversation, context: Context | None, changes: dict[str, Any]) -> None:
    invocation = conversation.invocation
    if context and (invocation.branch or "/" in context.node_path):
        # Other agents may be running, and only the runner can put their events and this one in order.
        context.state.update(changes)
        return
    # A plugin's last hooks have no context, and a callback's would yield one more, empty, final response.
    event = Event(
        invocation_id=invocation.invocation_id, author="user", actions=EventActions(state_delta=changes)
    )
    await invocation.session_service.append_event(conversation.session, event)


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

"""What preloading keeps during one run, and the record of it that goes on the session's events."""

import weakref
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.adk.plugins.base_plugin import BasePlugin

from ..compat import invocation_of
from ..conversation import outermost
from .blocks import Block

SHOWN_KEY = "adk_memory_ext:shown"
"""The key in an event's `custom_metadata` that lists the blocks which the model was given before it."""

_CACHED_READS = 32  # A live run is one long turn.

Record = dict[str, Any]


@dataclass
class Sent:
    """What one agent's requests have carried in this turn, which its next request must carry again.

    Attributes:
        blocks: The opening block, and then one for each batch of tool results. Most of those are empty.
        unbound: How many of the turn's contents lose their thinking, as its blocks could not be made again.
    """

    blocks: list[Block] = field(default_factory=list)
    unbound: int = 0


@dataclass
class RunState:
    """It holds recalled text, so it is kept beside the run's copy of the session, and ends with it.

    Attributes:
        reads: The service's answers, so that no question is put twice.
        has_changed: A tool changed memory since the last block was made.
        failed_at: The message at which a read failed. No more are tried for it, or each would wait as long.
        unrecorded: For each agent, the records that wait for its next event.
    """

    invocation_id: str
    reads: LRUCache[Hashable, Any] = field(default_factory=lambda: LRUCache(_CACHED_READS))
    sent: dict[Hashable, Sent] = field(default_factory=dict)
    has_changed: bool = False
    failed_at: str | None = None
    unrecorded: dict[str, list[Record]] = field(default_factory=dict)


_states: dict[int, RunState] = {}


def state_of(context: Context) -> RunState:
    context = outermost(context)
    key = id(context.session)
    if key not in _states:
        weakref.finalize(context.session, _states.pop, key, None)
    elif _states[key].invocation_id == context.invocation_id:
        return _states[key]
    _states[key] = RunState(context.invocation_id)
    return _states[key]


def record_of(agent: str, block: Block) -> Record:
    return {
        "agent": agent,
        "profile_ids": [entry.id or "" for entry in block.profile],
        "ids": [hit.memory.id or "" for hit in block.hits],
        "scores": [round(float(hit.score), 4) for hit in block.hits],
        "chars": len(block.text),
    }


def record_shown(context: Context, block: Block) -> None:
    """Has the block's ids and scores put on the next event that its agent adds to the user's session."""
    outer = outermost(context)
    state_of(context).unrecorded.setdefault(outer.agent_name, []).append(record_of(context.agent_name, block))
    # ADK gives a tool no way to reach the model's event, so a plugin does it.
    plugins = invocation_of(outer).plugin_manager
    if plugins.get_plugin(SHOWN_KEY) is None:
        plugins.register_plugin(ShownRecorder(SHOWN_KEY))


def recorded(events: Iterable[Event], agent: str) -> list[Record]:
    records = (record for event in events for record in (event.custom_metadata or {}).get(SHOWN_KEY, ()))
    return [record for record in records if record["agent"] == agent]


class ShownRecorder(BasePlugin):
    """Adds the records that wait to an event's metadata, and changes nothing else."""

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        state = _states.get(id(invocation_context.session))
        if state is None or event.partial or event.author not in state.unrecorded:
            return
        # A live run's audio is not kept in the session, so a record on it would be lost.
        parts = (event.content and event.content.parts) or ()
        if not (invocation_context.live_request_queue and any(part.inline_data for part in parts)):
            records = state.unrecorded.pop(event.author)
            event.custom_metadata = {**(event.custom_metadata or {}), SHOWN_KEY: records}

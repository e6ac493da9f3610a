"""What preloading keeps during one run, and the record of it that goes on the session's events."""

import weakref
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from google.adk.agents.context import Context
from google.adk.events.event import Event

from ..compat import invocation_of
from ..conversation import outermost
from ..saving.companion import SHOWN_KEY, Companion
from .blocks import Block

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
    """

    invocation_id: str
    reads: LRUCache[Hashable, Any] = field(default_factory=lambda: LRUCache(_CACHED_READS))
    sent: dict[Hashable, Sent] = field(default_factory=dict)
    has_changed: bool = False
    failed_at: str | None = None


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
    Companion.join(invocation_of(outer)).note_shown(outer, record_of(context.agent_name, block))


def recorded(events: Iterable[Event], agent: str) -> list[Record]:
    records = (record for event in events for record in (event.custom_metadata or {}).get(SHOWN_KEY, ()))
    return [record for record in records if record["agent"] == agent]

"""What a session holds at this point of a run, and which of it a request already shows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from operator import attrgetter

from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ..ingest.calls import event_of
from ..ingest.events import Turn, read_event, read_events
from ..ingest.text import spoken_text
from ..model.memory import speaker_in
from ..service.base import is_extended
from .compat import invocation_of
from .conversation import Conversation

_RECENT_TURNS = 12  # Enough to find the subject behind a few follow-ups.
_RECENT_CONTENTS = 200  # A message that is further back than this is worth showing again.
_QUOTED_START = "<<<BEGIN_QUOTED_AGENT_CONTENT>>>\n"
_QUOTED_END = "\n<<<END_QUOTED_AGENT_CONTENT>>>"


class History:
    """Reads a long session's ids and flags, and the text of its last few turns alone.

    Args:
        contents: The request's messages, or None if the provider holds the conversation so far.

    Attributes:
        message: The user's latest message.
        earlier: The turns just before it, newest first.
        since: The events after it.
        rewound: The ids of the turns that were taken back.
    """

    def __init__(self, context: Context, contents: Sequence[types.Content] | None) -> None:
        self._context, self._contents, self._conversation = context, contents, Conversation.of(context)
        self._events = context.session.events
        self.rewound = rewound_ids(self._conversation.session.events)
        turns = self._turns_backwards()
        at, said = next(((at, turn.text) for at, turn in turns if turn.author == "user"), (-1, ""))
        self.message = spoken_text(context.user_content) or said
        self.earlier = [turn for _, turn in islice(turns, _RECENT_TURNS)]
        self.since = self._events[at + 1 :]

    def shows(self, entry: MemoryEntry) -> bool:
        """Whether the request has this turn, or its very words under another id or none."""
        if event_of(entry.id or "") in self.shown and (is_turn(entry) or is_call(entry)):
            return True
        # In a group, the same words in the request may be another's.
        is_said = spoken_text(entry.content) in self._messages
        return is_said and is_turn(entry) and not speaker_in(entry.custom_metadata)

    @cached_property
    def shown(self) -> frozenset[str]:
        """The ids of the events that the request has."""
        events = self._events
        if self._conversation.controls.speaker:
            # The request has a group's earlier messages, but does not say whose they are.
            run = self._conversation.invocation.invocation_id
            events = [event for event in events if event.author != "user" or event.invocation_id == run]
        if self.is_whole:
            return frozenset(map(attrgetter("id"), events))
        messages = _messages_in(self._contents or ())
        return frozenset(turn.id for turn in read_events(events).turns if turn.text in messages)

    @cached_property
    def is_whole(self) -> bool:
        """A quick test that the request has every turn, as it has unless something trims or hides them."""
        events, contents, branches = self._events, self._contents, (None, invocation_of(self._context).branch)
        if contents is None:
            return True
        if any(event.actions.compaction or event.branch not in branches for event in events):
            return False
        first = next(filter(None, map(read_event, events)), None)
        # An instruction or two may come before the first turn.
        has_first = first is None or first.text in _messages_in(contents[:3])
        return has_first and len(contents) >= sum(event.content is not None for event in events)

    @cached_property
    def _messages(self) -> set[str]:
        # Our services give each turn its event's id, so for them the words are only a second check.
        start = -_RECENT_CONTENTS if is_extended(self._conversation.service) else 0
        return _messages_in((self._contents or ())[start:])

    def _turns_backwards(self) -> Iterator[tuple[int, Turn]]:
        for at in reversed(range(len(self._events))):
            event = self._events[at]
            if not event.partial and event.id not in self.rewound and (turn := read_event(event)):
                yield at, turn


def rewound_ids(events: Sequence[Event]) -> frozenset[str]:
    """The turns that were taken back. The service learns of a rewind only at the next save."""
    if not any(map(attrgetter("actions.rewind_before_invocation_id"), events)):
        return frozenset()
    return frozenset(turn.id for turn in read_events(events).rewound)


def is_turn(entry: MemoryEntry) -> bool:
    metadata = entry.custom_metadata
    return metadata.get("source", "conversation") == "conversation" and not metadata.get("type")


def is_call(entry: MemoryEntry) -> bool:
    """What `remember` and records store is from a tool too, but has no author."""
    metadata = entry.custom_metadata
    return metadata.get("source") == "tool" and bool(entry.author) and not metadata.get("type")


def _messages_in(contents: Sequence[types.Content]) -> set[str]:
    """The text of each message. That of another agent is taken out of the words that ADK puts around it."""
    texts = set()
    for content in contents:
        texts.add(text := spoken_text(content))
        if text.startswith("For context:"):
            parts = [(part.text or "").partition("] said:")[2][1:] for part in content.parts or ()]
            texts.add("\n".join(p.removeprefix(_QUOTED_START).removesuffix(_QUOTED_END) for p in parts if p))
    return texts

"""What a session holds at this point of a run, and which of it the request already shows."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from google.adk.events.event import Event
from google.genai import types

from ..ingest.events import Turn, read_event, read_events
from ..ingest.text import spoken_text

_RECENT_TURNS = 12  # Enough to find the subject behind a few follow-ups.
_RECENT_CONTENTS = 200  # A message that is further back than this is worth showing again.
_QUOTED_START = "<<<BEGIN_QUOTED_AGENT_CONTENT>>>\n"
_QUOTED_END = "\n<<<END_QUOTED_AGENT_CONTENT>>>"


def rewound_ids(events: Sequence[Event]) -> frozenset[str]:
    """The turns that were taken back. The service learns of a rewind only at the next save."""
    if not any(_each(events, "actions.rewind_before_invocation_id")):
        return frozenset()
    return frozenset(turn.id for turn in read_events(events).rewound)


class History:
    """Reads a long session's ids and flags, and the text of its last few turns alone.

    Attributes:
        message: The user's latest message.
        earlier: The turns just before it, newest first.
        since: The events after it.
        rewound: The ids of the turns that were taken back.
    """

    def __init__(self, events: Sequence[Event], user_content: types.Content | None) -> None:
        self._events = events
        self.rewound = rewound_ids(events)
        self.earlier: list[Turn] = []
        self.since: list[Event] = []
        said = None
        for event in reversed(events):
            turn = None if event.partial or event.id in self.rewound else read_event(event)
            if said is not None:
                self.earlier += [turn] if turn else []
                if len(self.earlier) == _RECENT_TURNS:
                    break
            elif turn and turn.author == "user":
                said = turn.text
            else:
                self.since.append(event)
        self.since.reverse()
        self.message = spoken_text(user_content) or said or ""

    def all_ids(self) -> frozenset[str]:
        return frozenset(_each(self._events, "id"))

    def is_whole_in(self, contents: Sequence[types.Content], branch: str | None) -> bool:
        """A quick test that a request has every turn, as it has unless something trims or hides them."""
        events = self._events
        if any(_each(events, "actions.compaction")) or set(_each(events, "branch")) - {None, branch}:
            return False
        spoken = sum(map(bool, _each(events, "content")))
        first = next(filter(None, map(read_event, events)), None)
        # An instruction or two may come before the first turn.
        return len(contents) >= spoken and (first is None or first.text in messages_in(contents[:3]))

    def ids_in(self, contents: Sequence[types.Content]) -> frozenset[str]:
        """The turns whose words a request has."""
        shown = messages_in(contents)
        return frozenset(turn.id for turn in read_events(self._events).turns if turn.text in shown)


def recent(contents: Sequence[types.Content]) -> Sequence[types.Content]:
    return contents[-_RECENT_CONTENTS:]


def messages_in(contents: Sequence[types.Content]) -> set[str]:
    """The text of each message. That of another agent is taken out of the words that ADK puts around it."""
    texts = set()
    for content in contents:
        text = spoken_text(content)
        texts.add(text)
        if text.startswith("For context:"):
            parts = [(part.text or "").partition("] said:")[2][1:] for part in content.parts or ()]
            texts.add("\n".join(p.removeprefix(_QUOTED_START).removesuffix(_QUOTED_END) for p in parts if p))
    return texts


def _each(events: Sequence[Event], attribute: str) -> Iterator[Any]:
    """Several times as quick as a loop, which matters at thousands of events for each request."""
    return map(attrgetter(attribute), events)

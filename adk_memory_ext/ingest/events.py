"""The one reader of ADK's events: which of them are conversation, and which were taken back."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from google.adk.events.event import Event

from ..model import limits
from ..model.digests import digest_bytes
from ..model.errors import InvalidInputError
from .text import clean, spoken_text, tool_result_text, tool_results


class Turn(NamedTuple):
    """The text of one event. Sessions are sent again at every turn, so this stays cheap to make."""

    id: str
    text: str
    author: str
    role: str
    time: float
    invocation_id: str
    from_tool: bool


class Rewind(NamedTuple):
    """Takes back a session's turns from the start of an invocation until the rewind's own time.

    `since` is that start, if the batch shows it. The batch's turns from `spared` on are not taken back.
    """

    id: str
    invocation_id: str
    since: float | None
    until: float
    spared: int


class Transcript(NamedTuple):
    """A batch of events: the turns that stand, those that the batch itself takes back, and its rewinds."""

    turns: list[Turn]
    rewound: list[Turn]
    rewinds: list[Rewind]


def read_events(events: Sequence[Event], *, with_tool_results: bool = False) -> Transcript:
    """Reads a whole session, a window of one, or any batch. Absent events mean nothing.

    A turn that was once taken back stays so, although ADK shows it again if a later rewind takes back that rewind.
    """
    if isinstance(events, Event) or not isinstance(events, Sequence):
        raise InvalidInputError("events is not a list; pass a list of ADK events")
    if len(events) > limits.BATCH_ENTRIES:
        raise InvalidInputError(f"events has over {limits.BATCH_ENTRIES} items; send it in several calls")
    turns: list[Turn] = []
    rewound: list[Turn] = []
    rewinds: list[Rewind] = []
    places: list[int] = []  # Where each of `turns` is among the events.
    starts: dict[str, tuple[int, float]] = {}
    for place, event in enumerate(events):
        if type(event) is not Event and not isinstance(event, Event):
            raise InvalidInputError("events holds something other than an Event; pass ADK events")
        if event.partial:
            continue
        if event.invocation_id not in starts:
            starts[event.invocation_id] = (place, event.timestamp)
        if target := event.actions.rewind_before_invocation_id:
            start, since = starts.get(target, (place, None))
            kept = bisect_left(places, start)
            name = event.id or f"{target}@{event.timestamp}"
            rewinds.append(Rewind(name, target, since, event.timestamp, kept if since is None else 0))
            rewound += turns[kept:]
            del turns[kept:], places[kept:]
        elif turn := read_event(event, with_tool_results=with_tool_results):
            turns.append(turn)
            places.append(place)
    return Transcript(turns, rewound, rewinds)


def read_event(event: Event, *, with_tool_results: bool = False) -> Turn | None:
    """The turn that a complete event holds, if it is conversation."""
    author = event.author
    if event.actions.compaction or (author == "user" and event.node_info.path):
        # A summary of turns that remain, or a workflow's input to one of its nodes: no user said either.
        return None
    content = event.content
    text = spoken_text(content)
    role = (content and content.role) or ("user" if author == "user" else "model")
    from_tool = False
    if not text or text.isspace():
        if event.input_transcription and event.input_transcription.text:
            text, author, role = event.input_transcription.text, "user", "user"
        elif event.output_transcription and event.output_transcription.text:
            text, role = event.output_transcription.text, "model"
        elif with_tool_results:
            text, role, from_tool = "\n".join(map(tool_result_text, tool_results(content))), "model", True
        if not text or text.isspace():
            return None
    text = clean(text)
    name = event.id
    if not name or len(name) > limits.ID_CHARS:
        name = content_id(name or text, author, event.timestamp)
    return Turn(name, text, author, role, event.timestamp, event.invocation_id, from_tool)


def content_id(text: str, author: str | None, time: float | None, *more: str | None) -> str:
    """The id of something that came with none."""
    return digest_bytes(text, author or "", repr(time), *[part or "" for part in more], size=16).hex()

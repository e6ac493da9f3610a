"""The one reader of ADK's events: which of them are conversation, and which were taken back."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from google.adk.events.event import Event
from google.genai import types

from ..model import limits
from ..model.digests import digest_bytes
from ..model.errors import InvalidInputError
from ..model.times import LATEST, to_seconds
from .attachments import attachments_of, with_attachments
from .text import clean, spoken_text, tool_result_text, tool_results


class Turn(NamedTuple):
    """The text of one event. Sessions are sent again at every turn, so this stays cheap to make.

    Attributes:
        text: What was said. It is empty for a message that has only attachments.
        attachments: Its files, which are read only if the turn is stored.
        answered_by: For a user's turn, the agent that answered it, if the batch shows one.
    """

    id: str
    text: str
    author: str
    role: str
    time: float
    invocation_id: str
    from_tool: bool
    attachments: Sequence[types.Part] = ()
    answered_by: str | None = None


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
    """A batch of events: the turns that remain, those that the batch itself takes back, and its rewinds."""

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
    answers, forgets = _Answers(turns), False
    for place, event in enumerate(events):
        if type(event) is not Event and not isinstance(event, Event):
            raise InvalidInputError("events holds something other than an Event; pass ADK events")
        if event.partial:
            continue
        if event.invocation_id not in starts:
            starts[event.invocation_id] = (place, _time_of(event))
        if target := event.actions.rewind_before_invocation_id:
            start, since = starts.get(target, (place, None))
            kept = bisect_left(places, start)
            name = event.id or f"{target}@{event.timestamp}"
            rewinds.append(Rewind(name, target, since, _time_of(event), kept if since is None else 0))
            answers.assign()
            rewound += turns[kept:]
            del turns[kept:], places[kept:]
            continue
        turn = read_event(event, with_tool_results=with_tool_results)
        answers.see(event, turn)
        if turn:
            turns.append(turn)
            places.append(place)
        if (turn is None or turn.from_tool) and _forgets(event):
            forgets = True
    answers.assign()
    transcript = Transcript(turns, rewound, rewinds)
    return _without(transcript, forgetting_ids(events)) if forgets else transcript


def forgetting_ids(events: Sequence[Event]) -> set[str]:
    """The ids of the events of each exchange in which the model used `forget`. They repeat what was to go.

    An exchange runs from one turn of the user's to the next.
    """
    exchanges: list[list[Event]] = [[]]
    for event in events:
        if not event.partial and (turn := read_event(event)) and turn.author == "user":
            exchanges.append([])
        exchanges[-1].append(event)
    return {event.id for each in exchanges if any(map(_forgets, each)) for event in each}


def _forgets(event: Event) -> bool:
    return any(
        result.name in ("forget", "forget_shared") and "status" in (result.response or {})
        for result in event.get_function_responses()
    )


def _without(transcript: Transcript, ids: set[str]) -> Transcript:
    turns, rewound, rewinds = transcript
    kept = [index for index, turn in enumerate(turns) if turn.id not in ids]
    rewinds = [each._replace(spared=bisect_left(kept, each.spared)) for each in rewinds]
    return Transcript([turns[index] for index in kept], rewound, rewinds)


class _Answers:
    """Gives each of the user's turns the agent that answered it.

    That is the last agent that it was transferred to, or else the first to speak, or else the first to act.
    """

    def __init__(self, turns: list[Turn]) -> None:
        self._turns = turns
        self._waiting: list[int] = []
        self._speaker: str | None = None
        self._actor: str | None = None

    def see(self, event: Event, turn: Turn | None) -> None:
        """Takes each event in order, before its turn is appended."""
        if turn and turn.role == "user":
            if self._actor:
                self.assign()
            self._waiting.append(len(self._turns))
        elif self._waiting and event.author != "user":
            self._actor = self._actor or event.author
            if target := event.actions.transfer_to_agent:
                self._speaker = target
            elif turn and not turn.from_tool:
                self._speaker = self._speaker or event.author

    def assign(self) -> None:
        if agent := self._speaker or self._actor:
            for index in self._waiting:
                self._turns[index] = self._turns[index]._replace(answered_by=agent)
        self._waiting, self._speaker, self._actor = [], None, None


def _time_of(event: Event) -> float:
    """Clients in other languages date events in milliseconds."""
    return event.timestamp if event.timestamp <= LATEST else to_seconds(event.timestamp)


def read_event(event: Event, *, with_tool_results: bool = False) -> Turn | None:
    """The turn that a complete event holds, if it is conversation."""
    author = event.author
    node = getattr(event, "node_info", None) if author == "user" else None  # ADK 1 has no workflows.
    if event.actions.compaction or (node and node.path):
        # A summary of turns that remain, or a workflow's input to one of its nodes: no user said either.
        return None
    content = event.content
    text, attachments = spoken_text(content), attachments_of(content)
    role = (content and content.role) or ("user" if author == "user" else "model")
    from_tool = False
    if not text or text.isspace():
        if event.input_transcription and event.input_transcription.text:
            text, author, role = event.input_transcription.text, "user", "user"
        elif event.output_transcription and event.output_transcription.text:
            text, role = event.output_transcription.text, "model"
        elif with_tool_results and not attachments:
            text, role, from_tool = "\n".join(map(tool_result_text, tool_results(content))), "model", True
        if not text or text.isspace():
            if not attachments:
                return None
            text = ""
    text = clean(text)
    name = event.id
    if not name or len(name) > limits.ID_CHARS:
        name = content_id(name or text or with_attachments("", attachments), author, event.timestamp)
    return Turn(name, text, author, role, _time_of(event), event.invocation_id, from_tool, attachments)


def content_id(text: str, author: str | None, time: float | None, *more: str | None) -> str:
    """The id of something that came with none."""
    return digest_bytes(text, author or "", repr(time), *[part or "" for part in more], size=16).hex()

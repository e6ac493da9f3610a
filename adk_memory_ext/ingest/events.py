"""The one reader of ADK's events: which of them are conversation, and which were taken back.

It leaves out what the session itself tells to: requests to forget (`withheld.py`), rewound turns, and those said
while memory was not on (`controls.py`). What must be judged from a turn's words comes later, and only for new turns:
whether it is off the record (`off_record.py`), its credentials (`secrets.py`) and the write policy (`policy.py`).
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from google.adk.events.event import Event
from google.genai import types
from more_itertools import split_before

from ..model import limits
from ..model.digests import digest_bytes
from ..model.times import to_seconds
from .attachments import attachments_of, with_attachments
from .calls import CallReader, Tools
from .controls import Controls, controls_of
from .text import clean, spoken_text
from .withheld import is_forgetting, remainder, withheld_in, without_content

_HAS_WORKFLOWS = "node_info" in Event.model_fields  # ADK 1 has none.
_ON = Controls()


class Answer:
    """Which agent answered a turn of the user's. `read_events` fills it in as it reads on.

    That is the last agent that the turn was transferred to, or else the first to speak, or else the first to act.
    """

    agent: str | None = None
    _has_speaker = False

    def see(self, event: Event, turn: "Turn | None") -> None:
        if target := event.actions.transfer_to_agent:
            self.agent, self._has_speaker = target, True
        elif not self._has_speaker and turn:
            self.agent, self._has_speaker = event.author, True
        elif self.agent is None:
            self.agent = event.author


class Turn(NamedTuple):
    """The text of one event.

    Attributes:
        text: What was said. It is empty for a message that has only attachments.
        attachments: Its files, which are read only if the turn is stored.
        answer: It has a meaning only for a user's turn.
    """

    id: str
    text: str
    author: str
    role: str
    time: float
    invocation_id: str
    from_tool: bool
    attachments: Sequence[types.Part] = ()
    answer: Answer | None = None
    controls: Controls = _ON


class Rewind(NamedTuple):
    """Takes back a session's turns from the start of an invocation until the rewind's own time.

    `since` is that start, if the batch shows it, and `runs` are the batch's invocations that began from then on.
    The batch's turns from `spared` on are not taken back.
    """

    id: str
    invocation_id: str
    since: float | None
    until: float
    spared: int
    runs: Sequence[str]


class Transcript(NamedTuple):
    """A batch of events: the turns that remain, those that the batch itself takes back, and its rewinds.

    `private` are the turns that were said while `memory_mode` was not on, without their words.
    """

    turns: list[Turn]
    rewound: list[Turn]
    rewinds: list[Rewind]
    private: list[Turn]


def read_events(events: Sequence[Event], *, with_tool_results: Tools = False, start: int = 0) -> Transcript:
    """Reads a whole session, a window of one, or any batch. Absent events mean nothing.

    A turn that was once taken back stays so, although ADK shows it again if a later rewind takes back that rewind.

    Args:
        start: The events before this place tell only what held for the rest.
    """
    said = without_requests(events[start:])
    controls = controls_of([*events[:start], *said])[start:]
    turns: list[Turn] = []
    rewound: list[Turn] = []
    rewinds: list[Rewind] = []
    places: list[int] = []  # Where each of `turns` is among the events.
    starts: dict[str, tuple[int, float]] = {}
    standing: dict[str, None] = {}  # The invocations that no rewind has named yet, in order.
    calls, has_user = CallReader(with_tool_results), False
    answer, next_answer = Answer(), Answer()  # They are one while a turn of the user's has had no reply.
    for place, (event, held) in enumerate(zip(said, controls, strict=True)):
        if event.partial:
            continue
        time, run = to_seconds(event.timestamp), event.invocation_id
        if run not in starts:
            starts[run], standing[run] = (place, time), None
        if target := event.actions.rewind_before_invocation_id:
            began, since = starts.get(target, (place, None))
            kept = bisect_left(places, began)
            runs = list(takewhile(target.__ne__, reversed(standing))) if target in standing else []
            for each in runs:
                del standing[each]
            name = event.id or f"{target}@{event.timestamp}"
            rewinds.append(Rewind(name, target, since, time, kept if since is None else 0, runs))
            answer, next_answer = Answer(), Answer()
            rewound += turns[kept:]
            del turns[kept:], places[kept:]
            continue
        turn, has_user = read_event(event, next_answer, held), has_user or event.author == "user"
        if turn and has_user and turn.role == "user" != turn.author:
            # A remote agent may answer in the user's role. Only in talk among named people is that role theirs.
            turn = turn._replace(role="model")
        if turn and turn.role == "user":
            answer = next_answer
        elif event.author != "user":
            answer.see(event, turn)
            next_answer = Answer() if answer is next_answer else next_answer
        if turn:
            turns.append(turn)
            places.append(place)
        for name, text, author, is_call in calls.read(event, is_turn=turn is not None):
            name = _name_of(event, name, text, author)
            turns.append(Turn(name, clean(text), author, "model", time, run, is_call, controls=held))
            places.append(place)
    private = {turn.id: turn._replace(text="", attachments=()) for turn in turns if not turn.controls.saves}
    saved = [at for at, turn in enumerate(turns) if turn.id not in private]
    rewinds = [each._replace(spared=bisect_left(saved, each.spared)) for each in rewinds]
    return Transcript([turns[at] for at in saved], rewound, rewinds, [*private.values()])


def without_requests(events: Sequence[Event]) -> list[Event]:
    """The events without what `forget` withheld, and without the replies in each exchange that used it.

    They repeat what was to go. An exchange runs from one turn of the user's to the next.
    """
    if not any(map(is_forgetting, events)):
        return list(events)
    withheld, left = withheld_in(events), []
    for exchange in split_before(events, is_users_turn):
        forgets = any(map(is_forgetting, exchange))
        for event in exchange:
            turn = read_event(event)
            if turn and turn.id in withheld and (turn.author == "user" or not forgets):
                left.append(_cut(event, turn, withheld[turn.id]))
            else:
                left.append(without_content(event) if forgets else event)
    return left


def is_users_turn(event: Event) -> bool:
    return not event.partial and (turn := read_event(event)) is not None and turn.author == "user"


def _cut(event: Event, turn: Turn, spans: Sequence[tuple[int, int]]) -> Event:
    name, text = remainder(turn.id, turn.text, spans)
    if spans and not text:
        return without_content(event)
    content = types.Content(role=turn.role, parts=[types.Part(text=text), *turn.attachments])
    return without_content(event).model_copy(update={"id": name, "author": turn.author, "content": content})


def read_event(event: Event, answer: Answer | None = None, controls: Controls = _ON) -> Turn | None:
    """The turn that a complete event holds, if it is conversation."""
    author = event.author
    if event.actions.compaction or (author == "user" and _HAS_WORKFLOWS and event.node_info.path):
        # A summary of turns that remain, or a workflow's input to one of its nodes: no user said either.
        return None
    content = event.content
    attachments: Sequence[types.Part] = ()
    if content and (parts := content.parts) and len(parts) == 1 and (text := parts[0].text):
        text = "" if parts[0].thought else text  # Nearly every event is one part of text.
    else:
        text, attachments = spoken_text(content), attachments_of(content)
    role = (content and content.role) or ("user" if author == "user" else "model")
    if not text or text.isspace():
        if event.input_transcription and event.input_transcription.text:
            text, author, role = event.input_transcription.text, "user", "user"
        elif event.output_transcription and event.output_transcription.text:
            text, role = event.output_transcription.text, "model"
    text = "" if text.isspace() else clean(text)
    if not text and not attachments:
        return None
    if not (name := event.id) or len(name) > limits.ID_CHARS:
        name = _name_of(event, name, text or with_attachments("", attachments), author)
    time = to_seconds(event.timestamp)
    return Turn(name, text, author, role, time, event.invocation_id, False, attachments, answer, controls)


def _name_of(event: Event, name: str, text: str, author: str) -> str:
    is_fit = event.id and len(name) <= limits.ID_CHARS
    return name if is_fit else content_id(name if event.id else text, author, event.timestamp)


def content_id(text: str, author: str | None, time: float | None, *more: str | None) -> str:
    """The id of something that came with none."""
    return digest_bytes(text, author or "", repr(time), *[part or "" for part in more], size=16).hex()

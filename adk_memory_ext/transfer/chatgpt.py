"""ChatGPT's `conversations.json`. A conversation is a tree, which branches at each edit and regenerated reply."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

from google.adk.events.event import Event
from google.genai import types
from pydantic import AfterValidator, Field

from ..ingest.drafts import Draft, draft_turns, turn_fields
from ..ingest.events import read_events
from ..model.errors import InvalidInputError
from ..model.times import to_seconds
from .fields import Fields, Name

_ROLES = {"user": "user", "assistant": "model"}
# Citations and widgets stand in a reply between private-use characters: the kind, then its arguments.
_MARKUP = re.compile("\ue200([^\ue200\ue201]*)\ue201")
# Some messages are timed in milliseconds.
_Time = Annotated[float, Field(ge=0, allow_inf_nan=False), AfterValidator(to_seconds)]


class _Author(Fields):
    role: str


class _Content(Fields):
    content_type: str = "text"
    parts: list[Any] | None = None


class _Message(Fields):
    id: Name | None = None
    author: _Author
    create_time: _Time | None = None
    content: _Content | None = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(Fields):
    parent: Name | None = None
    message: _Message | None = None


class _Conversation(Fields):
    conversation_id: Name | None = None
    id: Name | None = None
    create_time: _Time | None = None
    current_node: Name | None = None
    mapping: dict[str, _Node] = Field(default_factory=dict)


def read_turns(values: dict[str, Any], now: float) -> list[Draft]:
    """What the user and the assistant said on the branch that was kept, as the turns of one session."""
    conversation = _Conversation.read(values)
    branch = _kept_branch(conversation)
    said = [
        (message.id or name, message, text) for name, message in branch if (text := _spoken_text(message))
    ]
    if not said:
        return []
    events, invocation_id = [], said[0][0]
    times = (said[0][1].create_time, conversation.create_time, *(each.create_time for _, each in branch))
    time = next(filter(None, times), None)
    if time is None:
        raise InvalidInputError("create_time is missing; leave the conversation as it was exported")
    session_id = conversation.conversation_id or conversation.id or f"{invocation_id}@{time}"
    for name, message, text in said:
        author = message.author.role
        # A message may have no time, or one just before that of the message which it answers.
        time = max(time, message.create_time or time)
        invocation_id = name if author == "user" else invocation_id
        content = types.Content(role=_ROLES[author], parts=[types.Part(text=text)])
        events.append(
            Event(id=name, invocation_id=invocation_id, author=author, timestamp=time, content=content)
        )
    return draft_turns(read_events(events).turns, turn_fields(session_id, None, now=now), now=now)


def _kept_branch(conversation: _Conversation) -> list[tuple[str, _Message]]:
    """The messages from the root to `current_node` or, if that is missing, to the newest leaf."""
    nodes, name = dict(conversation.mapping), conversation.current_node
    if name not in nodes:
        parents = {node.parent for node in nodes.values()}
        times = {key: (node.message and node.message.create_time) or 0 for key, node in nodes.items()}
        name = max(
            (key for key in reversed(nodes) if key not in parents), key=times.__getitem__, default=None
        )
    branch = []
    while name is not None and (node := nodes.pop(name, None)):
        if node.message:
            branch.append((name, node.message))
        name = node.parent
    return branch[::-1]


def _spoken_text(message: _Message) -> str:
    """Nothing for a system prompt, custom instructions, reasoning, or a tool's call or result."""
    if (
        message.author.role not in _ROLES
        or message.recipient not in (None, "all")
        or (message.metadata or {}).get("is_visually_hidden_from_conversation")
        or message.content is None
        or message.content.content_type not in ("text", "multimodal_text")
    ):
        return ""
    # A part is text or an object, and the object for speech has its transcript.
    parts = (part.get("text") if isinstance(part, dict) else part for part in message.content.parts or ())
    return _MARKUP.sub(_shown, "\n".join(part for part in parts if isinstance(part, str) and part)).strip()


def _shown(markup: re.Match[str]) -> str:
    """Links and the names of things are words of the sentence. The rest is drawn beside it."""
    match markup[1].split("\ue202"):
        case ["url", label, *_]:
            return label
        case ["entity", details]:
            with suppress(ValueError, LookupError, TypeError):
                return str(json.loads(details)[1])
            return details
    return ""

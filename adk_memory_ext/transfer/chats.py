"""The conversations that ChatGPT, Claude and Open WebUI export. Each is a tree, which branches at an edit."""

import json
import re
from contextlib import suppress
from datetime import tzinfo
from typing import Any

from google.adk.events.event import Event
from google.genai import types
from pydantic import AliasChoices, AliasPath, Field

from ..ingest.drafts import Draft, draft_turns, turn_fields
from ..ingest.events import read_events
from ..ingest.off_record import covers
from ..model.errors import InvalidInputError
from .fields import ROLES, Fields, Name, Time

# In a reply, ChatGPT puts citations and widgets between private-use characters: the kind, then its arguments.
# Open WebUI puts reasoning and tool calls in a `details` element with a type.
_MARKUP = re.compile('(?s)\ue200([^\ue200\ue201]*)\ue201|<details type="(?:(?!<details ).)*?</details>')
_SPOKEN = (None, "text", "multimodal_text", "output_text", "message")


def _any_of(*paths: str) -> Any:
    """A field that the tools keep in different places."""
    return Field(None, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


class _Message(Fields):
    id: Name | None = _any_of("message.id", "uuid", "id")
    parent: Name | None = _any_of("parent", "parent_message_uuid", "parentId")
    role: str | None = _any_of("message.author.role", "sender", "role")
    time: Time | None = _any_of("message.create_time", "created_at", "timestamp")
    kind: str | None = _any_of("message.content.content_type")
    recipient: str | None = _any_of("message.recipient")
    is_hidden: Any = _any_of("message.metadata.is_visually_hidden_from_conversation")
    # Claude's own `text` has the model's thinking too, so its blocks come first.
    content: Any = _any_of("message.content.parts", "content")
    fallback: Any = _any_of("output", "text")


class _Chat(Fields):
    id: Name | None = _any_of("conversation_id", "uuid", "id")
    account: Name | None = _any_of("user_id", "account.uuid")
    time: Time | None = _any_of("create_time", "created_at")
    last: Name | None = _any_of("current_node", "current_leaf_message_uuid", "chat.history.currentId")
    tree: dict[str, _Message] | None = _any_of("mapping", "chat.history.messages")
    row: list[_Message] | None = _any_of("chat_messages", "chat.messages")


def read_turns(values: dict[str, Any], zone: tzinfo, now: float) -> tuple[str | None, list[Draft], int]:
    """Whose chat it is, the turns of its kept branch as one session, and how many more were off the record."""
    chat = _Chat.read(values, zone)
    branch = _kept_branch(chat)
    said = [
        (message.id or name, message, text) for name, message in branch if (text := _spoken_text(message))
    ]
    if not said:
        return chat.account, [], 0
    events, invocation_id = [], said[0][0]
    time = next(filter(None, (said[0][1].time, chat.time, *(each.time for _, each in branch))), None)
    if time is None:
        raise InvalidInputError("the conversation has no time; leave it as it was exported")
    session_id = chat.id or f"{invocation_id}@{time}"
    for name, message, text in said:
        role = ROLES[message.role or ""]
        # A message may have no time, or one just before that of the message which it answers.
        time = max(time, message.time or time)
        author, invocation_id = ("user", name) if role == "user" else ("assistant", invocation_id)
        content = types.Content(role=role, parts=[types.Part(text=text)])
        events.append(
            Event(id=name, invocation_id=invocation_id, author=author, timestamp=time, content=content)
        )
    turns = read_events(events).turns
    covered = covers(turns, {turn.id for turn in turns})
    kept = [turn for turn in turns if not covered[turn.id]]
    drafts = draft_turns(kept, turn_fields(session_id, None, now=now), now=now)
    return chat.account, drafts, len(turns) - len(kept)


def _kept_branch(chat: _Chat) -> list[tuple[str, _Message]]:
    """The messages from the root to the current one or, if that is not named, to the newest leaf."""
    nodes = dict(chat.tree or ((each.id or str(at), each) for at, each in enumerate(chat.row or ())))
    name, parents = chat.last, {node.parent for node in nodes.values()}
    if parents.isdisjoint(nodes):
        return list(nodes.items())
    if name not in nodes:
        leaves = (key for key in reversed(nodes) if key not in parents)
        name = max(leaves, key=lambda key: nodes[key].time or 0, default=None)
    branch = []
    while name is not None and (node := nodes.pop(name, None)):
        branch.append((name, node))
        name = node.parent
    return branch[::-1]


def _spoken_text(message: _Message) -> str:
    """Nothing for a system prompt, custom instructions, reasoning, or a tool's call or result."""
    is_spoken = message.role in ROLES and message.kind in _SPOKEN and message.recipient in (None, "all")
    text = _text_in(message.content or message.fallback) if is_spoken and not message.is_hidden else ""
    return _MARKUP.sub(_shown, text).strip()


def _text_in(content: object, depth: int = 5) -> str:
    """Content is text, a block, or a list of either. The block for speech has its transcript."""
    if depth and isinstance(content, list):
        return "\n".join(filter(None, (_text_in(each, depth - 1) for each in content)))
    if depth and isinstance(content, dict) and content.get("type") in _SPOKEN:
        return _text_in(content.get("text") or content.get("content"), depth - 1)
    return content if isinstance(content, str) else ""


def _shown(markup: re.Match[str]) -> str:
    """Links and the names of things are words of the sentence. The rest is drawn beside it."""
    match (markup[1] or "").split("\ue202"):
        case ["url", label, *_]:
            return label
        case ["entity", details]:
            with suppress(ValueError, LookupError, TypeError):
                return str(json.loads(details)[1])
            return details
    return ""

"""Keeps a request to forget, and the talk around it, out of memory. They repeat what is to be forgotten."""

import re
import uuid
from collections.abc import Sequence

from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.genai import types
from more_itertools import split_before

from ...index.analysis import fold
from ...index.small_talk import is_assent
from ...ingest.events import Turn, read_event
from ...service.capabilities import is_extended
from ..compat import node_path_of
from ..conversation import Conversation, outermost

_EXCHANGES_BACK = 3  # "Forget it", "which one?", "the first", "are you sure?", "yes" is as long as it gets.
_ASKS_TO_FORGET = re.compile(
    r"(?<!n't )(?<!not )(?<!dont )(?<!never )(?<!\bi )(?<!let me )"
    r"(?:\b(?:forget|delete|erase|remove|wipe|vergiss|vergessen|losche|oublie|efface|supprime|olvida|borra"
    r"|elimina|esquec|apag|dimentica|cancella|vergeet|забуд|удали)|忘|删除|削除|잊어|삭제)"
)


def request_in(events: Sequence[Event]) -> list[Turn]:
    """The turns of the exchange in progress, and of those before it in which the request was made and queried."""
    turns = [turn for event in events if not event.partial and (turn := read_event(event))]
    *earlier, current = list(split_before(turns, lambda turn: turn.author == "user")) or [[]]
    request, pending = list(current), []
    for exchange in reversed(earlier[-_EXCHANGES_BACK:]):
        if len(exchange) < 2 or not re.search("[?？]|confirm", exchange[-1].text):
            break
        pending += exchange
        if _ASKS_TO_FORGET.search(fold(exchange[0].text)):
            return request + pending
        if current and _ASKS_TO_FORGET.search(fold(current[0].text)) and not _is_go_ahead(current[0].text):
            break  # The request is in this exchange, so what came before it is other talk.
    # The agent offered to forget something, and the user agreed. What led to the offer stays.
    return request + earlier[-1][1:] if earlier and current and _is_go_ahead(current[0].text) else request


def _is_go_ahead(text: str) -> bool:
    return is_assent(re.split("[,.!]", text, maxsplit=1)[0])


async def take_back(context: Context, turns: Sequence[Turn]) -> None:
    """Destroys turns of the run's session, and bars them if they are not stored yet, as a rewind does.

    The service is sent rewinds that are not in the session. So this holds however and whenever it is saved.
    """
    conversation = Conversation.of(context)
    if not turns or not is_extended(conversation.service):
        return
    # The turns are sent without their words, as one made-up invocation. Its rewind is dated before them all,
    # so that it covers no stretch of time in which there may be others.
    name, before = uuid.uuid4().hex, min(turn.time for turn in turns) - 1
    blank = types.Content(parts=[types.Part(text="forgotten")])
    events = [
        Event(id=turn.id, invocation_id=name, author=turn.author, timestamp=turn.time, content=blank)
        for turn in {turn.id: turn for turn in turns}.values()
    ]
    events.append(_rewind(name, before))
    if _is_one_exchange(context):
        events.append(
            _rewind(conversation.invocation.invocation_id, before)
        )  # Bars the reply that is to come.
    await conversation.add_events(events, conversation.session.id)


def _rewind(invocation_id: str, time: float) -> Event:
    actions = EventActions(rewind_before_invocation_id=invocation_id)
    return Event(
        id=uuid.uuid4().hex, invocation_id=uuid.uuid4().hex, author="user", timestamp=time, actions=actions
    )


def _is_one_exchange(context: Context) -> bool:
    """A live call is one invocation, and a workflow or a resumable app may take one up again with a new turn."""
    invocation = Conversation.of(context).invocation
    is_nested = "/" in node_path_of(outermost(context))
    return not (invocation.live_request_queue or invocation.is_resumable or is_nested)

"""What preloading would give the model for a message, and why. Its own code is run, on a made-up session."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from google.adk.events.event import Event
from google.adk.sessions.session import Session
from google.genai import types

from ...ingest.drafts import checked_text
from ...model.errors import ConfigurationError
from ...model.scope import checked_id
from ...model.trace import Name, Placing, Trace, following, name_of
from ...search.quotes import GAP
from ...service.core import MemoryService
from ..conversation import context_for
from .preload import PreloadMemoryTool
from .reading import first_block

_NAME = "explain_recall"


@dataclass(frozen=True, kw_only=True)
class RecallReport:
    """How a block came about.

    Attributes:
        block: The very text that the model is given. It is empty if there is nothing to give.
        searched: Whether the message was worth a search.
        profile: Its lines, and then the most wanted of those that it had no room for.
        profile_left_out: How many it had no room for in all.
        ranking: The memories that the search scored, best first, whether or not they were given.
        wanted: The memory that was asked about.
    """

    block: str
    searched: bool
    profile: list[Placing]
    profile_left_out: int
    ranking: list[Placing]
    wanted: Placing | None


async def explain_recall(
    service: MemoryService,
    *,
    app_name: str,
    user_id: str,
    message: str = "",
    memory_id: str | None = None,
    state: Mapping[str, Any] | None = None,
    **options: Any,
) -> RecallReport:
    """Preloads for the first message of a new session, and stores nothing. With no message there is only a profile.

    Args:
        memory_id: A memory to account for, however low it ranks. An unknown one raises `MemoryNotFoundError`.
        state: The session's state, for `memory_namespace` and its fellow keys.
        options: Those of `PreloadMemoryTool`.
    """
    if not isinstance(service, MemoryService):
        raise ConfigurationError("This service cannot explain recall; the SQLite and PostgreSQL services can")
    trace = Trace(None if memory_id is None else checked_id("memory_id", memory_id))
    scope: dict[str, Any] = {"app_name": app_name, "user_id": user_id}
    content = types.UserContent(types.Part(text=message and checked_text("message", message)))
    context = context_for(_NAME, service, Session(id=_NAME, **scope, state=dict(state or {})), content)
    context.session.events.append(Event(author="user", invocation_id=context.invocation_id, content=content))
    with following(trace):
        block = await first_block(PreloadMemoryTool(**options), context)
    given: dict[Name, list[str]] = {}
    for entry, quote in zip((*block.profile, *(hit.memory for hit in block.hits)), block.quotes, strict=True):
        given.setdefault(name_of(entry), []).append(quote["text"])
    lines = {name_of(entry): entry.id or "" for entry in block.profile}
    for name, texts in given.items():
        if not (found := trace.placings.get(name)):
            found = Placing(
                id=lines[name], memory=(await service.explain(**scope, memory_id=lines[name])).memory
            )
        text = f" {GAP} ".join(texts)
        trace.placings[name] = replace(found, reason=None, given=text, in_profile=name in lines)
    if memory_id is not None and (None, memory_id) not in trace.placings:
        # Whatever the query, what has expired or been replaced is said to be so.
        for each in await service.explain_search(**scope, query="", memory_id=memory_id):
            if each.id == memory_id:
                reason = each.reason if each.reason in ("expired", "replaced") else "no_search"
                trace.placings[None, memory_id] = Placing(id=memory_id, memory=each.memory, reason=reason)
    placings = {name_of(each.memory) if each.memory else (None, each.id): each for each in trace.ranked()}
    crowded = [Placing(id=each.id or "", memory=each, reason="no_room") for each in block.profile.unchosen()]
    return RecallReport(
        block=block.text,
        searched=trace.has_searched,
        profile=[placings[name] for name in lines] + crowded,
        profile_left_out=block.profile.left_out,
        ranking=[each for each in placings.values() if each.rank or (each.given and not each.in_profile)],
        wanted=placings.get((None, memory_id)),
    )

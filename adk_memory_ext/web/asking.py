"""What `preload_memory` would give the model for a message. The tool itself is run, on a session of its own."""

from typing import TYPE_CHECKING, Any

from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.run_config import RunConfig
from google.adk.events.event import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.sessions.in_memory_session_service import InMemorySessionService
from google.adk.sessions.session import Session
from google.genai import types

from ..adk.recall.blocks import Block
from ..adk.recall.preload import PreloadMemoryTool
from ..adk.recall.query import build_query
from ..adk.recall.quoting import is_standing
from ..adk.recall.run_state import state_of
from ..ingest.drafts import checked_text
from ..model.results import SearchHit
from .routing import Owner
from .schemas import MemoryHit

if TYPE_CHECKING:
    from ..service.core import MemoryService

_NAME = "inspector"


async def ask(service: "MemoryService", owner: Owner, message: str) -> dict[str, Any]:
    """The block for the first message of a new session, and the hits behind it. A shared scope has only hits."""
    message, user_id = checked_text("message", message), owner["user_id"]
    block = (
        await _preloaded(service, owner["app_name"], user_id, message) if isinstance(user_id, str) else None
    )
    # The tool does not ask for signals, so its search is made once more.
    query = build_query(message, [], [], service._language)
    hits = [] if query is None else await service.search(**owner, query=query, why=True)
    places = {_name(hit): "block" for hit in block.hits} if block else {}
    profile = block.profile if block else ()
    places = {(None, entry.id): "profile" for entry in profile} | places
    return {
        "block": block and block.text,
        "chars": block and len(block.text),
        "searched": query is not None,
        "hits": [
            {**dict(MemoryHit.of(hit)), "place": places.get(_name(hit))}
            for hit in hits
            if not is_standing(hit)
        ],
    }


async def _preloaded(service: "MemoryService", app_name: str, user_id: str, message: str) -> Block:
    content = types.Content(role="user", parts=[types.Part(text=message)])
    event = Event(author="user", invocation_id=_NAME, content=content)
    context = Context(
        InvocationContext(
            invocation_id=_NAME,
            agent=BaseAgent(name=_NAME),
            session=Session(id=event.id, app_name=app_name, user_id=user_id, events=[event]),
            session_service=InMemorySessionService(),
            memory_service=service,
            user_content=content,
            run_config=RunConfig(),
        )
    )
    await PreloadMemoryTool(raise_errors=True).process_llm_request(
        tool_context=context, llm_request=LlmRequest(contents=[content])
    )
    [sent] = state_of(context).sent.values()
    return sent.blocks[0]


def _name(hit: SearchHit) -> tuple[str | None, str | None]:
    return hit.memory.custom_metadata.get("shared_scope"), hit.memory.id

"""Runs the ADK tools for one user with no agent, so that an MCP client gets their very rules and replies."""

import json
import uuid
from functools import partial
from typing import Any, NamedTuple

from google.adk.events.event import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.sessions.session import Session
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.genai import types

from ...ingest.text import spoken_text
from ...service.base import ExtendedMemoryService
from ..by_id import find_memory
from ..conversation import context_for
from ..failures import reported
from ..recall.preload import PreloadMemoryTool
from ..tools.base import UNAVAILABLE
from ..tools.forget import ForgetTool, shortened
from ..tools.load import load_memory
from ..tools.previews import Preview
from ..tools.remember import remember

TOOLS = {tool.name: tool for tool in (load_memory, remember, ForgetTool(require_confirmation=True))}

_PROFILE = PreloadMemoryTool(placement="system_instruction", raise_errors=True)
_QUOTED = 10  # A question has to fit a dialog.


class Outcome(NamedTuple):
    """A tool's reply, and the question that the user must say yes to before it goes on, if there is one."""

    reply: dict[str, Any]
    question: str = ""


class ToolHost:
    """Its session lasts as long as the process. It has the previews that wait for an answer, and is never saved."""

    def __init__(self, service: ExtendedMemoryService, *, app_name: str, user_id: str) -> None:
        self._service = service
        self._scope: dict[str, Any] = {"app_name": app_name, "user_id": user_id}
        self._session = Session(id=f"mcp-{uuid.uuid4().hex}", **self._scope)
        self._context = partial(context_for, "mcp", service, self._session)

    async def call(self, name: str, arguments: dict[str, Any], *, approved: bool | None = None) -> Outcome:
        if name not in TOOLS:
            return Outcome({"error": "there is no such tool; call one of those that are listed"})
        context = self._context()
        context.tool_confirmation = None if approved is None else ToolConfirmation(confirmed=approved)
        with reported(f"run {name}", raise_errors=False):
            reply = await TOOLS[name].run_async(args=arguments, tool_context=context)
            if "confirm" in reply:  # `forget` looks in the session for the topic that a code was given for.
                given = {key: reply.get(key) for key in ("confirm", "topic")}
                part = types.Part.from_function_response(name=name, response=given)
                self._session.events.append(Event(author="mcp", content=types.UserContent(part)))
            for request in context.actions.requested_tool_confirmations.values():
                if code := arguments.get("confirm"):
                    ids = Preview.load(context, name, code.strip()).without(arguments.get("keep") or "")
                else:
                    ids = [arguments["id"]]
                return Outcome(reply, await self._question(request.hint, ids))
            return Outcome(reply)
        return Outcome({"error": UNAVAILABLE})

    async def profile(self) -> dict[str, Any]:
        """The block that `preload_memory` gives an agent before the user has said anything."""
        with reported("read the profile", raise_errors=False):
            request = LlmRequest()
            await _PROFILE.process_llm_request(tool_context=self._context(), llm_request=request)
            return {"profile": request.config.system_instruction or "Nothing is known of this user yet."}
        return {"error": UNAVAILABLE}

    async def _question(self, hint: str, ids: list[str]) -> str:
        """The user sees what would go from the store itself, whatever the model has told them."""
        lines = [json.dumps(shortened(await self._text(name)), ensure_ascii=False) for name in ids[:_QUOTED]]
        more = [f"and {len(ids) - _QUOTED} more"] if len(ids) > _QUOTED else []
        return "\n".join([hint, *lines, *more])

    async def _text(self, memory_id: str) -> str:
        entry = await find_memory(self._service, self._scope, memory_id)
        return spoken_text(entry.content) if entry else memory_id

"""Where recalled text goes in a request, so that every provider accepts it and keeps its cache.

Claude binds each thinking block to all that came before it, and Mistral refuses a user's message straight after
a tool's result. So the requests of a turn only add to each other, and what is recalled late rides in a result.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.genai import types

from ...ingest.text import spoken_text
from ..compat import is_transient, mark_transient, model_names

RESULT_KEY = "recalled_memories"


def turn_start(request: LlmRequest, message: str) -> int:
    """The position of the user's message that opened the turn, or else of the last that the model was sent."""
    last = len(request.contents)
    for at in reversed(range(last)):
        content = request.contents[at]
        if content.role == "user" and not results_in(content) and not is_transient(request, content):
            if not message or spoken_text(content) == message:
                return at
            last = at if last == len(request.contents) else last
    return last


def results_in(content: types.Content) -> list[types.FunctionResponse]:
    return [part.function_response for part in content.parts or () if part.function_response]


def insert_before(request: LlmRequest, at: int, text: str) -> None:
    block = types.Content(role="user", parts=[types.Part(text=text)])
    request.contents.insert(at, block)
    if request.cache_config is None or _caches_history(request.contents[:at], request.contents[at + 1 :]):
        mark_transient(request, block)


def _caches_history(history: list[types.Content], turn: list[types.Content]) -> bool:
    """Whether Claude's one breakpoint among the messages is better put before the block than at the end.

    Claude stores a prefix only at a breakpoint, and one that has the block is of no use to the next turn. So a
    turn's first request stores the history, unless that is the smaller part, and its later ones store the turn.
    """
    if any(content.role != "user" for content in turn):
        return False
    size = sum(map(_size, turn))
    return not turn or any(total > size for total in accumulate(map(_size, reversed(history))))


def _size(content: types.Content) -> int:
    return len(content.model_dump_json(exclude_none=True))


def add_to_result(request: LlmRequest, at: int, text: str) -> None:
    """Adds text to the request's copy of the last result in a content. The session's own is left alone."""
    content = request.contents[at]
    parts = list(content.parts or ())
    last, result = [(n, part.function_response) for n, part in enumerate(parts) if part.function_response][-1]
    response: dict[str, Any] = dict(result.response or {})
    # Of a result that has `content`, as those of MCP tools have, `AnthropicLlm` sends nothing else.
    body = response.get("content")
    if body and isinstance(body, list):
        response["content"] = [*body, {"type": "text", "text": text}]
    elif body and isinstance(body, str):
        response["content"] = f"{body}\n\n{text}"
    else:
        response[RESULT_KEY] = text
    parts[last] = parts[last].model_copy(
        update={"function_response": result.model_copy(update={"response": response})}
    )
    request.contents[at] = content.model_copy(update={"parts": parts})


def binds_thinking(invocation: InvocationContext, request: LlmRequest) -> bool:
    names = model_names(invocation, request)
    return "claude" in names or "anthropic" in names


def caches_contents(invocation: InvocationContext, request: LlmRequest) -> bool:
    """Whether ADK may put all but the last user messages of this request in a Gemini context cache."""
    return (
        request.cache_config is not None
        and "gemini" in (names := model_names(invocation, request))
        and "litellm" not in names
    )


def drop_thinking(request: LlmRequest, end: int) -> None:
    """Leaves out the thinking before `end`. It is bound to earlier blocks, which this request does not have."""
    request.contents[:end] = [
        kept for content in request.contents[:end] for kept in _without_thinking(content)
    ]


def _without_thinking(content: types.Content) -> Sequence[types.Content]:
    if content.role == "user" or not any(part.thought for part in content.parts or ()):
        return [content]
    parts = [part for part in content.parts or () if not part.thought or part.function_call]
    return [content.model_copy(update={"parts": parts})] if parts else []

"""Where recalled text goes in a request, so that every provider accepts it and keeps its cache.

Claude binds each thinking block to all that came before it, and Mistral refuses a user's message straight after
a tool's result. So the requests of a turn only add to each other, and what is recalled late rides in a result.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from ...ingest.text import spoken_text
from ..compat import transient_contents

RESULT_KEY = "recalled_memories"


def turn_start(request: LlmRequest, message: str) -> int:
    """The position of the user's message that opened the turn, or else of the last that the model was sent."""
    last, transient = len(request.contents), set(map(id, transient_contents(request)))
    for at in reversed(range(last)):
        content = request.contents[at]
        if content.role == "user" and not results_in(content) and id(content) not in transient:
            if not message or spoken_text(content) == message:
                return at
            last = at if last == len(request.contents) else last
    return last


def results_in(content: types.Content) -> list[types.FunctionResponse]:
    return [part.function_response for part in content.parts or () if part.function_response]


def insert(request: LlmRequest, start: int, blocks: Sequence[str], is_in_turn: bool) -> int:
    """Puts in a turn's opening block, and one for each batch of its results. Returns where it now starts."""
    batches = [at for at in range(start, len(request.contents)) if results_in(request.contents[at])]
    for at, text in zip(batches, blocks[1:], strict=False):
        if text:
            _add_to_result(request, at, text)
    if blocks[0] and is_in_turn:
        _insert_before(request, start, blocks[0])
        return start + 1
    if blocks[0]:
        request.append_instructions([blocks[0]])
    return start


def insert_after_replies(request: LlmRequest, message: str, text: str) -> None:
    """Gemini's cache takes in everything up to the model's last message."""
    contents, start = request.contents, turn_start(request, message)
    at = max((at + 1 for at in range(start, len(contents)) if contents[at].role != "user"), default=start)
    has_results = at < len(contents) and results_in(contents[at])
    (_add_to_result if has_results else _insert_before)(request, at, text)


def _insert_before(request: LlmRequest, at: int, text: str) -> None:
    block = types.Content(role="user", parts=[types.Part(text=text)])
    request.contents.insert(at, block)
    if request.cache_config is None or _caches_history(request.contents[:at], request.contents[at + 1 :]):
        transient_contents(request).append(block)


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


def _add_to_result(request: LlmRequest, at: int, text: str) -> None:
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


def drop_thinking(request: LlmRequest, end: int) -> None:
    """Leaves out the thinking before `end`. It is bound to earlier blocks, which this request does not have."""
    for at in reversed(range(min(end, len(request.contents)))):
        content = request.contents[at]
        if content.role != "user" and any(part.thought for part in content.parts or ()):
            parts = [part for part in content.parts or () if not part.thought or part.function_call]
            request.contents[at : at + 1] = [content.model_copy(update={"parts": parts})] if parts else []

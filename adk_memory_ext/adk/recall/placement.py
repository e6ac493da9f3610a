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
from ..compat import CACHES_BEFORE_TURN, ENDS_LIVE_RUNS, chains_requests, model_names, transient_contents
from ..failures import warn_once

_OLD_LIVE = (
    "On ADK before 2.9 a live run is preloaded only as it opens, and save_to_memory never hears that it closed;"
    " save with MemoryPlugin, or upgrade google-adk"
)
_OLD_CACHE = "On ADK before 2.4 preloading keeps Gemini's context cache from being used; upgrade google-adk"


class Prompt:
    """One request, and the rules of its provider. Only the request's copies of contents are changed.

    Attributes:
        binds_thinking: Its thinking holds only after the very blocks that came before it.
        is_remote: The provider keeps the messages. A live model would answer a block, and a chained one keep it.
        is_cached: ADK may put all but its last user messages in a Gemini context cache.
    """

    def __init__(self, invocation: InvocationContext, request: LlmRequest, *, in_turn: bool) -> None:
        self._request, self._contents, self._in_turn = request, request.contents, in_turn
        self._is_live = invocation.live_request_queue is not None
        models = model_names(invocation, request)
        self.binds_thinking = "claude" in models or "anthropic" in models
        self.is_remote = self._is_live or chains_requests(invocation)
        self.is_cached = request.cache_config is not None and "gemini" in models and "litellm" not in models

    def turn_start(self, message: str) -> int:
        """The position of the user's message that opened the turn, or else of the last that the model was sent."""
        last, transient = None, set(map(id, transient_contents(self._request)))
        for at in reversed(range(len(self._contents))):
            content = self._contents[at]
            if content.role == "user" and not results_in(content) and id(content) not in transient:
                if not message or spoken_text(content) == message:
                    return at
                last = last or at
        return len(self._contents) if last is None else last

    def add_all(self, start: int, blocks: Sequence[str], unbound: int) -> None:
        """Puts in a turn's opening block, and one for each batch of its results.

        The thinking of earlier turns, and in the first `unbound` contents of this one, is bound to other blocks.
        """
        opening, *additions = blocks
        batches = [at for at in range(start, len(self._contents)) if results_in(self._contents[at])]
        for at, text in zip(batches, additions, strict=False):
            if text:
                self._add_to_result(at, text)
        if opening and self._in_turn:
            self._insert(start, opening)
            start += 1
        elif opening:
            self._request.append_instructions([opening])
        if self.binds_thinking:
            end = start + unbound
            self._contents[:end] = filter(None, map(_without_thinking, self._contents[:end]))

    def add_unkept(self, start: int, block: str) -> None:
        """Puts a block where the provider does not keep it. Gemini caches all up to the model's last message."""
        if self._is_live and not ENDS_LIVE_RUNS:
            warn_once(_OLD_LIVE)
        if not self.is_remote and not CACHES_BEFORE_TURN:
            warn_once(_OLD_CACHE)
        contents = self._contents
        at = max((at + 1 for at in range(start, len(contents)) if contents[at].role != "user"), default=start)
        if block and (self.is_remote or not self._in_turn):
            self._request.append_instructions([block])
        elif block and at < len(contents) and results_in(contents[at]):
            self._add_to_result(at, block)
        elif block:
            self._insert(at, block)

    def _insert(self, at: int, text: str) -> None:
        block = types.Content(role="user", parts=[types.Part(text=text)])
        if self._request.cache_config is None or _caches_history(self._contents[:at], self._contents[at:]):
            transient_contents(self._request).append(block)
        self._contents.insert(at, block)

    def _add_to_result(self, at: int, text: str) -> None:
        parts = list(self._contents[at].parts or ())
        last, result = [(n, p.function_response) for n, p in enumerate(parts) if p.function_response][-1]
        response: dict[str, Any] = dict(result.response or {})
        # Of a result that has `content`, as those of MCP tools have, `AnthropicLlm` sends nothing else.
        body = response.get("content")
        if body and isinstance(body, list):
            response["content"] = [*body, {"type": "text", "text": text}]
        elif body and isinstance(body, str):
            response["content"] = f"{body}\n\n{text}"
        else:
            response["recalled_memories"] = text
        result = result.model_copy(update={"response": response})
        parts[last] = parts[last].model_copy(update={"function_response": result})
        self._contents[at] = self._contents[at].model_copy(update={"parts": parts})


def results_in(content: types.Content) -> list[types.FunctionResponse]:
    return [part.function_response for part in content.parts or () if part.function_response]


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


def _without_thinking(content: types.Content) -> types.Content | None:
    if content.role == "user" or not any(part.thought for part in content.parts or ()):
        return content
    parts = [part for part in content.parts or () if not part.thought or part.function_call]
    return content.model_copy(update={"parts": parts}) if parts else None

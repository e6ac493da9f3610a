"""Stand-ins for the clock, an embedding model and a chat model."""

import re
import zlib
from collections.abc import AsyncGenerator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from numpy.typing import NDArray
from pydantic import Field

from ..backends.embedders.base import Embedder, Vector


class FakeClock:
    """A clock for `clock=` that moves only when told. By default it starts now, as ADK stamps its events."""

    def __init__(self, start: datetime | None = None) -> None:
        self._now = start or datetime.now(UTC)

    def __call__(self) -> datetime:
        return self._now

    def advance(self, by: timedelta) -> None:
        self._now += by


class HashEmbedder(Embedder):
    """Embeds a text as the sum of a fixed random vector for each word, so texts are close if they share words."""

    def __init__(self, *, dimension: int = 64) -> None:
        self.name = "hash"
        self._dimension = dimension

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        return [
            np.sum([self._word(word) for word in re.findall(r"\w+", text.casefold()) or [""]], axis=0)
            for text in texts
        ]

    def _word(self, word: str) -> NDArray[np.float64]:
        return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(self._dimension)


class ScriptedModel(BaseLlm):
    """A model that gives its `replies` in order, then "OK", and keeps the `requests` that it was sent.

    A reply is text, a `Part`, a list of parts, an exception to raise, or a function from the request to one of those.
    """

    model: str = "scripted"
    replies: list[Any] = Field(default_factory=list)
    requests: list[LlmRequest] = Field(default_factory=list)

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        reply = self.replies[len(self.requests)] if len(self.requests) < len(self.replies) else "OK"
        contents = [content.model_copy(deep=True) for content in llm_request.contents]
        self.requests.append(llm_request.model_copy(update={"contents": contents}))
        if callable(reply):
            reply = reply(llm_request)
        if isinstance(reply, BaseException):
            raise reply
        items = reply if isinstance(reply, list) else [reply]
        parts = [
            types.Part(text=item) if isinstance(item, str) else item.model_copy(deep=True) for item in items
        ]
        yield LlmResponse(content=types.Content(role="model", parts=parts))

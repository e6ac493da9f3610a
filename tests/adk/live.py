"""A live model that answers each message with a scripted list of responses."""

import asyncio
from contextlib import asynccontextmanager

from google.adk.models.base_llm import BaseLlm
from google.adk.models.base_llm_connection import BaseLlmConnection
from websockets.exceptions import ConnectionClosedOK


class LiveModel(BaseLlm):
    model: str = "scripted-live"
    turns: list
    requests: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        raise AssertionError("a live run makes no unary call")
        yield

    @asynccontextmanager
    async def connect(self, llm_request):
        self.requests.append(llm_request)
        yield _Connection(self.turns)


class _Connection(BaseLlmConnection):
    def __init__(self, turns):
        self._turns = turns
        self._outgoing = asyncio.Queue()
        self._has_ended = False

    async def send_history(self, history):
        pass

    async def send_content(self, content):
        for response in self._turns.pop(0):
            self._outgoing.put_nowait(response)

    send_realtime = send_content

    async def send_context_update(self, **_):
        pass

    async def receive(self):
        if self._has_ended:  # Older releases of ADK read until the socket raises.
            raise ConnectionClosedOK(None, None)
        while (response := await self._outgoing.get()) is not None:
            yield response
        self._has_ended = True

    async def close(self):
        self._outgoing.put_nowait(None)

"""An embedder made of a plain function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence

from ...runtime.process import awaited
from .base import Embedder, Vector
from .threads import EmbedderThreads

EmbedFunction = Callable[[str], Vector | Awaitable[Vector]]

_ASYNC_CALLS_AT_ONCE = 16


class FunctionEmbedder(Embedder):
    """Calls a sync or async `text -> vector` function once for each text. It is named after the function."""

    def __init__(self, function: EmbedFunction) -> None:
        self._function = function
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._threads = EmbedderThreads()
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"
        # A batch shares one timeout, so it holds only calls that run side by side.
        self.batch_size = _ASYNC_CALLS_AT_ONCE if self._is_async else 1

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        if not self._is_async:
            return [
                await self._vector(await self._threads.documents.run(self._function, text)) for text in texts
            ]
        calls = [asyncio.ensure_future(self._call_async(text)) for text in texts]
        await asyncio.gather(*calls, return_exceptions=True)  # No call is left running when another fails.
        return [call.result() for call in calls]

    async def embed_query(self, text: str) -> Vector:
        if self._is_async:
            return await self._call_async(text)
        return await self._vector(await self._threads.queries.run(self._function, text))

    async def _call_async(self, text: str) -> Vector:
        return await awaited(self._function(text))

    async def _vector(self, result: Vector | Awaitable[Vector]) -> Vector:
        """A function that is not `async` may still return something to await, such as a lambda does."""
        self._runs_on_any_loop = not inspect.isawaitable(result)
        return await awaited(result)

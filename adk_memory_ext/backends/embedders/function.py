"""An embedder made of a plain function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence

from ..runtime import in_daemon_thread
from .base import Embedder, Vector

EmbedFunction = Callable[[str], Vector | Awaitable[Vector]]


class FunctionEmbedder(Embedder):
    """Calls a sync or async `text -> vector` function once for each text. It is named after the function."""

    batch_size = 16

    def __init__(self, function: EmbedFunction) -> None:
        self._function = function
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        # An async function only makes its coroutine on the thread, and runs here.
        results = await in_daemon_thread(lambda: [self._function(text) for text in texts])
        settled = await asyncio.gather(*map(_settle, results), return_exceptions=True)
        vectors = []
        for result in settled:
            if isinstance(result, BaseException):
                raise result
            vectors.append(result)
        return vectors


async def _settle(result: Vector | Awaitable[Vector]) -> Vector:
    return await result if inspect.isawaitable(result) else result

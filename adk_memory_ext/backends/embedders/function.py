"""An embedder made of a plain function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence

from ...runtime.process import in_daemon_thread
from .base import Embedder, Vector

EmbedFunction = Callable[[str], Vector | Awaitable[Vector]]


class FunctionEmbedder(Embedder):
    """Calls a sync or async `text -> vector` function once for each text. It is named after the function."""

    batch_size = 16

    def __init__(self, function: EmbedFunction) -> None:
        self._function = function
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"

    async def embed_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        if inspect.iscoroutinefunction(self._function):
            calls = [self._function(text) for text in texts]
        else:  # It may block, or return something to await.
            results = await in_daemon_thread(lambda: [self._function(text) for text in texts])
            calls = [_settle(result) for result in results]
        settled = await asyncio.gather(*calls, return_exceptions=True)
        vectors = []
        for result in settled:
            if isinstance(result, BaseException):
                raise result
            vectors.append(result)
        return vectors


async def _settle(result: Vector | Awaitable[Vector]) -> Vector:
    return await result if inspect.isawaitable(result) else result

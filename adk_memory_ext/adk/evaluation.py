"""Gives ADK's evaluations a memory service of your choice, in place of the empty one that they build."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack

from google.adk.memory.base_memory_service import BaseMemoryService

from ..model.errors import ConfigurationError
from ..runtime.process import awaited
from .compat import replace_eval_memory


def use_in_evals(
    make_service: Callable[[], BaseMemoryService | Awaitable[BaseMemoryService]],
) -> AbstractContextManager[object]:
    """Has `adk eval` and `AgentEvaluator` run each case on the service that `make_service` returns.

    It holds from this call on, in this process, or until the end of a `with` block. Servers and your own
    runners are not affected.

    Args:
        make_service: Is called for each run of each case, and may be async, so that it can seed the service.
    """
    if not callable(make_service):
        raise ConfigurationError("make_service is not a function; pass one that returns a seeded service")

    async def checked() -> BaseMemoryService:
        service = await awaited(make_service())
        if not isinstance(service, BaseMemoryService):
            raise ConfigurationError("make_service did not return a memory service; return the one it seeds")
        return service

    def make() -> BaseMemoryService:
        # ADK calls this from its running loop, and does not await it.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, checked()).result()

    scope = ExitStack()
    scope.callback(replace_eval_memory(make))
    return scope

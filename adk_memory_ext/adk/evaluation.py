"""Gives ADK's evaluations a memory service of your choice, in place of the empty one that they build."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack

from google.adk.memory.base_memory_service import BaseMemoryService

from ..options import expect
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
    expect(callable(make_service), "make_service", "a function that returns a seeded service")

    async def checked() -> BaseMemoryService:
        service = await awaited(make_service())
        expect(isinstance(service, BaseMemoryService), "make_service", "one that returns a memory service")
        return service

    def make() -> BaseMemoryService:
        # ADK calls this from its running loop, and does not await it.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, checked()).result()

    scope = ExitStack()
    scope.callback(replace_eval_memory(make))
    return scope

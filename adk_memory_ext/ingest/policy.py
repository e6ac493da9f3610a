"""Asks the write policy about each memory, and applies its verdict."""

import inspect
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from ..model.errors import ConfigurationError
from ..model.memory import DEFAULTS, Memory
from ..model.results import Verdict
from ..runtime.process import awaited
from ..runtime.timeouts import Allowance
from ..runtime.workers import Workers
from .drafts import Draft, checked_text
from .metadata import checked_json, fields_of

logger = logging.getLogger(__name__)

WritePolicy = Callable[[Memory], Verdict | Awaitable[Verdict]]


_THREADS = 32
_THREADS_A_SCOPE = 8  # So that it takes four users' slow verdicts to make a fifth user wait.


@lru_cache(maxsize=1_024)
def _workers_of(policy_id: int) -> Workers:
    """Each policy has threads of its own, so a slow one holds up no search and no other policy."""
    return Workers(_THREADS, "adk-memory-policy", per_key=_THREADS_A_SCOPE)


async def judge(policy: WritePolicy | None, memory: Memory, scope: str = "") -> tuple[Verdict, Memory | None]:
    """The policy's verdict, and what may be stored. What the policy raises reaches the caller.

    A plain function runs on a worker thread, of which one `scope` (a scope's key) gets a bounded share.
    """
    if policy is None:
        return Verdict.accept(), memory
    verdict: Verdict | Awaitable[Verdict]
    if inspect.iscoroutinefunction(policy):
        verdict = policy(memory)
    else:
        verdict = await _workers_of(id(policy)).run_for(scope, Allowance(math.inf), partial(policy, memory))
    verdict = await awaited(verdict)
    if not isinstance(verdict, Verdict):
        raise ConfigurationError(
            "write_policy did not return a Verdict; return Verdict.accept() to keep a memory"
        )
    if verdict.action != "rewrite":
        return verdict, memory if verdict.action == "accept" else None
    fields: dict[str, Any] = {"text": checked_text("the write policy's rewrite", verdict.text)}
    if verdict.metadata is not None:
        metadata = checked_json(verdict.metadata)
        # The fields that copy a metadata value must not keep one that the policy took out.
        fields |= {name: DEFAULTS[name] for name in fields_of(memory.metadata)}
        fields |= {"metadata": metadata, **fields_of(metadata), "session_id": memory.session_id}
    return verdict, replace(memory, **fields)


async def screen(policy: WritePolicy | None, drafts: Sequence[Draft], scope: str = "") -> list[Draft]:
    """The drafts that the policy lets through, as it wants them stored."""
    if policy is None:
        return list(drafts)
    judged = [(await judge(policy, draft.memory, scope))[1] for draft in drafts]
    kept = [draft._replace(memory=memory) for draft, memory in zip(drafts, judged, strict=True) if memory]
    if len(kept) < len(drafts):
        logger.info("The write policy rejected %d of %d memories", len(drafts) - len(kept), len(drafts))
    return kept

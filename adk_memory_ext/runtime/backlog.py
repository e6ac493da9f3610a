"""A service's unfinished work, which closing waits for: jobs behind a run, and writes that failed.

This process tries such a write again at its next save to the same service.
"""

import logging
import time
import weakref
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Any

from .background import Call, Loop, SharedRuns, on_loop
from .process import PerProcess
from .workers import Workers

logger = logging.getLogger(__name__)

Key = tuple[Hashable, Hashable]
"""A job's session, and its name there."""

Job = Callable[[], Awaitable[bool]]
"""Returns whether it succeeded. If not, it has reported why, and put itself back if another try may help."""

_MOST_JOBS = 10_000
_SECONDS_AT_A_SAVE = 5.0  # Someone is waiting for a reply. The rest goes with the next save.

# A job holds its service, so that no other object can take the service's id while the job waits. Threads share
# these, and each use is one operation of a dict.
_jobs: PerProcess[dict[tuple[int, Key], Job]] = PerProcess(dict)
_behind: PerProcess[dict[int, SharedRuns[None]]] = PerProcess(dict)
_spare_threads = Workers(32, "adk-memory-job")


def start(service: object, key: str, call: Call[None], loop: Loop | None) -> None:
    """Has `call` run behind its caller, one at a time for a key: on `loop`, or on a thread if that does not last."""
    services = _behind.get()
    if id(service) not in services:
        weakref.finalize(service, services.pop, id(service), None)
    services.setdefault(id(service), SharedRuns()).start(key, partial(on_loop, loop, call, _spare_threads))


def put(service: object, key: Key, job: Job) -> None:
    """Adds a job at the end, or in place of any that has its key."""
    jobs = _jobs.get()
    jobs[id(service), key] = job
    for oldest in list(jobs)[:-_MOST_JOBS] if len(jobs) > _MOST_JOBS else ():
        jobs.pop(oldest, None)
        logger.error("Over %d writes wait; the oldest now waits for its own session's next run", _MOST_JOBS)


def take(service: object, key: Key) -> Any:
    """Removes the job with this key, and returns it or None."""
    return _jobs.get().pop((id(service), key), None)


async def deliver(service: object, *, but_for: Hashable = None) -> None:
    """Runs a service's jobs, oldest first, `but_for` one session's.

    It stops at a failure, so that an outage costs one timeout.
    """
    deadline = time.monotonic() + _SECONDS_AT_A_SAVE
    for key in _keys(service):
        job = key[0] != but_for and take(service, key)
        if job and (not await job() or time.monotonic() > deadline):
            return


async def drain(service: object, seconds: float = 60.0) -> None:
    """Gives each write a last try before closing, and waits for the calls that were started."""
    deadline = time.monotonic() + seconds
    for key in _keys(service):
        if time.monotonic() < deadline and (job := take(service, key)):
            await job()
    if left := len(_keys(service)):
        logger.error("%d writes are undelivered on closing; each goes with its session's next run", left)
    runs = _behind.get().get(id(service))
    if runs and not await runs.finish(max(deadline - time.monotonic(), 0)):
        logger.warning("Distillation is unfinished on closing; the user's next run reads the rest")


def _keys(service: object) -> list[Key]:
    return [key for owner, key in list(_jobs.get()) if owner == id(service)]

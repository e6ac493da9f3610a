"""Writes that failed, which this process tries again at its next save to the same service, and on closing."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from .process import PerProcess

logger = logging.getLogger(__name__)

Key = tuple[Hashable, Hashable]
"""A job's session, and its name there."""

Job = Callable[[], Awaitable[bool]]
"""Returns whether it succeeded. If not, it has reported why, and put itself back if another try may help."""

_MOST_JOBS = 10_000
_SECONDS_AT_A_SAVE = 5.0  # Someone is waiting for a reply. The rest goes with the next save.
_SECONDS_ON_CLOSING = 60.0

# A job holds its service, so that no other object can take the service's id while the job waits.
_jobs: PerProcess[tuple[threading.Lock, dict[tuple[int, Key], Any]]] = PerProcess(
    lambda: (threading.Lock(), {})
)


def put(service: object, key: Key, job: Job) -> None:
    """Adds a job at the end, in place of any that has its key."""
    lock, jobs = _jobs.get()
    with lock:
        jobs.pop((id(service), key), None)
        jobs[id(service), key] = job
        if len(jobs) > _MOST_JOBS:
            del jobs[next(iter(jobs))]
            logger.error(
                "Over %d writes wait; the oldest now waits for its own session's next run", _MOST_JOBS
            )


def take(service: object, key: Key) -> Any:
    """Removes the job with this key, and returns it or None."""
    lock, jobs = _jobs.get()
    with lock:
        return jobs.pop((id(service), key), None)


async def deliver(service: object, *, but_for: Hashable = None) -> None:
    """Runs a service's jobs, oldest first, `but_for` one session's.

    It stops at a failure, so that an outage costs one timeout.
    """
    deadline = time.monotonic() + _SECONDS_AT_A_SAVE
    for key in _keys(service):
        if (
            key[0] != but_for
            and (job := take(service, key))
            and (not await job() or time.monotonic() > deadline)
        ):
            return


async def drain(service: object) -> None:
    """Gives each job a last try before closing."""
    deadline = time.monotonic() + _SECONDS_ON_CLOSING
    for key in _keys(service):
        if time.monotonic() < deadline and (job := take(service, key)):
            await job()
    if left := len(_keys(service)):
        logger.error("%d writes are undelivered on closing; each goes with its session's next run", left)


def _keys(service: object) -> list[Key]:
    lock, jobs = _jobs.get()
    with lock:
        return [key for owner, key in jobs if owner == id(service)]

"""Gets an extractor through one conversation, past the turns that it fails on."""

import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from more_itertools import divide, sliced

from ..model.digests import key_of
from ..model.errors import BackendError
from ..model.memory import Memory
from .stretches import stretches

logger = logging.getLogger(__name__)

_MOST_LONE_FAILURES = 5
"""An extractor that fails on this many single turns in a row is at fault itself."""

Read = Callable[[list[Memory]], Awaitable[list[Memory] | None]]
"""Extracts and stores. It returns None if the turns have changed meanwhile."""


class ExtractionError(BackendError):
    """The extractor failed, and not the store."""


class CutOffError(ExtractionError):
    """The reply reached the model's output limit."""


class OverloadError(ExtractionError):
    """The model is over its quota, so any further call would fail too."""


class NoAnswerError(OverloadError):
    """The model did not answer in time."""


class Setback(NamedTuple):
    """Where the last attempt at a conversation stopped: the key of the turn, and how often by a timeout."""

    turn: int = 0
    timeouts: int = 0


@dataclass
class Reading:
    """A stretch is halved if its reply is cut off, or if it failed in the last attempt too.

    A single turn that still fails is given up, but only once the extractor has been seen to work on another.
    Those in `given_up` are to be marked as read.
    """

    read: Read
    setback: Setback
    learnt: list[Memory] = field(default_factory=list)
    given_up: list[Memory] = field(default_factory=list)
    _suspects: list[tuple[Memory, ExtractionError]] = field(default_factory=list)
    _has_worked: bool = False

    async def run(self, turns: list[Memory]) -> None:
        """Raises the extractor's failure if turns stay unread because of it. `setback` then says where."""
        for stretch in stretches(turns):
            first = key_of(stretch[0].id)
            before = self.setback if self.setback.turn == first else None
            try:
                if not await self._read_parts(_parts(stretch, before), failed_before=before is not None):
                    return
            except ExtractionError as error:
                timeouts = (before.timeouts if before else 0) + isinstance(error, NoAnswerError)
                self.setback = Setback(first, timeouts)
                raise
        for turn, failure in self._suspects:
            if not self._has_worked:
                raise failure
            self._give_up(turn, failure)

    async def _read_parts(self, parts: Iterable[list[Memory]], *, failed_before: bool) -> bool:
        queue = deque(parts)
        while queue:
            part = queue.popleft()
            try:
                if (learnt := await self.read(part)) is None:
                    return False
            except ExtractionError as error:
                if isinstance(error, OverloadError):
                    is_alone = failed_before and len(part) == 1 and self._has_worked
                    if is_alone and isinstance(error, NoAnswerError):
                        self._give_up(part[0], error)
                    raise
                if not failed_before and not isinstance(error, CutOffError):
                    raise
                if len(part) > 1:
                    queue.extendleft(reversed([list(half) for half in divide(2, part)]))
                    continue
                self._suspects.append((part[0], error))
                if len(self._suspects) == _MOST_LONE_FAILURES:
                    raise
            else:
                self.learnt += learnt
                self._has_worked = True
                while self._suspects:
                    self._give_up(*self._suspects.pop())
        return True

    def _give_up(self, turn: Memory, error: ExtractionError) -> None:
        logger.warning("The turn %s stays searchable, but is not distilled: %s", turn.id, error)
        self.given_up.append(turn)


def _parts(stretch: list[Memory], before: Setback | None) -> Iterable[list[Memory]]:
    """From the second timeout on, parts are ever smaller. A different one leads, in case one turn is the cause."""
    if before is None or before.timeouts < 2:
        return [stretch]
    size = len(stretch) >> (before.timeouts - 1)
    parts = deque(sliced(stretch, max(size, 1)))
    parts.rotate(0 if size else -before.timeouts)
    return parts

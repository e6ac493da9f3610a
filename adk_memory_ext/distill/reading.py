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


class OvertakenError(Exception):
    """What the extractor was shown has changed meanwhile, so the conversation is left for the next attempt."""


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

    read: Callable[[list[Memory]], Awaitable[list[Memory]]]
    setback: Setback
    learnt: list[Memory] = field(default_factory=list)
    given_up: list[Memory] = field(default_factory=list)
    _suspects: list[tuple[Memory, ExtractionError]] = field(default_factory=list)
    _has_worked: bool = False

    async def run(self, turns: list[Memory]) -> None:
        """Raises the extractor's failure if turns stay unread because of it. `setback` then says where."""
        for stretch in stretches(turns):
            first = key_of(stretch[0].id)
            has_failed = self.setback.turn == first
            timeouts = self.setback.timeouts if has_failed else 0
            try:
                for part in _parts(stretch, timeouts):
                    await self._read(part, has_failed)
            except ExtractionError as error:
                self.setback = Setback(first, timeouts + isinstance(error, NoAnswerError))
                raise
        if self._suspects and not self._has_worked:
            raise self._suspects[0][1]
        self._give_up()

    async def _read(self, part: list[Memory], has_failed: bool) -> None:
        try:
            self.learnt += await self.read(part)
        except OverloadError as error:
            if isinstance(error, NoAnswerError) and has_failed and len(part) == 1 and self._has_worked:
                self._suspects = [(part[0], error)]
                self._give_up()
            raise
        except ExtractionError as error:
            if not has_failed and not isinstance(error, CutOffError):
                raise
            if len(part) == 1:
                self._suspects.append((part[0], error))
            if len(self._suspects) == _MOST_LONE_FAILURES:
                raise
            for half in divide(2, part) if len(part) > 1 else ():
                await self._read(list(half), has_failed)
        else:
            self._has_worked = True
            self._give_up()

    def _give_up(self) -> None:
        while self._suspects:
            turn, error = self._suspects.pop()
            logger.warning("The turn %s stays searchable, but is not distilled: %s", turn.id, error)
            self.given_up.append(turn)


def _parts(stretch: list[Memory], timeouts: int) -> Iterable[list[Memory]]:
    """From the second timeout on, parts are ever smaller. A different one leads, in case one turn is the cause."""
    size = len(stretch) >> max(timeouts - 1, 0)
    parts = deque(sliced(stretch, max(size, 1)))
    parts.rotate(0 if size else -timeouts)
    return parts

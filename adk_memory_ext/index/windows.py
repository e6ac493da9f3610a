"""Which turns are neighbours in a conversation."""

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Mask, Rows

BEFORE, AFTER = 5, 2
"""How many turns before and after one are its neighbours."""


def windows_of(rows: Rows, sessions: NDArray[np.integer]) -> NDArray[np.int32]:
    """For rows in order of session and time, each one among its neighbours, with 0 where it has none."""
    # Laid out in a line, with a gap between sessions, each row's window is a slice.
    steps = np.full(len(rows), 1 + BEFORE)
    steps[1:][sessions[1:] == sessions[:-1]] = 1
    places = steps.cumsum()
    line = np.zeros(places.max(initial=0) + AFTER + 1, np.int32)
    line[places] = rows
    return np.asarray(line[places[:, None] + np.arange(-BEFORE, AFTER + 1)])


def around(times: Floats, changed: Floats, count: int) -> Mask:
    """Which of one session's times are among the changed ones, or within `count` turns of them."""
    earlier, later = times[times < changed.min()], times[times > changed.max()]
    first = np.partition(earlier, -count)[-count] if len(earlier) > count else -np.inf
    last = np.partition(later, count - 1)[count - 1] if len(later) > count else np.inf
    return np.asarray((first <= times) & (times <= last))

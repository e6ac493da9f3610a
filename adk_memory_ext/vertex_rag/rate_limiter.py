"""Keeps requests within a quota per minute."""

import threading
import time
from collections import deque

from ..model.errors import BackendError

_WINDOW = 60.0
_LONGEST_WAIT = 2 * _WINDOW  # A longer queue is growing, and would only hold ever more threads.


class RateLimiter:
    """A sliding window: a burst goes at once, and no minute holds more than the quota."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._slots: deque[float] = deque(maxlen=per_minute)
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Blocks until one more request may go. A queue that is already minutes long refuses it."""
        with self._lock:
            now = time.monotonic()
            slot = max(now, self._slots[0] + _WINDOW) if len(self._slots) == self.per_minute else now
            if slot - now > _LONGEST_WAIT:
                raise BackendError(
                    f"Vertex AI RAG has a queue of over two minutes at {self.per_minute} requests a minute;"
                    " save less often, or have the quota raised and pass requests_per_minute="
                )
            self._slots.append(slot)
        if slot > now:
            time.sleep(slot - now)

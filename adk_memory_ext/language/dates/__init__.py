"""The times that a text names: periods of the calendar, earlier sessions, and the days that a turn speaks of."""

from .mentions import day_mentions, mentions_of
from .periods import Period, times_in

__all__ = ["Period", "day_mentions", "mentions_of", "times_in"]

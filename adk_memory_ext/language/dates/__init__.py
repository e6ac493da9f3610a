"""The times that a text names: periods of the calendar, earlier sessions, and the days that a turn speaks of."""

from .languages import without_recall_words
from .mentions import day_mentions, mentions_of
from .periods import Period, periods_in, sessions_back

__all__ = ["Period", "day_mentions", "mentions_of", "periods_in", "sessions_back", "without_recall_words"]

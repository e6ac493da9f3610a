"""The times that a query names: periods of the calendar, and earlier sessions."""

from .languages import without_recall_words
from .periods import Period, mentions_of, periods_in, within
from .sessions import sessions_back

__all__ = ["Period", "mentions_of", "periods_in", "sessions_back", "within", "without_recall_words"]

"""All that the package knows of human languages. The rest of it imports from here alone.

`read_turn` and `read_query` make the guesses. The other names cut text into passages, sentences and terms.
"""

from . import subjects
from .blobs import PLACEHOLDER, without_blobs
from .dates import Period, mentions_of
from .passages import PASSAGE_CHARS, passage_spans, passages_of, read_passage
from .privacy import is_bare_request
from .queries import LAST_SESSION, Asks, QueryReading, read_query
from .sentences import is_question, sentences_in
from .subjects import Word, asks_to_forget
from .tables import digest
from .terms import analyzer_for, check_language, fold
from .topics import topic_names, topics_that_are
from .turns import LASTING, Reading, Sentence, Voice, read_turn, read_turns

__all__ = [
    "LASTING",
    "LAST_SESSION",
    "PASSAGE_CHARS",
    "PLACEHOLDER",
    "Asks",
    "Period",
    "QueryReading",
    "Reading",
    "Sentence",
    "Voice",
    "Word",
    "asks_to_forget",
    "check_language",
    "digest",
    "fold",
    "is_bare_request",
    "is_question",
    "mentions_of",
    "passage_spans",
    "passages_of",
    "read_passage",
    "read_query",
    "read_turn",
    "read_turns",
    "sentences_in",
    "subjects",
    "terms_of",
    "topic_names",
    "topics_that_are",
    "without_blobs",
]


def terms_of(text: str, language: str, *, always: bool = False) -> list[int]:
    """The hashed stems of a text's words, in order. Stop words count only if it has no others, and `always`."""
    analyzer = analyzer_for(language)
    return analyzer.terms(text.split()) or (analyzer.every_word(text) if always else [])
